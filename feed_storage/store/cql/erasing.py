"""Erases an account's rows. Their older copies leave the disks when the store compacts them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from feed_storage.records.activity import LIKE, UNLIKE, Activity, erased
from feed_storage.records.changes import Change
from feed_storage.records.graph import Tie
from feed_storage.records.posts import Post
from feed_storage.store.cql.claims import names_of
from feed_storage.store.cql.database import Database, Write, side_by_side
from feed_storage.store.cql.history import ENGAGING, CqlHistory, sort_key_of
from feed_storage.store.cql.lists import Bucketed, Lists
from feed_storage.store.cql.post_rows import PostRows, last_stamp
from feed_storage.store.cql.sequence import placing
from feed_storage.store.cql.ties import CqlTies

# Outranks every other write timestamp, even those taken from clocks. Only for rows keyed by an erased account, whose
# number is never reused.
_FOR_GOOD = f"USING TIMESTAMP {1 << 62}"


def _deleting(table: str, **key: object) -> Write:
    return f"DELETE FROM {table} {_FOR_GOOD} WHERE {' AND '.join(f'{name} = ?' for name in key)}", [*key.values()]


def _removing(listed: Bucketed, owner: int, member: int) -> list[Write]:
    return [_deleting(listed.table, owner=owner, bucket=member >> listed.shift, id=member), listed.touch(owner, member)]


@dataclass
class CqlErasing:
    database: Database
    lists: Lists
    rows: PostRows
    ties: CqlTies
    history: CqlHistory

    async def posts(self, account: int, after: int, limit: int) -> list[int]:
        query = "SELECT id FROM timelines WHERE owner = ? AND bucket = ? AND id > ? ORDER BY id ASC LIMIT ?"
        found: list[int] = []
        for bucket in await self._buckets(self.lists.timelines, account, after):
            found += (post for (post,) in await self.database.rows(query, account, bucket, after, limit - len(found)))
            if len(found) == limit:
                break
        return found

    async def blank_posts(self, account: int, posts: Sequence[Post], change: Change) -> None:
        own = [post for post in posts if post.author == account]
        # First, since only the post knows its claims' names.
        claims = [(name, post.id) for post in own for name in names_of(post)]
        await side_by_side(
            lambda claim: self.database.contend("DELETE FROM claims WHERE name = ? IF post = ?", *claim), claims
        )
        update = "UPDATE posts USING TIMESTAMP ? SET %s WHERE id = ?"
        writes = [write for post in own if not post.deleted for write in self.rows.removing(post)]
        writes += [(update % "author_id = '', external_id = ''", [last_stamp(post) + 1, post.id]) for post in own]
        writes += [
            (update % "place_id = ''", [last_stamp(post) + 1, post.id]) for post in posts if post.place == account
        ]
        await self.history.outbox.commit(writes, change)

    async def cut_ties(self, account: int, others: Collection[int], change: Change) -> None:
        known = await self.ties.read((other, account) for other in others)
        writes = []
        for other in others:
            if known.is_blocked(other, account):
                writes += self.ties.beginning(known, (other, Tie.MUTES, account), change)
            for one, target in ((account, other), (other, account)):
                writes += _removing(self.lists.followers, target, one)
                writes += [_deleting("ties", account=one, tie=tie, target=target) for tie in Tie if tie != Tie.MUTES]
        await self.history.outbox.commit(writes, change)

    async def drop_reactions(self, account: int, posts: Collection[int], change: Change) -> None:
        writes = []
        for post in posts:
            writes += _removing(self.lists.likers, post, account) + _removing(self.lists.reactions, account, post)
        await self.history.outbox.commit(writes, change)

    async def blank_history(self, accounts: Collection[int], after: int, limit: int) -> int | None:
        """Reads all of the history, which has no index by account."""
        rows, last = await self.history.after(after, limit)
        theirs = {position: row for position, row in enumerate(rows, after + 1) if row.actor in accounts}
        # First, since only the history knows where these are.
        await self.database.apply(write for row in theirs.values() for write in self._unlisting(row))
        placings = (placing(position, erased(row)) for position, row in theirs.items())
        await self.database.apply((f"{insert} {_FOR_GOOD}", values) for insert, values in placings)
        return last if len(rows) == limit else None

    async def drop_rest(self, account: int, feature_keys: Collection[bytes], change: Change) -> None:
        keys = await self.database.rows("SELECT name FROM key_claims WHERE author = ?", account)
        await side_by_side(lambda key: self.database.contend("DELETE FROM claims WHERE name = ? IF EXISTS", *key), keys)
        writes = [_deleting("key_claims", author=account), _deleting("ties", account=account)]
        writes.append(_deleting("preferences", account=account))
        writes += [_deleting("feature_rows", key=key) for key in feature_keys]
        for listed in (self.lists.events, self.lists.engaged, self.lists.reactions):
            buckets = await self._buckets(listed, account)
            writes += [_deleting(listed.table, owner=account, bucket=bucket) for bucket in buckets]
            writes.append(_deleting("buckets", list=listed.table, owner=account))
        await self.history.outbox.commit(writes, change)

    async def release(self, account: int) -> None:
        for (name,) in await self.database.rows("SELECT name FROM account_names WHERE number = ?", account):
            await self.database.contend("DELETE FROM account_numbers WHERE name = ? IF number = ?", name, account)
            await self.database.apply([_deleting("account_names", number=account)])

    async def purge(self) -> None:
        """Does nothing: it is up to the operator to run compaction."""

    def _unlisting(self, row: Activity) -> list[Write]:
        writes = _removing(self.lists.likers, row.post, row.actor) if row.action in (LIKE, UNLIKE) else []
        if row.action in ENGAGING:
            writes += _removing(self.lists.engagements, row.actor % len(Lists.SHARDS), sort_key_of(row))
        return writes

    async def _buckets(self, listed: Bucketed, owner: int, after: int = 0) -> list[int]:
        query = "SELECT bucket FROM buckets WHERE list = ? AND owner = ? AND bucket >= ? ORDER BY bucket ASC"
        return [bucket for (bucket,) in await self.database.rows(query, listed.table, owner, after >> listed.shift)]
