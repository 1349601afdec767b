"""Loads the staged accounts into the imported layer of their profiles."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from feed_storage.records.changes import Stale
from feed_storage.records.profiles import IMPORTED, Kind, Profile, ProfileFields
from feed_tools.importing.erased_accounts import erasures_of
from feed_tools.importing.loading import Loading
from feed_tools.importing.report import Outcome

# The `updated_at` of the last row that was applied to the account.
_UPDATED = f"{IMPORTED}row_updated"
_NAMES = ("display_name", "avatar_url")


class _Row(NamedTuple):
    """A value is None if the file doesn't give it."""

    account: str
    updated: int | None = None
    kind: int | None = None
    display_name: str | None = None
    avatar_url: str | None = None
    protected: int | None = None
    suspended: int | None = None

    def fields(self) -> dict[str, object]:
        flags = {"protected": self.protected, "suspended": self.suspended}
        others = {"kind": self.kind, "display_name": self.display_name, "avatar_url": self.avatar_url}
        given: dict[str, object] = {name: bool(flag) for name, flag in flags.items() if flag is not None}
        return given | {name: value for name, value in others.items() if value is not None}


async def load_accounts(loading: Loading) -> None:
    """Comes before all else, so that no post of a protected account or a closed group is ever public."""
    done = 0
    async for batch in loading.stage.batches(f"SELECT {', '.join(_Row._fields)} FROM accounts", loading.batch_rows):
        await _add(loading, await _without_erased(loading, list(map(_Row._make, batch))))
        done += len(batch)
        loading.progress("Loading accounts", done, loading.report.rows["accounts"])


async def _without_erased(loading: Loading, rows: Sequence[_Row]) -> list[_Row]:
    erasures, now = await erasures_of(loading, [row.account for row in rows]), loading.calendar.now
    kept = []
    for row in rows:
        erasure = erasures.get(row.account)
        if not erasure or not erasure.rules_out(row.updated, now, only_hides=False):
            kept.append(row)
        elif row.protected and not erasure.rules_out(row.updated, now, only_hides=True):
            kept.append(_Row(row.account, protected=True))
        else:
            loading.report.outcomes["accounts"][Outcome.ERASED] += 1
    return kept


async def _add(loading: Loading, rows: Sequence[_Row]) -> None:
    profiles = loading.store.profiles
    numbers = await loading.store.accounts.intern([row.account for row in rows])
    stored = await profiles.stored(numbers.values())
    updates = {}
    for row in rows:
        old = stored.get(numbers[row.account], {})
        if update := _update(row, old):
            updates[numbers[row.account]] = update
        # The importer counts the rows that are left over as known.
        if (outcome := _outcome(row, old, update)) is not Outcome.KNOWN:
            loading.report.outcomes["accounts"][outcome] += 1
    if updates:
        await loading.commit(Stale(profiles=list(updates)), partial(profiles.update, updates), takes_away=True)


def _update(row: _Row, old: ProfileFields) -> dict[str, object]:
    """The stored fields that the row changes."""
    last = old.get(_UPDATED, 0)
    is_older, is_later = bool(row.updated and row.updated < last), bool(row.updated and row.updated > last)
    update: dict[str, object] = {_UPDATED: row.updated} if is_later else {}
    for name, value in row.fields().items():
        before = old.get(IMPORTED + name)
        if value == before:
            continue
        if before is None or is_later or (name in _NAMES and not is_older):
            update[IMPORTED + name] = value
        elif name not in _NAMES and _restricts(name, value, before):
            # Safe even if the file is an old one. Its time is then kept, so that the newer file can undo it.
            update |= {IMPORTED + name: value, _UPDATED: row.updated or last}
    return update


def _restricts(name: str, value: object, before: object) -> bool:
    """Whether the change can only show posts to fewer people."""
    if name == "kind":
        # Posts in a page are for everyone, in a group perhaps for members, and in a person always for followers.
        return value == Kind.PERSON or before == Kind.PAGE
    return value is True


def _outcome(row: _Row, old: ProfileFields, update: ProfileFields) -> Outcome:
    profile = Profile.of({**old, **update})
    if any(getattr(profile, name) != value for name, value in row.fields().items()):
        return Outcome.DIFFERS
    if not any(name.startswith(IMPORTED) for name in old):
        return Outcome.ADDED if update else Outcome.KNOWN
    return Outcome.KNOWN if profile == Profile.of(old) else Outcome.UPDATED
