"""Watches the columns that import doesn't read, since one of them may be what hides a post in the app."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any

from feed_tools.importing import states
from feed_tools.importing.formats.table import column_name, printable
from feed_tools.importing.nested import as_structure

_HIDING_NAME = re.compile(
    # Anywhere in a name:
    r"audience|visib|priva[ct]|delet|hidden|draft|moderat|approv|expir|suspen"
    # At the start of one of its words:
    r"|(^|_)(is|un|in|non)?(publi[cs]|secret|confidential|restrict|protect|permission|recipient|shared?_with|remov"
    r"|trash|destroy|discard|eras|purg|tombston|archiv|hide|withh[eo]ld|take_?n?_?down|redact|schedul|embargo"
    r"|ephemeral|pending|accept|reject|review|quarantin|spam|flagged|silenc|shadow_?ban|deactivat|disabl|revok|undone"
    r"|cancel|paywall|group|communit)"
    # As a whole word:
    r"|(^|_)(is|un|in)?(status|state|scope|acl|access|bann?(ed|s)?|lock(ed)?|closed|active|enabled|listed|live|valid"
    r"|del|flags?|only|ttl|until|ends?_at|who_can|blocked|muted|reported|direct|dm)(_|$)"
    r"|^is_(open|followers|friends|requested|invited)$"
)
# Names that matter only in the posts file: what a post is in, whom it is for, and the post whose audience limits it.
_HIDING_NAME_OF_POSTS = re.compile(
    r"(^|_)(circle|channel|forum|space|workspace|room|team|club|org|organi[sz]ation|tenant|member|subscriber|tier)s?"
    r"(_|$)|^(place|page|wall|board|list|parent|parent_post)(_id)?$|^(to|cc|bcc)$|password"
    r"|reply_to|(repost|reblog|retweet)_of"
)
_HARMLESS_NAME = re.compile(
    r"_count$|^(num|n|last)_|^public_(key|metrics)$|^(blocked|muted)_at$|^comments?_(enabled|disabled|locked|status)$"
)
# In these a word such as "private" is only what someone wrote.
_PROSE_NAME = re.compile(
    r"(^|_)(title|subject|body|content|text|caption|summary|description|bio|username|handle|slug|tags|language)$"
    r"|^((display|user|first|last|full|author|screen)_)?name$"
)
_HIDING_WORDS = {
    word
    for vocabulary in (states.POSTS, states.FOLLOWS, states.ACCOUNTS)
    for word, (_, hides) in vocabulary.items()
    if hides
} - {"me", "self", "direct", "custom", "future", "left", "limited"} | {
    *("public", "published", "approved", "group", "members", "members_only", "subscribers", "flagged", "dm")
}
_LONGEST_WORDS = 100
_DEEPEST = 32


@lru_cache(4096)
def name_may_hide(name: str, is_of_posts: bool) -> bool:
    if _HARMLESS_NAME.search(name):
        return False
    return bool(_HIDING_NAME.search(name) or (is_of_posts and _HIDING_NAME_OF_POSTS.search(name)))


def is_prose(name: str) -> bool:
    return _PROSE_NAME.search(name) is not None


def hiding_parts(
    path: str, value: Any, settled: Collection[str], is_of_posts: bool, depth: int = 0
) -> Iterator[tuple[str, str | None]]:
    """The path of each key or word in a value that could hide a post, and the word. `settled` are paths' names."""
    if isinstance(value, str):
        if value.startswith(("{", "[")) and (structure := as_structure(value)) is not None:
            value = structure
        elif len(value) <= _LONGEST_WORDS and (word := _hiding_word(value, is_of_posts)):
            yield path, word
    if depth > _DEEPEST:
        return
    if isinstance(value, list):
        for item in value:
            yield from hiding_parts(path, item, settled, is_of_posts, depth + 1)
    elif isinstance(value, dict):
        for key, item in value.items():
            inner, name = f"{path}.{printable(str(key))}", column_name(str(key))
            if column_name(inner) in settled:
                continue
            if name_may_hide(name, is_of_posts) and not any(
                each.startswith(f"{column_name(inner)}_") for each in settled
            ):
                yield inner, None
            elif not (isinstance(item, str) and is_prose(name)):
                yield from hiding_parts(inner, item, settled, is_of_posts, depth + 1)


@lru_cache(4096)
def _hiding_word(value: str, is_of_posts: bool) -> str | None:
    """A value may be a list of words, as a MySQL SET or a PostgreSQL array is."""
    for part in re.split(r"[,;|{}]", value):
        # Elsewhere `direct` is more likely to be where a visit came from.
        if (word := states.as_word(part.strip())) in _HIDING_WORDS or (is_of_posts and word == "direct"):
            return part.strip()
    return None
