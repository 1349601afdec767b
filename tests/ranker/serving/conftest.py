import pytest

from feed_server.app.features import open_features
from feed_server.app.ranking import open_model_admin, open_ranker
from tests.ranker.made import preferring, version_of


@pytest.fixture
async def online(core):
    return (await open_features(core)).online


@pytest.fixture
async def model_admin(core, online):
    """`oldest`, which puts the oldest post first, is live. `newest` is its opposite."""
    model_admin = open_model_admin(core, online)
    await model_admin.registry.publish(version_of("oldest", {"like": preferring(1)}), "engineer")
    await model_admin.registry.publish(version_of("newest", {"like": preferring(-1)}), "engineer")
    await model_admin.promote("oldest", "engineer")
    return model_admin


@pytest.fixture
async def local(core, online, model_admin):
    return await open_ranker(core, online)
