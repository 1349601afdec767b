"""Chooses and builds the ranker."""

from feature_store.online import OnlineFeatures
from feed_server.app.access import peer_key
from feed_server.app.core import Core
from feed_server.app.dialing import channel_credentials
from feed_server.app.models import open_registry
from feed_storage.records.clock import SECOND
from ranker.ranking import Ranker
from ranker.serving.remote import PROBE_SECONDS, RemoteRanker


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
