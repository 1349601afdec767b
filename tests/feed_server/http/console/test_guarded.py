"""The console and its calls on a server with keys, whose accounts are not generated ones. It starts empty."""

import re
from contextlib import ExitStack
from decimal import Decimal

import pytest
import pytest_asyncio
from playwright.async_api import expect

import homefeed
from candidates import mixing
from feature_store.arithmetic.features import FEATURE_NAMES
from feature_store.arithmetic.likeness import LIKENESS_FEATURES
from feed_server.api.access.caller import Scope
from feed_storage.redis.sessions import SessionKeys
from feed_tools.simulation.traffic import delivered
from ranker.served_log import ServedLog
from tests.feed_server.http.console.parts import button, concludes, fits_a_phone, post_ids, region
from tests.guarded import bearer, guarded
from tests.in_process import replaced
from tests.serving import unique
from tests.waiting import eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")

MARKUP = '<img src=x onerror="alert(1)"><b>bold</b>'
GENERATED = {"accountIds": [], "generated": True}


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def app(tmp_path_factory):
    async with guarded(tmp_path_factory.mktemp("console")) as app:
        app.admin = await app.new_key("admin", Scope.ADMIN)
        app.http.headers.update(bearer(app.admin))
        yield app


async def enter(page, key):
    await page.get_by_label("Admin key", exact=True).fill(key)
    await page.keyboard.press("Enter")


async def open_as_admin(page, app, address):
    page.refusals.add(401)
    await page.goto(f"{app.url}/#/{address}")
    await enter(page, app.admin)


async def write(app, viewer, author, *texts):
    await app.backend.follow(viewer, author)
    posts = [(await app.backend.create_post(author, text)).post_id for text in texts]
    await delivered(app.backend, viewer, posts[-1])
    return posts


async def reader(app, *texts):
    """A viewer whose feed has only these posts, of one author. Returns the two, and the posts."""
    viewer, author = unique("viewer", "author")
    await app.backend.set_recommendations(viewer, False)
    return viewer, author, await write(app, viewer, author, *texts)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def long_feed(app):
    return (await reader(app, *map(str, range(130))))[0]


async def open_with_every_scope(page, app, address):
    """Try it is offered only where all accounts are generated, so the page is told that these are."""
    await page.route("**/v1/inspection/community*", lambda route: route.fulfill(json=GENERATED))
    await page.add_init_script(f"sessionStorage.setItem('homefeed-key', '{app.key}')")
    await page.goto(f"{app.url}/#/{address}")


async def listed(app, kind, viewer):
    response = await app.http.get(f"/v1/{kind}", params={"accountId": viewer}, headers=bearer(app.key))
    return response.json()["accountIds"]


async def apply(app, toml):
    (await app.http.post("/v1/feeds", json={"toml": toml})).raise_for_status()


async def start_experiment(app, name):
    toml = (
        f'name = "{name}"\nvariants.control.percent = 50\nvariants.newest = {{percent = 50, order = "chronological"}}'
    )
    (await app.http.post("/v1/experiments", json={"toml": toml})).raise_for_status()


async def test_only_an_admin_key_opens_it_and_empty_views_say_what_to_do(page, app):
    page.refusals |= {401, 403}
    await page.goto(app.url)
    await enter(page, await app.new_key("reader", Scope.READ))
    await expect(page.get_by_role("alert")).to_contain_text("This needs a key with the scope admin.")
    await enter(page, app.admin)
    for view, advice in [
        ("Feed", "homefeed import"),
        ("Models", "homefeed evaluate default"),
        ("Experiments", "Plan an experiment"),
        ("Health", "None in 0 pages"),
    ]:
        await page.get_by_role("link", name=view).click()
        await expect(page.get_by_role("main")).to_contain_text(advice)
    await page.get_by_role("button", name="Forget key").click()
    await expect(page.get_by_label("Admin key", exact=True)).to_be_focused()


