"""How the cost of reports grows with a session, which bench/mkmaze generates."""

from __future__ import annotations

import math
import shutil
import time
from dataclasses import dataclass, replace
from pathlib import Path

from figures import Figure, at_most
from process import run
from suite import Rounds, Workloads, benchmark, built_tool, cpu_seconds, need

GROWTH = 10
REPORTS = ["-l", "-c", "--tree", *(f"--format={f}" for f in ("folded", "pprof", "svg", "html"))]


@dataclass(frozen=True)
class Shape:
    samples: int = 200_000
    stacks: int = 20_000
    processes: int = 20
    threads: int = 4  # In each process.
    images: int = 10
    symbols: int = 1000  # In each image.
    depth: int = 20
    callees: int = 4


def libraries(shape: Shape) -> list[str]:
    """Each has its own build ID, and C++ functions of the size that mkmaze expects."""
    stem = Path(f"code{shape.symbols}").absolute()
    names = (f"_ZN4maze4RoomILi{n}EE5enterERKSt6vectorIiSaIiEE" for n in range(shape.symbols))
    source = "".join(f".type {n},%function\n{n}: .skip 64\n.size {n},64\n" for n in names)
    if not stem.with_suffix(".o").exists():
        stem.with_suffix(".s").write_text(source)
        run("as", "-o", f"{stem}.o", f"{stem}.s")
    paths = [f"{stem}-{n}.so" for n in range(shape.images)]
    for n, path in enumerate(paths):
        if not Path(path).exists():
            run("ld", "-shared", f"--build-id=0x{shape.symbols:020x}{n:020x}", "-o", path,
                f"{stem}.o")
    return paths


def generate(name: str, shape: Shape, form: str = "sealed") -> None:
    shutil.rmtree(name, ignore_errors=True)
    session = Path(name, "samples/current")
    session.mkdir(parents=True)
    sizes = shape.samples, shape.stacks, shape.depth, shape.callees, shape.processes, shape.threads
    run(built_tool("mkmaze"), str(session), form, *map(str, sizes),
        *libraries(shape))


@dataclass(frozen=True)
class Cost:
    wall_seconds: float
    cpu_seconds: float
    megabytes: float


def cost(session: str, report: str) -> Cost:
    command = "opreport", f"--session-dir={session}", "--merge=tgid", report, "-o", "/dev/null"
    started = time.perf_counter()
    cpu = cpu_seconds("time", "-f", "%M", "-o", "peak", *command)
    return Cost(time.perf_counter() - started, cpu, int(Path("peak").read_text()) / 1024)


@benchmark
def report_growth(workloads: Workloads) -> Rounds:
    """Reports on ten times the samples, stacks, processes, threads, images or symbols."""
    need("as", "ld", "time")
    stacks = math.ceil(Shape.stacks * workloads.scale)
    usual = Shape(samples=GROWTH * stacks, stacks=stacks)
    dimensions = "samples", "stacks", "processes", "threads", "images", "symbols"
    generate("usual", usual)
    for name in dimensions:
        generate(name, replace(usual, **{name: GROWTH * getattr(usual, name)}))
    while True:
        figures = []
        for report in REPORTS:
            small = cost("usual", report)
            figures.append(Figure(f"{report}: the usual session, CPU s", small.cpu_seconds))
            for name in dimensions:
                large = cost(name, report)
                figures += [
                    Figure(f"  ten times the {name}: times the CPU",
                           large.cpu_seconds / small.cpu_seconds, target=at_most(GROWTH)),
                    Figure("    times the memory", large.megabytes / small.megabytes,
                           target=at_most(GROWTH)),
                ]
        yield figures


@benchmark
def million_stacks(workloads: Workloads) -> Rounds:
    """10 million samples in 1 million random stacks, 10 to 30 deep, over 5,000 functions."""
    need("as", "ld", "time")
    stacks = math.ceil(1_000_000 * workloads.scale)
    shape = Shape(10 * stacks, stacks, processes=1, threads=1, images=1, symbols=5000)
    generate("Sealed", shape)
    generate("Live", shape, "live")
    while True:
        figures = []
        for session in "Sealed", "Live":
            flat, graph = cost(session, "-l"), cost(session, "-c")
            figures += [
                Figure(f"{session}: -l, s", flat.wall_seconds, target=at_most(0.3)),
                Figure(f"{session}: -c, s", graph.wall_seconds, target=at_most(2)),
                Figure(f"{session}: -c, MB", graph.megabytes, target=at_most(500)),
            ]
        yield figures
