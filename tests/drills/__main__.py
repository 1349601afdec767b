"""`make drills`: runs each drill, and prints what was lost, repeated and leaked. See docs/internals/drills.md."""

import argparse
import shutil
import sys
import tempfile
import traceback
from math import inf
from pathlib import Path
from time import monotonic

import uvloop

from feed_server.feeds.compiling import compile_loops
from tests.drills import cluster_faults, faults, loads
from tests.drills.deployment import as_on_many_machines, on_one_machine
from tests.drills.drill import run
from tests.drills.long_run import long_run

PLAN = {
    ("sqlite", "SQLite and one Redis", on_one_machine): [
        *(loads.posts_surge, faults.workers_killed, faults.server_killed, faults.ranker_killed),
        *(faults.redis_flushed, faults.redis_from_old_dump, faults.redis_frozen, faults.redis_out_of_memory),
        *(faults.disk_full, faults.clock_steps_back, loads.overload),
    ],
    ("clusters", "three Cassandra nodes, three Kafka brokers and Redis Cluster", as_on_many_machines): [
        *(cluster_faults.workers_rebalanced, cluster_faults.kafka_frozen, cluster_faults.kafka_leader_killed),
        *(faults.redis_primary_killed, faults.store_down, faults.server_killed, cluster_faults.cassandra_node_killed),
        long_run,
    ],
}
_ROW = "{:<22}{:>6}{:>10}{:>8}{:>11}{:>9}{:>11}{:>8}{:>9}{:>7}  {}"
_LONG_WAIT_SECONDS = 5
_BEGAN = monotonic()


def show(outcome):
    counts = map(len, vars(outcome.found).values())
    verdict, recovery = "ok" if outcome.passed else "FAILED", f"{outcome.recovery_seconds:.1f} s"
    done = (outcome.done[kind] for kind in ("writes", "events", "pages"))
    print(_ROW.format(outcome.name, *counts, recovery, *done, verdict))
    for claim, held in outcome.also.items():
        print(f"    {claim}{'' if held else '  <- FAILED'}")
    for ailment, seconds in outcome.waits.most_common():
        if seconds >= _LONG_WAIT_SECONDS:
            print(f"    (waited {seconds:.0f} s in all: {ailment})")
    for kind, findings in vars(outcome.found).items():
        for finding in findings[:5]:
            print(f"    {kind}: {finding}")


def say(news):
    print(f"    ({news} after {monotonic() - _BEGAN:.0f} s)")


def run_all(title, deploy, drills, folder, options):
    """Returns whether all passed."""
    print(f"\nOn {title}")
    findings = ("Lost", "Repeated", "Leaked", "Half done", "Unequal")
    print(_ROW.format("Drill", *findings, "Recovered", "Writes", "Events", "Pages", ""))
    with deploy(folder, options.patience) as deployment:
        say("set up")
        # Each process would otherwise do these by itself: the first as it starts, the second in the middle of a drill.
        compile_loops()
        deployment.command("features", "register")
        if loads.posts_surge in drills:
            loads.import_crowd(deployment)
        deployment.start()
        say("serving")
        passed = True
        for fault in drills:
            try:
                if fault is long_run:
                    outcome = uvloop.run(
                        long_run(deployment, options.operations, options.seed, _BEGAN + 60 * options.minutes)
                    )
                else:
                    outcome = uvloop.run(run(fault, deployment, options.slower, is_last=fault is drills[-1]))
            except Exception:
                print(f"{fault.__name__} did not finish, so the drills after it were not run\n{traceback.format_exc()}")
                return False
            show(outcome)
            say("audited")
            passed &= outcome.passed
    return passed


def main():
    names = {fault.__name__ for drills in PLAN.values() for fault in drills}
    parser = argparse.ArgumentParser("make drills DRILLS=", description="Breaks real processes under traffic.")
    parser.add_argument("drills", nargs="*", help=f"by default all but long_run: {', '.join(sorted(names))}")
    parser.add_argument("--on", choices=("sqlite", "clusters"), help="leaves out the other deployment")
    parser.add_argument("--patience", type=int, default=1, help="multiplies the deadlines, for a busy machine")
    parser.add_argument("--slower", type=int, default=1, help="divides the steady traffic, likewise")
    parser.add_argument("--operations", type=int, default=1_000_000, help="how many long_run checks")
    parser.add_argument("--minutes", type=float, default=inf, help="after which long_run stops, and audits what it has")
    parser.add_argument("--seed", type=int, default=1, help="of long_run's faults and traffic")
    options = parser.parse_args()
    if unknown := set(options.drills) - names:
        parser.error(f"no such drill: {min(unknown)}")
    wanted = options.drills or names - {"long_run"}
    plan = {
        (title, deploy): chosen
        for (name, title, deploy), drills in PLAN.items()
        if options.on in (None, name) and (chosen := [fault for fault in drills if fault.__name__ in wanted])
    }
    if not plan:
        parser.error(f"none of those drills runs on {options.on}")
    sys.stdout.reconfigure(line_buffering=True)
    root, passed = Path(tempfile.mkdtemp(prefix="drills-")), True
    for (title, deploy), drills in plan.items():
        (folder := root / deploy.__name__).mkdir()
        passed &= run_all(title, deploy, drills, folder, options)
    if not passed:
        sys.exit(f"\nSome drills failed. The processes' logs are in {root}")
    shutil.rmtree(root)
    print("\nEvery drill passed.")


if __name__ == "__main__":
    main()
