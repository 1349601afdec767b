"""An experiment that release 0.1.0 began holds a position in a history that has since become a log and an archive."""

import pytest

from feed_server.app.core import open_core
from feed_server.app.settings import Settings
from feed_server.experiments.report import read_report
from feed_storage.records.clock import system_clock
from ranker.registry.ledger import Ledger
from tests.archives import archive_all, archiver_of
from tests.feed_server.experiments.world import World
from tests.waiting import PATIENT


async def test_an_experiment_reports_what_it_did_before_the_upgrade_and_goes_on(old_data):
    async with open_core(Settings(data_dir=old_data, **PATIENT)) as core:
        world = World(core)
        world.now, experiment = system_clock(), await world.records.get("trial")

        async def reported(metric):
            report = await read_report(world.sources, Ledger(core.store.documents, core.clock), experiment, 1)
            return [next(each.value for each in result.metrics if each.name == metric) for result in report.variants]

        assert experiment.feed == "home"
        # As the release itself reports it.
        assert await reported("latency_ms") == pytest.approx([12.1485, 33.553])
        assert await reported("click_per_viewer") == [0, 0]
        await world.act({viewer: ["click"] for viewer in ("fan", "friend", "author")})
        assert sum(clicks := await reported("click_per_viewer")) >= 1
        await archive_all(core.history, archiver_of(core.history, core.clock))
        assert await reported("click_per_viewer") == clicks
