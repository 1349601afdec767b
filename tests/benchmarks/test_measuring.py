"""The benchmarks' own arithmetic: who is charged, and what counts as reached."""

import sys
import time
from contextlib import closing
from xml.etree import ElementTree

import pytest

from benchmarks.costs import Side, compare, family
from benchmarks.crowds import add_followers
from benchmarks.plot import latency_plot
from benchmarks.results import Mismatch, Result, cheaper, markdown, save, saved_figures, within
from benchmarks.stock.child import child
from feed_storage.store.sqlite import SqliteStore
from feed_tools.simulation.load_steps import Step

BURNER = """
import sys, time
print("ready", flush=True)
for line in sys.stdin:
    end = time.process_time() + float(line)
    while time.process_time() < end: pass
    print("done", flush=True)
"""


async def test_a_side_is_charged_for_its_processes_children_and_not_for_the_client():
    async with child("/bin/sh", "-c", '"$0" -c "$1"; exit', sys.executable, BURNER) as shell:
        await shell.line()

        async def run():
            await shell.ask(0.1)
            end = time.process_time() + 0.1
            while time.process_time() < end:
                pass
            return 2

        costs = await compare({"burner": Side(run, family(shell.pid), prepare=lambda: shell.ask(0.1))}, rounds=1)
    assert costs["burner"] == pytest.approx(50, abs=15)


def test_a_row_is_reached_only_at_its_target_and_never_if_it_failed():
    lines = [cheaper("a", "b", 1, theirs, "ms", 8) for theirs in (8, 7.9)]
    lines += [within("a", "b", ours, 1, "ms", 1.5) for ours in (1.5, 1.6)]
    shown = markdown({"sound": Result(lines), "degraded": Result(lines[:1], failure="a page fell back")})
    rows = [row.split() for row in shown.splitlines() if row.startswith("| a ")]
    assert [row[-2] for row in rows] == ["yes", "no", "yes", "no", "FAILED"]
    assert "a page fell back" in shown


def test_figures_are_not_taken_from_a_run_that_failed_or_never_was(tmp_path):
    save(tmp_path, "sound", Result(figures={"cpu_ms": 2}), "")
    save(tmp_path, "failed", Result(figures={"cpu_ms": 1}, failure="a page fell back"), "")
    assert saved_figures(tmp_path, "sound") == {"cpu_ms": 2}
    for name in ("failed", "absent"):
        with pytest.raises(Mismatch, match=name):
            saved_figures(tmp_path, name)


def test_the_plot_puts_a_busier_slower_step_further_right_and_higher():
    steps = [Step(rate, 1, [latency], pages=rate) for rate, latency in ((10, 0.01), (90, 0.5))]
    for step in steps:
        step.calls["first_page"] = step.pages
    met, missed = (each.attrib for each in ElementTree.fromstring(latency_plot({"A & B": steps})).findall("{*}circle"))
    assert int(met["cx"]) < int(missed["cx"])
    assert int(met["cy"]) > int(missed["cy"])
    assert (met["fill"] == "white", missed["fill"] == "white") == (False, True)


async def test_followers_that_are_written_in_bulk_are_read_as_followers(tmp_path):
    followers = await add_followers(tmp_path, "author", 3)
    with closing(SqliteStore(tmp_path)) as store:
        author = (await store.accounts.numbers(["author"]))["author"]
        assert (await store.ties.followers(author, 0, 10)).tolist() == list(followers)
        assert (await store.ties.graph(followers[0])).following.tolist() == [author]
