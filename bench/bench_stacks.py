"""Sampling with call stacks."""

from __future__ import annotations

import os
import re
import shutil
from collections import Counter
from pathlib import Path

from figures import Figure, at_least, at_most, times_better
from process import Outcome, run
from suite import MB, PERF_DATA, SESSION, Rounds, Workloads, benchmark, need, tree_bytes

# User frames, from the root to the leaf.
Stacks = Counter[tuple[str, ...]]

N_COMMON = 20


def perf_stacks() -> tuple[Stacks, set[str]]:
    """Also gives the names of the interpreter's own functions."""
    script = run("perf", "script", "--no-inline", "-F", "ip,sym,dso").stdout
    stacks: Stacks = Counter()
    interpreter = set()
    for sample in script.strip().split("\n\n"):
        frames = re.findall(r"^\s*(\w+) (.*) \((.*)\)$", sample, re.M)
        user = [(name, image) for address, name, image in frames if int(address, 16) < 1 << 63]
        stacks[tuple(name for name, _ in reversed(user))] += 1
        interpreter |= {name for name, image in user if "python" in Path(image).name}
    return stacks, interpreter - {"[unknown]"}


def our_stacks() -> Stacks:
    stacks: Stacks = Counter()
    for line in run("opreport", "--format=folded", "--no-inline").stdout.splitlines():
        frames, _, samples = line.rpartition(" ")
        user = [frame for frame in frames.split(";")[1:] if not frame.endswith("_[k]")]
        stacks[tuple(user)] += int(samples)
    return stacks


def percent_of(part: Stacks, whole: Stacks) -> float:
    return 100 * sum(part.values()) / sum(whole.values())


def only_naming(names: set[str], stacks: Stacks) -> Stacks:
    """Other frames keep their place, but the tools name aliases and stripped code differently."""
    masked: Stacks = Counter()
    for stack, samples in stacks.items():
        masked[tuple(frame if frame in names else "" for frame in stack)] += samples
    return masked


def compare_stacks(ours: Stacks, theirs: Stacks, names: set[str]) -> list[Figure]:
    our_whole = Counter({s: n for s, n in ours.items() if s and s[0] != "[truncated]"})
    their_whole = Counter({s: n for s, n in theirs.items() if s[:1] == ("_start",)})
    common = only_naming(names, their_whole).most_common(N_COMMON)
    found = only_naming(names, our_whole)
    return [
        Figure(
            "Complete stacks, %",
            percent_of(our_whole, ours),
            percent_of(their_whole, theirs),
            at_least(99.5),
            is_cost=False,
        ),
        Figure(
            f"perf's {N_COMMON} commonest stacks not found",
            N_COMMON - sum(stack in found for stack, _ in common),
            target=at_most(0),
        ),
    ]


def us_a_sample(outcome: Outcome, stacks: Stacks) -> float:
    return 1e6 * outcome.cpu_seconds / sum(stacks.values())


@benchmark
def stacks(workloads: Workloads) -> Rounds:
    """pyjob.py at 997 Hz with stacks, against perf record --call-graph dwarf."""
    need("perf")
    job = workloads.python(60)
    while True:
        perf = run("perf", "record", "-F", "997", "--call-graph", "dwarf", *job)
        theirs, names = perf_stacks()
        their_us, their_mb = us_a_sample(perf, theirs), PERF_DATA.stat().st_size / MB

        shutil.rmtree(Path(os.environ["XDG_CACHE_HOME"], "opscope"), ignore_errors=True)
        shutil.rmtree(SESSION, ignore_errors=True)
        cold = run("operf", "-F", "997", *job)
        cold_us = us_a_sample(cold, our_stacks())
        shutil.rmtree(SESSION)
        warm = run("operf", "-F", "997", *job)
        ours = our_stacks()
        yield [
            *compare_stacks(ours, theirs, names),
            Figure("CPU a sample with start-up, us", us_a_sample(warm, ours), their_us, at_most(8)),
            Figure("The same with no kernel symbols cached", cold_us, their_us, at_most(8)),
            Figure(
                "Resident beyond rings, MB",
                max(cold.peak_bytes_beyond_rings, warm.peak_bytes_beyond_rings) / MB,
                perf.peak_bytes_beyond_rings / MB,
                at_most(64),
            ),
            Figure(
                "Sample files, MB", tree_bytes(SESSION / "samples") / MB, their_mb, times_better(25)
            ),
            Figure("The same with kept binaries", tree_bytes(SESSION) / MB, their_mb),
        ]