async def test_a_feed_has_reposts_a_caught_up_line_and_a_pill_but_no_trying(page, app):
    viewer, author, stranger = unique("viewer", "author", "stranger")
    await app.backend.set_recommendations(viewer, False)
    await app.backend.create_post(author, repost_of=(await app.backend.create_post(stranger, "shared")).post_id)
    _, seen = await write(app, viewer, author, "unread", "old news")
    await app.backend.record_events([homefeed.Event(viewer_id=viewer, post_id=seen, action=homefeed.ACTION_IMPRESSION)])
    await open_as_admin(page, app, f"feed?viewer={viewer}&beside=none")
    served = page.get_by_role("region", name="As served")
    await expect(served).to_contain_text(re.compile("unread.*All caught up.*old news.*End of the feed"))
    await expect(served.locator(".card", has_text="shared")).to_contain_text(f"Reposted by {author}")

    await write(app, viewer, author, "just in")
    await page.get_by_role("button", name="1 new post").click()
    await expect(served).to_contain_text("just in")

    await expect(page.get_by_role("navigation")).to_have_text("FeedDefinitionsModelsFeaturesExperimentsHealth")
    await page.goto(f"{app.url}/#/try")
    await expect(page.get_by_role("main")).to_contain_text("Only for generated data")


async def test_a_pasted_id_tells_why_a_post_is_absent(page, app):
    viewer, author, name = unique("viewer", "author", "post")
    await app.backend.set_recommendations(viewer, False)
    post = await app.backend.create_post(author, "private", audience=homefeed.AUDIENCE_FOLLOWERS, external_id=name)
    await open_as_admin(page, app, f"feed?viewer={viewer}")
    for pasted in (str(post.post_id), name):
        await page.get_by_label("Missing a post?").fill(pasted)
        await page.keyboard.press("Enter")
        drawer = page.get_by_role("dialog")
        await expect(drawer).to_contain_text(re.compile(f"not in the feed of {viewer}.*follow"))
        await expect(drawer.locator(".stopped")).to_contain_text("Visibility")
        await expect(drawer).not_to_contain_text("private")
        await page.keyboard.press("Escape")
    await page.get_by_label("Missing a post?").fill(str((await app.backend.create_post(author, "public")).post_id))
    await button(page, "Find out why").click()
    await expect(drawer).to_contain_text(re.compile("not in the feed.*Below is the score that the model would give it"))
    await page.keyboard.press("Escape")
    await page.get_by_label("Missing a post?").fill("no-such-post")
    await page.keyboard.press("Enter")
    await concludes(drawer, "There is no such post.")


async def test_why_gives_the_place_and_the_rule_of_the_column_that_was_asked(page, app):
    viewer, author = unique("viewer", "author")
    await app.backend.set_recommendations(viewer, False)
    _, seen = await write(app, viewer, author, "unread", "old news")
    await app.backend.record_event(viewer, seen, homefeed.ACTION_IMPRESSION)
    await open_as_admin(page, app, f"feed?viewer={viewer}&beside=newest")
    await expect(page.get_by_role("region", name="Funnel")).to_contain_text("Followed accounts2")
    drawer = page.get_by_role("dialog")
    for name, place, rule, last_stage in [
        ("As served", 2, "Mixing rule: Seen posts last seen_last", ("Mixing", "reordered")),
        ("Newest first", 1, "goes by time alone", ("Filters", "passed")),
    ]:
        card = page.get_by_role("region", name=name, exact=True).locator(".card").nth(place - 1)
        await expect(card).to_contain_text("old news")
        await card.get_by_role("button", name="Why?").click()
        await expect(drawer).to_contain_text(re.compile(f"at place {place} in the feed.*{rule}"))
        step = drawer.locator(".steps li").last
        assert ((await step.inner_text()).split()[0], await step.get_attribute("class")) == last_stage
        await page.keyboard.press("Escape")


async def test_a_viewer_is_trimmed_must_exist_and_is_the_one_that_why_answers_for(page, app):
    viewer, author, [post] = await reader(app, "hello")
    await open_with_every_scope(page, app, f"feed?viewer={viewer}x")
    await concludes(page, f"No such account: {viewer}x")
    await expect(page.locator(".card")).to_have_count(0)
    await page.get_by_role("link", name="Treat it as a new account").click()
    await concludes(page, f"The home feed of {viewer}x is")
    await page.get_by_label("Viewer").fill(f" {viewer} ")
    await page.keyboard.press("Enter")
    await concludes(page, f"The home feed of {viewer} is ranked by the model default.")
    await fits_a_phone(page)
    await page.locator("summary", has_text="How to read it").click()
    await expect(page.locator(".switcher").get_by_text("A post's place in the feed.")).to_be_visible()

    page.refusals.add(400)
    for typed, answer in [(f"{author} ", f"in the feed of {author}."), ("too long " * 30, "No such account")]:
        await page.get_by_label("Viewer").fill(typed)
        await page.get_by_label("Missing a post?").fill(str(post))
        await button(page, "Find out why").click()
        await concludes(page.get_by_role("dialog"), answer)
        await page.keyboard.press("Escape")
    await page.get_by_role("link", name="Try it").click()
    await page.get_by_label("Act as").fill("generated-nobody")
    await page.keyboard.press("Enter")
    await concludes(page, "No such account: generated-nobody")
    await expect(page.get_by_label("New post")).to_have_count(0)


