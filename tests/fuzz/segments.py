# SPDX-License-Identifier: GPL-2.0-or-later
"""Small segments in both forms, without compression. Each check is 1, for the targets to mend."""
import struct
from dataclasses import dataclass, field
from typing import Union

Fields = list[tuple[int, Union[int, bytes, "Fields"]]]
ORIGIN, METRIC, IMAGE, CONTEXT, NAME, RATIO = range(1, 7)
START_NS = 1000


def ulebs(*numbers: int) -> bytes:
    out = bytearray()
    for number in numbers:
        while number > 0x7f:
            out.append(number & 0x7f | 0x80)
            number >>= 7
        out.append(number)
    return bytes(out)


def sleb(number: int) -> bytes:
    if -64 <= number < 64:
        return bytes([number & 0x7f])
    return bytes([number & 0x7f | 0x80]) + sleb(number >> 7)


def encode(fields: Fields) -> bytes:
    out = b""
    for tag, value in fields:
        if isinstance(value, int):
            out += ulebs(2 * tag, value)
        else:
            body = value if isinstance(value, bytes) else encode(value)
            out += ulebs(2 * tag + 1, len(body)) + body
    return out


def metric(name: bytes, columns: str, count: int = 0) -> Fields:
    """Each word of columns is NAME:UNIT:RULE."""
    parts = [word.split(":") for word in columns.split()]
    return [(1, name), (3, count)] + [
        (10, [(1, title.encode()), (2, unit.encode()), (3, int(rule))])
        for title, unit, rule in parts]


@dataclass
class Segment:
    metrics: list[Fields]
    # Of (image, metric): rows of offset, context, caller, detail and the values.
    tables: dict[tuple[int, int], list[tuple[int, ...]]]
    counters: dict[bytes, int]
    chunks: list[tuple[int, bytes]] = field(default_factory=list)
    # Parent, image, offset and flags.
    nodes = [(0, 1, 0x10, 1), (2, 1, 0x20, 0), (1, 2, 1, 0), (3, 3, 0x30, 1)]

    def definitions(self) -> bytes:
        kinds: dict[int, list[Fields]] = {
            ORIGIN: [[(1, b"operf"), (2, b"app x"), (3, b"host"), (10, START_NS), (11, 10**18)]],
            METRIC: self.metrics,
            IMAGE: [[(1, 1), (2, b"/app"), (3, 1), (4, b"id"), (8, 8), (9, [(2, 64), (3, 99)])],
                    [(1, 7)], [(1, 3), (2, b"vmlinux")], [(1, 6), (12, 7), (14, 16), (15, 64)]],
            CONTEXT: [[(1, 1), (2, 1), (3, 3), (4, 7), (5, 7), (8, b"app")],
                      [(1, 1), (3, 7), (4, 7), (5, 8), (6, 1), (9, b"/a"), (10, b"blocked")]],
            NAME: [[(1, b"f"), (2, b"f.lua"), (3, 4)], [(1, b"_Z1gv"), (3, 24)]],
            RATIO: [[(1, b"ratio"), (4, 1), (5, len(self.metrics)), (6, 1000)]]}
        out = b""
        for kind, items in kinds.items():
            for number, body in enumerate(map(encode, items), 1):
                out += struct.pack("<4I", 1, len(body), kind, number) + body + bytes(-len(body) % 8)
        return out

    def live(self) -> bytes:
        def block(kind: int, body: bytes, entry: int = 0, key: tuple[int, int] = (0, 0)) -> bytes:
            room = bytes(-len(body) % 32)
            size = 32 + len(body + room)
            return struct.pack("<8I", kind, size, *key, entry, 1, len(body), 0) + body + room

        out = block(1, self.definitions()) + block(2, b"".join(
            struct.pack("<Q6I", offset, parent, image, 0, flags, number, 1)
            for number, (parent, image, offset, flags) in enumerate(self.nodes, 2)), 32)
        for key, rows in self.tables.items():
            entries = [struct.pack(f"<Q4IHHI{len(row) - 4}Q", *row[:4], *key, 0, 1, *row[4:])
                       for row in rows]
            out += block(3, b"".join(entries), len(entries[0]), key)
        out += block(4, b"".join(struct.pack("<48sIIQ", name, 0, 1, value)
                                 for name, value in self.counters.items()), 64)
        out += b"".join(block(6, records, 0, (1, kind)) for kind, records in self.chunks)
        return struct.pack("<8sIIQQ", b"opscope\n", 1, 1, 9 * START_NS, 32 + len(out)) + out

    def sealed(self) -> bytes:
        def section(kind: int, body: bytes, head: bytes = b"") -> bytes:
            return struct.pack("<IHHII", 1, kind, 0, len(body), len(head + body)) + head + body

        tables = b""
        for key, rows in self.tables.items():
            tables += ulebs(*key, len(rows[0]) - 4, len(rows))
            for last, row in zip([(0, 0, 0)] + rows, rows):
                tables += ulebs(row[1] - last[1]) + sleb(row[0] - last[0]) + sleb(row[2] - last[2])
                tables += ulebs(row[3], 0, *row[4:])
        nodes = b"".join(ulebs(number - parent, image, offset, 0, flags)
                         for number, (parent, image, offset, flags) in enumerate(self.nodes, 2))
        counters = b"".join(b"\0%s\0%s" % (name, ulebs(n)) for name, n in self.counters.items())
        return (struct.pack("<8sII16x", b"opscope\n", 1, 2) + section(1, self.definitions())
                + section(2, ulebs(len(self.nodes)) + nodes) + section(3, tables)
                + section(4, counters)
                + b"".join(section(6, records, struct.pack("<II", kind, 1))
                           for kind, records in self.chunks)
                + section(5, ulebs(9 * START_NS)))


SAMPLED = Segment(
    [metric(name, "weight:ns:0 samples:count:0", 100) for name in (b"TIMER", b"FAULTS")],
    {(1, 1): [(8, 1, 2, 0, 300, 3), (9, 2, 5, 0, 100, 1)], (2, 1): [(2, 1, 4, 5, 200, 2)],
     (4, 1): [(20, 1, 3, 1, 100, 1)], (3, 2): [(8, 1, 1, 0, 100, 1)]},
    {b"received": 9, b"dropped.ring_full": 1})
TRACED = Segment(
    [metric(b"WALL_TIME", "time:ns:0 calls:count:0 duration:ns:0 longest:ns:1 entered:ns:1 "
                          "resumed:ns:1")],
    {(1, 1): [(0x10, 1, 0, 0, 5, 1, 9, 9, START_NS, START_NS), (0x20, 1, 2, 0, 4, 2, 4, 3, 0, 0)]},
    {b"tracer.trial_calls": 1},
    [(1, ulebs(1, 0, START_NS, 7, 7, 1, 0) + ulebs(3, 1, 2, 5, 3, 8, 5, 4, 2, 6))])
ALLOCATED = Segment(
    [metric(b"RUNNING_HEAP", " ".join(f"{name}:count:0" for name in "abcdefgh"))],
    {(1, 1): [(0x20, 1, 2, 0, 3, 72, 1, 1, 50, 48, 48, 1), (0x20, 1, 3, 2, 1) + (0,) * 7],
     (2, 1): [(2, 1, 0, 3, 3, 72, 24) + (0,) * 5, (1, 1, 0, 4, 1, 2 * START_NS) + (0,) * 6]},
    {b"opmem.pid": 7, b"opmem.break": 4096},
    [(2, ulebs(1, START_NS, 8192, 24, 3, 1, 10, 64, 24, 3, 1, 9, 256, 24, 5, 2, 50, 255, 0, 2))])
