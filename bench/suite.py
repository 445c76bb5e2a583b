"""What benchmarks share.

To add one, write a generator in a file named bench_TOPIC.py and mark it with @benchmark. It starts
in an empty directory, does its set-up, and then yields the same list of figures once a round, for
as long as it is asked. In each round it runs the peer and then opscope.
"""

from __future__ import annotations

import math
import os
import re
import resource
import shutil
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Generator, Iterator

from figures import Figure
from process import run

WORKLOADS = Path(__file__).resolve().parent / "workloads"
MB = 1 << 20

# Where perf and operf record unless they are told otherwise.
PERF_DATA = Path("perf.data")
SESSION = Path("oprofile_data")


class Unavailable(Exception):
    """This machine cannot run the benchmark, for the reason given."""


@dataclass(frozen=True)
class Workloads:
    """Commands, with their length multiplied by `scale`."""

    scale: float

    def python(self, rounds: int) -> list[str]:
        return [sys.executable, str(WORKLOADS / "pyjob.py"), str(math.ceil(rounds * self.scale))]

    def node(self) -> list[str]:
        need("node")
        return ["node", str(WORKLOADS / "nodejob.js")]


Rounds = Generator[list[Figure], None, None]
Benchmark = Callable[[Workloads], Rounds]

BENCHMARKS: dict[str, Benchmark] = {}
ONLY_ON_REQUEST: set[Benchmark] = set()


def benchmark(function: Benchmark) -> Benchmark:
    BENCHMARKS[function.__name__.replace("_", "-")] = function
    return function


def on_request(function: Benchmark) -> Benchmark:
    """Marks a benchmark that takes too long to run unless it is named."""
    ONLY_ON_REQUEST.add(function)
    return benchmark(function)


def need(*commands: str) -> None:
    for command in commands:
        if not shutil.which(command):
            raise Unavailable(f"{command} is not installed")


def compiled(name: str, *flags: str) -> str:
    """Builds a C workload in the present directory."""
    need("cc")
    run("cc", "-O2", "-g", "-pthread", "-D_GNU_SOURCE", "-o", name, f"{WORKLOADS}/{name}.c", *flags)
    return f"./{name}"


def built_tool(name: str) -> str:
    """A program of bench/, which is not installed."""
    path = Path(os.environ.get("OPSCOPE_BUILD", ""), "bench", name)
    if not path.is_absolute() or not path.exists():
        raise Unavailable(f"bench/{name} is missing; run this through \"make bench\"")
    return str(path)


@contextmanager
def own_cgroup() -> Iterator[tuple[Path, str]]:
    """Gives its directory and its name, in the hierarchy that perf events use."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    roots = [m[1] for m in mounts if m[2] == "cgroup" and "perf_event" in m[3].split(",")]
    roots += [m[1] for m in mounts if m[2] == "cgroup2"]
    name = f"opscope-bench-{os.getpid()}"
    try:
        directory = Path(roots[0], name)
        directory.mkdir()
    except (IndexError, OSError) as error:
        raise Unavailable("it needs a cgroup of its own, which root can make") from error
    try:
        yield directory, name
    finally:
        directory.rmdir()


def in_cgroup(cgroup: Path, *command: str) -> list[str]:
    return ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', str(cgroup), *command]


def cpu_seconds(*command: str) -> float:
    """Of the command and of all its children."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run(*command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def peak_mb(*command: str) -> float:
    """Of the command or of its largest child. One that we fork would start with our own size."""
    run("rm", "-rf", str(SESSION))
    run("time", "-f", "%M", "-o", "peak", *command)
    return int(Path("peak").read_text()) / 1024


def tree_bytes(top: Path) -> int:
    return sum(path.stat().st_size for path in top.rglob("*") if path.is_file())


def operf_counts() -> dict[str, int]:
    """The totals with which operf ends its log."""
    log = (SESSION / "samples" / "operf.log").read_text().rpartition("operf started")[2]
    return {key: int(value) for key, value in re.findall(r"^ *([\w ]+): (\d+)$", log, re.M)}


def perf_counts() -> dict[str, int]:
    """The number of records of each type in perf's file, such as SAMPLE."""
    stats = run("perf", "report", "--stats").stdout
    return {key: int(value) for key, value in re.findall(r"(\w+) events: +(\d+)", stats)[::-1]}
