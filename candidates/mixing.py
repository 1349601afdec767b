"""Spreads authors and recommendations through an order, moving posts no further than it must."""

from collections import deque
from collections.abc import Iterable, Sequence


class _Line:
    """Places in order. Those passed over, which are all one author's, wait at the front."""

    def __init__(self, places: Iterable[int], authors: Sequence[int]) -> None:
        self._rest, self._authors = deque(places), authors
        self._passed: deque[int] = deque()

    def __bool__(self) -> bool:
        return bool(self._rest or self._passed)

    def front(self, but: int | None) -> deque[int]:
        """The queue whose head is the first place that isn't by the author `but`. Empty if there is none."""
        if self._passed and self._authors[self._passed[0]] != but:
            return self._passed
        while self._rest and self._authors[self._rest[0]] == but:
            self._passed.append(self._rest.popleft())
        return self._rest


def mix(authors: Sequence[int], is_recommended: Sequence[bool], run: int, share: float) -> list[int]:
    """Reorders `range(len(authors))`.

    While followed posts are left, recommendations take at most `share` of the slots. Within that, no author has
    more than `run` in a row while another has a post left.
    """
    followed = _Line((place for place, is_it in enumerate(is_recommended) if not is_it), authors)
    recommended = _Line((place for place, is_it in enumerate(is_recommended) if is_it), authors)
    every = 1 / share if share else len(authors) + 1
    order: list[int] = []
    last_author, in_a_row, since_recommended = None, 0, 0
    while len(order) < len(authors):
        is_turn = since_recommended + 1 >= every or not followed
        for but in (last_author if in_a_row >= run else None, None):
            queue = followed.front(but)
            if is_turn and (other := recommended.front(but)) and (not queue or other[0] < queue[0]):
                queue = other
            if queue:
                break
        place = queue.popleft()
        order.append(place)
        since_recommended = 0 if is_recommended[place] else since_recommended + 1
        in_a_row = in_a_row + 1 if authors[place] == last_author else 1
        last_author = authors[place]
    return order
