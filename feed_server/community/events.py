"""RecordEvents: checks each event against what its viewer may see, and stores the rest in one write."""

import asyncio
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress

from msgspec import Struct

from candidates.hydration import PostHydrator
from candidates.viewer import load_viewer, load_viewers_without_reactions
from feed_server.community.committer import Committer
from feed_server.community.posts.reading import PostName, resolve
from feed_storage.caches import Caches
from feed_storage.records.activity import (
    CLICK,
    DWELL,
    HIDE,
    IMPRESSION,
    REACTING,
    UNHIDE,
    UNLIKE,
    activity_key,
    dated_key,
    done_to,
)
from feed_storage.records.changes import Change, Stale
from feed_storage.records.ids import time_of
from feed_storage.records.impressions import Impressions, pack_int, pack_shown, short_key
from feed_storage.records.log_records import LogRecord
from feed_storage.records.posts import Post
from feed_storage.redis.connection import RedisDown

# These add nothing to a post that others could see.
_READING = frozenset({IMPRESSION, CLICK, DWELL, HIDE, UNHIDE, UNLIKE})


class Event(Struct, frozen=True, gc=False):
    event_id: str
    viewer_id: str
    post: PostName
    action: str
    time: int | None = None
    dwell_ms: int = 0
    request_id: str = ""
    # Not sent with a viewer token.
    is_from_backend: bool = True

    @property
    def is_copy(self) -> bool:
        """It names a post of the app's own database and a time, so it has happened, whatever has changed since."""
        return self.is_from_backend and isinstance(self.post.value, str) and self.time is not None


def _is_permitted(event: Event, hydrator: PostHydrator, post_id: int) -> bool:
    is_seen = not hydrator.visibility_denial(post_id)
    if is_seen and event.action in _READING:
        return True
    reaction = hydrator.reaction(post_id)
    # A like or hide can be taken back even after its post has gone out of sight.
    if (event.action == UNLIKE and reaction.liked) or (event.action == UNHIDE and reaction.hidden):
        return True
    return (is_seen or event.is_from_backend) and not hydrator.visibility_denial(post_id, to_write=True)


class EventRecorder:
    def __init__(self, caches: Caches, committer: Committer) -> None:
        self._caches, self._committer = caches, committer

    async def record(self, events: Mapping[int, Event]) -> dict[int, str]:
        """Takes events by their place in the request, and returns the causes of refusals by theirs."""
        posts, inactive = await self._permitted(events)
        if posts:
            await self._store([(events[index], post) for index, post in sorted(posts.items())])
        return {
            index: "viewer_id: the account is suspended or being deleted"
            if index in inactive
            else str(event.post.not_found())
            for index, event in events.items()
            if index not in posts
        }

    async def _permitted(self, events: Mapping[int, Event]) -> tuple[dict[int, Post], set[int]]:
        """The posts of the events that count, and the events of viewers who may not act."""
        ids = dict(
            zip(events, await resolve(self._caches, [event.post.value for event in events.values()]), strict=True)
        )
        by_viewer: dict[str, list[int]] = {}
        for index, event in events.items():
            by_viewer.setdefault(event.viewer_id, []).append(index)
        undoing = {event.viewer_id for event in events.values() if event.action in (UNLIKE, UNHIDE)}
        viewers = await load_viewers_without_reactions(self._caches, by_viewer.keys() - undoing)
        permitted: dict[int, Post] = {}
        inactive: set[int] = set()

        async def check(viewer_id: str, indexes: list[int]) -> None:
            hydrator = PostHydrator(self._caches, viewers.get(viewer_id) or await load_viewer(self._caches, viewer_id))
            await hydrator.load([ids[index] for index in indexes])
            for index in indexes:
                event, post, profile = events[index], ids[index], hydrator.viewer.profile
                if profile.deleted or (profile.suspended and not event.is_copy):
                    inactive.add(index)
                elif (event.is_copy and post in hydrator.posts) or _is_permitted(event, hydrator, post):
                    permitted[index] = hydrator.shown_by(post)

        checks = [check(*each) for each in by_viewer.items()]
        await (checks[0] if len(checks) == 1 else asyncio.gather(*checks))
        return permitted, inactive

    async def _store(self, kept: list[tuple[Event, Post]]) -> None:
        numbers = await self._caches.accounts.intern({event.viewer_id for event, _ in kept})
        reacting = [(numbers[event.viewer_id], post.id) for event, post in kept if event.action in REACTING]
        stale = Stale(reactions=list({viewer for viewer, _ in reacting}), counts=list({post for _, post in reacting}))
        is_one_reaction = len(kept) == len(reacting) == 1

        async def write(change: int) -> None:
            # The ID's time never runs backwards, so an unlike can't be dated before its like.
            records = _as_records(kept, numbers, time_of(change))
            await self._caches.store.history.record(records, Change(change, stale) if reacting else None)
            if is_one_reaction:
                # This shares the round trip that outdates the reaction.
                self._caches.tell_seen(reacting[0][0], [reacting[0][1]])

        await self._committer.commit_without_delivery(stale, write)
        if not is_one_reaction:
            seen: dict[int, list[int]] = {}
            for event, post in kept:
                seen.setdefault(numbers[event.viewer_id], []).append(post.id)
            with suppress(RedisDown):
                await self._caches.mark_seen(seen)


def _as_records(kept: Sequence[tuple[Event, Post]], numbers: Mapping[str, int], now: int) -> list[LogRecord]:
    """A viewer's impressions of one page become one record, which stands where the first of them did."""
    records: list[LogRecord | list[tuple[Event, Post]]] = []
    pages: dict[tuple[str, str, bool], list[tuple[Event, Post]]] = {}
    for each in kept:
        event, post = each
        if event.action != IMPRESSION or event.dwell_ms:
            viewer, time = numbers[event.viewer_id], _time_of(event, post, now)
            key = _key_of(event, viewer) if event.event_id else _new_key(now)
            records.append(done_to(post, event.action, viewer, time, key, event.dwell_ms, event.request_id))
        elif page := pages.get(name := (event.viewer_id, event.request_id, bool(event.event_id))):
            page.append(each)
        else:
            pages[name] = [each]
            records.append(pages[name])
    return [_as_impressions(each, numbers, now) if isinstance(each, list) else each for each in records]


def _as_impressions(page: Sequence[tuple[Event, Post]], numbers: Mapping[str, int], now: int) -> Impressions:
    first = page[0][0]
    viewer = numbers[first.viewer_id]
    posts = b"".join([pack_shown(post) for _, post in page])
    times = b"".join([pack_int(_time_of(event, post, now)) for event, post in page])
    short_keys = b"".join([short_key(_key_of(event, viewer)) for event, _ in page]) if first.event_id else b""
    return Impressions(_new_key(now), viewer, posts, times, first.request_id, short_keys)


def _key_of(event: Event, viewer: int) -> bytes:
    return activity_key("event", viewer, event.event_id)


def _new_key(now: int) -> bytes:
    return dated_key(now, secrets.token_bytes(16))


def _time_of(event: Event, post: Post, now: int) -> int:
    return now if event.time is None else min(max(event.time, post.created), now)
