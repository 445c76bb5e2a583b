"""How the conversion of JIT dumps scales."""

from __future__ import annotations

import math
import random
import struct
from pathlib import Path

from figures import Figure, at_most
from process import run
from suite import MB, Rounds, Workloads, benchmark

ENTRIES = 1_000_000
ARENA_START = 0x7F00_0000_0000
ARENA_BYTES = 4 * MB


def write_jitdump(path: Path, entries: int) -> None:
    """Methods of 32 to 256 bytes with a line each, all over one small arena."""
    chance = random.Random(entries)
    with path.open("wb") as out:
        out.write(struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 1, 0, 0))
        for index in range(entries):
            address = ARENA_START + chance.randrange(ARENA_BYTES // 32) * 32
            size = chance.randrange(32, 257)
            time_ns = 1000 * (index + 1)
            file = b"src/module%d.js\0" % (index % 1000)
            out.write(struct.pack("<2I4Q2I", 2, 48 + len(file), time_ns, address, 1, address, 7, 0))
            out.write(file)
            rest = b"module%d.method%d\0" % (index % 1000, index) + b"\x90" * size
            out.write(struct.pack("<2IQ2I", 0, 56 + len(rest), time_ns, 1, 1))
            out.write(struct.pack("<4Q", address, address, size, index) + rest)


@benchmark
def jit_conversion(workloads: Workloads) -> Rounds:
    """opjitconv on a jitdump of 1,000,000 entries that cover each address some 30 times."""
    entries = max(4000, math.ceil(ENTRIES * workloads.scale))
    quarter = entries // 4
    write_jitdump(Path("whole.dump"), entries)
    write_jitdump(Path("quarter.dump"), quarter)
    allowed_growth = entries * math.log(entries) / (quarter * math.log(quarter))
    while True:
        small = run("opjitconv", "--output=quarter.elf", "quarter.dump")
        large = run("opjitconv", "--output=whole.elf", "whole.dump")
        growth = large.cpu_seconds / small.cpu_seconds / allowed_growth
        yield [
            Figure("Time, s", large.wall_seconds, target=at_most(5)),
            Figure("Peak memory, MB", large.peak_bytes_beyond_rings / MB, target=at_most(500)),
            Figure("Growth from a quarter, over n log n", growth, target=at_most(1.25)),
        ]