async def test_why_has_plain_words_for_every_feature_and_bars_that_add_up(page, app):
    viewer, _, _ = await reader(app, "hello")
    await open_with_every_scope(page, app, f"feed?viewer={viewer}&beside=none")
    await button(page, "Why?").click()
    bars = page.get_by_role("dialog").locator(".bars").last
    await expect(bars).to_contain_text("All other features together")
    texts = await bars.locator(".number:not(.muted)").all_inner_texts()
    *parts, total = (Decimal(text.replace("\N{MINUS SIGN}", "-")) for text in texts)
    assert len(parts) == 12 and sum(parts) == total > 0

    topics = ("post_number__km", "post_category__sport", "topic_affinity__tags", "context__device")
    said = await page.evaluate(
        """async (names) => {
            const { inWords } = await import("/console/feed/features.js");
            const say = (name) => Object.values(inWords({ name, value: -7200 })).join(" ");
            return Object.fromEntries(names.map((name) => [name, say(name)]));
        }""",
        [*FEATURE_NAMES, *LIKENESS_FEATURES, *topics],
    )
    assert [name for name, text in said.items() if re.search(r"_|\b(pace|lead|dwell|cosine|affinity)", text)] == []
    assert said["viewer_stats__post_lead_seconds"] == "The post was written 2 h before the viewer was last active"
    rules = [*vars(mixing).values(), *mixing._SPREADING.values()]
    explained = await page.evaluate("async () => (await import('/console/feed/why.js')).MIXING_RULES")
    assert {rule.name for rule in rules if isinstance(rule, mixing._Rule)} < explained.keys()


async def test_the_first_viewer_is_a_ranked_one_and_a_feed_by_time_is_compared_with_the_model(page, app):
    async def first_account():
        return (await app.http.get("/v1/inspection/community")).json()["accountIds"][0]

    async def is_another_first():
        return await first_account() != earliest

    await reader(app, "hello")
    earliest, [name] = await first_account(), unique("experiment")
    newest = f'{{percent = 0, order = "chronological", forced = ["{earliest}"]}}'
    toml = f'name = "{name}"\nvariants.control.percent = 1\nvariants.newest = {newest}'
    (await app.http.post("/v1/experiments", json={"toml": toml})).raise_for_status()
    await eventually(is_another_first)
    await open_as_admin(page, app, "feed")
    await concludes(page, f"The home feed of {await first_account()} is ranked")
    await page.goto(f"{app.url}/#/feed?viewer={earliest}")
    await concludes(page, f"The home feed of {earliest} is newest first.")
    await expect(region(page, "default")).to_be_visible()
    (await app.http.post(f"/v1/experiments/{name}/stop", json={"variant": "newest"})).raise_for_status()


async def test_both_columns_load_however_far_their_ends_are_left_behind_and_an_expired_one_restarts(
    page, app, long_feed
):
    await open_with_every_scope(page, app, f"feed?viewer={long_feed}")
    await expect(page.locator(".card")).to_have_count(80)
    await app.core.redis.call("DEL", *await app.core.redis.call("KEYS", "*snapshot*"))
    # As when one column is much longer than the other: in one jump, the window is below the end of a column.
    await page.evaluate("() => { document.body.style.paddingBottom = '100000px'; scrollTo(0, 100000); }")
    for name in ("As served", "Newest first"):
        await expect(region(page, name).locator(".card")).to_have_count(130)
    await expect(region(page, "As served")).to_contain_text("The session had expired, so this is a new one")


