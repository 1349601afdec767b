from unicodedata import normalize

import pytest

from feed_storage.records.muted_words import can_be_found, has_muted_word, index_words


@pytest.mark.parametrize(
    ("word", "muted", "kept"),
    [
        ("cat", ["Cat!", "a #CAT", "the cat's", "ｃａｔ", "c\u00adat", "𝐜𝐚𝐭", "Cat™", "猫cat猫"], ["cats", "scat", ""]),
        ("new york", ["New-York", "new\n #york", "#NewYork", "#new_york", "new new york"], ["new to york", "new"]),
        ("cafe", ["café", "CAFE\u0301"], ["cafés"]),
        ("má", ["MÁ", "ma\u0301", "ma"], ["mà"]),
        ("Việt", ["vie\u0302\u0323t", "vie\u0323\u0302t"], ["viết"]),
        ("น้ำ", ["ดื่มน้ำ"], ["นำ"]),
        ("lodz", ["Łódź"], []),
        ("straße", ["STRASSE"], []),
        ("İzmir", ["izmir", "IZMIR'de"], []),
        ("οδος", ["ΟΔΟΣ", "οδός"], ["οδοστρωτήρας"]),
        ("елка", ["Ёлка", "е\u0301лка"], ["белка"]),
        ("мои", ["Мои"], ["мой"]),
        ("كتاب", ["كِتَاب", "كتـــاب"], ["كتابة"]),
        ("שלום", ["שָׁלוֹם"], []),
        ("कम", ["बहुत कम।"], ["काम", "कमी", "कमल"]),
        ("東京", ["私は東京に住む", "#東京タワー"], ["関東、京都"]),
        ("ガス", ["都市ｶﾞｽ", "カ\u3099ス"], ["カス"]),
        ("แมว", ["ฉันรักแมวมาก"], ["แม่วัว"]),
        ("고양이", ["고양이가 좋다", normalize("NFD", "고양이")], ["고양 이사", "고양인"]),
        ("👍", ["ok👍🏽ok"], ["👎"]),
        ("❤\ufe0f", ["I❤NY"], []),
        ("🇺🇸", ["🇫🇷🇺🇸"], ["🇦🇺🇸🇪"]),
        ("c++", ["C++, again"], ["C", "C#"]),
        ("c#", ["in C#."], ["C #tag"]),
        ("$tsla", ["buy $TSLA"], ["tsla"]),
        ("example.com", ["https://example.com/a"], ["example.org"]),
    ],
)
def test_what_a_word_mutes(word, muted, kept):
    index = index_words({word: 2, "other": 2, "new jersey": 2})
    assert [text for text in muted + kept if has_muted_word(text, index, now=1)] == muted


def test_each_word_ends_at_its_own_time():
    index = index_words({"new": 10, "new york": 20})
    assert [[has_muted_word(text, index, now) for now in (9, 10, 20)] for text in ("new", "new york")] == [
        [True, False, False],
        [True, True, False],
    ]


def test_punctuation_alone_is_never_found():
    assert [can_be_found(word) for word in ("", "...", "\u200d", "a", "€")] == [False, False, False, True, True]
