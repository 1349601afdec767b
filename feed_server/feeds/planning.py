"""The start of a ranked session: gather, filter, cheap-score, rank, mix and freeze."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import structlog

from candidates.filters import admitted
from candidates.shortlist import Shortlist, by_priority, recommendable, shortlist
from candidates.sources import Source, SourceRequest
from candidates.sources.followed import gather_followed
from feature_store.online import Affinity, OnlineFeatures
from feature_store.request import FeatureRequest
from feed_server.feeds.context import FeedContext
from feed_server.feeds.freezing import freeze
from feed_server.feeds.request import Degradation
from feed_storage.errors import Unavailable
from feed_storage.records.entries import NO_ENTRIES, Entries
from feed_storage.records.ids import MAX_ID, Ints
from feed_storage.redis.sessions import Snapshot
from feed_storage.tasks import Tasks
from ranker.ranking import Ranker, RankerOverloaded, Ranking

_CLOSEST = 24

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Plan:
    """What each stage left. Without a ranking, the snapshot holds only what the chronological feed lacks."""

    gathered: Entries
    shortlist: Shortlist
    features: FeatureRequest
    ranking: Ranking | None
    snapshot: Snapshot


class Planner:
    def __init__(self, features: OnlineFeatures, ranker: Ranker, tasks: Tasks, recommenders: Sequence[Source]) -> None:
        """A post that several recommenders propose keeps the first one's reason."""
        self._features, self._ranker, self._tasks, self._recommenders = features, ranker, tasks, recommenders

    async def plan(self, visit: FeedContext) -> Plan:
        viewer, policy, filters = visit.viewer, visit.policy, visit.request.filters
        affinity = await self._features.affinity(viewer.number)
        followed, recommended = await self._gather(visit, affinity)
        visit.gathered = gathered = Entries.join([followed, recommended])
        visit.lap("gather", len(gathered))

        followed = followed.where(admitted(followed, viewer, filters, MAX_ID))[: policy.candidates]
        recommended = recommended.where(admitted(recommended, viewer, filters, MAX_ID))
        recommended = recommendable(recommended, viewer, followed, visit.now)
        visit.lap("filter", len(followed) + len(recommended))
        ordered = by_priority(
            followed, recommended, viewer, affinity, visit.now, policy.ranked, policy.recommendation_share
        )
        listed = await shortlist(ordered, visit.known, filters, policy.ranked)
        visit.lap("cheap_score", listed.ranked)

        posts = [visit.known.posts[post] for post in listed.entries.post[: listed.ranked].tolist()]
        features = FeatureRequest(
            viewer.number, viewer.id, visit.now, posts, viewer.graph.following, visit.request.context
        )
        ranking = await self._rank(visit, features)
        visit.lap("rank", listed.ranked if ranking else 0)
        if ranking:
            snapshot = freeze(listed.entries, ranking.scores, followed, visit)
        else:
            snapshot = Snapshot(listed.entries.where(listed.entries.reason != 0), np.empty(0), 0)
        visit.lap("mix", len(snapshot.entries))
        return Plan(gathered, listed, features, ranking, snapshot)

    async def _gather(self, visit: FeedContext, affinity: Affinity) -> tuple[Entries, Entries]:
        """Fails open. A late source runs on, so that the caches that it fills are ready next time."""
        viewer, request, policy = visit.viewer, visit.request, visit.policy
        celebrities = _closest(visit.celebrities, affinity, policy.celebrities)
        visit.gathering = followed = self._tasks.start(
            gather_followed(visit.caches, viewer, visit.stored_feed, visit.horizon, celebrities)
        )
        others: list[asyncio.Task[Entries]] = []
        recommends = policy.recommendation_share and not (
            request.filters.exclude_recommendations or viewer.profile.no_recommendations
        )
        if recommends and visit.shed:
            visit.degradations.add(Degradation.RECOMMENDATIONS_SHED)
        elif recommends:
            closest = _closest(viewer.graph.following, affinity, _CLOSEST).tolist()
            asked = SourceRequest(visit.caches, viewer, closest, request.extra_posts, request.extra_external_ids)
            others = [self._tasks.start(source(asked)) for source in self._recommenders]
        wait = visit.deadline(policy.source_seconds) - asyncio.get_running_loop().time()
        done, late = await asyncio.wait([followed, *others], timeout=wait)
        failed = {task for task in done if task.exception()}
        if late or failed:
            visit.degradations.add(Degradation.SOURCE_MISSING)
        for task in failed:
            log.warning("source failed", request_id=visit.request_id, exc_info=task.exception())
        done -= failed
        return (
            followed.result().entries if followed in done else NO_ENTRIES,
            Entries.join([task.result() for task in others if task in done]),
        )

    async def _rank(self, visit: FeedContext, features: FeatureRequest) -> Ranking | None:
        """Fails open."""
        policy, deadline = visit.policy, visit.deadline(visit.policy.rank_seconds)
        try:
            ranking = await self._ranker.rank(features, deadline, version=policy.model, weights=policy.weights)
        except TimeoutError:
            visit.degradations.add(Degradation.RANKER_TIMEOUT)
        except RankerOverloaded:
            visit.degradations.add(Degradation.RANKER_OVERLOADED)
        except Unavailable:
            # Whatever is down has said so once, which is enough.
            visit.degradations.add(Degradation.RANKER_FAILED)
        except Exception as error:
            visit.degradations.add(Degradation.RANKER_FAILED)
            log.warning("ranking failed", request_id=visit.request_id, cause=repr(error))
        else:
            if ranking.features_missing:
                visit.degradations.add(Degradation.FEATURES_MISSING)
            return ranking
        return None


def _closest(accounts: Ints, affinity: Affinity, count: int) -> Ints:
    if len(accounts) <= count:
        return accounts
    return accounts[(-affinity.of(accounts)).argsort(kind="stable")[:count]]
