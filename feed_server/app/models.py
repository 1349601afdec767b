"""Joins the model registry to the core."""

from feature_store.online import OnlineFeatures
from feed_server.app.core import Core
from feed_server.experiments.state import Book
from ranker.registry.curator import Curator
from ranker.registry.versions import Registry


def open_registry(core: Core) -> Registry:
    return Registry(core.store.documents, core.blobs, core.clock, Book(core.store.documents))


def open_curator(core: Core, online: OnlineFeatures) -> Curator:
    return Curator(open_registry(core), online, core.settings.rank_deadline_ms)
