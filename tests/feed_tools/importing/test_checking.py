from feed_server.limits import THREAD_DEPTH
from feed_tools.importing.report import Outcome

POSTS = """
    post_id,author_id,created_at,reply_to_post_id,repost_of_post_id,deleted_at
    good,a,2024-01-01,,,
    good,a,2024-01-01,,,
    orphan,a,2024-01-01,nowhere,,
    egg,a,2024-01-01,hen,,
    hen,a,2024-01-01,,egg,
    twice,a,2024-01-01,,,
    twice,a,2024-01-01,,,2024-01-02
    both,a,2024-01-01,good,good,
    never,a,2024-01-01,,,9999-12-31
"""
EVENTS = """
    viewer_id,post_id,action,created_at
    v,good,LIKE,2024-01-02
    v,good,lkie,2024-01-02
    v,orphan,like,2024-01-02
"""


async def test_bad_rows_are_named_and_nothing_is_loaded(load, core):
    report = await load(posts=POSTS, events=EVENTS, follows="follower_id,followee_id\nv,a")

    causes = {(row.file.rpartition("/")[2], row.line): row.cause for row in report.first_bad_rows}
    expected = {
        ("posts.csv", 4): "reply_to_post_id: no post 'nowhere'",
        ("posts.csv", 5): "circle",
        ("posts.csv", 6): "circle",
        ("posts.csv", 7): "rows that differ",
        ("posts.csv", 8): "rows that differ",
        ("posts.csv", 9): "not both",
        ("posts.csv", 10): "deleted_at: is in the future",
        ("events.csv", 3): "action: 'lkie'",
        ("events.csv", 4): "post_id: no post 'orphan'",
    }
    assert causes.keys() == expected.keys()
    assert all(expected[place] in cause for place, cause in causes.items())
    assert not report.loaded
    assert await core.store.accounts.numbers(["a", "v"]) == {}


async def test_skipping_bad_rows_loads_the_rest_and_counts_every_row(load, core):
    report = await load(posts=POSTS, events=EVENTS, skip_bad_rows=True)

    assert +report.outcomes["posts"] == {Outcome.ADDED: 1, Outcome.KNOWN: 1, Outcome.BAD: 7}
    assert +report.outcomes["events"] == {Outcome.ADDED: 1, Outcome.BAD: 2}
    assert (await core.store.posts.by_external_id(["good", "orphan", "egg", "twice"])).keys() == {"good"}


async def test_the_first_bad_rows_are_named_and_all_are_counted(load):
    report = await load(blocks="account_id,target_id\n" + "a,\n" * 50)
    assert ([row.line for row in report.first_bad_rows], report.bad_rows) == (list(range(2, 22)), 50)


async def test_another_authors_post_is_not_touched(load, post):
    await load(posts="post_id,author_id,created_at\n1,a,2024-01-01")
    report = await load(posts="post_id,author_id,created_at,deleted_at\n1,b,2024-01-01,2024-01-02", skip_bad_rows=True)
    assert "another author" in report.first_bad_rows[0].cause
    assert not (await post("1")).deleted


async def test_a_thread_ends_at_the_limit_across_imports(load, post):
    header = "post_id,author_id,created_at,reply_to_post_id\n"
    rows = [f"{depth},a,2024-01-01,{depth - 1 if depth else ''}" for depth in range(THREAD_DEPTH + 2)]
    await load(posts=header + "\n".join(rows[:-5]), batch_rows=200)
    report = await load(posts=header + "\n".join(rows[-5:]), skip_bad_rows=True)

    assert [(row.line, "deeper than the limit" in row.cause) for row in report.first_bad_rows] == [(6, True)]
    assert len((await post(str(THREAD_DEPTH))).ancestors) == THREAD_DEPTH


async def test_a_custom_action_is_loaded_once_it_is_named(load, core):
    files = {"posts": "post_id,author_id,created_at\n1,a,2024-01-01"}
    files["events"] = "viewer_id,post_id,action,created_at\nv,1,Bookmark,2024-01-02"
    assert not (await load(**files)).loaded
    await load(**files, custom_actions=["bookmark"])
    assert [row.action for row in await core.history.all()] == ["post", "bookmark"]
