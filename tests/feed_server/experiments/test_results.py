"""From logged exposures and stored activity to reports, guardrails and exports, on a clock of the test's own."""

import secrets
from dataclasses import dataclass

import numpy as np
import pyarrow.parquet as pq
import pytest

from candidates.policy import Policy
from feed_server.experiments import changes
from feed_server.experiments.assignment import Assigner
from feed_server.experiments.declaration import read_declaration
from feed_server.experiments.export import export
from feed_server.experiments.exposures import Exposure, Exposures, exposure_log
from feed_server.experiments.guardrails import Guardrails
from feed_server.experiments.observations import Sources
from feed_server.experiments.report import read_report
from feed_server.experiments.reported import store_values
from feed_server.experiments.state import ExperimentRecords
from feed_storage.blobs import FileBlobs
from feed_storage.caches.accounts import AccountNumbers
from feed_storage.errors import Invalid
from feed_storage.records.activity import Activity
from feed_storage.records.clock import DAY, HOUR
from feed_tools.importing.metric_values import read_values
from feed_tools.importing.options import ReadingOptions
from homefeed.v1 import experiment_pb2 as pb
from ranker.registry.ledger import Ledger
from tests.feed_server.experiments.files import experiment_file

VIEWERS = [f"viewer-{number}" for number in range(600)]


@dataclass
class World:
    store: object
    blobs: FileBlobs
    now: int = 20_000 * DAY

    def __post_init__(self):
        self.sources = Sources(self.store, self.blobs, lambda: self.now)
        self.records, self.random = ExperimentRecords(self.store.documents), np.random.default_rng(1)

    async def apply(self, top="", **variants):
        declaration = read_declaration(experiment_file("test", top, **variants))
        await self.records.change(lambda state: changes.applied(state, declaration, "default", 0, self.now))
        self.now += HOUR

    async def visit(self, viewers=VIEWERS, does=lambda variant: [], falls_back=lambda variant: False, lost=()):
        """Returns each viewer's variant."""
        assigner, accounts = Assigner(await self.records.state(), Policy(1, 1)), AccountNumbers(self.store, lambda: 0)
        exposures, groups = Exposures(self.blobs, accounts, self.sources.clock), {}
        for viewer in viewers:
            for seat in assigner.enrol(viewer, {}).assignments:
                groups[viewer] = variant = assigner.names([seat])["test"]
                row = Exposure(secrets.randbits(60), -1, self.now, *seat[1:], True, 10, falls_back(variant), 2000)
                if variant not in lost or self.random.random() < 0.5:
                    exposures.note(seat[0], viewer, row)
        await exposures.flush()
        await self.act({viewer: does(variant) for viewer, variant in groups.items()})
        return groups

    async def act(self, events):
        numbers = await self.store.accounts.intern([viewer for viewer in events if events[viewer]])
        activity = [
            Activity(secrets.token_bytes(16), self.now, number, action, secrets.randbits(60), 1, 1, dwell_ms=1500)
            for viewer, number in numbers.items()
            for action in events[viewer]
        ]
        await self.store.history.record(activity, None)
        self.now += HOUR

    def doing(self, action, **means):
        return lambda variant: [action] * self.random.poisson(means[variant])

    async def report(self, **options):
        ledger = Ledger(self.store.documents, self.sources.clock)
        return await read_report(self.sources, ledger, await self.records.get("test"), 4, **options)


@pytest.fixture
def world(store, tmp_path):
    return World(store, FileBlobs(tmp_path))


def values(result):
    return {metric.name: metric.value for metric in result.metrics if metric.HasField("value")}


