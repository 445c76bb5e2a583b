"""What exact tracing costs."""

from __future__ import annotations

from pathlib import Path

from figures import Figure, at_most, times_better
from process import run
from suite import MB, SESSION, WORKLOADS, Rounds, Workloads, benchmark, need, tree_bytes
from suite import cpu_seconds, peak_mb

FIB_32_CALLS = 7_049_155


def miscounted_calls() -> int:
    rows = [line.split() for line in run("opreport", "-ln").stdout.splitlines()]
    return abs(sum(int(row[0]) for row in rows if row[-1] == "fib") - FIB_32_CALLS)


@benchmark
def trace(workloads: Workloads) -> Rounds:
    """optrace on fib.c, against uftrace record. The counts need the full length."""
    need("cc", "time", "uftrace")
    run("cc", "-O1", "-g", "-finstrument-functions", "-o", "fib", str(WORKLOADS / "fib.c"))
    exact = at_most(0, every_round=True)
    while True:
        their_seconds = cpu_seconds("uftrace", "record", "./fib", "32")
        their_mb = tree_bytes(Path("uftrace.data")) / MB
        run("rm", "-rf", "uftrace.data")
        seconds = cpu_seconds("optrace", "./fib", "32")
        miscounted = miscounted_calls()
        timeline_seconds = cpu_seconds("optrace", "--timeline", "./fib", "32")
        timeline_mb = tree_bytes(SESSION / "samples" / "current") / MB
        # Both fill the timeline's largest chunks; the second makes 18 times the calls.
        plain, timed = ["optrace", "./fib"], ["optrace", "--timeline", "./fib"]
        growth = [peak_mb(*command, "35") - peak_mb(*command, "29") for command in (plain, timed)]
        yield [
            Figure(f"Calls of fib more or fewer than {FIB_32_CALLS:,}", miscounted, target=exact),
            Figure("CPU time, s", seconds, their_seconds, times_better(2)),
            Figure("CPU time with --timeline, s", timeline_seconds, their_seconds, times_better(2)),
            Figure("Timeline, MB", timeline_mb, their_mb, times_better(4)),
            Figure("More memory for 18 times the calls, MB", growth[0], target=at_most(1)),
            Figure("The same with --timeline, MB", growth[1], target=at_most(1)),
        ]
