"""Of an experiment that pins a version and that version's removal, only one succeeds, however they overlap."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from feed_server.app.features import open_features
from feed_server.app.ranking import open_experiment_admin, open_model_admin
from feed_storage.errors import NotAllowed
from ranker.registry.ledger import Ledger
from tests.feed_server.experiments.files import experiment_file
from tests.in_process import held, replaced
from tests.ranker.made import version_of

PINNING = experiment_file(control=50, new=(50, 'model = "v1"'))


@pytest.fixture
async def admin(core):
    admin = open_experiment_admin(core, (await open_features(core)).online)
    await admin.registry.publish(version_of("v1"), "engineer")
    return admin


@asynccontextmanager
async def about_to_remove(registry):
    """Yields a removal of v1 that has passed its checks, and writes to the ledger after the block."""
    change, arrived, released = Ledger.change, asyncio.Event(), asyncio.Event()

    async def late(*arguments):
        arrived.set()
        await released.wait()
        return await change(*arguments)

    with replaced(Ledger, "change", late):
        removal = asyncio.create_task(registry.remove("v1", "engineer"))
        await arrived.wait()
    yield removal
    released.set()


async def test_a_version_that_is_removed_after_it_was_checked_is_not_pinned_but_its_successor_is(core, admin):
    with held(admin, "_check_models") as has_checked:
        applying = asyncio.create_task(admin.apply(PINNING))
        await has_checked.wait()
        await admin.registry.remove("v1", "engineer")
    with pytest.raises(NotAllowed, match="v1 is being removed"):
        await applying
    assert not (await admin.records.state()).experiments

    await admin.registry.publish(version_of("v1"), "engineer")
    assert "v1" in (await admin.apply(PINNING)).models
    with pytest.raises(NotAllowed, match="pinned by the experiment test"):
        await admin.registry.remove("v1", "engineer")


async def test_a_version_is_not_pinned_in_the_midst_of_its_removal(admin):
    async with about_to_remove(admin.registry) as removal:
        with pytest.raises(NotAllowed, match="v1 is being removed"):
            await admin.apply(PINNING)
    await removal
    assert list((await admin.registry.ledger.state()).folders) == ["default"]


async def test_a_version_whose_removal_is_refused_at_the_last_moment_can_be_pinned(core, admin):
    async with about_to_remove(admin.registry) as removal:
        await open_model_admin(core, (await open_features(core)).online).promote("v1", "engineer")
    with pytest.raises(NotAllowed, match="is live"):
        await removal
    assert (await admin.apply(PINNING)).models == {"v1"}
