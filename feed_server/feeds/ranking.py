"""Makes the frozen order of a ranked session: gather, filter, first stage, rank and mix."""

from typing import NamedTuple

import numpy as np
import structlog
from msgspec.structs import replace

from candidates.cheap_score import cheap_scores, weights_for
from candidates.exploration import NO_DRAWS, Draws, Lottery
from candidates.filters import filter_entries
from candidates.first_stage import conversations_in_turn, first_stage, newest_followed
from candidates.mixing import Floats, Scored, blended, boosted, mix
from candidates.narrowing import Narrowed
from candidates.query import Query
from candidates.ranking_rows import RankingRowCache
from candidates.sets import highest, indexes_in, is_first, is_in
from candidates.sources.shared import SharedLists
from candidates.trace import CheapScores, Note, Stage
from feature_store.online import OnlineFeatures
from feature_store.request import FeatureRequest
from feed_server.feeds.context import FeedContext, RankedPosts
from feed_server.feeds.gathering import gather
from feed_server.feeds.overload import Shed
from feed_server.feeds.request import Degradation
from feed_storage.errors import Unavailable
from feed_storage.records.entries import NO_ENTRIES, Entries
from feed_storage.records.ids import MAX_ID
from feed_storage.redis.sessions import NO_SNAPSHOT, Snapshot
from feed_storage.tasks import Tasks
from ranker.ranking import RankerOverloaded, Ranking, RanksPosts

log = structlog.get_logger()

# With fewer entries than this in its tail, a feed goes on with its `further` timelines.
_THIN = 200
_NOT_RANKED = Note(Stage.CHEAP_SCORE, "ranked", "it was not among those that the model ranked")


class Order(NamedTuple):
    """Without a ranking, the snapshot holds only the recommendations, to be merged into the tail by time."""

    snapshot: Snapshot
    ranking: Ranking | None
    # The highest ID that any source proposed.
    newest_id: int


