"""The daemon that is always on: its cost, the size of its epochs, and reports on a week of them."""

from __future__ import annotations

import os
import random
import re
import shutil
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Iterator

from figures import Figure, at_most, times_better
from process import Process, run
from suite import MB, PERF_DATA, SESSION, Rounds, Workloads, benchmark, in_cgroup, need, own_cgroup
from suite import built_tool

CURRENT = Path("session/samples/current")
WEEK_MINUTES = 7 * 24 * 60
CPUS = len(os.sched_getaffinity(0))
SPAWNER = """import os, sys
for _ in range(int(sys.argv[1])):
    os.waitpid(os.posix_spawn("/bin/true", ["true"], {}), 0)"""


class Daemon:
    def __init__(self) -> None:
        self._pid = int(Path("session/lock").read_text())

    def cpu_seconds(self) -> float:
        """Of all its threads."""
        return time.clock_gettime(~self._pid << 3 | 2)

    def megabytes(self, key: str) -> float:
        status = Path(f"/proc/{self._pid}/status").read_text()
        return int(re.findall(rf"{key}:\s+(\d+)", status)[0]) / 1024


def control(*words: str) -> str:
    return run("opcontrol", "--session-dir=session", *words).stdout


@contextmanager
def always_on(cgroup: Path, *settings: str) -> Iterator[Daemon]:
    control("--start", f"--cgroup={cgroup}", "--frequency=19", "--epoch=60s", *settings)
    try:
        yield Daemon()
    finally:
        control("--shutdown")


def percent_of_machine(daemon: Daemon, seconds: float) -> float:
    before, started = daemon.cpu_seconds(), time.perf_counter()
    time.sleep(seconds)
    return 100 * (daemon.cpu_seconds() - before) / (time.perf_counter() - started) / CPUS


@benchmark
def always_on_cost(workloads: Workloads) -> Rounds:
    """CPython on every CPU for a minute, which has one sealing in it, after 10 s of warming up."""
    with own_cgroup() as (cgroup, _):
        while True:
            with always_on(cgroup) as daemon, ExitStack() as jobs:
                for _cpu in range(CPUS):
                    jobs.enter_context(Process(in_cgroup(cgroup, *workloads.python(10**7))))
                time.sleep(10 * workloads.scale)
                percent = percent_of_machine(daemon, 60 * workloads.scale)
                peak = daemon.megabytes("VmHWM")
            yield [
                Figure("CPU, % of the machine", percent, target=at_most(0.1)),
                Figure("Peak resident with the rings, MB", peak, target=at_most(64)),
            ]


def spawn(cgroup: Path, count: int) -> None:
    command = in_cgroup(cgroup, sys.executable, "-c", SPAWNER, str(max(1, count // CPUS)))
    with ExitStack() as jobs:
        for job in [jobs.enter_context(Process(command)) for _ in range(CPUS)]:
            job.finish()


@benchmark
def always_on_churn(workloads: Workloads) -> Rounds:
    """100,000 short processes, as fast as all CPUs can start them, after 10,000 to warm up."""
    count = int(100000 * workloads.scale)
    with own_cgroup() as (cgroup, _):
        while True:
            with always_on(cgroup) as daemon:
                spawn(cgroup, count // 10)
                memory, cpu = daemon.megabytes("RssAnon"), daemon.cpu_seconds()
                started = time.perf_counter()
                spawn(cgroup, count)
                cpu, seconds = daemon.cpu_seconds() - cpu, time.perf_counter() - started
                growth, peak = daemon.megabytes("RssAnon") - memory, daemon.megabytes("VmHWM")
                unknown = re.findall(r"no known mapping: (\d+)", control("--status"))[0]
            yield [
                Figure("Peak resident with the rings, MB", peak, target=at_most(64)),
                Figure("Growth, MB", growth, target=at_most(2)),
                Figure("Samples in no known mapping", int(unknown), target=at_most(0)),
                Figure("Processes a second", count / seconds),
                Figure("CPU a process, us", 1e6 * cpu / max(count, 1)),
                Figure("CPU, % of the machine", 100 * cpu / seconds / CPUS),
            ]


@benchmark
def epoch_size(workloads: Workloads) -> Rounds:
    """CPython in epochs of 10 s, against perf's compressed file, at 19 Hz and at 997 Hz."""
    need("perf")
    job = workloads.python(60)
    with own_cgroup() as (cgroup, _):
        while True:
            figures = []
            for hz in 19, 997:
                run("perf", "record", "-z", "--call-graph", "dwarf", "-F", str(hz), *job)
                shutil.rmtree("session/samples", ignore_errors=True)
                with always_on(cgroup, f"--frequency={hz}", "--epoch=10s"):
                    run(*in_cgroup(cgroup, *job))
                ours = sum(path.stat().st_size for path in CURRENT.iterdir())
                peer = PERF_DATA.stat().st_size
                figures.append(Figure(f"{hz} Hz, KB", ours / 1024, peer / 1024, times_better(4)))
            yield figures


def time_reports(directory: str, title: str) -> list[Figure]:
    def seconds(*words: str) -> float:
        return run("opreport", f"--session-dir={directory}", *words).wall_seconds

    minutes = len(list(Path("minutes/samples/current").iterdir()))
    start = int(time.time()) - 60 * random.randrange(min(60, minutes - 1), minutes)
    hour = f"since:@{start}", f"until:@{start + 3600}"
    return [
        Figure(f"{title}: -l on an hour, s", seconds("-l", *hour), target=at_most(0.2)),
        Figure(f"{title}: -c on an hour, s", seconds("-c", *hour), target=at_most(0.2)),
        Figure(f"{title}: -l on the week, s", seconds("-l"), target=at_most(3)),
        Figure(f"{title}: -c on the week, s", seconds("-c"), target=at_most(3)),
        Figure(f"{title}: --history, s", seconds("--history"), target=at_most(3)),
    ]


def wait_until_idle(daemon: Daemon) -> None:
    while percent_of_machine(daemon, 1) > 1:
        pass


@benchmark
def week(workloads: Workloads) -> Rounds:
    """A generated week of minutes with CPython's stacks, before and after the daemon merges it."""
    run("operf", "--frequency=4999", *workloads.python(40))
    segment = next((SESSION / "samples/current").iterdir())
    SESSION.rename("minutes")
    Path("minutes/samples/current").rename("minutes/samples/source")
    Path("minutes/samples/current").mkdir()
    run(
        built_tool("mkweek"),
        f"minutes/samples/source/{segment.name}",
        "minutes/samples/current",
        str(max(2, int(WEEK_MINUTES * workloads.scale))),
    )
    shutil.copytree("minutes/samples/current", CURRENT)
    with own_cgroup() as (cgroup, _), always_on(cgroup) as daemon:
        wait_until_idle(daemon)
        cpu, peak = daemon.cpu_seconds(), daemon.megabytes("VmHWM")
    size = sum(path.stat().st_size for path in CURRENT.iterdir())
    while True:
        yield [
            *time_reports("minutes", "Minutes"),
            *time_reports("session", "Merged"),
            Figure("Merged: size, MB", size / MB),
            Figure("Merging it all: CPU, s", cpu),
            Figure("Merging it all: peak resident, MB", peak, target=at_most(64)),
        ]
