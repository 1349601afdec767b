import pytest

from candidates.trending.hashtags import hashtags
from candidates.trending.tally import Tally
from feed_storage.records.clock import DAY, HOUR, MINUTE

NOW = 1000 * DAY


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("#Travel, (#TRAVEL) #go_2", ["travel", "go_2"]),
        ("#हिन्दी #ภาษาไทย #עִבְרִית #می\u200cخواهم #한국", ["हिन्दी", "ภาษาไทย", "עִבְרִית", "می\u200cخواهم", "한국"]),
        ("今日は＃天気。", ["天気"]),
        ("#cafe\u0301 #CAFÉ #Straße #STRASSE", ["café", "strasse"]),
        ("https://example.com/a#b https://example.com/#c &#x27; C#sharp #1 ## #" + "a" * 101, []),
        (" ".join(f"#tag{number}" for number in range(99)), [f"tag{number}" for number in range(10)]),
    ],
)
def test_hashtags(text, found):
    assert list(hashtags(text)) == found


def use(tally, tag, accounts, time):
    for account in accounts:
        tally.add(tag, account, post=1, time=time, measure=tag)


def test_one_account_makes_no_trend_and_a_trend_ends_after_an_hour():
    tally = Tally()
    use(tally, "spam", [1] * 1000, NOW)
    use(tally, "real", [1, 2, 3, 3], NOW)
    assert [(rise.item, rise.accounts) for rise in tally.rising(NOW + 59 * MINUTE, 9)] == [("real", 3)]
    assert tally.rising(NOW + HOUR, 9) == []
    assert tally.recent == {}


def test_a_rise_is_measured_against_the_usual_rate():
    tally = Tally()
    for hour in range(-72, 1):
        use(tally, "always", range(20), NOW + hour * HOUR)
        use(tally, "doubled", range(20 if hour else 40), NOW + hour * HOUR)
    use(tally, "new", range(8), NOW)
    rises = tally.rising(NOW, 9)
    assert [rise.item for rise in rises] == ["new", "doubled"]
    assert [rise.usual for rise in rises] == [0, pytest.approx(20, rel=0.05)]
