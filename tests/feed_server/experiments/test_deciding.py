"""What a report adjusts, breaks down, warns of and advises, and what a plan foresees."""

import numpy as np
import pyarrow.parquet as pq
import pytest
from statsmodels.regression.linear_model import OLS

from feed_server.experiments import changes
from feed_server.experiments.declaration import read_declaration
from feed_server.experiments.export import export
from feed_server.experiments.planning import plan
from feed_server.experiments.reported import store_values
from feed_server.experiments.state import ExperimentsState
from feed_server.experiments.statistics import ALPHA, boundary
from feed_storage.errors import Invalid, NotAllowed
from feed_storage.records.clock import DAY
from feed_tools.cli.experiment_report import print_report
from homefeed.v1 import experiment_pb2 as pb
from tests.feed_server.experiments.files import experiment_file
from tests.feed_server.experiments.world import VIEWERS, World

HABITS = {viewer: number % 12 for number, viewer in enumerate(VIEWERS)}


@pytest.fixture
def world(core):
    return World(core)


def metrics(result):
    return {metric.name: metric for metric in result.metrics}


async def like_by_habit(world, lifted=(), **options):
    """One in two of the lifted viewers likes a post more."""
    noise = {viewer: world.random.integers(2) + (viewer in lifted) * world.random.integers(2) for viewer in VIEWERS}
    await world.act({viewer: ["like"] * (HABITS[viewer] + noise[viewer]) for viewer in VIEWERS}, **options)


@pytest.mark.parametrize(
    ("top", "days_ago", "verdict"),
    [("", 3, pb.VERDICT_BETTER), ("", 15, pb.VERDICT_NOT_KNOWN), ("cuped_days = 0", 3, pb.VERDICT_NOT_KNOWN)],
)
async def test_the_two_weeks_before_the_start_settle_what_the_experiment_alone_can_not(world, top, days_ago, verdict):
    await like_by_habit(world, pause=days_ago * DAY)
    await world.apply(top)
    groups = await world.visit()
    await like_by_habit(world, {viewer for viewer in VIEWERS if groups[viewer] == "new"})
    result = (await world.report()).variants[1]
    assert result.verdict == verdict
    assert (result.metrics[0].variance_removed > 0.9) == (verdict == pb.VERDICT_BETTER)
    assert result.metrics[0].effect.low < 0.5 < result.metrics[0].effect.high


async def test_statsmodels_gets_the_reports_adjusted_effect_from_the_export(world, tmp_path):
    await like_by_habit(world, pause=DAY)
    await world.apply()
    groups = await world.visit()
    await like_by_habit(world, {viewer for viewer in VIEWERS if groups[viewer] == "new"})
    await export(world.sources, await world.records.get("test"), tmp_path / "out", rows_at_once=3000)
    viewers = pq.read_table(tmp_path / "out/viewers.parquet").to_pandas()
    metric, is_new = (await world.report()).variants[1].metrics[0], viewers.variant == "new"
    columns = np.column_stack([is_new, np.ones(600), viewers.like_before])
    fitted = OLS(viewers.like_per_viewer.clip(upper=metric.cap or None).to_numpy(), columns).fit(cov_type="HC0")
    assert metric.value == pytest.approx(viewers.like_per_viewer[is_new].mean())
    assert metric.effect.difference == pytest.approx(fitted.params[0], rel=0.02)
    # The report's pooled variance also holds the effect itself, so it is a little larger.
    assert 1 <= (metric.effect.high - metric.effect.difference) / boundary(600, ALPHA) / fitted.bse[0] < 1.1


@pytest.mark.parametrize("robots_variant", ["control", "new"])
async def test_a_robot_hides_no_effect_and_the_cap_is_the_same_whichever_variant_it_is_in(world, robots_variant):
    await world.apply()
    groups = await world.visit(does=lambda variant: ["like"] * (2 if variant == "new" else 1))
    robot = next(viewer for viewer in VIEWERS if groups[viewer] == robots_variant)
    await world.act({robot: ["like"] * 3000})
    await store_values(world.sources, await world.records.get("test"), "spent", dict.fromkeys(VIEWERS, 1) | {robot: 99})
    report = await world.report()
    result, spent = report.variants[1], metrics(report.variants[1])["reported_spent"]
    assert (result.verdict, result.metrics[0].cap) == (pb.VERDICT_BETTER, 2)
    assert result.metrics[0].effect.lift == pytest.approx(1, abs=0.02)
    assert max(each.metrics[0].value for each in report.variants) > 10
    assert not spent.HasField("cap")
    assert spent.effect.difference == pytest.approx(spent.value - spent.effect.control_value)


