"""What recording allocations costs."""

from __future__ import annotations

import json
import math
import os
import re
from pathlib import Path
from statistics import median

from figures import Figure, at_most, times_better
from process import run
from suite import MB, SESSION, Rounds, Workloads, benchmark, need, tree_bytes
from suite import compiled, cpu_seconds, peak_mb

NODE_BUFFERS = 500_000
CHURN_BLOCKS = 5_000_000
PLAIN_MALLOC = ("env", "PYTHONMALLOC=malloc", "PYTHONHASHSEED=0")
SAMPLING_PAIRS = 5


def blocks_recorded() -> int:
    report = run("opreport", "--allocators", "--format=json", "--threshold=100").stdout
    return int(json.loads(report)["heap"]["total"]["blocks"])


def added_seconds(title: str, *command: str) -> Figure:
    """The launchers' own work counts, and so does compressing the results."""
    alone = cpu_seconds(*PLAIN_MALLOC, *command)
    theirs = cpu_seconds(*PLAIN_MALLOC, "heaptrack", "-o", "peer", *command)
    ours = cpu_seconds(*PLAIN_MALLOC, "opmem", *command)
    return Figure(f"{title}: added CPU time, s", ours - alone, theirs - alone, times_better(3))


@benchmark
def allocations(workloads: Workloads) -> Rounds:
    """opmem against heaptrack, on churn.c and on CPython with PYTHONMALLOC=malloc."""
    need("heaptrack", "time")
    churn, count = compiled("churn"), math.ceil(CHURN_BLOCKS * workloads.scale)
    while True:
        figures = [added_seconds("churn.c", churn, str(count))]
        miscounted = abs(blocks_recorded() - count)
        figures += [added_seconds("CPython", *workloads.python(5))]
        sizes = []
        for blocks in (count // 20, count):
            memory_mb = peak_mb("opmem", churn, str(blocks))
            sizes.append((memory_mb, tree_bytes(SESSION / "samples" / "current") / MB))
        yield figures + [
            Figure("Blocks miscounted", miscounted, target=at_most(0, every_round=True)),
            Figure("More memory for 20 times the blocks, MB", sizes[1][0] - sizes[0][0],
                   target=at_most(1)),
            Figure("More disk, MB", sizes[1][1] - sizes[0][1], target=at_most(0.01)),
        ]


@benchmark
def allocations_jit(workloads: Workloads) -> Rounds:
    """opmem against heaptrack, on blocks that node's JIT code asks for."""
    need("heaptrack", "node")
    count = math.ceil(NODE_BUFFERS * workloads.scale)
    script = f"for (let i = 0; i < {count}; i++) Buffer.allocUnsafeSlow(5000)"
    while True:
        yield [added_seconds("node", "node", "-e", script)]


@benchmark
def allocations_sampled(workloads: Workloads) -> Rounds:
    """opmem --sample=512K on CPython. Two copies share one CPU, so that its moods hit both."""
    need("taskset")
    one_cpu = ("taskset", "-c", str(min(os.sched_getaffinity(0))))
    script = 'TIMEFORMAT="$0 %U %S"; time "$@"'
    both = 'bash -c "$0" alone "$@" & bash -c "$0" sampled opmem --sample=512K "$@"; wait'
    while True:
        slowdowns = []
        for _ in range(SAMPLING_PAIRS):
            log = run(*one_cpu, *PLAIN_MALLOC, "LC_ALL=C", "bash", "-c", both, script,
                      *workloads.python(10)).stderr
            seconds = {
                name: float(user) + float(system)
                for name, user, system in re.findall(r"^(alone|sampled) (\S+) (\S+)$", log, re.M)
            }
            slowdowns.append(100 * (seconds["sampled"] / seconds["alone"] - 1))
        yield [Figure("More CPU time, launcher included, %", median(slowdowns), target=at_most(5))]


@benchmark
def allocations_threads(workloads: Workloads) -> Rounds:
    """Two threads under opmem, against two processes, which share nothing. 2 would be serial."""
    churn, count = compiled("churn_threads"), math.ceil(CHURN_BLOCKS * workloads.scale)
    while True:
        apart = run("opmem", "sh", "-c", '"$0" 1 $1 & "$0" 1 $1; wait', churn, str(count))
        together = run("opmem", churn, "2", str(count))
        ratio = together.wall_seconds / apart.wall_seconds
        yield [Figure("Time of threads over that of processes", ratio, target=at_most(1.25))]


@benchmark
def allocations_pictures(workloads: Workloads) -> Rounds:
    """The timeline and the pictures of 10 million blocks."""
    need("time")
    churn, count = compiled("churn"), math.ceil(2 * CHURN_BLOCKS * workloads.scale)
    while True:
        seconds = cpu_seconds("opmem", "--timeline", churn, str(count))
        disk_bytes = tree_bytes(SESSION / "samples" / "current")
        figures = [
            Figure("Recording, CPU ns a block", 1e9 * seconds / count),
            Figure("Timeline, bytes a block", disk_bytes / count),
        ]
        for name, option in (("lifetimes.svg", "--lifetimes"), ("report.html", "--no-source")):
            outcome = run("opreport", option, "-o", name)
            figures += [
                Figure(f"{name}, s", outcome.wall_seconds),
                Figure(f"{name}, MB", Path(name).stat().st_size / MB),
                Figure(f"{name}, MB resident", outcome.peak_bytes_beyond_rings / MB),
            ]
        yield figures
