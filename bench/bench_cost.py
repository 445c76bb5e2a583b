"""What sampling costs from end to end, against perf and against the kernel's own part."""

from __future__ import annotations

import os
import shutil
import signal
import sys
import time
from statistics import median
from typing import Sequence

from figures import Figure, at_most, times_better
from process import Process, at_once, cpu_seconds_of, on_one_cpu, run
from suite import SESSION, WORKLOADS, Rounds, Workloads, benchmark, compiled, need, operf_counts

HZ = 997
OPERF = ["operf", "-F", str(HZ)]
PERF = ["perf", "record", "-F", str(HZ), "--call-graph", "dwarf"]
SECONDS_TO_START = 3
START_TRIALS = 5
# Ten, and the fifth by which rounds differ.
GROWTH_BOUND = 12


@benchmark
def answer(workloads: Workloads) -> Rounds:
    """CPU time to record pyjob.py with stacks and print the call graph, against perf."""
    need("perf")
    job = workloads.python(60)
    run(*OPERF, "true")
    while True:
        theirs = run(*PERF, *job), run("perf", "report", "--stdio", "--no-inline")
        shutil.rmtree(SESSION)
        ours = run(*OPERF, *job), run("opreport", "-c")
        yield [
            Figure("Recording, CPU s", ours[0].cpu_seconds, theirs[0].cpu_seconds),
            Figure("Reporting, CPU s", ours[1].cpu_seconds, theirs[1].cpu_seconds),
            Figure(
                "Both",
                sum(step.cpu_seconds for step in ours),
                sum(step.cpu_seconds for step in theirs),
                times_better(5, aim=20),
            ),
        ]


def in_step(job: Sequence[str], *collectors: Sequence[str]) -> list[float]:
    """The number that the job prints last: alone, and under each of the collectors.

    The machine's speed changes by more than a collector costs. So the runs take turns on one CPU,
    and begin at the same moment, which replaces the word BEGIN.
    """
    begin = str(time.monotonic() + SECONDS_TO_START)
    pinned = [*on_one_cpu(), *(word.replace("BEGIN", begin) for word in job)]
    outcomes = at_once(*([*collector, *pinned] for collector in [[], *collectors]))
    return [float(outcome.stdout.split()[-1]) for outcome in outcomes]


def interrupt_us(gaps: str, *collectors: Sequence[str]) -> list[float]:
    """How long each sample keeps a program from running, under each of the collectors."""
    alone_ns, *sampled_ns = in_step([gaps, "BEGIN", "3"], *collectors)
    return [(taken_ns - alone_ns) / HZ / 1e3 for taken_ns in sampled_ns]


def steady_us(job: Sequence[str], seconds: float, *options: str) -> float:
    """The collector's CPU time a sample in the second half of the job's first `seconds`."""
    with Process(job) as target, Process([*OPERF, *options, "--pid", str(target.pid)]) as operf:
        marks = []
        for due in seconds / 2, seconds:
            while cpu_seconds_of(target.pid) < due and not target.has_exited(0):
                time.sleep(0.05)
            marks.append((operf.cpu_seconds(), cpu_seconds_of(target.pid)))
        operf.signal(signal.SIGINT)
        operf.finish(good_statuses=(0, -signal.SIGINT))
    share = (marks[1][0] - marks[0][0]) / (marks[1][1] - marks[0][1])
    return 1e6 * share * marks[1][1] / operf_counts()["Samples stored"]


@benchmark
def sample(workloads: Workloads) -> Rounds:
    """The collector's steady CPU time a sample of pyjob.py, against the kernel's for a sample."""
    gaps, job, seconds = compiled("gaps"), workloads.python(100_000), 12 * workloads.scale
    flat = [*OPERF, "--no-callgraph", "--session-dir=."]
    while True:
        stacks_us, flat_us = interrupt_us(gaps, OPERF, flat)
        yield [
            Figure("With stacks, us", steady_us(job, seconds), stacks_us, times_better(2, aim=5)),
            Figure(
                "Flat, us",
                steady_us(job, seconds, "--no-callgraph"),
                flat_us,
                times_better(20, aim=50),
            ),
        ]


@benchmark
def slowdown(workloads: Workloads) -> Rounds:
    """What sampling with stacks takes from the program, against perf record --call-graph dwarf."""
    need("perf", "taskset")
    gaps = compiled("gaps")
    _, script, rounds = workloads.python(20)
    timed = (
        "import runpy, sys, time; sys.argv.pop(0);"
        "time.sleep(max(0, BEGIN - time.monotonic())); start = time.process_time();"
        "runpy.run_path(sys.argv[0], run_name='__main__'); print(time.process_time() - start)"
    )
    job = [sys.executable, "-c", timed, script, rounds]
    os.environ["PYTHONHASHSEED"] = "0"
    while True:
        ours_us, their_us = interrupt_us(gaps, OPERF, PERF)
        alone, ours, theirs = in_step(job, OPERF, PERF)
        yield [
            Figure("Interrupted for each sample, us", ours_us, their_us, times_better(1)),
            Figure(
                "CPU time added to pyjob.py, %",
                100 * (ours / alone - 1),
                100 * (theirs / alone - 1),
                is_cost=False,
            ),
        ]


@benchmark
def start(_: Workloads) -> Rounds:
    """operf true, against perf record true."""
    need("perf")
    run("operf", "true")
    while True:
        theirs = run("perf", "record", "true").wall_seconds
        ours = median(run("operf", "true").wall_seconds for _ in range(START_TRIALS))
        yield [Figure("Time, s", ours, theirs, times_better(15, aim=50))]


# A job of crowd.c, and its usual size.
CROWDS = {"processes": 2000, "threads": 400, "mappings": 4000, "images": 200}


@benchmark
def collector_growth(workloads: Workloads) -> Rounds:
    """The collector's cost for ten times the processes, threads, mappings or images."""
    crowd = compiled("crowd", "-ldl")
    run("cc", "-O2", "-shared", "-fPIC", "-Wl,--build-id=0x" + "5a" * 20, "-o", "crowd.so",
        "-DLIBRARY", "-D_GNU_SOURCE", f"{WORKLOADS}/crowd.c")
    while True:
        figures = []
        for job, usual in CROWDS.items():
            outcomes = []
            for count in int(usual * workloads.scale), int(10 * usual * workloads.scale):
                shutil.rmtree(SESSION, ignore_errors=True)
                outcomes.append(run(*OPERF, crowd, job, str(count)))
            small, large = outcomes
            figures += [
                Figure(f"Ten times the {job}: CPU s", large.cpu_seconds),
                Figure("  over that of the usual number", large.cpu_seconds / small.cpu_seconds,
                       target=at_most(GROWTH_BOUND)),
                Figure("  the same for memory",
                       large.peak_bytes_beyond_rings / small.peak_bytes_beyond_rings,
                       target=at_most(GROWTH_BOUND)),
            ]
        yield figures