async def test_a_cap_does_not_turn_a_sure_loss_among_the_busiest_into_a_win(world):
    await world.apply("cap_percentile = 90")
    groups = await world.visit(does=lambda variant: ["like"] * (2 if variant == "new" else 1))
    await world.act({viewer: ["like"] * 60 for viewer in [each for each in VIEWERS if groups[each] == "control"][:50]})
    result = (await world.report()).variants[1]
    assert result.metrics[0].effect.low > 0
    assert result.verdict == pb.VERDICT_NOT_KNOWN
    assert "surely moved the other way" in result.explanation


async def test_a_viewer_stays_in_their_first_segment_and_segments_share_the_error_rate(world, tmp_path, capsys):
    await world.apply('breakdowns = {device = ["ios", "web"], plan = ["free"]}')
    phones = {"device": "ios", "plan": "free"}
    await world.visit(VIEWERS[:300], world.doing("like", control=1, new=3), context=phones)
    await world.visit(VIEWERS[300:], world.doing("like", control=3, new=1), context={"device": "tv", "plan": "free"})
    await world.visit(context={"device": "web"})
    report = await world.report()
    result = report.variants[1]
    assert [(each.key, each.value, each.viewers + each.control_viewers) for each in result.segments] == [
        *[("device", "ios", 300), ("device", "web", 0), ("device", "", 300)],
        *[("plan", "free", 600), ("plan", "", 0)],
    ]
    ios, web, other, free, _ = (each.metric for each in result.segments)
    assert [ios.verdict, other.verdict] == [pb.VERDICT_BETTER, pb.VERDICT_WORSE]
    assert {web.verdict, free.verdict, result.verdict} == {pb.VERDICT_NOT_KNOWN}
    # This segment is everyone, so only the allowance for five segments widens its interval.
    widths = [effect.high - effect.low for effect in (free.effect, result.metrics[0].effect)]
    assert widths[0] / widths[1] == pytest.approx(boundary(1200, ALPHA / 5) / boundary(1200, ALPHA))

    print_report(report)
    assert "device: ios" in capsys.readouterr().out
    await export(world.sources, await world.records.get("test"), tmp_path / "out")
    exported = pq.read_table(tmp_path / "out/viewers.parquet").to_pylist()
    assert {row["viewer_id"] for row in exported if row["context_device"] == "ios"} == set(VIEWERS[:300])


async def test_the_analysis_can_not_be_edited_and_reordered_breakdowns_keep_their_meaning(world):
    await world.apply('breakdowns = {a = ["x"], b = ["x"]}')
    await world.apply('breakdowns = {b = ["x"], a = ["x"]}')
    assert list((await world.records.get("test")).declaration.breakdowns) == ["a", "b"]
    for edit in ("cuped_days = 7", "cap_percentile = 95"):
        with pytest.raises(NotAllowed, match=f"{edit.split()[0]}: can't be edited"):
            await world.apply(f'{edit}\nbreakdowns = {{a = ["x"], b = ["x"]}}')


async def test_empty_feeds_are_remarked_on_and_a_total_loss_has_bounds_that_are_possible(world, capsys):
    await world.apply(control=50, new=(50, 'order = "chronological"'))
    likes = world.doing("like", control=0.4, new=0)
    await world.visit(does=likes, posts=lambda variant: 10 * (variant == "control"))
    report = await world.report()
    control, new = report.variants
    assert (control.empty_page_viewers, new.empty_page_viewers, control.warnings) == (0, new.viewers, [])
    assert (new.metrics[0].effect.lift, new.metrics[0].effect.lift_low) == pytest.approx((-1, -1))
    assert all(effect.lift_low >= -1 for metric in new.metrics for effect in metric.history)
    print_report(report)
    printed = capsys.readouterr().out
    assert f"{new.viewers} of the {new.viewers} viewers of new opened an empty feed. A chronological" in printed
    assert "Run: homefeed experiment stop test" in printed


async def test_each_row_says_better_or_worse_where_its_good_side_is_known(world):
    await world.apply('primary_metric = "reported_revenue"')
    await world.visit(does=lambda variant: ["like", "hide", "complain"] * world.random.poisson(1 + (variant == "new")))
    result = (await world.report()).variants[1]
    assert (result.metrics[0].name, result.metrics[0].HasField("value")) == ("reported_revenue", False)
    verdicts = [metrics(result)[f"{action}_per_viewer"].verdict for action in ("like", "hide", "complain", "click")]
    assert verdicts == [pb.VERDICT_BETTER, pb.VERDICT_WORSE, pb.VERDICT_HIGHER, pb.VERDICT_NOT_KNOWN]
    assert metrics(result)["reply_per_viewer"].description == "The number of replies for each viewer."


