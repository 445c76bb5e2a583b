"""How long reports take."""

from __future__ import annotations

from typing import Sequence

from figures import Figure, times_better
from process import run
from suite import Rounds, Workloads, benchmark, need


def race(job: Sequence[str], ours: Sequence[str], theirs: Sequence[str], factor: float) -> Rounds:
    """Records `job` once with each tool, at 4 kHz without stacks, and times their reports."""
    need("perf", ours[0])
    run("perf", "record", "-F", "4000", *job)
    run("operf", "--no-callgraph", "-F", "4000", *job)
    while True:
        their_seconds = run(*theirs).wall_seconds
        yield [Figure("Time, s", run(*ours).wall_seconds, their_seconds, times_better(factor))]


@benchmark
def symbols(workloads: Workloads) -> Rounds:
    """opreport -l on nodejob.js, against perf report."""
    return race(workloads.node(), ["opreport", "-l"], ["perf", "report", "--stdio"], 4)


@benchmark
def source(workloads: Workloads) -> Rounds:
    """opannotate --source on pyjob.py, against perf report -s sym,srcline."""
    theirs = ["perf", "report", "--stdio", "-s", "sym,srcline"]
    return race(workloads.python(40), ["opannotate", "--source"], theirs, 40)
