"""Remembers numbers that are worked out from what a post is about, so that ranking needn't read the post again.

They are kept under the `topic` of the post's ranking row, which is a digest of all that they may depend on: language,
tags, attributes and kinds of media. An edit gives the post another topic, so nothing here is ever out of date.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from feed_storage.records.posts import Post
from feed_storage.records.ranking_rows import RankingRows, topic_of
from feed_storage.redis.row_table import RowTable, set_rows

ReadPosts = Callable[[Sequence[int]], Awaitable[Mapping[int, Post]]]

# It starts again when its rows take this much.
_MOST_BYTES = 8 * 2**20


class ByTopic:
    def __init__(self, read_posts: ReadPosts, numbers_of: Callable[[Post], Sequence[float]], count: int) -> None:
        """`numbers_of` gives `count` numbers."""
        self._read_posts, self._numbers_of, self._width = read_posts, numbers_of, 8 * count
        self._table = RowTable(self._width)

    async def of(self, rows: RankingRows) -> NDArray[np.float64]:
        """A row of numbers for each ranking row."""
        topics = rows["topic"]
        matrix, lacking = self._table.gather(topics)
        if lacking:
            post_of = dict(zip(topics.tolist(), rows["id"].tolist(), strict=True))
            found = await self._read_posts([post_of[topic] for topic in lacking])
            posts = {topic: found.get(post_of[topic]) or Post(0, 0, "") for topic in lacking}
            packed = {topic: np.array(self._numbers_of(post), np.float64).tobytes() for topic, post in posts.items()}
            set_rows(matrix, topics, packed)
            # A post may have been edited since its row was read.
            self._keep({topic: row for topic, row in packed.items() if topic_of(posts[topic]) == topic})
        return matrix.view(np.float64)

    def _keep(self, rows: dict[int, bytes]) -> None:
        if len(self._table) * (self._width + 8) > _MOST_BYTES:
            self._table = RowTable(self._width)
        # Another request may have added some meanwhile.
        for topic in self._table.gather(np.fromiter(rows, np.int64))[1]:
            self._table[topic] = rows[topic]
