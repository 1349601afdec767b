"""A viewer's muted words, followed tags, languages and choice about replies.

A change returns only once every later read will see it.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from feed_server import limits
from feed_server.community.accounts.profiles import check_not_deleted
from feed_server.community.committer import Committer
from feed_server.cursors.sealing import Cursors
from feed_storage.caches import Caches
from feed_storage.errors import Invalid, NotAllowed
from feed_storage.records.changes import Change, Stale
from feed_storage.records.clock import Clock
from feed_storage.records.muted_words import can_be_found
from feed_storage.records.preferences import NO_END, Preference, PreferenceKind, Preferences
from feed_storage.records.tags import fold


def _word_name(word: str) -> str:
    """The form in which it is stored, so that any spelling can unmute it."""
    name = " ".join(fold(limits.check_optional_id("word", word)).split())
    if name.startswith("#"):
        return "#" + limits.check_tag("word", name)
    if not can_be_found(name):
        raise Invalid("word: must have a letter, a digit, an emoji or another symbol")
    return name


@dataclass(frozen=True)
class ViewerPreferences:
    caches: Caches
    committer: Committer
    cursors: Cursors
    clock: Clock

    async def get(self, account_id: str) -> Preferences:
        return Preferences.unpack(
            (await self.caches.graphs.one(await self.caches.accounts.find(account_id))).preferences
        )

    async def page(
        self, kind: PreferenceKind, account_id: str, limit: int, cursor: str
    ) -> tuple[list[Preference], str]:
        """In the order of their names, without the mutes that have ended."""
        binding, now = ("preferences", kind, account_id), self.clock()
        after = self.cursors.open(cursor, binding, str) if cursor else ""
        stored = await self._stored(await self.caches.accounts.find(account_id), kind)
        rows = [row for row in stored if row.name > after and row.until > now]
        return rows[:limit], self.cursors.seal(rows[limit - 1].name, binding) if rows[limit:] else ""

    async def mute_word(self, account_id: str, word: str, until: int = NO_END) -> None:
        if until <= self.clock():
            raise Invalid("expire_time: must be in the future")
        name = _word_name(word)
        row = Preference(await self._account(account_id), PreferenceKind.MUTED_WORD, name, word.strip(), until)
        await self._add(row, "word", limits.MUTED_WORDS)

    async def unmute_word(self, account_id: str, word: str) -> None:
        await self._drop(account_id, PreferenceKind.MUTED_WORD, _word_name(word))

    async def follow_tag(self, account_id: str, tag: str) -> None:
        name = limits.check_tag("tag", tag)
        row = Preference(await self._account(account_id), PreferenceKind.FOLLOWED_TAG, name)
        await self._add(row, "tag", limits.FOLLOWED_TAGS)

    async def unfollow_tag(self, account_id: str, tag: str) -> None:
        await self._drop(account_id, PreferenceKind.FOLLOWED_TAG, limits.check_tag("tag", tag))

    async def set_languages(self, account_id: str, languages: Collection[str]) -> None:
        await self._set(account_id, PreferenceKind.LANGUAGES, " ".join(limits.check_languages(languages)))

    async def set_reply_filter(self, account_id: str, hides_replies_to_unfollowed: bool) -> None:
        await self._set(account_id, PreferenceKind.HIDES_REPLIES, "yes" if hides_replies_to_unfollowed else "")

    async def _set(self, account_id: str, kind: PreferenceKind, value: str) -> None:
        if not value:
            return await self._drop(account_id, kind)
        account = await self._account(account_id)
        return await self._commit(account, put=[Preference(account, kind, value=value)])

    async def _add(self, row: Preference, field: str, limit: int) -> None:
        """Also clears away the mutes that have ended, which don't count towards the limit."""
        others, now = (
            [each for each in await self._stored(row.account, row.kind) if each.name != row.name],
            self.clock(),
        )
        ended = [each for each in others if each.until <= now]
        if len(others) - len(ended) >= limit:
            raise NotAllowed(f"{field}: the account has its limit of {limit:,}; remove one first")
        await self._commit(row.account, put=[row], drop=ended)

    async def _drop(self, account_id: str, kind: PreferenceKind, name: str = "") -> None:
        account = await self._account(account_id)
        await self._commit(account, drop=[Preference(account, kind, name)])

    async def _account(self, account_id: str) -> int:
        account = (await self.caches.accounts.intern([account_id]))[account_id]
        check_not_deleted(await self.caches.profiles.one(account))
        return account

    async def _stored(self, account: int, kind: PreferenceKind) -> list[Preference]:
        return [row for row in await self.caches.store.preferences.get([account]) if row.kind is kind]

    async def _commit(self, account: int, put: Sequence[Preference] = (), drop: Sequence[Preference] = ()) -> None:
        rows, stale = self.caches.store.preferences, Stale(graphs=[account])
        await self.committer.commit(
            stale, lambda change: rows.update(account, put, drop, Change(change, stale)), takes_away=True
        )
