"""Tags, in any script: finding the hashtags of a text, and the form in which a tag's spellings are equal."""

import unicodedata

import regex

TAG_CHARACTERS = 100
# A post has up to this many tags from its caller, and as many again from its text.
MOST_TAGS = 100

# The scripts that put no space between words, for use inside a character class.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ーｰﾞﾟ\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"

# A link is known by its scheme, by "www.", or by a path or query after a host. It runs to a space or a quotation mark,
# or to the punctuation that takes the place of a space in Chinese and Japanese.
_LINK = regex.compile(
    r'(?:https?://|://|\bwww\.\w|(?<=\w)\.[a-z]{2,}+(?::\d++)?(?:/|\?\w++=))[^\s<>"。、，！？「」（）]*',
    regex.IGNORECASE,
)
# Marks carry the vowels of many scripts. The ones left out turn the character before them into an emoji.
_MARK = r"[\p{M}--[\ufe0e\ufe0f\u20e3]]"
# The Hebrew geresh and the ditto mark are punctuation that can end a word.
_WORD_CHARACTER = rf"[\p{{L}}\p{{N}}\p{{Pc}}{_MARK}\u05f3\u3003]"
# These count only inside a word: the joiners of Persian and Indic scripts, the Catalan and Japanese middle dots, the
# Hebrew hyphen and gershayim, the Tibetan syllable mark, and the Japanese wave dashes and double hyphen.
_JOINER = r"[\u200c\u200d\u00b7\u30fb\u05be\u05f4\u0f0b\u0f0c\u301c\uff5e\u30a0]"
# A hashtag can't begin inside a word, a path or an HTML entity, but may follow a letter of a script without spaces.
_HASHTAG = regex.compile(
    rf"[#＃](?<![[\p{{L}}\p{{N}}_&/#＃]--[{UNSPACED}]]{_MARK}*.)({_WORD_CHARACTER}++(?:{_JOINER}{_WORD_CHARACTER}++)*+)",
    regex.VERSION1,
)
_LETTER = regex.compile(r"\p{L}")


def fold(text: str) -> str:
    """The form in which spellings are equal that differ only in case, width or the encoding of accents."""
    if text.isascii():
        return text.lower()
    # Normalizing would make letters of the trade mark sign, and join them to the name before it.
    normal = unicodedata.normalize("NFKC", text.replace("™", " "))
    # Turkish pairs I with ı, and İ with i. The language isn't known here, so all four are one letter.
    folded = normal.casefold().replace("ı", "i").replace("i\u0307", "i")
    # Folding case takes a few letters apart from their accents.
    return unicodedata.normalize("NFKC", folded)


def hashtags(text: str) -> dict[str, str]:
    """The first `MOST_TAGS`, without their #: each one's folded form, and its first spelling."""
    found: dict[str, str] = {}
    if "#" in text or "＃" in text:
        for match in _HASHTAG.finditer(_LINK.sub(" ", text) if "." in text or "://" in text else text):
            if _LETTER.search(match[1]) and len(tag := fold(match[1])) <= TAG_CHARACTERS:
                found.setdefault(tag, unicodedata.normalize("NFKC", match[1]))
            if len(found) == MOST_TAGS:
                break
    return found
