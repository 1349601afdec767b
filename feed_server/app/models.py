"""Joins the model registry to the core."""

from feature_store.online import OnlineFeatures
from feed_server.app.core import Core
from feed_server.experiments.state import ExperimentRecords
from ranker.registry.model_admin import ModelAdmin
from ranker.registry.versions import Registry


def open_registry(core: Core) -> Registry:
    return Registry(core.store.documents, core.blobs, core.clock, ExperimentRecords(core.store.documents))


def open_model_admin(core: Core, online: OnlineFeatures) -> ModelAdmin:
    return ModelAdmin(open_registry(core), online, core.settings.rank_deadline_ms)