async def test_cards_unfold_and_show_videos_groups_and_quotes_and_similar_takes_a_post(page, app):
    [group, tag], lines = unique("group", "tag"), "\n".join(f"line {number}" for number in range(12))
    viewer, author, [long] = await reader(app, lines)
    await app.backend.update_account(group, kind=homefeed.ACCOUNT_KIND_GROUP, display_name="Hikers")
    for member in (viewer, author):
        await app.backend.follow(member, group)
    tags, video = [tag.replace("-", "")], homefeed.NewMedia(url=f"{app.url}/clip.mp4", description="A ridge")
    in_group = await app.backend.create_post(author, "for the group", place_id=group, tags=tags)
    clip = await app.backend.create_post(author, "watch", media=[video], tags=tags, quote_of=in_group.post_id)
    await delivered(app.backend, viewer, clip.post_id)
    await open_with_every_scope(page, app, f"feed?viewer={viewer}&beside=none")
    await expect(page.locator(f"[data-post='{in_group.post_id}']")).to_contain_text("In the group Hikers")
    await expect(page.locator(f"[data-post='{clip.post_id}']")).to_contain_text(f"Quotes {author}: for the group")
    await expect(page.get_by_label("A ridge").locator("source")).to_have_attribute("src", video.url)

    text, is_cut = page.locator(f"[data-post='{long}'] .text"), "text => text.scrollHeight > text.clientHeight"
    assert await text.evaluate(is_cut)
    await button(page, "Show all").click()
    assert not await text.evaluate(is_cut)
    await expect(page.get_by_role("dialog")).to_have_count(0)

    await page.locator("#feed").select_option("similar")
    await concludes(page, "This feed needs a post.")
    await page.get_by_label("Like this post").fill(f"{in_group.post_id} ")
    await page.keyboard.press("Enter")
    await concludes(page, f"The similar feed of {viewer} is")
    assert await post_ids(region(page, "As served")) == [str(clip.post_id)]
    page.refusals.add(404)
    await page.get_by_label("Like this post").fill("no-such-post")
    await page.keyboard.press("Enter")
    await concludes(page, "can't be shown.")


async def test_trying_posts_once_knows_whom_it_follows_and_says_what_a_block_ended(page, app):
    viewer, author, _ = await reader(app, "own words")
    [friend] = unique("friend")
    [original] = await write(app, viewer, friend, "reposted")
    await app.backend.create_post(author, repost_of=original)
    await write(app, viewer, author, "after the repost")
    await open_with_every_scope(page, app, f"try?viewer={viewer}")
    await page.get_by_label("New post").fill("Once")
    await button(page, "Post").dblclick()
    await concludes(page, "Posted.")
    await expect(region(page, "Conclusion")).to_contain_text(f"You are acting as {viewer}.")
    await expect(page.locator(".card", has_text="Once")).to_have_count(1)

    card = page.locator(f"[data-post='{original}']")
    await expect(card).to_contain_text(f"Reposted by {author}")
    await button(card, "Unfollow").click()
    await concludes(page, f"Unfollowed {friend}.")
    await app.backend.follow(viewer, friend)
    await button(card, "Follow").click()
    await concludes(page, f"You follow {friend} already.")
    await expect(button(page, "Undo")).to_have_count(0)

    await button(card, "Block").click()
    await concludes(page, f"Blocked {friend}, which ended your follow of them.")
    await button(page, "Undo").click()
    await concludes(page, "Any follow that the block ended stays ended.")
    assert await listed(app, "follows", viewer) == [author]
    await button(page.locator("#toast"), "Follow").click()
    await concludes(page, f"Followed {friend}.")
    assert set(await listed(app, "follows", viewer)) == {author, friend}


async def test_trying_keeps_its_place_on_a_phone_and_lists_blocks_and_hides_after_a_reload(page, app, long_feed):
    [rival] = unique("rival")
    await app.backend.block(long_feed, rival)
    await open_with_every_scope(page, app, f"try?viewer={long_feed}")
    await fits_a_phone(page)
    cards = page.locator(".card")
    for loaded in (40, 80, 120):
        await cards.nth(loaded - 1).evaluate("card => card.scrollIntoView()")
    await cards.nth(125).evaluate("card => card.scrollIntoView({block: 'center'})")
    top = (await cards.nth(125).bounding_box())["y"]
    await button(cards.nth(125), "Like").click()
    await expect(button(page, "Undo")).to_be_in_viewport()
    assert (await cards.nth(125).bounding_box())["y"] == pytest.approx(top, abs=2)
    await button(cards.nth(124), "Hide").click()
    await concludes(page, "Hid a post")

    await page.reload()
    await button(page, "Blocked and hidden").click()
    await button(page, "Unhide").click()
    await concludes(page, "no longer hidden")
    await button(page, "Unblock").click()
    await expect(region(page, "Blocked and hidden")).to_contain_text("No account is blocked, and no post is hidden.")
    assert await listed(app, "blocks", long_feed) == []


