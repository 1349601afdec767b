import asyncio
from dataclasses import replace

import pytest

import homefeed
from feed_server.api.access.caller import Scope, current_caller
from feed_server.api.access.calls import calls_of
from feed_server.api.access.keys import ApiKeys
from feed_server.api.access.rules import RULES, UNDECLARED
from feed_server.api.grpc.access import AccessService
from feed_server.api.http.routes import routes_of
from feed_server.app.access import open_gate
from feed_storage.errors import Conflict, Invalid, NotAllowed, NotFound
from homefeed.v1.model_pb2 import AddModelRequest, PromoteModelRequest
from homefeed.v1.model_pb2_grpc import ModelServiceServicer
from tests.guarded import bearer, events, guarded


async def test_the_first_key_locks_a_running_server_and_revoking_the_last_does_not_open_it(tmp_path):
    async with guarded(tmp_path, locked=False) as app:
        anyone = app.client()
        await anyone.follow("viewer", "author")
        async with app.http.stream("GET", "/v1/feed/updates?viewerId=viewer") as stream:
            key = await app.keys.create("only", list(Scope))
            assert [event async for event in events(stream)][-1]["data"]["error"]["code"] == 401
        with pytest.raises(homefeed.Unauthenticated):
            await anyone.follow("viewer", "author")

        token = await app.token("viewer", key=key)
        watches = [app.client(api_key=key).watch_feed("viewer"), app.client(token=token).watch_feed("viewer")]
        assert [await anext(watch) for watch in watches] == [0, 0]
        await app.keys.revoke("only")
        for watch in watches:
            with pytest.raises(homefeed.Unauthenticated, match="revoked"):
                await anext(watch)
        for secret in ("", key, token):
            response = await app.http.get("/v1/feed?viewerId=viewer", headers=bearer(secret))
            assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")


async def test_keys_made_at_once_are_all_kept_and_only_as_hashes(store):
    def keys():
        return ApiKeys(store.documents, lambda: 1)

    secrets = await asyncio.gather(*(keys().create(f"key-{number}", [Scope.READ]) for number in range(8)))
    await (reader := keys()).refresh()
    assert [reader.find(secret).name for secret in secrets] == [f"key-{number}" for number in range(8)]
    stored = await store.documents.get("api_keys")
    assert not any(secret[-32:].encode() in stored for secret in secrets)

    with pytest.raises(Conflict, match="key-0"):
        await reader.create("key-0", [Scope.READ])
    with pytest.raises(Invalid, match="name"):
        await reader.create("two\nlines", [Scope.READ])
    with pytest.raises(NotFound):
        await reader.revoke("key-9")
    await reader.revoke("key-0")
    assert reader.find(await reader.create("key-0", [Scope.WRITE]))
    assert not reader.find(secrets[0])


async def test_listening_beyond_loopback_needs_keys(core):
    wide = replace(core, settings=core.settings.model_copy(update={"host": "0.0.0.0"}))
    with pytest.raises(NotAllowed, match="homefeed key create"):
        await open_gate(wide)
    await ApiKeys(core.store.documents, core.clock).create("first", [Scope.READ])
    assert (await open_gate(wide)).keys.are_required


async def test_a_handler_knows_its_caller_and_the_actor_is_the_key(core):
    key = await ApiKeys(core.store.documents, core.clock).create("deployer", [Scope.ADMIN])
    gate = await open_gate(core)

    class Echo(ModelServiceServicer):
        async def PromoteModel(self, request, context):
            return request.actor, current_caller.get().key_name

        async def AddModel(self, requests, context):
            return [request.actor async for request in requests]

    async def pieces():
        yield AddModelRequest(actor="someone else")

    calls = {call.method.name: call for call in calls_of([Echo()])}
    caller, forged = gate.admit(UNDECLARED, f"Bearer {key}"), PromoteModelRequest(actor="someone else")
    assert await gate.answer(calls["PromoteModel"], caller, forged, None) == ("deployer", "deployer")
    assert await gate.answer(calls["AddModel"], caller, pieces(), None) == ["deployer"]


def test_an_undeclared_call_is_for_admins_under_a_generic_route(monkeypatch):
    monkeypatch.delitem(RULES, "AccessService.CreateViewerToken")
    [route] = routes_of(calls_of([AccessService(None)]))
    assert (route.verb, route.path) == ("POST", "/v1/AccessService/CreateViewerToken")
    assert route.call.rule is UNDECLARED
    assert (UNDECLARED.scopes, UNDECLARED.viewers, UNDECLARED.peers) == ({Scope.ADMIN}, False, False)