async def test_metrics_count_what_exposed_viewers_did_after_their_first_exposure(world):
    await world.apply(control=100, new=0)
    await world.act({"busy": ["like"] * 9, "outsider": ["like"]})
    await world.visit(["busy", "idle"])
    await world.act({"busy": ["impression"] * 4 + ["like", "like", "reply", "reply", "unreply", "dwell", "share"]})
    for days in (1, 6):
        world.now += days * DAY
        await world.visit(["busy"], falls_back=lambda _: True)
    await world.visit(["late"])
    world.now += DAY
    control = (await world.report()).variants[0]
    assert (control.viewers, control.sessions, control.latency_p99_ms) == (3, 5, 2)
    assert {name: value for name, value in values(control).items() if value} == pytest.approx(
        {"impression_per_viewer": 4 / 3, "sessions_per_viewer": 5 / 3, "fallback_rate": 2 / 9, "latency_ms": 2}
        | {"next_day_return": 1 / 2, "seven_day_return": 1 / 2}
        | {
            f"{action}_per_{unit}": total / count
            for action, total in {"like": 2, "reply": 1, "dwell": 1, "dwell_seconds": 1.5, "share": 1}.items()
            for unit, count in {"viewer": 3, "impression": 4}.items()
        }
    )


@pytest.mark.parametrize(
    ("top", "action", "verdict", "words"),
    [
        ("", "like", pb.VERDICT_BETTER, "new is better than control"),
        ('primary_metric = "hide_per_viewer"', "hide", pb.VERDICT_WORSE, "new is worse than control"),
        ("lower_is_better = true", "like", pb.VERDICT_WORSE, "new is worse than control"),
        ("min_days = 7", "like", pb.VERDICT_NOT_KNOWN, "0.1 of at least 7 days"),
        ("", "click", pb.VERDICT_NOT_KNOWN, "needs like_per_viewer to vary"),
    ],
)
async def test_only_the_primary_metric_decides(world, top, action, verdict, words):
    await world.apply(top)
    await world.visit(does=world.doing(action, control=1, new=2))
    result = (await world.report()).variants[1]
    assert result.verdict == verdict
    assert words in result.explanation


async def test_a_report_says_how_many_more_viewers_it_needs_and_how_the_interval_narrowed(world):
    await world.apply()
    assert (await world.report()).variants[1].more_viewers_needed == 60
    for part in (VIEWERS[:150], VIEWERS[150:]):
        await world.visit(part, world.doing("like", control=1, new=1))
        world.now += DAY
    result = (await world.report()).variants[1]
    assert result.verdict == pb.VERDICT_NOT_KNOWN
    assert f"Roughly {result.more_viewers_needed:,} more viewers" in result.explanation
    first, *_, last = result.metrics[0].history
    assert last == result.metrics[0].effect
    assert first.low < last.low < 0 < last.high < first.high


async def test_a_change_of_percentages_on_a_busy_day_is_not_taken_for_an_effect(world):
    await world.apply(control=90, new=10)
    await world.visit(does=world.doing("like", control=1, new=1))
    await world.apply(control=50, new=50)
    await world.visit([*VIEWERS[:100], *(f"other-{n}" for n in range(500))], world.doing("like", control=6, new=6))
    report = await world.report()
    effect = report.variants[1].metrics[0].effect
    assert effect.low < 0 < effect.high < 1
    assert report.split_check.passed
    assert [period.expected_shares["new"] for period in report.split_check.periods] == [0.1, 0.5]


async def test_lost_exposures_trip_the_split_check_and_withhold_the_verdict(world):
    await world.apply()
    await world.visit(does=world.doing("like", control=1, new=3), lost={"new"})
    report = await world.report()
    assert not report.split_check.passed
    assert report.variants[1].metrics[0].effect.low > 0
    assert report.variants[1].verdict == pb.VERDICT_NOT_KNOWN


async def test_rows_met_twice_and_viewers_forced_later_do_not_count(world):
    await world.apply(control=100, new=0)
    await world.visit(["viewer", "tester"])
    log = exposure_log(world.blobs, 1)
    await log.append(await anext(log.read()), world.now)
    await world.apply(control=100, new=(0, 'forced = ["tester"]'))
    assert [(each.viewers, each.sessions) for each in (await world.report()).variants] == [(1, 1), (0, 0)]


async def test_a_report_on_too_many_rows_samples_whole_viewers(world):
    await world.apply()
    await world.visit(does=lambda _: ["click"] * 3)
    report = await world.report(most_rows=700)
    assert report.sample == 0.25
    assert sum(result.viewers for result in report.variants) == pytest.approx(150, abs=30)
    assert [values(result)["click_per_viewer"] for result in report.variants] == [3, 3]


