"""The hashtags of a text, in any script."""

import unicodedata

import regex

MOST = 10

# Not inside a Latin word, a URL or an HTML entity; but scripts without spaces put a tag straight after a letter.
# Marks carry the vowels of many scripts, and joiners are part of Persian and Indic words.
_HASHTAG = regex.compile(r"(?<![\p{Latin}\p{N}_&/#])#([\p{L}\p{M}\p{N}_\u200c\u200d]{1,100}+)(?![\p{L}\p{M}\p{N}_])")
_LETTER = regex.compile(r"\p{L}")


def hashtags(text: str) -> dict[str, str]:
    """The first few, each by the form under which its spellings count together."""
    found: dict[str, str] = {}
    if "#" in text or "＃" in text:
        for match in _HASHTAG.finditer(unicodedata.normalize("NFKC", text)):
            if _LETTER.search(match[1]):
                found.setdefault(match[1].casefold(), match[1])
            if len(found) == MOST:
                break
    return found
