"""Over HTTP, traces, explanations and hints agree with the feed that is served."""

import pytest

from feed_tools.simulation.traffic import delivered
from homefeed import ACTION_IMPRESSION
from tests.feed_server.experiments.files import experiment_file
from tests.guarded import bearer, events, guarded


@pytest.fixture
async def app(tmp_path):
    async with guarded(tmp_path) as app:
        app.http.headers.update(bearer(app.key))
        await app.backend.follow("viewer", "friend")
        yield app


async def post(app, author, **options):
    return (await app.backend.create_post(author, **options)).post_id


async def get(app, path, **query):
    return (await app.http.get(f"/v1/{path}", params={"viewerId": "viewer", **query})).raise_for_status().json()


async def served(app):
    return [int(item["post"]["postId"]) for item in (await get(app, "feed", peek=True))["items"]]


async def test_a_trace_follows_the_viewers_variant(app):
    recommended, followed = await post(app, "stranger"), await post(app, "friend")
    await delivered(app.backend, "viewer", followed)
    assert (await get(app, f"posts/{recommended}/trace"))["position"] == (await served(app)).index(recommended) + 1

    toml = experiment_file(control=0, new=(100, 'order = "chronological"'))
    (await app.http.post("/v1/experiments", json={"toml": toml})).raise_for_status()
    assert await served(app) == [followed]
    traces = [await get(app, f"posts/{each}/trace") for each in (recommended, followed)]
    assert [(trace["shown"], trace["position"], trace["rule"]) for trace in traces] == [
        (False, 0, "chronological"),
        (True, 1, "chronological"),
    ]


async def test_an_explanation_describes_the_mixing_rule_but_not_to_a_viewer_token(app):
    unseen, seen = await post(app, "friend"), await post(app, "friend")
    await delivered(app.backend, "viewer", seen)
    await app.backend.record_event("viewer", seen, ACTION_IMPRESSION)
    assert await served(app) == [unseen, seen]
    trace, why = await get(app, f"posts/{seen}/trace"), await get(app, f"posts/{seen}/explanation")
    assert (trace["stage"], trace["rule"], trace["position"]) == ("STAGE_MIXING", "seen_last", 2)
    assert "has seen it" in why["cause"]
    assert why["cause"] == (await app.backend.explain_post("viewer", seen)).cause

    app.http.headers.update(bearer(await app.token("viewer")))
    assert (await get(app, f"posts/{seen}/explanation"))["cause"] == ""


async def test_a_stream_takes_the_feeds_filters(app):
    original = await post(app, "stranger")
    await post(app, "friend", reply_to=original)
    await delivered(app.backend, "viewer", await post(app, "friend"))
    for excludes, count in ((False, 2), (True, 1)):
        query = {"viewerId": "viewer", "sinceId": original, "excludeReplies": excludes}
        async with app.http.stream("GET", "/v1/feed/updates", params=query) as stream:
            assert (await anext(events(stream)))["data"] == {"newPostCount": count}
        assert len((await get(app, "feed", peek=True, **query))["items"]) == count
