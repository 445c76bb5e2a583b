"""Sampling without stacks."""

from __future__ import annotations

import math
import os
import re
import signal
import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Sequence

from figures import Figure, at_most
from process import POLL_SECONDS, Outcome, Process, run
from suite import MB, Rounds, Workloads, benchmark, in_cgroup, need, operf_counts, own_cgroup
from suite import perf_counts


def sample_counts(listing: str, pattern: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    for samples, symbol in re.findall(pattern, listing, re.M):
        counts[symbol] += int(samples)
    return counts


def standard_errors_apart(symbol: str, one: Counter[str], other: Counter[str]) -> float:
    """The two-proportion z-test."""
    n_one, n_other = sum(one.values()), sum(other.values())
    pooled = (one[symbol] + other[symbol]) / (n_one + n_other)
    error = math.sqrt(pooled * (1 - pooled) * (1 / n_one + 1 / n_other))
    return abs(one[symbol] / n_one - other[symbol] / n_other) / error


@benchmark
def agreement(workloads: Workloads) -> Rounds:
    """pyjob.py's top ten symbols, against perf report."""
    need("perf")
    # Both watch the same run, so that only sampling error lies between them.
    operf = ["operf", "--no-callgraph", "-F", "3989", *workloads.python(30)]
    name = Path(sys.executable).name[:15]
    while True:
        run("perf", "record", "-F", "4001", *operf)
        listing = run("perf", "report", "--stdio", "-c", name, "-F", "sample,sym").stdout
        theirs = sample_counts(listing, r"^ *(\d+) +\[.\] (\S+)")
        ours = sample_counts(run("opreport", "-l").stdout, r"^(\d+) .* (\S+)$")
        top = [symbol for symbol, _ in theirs.most_common() if not symbol.startswith("0x")][:10]
        gap = max(standard_errors_apart(symbol, ours, theirs) for symbol in top)
        yield [Figure("Widest gap in the top ten, standard errors", gap, target=at_most(3))]


def record_every_cpu(
    collector: Sequence[str], cgroup: Path, job: Sequence[str]
) -> tuple[Outcome, float]:
    """Runs `job` on each CPU. Also gives the collector's CPU time after its start-up."""
    with Process(collector) as process, ExitStack() as stack:
        while not process.has_rings() and not process.has_exited(POLL_SECONDS):
            pass
        # Each tool goes on to read /proc and the kernel's symbols.
        process.has_exited(1)
        started = process.cpu_seconds()
        jobs = [
            stack.enter_context(Process(in_cgroup(cgroup, "taskset", "-c", str(cpu), *job)))
            for cpu in os.sched_getaffinity(0)
        ]
        for running in jobs:
            while not running.has_exited(10 * POLL_SECONDS):
                process.has_exited(0)
            running.finish()
        process.signal(signal.SIGINT)
        outcome = process.finish(good_statuses=(0, -signal.SIGINT))
    return outcome, outcome.cpu_seconds - started


@benchmark
def flat(workloads: Workloads) -> Rounds:
    """pyjob.py on every CPU at 10 kHz, without stacks, against perf record."""
    need("perf", "taskset")
    job = workloads.python(30)
    with own_cgroup() as (cgroup, name):
        perf = ["perf", "record", "-a", "-F", "10000", "-e", "cpu-clock", "-G", name]
        operf = ["operf", "--system-wide", "--no-callgraph", "-F", "10000", f"--cgroup={cgroup}"]
        while True:
            theirs, their_seconds = record_every_cpu(perf, cgroup, job)
            their_us = 1e6 / perf_counts()["SAMPLE"]
            ours, our_seconds = record_every_cpu(operf, cgroup, job)
            counts = operf_counts()
            our_us = 1e6 / counts["Samples stored"]
            lost = counts["Samples received"] - counts["Samples stored"] - counts.get("idle", 0)
            skipped = counts["Times skipped by the kernel"]
            yield [
                Figure("Samples lost", lost, target=at_most(0, every_round=True)),
                Figure("Ticks that the kernel skipped, %", skipped * our_us / 1e4),
                Figure(
                    "CPU a sample, us", our_seconds * our_us, their_seconds * their_us, at_most(1)
                ),
                Figure(
                    "The same with start-up",
                    ours.cpu_seconds * our_us,
                    theirs.cpu_seconds * their_us,
                ),
                Figure(
                    "Resident beyond rings, MB",
                    ours.peak_bytes_beyond_rings / MB,
                    theirs.peak_bytes_beyond_rings / MB,
                    at_most(32),
                ),
            ]