async def test_harm_is_remarked_on_beside_a_win_and_while_it_is_too_early_for_a_verdict(world):
    await world.apply("min_days = 7", control=34, a=33, b=33)
    await world.visit(
        does=lambda variant: world.doing("like", control=2, a=0, b=4)(variant) + ["hide"] * (variant == "b")
    )
    report = await world.report()
    assert report.next_step.text == "Let it run. Its file allows no verdict until day 7 is over."
    assert report.variants[1].warnings[0].startswith("So far a is worse than control on like_per_viewer: -100.0%")
    world.now += 7 * DAY
    _, a, b = (await world.report()).variants
    assert (a.verdict, a.warnings, b.verdict) == (pb.VERDICT_WORSE, [], pb.VERDICT_BETTER)
    assert b.warnings[0].startswith("b is worse than control on metrics that don't decide: hide_per_viewer")


@pytest.mark.parametrize(
    ("a", "b", "stopped", "advice", "variant", "conclusion"),
    [
        (2, 2, "", pb.ADVICE_WAIT, "", "No variant is known yet"),
        (3, 4, "", pb.ADVICE_SHIP, "b", "b is better than control"),
        (3, 4, "b", pb.ADVICE_SHIP, "a", "a is better than control"),
        (2, 0, "", pb.ADVICE_STOP, "b", "b is worse than control"),
        (0, 0, "", pb.ADVICE_STOP, "", "a and b are worse than control"),
        (0, 0, "control", pb.ADVICE_UNSPECIFIED, "", "a and b are worse than control"),
    ],
)
async def test_a_report_says_what_to_do_next(world, a, b, stopped, advice, variant, conclusion):
    await world.apply(control=34, a=33, b=33)
    await world.visit(does=world.doing("like", control=2, a=a, b=b))
    if stopped:
        await world.records.change(lambda old: changes.stopped(old, "test", stopped, "harm", "guardrail", world.now))
    report = await world.report()
    assert (report.next_step.advice, report.next_step.variant) == (advice, variant)
    assert report.conclusion.startswith(conclusion)


async def planned(world, top="", percent=50, **options):
    declaration = read_declaration(experiment_file("test", top, control=percent, new=percent))
    experiment = changes.applied(ExperimentsState(), declaration, "default", world.now).experiments["test"]
    return await plan(world.sources, experiment, **options)


async def test_a_plan_goes_by_the_history_and_foresees_the_experiments_precision(world):
    async def live(days):
        for _ in range(days):
            likes = {viewer: ["like"] * world.random.poisson((1 + habit) / 6) for viewer, habit in HABITS.items()}
            await world.act({viewer: ["impression", *likes[viewer]] for viewer in VIEWERS}, pause=DAY)

    await live(8)
    found = await planned(world, lift=0.22)
    assert (found.rehearsed_days, found.rehearsed_viewers, found.viewers) == (4, 600, 600)
    assert 3 <= found.days <= 4
    assert f"about {found.days:.0f} days and 600 viewers" in found.explanation
    for slower in ({"top": "cuped_days = 0"}, {"percent": 25}, {"reach": 0.5}, {"top": "min_days = 7"}):
        assert (await planned(world, lift=0.22, **slower)).days > found.days
    assert "assumes" not in found.explanation
    assert "assumes that every active account reads tag" in (await planned(world, 'feed = "tag"')).explanation
    assert (await planned(world, "min_days = 7", lift=0.22)).explanation.endswith("the last 4 days, with 600 viewers.")
    hopeless = await planned(world, lift=0.002)
    assert (hopeless.HasField("days"), hopeless.viewers > 1e6) == (False, True)
    assert "over a year" in hopeless.explanation

    # The rehearsal had only four days before it.
    await world.apply("cuped_days = 4")
    await world.visit()
    await live(4)
    effect = (await world.report()).variants[1].metrics[0].effect
    standard_error = (effect.lift_high - effect.lift_low) / 2 / boundary(600, ALPHA)
    assert found.detectable_lift == pytest.approx((boundary(2400, ALPHA) + 0.84) * standard_error, rel=0.1)


async def test_a_plan_says_when_it_counts_on_viewers_who_have_not_come_yet(world):
    for day in range(1, 7):
        await world.act({viewer: ["impression"] for viewer in VIEWERS[: 100 * day]}, pause=DAY)
    found = await planned(world, lift=0.28, variation=1)
    assert found.viewers > found.rehearsed_viewers
    assert found.explanation.endswith("It will take longer if new viewers don't keep coming as they did.")


async def test_a_plan_without_history_asks_for_the_variation_and_refuses_nonsense(world):
    assert "Give its variation" in (await planned(world)).explanation
    found = await planned(world, 'primary_metric = "reported_revenue"', variation=2)
    # The textbook's 16 * (2 / 0.05) ** 2 for each side is of one look.
    assert 2 * 51_200 < found.viewers < 3 * 51_200
    assert not found.HasField("days")
    for options in ({"lift": float("nan")}, {"reach": 50}, {"variation": -1}, {"percent": 0}):
        with pytest.raises(Invalid, match=next(iter(options))):
            await planned(world, **options)
