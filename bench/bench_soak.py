"""The daemon under process churn, for long enough to show a leak."""

from __future__ import annotations

import os
import re
import time
from pathlib import Path
from statistics import median
from typing import Callable

from bench_epochs import always_on, control
from figures import Figure, at_most
from process import CommandFailed, run
from suite import MB, WORKLOADS, Rounds, Workloads, in_cgroup, need, on_request, own_cgroup

PROCESSES_A_SECOND = 25
PROCESSES_A_BUILD = 10
READING_SECONDS = 5
FIRST_BUILD_ID = bytes(range(20))


def family(pid: str) -> list[Path]:
    """The daemon with its broker and its clerk, but without children that have ended."""
    own = Path("/proc", pid)
    if not (own / "exe").exists():
        return []
    children = [pid for path in own.glob("task/*/children") for pid in path.read_text().split()]
    return [own, *(process for child in children for process in family(child))]


def private_mb(process: Path) -> float:
    return int(re.findall(r"RssAnon:\s+(\d+)", (process / "status").read_text())[0]) / 1024


# What is read of each process, and by how much the sum may grow.
GAUGES: dict[str, tuple[Callable[[Path], float], float]] = {
    "Private memory, MB": (private_mb, 1),
    "Descriptors": (lambda process: len(os.listdir(process / "fd")), 4),
    "Mappings": (lambda process: (process / "maps").read_text().count("\n"), 4),
    "Threads": (lambda process: len(os.listdir(process / "task")), 0),
}


def rebuild(path: Path, original: bytes) -> None:
    """As a linker would: another file with another build ID, under the same name."""
    path.unlink(missing_ok=True)
    path.write_bytes(original.replace(FIRST_BUILD_ID, os.urandom(len(FIRST_BUILD_ID))))
    path.chmod(0o755)


def compile_visitor(*flags: str) -> bytes:
    build_id = f"-Wl,--build-id=0x{FIRST_BUILD_ID.hex()}"
    run("cc", "-O2", "-pthread", "-fPIC", build_id, *flags, str(WORKLOADS / "visitor.c"))
    return Path("a.out").read_bytes()


def churn(cgroup: Path, originals: dict[Path, bytes], seconds: float) -> int:
    """Returns the number of processes. A busy machine gets fewer."""
    command = in_cgroup(cgroup, *(f"./{path}" for path in originals))
    started, count = time.monotonic(), 0
    while time.monotonic() < started + seconds:
        if count % PROCESSES_A_BUILD == 0:
            for path, original in originals.items():
                rebuild(path, original)
        if os.waitpid(os.posix_spawnp(command[0], command, os.environ), 0)[1]:
            raise CommandFailed("the workload failed")
        count += 1
        time.sleep(max(0, started + count / PROCESSES_A_SECOND - time.monotonic()))
    return count


def flatness(title: str, readings: list[float], bound: float) -> list[Figure]:
    """The first sixth is for warming up. The second is compared with the last."""
    sixth = max(1, len(readings) // 6)
    early, late = median(readings[sixth:][:sixth]), median(readings[-sixth:])
    return [Figure(title, late), Figure(f"{title}: growth", late - early, target=at_most(bound))]


@on_request
def soak(workloads: Workloads) -> Rounds:
    """30 minutes, once, of new processes, threads, programs and libraries; only on request."""
    need("cc", "du")
    originals = {Path("visitor"): compile_visitor(), Path("library"): compile_visitor("-shared")}
    readings: dict[str, list[float]] = {title: [] for title in GAUGES}
    disk_mb, n_processes = [], 0
    settings = "--frequency=997", "--epoch=5s", "--keep=2m", "--separate=thread"
    with own_cgroup() as (cgroup, _), always_on(cgroup, *settings):
        for _reading in range(max(2, int(1800 * workloads.scale / READING_SECONDS))):
            n_processes += churn(cgroup, originals, READING_SECONDS - 1)
            control("--dump")
            # The files of processes that have ended stay open for up to a second.
            time.sleep(1)
            processes = family(Path("session/lock").read_text().strip())
            for title, (gauge, _bound) in GAUGES.items():
                readings[title].append(sum(map(gauge, processes)))
            # Files that expire meanwhile make du fail, and so this takes only its answer.
            disk_mb.append(int(run("sh", "-c", "du -sB1 session | cut -f1").stdout) / MB)
        counts = dict(re.findall(r"^ *([\w ]+): (\d+)$", control("--status"), re.M))
    figures = [Figure("Processes", n_processes), Figure("Samples", int(counts["Samples stored"]))]
    for title in "Samples dropped", "Samples in no known mapping":
        figures.append(Figure(title, int(counts[title]), target=at_most(0)))
    for title, (_gauge, bound) in GAUGES.items():
        figures += flatness(title, readings[title], bound)
    yield figures + flatness("Session directory, MB", disk_mb, 2)
