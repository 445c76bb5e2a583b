"""Waiting time."""

from __future__ import annotations

import os
import re

from figures import Figure, at_most
from process import Outcome, run
from suite import WORKLOADS, Rounds, Unavailable, Workloads, benchmark, need, operf_counts

WAITER = WORKLOADS.parent.parent / "tests" / "workloads" / "waiter.c"


def own_times(outcome: Outcome) -> dict[str, int]:
    return {name: int(ns) for name, ns in re.findall(r"^(\w+) (\d+)$", outcome.stdout, re.M)}


def widest_gap(truth: dict[str, int]) -> float:
    """In points, between what the workload measured and what the report says."""
    folded = run("opreport", "--format=folded", "event:WALL_TIME").stdout
    stacks = [line.rpartition(" ") for line in folded.splitlines()]
    gaps = [
        sum(int(ns) for frames, _, ns in stacks if name in frames.split(";")) - truth[name]
        for name in truth
    ]
    return 100 * max(abs(gap) for gap in gaps) / truth["main"]


@benchmark
def wall(workloads: Workloads) -> Rounds:
    """--wall on two threads that play ping-pong, against perf record on context switches."""
    need("perf", "cc", "taskset")
    if os.geteuid():
        raise Unavailable("stacks at switches need root")
    run("cc", "-O2", "-g", "-pthread", "-D_GNU_SOURCE", "-o", "waiter", str(WAITER))
    cpu = str(min(os.sched_getaffinity(0)))
    storm = ["taskset", "-c", cpu, "./waiter", "storm", str(round(50 * workloads.scale) or 1)]
    perf = ["perf", "record", "-e", "cs", "-c", "1", "--switch-events", "--call-graph", "dwarf"]
    while True:
        mix_gap = widest_gap(own_times(run("operf", "--wall", "./waiter", "mix", "20")))
        alone = own_times(run(*storm))["chatters"]
        theirs = run(*perf, *storm)
        ours = run("operf", "--wall", *storm)
        n_waits = operf_counts()["Waits"]
        yield [
            Figure("Widest gap on a 50/30/20 mix, points", mix_gap, target=at_most(3)),
            Figure("Widest gap in the storm, points", widest_gap(own_times(ours))),
            Figure(
                "Slowdown of a switch, us",
                (own_times(ours)["chatters"] - alone) / n_waits / 1e3,
                (own_times(theirs)["chatters"] - alone) / n_waits / 1e3,
            ),
            Figure(
                "Collector's CPU a switch, us",
                1e6 * ours.cpu_seconds / n_waits,
                1e6 * theirs.cpu_seconds / n_waits,
            ),
        ]
