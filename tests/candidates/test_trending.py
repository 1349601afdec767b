from copy import copy
from itertools import count

import pytest
from msgspec import msgpack

from candidates.trending.merging import merge
from candidates.trending.tally import SavedTally, Tally, Use
from feed_storage.records.clock import DAY, HOUR, MINUTE

NOW = 1000 * DAY
POSTS = count(1)


def use(tally, tag, accounts, time, counts=True):
    uses = [Use(tag, account, next(POSTS), time, tag, counts) for account in accounts]
    for each in uses:
        tally.add(each)
    return uses


def rising(*tallies, now=NOW):
    leading = {item: measure for tally in tallies for item, measure in tally.leading(now, 1, 100).items()}
    totals = merge([tally.partial_counts(now, leading, 100) for tally in tallies], now)
    return [total for total in totals if total.is_trend]


def counted(tally, now=NOW):
    return {rise.item: rise.accounts for rise in rising(tally, now=now)}


def test_one_account_makes_no_trend_and_a_trend_ends_after_an_hour():
    tally = Tally()
    use(tally, "spam", [9] * 1000, NOW)
    use(tally, "real", [1, 2, 3, 3], NOW)
    assert counted(tally, NOW + 59 * MINUTE) == {"real": 3}
    assert counted(tally, NOW + HOUR) == {}
    assert tally.recent_uses() == []


def test_a_rise_is_measured_against_the_usual_rate():
    tally = Tally()
    for hour in range(-72, 1):
        use(tally, "always", [*range(20)] * 2, NOW + hour * HOUR)
        use(tally, "doubled", range(20 if hour else 40), NOW + hour * HOUR)
    use(tally, "new", range(8), NOW)
    rises = rising(tally)
    assert [rise.item for rise in rises] == ["new", "doubled"]
    assert [rise.usual for rise in rises] == [0, pytest.approx(20, rel=0.05)]


def test_an_account_counts_while_any_of_its_uses_does():
    tally = Tally()
    *_, first, second = use(tally, "tag", [1, 2, 3, 3], NOW)
    tally.set_counts(second, False)
    assert (counted(tally), rising(tally)[0].latest_uses(1)) == ({"tag": 3}, [(3, first.through)])
    tally.set_counts(first, False)
    assert counted(tally) == {}
    tally.set_counts(second, True)
    assert counted(tally) == {"tag": 3}


def test_past_uses_that_stop_counting_leave_the_usual_count():
    tally = Tally()
    pushed = use(tally, "tag", range(100, 160), NOW - 2 * HOUR)
    use(tally, "tag", range(4), NOW)
    assert counted(tally) == {}
    for each in pushed[:30]:
        tally.set_counts(each, False)
    for each in pushed[30:]:
        tally.remove(*each.key)
    assert [(rise.accounts, rise.usual) for rise in rising(tally)] == [(4, 0)]
    for each in pushed[:30]:
        tally.set_counts(each, True)
    assert counted(tally) == {}


def test_neither_private_uses_nor_one_busy_account_push_others_out_of_a_full_tally(monkeypatch):
    monkeypatch.setattr("candidates.trending.tally._MOST_RECENT", 2000)
    tally = Tally()
    use(tally, "honest", [1, 2, 3], NOW)
    use(tally, "private", range(10, 5000), NOW + 1, counts=False)
    use(tally, "flood", [4] * 5000, NOW + 2)
    assert counted(tally, NOW + 3) == {"honest": 3}
    assert len(tally.recent_uses()) <= 2000


def test_partitions_add_up_to_one_tally_and_so_do_their_checkpoints():
    whole, parts = Tally(), [Tally() for _ in range(4)]

    def use_in_both(tag, accounts, time):
        for each in use(whole, tag, accounts, time):
            parts[each.account % 4].add(copy(each))

    for hour in range(-30, 0):
        # Those who usually use it are all in one partition, and those who use it now are in the others.
        use_in_both("moved", range(0, 40, 4), NOW + hour * HOUR)
        use_in_both("doubled", range(10), NOW + hour * HOUR)
    for tag, accounts in {"moved": [1, 2, 3, 5], "doubled": range(20), "spread": [1, 2, 3]}.items():
        use_in_both(tag, accounts, NOW)

    def summary(*tallies):
        return [(each.item, each.accounts, round(each.usual, 6), each.latest_uses(5)) for each in rising(*tallies)]

    loaded = [Tally(msgpack.decode(msgpack.encode(part.saved()), type=SavedTally[str])) for part in parts]
    assert [item for item, *_ in summary(whole)] == ["spread", "doubled"]
    assert summary(whole) == summary(*parts) == summary(*loaded)
    unasked = [part.partial_counts(NOW, part.leading(NOW, 1, 100), 100) for part in parts]
    assert "moved" not in {total.item for total in merge(unasked, NOW) if total.is_trend}
