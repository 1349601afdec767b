"""FeedService."""

from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from math import inf
from typing import Any

from candidates.query import Exclusions
from candidates.sources import Source
from feed_server import limits
from feed_server.api.grpc.errors import Context
from feed_server.api.grpc.event_groups import group_events
from feed_server.api.grpc.messages import exclusions_of, feed_named_by, fill_post, fill_profile, post_name
from feed_server.community.events import EventRecorder
from feed_server.feeds.request import FeedRequest, Page
from feed_server.feeds.runner import FeedRunner
from feed_server.feeds.tracing import Tracer, Why
from feed_server.feeds.watching.watchers import Watchers
from feed_server.limits import check_id, check_not_negative
from feed_server.media.links import Links, UrlOf
from feed_storage.errors import Invalid
from homefeed.v1 import feed_pb2 as pb
from homefeed.v1.feed_pb2_grpc import FeedServiceServicer
from ranker.serving.wire import explanation_to_proto

_ORDERS = frozenset(pb.FeedOrder.values())


class FeedService(FeedServiceServicer):
    def __init__(
        self,
        runner: FeedRunner,
        recorder: EventRecorder,
        tracer: Tracer,
        watchers: Watchers,
        measure: Callable[[Page], None],
        links: Links,
    ) -> None:
        self._runner, self._recorder, self._tracer = runner, recorder, tracer
        self._watchers, self._measure, self._links = watchers, measure, links

    async def GetFeed(self, request: pb.GetFeedRequest, context: Context) -> pb.GetFeedResponse:
        page = await self._runner.get_feed(_feed_request(request, context.time_remaining() or inf))
        self._measure(page)
        return page_message(page, await self._links.for_viewer(request.viewer_id))

    async def RecordEvents(self, request: pb.RecordEventsRequest, context: Context) -> pb.RecordEventsResponse:
        limits.check_count("events", request.events, limits.BATCH)
        groups, causes = group_events(request.events)
        causes |= await self._recorder.record(groups)
        return pb.RecordEventsResponse(
            refused=[
                pb.RefusedEvent(index=index, event_id=request.events[index].event_id, cause=cause)
                for index, cause in sorted(causes.items())
            ]
        )

    async def WatchFeed(self, request: pb.WatchFeedRequest, context: Context) -> AsyncIterator[pb.WatchFeedResponse]:
        since_id = check_not_negative("since_id", request.since_id)
        feed = FeedRequest(*feed_named_by(request), exclusions=exclusions_of(request))
        async with aclosing(self._watchers.watch(feed, since_id)) as counts:
            async for count in counts:
                yield pb.WatchFeedResponse(new_post_count=count)

    async def ExplainPost(self, request: pb.ExplainPostRequest, context: Context) -> pb.ExplainPostResponse:
        feed = FeedRequest(
            *feed_named_by(request),
            exclusions=Exclusions(languages=limits.check_languages(request.languages)),
            context=limits.check_context(request.context),
        )
        return why_message(await self._tracer.explain(feed, post_name(request)))


def reason_of(source: Source) -> pb.RecommendationReason.ValueType:
    return pb.RecommendationReason.ValueType(source.reason)


def why_message(why: Why) -> pb.ExplainPostResponse:
    return pb.ExplainPostResponse(
        source=pb.Source.ValueType(why.origin),
        recommendation_reason=pb.RecommendationReason.ValueType(why.reason),
        explanation=explanation_to_proto(why.score),
        cause=why.verdict.cause,
    )


def _feed_request(request: pb.GetFeedRequest, seconds: float) -> FeedRequest:
    if request.order not in _ORDERS:
        raise Invalid(f"order: {request.order} is not an order")
    posts, external_ids = request.extra_candidates, request.extra_candidate_external_ids
    limits.check_count("extra_candidates", range(len(posts) + len(external_ids)), limits.EXTRA_CANDIDATES)
    return FeedRequest(
        *feed_named_by(request),
        limit=limits.page_size(request.limit),
        cursor=request.cursor,
        chronological=bool(request.order == pb.FEED_ORDER_CHRONOLOGICAL or request.since_id or request.max_id),
        names_order=bool(request.order or request.since_id or request.max_id),
        since_id=check_not_negative("since_id", request.since_id),
        max_id=check_not_negative("max_id", request.max_id),
        exclusions=exclusions_of(request),
        reports_impressions=request.reports_impressions,
        peek=request.peek,
        context=limits.check_context(request.context),
        extra_posts=[check_not_negative("extra_candidates", post) for post in posts],
        extra_external_ids=[check_id("extra_candidate_external_ids", name) for name in external_ids],
        seconds=seconds,
    )


def page_message(page: Page, url_of: UrlOf) -> pb.GetFeedResponse:
    response = pb.GetFeedResponse(
        next_cursor=page.next_cursor,
        next_since_id=page.next_since_id,
        served_order=pb.FEED_ORDER_RANKED if page.is_ranked else pb.FEED_ORDER_CHRONOLOGICAL,
        degradations=map(pb.Degradation.ValueType, page.degradations),
        model_version=page.model_version,
        session_restarted=page.session_restarted,
        request_id=page.request_id,
        assignments=page.assignments or None,
    )
    add: Callable[..., Any] = response.items.add
    for item in page.items:
        message = add()
        message.entry_id, message.source = item.entry, item.origin
        if item.score:
            message.score = item.score
        if item.seen:
            message.seen = True
        fill_post(message.post, item.post, url_of)
        if item.parent:
            fill_post(message.parent, item.parent, url_of)
        if item.reposted_by:
            message.reposted_by.extend(item.reposted_by)
            for profile in item.reposters:
                fill_profile(message.reposters.add(), profile)
        if item.repost_external_id:
            message.repost_external_id = item.repost_external_id
        if item.reason:
            message.recommendation_reason = item.reason
    return response
