"""Builds what decides the order of a feed: the model registry, the ranker and experiments."""

from candidates.policy import Policy
from feature_store.online import OnlineFeatures
from feed_server.app.access import channel_credentials, peer_key
from feed_server.app.core import Core
from feed_server.definitions.feed_admin import FeedAdmin, VersionPins
from feed_server.experiments.experiment_admin import ExperimentAdmin
from feed_server.experiments.exposures import FLUSH_SECONDS, Exposures
from feed_server.experiments.live import REFRESH_SECONDS, LiveExperiments
from feed_server.experiments.sources import Sources
from feed_server.experiments.state import ExperimentRecords
from feed_storage.records.clock import SECOND
from ranker.ranking import Ranker
from ranker.registry.model_admin import ModelAdmin
from ranker.registry.versions import Registry
from ranker.serving.remote import PROBE_SECONDS, RemoteRanker


def open_registry(core: Core) -> Registry:
    return Registry(core.store.documents, core.blobs, core.clock, VersionPins(core.store.documents))


def open_feed_admin(core: Core) -> FeedAdmin:
    return FeedAdmin(core.store, open_registry(core), core.clock)


def open_model_admin(core: Core, online: OnlineFeatures) -> ModelAdmin:
    return ModelAdmin(open_registry(core), online, core.settings.rank_deadline_ms)


async def open_ranker(core: Core, online: OnlineFeatures) -> Ranker:
    """Returns when the live version is compiled and warm, but never waits for a remote ranker."""
    if not core.settings.ranker_address:
        return await open_local_ranker(core, online)
    patience, credentials = core.settings.rank_deadline_ms / SECOND, channel_credentials(core.settings)
    ranker = RemoteRanker(core.settings.ranker_address, store_id(core), patience, await peer_key(core), credentials)
    core.closing.push_async_callback(ranker.close)
    core.problem_sources.append(ranker.problems)
    core.tasks.repeat(ranker.probe, PROBE_SECONDS)
    return ranker


async def open_local_ranker(core: Core, online: OnlineFeatures) -> Ranker:
    # A server with a remote ranker does without the scorer.
    from ranker.serving.local import LocalRanker

    ranker = LocalRanker(open_registry(core), online, core.tasks)
    core.closing.callback(ranker.close)
    await ranker.start()
    core.problem_sources.append(ranker.problems)
    return ranker


def store_id(core: Core) -> str:
    return core.redis.keys.prefix.decode()


async def open_live_experiments(core: Core, base: Policy) -> LiveExperiments:
    exposures = Exposures(core.activity, core.caches.accounts)
    live = LiveExperiments(ExperimentRecords(core.store.documents), base, exposures)
    await live.refresh()
    core.tasks.repeat(live.refresh, REFRESH_SECONDS)
    core.tasks.repeat(exposures.flush, FLUSH_SECONDS)
    return live


def open_experiment_admin(core: Core, online: OnlineFeatures) -> ExperimentAdmin:
    return ExperimentAdmin(sources_of(core), open_model_admin(core, online), open_feed_admin(core).treatment)


def sources_of(core: Core) -> Sources:
    return Sources(core.store, core.activity, core.history, core.blobs, core.clock)