class RankingStages:
    def __init__(
        self, rows: RankingRowCache, features: OnlineFeatures, ranker: RanksPosts, lists: SharedLists, tasks: Tasks
    ) -> None:
        self._rows, self._features, self._ranker, self._tasks = rows, features, ranker, tasks
        self._lists, self._lottery = lists, Lottery(features)

    async def begin(self, context: FeedContext, pinned: Entries) -> Order:
        """The order of a new session, without the posts that are `pinned` before it."""
        query, feed, trace = await self._with_affinity(context), context.feed, context.trace
        gathered = await gather(context, self._tasks)
        context.end_stage("gather", len(gathered))

        entries = gathered.where(~is_in(gathered.post, pinned.post)) if len(pinned) else gathered
        narrowed = await feed.narrower.narrow(entries, query, trace)
        entries = filter_entries(feed.entry_filters, narrowed.entries, query, trace)
        entries = newest_followed(entries, query.policy.candidates, trace)
        context.end_stage("filter", len(entries))

        cheap = self._cheap_scores(context, entries, gathered, narrowed)
        if trace:
            trace.proposed, trace.first_stage = gathered, cheap
        draws = await self._lottery.draw(entries, query, context.deadline(query.policy.source_seconds))
        scored, ranked = await self._score(context, cheap, narrowed, draws)
        leads, scores = scored.leads, scored.scores
        if not ranked:
            snapshot = Snapshot(_recommended(leads, entries) if feed.tail else leads, scores, 0, 0)
        else:
            ranks_tail = feed.ranks_tail and bool(feed.tail)
            if ranks_tail:
                # The refills bring the others, and rank them too.
                scored = scored.first(int(np.count_nonzero(~is_in(leads.post[: len(scores)], query.viewer.seen))))
            snapshot, ranked.explored = mix(scored, entries, query, trace)
            if trace and trace.post not in snapshot.entries.post:
                trace.moves.clear()
                trace.removals += [_NOT_RANKED] * (trace.post in leads.post)
            if ranks_tail or await _goes_further(context):
                snapshot = replace(snapshot, floor=MAX_ID)
        context.end_stage("mix", len(snapshot.entries))
        return Order(snapshot, ranked.ranking if ranked else None, highest(gathered.id))

    async def refill(self, context: FeedContext, entries: Entries, narrowed: Narrowed) -> Snapshot:
        """The order of some of the `narrowed` entries of the tail. If the ranker fails, it is the first stage's."""
        if not len(entries):
            return NO_SNAPSHOT
        query = await self._with_affinity(context)
        cheap = self._cheap_scores(context, entries, NO_ENTRIES, narrowed)
        scored, _ = await self._score(context, cheap, narrowed, NO_DRAWS)
        return mix(scored, entries, query, context.trace).snapshot

    async def _with_affinity(self, context: FeedContext) -> Query:
        if not context.query.affinity:
            affinity = await self._features.affinity(context.viewer.number)
            context.sources.query = replace(context.query, affinity=affinity)
        return context.query

    def _cheap_scores(
        self, context: FeedContext, entries: Entries, proposed: Entries, narrowed: Narrowed
    ) -> CheapScores:
        query, active = context.query, self._lists.latest_active
        weights = weights_for(context.feed.sources, self._ranker.first_stage(query.policy.model))
        cheap = cheap_scores(entries, proposed, weights, query, active, with_signals=bool(context.trace))
        # The score is a logarithm, so a factor adds to it.
        boosts = narrowed.boosts_of(entries)
        return cheap if boosts is None else cheap._replace(scores=cheap.scores + np.log(boosts))

    async def _score(
        self, context: FeedContext, cheap: CheapScores, narrowed: Narrowed, draws: Draws
    ) -> tuple[Scored, RankedPosts | None]:
        query, trace, viewer = context.query, context.trace, context.viewer
        chosen = first_stage(cheap.entries, cheap.scores, query, trace, draws.posts)
        conversations, rows = await self._rows.conversations(chosen, query.policy.ranked)
        leads = conversations_in_turn(chosen, conversations, query)
        first_rows = rows if leads is chosen else None
        leads, rows = await self._rows.shortlist(leads, query.policy.ranked, first_rows, context.posts, trace)
        if leads is not chosen:
            conversations = conversations[indexes_in(leads.post, chosen.post)]
        if trace and trace.post in leads.post[len(rows) :]:
            cause = f"it was not among the {len(rows)} that the model ranked"
            trace.moves.append(Note(Stage.CHEAP_SCORE, "ranked", cause))
        context.end_stage("cheap_score", len(rows))

        request = FeatureRequest(
            viewer.number, viewer.id, query.now, rows, viewer.graph.following, context.request.context
        )
        ranking = await self._rank(context, request)
        context.end_stage("rank", len(rows) if ranking else 0)
        if not ranking:
            return Scored(leads, conversations, rows, np.empty(0)), None
        context.rankings.append(ranked := RankedPosts(request, ranking))
        first = leads[: len(rows)]
        boosts, own_blend = narrowed.boosts_of(first), query.policy.first_stage_blend
        scores = boosted(first, ranking.scores, boosts, trace)
        blend = ranking.first_stage_blend if own_blend is None else own_blend
        for_order = blended(scores, _unboosted(cheap, first, boosts), blend) if blend else None
        return Scored(leads, conversations, rows, scores, draws, for_order), ranked

    async def _rank(self, context: FeedContext, request: FeatureRequest) -> Ranking | None:
        """Fails open."""
        policy, degradations = context.query.policy, context.degradations
        deadline = context.deadline(policy.rank_seconds)
        if context.shed >= Shed.RANKING:
            degradations.add(Degradation.RANKER_OVERLOADED)
            return None
        try:
            ranking = await self._ranker.rank(request, deadline, version=policy.model, weights=policy.weights)
        except TimeoutError:
            degradations.add(Degradation.RANKER_TIMEOUT)
        except RankerOverloaded:
            degradations.add(Degradation.RANKER_OVERLOADED)
        except Unavailable:
            # Whatever is down has said so once, which is enough.
            degradations.add(Degradation.RANKER_FAILED)
        except Exception as error:
            degradations.add(Degradation.RANKER_FAILED)
            log.warning("ranking failed", request_id=context.request_id, cause=repr(error))
        else:
            if ranking.features_missing:
                degradations.add(Degradation.FEATURES_MISSING)
            return ranking
        return None


def _unboosted(cheap: CheapScores, leads: Entries, boosts: Floats | None) -> Floats:
    """The cheap score of each lead, without the feed's boosts, which its model's score has already."""
    scores = cheap.scores[indexes_in(leads.id, cheap.entries.id)]
    return scores if boosts is None else scores - np.log(boosts)


async def _goes_further(context: FeedContext) -> bool:
    """A long tail is not merged with all public posts, among which its own would be lost."""
    # The tail would wait for whatever made a source late.
    if not (context.feed.further and context.recommends) or Degradation.SOURCE_MISSING in context.degradations:
        return False
    tail = await context.tail()
    return not tail or len(tail.entries) < _THIN


def _recommended(leads: Entries, entries: Entries) -> Entries:
    """The first recommendation of each lead's post. A lead that is a repost may turn out to be undone, or hidden."""
    recommended = entries.where(entries.is_recommended)
    return recommended.where(is_first(recommended.post) & is_in(recommended.post, leads.post))
