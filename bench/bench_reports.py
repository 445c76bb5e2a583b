"""How long reports take, with the files in the page cache. opscope's have no cache of their own."""

from __future__ import annotations

from statistics import median
from typing import Sequence

from figures import Figure, Target, times_better
from process import run
from suite import Rounds, Workloads, benchmark, need

# Ours are so short that one run is mostly noise.
TRIALS = 5
PERF_REPORT = ["perf", "report", "--stdio"]


def race(ours: Sequence[str], theirs: Sequence[str], target: Target) -> Rounds:
    run(*ours)
    while True:
        peer = run(*theirs)
        trials = [run(*ours) for _ in range(TRIALS)]
        yield [Figure("Time, s", median(t.wall_seconds for t in trials), peer.wall_seconds, target)]


def record_flat(job: Sequence[str]) -> None:
    need("perf")
    run("perf", "record", "-F", "4000", *job)
    run("operf", "--no-callgraph", "-F", "4000", *job)


@benchmark
def symbols(workloads: Workloads) -> Rounds:
    """opreport -l on nodejob.js, against perf report."""
    record_flat(workloads.node())
    return race(["opreport", "-l"], PERF_REPORT, times_better(8, aim=25))


@benchmark
def source(workloads: Workloads) -> Rounds:
    """opannotate --source on pyjob.py, against perf report -s sym,srcline."""
    record_flat(workloads.python(40))
    theirs = [*PERF_REPORT, "-s", "sym,srcline"]
    return race(["opannotate", "--source"], theirs, times_better(60, aim=200))


@benchmark
def tree(workloads: Workloads) -> Rounds:
    """The call tree with inlined frames on pyjob.py, against perf report."""
    need("perf")
    job = workloads.python(60)
    run("perf", "record", "-F", "997", "--call-graph", "dwarf", *job)
    run("operf", "-F", "997", *job)
    return race(["opreport", "--tree"], PERF_REPORT, times_better(15, aim=50))
