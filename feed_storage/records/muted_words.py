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
        # Invisible characters, skin tones, and the optional vowels and the tatweel of Arabic and Hebrew.
        ("IGNORED", r"[[\p{DI}\p{Emoji_Modifier}\u0640\u20e3[\p{M}&&[\u0591-\u06ff]]]--\u200b]"),
        ("ACCENT", r"[\u0300-\u036f]"),
        # The voicing marks of kana, and the vowel and last consonant of a Korean syllable.
        ("SUFFIX", r"[\u3099\u309a\u1160-\u11ff]"),
        # Korean has spaces, but joins particles to its words.
        ("UNSPACED", rf"[[{UNSPACED}\p{{Hangul}}]&&[\p{{L}}\p{{M}}\p{{N}}]]"),
        ("LETTER", r"[\p{L}\p{M}\p{N}]"),
        ("SHARP", "#"),
        ("SEPARATOR", r"(?s)."),
    )
]
# Unicode doesn't take these letters apart, but people leave their strokes out as they do accents.
_STROKES = str.maketrans({"ø": "o\u0338", "ł": "l\u0338", "đ": "d\u0338"})
# For each code point, the code points and roles of the parts that it has once it is folded and decomposed. Looking them
# up is many times quicker than folding a text. A row is filled in, and takes memory, when its character is first met.
_CHARACTERS = np.zeros((0x110000, 4), np.int32)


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
    if not ends:
        return b""
    distinct_ends, end_of_run = np.unique(list(ends.values()), return_inverse=True)
    return bytes(loops().index_of(np.array(list(ends)), end_of_run, distinct_ends).tobytes())


def can_be_found(word: str) -> bool:
    """False for what has only spaces and punctuation."""
    return bool(index_words({word: 1}))


def has_muted_word(text: str, index: bytes, now: int) -> bool:
    return bool(index and _run(loops().has_run, text, np.frombuffer(index, np.int64), now))


def _run(loop: Callable[..., Any], text: str, *arguments: object) -> Any:
    codes = np.frombuffer(text.encode("utf-32-le"), np.int32)
    if (result := loop(codes, _CHARACTERS, *arguments)) is None:
        for code in np.unique(codes[_CHARACTERS[codes, 0] == 0]).tolist():
            parts = _parts_of(chr(code))
            _CHARACTERS[code, : len(parts)] = parts
        result = loop(codes, _CHARACTERS, *arguments)
    return result


def _parts_of(character: str) -> list[int]:
    parts = unicodedata.normalize("NFD", fold(character)).translate(_STROKES)
    # The few ligatures of whole words have too many, and stay as they are.
    parts = parts if len(parts) <= _CHARACTERS.shape[1] else character
    roles = (next(role for role, pattern in _ROLES if pattern.match(part)) for part in parts)
    return [ord(part) << loops().ROLE_BITS | getattr(loops(), role) for part, role in zip(parts, roles, strict=True)]