async def test_a_definition_is_previewed_as_it_is_typed_and_its_mistakes_are_in_plain_words(page, app):
    viewer, _, [first, second] = await reader(app, "first", "second")
    [name] = unique("feed")
    toml = f'name = "{name}"\nsources = ["followed"]\n'
    await open_with_every_scope(page, app, f"definitions?viewer={viewer}&name={name}")
    await concludes(page, "There is no definition named")
    await page.goto(f"{app.url}/#/definitions?viewer={viewer}&name=")
    file, conclusion = page.get_by_label("Its file"), region(page, "Conclusion")
    page.refusals.add(400)
    for mistaken, words in [
        (toml + "order = newest", "line 3, a value is missing, or is text without its quotes."),
        (toml.replace("followed", "folowed"), "Item 1 of sources must be followed, followed_tags"),
        (toml + 'model = "v9"', "model: there is no version 'v9'"),
        (toml + "author_limit = 0\nsorces = []", "author_limit must be at least 1.sorces is not a key"),
    ]:
        await file.fill(mistaken)
        await expect(conclusion).to_contain_text(words)
    await expect(page.locator(".card").or_(button(page, "Apply…"))).to_have_count(0)
    await button(page, "Go to line 3").click()
    assert await file.evaluate("file => file.value.slice(file.selectionStart, file.selectionEnd)") == "author_limit = 0"
    await button(page, "Discard edits").click()
    await concludes(page, "The new feed my-feed can be applied.")

    await file.fill(toml + f'order = "chronological"\npinned = [{first}]')
    await concludes(page, f"The new feed {name} can be applied.")
    assert await post_ids(region(page, "Preview")) == [str(first), str(second)]
    await fits_a_phone(page)
    await button(page, "Why?").first.click()
    await expect(page.get_by_role("dialog")).to_contain_text("Mixing rule: Pinned posts")
    await page.keyboard.press("Escape")
    assert (await app.http.get(f"/v1/feeds/{name}")).status_code == 404
    await button(page, "Apply…").click()
    await button(page, "Apply").click()
    await concludes(page, f"This is the live definition of {name}.")
    assert [item.post.post_id for item in (await app.backend.feed_page(viewer, feed=name)).items] == [first, second]


async def test_an_edit_of_a_definition_does_not_overwrite_one_that_came_meanwhile(page, app):
    viewer, _, _ = await reader(app, "first", "second")
    [name] = unique("feed")
    toml = f'name = "{name}"\nsources = ["followed"]\n'
    mine, theirs = toml + "author_limit = 1", toml + "author_limit = 2"
    await apply(app, toml)
    await open_with_every_scope(page, app, f"definitions?viewer={viewer}&name={name}")
    await page.get_by_label("Its file").fill(mine)
    await expect(region(page, "Conclusion")).to_contain_text("2 of the top 2 are also in the top 10 of the live feed.")
    await button(page, "Apply…").click()
    await apply(app, theirs)
    page.refusals.add(400)
    await button(page, "Apply").click()
    await expect(page.get_by_role("alert")).to_contain_text(f"The feed {name} was changed meanwhile")

    await page.reload()
    await expect(region(page, "Conclusion")).to_contain_text(re.compile("Somebody has changed.*author_limit = 2", re.S))
    await expect(page.get_by_label("Its file")).to_have_value(mine)
    for label in ("Keep my text", "Apply…", "Apply"):
        await button(page, label).click()
    await concludes(page, f"This is the live definition of {name}.")
    assert (await app.http.get(f"/v1/feeds/{name}")).json()["toml"] == mine


async def test_a_preview_stores_and_logs_nothing(app):
    viewer, _, posts = await reader(app, "1", "2", "3")
    [name], calls = unique("feed"), []
    toml = f'name = "{name}"\nsources = ["followed"]'

    def noting(original):
        return lambda *arguments: calls.append(original.__name__) or original(*arguments)

    with ExitStack() as stack:
        for owner, method in [
            (SessionKeys, "freeze"),
            (SessionKeys, "note"),
            (ServedLog, "page"),
            (ServedLog, "ranked"),
        ]:
            stack.enter_context(replaced(owner, method, noting(getattr(owner, method))))
        asked = {"viewerId": viewer, "toml": toml, "limit": 2}
        preview = (await app.http.post("/v1/inspection/preview", json=asked)).json()
        page = preview["firstPage"]["page"]
        assert (preview["name"], preview["hasMore"], page["nextCursor"], calls) == (name, True, "", [])
        assert (await app.http.get(f"/v1/feeds/{name}")).status_code == 404
        await apply(app, toml)
        await app.backend.feed_page(viewer, feed=name)
    assert {"freeze", "page", "ranked"} <= set(calls)
    assert (page["modelVersion"], len(page["items"])) == ("default", 2)
    assert {int(item["post"]["postId"]) for item in page["items"]} < set(posts)


