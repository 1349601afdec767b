"""Scoring 100 rows with six models of 100 trees, at 31 and at 63 leaves, against `Booster.predict` and lleaves.

Each scores the same 30 viewers' real feature matrices in turn with one thread, up to the weighted sum, and is checked
to give the same scores. Loading and compiling are not counted. lleaves needs an older llvmlite than numba does, so it
runs in an environment and a process of its own.
"""

import json
import subprocess
import sys
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.costs import Costs, Side, compare, repeating, with_this_process
from benchmarks.lab import Lab
from benchmarks.models import Matrix, columns_of
from benchmarks.results import Result, cheaper, require
from benchmarks.stock import lleaves_child
from benchmarks.stock.boosters import StockScorer
from benchmarks.stock.child import Child, child
from ranker.scoring.scorer import Scorer
from ranker.version import Version, write_directory

TARGETS = {31: {"`Booster.predict`": 8, "lleaves": 2}, 63: {"`Booster.predict`": 1, "lleaves": 1}}


def measure(lab: Lab) -> Result:
    python = lab.once("lleaves", _install_lleaves)
    versions = {leaves: lab.version(leaves) for leaves in TARGETS}
    batches = {
        leaves: [
            np.ascontiguousarray(each[:, columns_of(list(version.manifest.features))]) for each in lab.sample.values
        ]
        for leaves, version in versions.items()
    }

    async def compare_all() -> dict[int, Costs]:
        async with AsyncExitStack() as stack:
            children = {}
            for leaves, version in versions.items():
                folder = lab.kept / f"models-{leaves}" / "lleaves"
                write_directory(version, folder)
                (folder / "weights.json").write_text(json.dumps(version.weights))
                np.savez(folder / "batches.npz", *batches[leaves])
                children[leaves] = await stack.enter_async_context(child(python, "-P", lleaves_child.__file__, folder))
            # Both compile at once, and both have finished before anything is measured.
            scores = {leaves: json.loads(await each.line()) for leaves, each in children.items()}
            return {
                each: await _compare(lab, each, versions[each], batches[each], children[each], scores[each])
                for each in TARGETS
            }

    costs = lab.run(compare_all())
    lines = [
        cheaper(
            f"Scoring 100 rows at {leaves} leaves", rival, costs[leaves]["ours"], costs[leaves][rival], "ms CPU", times
        )
        for leaves, rivals in TARGETS.items()
        for rival, times in rivals.items()
    ]
    rounds = {leaves: each.rounds for leaves, each in costs.items()}
    return Result(lines, figures={"cpu_ms": costs[31]["ours"], "rounds": rounds})


async def _compare(
    lab: Lab, leaves: int, version: Version, batches: list[Matrix], lleaves: Child, lleaves_scores: list[float]
) -> Costs:
    ours, stock, seconds = Scorer(version), StockScorer(version), lab.scale.round_seconds / 6
    grown = [tree["num_leaves"] for booster in stock.boosters for tree in booster.dump_model()["tree_info"]]
    require(grown == [leaves] * 6 * lab.scale.trees or lab.scale.pick(False, True), "the trees are not full size")
    expected = stock.score(np.concatenate(batches))
    require(np.allclose(ours.score(np.concatenate(batches)).total, expected), "our scores are not LightGBM's")
    require(np.allclose(lleaves_scores, expected), "lleaves' scores are not LightGBM's")

    def in_turn(scorer: Scorer | StockScorer, number: int) -> object:
        return scorer.score(batches[number % len(batches)])

    async def run_lleaves() -> int:
        return int(await lleaves.ask(seconds))

    sides = {
        "ours": Side(repeating(partial(in_turn, ours), seconds), with_this_process()),
        "`Booster.predict`": Side(repeating(partial(in_turn, stock), seconds), with_this_process()),
        "lleaves": Side(run_lleaves, (lleaves.pid,)),
    }
    return await compare(sides, lab.scale.rounds)


def _install_lleaves(folder: Path) -> Path:
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    python = folder / "bin" / "python"
    install = ["install", "--quiet", "--no-compile", "--disable-pip-version-check", "lleaves==1.3.0", "llvmlite<0.45"]
    subprocess.run([sys.executable, "-m", "pip", "--python", python, *install], check=True, stdout=sys.stderr)
    return python