async def test_guardrails_stop_what_is_past_its_margin_and_nothing_else_despite_one_very_busy_viewer(world):
    await world.apply("guardrails = {hide_rate = 0.05}", control=25, within=25, hated=25, slow=25)
    guardrails = Guardrails(world.sources)
    await guardrails.check()
    await world.visit([VIEWERS[0]] * 5000)
    for _ in range(3):
        hides = world.doing("hide", control=0.1, within=0.5, hated=2, slow=0.1)
        await world.visit(does=hides, falls_back=lambda variant: variant == "slow")
        await guardrails.check()
    experiment = await world.records.get("test")
    assert (experiment.ended, set(experiment.stopped)) == (0, {"hated", "slow"})
    assert "hide rate" in experiment.stopped["hated"]
    assert "fallback rate" in experiment.stopped["slow"]
    assert values((await world.report()).variants[2])["hide_rate"] == pytest.approx(0.2, abs=0.04)


async def test_an_analyst_gets_the_reports_figures_from_the_export(world, tmp_path):
    await world.apply('primary_metric = "reported_revenue"')
    groups = await world.visit(does=world.doing("like", control=1, new=1))
    experiment, buyers = (
        await world.records.get("test"),
        [viewer for viewer in VIEWERS if groups[viewer] == "new"][:100],
    )
    for total in (1, 7.5):
        world.now += 1
        await store_values(world.sources, experiment, "revenue", dict.fromkeys([*buyers, "outsider"], total))
    await export(world.sources, experiment, tmp_path / "out")
    exposures, viewers = (
        pq.read_table(tmp_path / f"out/{name}.parquet").to_pylist() for name in ("exposures", "viewers")
    )
    assert {row["viewer_id"]: row["variant"] for row in exposures} == groups
    new, result = [row for row in viewers if row["variant"] == "new"], (await world.report()).variants[1]
    assert result.verdict == pb.VERDICT_BETTER
    assert values(result)["reported_revenue"] == pytest.approx(750 / len(new))
    for metric in ("like_per_viewer", "reported_revenue"):
        assert np.mean([row[metric] for row in new]) == pytest.approx(values(result)[metric])


async def test_a_spreadsheet_of_values_is_read(tmp_path):
    (file := tmp_path / "values.csv").write_bytes(b"\xef\xbb\xbfViewer ID;Revenue\r\n007;1.5\r\n\r\nviewer;-2\r\n")
    assert await read_values(file, "revenue", ReadingOptions()) == {"007": 1.5, "viewer": -2}


@pytest.mark.parametrize(
    ("text", "marks", "expected"),
    [
        ("viewer_id;revenue\n7;1234,5", [], 1234.5),
        ("viewer_id;revenue\n7;1.234\n8;0,5", [], 1234),
        ("viewer_id;revenue\n7;1,234", ["comma"], 1.234),
        ('viewer_id,revenue\n7,"1,234.5"', [], 1234.5),
        ("viewer_id,revenue\n7.0,1.234", [], 1.234),
    ],
)
async def test_a_value_is_read_with_its_columns_decimal_mark(tmp_path, text, marks, expected):
    (file := tmp_path / "values.csv").write_text(text)
    assert (await read_values(file, "revenue", ReadingOptions(decimal_mark=marks)))["7"] == expected


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b"b;1,500", "--decimal-mark"),
        (b"b;1.500", "--decimal-mark"),
        (b"b;a lot", "not a plain number"),
        (b"a;2", "comes twice"),
        (b"b;1e999", "between"),
        (b"\xe9;1", "not UTF-8"),
    ],
)
async def test_a_doubtful_value_is_refused_with_its_line(tmp_path, row, cause):
    (file := tmp_path / "values.csv").write_bytes(b"viewer_id;revenue\na;1\n" + row)
    with pytest.raises(Invalid, match=f"line 3: .*{cause}"):
        await read_values(file, "revenue", ReadingOptions())
