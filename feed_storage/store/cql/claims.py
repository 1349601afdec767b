"""Names that only one post may have: an idempotency key, an external ID, an account's repost of a post, and a past ID.

A claim is made before its post is written, so it counts only once the post exists.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from feed_storage.records.clock import DAY, SECOND
from feed_storage.records.posts import Post
from feed_storage.store.cql.database import Database

KEY, EXTERNAL, REPOST, PAST_ID = "key ", "external ", "repost ", "id "
# The TTL of an idempotency key's claim: longer than the key is valid, even with clock skew.
KEY_SECONDS = 2 * DAY // SECOND
COLUMNS = "post, holder, digest, expires"


def key_name(author: int, key: str) -> str:
    return f"{KEY}{author} {key}"


def repost_name(account: int, original: int) -> str:
    return f"{REPOST}{account} {original}"


def names_of(post: Post) -> list[str]:
    """The unique names that the post holds in its current state, apart from its idempotency key."""
    reposts = [repost_name(post.author, post.original)] if post.reposts and not post.deleted else []
    return reposts + ([EXTERNAL + post.external_id] if post.external_id else [])


class Claim(NamedTuple):
    post: int
    # What will write the post: the name of an attempt in the redo log, or an import's turn.
    holder: bytes
    digest: bytes = b""
    expires: int = 0


@dataclass
class Claims:
    database: Database

    async def read(self, names: Collection[str]) -> dict[str, Claim]:
        rows = await self.database.rows_for(f"SELECT name, {COLUMNS} FROM claims WHERE name IN ?", names)
        return {name: Claim(*claim) for name, *claim in rows}

    async def take(self, name: str, claim: Claim, instead_of: Claim | None = None) -> Claim | None:
        """Returns the claim that stands afterwards, which is `claim` if it won."""
        seconds = KEY_SECONDS if claim.expires else 0
        if name.startswith(KEY):
            note = "INSERT INTO key_claims (author, name) VALUES (?, ?) USING TTL ?"
            await self.database.write(note, int(name.split()[1]), name, seconds)
        if instead_of:
            update = "UPDATE claims USING TTL ? SET post = ?, holder = ?, digest = ?, expires = ? WHERE name = ?"
            update += " IF post = ? AND holder = ?"
            won = await self.database.contend(update, seconds, *claim, name, instead_of.post, instead_of.holder)
        else:
            insert = f"INSERT INTO claims (name, {COLUMNS}) VALUES (?, ?, ?, ?, ?) IF NOT EXISTS USING TTL ?"
            won = await self.database.contend(insert, name, *claim, seconds)
        if won:
            return claim
        row = await self.database.decided_row(f"SELECT {COLUMNS} FROM claims WHERE name = ?", name)
        return Claim(*row) if row and row[0] else None
