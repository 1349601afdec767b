import pytest

from feed_server.app.features import open_features
from feed_server.app.models import open_curator
from feed_server.app.ranking import open_ranker
from tests.ranker.made import preferring, version_of


@pytest.fixture
async def online(core):
    return (await open_features(core)).online


@pytest.fixture
async def curator(core, online):
    """`oldest`, which puts the oldest post first, is live. `newest` is its opposite."""
    curator = open_curator(core, online)
    await curator.registry.publish(version_of("oldest", {"like": preferring(1)}), "engineer")
    await curator.registry.publish(version_of("newest", {"like": preferring(-1)}), "engineer")
    await curator.promote("oldest", "engineer")
    return curator


@pytest.fixture
async def local(core, online, curator):
    return await open_ranker(core, online)
