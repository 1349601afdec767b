"""Where candidates come from. A recommendation source is an async function of a `SourceRequest`."""

from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass

from candidates.viewer import Viewer
from feed_storage.caches import Caches
from feed_storage.records.entries import Entries


@dataclass(frozen=True, slots=True)
class SourceRequest:
    caches: Caches
    viewer: Viewer
    # Followed accounts, those that the viewer engages with most first.
    closest: list[int]
    extra_posts: Sequence[int] = ()
    extra_external_ids: Sequence[str] = ()


Source = Callable[[SourceRequest], Coroutine[None, None, Entries]]
