"""Whatever the order of versions, repeats and imports, the copy ends as the app's data is.

For a long run, set CONVERGING_EXAMPLES.
"""

import asyncio
import os
from functools import partial
from random import Random

import homefeed
from feed_tools.importing.importer import Importer
from tests.feed_server.posts.app_database import AUDIENCES, AppDatabase
from tests.waiting import eventually

EXAMPLES = int(os.environ.get("CONVERGING_EXAMPLES", "20"))


async def put(client, row, is_bare):
    if is_bare:
        return await client.put_post(row.id, row.version, row.author, deleted=True)
    return await client.put_post(
        *(row.id, row.version, row.author, row.text),
        create_time=row.created,
        deleted=row.deleted,
        audience=AUDIENCES[row.audience],
        place_id=row.place,
        reply_to=row.parent or None,
        repost_of=row.original or None,
        media=[homefeed.NewMedia(url=row.picture)] * bool(row.picture),
    )


def deliveries(app, database, folder):
    """The app writes for a while before its outbox begins. It exports then, and at random moments before and after."""
    chance, core = database.chance, app.core
    importer = Importer(core.store, core.history, core.committer, core.clock, 99, folder / "importing", batch_rows=4)
    exports, before_outbox = [], chance.randrange(10)
    for step in range(30):
        if step == before_outbox:
            database.changes.clear()
        if database.rows and (step == before_outbox or chance.random() < 0.1):
            exports.append(database.export(folder / f"{database.prefix}{step}.csv"))
        database.change(may_undelete=step >= before_outbox)
    calls = [partial(importer.run, {"posts": path}) for path in exports]
    for row in database.changes:
        # A deletion that says nothing else needs an earlier version to have come by `PutPost`.
        has_earlier = any(each.id == row.id and each.version < row.version for each in database.changes)
        is_bare = row.deleted and has_earlier and chance.random() < 0.5
        calls += [partial(put, app.client, row, is_bare)] * chance.choice([1, 1, 2])
    chance.shuffle(calls)
    return calls


async def check(client, database):
    rows = database.rows.values()
    for viewer in (database.follower, database.stranger, *database.people):
        found = await client.batch_get_posts(viewer, database.rows)
        assert [
            (post.external_id, post.create_time.seconds, post.text, post.audience, post.place_id, pictures(post))
            for post in found
        ] == [
            (row.id, row.created.timestamp(), row.text, AUDIENCES[row.audience], row.place, row.picture)
            for row in rows
            if database.may_see(viewer, row)
        ]
        for post in found:
            live = [row for row in rows if not row.deleted]
            assert post.reply_count == sum(row.parent == post.external_id for row in live)
            assert post.repost_count == sum(row.original == post.external_id for row in live)
    visible = [row for row in reversed(rows) if database.may_see(database.follower, row)]
    feed = client.feed(database.follower, order=homefeed.FEED_ORDER_CHRONOLOGICAL, peek=True, page_size=3)
    assert [item.post.external_id async for item in feed] == list(
        dict.fromkeys(row.original or row.id for row in visible)
    )
    in_group = client.list_posts(database.follower, database.group, page_size=2)
    assert [post.external_id async for post in in_group] == [row.id for row in visible if row.place]
    return True


def pictures(post):
    return "".join(rendition.url for media in post.media for rendition in media.renditions)


async def test_a_copy_converges_on_the_apps_data(app_on_each_store, store_settings, tmp_path):
    app, client = app_on_each_store, app_on_each_store.client
    for seed in range(EXAMPLES // 5 if store_settings else EXAMPLES):
        print("seed", seed)
        database = AppDatabase(chance := Random(seed), f"{seed}-")
        await client.update_account(database.group, kind=homefeed.ACCOUNT_KIND_GROUP, protected=True)
        await client.batch_follow(database.follower, [*database.people, database.group])
        # So that there is a stored feed for the posts to be fanned out to.
        await app.newest_first(database.follower)
        calls = deliveries(app, database, tmp_path)
        while calls:
            await asyncio.gather(*(calls.pop()() for _ in range(min(len(calls), chance.choice([1, 1, 4])))))

        async def is_delivered():
            return not await app.core.store.outbox.size()

        await eventually(is_delivered)
        # A server hears of an import a moment after it.
        await eventually(partial(check, client, database), ignoring=AssertionError)
