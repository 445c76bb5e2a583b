"""What profiling costs an interpreter."""

from __future__ import annotations

import math
import random
import shutil
from pathlib import Path
from statistics import median

from figures import Figure, at_most
from process import run, side_by_side
from suite import WORKLOADS, Rounds, Unavailable, Workloads, benchmark, need

EXAMPLES = WORKLOADS.parent.parent / "doc" / "examples"
TRIALS = 9
CALLS_PER_ROUND = 100_001


def slowdown_percent(lua: str, job: str, rounds: int, *options: str) -> float:
    """A few KB more or less in the heap move the time by 3%, so each trial has another heap."""
    pairs = []
    for _ in range(TRIALS):
        script = [str(WORKLOADS / "luajob.lua"), job, str(rounds), str(random.randrange(2000))]
        pairs.append(side_by_side([lua, *script], ["oplua", f"--lua={lua}", *options, *script]))
    return 100 * (median(float(ours.stdout) / float(plain.stdout) for plain, ours in pairs) - 1)


@benchmark
def lua_sampling(workloads: Workloads) -> Rounds:
    """A script's own CPU time under oplua, against the same interpreter without it."""
    need("lua5.1", "lua5.4", "taskset")
    rounds = math.ceil(60 * workloads.scale)
    while True:
        yield [
            Figure(f"Slowdown of {lua}, %", slowdown_percent(lua, "mixed", rounds),
                   target=at_most(3))
            for lua in ("lua5.1", "lua5.4")
        ] + [
            Figure("With --wall, helper thread included, %",
                   slowdown_percent("lua5.4", "mixed", rounds, "--wall")),
            Figure("With --calls, %", slowdown_percent("lua5.4", "mixed", rounds, "--calls")),
            Figure("With 10,000 coroutines in turn, %",
                   slowdown_percent("lua5.4", "coroutines", rounds)),
        ]


@benchmark
def vm_counter(workloads: Workloads) -> Rounds:
    """The example VM's tail calls, against a build with the counter compiled out."""
    need("cc", "oplua", "taskset")
    prefix = Path(shutil.which("oplua") or "").parent.parent
    library = next(prefix.glob("lib*/**/libopvm.so"), None)
    if not library:
        raise Unavailable("libopvm is not installed beside oplua")
    build = ["cc", "-O2", f"-I{prefix}/include", str(EXAMPLES / "tinyvm.c"), str(library),
             f"-Wl,-rpath,{library.parent}"]
    run(*build, "-o", "with")
    run(*build, "-o", "without", "-DOPVM_NO_COUNTER")
    rounds = math.ceil(50 * workloads.scale)
    job = ["--no-samples", str(EXAMPLES / "split.tvm"), str(rounds)]

    def added_ns(*command: str) -> float:
        pairs = [side_by_side(["./without", *job], [*command, *job]) for _ in range(TRIALS)]
        seconds = median(ours.cpu_seconds - none.cpu_seconds for none, ours in pairs)
        return 1e9 * seconds / (rounds * CALLS_PER_ROUND)

    while True:
        yield [
            Figure("Counting, ns a call", added_ns("./with", "-d", "data", "--calls"),
                   target=at_most(5)),
            Figure("Switched off, ns a call", added_ns("./with")),
        ]
