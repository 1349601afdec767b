"""Finds muted words and phrases in a text, in any script, at a cost that hardly depends on how many are muted.

Texts and muted words are cut into tokens in the same way. A token is a whole word where the script has spaces, and one
character where it has none, so a Japanese word is matched as an English phrase is: as a run of tokens. A viewer's
index holds a hash of each such run and of each of its beginnings, and a text is looked up in it token by token.
"""

import unicodedata
from collections.abc import Callable, Mapping
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np
import regex

from feed_storage.records.tags import UNSPACED, fold

# The first pattern that a folded character matches gives its role. The names are those of word_loops.py.
_ROLES = [
    (role, regex.compile(pattern, regex.VERSION1))
    for role, pattern in (
        ("FLAG_HALF", r"\p{Regional_Indicator}"),
        # The second range spells the names of flags such as Scotland's.
        ("SYMBOL", r"[[\p{S}@\U000e0020-\U000e007f]--[\p{Emoji_Modifier}\p{Sk}]]"),
        # Invisible characters, skin tones, stress marks, the optional vowels of Arabic and Hebrew, and the tatweel.
        ("IGNORED", r"[[\p{DI}\p{Emoji_Modifier}\u0640[\p{M}&&[\p{Inherited}\p{Arabic}\p{Hebrew}]]]--\u200b]"),
        # Korean has spaces, but joins particles to its words.
        ("UNSPACED", rf"[[{UNSPACED}\p{{Hangul}}]&&[\p{{L}}\p{{M}}\p{{N}}]]"),
        ("LETTER", r"[\p{L}\p{M}\p{N}]"),
        ("SHARP", "#"),
        ("SEPARATOR", r"(?s)."),
    )
]
# In other scripts a mark makes another letter, which nobody leaves out.
_MAY_LOSE_ITS_ACCENT = regex.compile(r"[\p{Latin}\p{Greek}\p{Arabic}ё]")
_WITHOUT_STROKE = str.maketrans("øłđ", "old")
# By code point: the code point without its accent, and its role. It is filled in as characters are met.
_CHARACTERS = np.zeros(0x110000, np.int32)


@cache
def loops() -> ModuleType:
    """At first use, since most commands need none of them, and numba takes half a second to load."""
    from feed_storage.records import word_loops

    return word_loops


def index_words(words: Mapping[str, int]) -> bytes:
    """Takes each word or phrase with the time at which its mute ends."""
    ends: dict[int, int] = {}
    for word, until in words.items():
        # A phrase also mutes itself written as one word, as it is in a hashtag.
        for spelling in {word, "".join(word.split())}:
            for *beginnings, whole in filter(None, _run(loops().runs_of, spelling).tolist()):
                for beginning in beginnings:
                    ends.setdefault(beginning, 0)
                ends[whole] = max(ends.get(whole, 0), until)
    return np.array(sorted(ends.items()), np.int64).T.tobytes()


def can_be_found(word: str) -> bool:
    """False for what has only spaces and punctuation."""
    return bool(index_words({word: 1}))


def has_muted_word(text: str, index: bytes, now: int) -> bool:
    return bool(_run(loops().has_run, text, np.frombuffer(index, np.int64), now))


def _run(loop: Callable[..., Any], text: str, *arguments: object) -> Any:
    codes = np.frombuffer(fold(text).encode("utf-32-le"), np.int32)
    if (result := loop(codes, _CHARACTERS, *arguments)) is None:
        for code in np.unique(codes[_CHARACTERS[codes] == 0]).tolist():
            _CHARACTERS[code] = _describe(chr(code))
        result = loop(codes, _CHARACTERS, *arguments)
    return result


def _describe(character: str) -> int:
    role = next(role for role, pattern in _ROLES if pattern.match(character))
    if _MAY_LOSE_ITS_ACCENT.match(character):
        character = unicodedata.normalize("NFD", character)[0].translate(_WITHOUT_STROKE)
    return int(ord(character) << loops().ROLE_BITS | getattr(loops(), role))
