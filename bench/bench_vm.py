"""What profiling costs an interpreter."""

from __future__ import annotations

import math
import shutil
from pathlib import Path
from statistics import median

from figures import Figure, at_most
from process import run
from suite import WORKLOADS, Rounds, Unavailable, Workloads, benchmark, need

EXAMPLES = WORKLOADS.parent.parent / "doc" / "examples"
PAIRS = 7
CALLS_PER_ROUND = 100_001


def slowdown_percent(lua: str, job: str, rounds: int, *options: str) -> float:
    """The median over short runs in turn, so that drift falls on both alike."""
    script = [str(WORKLOADS / "luajob.lua"), job, str(rounds)]
    ratios = []
    for _ in range(PAIRS):
        plain = float(run(lua, *script).stdout)
        ratios.append(float(run("oplua", f"--lua={lua}", *options, *script).stdout) / plain)
    return 100 * (median(ratios) - 1)


@benchmark
def lua_sampling(workloads: Workloads) -> Rounds:
    """A script's own CPU time under oplua, against the same interpreter without it."""
    need("lua5.1", "lua5.4")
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
    need("cc", "oplua")
    prefix = Path(shutil.which("oplua") or "").parent.parent
    library = next(prefix.glob("lib*/**/libopvm.so"), None)
    if not library:
        raise Unavailable("libopvm is not installed beside oplua")
    build = ["cc", "-O2", f"-I{prefix}/include", str(EXAMPLES / "tinyvm.c"), str(library),
             f"-Wl,-rpath,{library.parent}"]
    run(*build, "-o", "with")
    run(*build, "-o", "without", "-DOPVM_NO_COUNTER")
    rounds = math.ceil(100 * workloads.scale)

    def call_ns(*command: str) -> float:
        outcome = run(*command, "--no-samples", str(EXAMPLES / "split.tvm"), str(rounds))
        return 1e9 * outcome.cpu_seconds / (rounds * CALLS_PER_ROUND)

    while True:
        trials = [
            (call_ns("./without"), call_ns("./with"), call_ns("./with", "-d", "data", "--calls"))
            for _ in range(PAIRS)
        ]
        yield [
            Figure("Counting, ns a call", median(on - none for none, _, on in trials),
                   target=at_most(5)),
            Figure("Switched off, ns a call", median(off - none for none, off, _ in trials)),
        ]
