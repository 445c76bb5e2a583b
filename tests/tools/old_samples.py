# SPDX-License-Identifier: GPL-2.0-or-later
"""Writes OProfile's sample files, sharing nothing with the code that reads them.

usage: old_samples.py MACHINE VERSION abi FILE
       old_samples.py MACHINE VERSION [FIELD=N...] FILE KEY:COUNT... [[FIELD=N...] FILE ...]

A field keeps its value for the files that follow. A key is a number, or CALLER,CALLEE.
"""
import struct
import sys
from pathlib import Path

# Byte order, alignment of 64-bit values, and the size of time_t.
MACHINES = {"x86-64": ("<", 8, 8), "i386": ("<", 4, 4), "arm": ("<", 8, 4),
            "ppc": (">", 8, 4), "ppc64": (">", 8, 8)}
FIXED = {"sizeof_odb_key_t": 8, "sizeof_odb_index_t": 4, "sizeof_odb_value_t": 4,
         "sizeof_odb_node_nr_t": 4, "sizeof_odb_descr_t": 32, "sizeof_odb_node_t": 16,
         "offsetof_node_key": 0, "offsetof_node_value": 8, "offsetof_node_next": 12,
         "offsetof_descr_size": 0, "offsetof_descr_current_size": 4}
CAPACITY = 128


class Layout:
    def __init__(self, machine: str, version: int) -> None:
        self.order, align, time_bytes = MACHINES[machine]
        cell = version < 0x13
        fields = [(name, "I") for name in ("magic", "version", "cpu_type", "ctr_event", "ctr_um",
                                           "ctr_count", "is_kernel")]
        fields += [("cpu_speed", "d"),
                   ("mtime", "I" if version == 0x11 and time_bytes == 4 else "Q"),
                   ("cg_to_is_kernel", "I")]
        fields += [("spu", "I"), ("embedded", "Q")] if cell else []
        fields += [("anon_start", "Q"), ("cg_to_anon_start", "Q")]
        fields += [("reserved", "I")] if cell else []
        self.fields: dict[str, tuple[int, str]] = {}
        at = 0
        for name, code in fields:
            size = struct.calcsize("=" + code)
            at += -at % min(size, align)
            self.fields[name] = (at, code)
            at += size
        self.size = at + -at % align

    def abi(self) -> str:
        keys = dict(FIXED, sizeof_struct_opd_header=self.size, little_endian=int(self.order == "<"))
        keys.update({f"offsetof_header_{name}": at for name, (at, _) in self.fields.items()})
        return "".join(f"{key} {value}\n" for key, value in keys.items())

    def file(self, header: dict[str, int], nodes: list[tuple[int, int]]) -> bytes:
        data = bytearray(self.size + 32 + 20 * CAPACITY)
        for name, (at, code) in self.fields.items():
            struct.pack_into(self.order + code, data, at, header.get(name, 0))
        data[:4] = b"DAE\n"
        struct.pack_into(self.order + "II", data, self.size, CAPACITY, len(nodes) + 1)
        for index, node in enumerate(nodes, 1):
            struct.pack_into(self.order + "QI", data, self.size + 32 + 16 * index, *node)
        return bytes(data)


def parse_node(word: str) -> tuple[int, int]:
    halves, count = word.split(":")
    key = 0
    for half in halves.split(","):
        key = key << 32 | int(half, 0)
    return key, int(count)


def main(machine: str, version: str, *words: str) -> None:
    layout = Layout(machine, int(version, 0))
    if words[0] == "abi":
        Path(words[1]).write_text(layout.abi())
        return
    header = {"version": int(version, 0), "cpu_type": 4, "cpu_speed": 2400}
    files: list[tuple[Path, dict[str, int], list[tuple[int, int]]]] = []
    for word in words:
        if "/" in word:
            files.append((Path(word), dict(header), []))
        elif "=" in word:
            name, value = word.split("=")
            header[name] = int(value, 0)
        else:
            files[-1][2].append(parse_node(word))
    for path, fields, nodes in files:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(layout.file(fields, nodes))


if __name__ == "__main__":
    main(*sys.argv[1:])
