"""GetFeed: begins or resumes a session, fills a page, and saves where the session stands."""

import asyncio
import secrets
from contextlib import suppress
from time import monotonic

from msgspec.structs import replace

from candidates.sets import contains, highest
from candidates.viewer import load_feed_viewer
from feed_server.cursors.sealing import Cursors
from feed_server.experiments.live import LiveExperiments
from feed_server.feeds.context import FeedContext
from feed_server.feeds.impressions import Impressions
from feed_server.feeds.overload import Pressure, Shed
from feed_server.feeds.pager import Filled, Pager
from feed_server.feeds.planning import Planner
from feed_server.feeds.position import Position
from feed_server.feeds.request import Degradation, FeedRequest, Page, Policy
from feed_server.feeds.shown_posts import NOTHING_SHOWN, ShownPosts
from feed_server.workers.delivery.progress import Progress
from feed_storage.caches import Caches
from feed_storage.errors import Invalid, Unavailable
from feed_storage.records.clock import Clock
from feed_storage.records.entries import Entries
from feed_storage.records.ids import MAX_ID
from feed_storage.redis.connection import RedisDown
from feed_storage.redis.sessions import Saved, Session, Snapshot
from ranker.served_log import ServedLog

# What a page can't do without, such as visibility, may overrun the page's budget by this much before it fails.
_GIVE_UP_SECONDS = 5
_OF_ONE_PAGE = {Degradation.DELIVERY_DELAYED, Degradation.REDIS_UNAVAILABLE, Degradation.SCAN_LIMIT}


