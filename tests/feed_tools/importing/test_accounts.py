"""The accounts file, and how it meets calls and earlier files."""

import pytest

from feed_server.community.accounts.leaving import Leaving
from feed_server.community.accounts.profiles import Profiles
from feed_storage.records.profiles import Kind, Profile
from feed_tools.importing.report import Outcome

ACCOUNTS = "account_id,kind,display_name,protected,suspended,updated_at\n"


@pytest.fixture
def profiles(core):
    return Profiles(core.caches, core.committer)


@pytest.fixture
def load_account(load, profiles):
    """Imports a row for account `a`, and returns its outcome and the profile as readers then see it."""

    async def load_account(row):
        [outcome] = +(await load(accounts=f"{ACCOUNTS}a,{row}")).outcomes["accounts"]
        return outcome, (await profiles.get(["a"]))["a"]

    return load_account


async def test_without_dates_a_later_file_can_restrict_and_rename_but_not_open(load_account):
    assert await load_account("page,Old,false,false,") == (Outcome.ADDED, Profile(Kind.PAGE, "Old", declared_open=True))
    closed = Profile(Kind.GROUP, "New", protected=True, suspended=True)
    assert await load_account("group,New,true,true,") == (Outcome.UPDATED, closed)
    assert await load_account("group,New,true,true,") == (Outcome.KNOWN, closed)
    assert await load_account(",,,,") == (Outcome.KNOWN, closed)
    assert await load_account("page,New,false,false,") == (Outcome.DIFFERS, closed)


async def test_a_later_row_opens_an_account_and_an_older_one_only_restricts(load_account):
    old, new = ",Old,true,true,2024-01-01", ",New,false,false,2024-02-01"
    opened = Profile(display_name="New", declared_open=True)
    await load_account(old)
    assert await load_account(new) == (Outcome.UPDATED, opened)
    assert await load_account(old) == (Outcome.DIFFERS, Profile(display_name="New", protected=True, suspended=True))
    assert await load_account(new) == (Outcome.UPDATED, opened)


async def test_an_import_never_undoes_a_call(load_account, profiles):
    await profiles.update("a", {"protected": True, "suspended": False})
    profile = Profile(display_name="Name", protected=True)
    assert await load_account(",Name,false,true,2024-01-01") == (Outcome.DIFFERS, profile)


@pytest.mark.parametrize(("protected", "approves"), [("", True), ("true", True), ("false", False)])
async def test_private_posts_need_approved_followers_unless_the_file_says_otherwise(
    load_account, profiles, protected, approves
):
    await profiles.update("a", {"has_private_posts": True})
    await load_account(f",Name,{protected},,")
    assert await profiles.approving_followers(["a", "b"]) == ({"a"} if approves else set())


async def test_deleting_an_account_blanks_its_imported_name(load_account, core):
    await load_account(",Secret,true,,")
    account = await Leaving(core.caches, core.committer).delete("a")
    assert "Secret" not in (await core.store.profiles.stored([account]))[account].values()
