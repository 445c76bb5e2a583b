"""Whole-system work: many short processes, a very large program, and very many CPUs."""

from __future__ import annotations

import os
import re
import shutil
import signal
from pathlib import Path
from typing import Sequence

from figures import Figure, at_least, at_most
from process import POLL_SECONDS, Outcome, Process, run
from suite import MB, PERF_DATA, SESSION, WORKLOADS, Rounds, Workloads, benchmark, built_tool
from suite import in_cgroup, need, operf_counts, own_cgroup, tree_bytes

HZ = 997
REPLAYED_CPUS = 256


def record(collector: Sequence[str], job: Sequence[str]) -> Outcome:
    with Process(collector) as process:
        while not process.has_rings() and not process.has_exited(POLL_SECONDS):
            pass
        # Each tool goes on to read /proc and the kernel's symbols.
        process.has_exited(1)
        with Process(job) as running:
            while not running.has_exited(10 * POLL_SECONDS):
                process.has_exited(0)
            running.finish()
        process.signal(signal.SIGINT)
        return process.finish(good_statuses=(0, -signal.SIGINT))


def race(job: Sequence[str]) -> Rounds:
    """Records with stacks on every CPU, narrowed to the job's cgroup, and reports."""
    need("perf")
    report = ["perf", "report", "--stdio", "--no-inline"]
    with own_cgroup() as (cgroup, name):
        perf = ["perf", "record", "-a", f"-F{HZ}", "--call-graph=dwarf", "-ecpu-clock", "-G", name]
        operf = ["operf", "--system-wide", f"-F{HZ}", f"--cgroup={cgroup}"]
        while True:
            shutil.rmtree(SESSION, ignore_errors=True)
            theirs = record(perf, in_cgroup(cgroup, *job))
            their_flat, their_graph = run(*report, "--no-children", "-gnone"), run(*report)
            ours = record(operf, in_cgroup(cgroup, *job))
            counts = operf_counts()
            lost = counts["Samples received"] - counts["Samples stored"] - counts.get("idle", 0)
            flat, graph, tree = (run("opreport", view) for view in ("-l", "-c", "--tree"))
            complete = float(re.findall(r"([\d.]+)% of \d+ stacks", graph.stderr)[0])
            yield [
                Figure("Samples", counts["Samples stored"]),
                Figure("Samples lost", lost, target=at_most(0, every_round=True)),
                Figure("Complete stacks, %", complete),
                Figure("Recording, CPU s", ours.cpu_seconds, theirs.cpu_seconds),
                Figure(
                    "Resident beyond rings, MB",
                    ours.peak_bytes_beyond_rings / MB,
                    theirs.peak_bytes_beyond_rings / MB,
                ),
                Figure("On disk, MB", tree_bytes(SESSION) / MB, PERF_DATA.stat().st_size / MB),
                Figure("By symbol, s", flat.wall_seconds, their_flat.wall_seconds),
                Figure("Call graph, s", graph.wall_seconds, their_graph.wall_seconds),
                Figure("Tree with inlined frames (perf's has none), s", tree.wall_seconds,
                       their_graph.wall_seconds),
            ]


@benchmark
def system_build(workloads: Workloads) -> Rounds:
    """make -j on 600 small C files, which takes 2,400 processes, against perf record -a."""
    need("make", "cc")
    units = [f"unit{i}.o" for i in range(int(600 * workloads.scale) or 1)]
    Path("Makefile").write_text(
        f"all: {' '.join(units)}\nunit%.o:\n\tcc -O1 -c -o $@ '{WORKLOADS}/fib.c' && :\n"
    )
    return race(["make", "-rsB", f"-j{2 * len(os.sched_getaffinity(0))}"])


@benchmark
def system_clang(workloads: Workloads) -> Rounds:
    """clang++ -O2 on the standard library's templates on every CPU, against perf record -a."""
    need("make", "clang++")
    units = [f"unit{i}.o" for i in range(int(4 * workloads.scale) or 1)]
    Path("Makefile").write_text(
        f"all: {' '.join(units)}\nunit%.o:\n\tclang++ -O2 -g -c -o $@ '{WORKLOADS}/templates.cc'\n"
    )
    return race(["make", "-rsB", f"-j{len(os.sched_getaffinity(0))}"])


def replay_figures(title: str, n_samples: int, job: Sequence[str]) -> list[Figure]:
    for directory in "one", "many":
        shutil.rmtree(directory, ignore_errors=True)
    text = run(built_tool("replay"), str(REPLAYED_CPUS), str(n_samples), *job).stdout
    found = re.findall(r"(\w+): (\d+) samples in (\d+) ns, with (\d+) ns", text)
    rate = {name: 1e6 * int(count) / int(ns) for name, count, ns, _ in found}
    busy = {name: int(cpu_ns) / int(ns) for name, _, ns, cpu_ns in found}
    needed = REPLAYED_CPUS * HZ / 1e3
    return [
        Figure(f"{title}: one thread, 1,000 samples/s", rate["one"]),
        Figure("  as many as it likes", rate["many"], target=at_least(round(needed))),
        Figure("  CPUs busy meanwhile", busy["many"]),
    ]


@benchmark
def replay(workloads: Workloads) -> Rounds:
    """Recorded rings, played to the collector as 256 CPUs at 997 Hz with stacks."""
    need("clang++")
    n_samples = int(4 * HZ * workloads.scale)
    clang = ["clang++", "-O2", "-g", "-c", str(WORKLOADS / "templates.cc")]
    build = ["sh", "-c", 'for i in $(seq 50); do cc -O1 -c "$0"; done', str(WORKLOADS / "fib.c")]
    while True:
        yield [
            *replay_figures("CPython", n_samples, workloads.python(30)),
            *replay_figures("clang", n_samples, clang),
            *replay_figures("A C build", n_samples, build),
        ]
