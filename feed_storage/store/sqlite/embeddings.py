"""The text model's vectors."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from msgspec import json
from msgspec.structs import astuple

from feed_storage.records.posts import Post
from feed_storage.records.text_vectors import Embedding
from feed_storage.store.sqlite.database import LIST, Database, as_list

# One value, because each row that SQLite hands over must win the GIL again, which a busy event loop holds for 5 ms.
_GET = f"SELECT json_group_array(json_array(post, hex(digest), hex(vector))) FROM embeddings WHERE post IN {LIST}"
PUT_EMBEDDING = "REPLACE INTO embeddings SELECT id, ?2, ?3 FROM posts WHERE id = ?1 AND NOT deleted"


@dataclass
class SqliteEmbeddings:
    database: Database

    async def get(self, posts: Collection[int]) -> dict[int, Embedding]:
        if not posts:
            return {}
        [(rows,)] = await self.database.rows(_GET, as_list(posts), touches=len(posts))
        return {post: Embedding(post, *map(bytes.fromhex, values)) for post, *values in json.decode(rows)}

    async def put(self, made: Mapping[Post, Embedding]) -> None:
        await self.database.write(lambda db: db.executemany(PUT_EMBEDDING, map(astuple, made.values())).fetchall())
