"""What a viewer has said about their feeds: the rows that the store keeps, and the one value that a page reads."""

from collections.abc import Iterable
from enum import IntEnum

from msgspec import Struct, msgpack

from feed_storage.records.ids import MAX_ID
from feed_storage.records.muted_words import index_words

NO_END = MAX_ID


class PreferenceKind(IntEnum):
    MUTED_WORD = 1
    FOLLOWED_TAG = 2
    LANGUAGES = 3
    HIDES_REPLIES = 4


class Preference(Struct, frozen=True, array_like=True, gc=False):
    """An account has at most one of each kind and name."""

    account: int
    kind: PreferenceKind
    # A folded tag, or a folded word, which begins with # if it mutes only a tag. Empty for the other kinds.
    name: str = ""
    # A muted word as it was written, or the languages with spaces between them.
    value: str = ""
    # When a mute ends.
    until: int = NO_END


class Preferences(Struct, frozen=True, omit_defaults=True):
    # As `index_words` gives them, so that a request has nothing to prepare.
    muted_words: bytes = b""
    # Each with the time at which its mute ends.
    muted_tags: dict[str, int] = {}
    followed_tags: tuple[str, ...] = ()
    languages: tuple[str, ...] = ()
    hides_replies_to_unfollowed: bool = False

    @classmethod
    def of(cls, stored: Iterable[Preference]) -> "Preferences":
        rows: dict[PreferenceKind, list[Preference]] = {kind: [] for kind in PreferenceKind}
        for row in stored:
            rows[row.kind].append(row)
        muted = {row.name: row.until for row in rows[PreferenceKind.MUTED_WORD]}
        return cls(
            index_words({word: until for word, until in muted.items() if not word.startswith("#")}),
            {word[1:]: until for word, until in muted.items() if word.startswith("#")},
            tuple(row.name for row in rows[PreferenceKind.FOLLOWED_TAG]),
            tuple(language for row in rows[PreferenceKind.LANGUAGES] for language in row.value.split()),
            bool(rows[PreferenceKind.HIDES_REPLIES]),
        )

    def pack(self) -> bytes:
        return msgpack.encode(self)

    @staticmethod
    def unpack(packed: bytes) -> "Preferences":
        return _DECODER.decode(packed) if packed else NO_PREFERENCES


NO_PREFERENCES = Preferences()
_DECODER = msgpack.Decoder(Preferences)
