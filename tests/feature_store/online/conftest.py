import pytest

from feed_server.app.features import open_features
from tests.feature_store.community import found_community


@pytest.fixture
async def community(core):
    return await found_community(core)


@pytest.fixture
async def features(core):
    return await open_features(core)