class FeedReader:
    def __init__(
        self,
        caches: Caches,
        progress: Progress,
        planner: Planner,
        cursors: Cursors,
        impressions: Impressions,
        served_log: ServedLog,
        clock: Clock,
        policy: Policy,
        experiments: LiveExperiments,
        pressure: Pressure,
    ) -> None:
        self._caches, self._progress, self._planner, self._cursors = caches, progress, planner, cursors
        self._impressions, self._served_log, self._clock, self._policy = impressions, served_log, clock, policy
        self._experiments, self._pressure = experiments, pressure

    async def page(self, request: FeedRequest) -> Page:
        position = self._cursors.open(request.cursor, request.binding, Position) if request.cursor else None
        seconds = self._policy.source_seconds + self._policy.rank_seconds + _GIVE_UP_SECONDS
        try:
            async with (
                asyncio.timeout(seconds),
                self._pressure.admit(from_store=not self._caches.redis.is_trusted) as shed,
            ):
                visit, saved = await self.visit(request, position)
                visit.shed = shed
                if position is None:
                    return await self._begin(visit, restarted=False)
                return await self._resume(visit, position, saved)
        except TimeoutError:
            raise Unavailable("the store did not answer in time") from None

    async def visit(self, request: FeedRequest, position: Position | None = None) -> tuple[FeedContext, Saved]:
        # The horizon comes first: all that it calls delivered must be in what is read next.
        caches, horizon, started = self._caches, self._progress.horizon, monotonic()
        # One that ends while the page is being made has still left its mark on what was read.
        outages = self._outages()
        number = await caches.accounts.find(request.viewer_id)
        # A session that began before any write had named the account has a negative owner, and may go on.
        if position and 0 < position.owner != number:
            raise Invalid("cursor: it was given to an account that has since been erased")
        keys = [caches.redis.keys.feed % number]
        passed = position.last_page if position and request.implies_impressions else ()
        if position:
            # These go with the round trip that reads the viewer.
            session = self._session(position)
            session.renew(has_notes=bool(position.notes.mark))
            keys += session.keys
            if passed:
                self._impressions.infer(number, passed, position.session, position.began)
        viewer, (feed, *saved) = await load_feed_viewer(caches, request.viewer_id, number, keys)
        if passed and not contains(viewer.seen, passed[0]):
            # Redis had lost the list, and has it again from the store, which these have yet to reach.
            caches.tell_seen(number, passed)
        policy, seats = self._experiments.enrol(request.viewer_id, request.context)
        if request.policy:
            policy, seats = request.policy, ()
        visit = FeedContext(caches, request, policy, seats, viewer, feed, horizon, self._clock(), started)
        visit.degradations |= outages
        visit.lap("viewer", len(viewer.graph.following))
        return visit, Saved.unpack(*saved) if saved else Saved()

    async def _begin(self, visit: FeedContext, restarted: bool) -> Page:
        request, began = visit.request, visit.began
        session, watermark = secrets.randbits(63), visit.horizon.watermark
        start = Position(
            visit.viewer.number, session, began, watermark, place=min(began, request.max_id or began), seats=visit.seats
        )
        wants_ranking = not (request.chronological or (visit.policy.chronological and not request.names_order))
        if wants_ranking and visit.shed >= Shed.RANKING:
            visit.degradations |= {Degradation.RECOMMENDATIONS_SHED, Degradation.RANKER_OVERLOADED}
        elif wants_ranking:
            with suppress(RedisDown):
                if self._caches.redis.trusts(self._caches.redis.keys.feed % start.owner):
                    return await self._begin_ranked(visit, start, restarted)
            visit.degradations.add(Degradation.SNAPSHOT_NOT_SAVED)
        start = _reaching(start, (await visit.followed()).entries, request.max_id)
        return await self._serve(visit, start, NOTHING_SHOWN, None, restarted)

    async def _begin_ranked(self, visit: FeedContext, start: Position, restarted: bool) -> Page:
        plan = await self._planner.plan(visit)
        start = _reaching(start, plan.gathered)
        start = replace(start, has_snapshot=bool(plan.ranking or len(plan.snapshot.entries)))
        if plan.ranking:
            start = replace(start, place=MAX_ID, is_ranked=True, model_version=plan.ranking.model_version)
        new = plan.snapshot if start.has_snapshot else None
        page = await self._serve(visit, start, NOTHING_SHOWN, new, restarted, is_new=True)
        if plan.ranking and not visit.request.peek:
            self._served_log.ranked(start.session, plan.features, plan.ranking)
        return page

    async def _resume(self, visit: FeedContext, position: Position, saved: Saved) -> Page:
        trail = ShownPosts(position.notes, saved.notes)
        if position.has_snapshot and (saved.snapshot is None or not trail.is_whole):
            return await self._begin(visit, restarted=True)
        visit.degradations.update(position.degradations)
        if not trail.is_whole:
            visit.degradations.add(Degradation.REPOSTS_MAY_REPEAT)
        return await self._serve(visit, position, trail, saved.snapshot, restarted=False)

    async def _serve(
        self,
        visit: FeedContext,
        position: Position,
        trail: ShownPosts,
        snapshot: Snapshot | None,
        restarted: bool,
        is_new: bool = False,
    ) -> Page:
        request, new = visit.request, snapshot if is_new else None
        filled = await Pager(visit, position, snapshot, trail).fill()
        posts = [item.card.post.id for item in filled.items]
        visit.lap("page", len(posts))
        cursor = await self._save(visit, position, new, filled, posts) if filled.next_place else ""
        visit.lap("save", len(posts))
        visit.degradations |= self._outages()
        if not request.peek:
            viewer, version = visit.viewer.number, position.model_version
            self._served_log.page(
                position.session, visit.request_id, viewer, visit.now, position.served, posts, version
            )
        return Page(
            items=filled.items,
            next_cursor=cursor,
            next_since_id=position.watermark,
            is_ranked=position.is_ranked,
            degradations=sorted(visit.degradations),
            model_version=position.model_version,
            session_restarted=restarted,
            request_id=visit.request_id,
            laps=visit.laps,
            gathered=visit.gathered,
            assignments=await self._experiments.served(visit, position, len(posts), restarted or not request.cursor),
        )

    async def _save(
        self, visit: FeedContext, position: Position, new: Snapshot | None, filled: Filled, posts: list[int]
    ) -> str:
        """Returns the next cursor. Only a new snapshot must be saved; the next page notices any other loss."""
        request = visit.request
        if new:
            await self._session(position).freeze(new)
        if filled.rows:
            with suppress(RedisDown):
                await self._session(position).note(filled.rows)
        following = replace(
            position,
            place=filled.next_place or 0,
            served=position.served + len(posts),
            notes=filled.notes,
            degradations=tuple(sorted(visit.degradations - _OF_ONE_PAGE)),
            last_page=tuple(posts) if request.implies_impressions else (),
        )
        return self._cursors.seal(following, request.binding)

    def _outages(self) -> set[int]:
        outages: set[int] = set()
        if not self._caches.redis.is_trusted:
            outages.add(Degradation.REDIS_UNAVAILABLE)
        if self._progress.is_delayed:
            outages.add(Degradation.DELIVERY_DELAYED)
        return outages

    def _session(self, position: Position) -> Session:
        return Session(self._caches.redis, position.owner, position.session, position.has_snapshot)


def _reaching(start: Position, entries: Entries, max_id: int = 0) -> Position:
    """A session holds all that it found at its start, even if the writer's clock was ahead of this one."""
    began = max(start.began, highest(entries.id))
    return replace(start, began=began, place=min(began, max_id or began))
