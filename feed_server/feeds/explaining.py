"""Why a post is in a feed, or isn't. Both answers come from running the real stages."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from candidates.filters import admitted, objection
from feed_server.community.posts.reading import PostName, resolve
from feed_server.feeds.context import FeedContext
from feed_server.feeds.feed import FeedReader
from feed_server.feeds.pager import SCAN_LIMIT
from feed_server.feeds.planning import Plan, Planner
from feed_server.feeds.request import FeedRequest
from feed_storage.errors import Unavailable
from feed_storage.records.entries import Entries
from feed_storage.records.ids import MAX_ID
from feed_storage.records.posts import Post
from ranker.ranking import Explanation, Ranker, RankerOverloaded


class Stage(IntEnum):
    """The numbers are the API's."""

    NONE = 0
    VISIBILITY = 1
    SOURCES = 2
    FILTERS = 3
    CHEAP_SCORE = 4
    RANKING = 5


@dataclass(frozen=True, slots=True)
class Trace:
    shown: bool
    stage: Stage
    cause: str
    position: int = 0


@dataclass(frozen=True, slots=True)
class Why:
    is_own: bool
    is_followed: bool
    reason: int
    score: Explanation


class Explainer:
    def __init__(self, feed: FeedReader, planner: Planner, ranker: Ranker) -> None:
        self._feed, self._planner, self._ranker = feed, planner, ranker

    async def explain(self, request: FeedRequest, name: PostName) -> Why:
        visit, post_id = await self._open(request, name)
        if visit.known.visibility_denial(post_id):
            raise name.not_found()
        post = visit.known.shown_by(post_id)
        plan = await self._planner.plan(visit)
        entries, _ = await _reasons(visit, plan, post)
        try:
            score = await self._ranker.explain(
                replace(plan.features, posts=[post]), version=visit.policy.model, weights=visit.policy.weights
            )
        except (RankerOverloaded, TimeoutError) as error:
            raise Unavailable("the ranker is too busy to explain") from error
        followed = entries.where(entries.reason == 0)
        reason = int(entries.reason[0]) if len(entries) and not len(followed) else 0
        return Why(visit.viewer.number in followed.account, bool(len(followed)), reason, score)

    async def trace(self, request: FeedRequest, name: PostName) -> Trace:
        visit, post_id = await self._open(request, name)
        if visibility_denial := visit.known.visibility_denial(post_id):
            return Trace(False, Stage.VISIBILITY, visibility_denial)
        post = visit.known.shown_by(post_id)
        plan = await self._planner.plan(visit)
        entries, removal = await _reasons(visit, plan, post)
        if not len(entries):
            nobody = "the viewer follows neither its author nor a recent reposter, and nothing recommended it"
            return Trace(False, Stage.FILTERS, removal) if removal else Trace(False, Stage.SOURCES, nobody)
        return _trace_candidate(visit, plan, post, is_followed=bool((entries.reason == 0).any()))

    async def _open(self, request: FeedRequest, name: PostName) -> tuple[FeedContext, int]:
        visit, _ = await self._feed.visit(request)
        [post_id] = await resolve(visit.caches, [name.value])
        await visit.known.load([post_id])
        return visit, post_id


async def _reasons(visit: FeedContext, plan: Plan, post: Post) -> tuple[Entries, str]:
    """The post's entries that pass the filters, and why another did not."""
    viewer, filters = visit.viewer, visit.request.filters
    entries = plan.gathered.where(plan.gathered.post == post.id)
    entries = Entries.join([entries, await _reposts_further_down(visit, post)])
    if post.author == viewer.number or viewer.follows(post.author):
        entries = Entries.join([entries, Entries.of([post])])
    await visit.known.load(entries.id.tolist())
    rows = zip(entries.id.tolist(), entries.reason.tolist(), admitted(entries, viewer, filters, MAX_ID), strict=True)
    unadmitted = "the request excludes its kind, or the viewer has unfollowed, muted or blocked who brought it"
    causes = [objection(visit.known, filters, id_, post.id, reason) if ok else unadmitted for id_, reason, ok in rows]
    return entries.where(np.array([not cause for cause in causes], np.bool_)), next(filter(None, causes), "")


async def _reposts_further_down(visit: FeedContext, post: Post) -> Entries:
    """A session goes on below its candidates. A repost is newer than its original, which bounds the search."""
    followed, top, found = await visit.followed(), MAX_ID, []
    left = SCAN_LIMIT
    while left and len(entries := await followed.read(top, post.id, left)):
        found.append(entries.where(entries.post == post.id))
        top, left = int(entries.id[-1]) - 1, left - len(entries)
    return Entries.join(found)


def _trace_candidate(visit: FeedContext, plan: Plan, post: Post, is_followed: bool) -> Trace:
    listed, is_seen = plan.shortlist.entries.post.tolist(), post.id in visit.viewer.seen
    if post.id not in listed:
        if is_followed:
            cause = "it is not among the newest candidates, so it comes after them, in order of time"
            return Trace(True, Stage.SOURCES, cause)
        if is_seen:
            return Trace(False, Stage.FILTERS, "the viewer has seen it, so it is not recommended")
        return Trace(False, Stage.CHEAP_SCORE, "newer recommendations took its place")
    if plan.ranking is None:
        return Trace(True, Stage.RANKING, "the ranker gave no answer, so the feed is newest first")
    position = list(dict.fromkeys(plan.snapshot.entries.post.tolist())).index(post.id) + 1
    seen = "; the viewer has seen it, so it comes after all that is unseen" if is_seen else ""
    if listed.index(post.id) >= plan.shortlist.ranked:
        return Trace(True, Stage.CHEAP_SCORE, f"it was not among the {plan.shortlist.ranked} ranked{seen}", position)
    return Trace(True, Stage.NONE, f"the model ranked it{seen}", position)
