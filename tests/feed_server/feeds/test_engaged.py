"""Recommendations from what followed accounts did give away nothing that is hidden from the viewer."""

import homefeed
from feed_tools.importing.importer import Importer
from homefeed.v1 import feed_pb2
from tests.in_process import running

ENGAGED = feed_pb2.RECOMMENDATION_REASON_ENGAGED_BY_FOLLOWED


async def engaged(app):
    items = [item for page in await app.pages("viewer") for item in page.items]
    return {item.post.external_id for item in items if item.recommendation_reason == ENGAGED}


async def load(app, kind, path, text):
    path.write_text(text)
    core = app.core
    importer = Importer(
        core.store, core.history, core.committer, core.clock, celebrity_threshold=99, scratch=path.parent / "scratch"
    )
    await importer.run({kind: path}, shift=False, skip_bad_rows=False, custom_actions=())


async def test_what_is_hidden_stops_being_a_reason_at_once(tmp_path):
    async with running(tmp_path) as app:
        client, likers = app.client, ["suspended", "muted", "kept"]
        repliers = ["narrowed", "deleted", "taken-down", "reimported"]
        await client.batch_follow("viewer", likers + repliers)
        for name in likers + repliers:
            await client.create_post(f"stranger-{name}", external_id=name)
        for name in likers:
            await client.record_event(name, name, homefeed.ACTION_LIKE)
        for name in repliers:
            await client.create_post(name, reply_to=name, external_id=f"{name}-reply")
        assert await engaged(app) == {*likers, *repliers}

        await client.suspend_account("suspended")
        await client.mute("viewer", "muted")
        await client.update_post("narrowed", "narrowed-reply", audience=homefeed.AUDIENCE_ONLY_ME)
        await client.delete_post("deleted", "deleted-reply")
        await client.take_down_post("taken-down-reply")
        row = "reimported-reply,reimported,2024-01-01,reimported,only_me"
        await load(
            app, "posts", tmp_path / "posts.csv", f"post_id,author_id,created_at,reply_to_post_id,audience\n{row}"
        )
        assert await engaged(app) == {"kept"}

        await client.reinstate_account("suspended")
        await client.update_post("narrowed", "narrowed-reply", audience=homefeed.AUDIENCE_FOLLOWERS)
        assert await engaged(app) == {"kept", "suspended", "narrowed"}


async def test_imported_reply_and_repost_events_stand(tmp_path):
    async with running(tmp_path) as app:
        await app.client.create_post("author", external_id="post")
        rows = "viewer_id,post_id,action,created_at\na,post,reply,2024-01-01\nb,post,repost,2024-01-01"
        await load(app, "events", tmp_path / "events.csv", rows)
        assert [each.is_undone for each in await app.core.store.actions.engagements(9)] == [False, False]
