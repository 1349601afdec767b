"""Health, Models, Features and Experiments, as an operator uses them. One server answers them all, over TLS."""

import asyncio
import re
import ssl
from contextlib import asynccontextmanager

import grpc
import httpx
import msgspec
import numpy as np
import pytest
import pytest_asyncio
from playwright.async_api import expect

from feature_store.online import Listing
from feature_store.online.user_views import UserView
from feed_server.api.access.caller import Scope
from feed_server.app import serving
from feed_server.app.features import open_features
from feed_server.app.monitoring import read_status
from feed_server.app.ranking import open_model_admin
from feed_server.meters import Meters
from feed_server.monitoring.board import Reporter
from feed_server.monitoring.samples import Sampler
from feed_storage.errors import Unavailable
from feed_storage.records.clock import DAY, HOUR, MINUTE, SECOND
from ranker.evaluation.report import Evaluation, ServedFeed, SourceRecall, Spread
from ranker.registry.schedule import SCHEDULE, Outcome, Run, ScheduleState, Setting
from tests.certificates import self_signed
from tests.feed_server.http.console.parts import button, concludes, fits_a_phone, region
from tests.guarded import bearer, guarded
from tests.in_process import MovableClock, replaced
from tests.ranker.made import LIKES, reading, version_of
from tests.redis_servers import RedisServer
from tests.waiting import PATIENCE, eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")

UNANSWERED = "Failed to load resource: net::ERR_FAILED"


