"""What a live view costs while it is left on."""

from __future__ import annotations

import os
import pty
import select
import signal
import subprocess
import time
from pathlib import Path

from figures import Figure, times_better
from process import CommandFailed
from suite import MB, Rounds, Workloads, benchmark, need

SETTLING_SECONDS = 3
WATCHING_SECONDS = 6


def family(pid: int) -> list[int]:
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *map(int, children)]


def cpu_seconds(pid: int) -> float:
    return sum(time.clock_gettime(~member << 3 | 2) for member in family(pid))


def private_bytes(pid: int) -> int:
    lines = [line for member in family(pid)
             for line in Path(f"/proc/{member}/status").read_text().splitlines()]
    return 1024 * sum(int(line.split()[1]) for line in lines if line.startswith("RssAnon:"))


def look(screen: int, seconds: float) -> None:
    end = time.monotonic() + seconds
    while select.select([screen], [], [], max(0, end - time.monotonic()))[0]:
        os.read(screen, 1 << 16)


def watch(*command: str) -> tuple[float, float]:
    """Gives the percentage of a CPU and the MB that it and its collector take, once settled."""
    screen, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "LINES": "40", "COLUMNS": "120"}
    with subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal,
                          env=environment) as viewer:
        try:
            look(screen, SETTLING_SECONDS)
            before = cpu_seconds(viewer.pid)
            look(screen, WATCHING_SECONDS)
            if viewer.poll() is not None:
                raise CommandFailed(f"{command[0]} ended with {viewer.returncode}")
            used = cpu_seconds(viewer.pid) - before
            return 100 * used / WATCHING_SECONDS, private_bytes(viewer.pid) / MB
        finally:
            viewer.send_signal(signal.SIGTERM)
            os.close(screen)
            os.close(terminal)


@benchmark
def live_view(workloads: Workloads) -> Rounds:
    """optop --pid on pyjob.py, against perf top --call-graph dwarf, both at 997 Hz."""
    need("perf", "optop")
    while True:
        with subprocess.Popen(workloads.python(1_000_000), stdout=subprocess.DEVNULL) as job:
            try:
                theirs = watch("perf", "top", "--stdio", "-d", "1", "-F", "997",
                               "--call-graph", "dwarf", "-p", str(job.pid))
                ours = watch("optop", "--pid", str(job.pid))
            finally:
                job.kill()
        yield [Figure("CPU, % of one", ours[0], theirs[0], times_better(2)),
               Figure("Private memory, MB", ours[1], theirs[1])]
