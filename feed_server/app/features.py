"""Joins the feature store to the core."""

from dataclasses import dataclass

from feature_store.online import FeatureUpdater, OnlineFeatures, RowCache
from feed_server.app.core import Core


@dataclass(frozen=True)
class Features:
    online: OnlineFeatures
    updater: FeatureUpdater


async def open_features(core: Core) -> Features:
    cache = RowCache(core.redis, core.store.feature_rows)
    return Features(OnlineFeatures(cache), FeatureUpdater(core.store, cache))
