"""The URLs of a post's media, and what each of them may still fetch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from candidates.hydration import HydratedPost, PostHydrator
from candidates.viewer import load_feed_viewer
from feed_server.media.signing import Signer
from feed_storage.caches import Caches
from feed_storage.errors import NotFound
from feed_storage.records.clock import SECOND, Clock
from feed_storage.records.ids import MAX_ID
from feed_storage.records.media import Rendition

UrlOf = Callable[[HydratedPost, Rendition], str]

# Nothing is stored under a negative number, so this viewer follows nobody and belongs to nothing.
_STRANGER = -1


class Permit(NamedTuple):
    rendition: Rendition
    cache_control: str


@dataclass(frozen=True)
class Links:
    caches: Caches
    signer: Signer
    clock: Clock
    base: str
    # Both in milliseconds: the longest life of a signed URL, and of a copy that a cache doesn't ask about again.
    lifetime: int
    cached_for: int

    async def for_viewer(self, viewer_id: str) -> UrlOf:
        return partial(self._url, max(await self.caches.accounts.find(viewer_id), _STRANGER))

    async def permit(self, post_id: int, file: str, query: Mapping[str, str]) -> Permit:
        """Asks anew whether the URL's viewer, or without a signature a stranger, may see the post."""
        viewer, fresh_for, sharing = _STRANGER, self.cached_for, "public"
        if "signature" in query:
            terms = self.signer.check("GET", _path(post_id, file), query, "viewer")
            viewer, sharing = terms["viewer"], "private"
            fresh_for = min(fresh_for, terms["expires"] * SECOND - self.clock())
        hydrator = PostHydrator(self.caches, (await load_feed_viewer(self.caches, "", viewer, ()))[0])
        await hydrator.load([post_id] if 0 < post_id <= MAX_ID else [])
        for media in () if hydrator.visibility_denial(post_id) else hydrator.posts[post_id].media:
            for rendition in media.renditions:
                if _is_ours(rendition) and _file(rendition) == file:
                    return Permit(rendition, f"{sharing}, max-age={fresh_for // SECOND}, must-revalidate")
        raise NotFound("no such file")

    def _url(self, viewer: int, hydrated: HydratedPost, rendition: Rendition) -> str:
        if not _is_ours(rendition):
            return rendition.location
        path = _path(hydrated.post.id, _file(rendition))
        if hydrated.has_public_media:
            return self.base + path
        # In steps, so that a browser meets the same URL again and can use its copy.
        step = self.lifetime // 2
        return self.base + self.signer.sign("GET", path, (self.clock() // step + 2) * step, viewer=viewer)


def _is_ours(rendition: Rendition) -> bool:
    return "://" not in rendition.location


def _file(rendition: Rendition) -> str:
    return rendition.location.rpartition("/")[2]


def _path(post_id: int, file: str) -> str:
    return f"/media/{post_id}/{file}"
