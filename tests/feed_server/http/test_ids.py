"""Every client can send every ID, and no spelling of one acts as another account in silence."""

import json
from pathlib import Path
from urllib.parse import quote

import pytest
import pytest_asyncio

from tests.guarded import guarded, install_outside_clients, output_of

pytestmark = pytest.mark.asyncio(loop_scope="module")

IDS = [
    "zoë",
    "zo%C3%AB",
    "zoÃ«",
    "名前 🙂",
    "100%",
    "a+b@example.com",
    "a b",
    " a",
    "a/b?c#d",
    "Smith, J.",
    "...",
    "it's",
]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def app(tmp_path_factory):
    install_outside_clients()
    async with guarded(tmp_path_factory.mktemp("open"), locked=False) as app:
        yield app


async def curl(*arguments):
    return json.loads(await output_of("curl", "-s", "--noproxy", "*", *arguments) or "null")


async def test_fetch_sends_any_id_in_the_header(app):
    printed = await output_of("node", Path(__file__).with_name("node") / "ids.js", app.url, json.dumps(IDS))
    assert json.loads(printed) == {"encoded": IDS, "unclear": [400, 400, 400]}


@pytest.mark.parametrize("account", IDS)
async def test_curl_sends_any_id_in_a_header_a_path_and_a_query(app, account):
    encoded = quote(account, safe="")
    made = await curl("-X", "POST", f"{app.url}/v1/posts", "-H", f"Homefeed-Account: {encoded}")
    assert made["post"]["authorId"] == account
    listed = await curl(
        f"{app.url}/v1/accounts/{encoded}/posts?viewerId={encoded}", "-H", f"Homefeed-Account: {encoded}"
    )
    assert listed["posts"][0]["postId"] == made["post"]["postId"]


@pytest.mark.parametrize("spelling", ["zoë", "100%", "zo%EB", "a+b%40example.com", "one, two"])
async def test_a_spelling_that_could_mean_two_accounts_is_refused(app, spelling):
    refusal = await curl("-X", "POST", f"{app.url}/v1/posts", "-H", f"Homefeed-Account: {spelling}")
    assert refusal["error"]["message"].startswith("Homefeed-Account: ")


async def test_plain_ascii_needs_no_encoding(app):
    for account in ("a+b@example.com", "a b", "a/b"):
        response = await app.http.post("/v1/posts", headers={"Homefeed-Account": account})
        assert response.json()["post"]["authorId"] == account


async def test_the_ids_that_no_path_can_hold_go_in_a_body_and_harm_no_other_account(app):
    for account in (".", ".."):
        await app.http.post("/v1/AdminService/SuspendAccount", json={"accountId": account})
        assert (await app.backend.get_account(account)).suspended
    refusal = await curl("-X", "DELETE", f"{app.url}/v1/accounts/./suspension")
    assert "POST to /v1/AccountService/DeleteAccount" in refusal["error"]["message"]
    assert not (await app.backend.get_account("suspension")).deleting
