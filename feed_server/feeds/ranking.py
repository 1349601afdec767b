"""The start of a ranked session: gather, filter, first stage, rank and mix."""

from typing import NamedTuple

import numpy as np
import structlog

from candidates.filters import filter_entries
from candidates.first_stage import first_stage, newest_followed
from candidates.mixing import mix
from candidates.ranking_rows import RankingRowCache
from candidates.sets import highest, is_first, is_in
from candidates.trace import Note, Stage
from feature_store.request import FeatureRequest
from feed_server.feeds.context import FeedContext
from feed_server.feeds.gathering import gather
from feed_server.feeds.request import Degradation
from feed_storage.errors import Unavailable
from feed_storage.records.entries import Entries
from feed_storage.redis.sessions import Snapshot
from feed_storage.tasks import Tasks
from ranker.ranking import Ranker, RankerOverloaded, Ranking

log = structlog.get_logger()


class Order(NamedTuple):
    """Without a ranking, the snapshot holds only the recommendations, to be merged into the tail by time."""

    snapshot: Snapshot
    ranked: tuple[FeatureRequest, Ranking] | None
    # The highest ID that any source proposed.
    newest_id: int


class RankingStages:
    def __init__(self, rows: RankingRowCache, ranker: Ranker, tasks: Tasks) -> None:
        self._rows, self._ranker, self._tasks = rows, ranker, tasks

    async def run(self, context: FeedContext) -> Order:
        query, trace, viewer = context.query, context.trace, context.viewer
        gathered = await gather(context, self._tasks)
        context.end_stage("gather", len(gathered))

        entries = filter_entries(context.feed.entry_filters, gathered, query, trace)
        entries = newest_followed(entries, query.policy.candidates, trace)
        context.end_stage("filter", len(entries))

        leads, rows = await self._rows.shortlist(
            first_stage(entries, query, trace), query.policy.ranked, context.posts, trace
        )
        if trace and trace.post in leads.post[len(rows) :]:
            trace.moves.append(
                Note(Stage.CHEAP_SCORE, "ranked", f"it was not among the {len(rows)} that the model ranked")
            )
        context.end_stage("cheap_score", len(rows))

        request = FeatureRequest(
            viewer.number, viewer.id, query.now, rows, viewer.graph.following, context.request.context
        )
        ranking = await self._rank(context, request)
        context.end_stage("rank", len(rows) if ranking else 0)

        if ranking:
            snapshot = mix(leads, ranking.scores, entries, query, trace)
        else:
            snapshot = Snapshot(_recommended(leads, entries) if context.feed.tail else leads, np.empty(0), 0)
        context.end_stage("mix", len(snapshot.entries))
        return Order(snapshot, (request, ranking) if ranking else None, highest(gathered.id))

    async def _rank(self, context: FeedContext, request: FeatureRequest) -> Ranking | None:
        """Fails open."""
        policy, degradations = context.query.policy, context.degradations
        deadline = context.deadline(policy.rank_seconds)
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


def _recommended(leads: Entries, entries: Entries) -> Entries:
    """The first recommendation of each lead's post. A lead that is a repost may turn out to be undone, or hidden."""
    recommended = entries.where(entries.is_recommended)
    return recommended.where(is_first(recommended.post) & is_in(recommended.post, leads.post))