@pytest.fixture(scope="module")
def redis_server(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def app(tmp_path_factory, redis_server):
    folder = tmp_path_factory.mktemp("operating")
    (certificate, key), opened = self_signed(folder, "console", "IP:127.0.0.1"), []

    async def noting_features(core):
        opened.append(await open_features(core))
        return opened[0]

    with replaced(serving, "open_features", noting_features):
        async with guarded(folder / "data", tls_cert=certificate, tls_key=key, redis_url=redis_server.url) as app:
            trusting = {"verify": ssl.create_default_context(cafile=certificate), "trust_env": False}
            http = httpx.AsyncClient(base_url=f"{app.url}/v1", headers=bearer(app.key), timeout=PATIENCE, **trusting)
            app.http = await app.closing.enter_async_context(http)
            app.backend = app.client(
                api_key=app.key, credentials=grpc.ssl_channel_credentials(certificate.read_bytes())
            )
            app.online = opened[0].online
            app.models = open_model_admin(app.core, app.online)
            yield app


async def visit(page, app, address, key=None):
    await page.clock.install()
    await page.add_init_script(f"sessionStorage.setItem('homefeed-key', '{key or app.key}')")
    await page.goto(f"{app.url}/#/{address}")


async def next_poll(page):
    await page.clock.fast_forward(4 * SECOND)


def row(within, text):
    return within.locator("tr", has_text=text).first


@asynccontextmanager
async def unanswered(page, path):
    """Calls wait, as on a frozen server, until the block ends. Yields an event: one is waiting."""
    waiting, thawed = asyncio.Event(), asyncio.Event()

    async def wait(route):
        waiting.set()
        await thawed.wait()
        await route.continue_()

    await page.route(f"**/v1/{path}", wait)
    yield waiting
    thawed.set()


async def test_health_opens_with_its_last_day_and_marks_the_figures_of_a_frozen_server(page, app):
    earlier = MovableClock(frozen=app.clock() - 3 * HOUR)
    sampler = Sampler(app.core.store.documents, earlier, lambda: read_status(app.core))
    for minutes in (1, 1, 30, 1):
        earlier.frozen += minutes * MINUTE
        await sampler.sample_if_due()
    await visit(page, app, "health")
    await concludes(page, "All is well.")
    await expect(region(page, "Over time")).to_contain_text("30 min from")
    await expect(region(page, "Activity log lag")).to_contain_text(re.compile(r"Turns events into features\d"))
    await fits_a_phone(page)

    table = await region(page, "Processes").locator(".scroll").element_handle()
    async with unanswered(page, "status") as waiting:
        await next_poll(page)
        await waiting.wait()
        await page.clock.fast_forward(10 * SECOND)
        await concludes(page, "It is not known")
        await expect(page.get_by_text(re.compile(r"Every figure here is from .*\d\d:\d\d:\d\d"))).to_be_in_viewport()
        await expect(region(page, "Processes")).to_have_css("filter", "grayscale(1)")
        app.clock.ahead += 90 * SECOND
    await expect(region(page, "Over time")).to_contain_text(re.compile(r" [12] min from"))
    await expect(page.get_by_text("Every figure here")).to_have_count(0)
    assert await table.evaluate("table => table.isConnected"), "it was replaced, and so lost its scroll"

    page.refusals.add(UNANSWERED)
    await page.route("**/v1/status", lambda route: route.abort())
    await next_poll(page)
    await expect(page.locator("#old")).to_contain_text("The server does not answer.")
    await concludes(page, "It is not known")


async def test_health_shows_other_processes_dead_letters_and_what_is_down(page, app, redis_server):
    core, meters = app.core, Meters()
    meters.count(("degradations", "ranker_timeout", "home"), 2)
    frozen = Reporter(core.redis, MovableClock(frozen=app.clock() - 20 * SECOND), "far:1", ["server"], meters.read)
    await frozen.post()
    await visit(page, app, "health")
    await expect(region(page, "Conclusion")).to_contain_text("The process far:1 has stopped reporting.")
    await expect(region(page, "Why pages were degraded")).to_contain_text("The model missed its deadline.2")
    await frozen.leave()

    async def nothing(*_):
        pass

    letters = region(page, "Dead letters")
    with replaced(core.store.outbox, "finish", nothing):
        await core.store.outbox.bury((await app.backend.create_post("author")).post_id, "it broke")
        await next_poll(page)
        await expect(letters).to_contain_text("it broke")
        await expect(region(page, "Conclusion")).to_contain_text("Next: Read the causes")
    await button(page, "Retry 1 post…").click()
    await button(page, "Retry").click()
    await expect(letters).to_contain_text("None.")

    async def down():
        raise Unavailable("the store is unavailable")

    with replaced(core.store.outbox, "size", down):
        await next_poll(page)
        await expect(region(page, "Conclusion")).to_contain_text(re.compile("store does not answer.*Bring the store"))
        await expect(letters).to_contain_text("Unknown")
        await expect(region(page, "Queues")).to_contain_text(re.compile("Unfinished changes.*Unknown"))
    redis_server.kill()
    try:
        await next_poll(page)
        await expect(region(page, "Conclusion")).to_contain_text(re.compile("Redis is down.*Bring Redis back"))
        await expect(region(page, "Queues")).to_contain_text(re.compile("Small fan-outs.*Unknown"))
    finally:
        await asyncio.to_thread(redis_server.start)
        await eventually(lambda: core.redis.is_trusted)

    of_kafka = {"usesKafka": True, "activityLag": {"feature_rows": "12000"}, "unsentEventsSeconds": 42}
    status = (await app.http.get("status")).json() | of_kafka
    await page.route("**/v1/status", lambda route: route.fulfill(json=status))
    await next_poll(page)
    await expect(region(page, "Kafka lag")).to_contain_text(re.compile("Stores the features12,000Unsent events.*42 s"))


def evaluation(version, live):
    """A version that beats the live one, and loses to the hot order."""
    figures = {"model": 0.3, "live": 0.2, "newest_first": 0.1, "hot": 0.4}
    intervals = {order: [value - 0.02, value + 0.02] for order, value in figures.items()}
    leads = {order: [0.29 - value, 0.31 - value] for order, value in figures.items() if order != "model"}
    lost, sources = {"sources": 0.45, "ranking": 0.25}, {"popular": SourceRecall(0.5, 0.125)}
    feed = ServedFeed(*[figures] * 3, *[intervals] * 3, leads, lost, sources, 18.5, Spread(14, 0.6, 0.7))
    alone = {"ndcg_at_10": figures, "ndcg_at_10_interval": intervals, "lead_interval": leads, "ranked_cases": 70}
    served = {"engagements": 900, "judged_engagements": 400, "served": {"for_you": feed}}
    return msgspec.to_builtins(Evaluation(version, live, "replay", 10**12, 10**12 + DAY, 500, **alone, **served))


async def test_models_shows_the_schedule_and_on_a_frozen_server_says_when_it_was_read(page, app):
    await visit(page, app, "models")
    await expect(region(page, "Scheduled training")).to_contain_text("The schedule is off.")
    run = Run(1, app.clock(), "auto", "default", 1, 0, Outcome.KEPT, "It <b>lost</b>.", ended=app.clock())
    assert await app.core.store.documents.swap(SCHEDULE, None, msgspec.json.encode(ScheduleState(Setting(24), (run,))))
    await button(page, "Refresh").click()
    shown = re.compile("every 24 hours.*next run is due.*Kept the live version.*It <b>lost</b>.")
    await expect(region(page, "Scheduled training")).to_contain_text(shown)
    await fits_a_phone(page)

    read_at = (await page.locator(".as-of time").inner_text()).split()[-1]
    await page.clock.fast_forward(MINUTE)
    async with unanswered(page, "models") as waiting:
        # The warning comes and goes meanwhile, and would move the button from under the pointer.
        await button(page, "Refresh").dispatch_event("click")
        await waiting.wait()
        await page.clock.fast_forward(10 * SECOND)
        await expect(page.locator("#old")).to_contain_text(re.compile(f"Every figure here is from .*{read_at}"))
        await page.get_by_role("link", name="Features").click()
        await expect(page.get_by_role("main")).to_have_text("Loading…")
        await page.clock.fast_forward(10 * SECOND)
        await expect(page.get_by_role("main")).to_contain_text("has not answered yet")


async def test_a_version_is_judged_by_its_own_figures_and_changed_only_from_the_state_that_was_shown(page, app):
    registry, dialog = app.models.registry, page.get_by_role("dialog")
    for name in ("v1", "v2"):
        await registry.publish(version_of(name), "engineer")
    await registry.save_evaluation("v2", evaluation("v2", "default"))
    await app.models.start_shadow("v1", 1, "engineer")
    await visit(page, app, "models?name=v3")
    await concludes(page, "There is no such version as “v3”.")
    await expect(button(page, "Promote…")).to_have_count(0)

    await page.locator("#model-v2").click()
    await concludes(page, "v2 did better than default.")
    await expect(region(page, "Conclusion")).to_contain_text("It did worse than a simpler order: hot.")
    await expect(region(page, "Conclusion")).to_contain_text("lost most is “Sources”, which kept 45%")
    served = region(page, "The feeds that it would have served")
    await expect(row(served, "The live version")).to_contain_text("v2 is better")
    await expect(row(served, "Hot")).to_contain_text("v2 is worse")
    await expect(served).to_contain_text(re.compile("No source proposed it45%.*Popular posts50%12.5%"))
    await expect(region(page, "The model alone")).to_contain_text("There are 500, and 70 of them")
    await expect(region(page, "Shadow")).to_contain_text("v2 is not in shadow")
    await fits_a_phone(page)

    await app.models.promote("v1", "someone else")
    await next_poll(page)
    await concludes(page, "has not been compared with v1, which is live now")
    await expect(row(served, "default")).to_contain_text("Live then, but no longer")
    async with unanswered(page, "models/v2/promote") as waiting:
        await button(page, "Promote…").click()
        await button(dialog, "Promote").click()
        await waiting.wait()
        await page.keyboard.press("Escape")
        await page.mouse.click(2, 2)
        await expect(dialog).to_contain_text("This can't be cancelled.")
        await expect(dialog.get_by_role("button")).to_have_count(0)

    page.refusals.add(400)
    await button(page, "Roll back to v1…").click()
    await expect(dialog).to_contain_text("v1 will rank feeds again, in place of v2.")
    await app.models.roll_back("someone else")
    await button(dialog, "Roll back").click()
    await expect(dialog.get_by_role("alert")).to_have_text(re.compile("^Nothing was changed, because v1 is live"))
    assert await registry.live() == "v1"
    await app.models.roll_back("someone else")


async def test_stale_and_gone_features_come_first(page, app):
    async def read(rows):
        return np.ones((len(rows), 2)), np.zeros(len(rows))

    ages = {"own__old": 120 * DAY, "own__recent": HOUR}
    listings = {name: Listing("Float32", "user", "", app.clock() - age) for name, age in ages.items()}
    app.online.use([UserView(["author_id"], listings, 0, read)])
    model = reading(LIKES, "context__battery", *ages, "own__removed")
    await app.models.registry.publish(version_of("own", {"like": model}), "engineer")
    await visit(page, app, "features?version=own")
    await concludes(page, "1 stale, 1 gone, of the 5 features that own reads.")
    rows = page.locator("tbody tr")
    await expect(rows.nth(0)).to_contain_text("own__removed gone")
    await expect(rows.nth(1)).to_contain_text(re.compile("own__old stale.*120 d"))
    await fits_a_phone(page)


async def test_an_experiment_is_planned_started_judged_and_shipped(page, app):
    dialog, file = page.get_by_role("dialog"), page.get_by_label("Its file")
    await visit(page, app, "experiments")
    await page.get_by_label("Name", exact=True).fill("spending")
    await page.get_by_label("What the variant changes").select_option(label="Newest first")
    await page.get_by_label("Least days").fill("0")
    await page.get_by_label("Break down by").fill("platform")
    await page.get_by_label("Its values").fill("ios")
    text = (await file.input_value()).replace("like_per_viewer", "reported_spend")
    page.refusals.add(400)
    await file.fill(text.replace("50", "60"))
    await button(page, "Plan").click()
    await expect(region(page, "Conclusion")).to_contain_text("The percentages add up to 120, which is more than 100.")
    await file.fill(text)
    await page.get_by_label("Variation").fill("2")
    await button(page, "Plan").click()
    await concludes(page, re.compile(r"spending will take about [\d,]+ viewers"))
    await button(page, "Start…").click()
    await expect(dialog).to_contain_text("50% will get control (no change) and 50% will get new (order: chronological)")
    await button(dialog, "Start").click()
    await concludes(page, "No variant is known yet")
    result = region(page, "new against control")
    await expect(row(result, "decides")).to_contain_text(re.compile("Reported spend.*no value yet"))

    async def spend(number):
        viewer, context = f"viewer-{number}", {"platform": "ios" if number % 10 else "web"}
        variant = (await app.backend.feed_page(viewer, context=context)).assignments["spending"]
        return viewer, number % 3 + (20 if variant == "new" else 10)

    values = dict([await spend(number) for number in range(100)])
    (await app.http.post("experiments/spending/metrics/spend", json={"values": values})).raise_for_status()
    await button(page, "Refresh").click()
    await concludes(page, "new is better than control")
    await expect(row(result, "decides")).to_contain_text(re.compile(r"better.*\+\d+(\.\d)?%\+[\d.]+% to \+[\d.]+%"))
    await expect(row(result, "platform: ios").locator(".badge.good")).to_have_text("better")
    await expect(row(result, "platform: any other")).to_contain_text("not known")
    await fits_a_phone(page)

    await button(page, "Stop the experiment…").click()
    (await app.http.post("experiments", json={"toml": text.replace("50", "40")})).raise_for_status()
    await button(dialog, "Stop").click()
    await expect(dialog.get_by_role("alert")).to_contain_text("changed")
    await button(dialog, "Close").click()
    await next_poll(page)
    await expect(region(page, "Variants")).to_contain_text("40%")
    await button(page, "Stop the experiment…").click()
    await page.get_by_label("Reason").fill("seen enough")
    await button(dialog, "Stop").click()
    await expect(region(page, "History")).to_contain_text("seen enough")
    await button(page, "Ship new…").click()
    await expect(dialog).to_contain_text("will get new (order: chronological)")
    await button(dialog, "Ship").click()
    await expect(region(page, "Conclusion")).to_contain_text("new was shipped")
    assert "chronological" in (await app.http.get("experiments")).json()["defaults"]


async def test_shipping_a_model_names_the_live_version_and_a_stopped_variant_is_remarked_on(page, app):
    dialog, live = page.get_by_role("dialog"), await app.models.registry.live()
    for name in ("tried", "urgent"):
        await app.models.registry.publish(version_of(name), "engineer")
    toml = 'name = "trial"\nvariants = {control.percent = 50, new = {percent = 50, model = "tried"}}'
    (await app.http.post("experiments", json={"toml": toml})).raise_for_status()
    (await app.http.post("experiments/trial/stop", json={"variant": "new", "reason": "doubts"})).raise_for_status()
    await visit(page, app, "experiments?name=trial")
    await expect(region(page, "Conclusion")).to_contain_text("new was stopped: doubts")
    await button(row(region(page, "Variants"), "model: tried"), "Ship…").click()
    await expect(dialog).to_contain_text(f"That promotes tried in place of {live}")
    await app.models.promote("urgent", "someone else")
    page.refusals.add(400)
    await button(dialog, "Ship").click()
    await expect(dialog.get_by_role("alert")).to_contain_text("Nothing was changed, because urgent is live")
    assert await app.models.registry.live() == "urgent"


async def test_a_revoked_key_is_asked_for_again_and_a_toast_about_an_outage_clears(page, app):
    key, dialog = await app.keys.create("passing", [Scope.ADMIN]), page.get_by_role("dialog")

    async def answers(status):
        return (await app.http.get("models", headers=bearer(key))).status_code == status

    await eventually(lambda: answers(200))
    await visit(page, app, "experiments?plan=", key)
    await page.get_by_label("Name", exact=True).fill("half-typed")
    await app.keys.revoke("passing")
    await eventually(lambda: answers(401))
    page.refusals.add(401)
    await button(page, "Plan").click()
    await expect(dialog).to_contain_text("The server does not accept this key.")
    await page.get_by_label("Admin key", exact=True).fill(app.key)
    await page.keyboard.press("Enter")
    await expect(page.get_by_label("Name", exact=True)).to_have_value("half-typed")

    # With the page's timers stopped, only the server's answer can clear the toast.
    await page.clock.pause_at(await page.evaluate("Date.now()") / SECOND + 3600)
    page.refusals.add(UNANSWERED)
    await page.route("**/v1/status", lambda route: route.abort())
    await page.evaluate("""async () => {
        const { get } = await import("/console/api.js");
        const { toastFailure } = await import("/console/toasts.js");
        await get("status").catch(toastFailure);
    }""")
    await expect(page.get_by_text("The server does not answer.")).to_be_in_viewport()
    await button(page, "Plan").click()
    await expect(page.locator("#toast")).to_be_empty()
