"""Runs a command and measures it from outside."""

from __future__ import annotations

import os
import re
import select
import shlex
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

POLL_SECONDS = 0.01


class CommandFailed(Exception):
    pass


@dataclass(frozen=True)
class Outcome:
    """CPU time and memory are without those of a command that the process launched."""

    stdout: str
    stderr: str
    wall_seconds: float
    cpu_seconds: float
    peak_bytes_beyond_rings: int


def cpu_seconds_of(pid: int) -> float:
    """Reads the clock that clock_getcpuclockid() would give. It lasts until the wait."""
    return time.clock_gettime(~pid << 3 | 2)


class Process:
    """A context manager, which kills the command if it has not been finished."""

    def __init__(self, command: Sequence[str]) -> None:
        self._command = command
        self._stdout = tempfile.TemporaryFile("w+", errors="replace")
        self._stderr = tempfile.TemporaryFile("w+", errors="replace")
        self._peak_bytes = 0
        self._ring_bytes = 0
        self._assistants: dict[int, float] = {}
        self._started = time.perf_counter()
        self._child = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=self._stdout, stderr=self._stderr
        )
        self._exited = os.pidfd_open(self._child.pid)

    def __enter__(self) -> Process:
        return self

    def __exit__(self, *_: object) -> None:
        self._child.kill()
        self._child.wait()
        os.close(self._exited)
        self._stdout.close()
        self._stderr.close()

    @property
    def pid(self) -> int:
        return self._child.pid

    def _proc(self, name: str) -> str:
        try:
            return Path(f"/proc/{self._child.pid}/{name}").read_text(errors="replace")
        except OSError:
            return ""

    def cpu_seconds(self) -> float:
        self._note_assistants()
        return cpu_seconds_of(self._child.pid) + sum(self._assistants.values())

    def _note_assistants(self) -> None:
        """A collector that gives up root's rights leaves them with processes of its own."""
        for pid in map(int, self._proc(f"task/{self._child.pid}/children").split()):
            with suppress(OSError):
                if Path(f"/proc/{pid}/comm").read_bytes().startswith(b"opscope-"):
                    self._assistants[pid] = cpu_seconds_of(pid)

    def has_rings(self) -> bool:
        return "[perf_event]" in self._proc("maps")

    def _note_memory(self) -> None:
        peak = re.search(r"^VmHWM:\s*(\d+) kB", self._proc("status"), re.M)
        if not peak or int(peak[1]) * 1024 <= self._peak_bytes:
            return
        self._peak_bytes = int(peak[1]) * 1024
        # Some kernels count a ring's pages as resident, and some do not.
        rings = re.findall(r"\[perf_event\]\n(?:.*\n)*?Rss:\s*(\d+) kB", self._proc("smaps"))
        self._ring_bytes = sum(map(int, rings)) * 1024 or self._ring_bytes

    def has_exited(self, timeout_seconds: float) -> bool:
        self._note_memory()
        self._note_assistants()
        return bool(select.select([self._exited], [], [], timeout_seconds)[0])

    def signal(self, number: int) -> None:
        os.kill(self._child.pid, number)

    def finish(self, good_statuses: Sequence[int] = (0,)) -> Outcome:
        while not self.has_exited(POLL_SECONDS):
            pass
        wall_seconds = time.perf_counter() - self._started
        cpu_seconds = self.cpu_seconds()
        status = self._child.wait()
        self._stdout.seek(0)
        self._stderr.seek(0)
        stdout, stderr = self._stdout.read(), self._stderr.read()
        if status not in good_statuses:
            raise CommandFailed(f"{shlex.join(self._command)} ended with {status}:\n{stderr}")
        return Outcome(
            stdout, stderr, wall_seconds, cpu_seconds, self._peak_bytes - self._ring_bytes
        )


def run(*command: str) -> Outcome:
    with Process(command) as process:
        return process.finish()


def on_one_cpu() -> list[str]:
    """What goes before a command."""
    return ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]


def at_once(*commands: list[str]) -> list[Outcome]:
    with ExitStack() as stack:
        processes = [stack.enter_context(Process(command)) for command in commands]
        outcomes = [process.finish() for process in processes]
    return outcomes


def side_by_side(*commands: list[str]) -> list[Outcome]:
    """Runs them at once on one CPU, so that its changes of speed fall on all alike."""
    return at_once(*(on_one_cpu() + command for command in commands))
