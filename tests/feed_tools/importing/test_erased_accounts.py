"""Importing an old export after one of its accounts was erased."""

import pytest

from feed_server.app.upkeep import open_eraser
from feed_server.community.accounts.leaving import Leaving
from feed_server.community.accounts.profiles import Profiles
from feed_server.workers.erasure import eraser
from feed_storage.records.profiles import Profile
from feed_tools.importing.report import Outcome
from tests.waiting import let_the_moment_pass

FILES = {
    "accounts": "account_id,display_name,protected\ngone,Old name,true\nv,Stays,",
    "follows": "follower_id,followee_id,created_at\ngone,v,2024-01-01\nv,gone,\nv,a,\nv,b,\nv,c,\nw,gone,2024-01-01",
    "blocks": "account_id,target_id,created_at\ngone,a,2024-01-01\ngone,b,",
    "mutes": "account_id,target_id\nc,gone",
}
ALL_LEFT_OUT = {"accounts": 1, "follows": 3, "blocks": 2, "mutes": 1}


def left_out(report):
    return {kind: report.outcomes[kind][Outcome.ERASED] for kind in FILES}


@pytest.fixture
async def deleted(load, core):
    await load(**FILES)
    return await Leaving(core.caches, core.committer).delete("gone")


@pytest.fixture
async def erased(deleted, core, monkeypatch):
    monkeypatch.setattr(eraser, "PAUSE", 0)
    worker = open_eraser(core)
    while not await Leaving(core.caches, core.committer).is_erased(deleted):
        await worker.step()
    let_the_moment_pass()


async def test_no_row_is_loaded_while_it_is_being_erased(deleted, load, core):
    report = await load(**FILES | {"mutes": f"account_id,target_id,created_at\nc,gone,{core.clock()}"})
    assert left_out(report) == ALL_LEFT_OUT
    assert (await core.store.profiles.stored([deleted]))[deleted]["imported_display_name"] == ""


async def test_not_even_its_id_comes_back(erased, load, core):
    assert left_out(await load(**FILES)) == ALL_LEFT_OUT
    # An app may end the account's ties after it was erased.
    await load(follows=f"follower_id,followee_id,created_at,deleted_at\ngone,v,2024-01-01,{core.clock()}")
    assert await core.store.accounts.numbers(["gone"]) == {}


@pytest.mark.parametrize("is_stored", [True, False])
async def test_a_new_account_of_that_id_gets_its_own_rows_and_the_undated_ones_that_hide(erased, load, core, is_stored):
    if is_stored:
        await core.store.accounts.intern(["gone"])
    report = await load(**FILES | {"follows": FILES["follows"] + ("" if is_stored else f"\ngone,c,{core.clock()}")})

    assert left_out(report) == {"accounts": 0, "follows": 3, "blocks": 1, "mutes": 0}
    assert await Profiles(core.caches, core.committer).get(["gone"]) == {"gone": Profile(protected=True)}
    numbers = await core.store.accounts.numbers(["gone", "b", "c"])
    graph = await core.store.ties.graph(numbers["gone"])
    assert (graph.barred.tolist(), graph.following.tolist()) == ([numbers["b"]], [] if is_stored else [numbers["c"]])
