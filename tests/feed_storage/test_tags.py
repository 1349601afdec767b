import pytest

from feed_storage.records.tags import MOST_TAGS, fold, hashtags


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("#Travel, (#TRAVEL) [#go_2] ’#4x4’ #end.", ["travel", "go_2", "4x4", "end"]),
        ("#हिन्दी #ภาษาไทย #עִבְרִית #می\u200cخواهم #한국", ["हिन्दी", "ภาษาไทย", "עִבְרִית", "می\u200cخواهم", "한국"]),
        ("今日は＃天気。晴れ#ｻｯｶｰ、#\U00020b9f", ["天気", "サッカー", "\U00020b9f"]),
        ("#pel·lícula #fi· #צה״ל #בית־ספר #ג׳ #ཀ་ཁ", ["pel·lícula", "fi", "צה״ל", "בית־ספר", "ג׳", "ཀ་ཁ"]),
        ("#ドラゴン・クエスト #ら〜めん #時々", ["ドラゴン・クエスト", "ら〜めん", "時々"]),
        ("☀\ufe0f#sun 👍🏽#yes 1\ufe0f\u20e3#first #last❤\ufe0f #Brand™", ["sun", "yes", "first", "last", "brand"]),
        ("\u200f#ימין\u200f\n#next\u200d", ["ימין", "next"]),
        ("https://example.org/wiki/Saturn_(rocket)#Stages https://example.org/?q=#a https://example.org/東京#歴史", []),
        ("example.org/wiki/A_(b)#c www.example.org?#d example.org?q=#e #https://example.org ftp://host/(a)#b", []),
        ("#before https://example.org/#no #after https://example.org/a。#後", ["before", "after", "後"]),
        ("&#x27; C#sharp cafe\u0301#no слово#нет #1 #1_2 #१२ ## # space #\ufe0f\u20e3key #" + "a" * 101, []),
        (" ".join(f"#tag{number}" for number in range(999)), [f"tag{number}" for number in range(MOST_TAGS)]),
    ],
)
def test_hashtags(text, found):
    assert list(hashtags(text)) == found


@pytest.mark.parametrize(
    "spellings",
    [
        ("İzmir", "izmir", "IZMIR", "I\u0307zmir"),
        ("KIŞ", "kış"),
        ("Straße", "STRASSE", "STRAẞE"),
        ("café", "CAFE\u0301", "ｃａｆé"),
        ("ΟΔΟΣ", "οδος"),
        ("pel·lícula", "PEĿLÍCULA"),
    ],
)
def test_the_spellings_of_a_tag_are_one(spellings):
    [tag] = set(map(fold, spellings))
    assert fold(tag) == tag
    assert list(hashtags(" ".join(f"#{spelling}" for spelling in spellings))) == [tag]


def test_accents_tell_tags_apart():
    assert list(hashtags("#año #ano")) == ["año", "ano"]
