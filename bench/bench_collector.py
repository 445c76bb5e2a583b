"""What the collector holds on to, and what its store costs."""

from __future__ import annotations

import mmap
import os
import re
import time
from pathlib import Path

from figures import Figure, at_most
from process import run
from suite import MB, Rounds, Workloads, benchmark, in_cgroup, own_cgroup


def daemon_figure(key: str) -> float:
    status = run("opcontrol", "--session-dir=session", "--status").stdout
    return float(re.findall(rf"^{key}: ([\d.]+)", status, re.M)[0])


def anonymous_bytes(pid: str) -> int:
    """Leaves out the sample file, which grows with the number of distinct stacks."""
    status = Path("/proc", pid, "status").read_text()
    return int(re.findall(r"RssAnon:\s+(\d+)", status)[0]) << 10


@benchmark
def churn(workloads: Workloads) -> Rounds:
    """The daemon under 10,000 short processes, and then under 10,000 more."""
    count = max(1, int(10000 * workloads.scale))
    with own_cgroup() as (cgroup, _):
        storm = in_cgroup(cgroup, "sh", "-c", f"for i in $(seq {count}); do /bin/true; done")
        while True:
            run("opcontrol", "--session-dir=session", "--start", f"--cgroup={cgroup}")
            try:
                pid = Path("session/lock").read_text().strip()
                run(*storm)
                memory, seconds = anonymous_bytes(pid), daemon_figure("Collector CPU time")
                run(*storm)
                growth = anonymous_bytes(pid) - memory
                seconds = daemon_figure("Collector CPU time") - seconds
                unknown = daemon_figure("Samples in no known mapping")
            finally:
                run("opcontrol", "--session-dir=session", "--shutdown")
            yield [
                Figure("Growth over the second half, MB", growth / MB, target=at_most(1)),
                Figure("Samples in no known mapping", unknown, target=at_most(0, every_round=True)),
                Figure("CPU a process, us", seconds * 1e6 / count),
            ]


def seconds_to_dump(n_files: int, pages_in_each: int) -> float:
    """Creates and maps the files, dirties every page, and syncs."""
    size = pages_in_each * mmap.PAGESIZE
    started = time.perf_counter()
    files = [os.open(f"file{i}", os.O_RDWR | os.O_CREAT | os.O_EXCL) for i in range(n_files)]
    for file in files:
        os.posix_fallocate(file, 0, size)
        with mmap.mmap(file, size) as pages:
            pages.write(b"x" * size)
    for file in files:
        os.fdatasync(file)
    seconds = time.perf_counter() - started
    for i, file in enumerate(files):
        os.close(file)
        os.unlink(f"file{i}")
    return seconds


@benchmark
def store(_: Workloads) -> Rounds:
    """Creating and syncing the databases of 200 images: in one file, against a file for each."""
    while True:
        apart = seconds_to_dump(200, 2)
        yield [Figure("Time, ms", seconds_to_dump(1, 400) * 1e3, apart * 1e3)]