async def test_markup_shows_as_text(page, app):
    viewer, experiment = unique("viewer", "experiment")
    await app.backend.update_account(MARKUP, display_name=MARKUP)
    await write(app, viewer, MARKUP, MARKUP)
    await start_experiment(app, experiment)
    await app.http.post(f"/v1/experiments/{experiment}/stop", json={"variant": "newest", "reason": MARKUP})

    async def shows_it(*parts):
        for part in parts:
            await expect(part).to_contain_text(MARKUP)
        await expect(page.locator("b, img[onerror]")).to_have_count(0)

    await open_as_admin(page, app, f"feed?viewer={viewer}&beside=newest")
    card = page.get_by_role("region", name="Newest first").locator(".card")
    await shows_it(card.locator(".name"), card.locator(".text"))
    await card.click()
    await shows_it(page.get_by_role("dialog"))
    await page.goto(f"{app.url}/#/experiments?name={experiment}")
    await shows_it(page.get_by_role("region", name="Variants"), page.get_by_role("region", name="History"))
    # No variant can have such a name, but an address can ask for one.
    page.refusals.add(404)
    variant = MARKUP.removesuffix("</b>")
    await page.goto(f"{app.url}/#/feed?viewer={viewer}&beside=variant/{experiment}/{variant}")
    await expect(page.get_by_role("heading", name=variant)).to_be_visible()
    await expect(page.get_by_role("alert")).to_contain_text(variant)
    await shows_it()


async def test_inspecting_pages_by_cursor_and_only_peeks(app):
    viewer, author, experiment = unique("viewer", "author", "experiment")
    await app.backend.set_recommendations(viewer, False)
    posts = await write(app, viewer, author, "1", "2", "3")
    await start_experiment(app, experiment)
    for lens in ({}, {"modelVersion": "default"}, {"experiment": experiment, "variant": "newest"}):
        shown, asked = [], {"viewerId": viewer, "limit": 1, **lens}
        for _ in posts:
            page = (await app.http.get("/v1/inspection/feed", params=asked)).json()["page"]
            shown, asked["cursor"] = shown + page["items"], page["nextCursor"]
        assert sorted(int(item["post"]["postId"]) for item in shown) == posts
        assert not any(item["seen"] for item in shown)
    assert [item["post"]["text"] for item in shown] == ["3", "2", "1"]
    first = (await app.http.get("/v1/inspection/feed", params={"viewerId": viewer, "modelVersion": "default"})).json()
    assert [source["count"] for source in first["sources"]] == [3]
    assert {"gather": 3, "rank": 3}.items() <= {stage["name"]: stage["count"] for stage in first["stages"]}.items()


@pytest.mark.parametrize(
    ("lens", "status", "cause"),
    [
        ({"modelVersion": "none"}, 404, "no version 'none'"),
        ({"experiment": "none", "variant": "control"}, 404, "no experiment 'none'"),
        ({"variant": "control"}, 400, "both or neither"),
        ({"modelVersion": "default", "order": "FEED_ORDER_CHRONOLOGICAL"}, 400, "at most one"),
    ],
)
async def test_a_bad_lens_is_refused(app, lens, status, cause):
    response = await app.http.get("/v1/inspection/feed", params={"viewerId": "viewer", **lens})
    assert response.status_code == status
    assert cause in response.json()["error"]["message"]


async def test_only_the_consoles_files_are_served_under_a_strict_policy(app):
    for path in ("/", "/console/main.js"):
        policy = (await app.http.get(path)).raise_for_status().headers["content-security-policy"]
        assert policy.startswith("default-src 'none'; script-src 'self';") and "unsafe" not in policy
    for path in ("/console/none.js", "/console/", "/console/%2e%2e/console_routes.py", "/console/%00"):
        assert (await app.http.get(path)).status_code == 404
