"""Joins experiments to the core."""

from candidates.policy import Policy
from feature_store.online import OnlineFeatures
from feed_server.app.core import Core
from feed_server.app.models import open_model_admin
from feed_server.experiments.experiment_admin import ExperimentAdmin
from feed_server.experiments.exposures import FLUSH_SECONDS, Exposures
from feed_server.experiments.guardrails import CHECK_SECONDS, TIDY_SECONDS, Guardrails
from feed_server.experiments.live import REFRESH_SECONDS, LiveExperiments
from feed_server.experiments.observations import Sources
from feed_server.experiments.state import ExperimentRecords


async def open_live_experiments(core: Core, base: Policy) -> LiveExperiments:
    exposures = Exposures(sources_of(core).blobs, core.caches.accounts, core.clock)
    live = LiveExperiments(ExperimentRecords(core.store.documents), base, exposures)
    await live.refresh()
    core.tasks.repeat(live.refresh, REFRESH_SECONDS)
    core.tasks.repeat(exposures.flush, FLUSH_SECONDS)
    core.closing.push_async_callback(exposures.flush)
    return live


def open_experiment_admin(core: Core, online: OnlineFeatures) -> ExperimentAdmin:
    return ExperimentAdmin(sources_of(core), open_model_admin(core, online))


def start_guardrails(core: Core) -> None:
    guardrails = Guardrails(sources_of(core))
    core.tasks.repeat(guardrails.check, CHECK_SECONDS)
    core.tasks.repeat(guardrails.tidy, TIDY_SECONDS)


def sources_of(core: Core) -> Sources:
    return Sources(core.store, core.blobs, core.clock)
