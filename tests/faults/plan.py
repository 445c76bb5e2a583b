"""Tells shim.c which call to strike, and how."""

from __future__ import annotations

import ctypes
import enum
import mmap
import os
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator


class Kind(enum.IntFlag):
    WRITE = 1
    REMOVE = 2
    GROW = 4
    ALLOCATE = 8
    READ = 16
    WAKE = 32


class Effect(enum.IntEnum):
    FAIL_ONCE = 0
    FAIL_FROM_THEN_ON = 1
    KILL = 2
    TRUNCATE = 3
    STOP = 4


class Plan(ctypes.Structure):
    _numbers = "kinds", "effect", "nth", "argument", "n_calls", "has_slept"
    _fields_ = [
        *((name, ctypes.c_uint32) for name in _numbers),
        ("call", ctypes.c_char * 24),
        ("program", ctypes.c_char * 16),
        ("victim", ctypes.c_uint64),
    ]

    @classmethod
    def create(cls) -> Plan:
        """In ./plan. Every command that is started from now on follows it."""
        with open("plan", "w+b") as file:
            file.truncate(ctypes.sizeof(cls))
            plan = cls.from_buffer(mmap.mmap(file.fileno(), 0))
        os.environ["FAULT_PLAN"] = os.path.abspath("plan")
        os.environ["LD_PRELOAD"] = str(Path(os.environ["BATS_FILE_TMPDIR"], "shim.so"))
        options = os.environ.get("ASAN_OPTIONS", "")
        os.environ["ASAN_OPTIONS"] = f"{options}:verify_asan_link_order=0"
        return plan

    @contextmanager
    def striking(
        self, kinds: Kind, effect: Effect, nth: int, argument: int, program: str = ""
    ) -> Iterator[None]:
        """Afterwards, `call` names the call that was struck; it is empty if there were too few."""
        self.effect, self.nth, self.argument = effect, nth, argument
        self.n_calls = self.has_slept = 0
        self.call, self.program = b"", program.encode()
        self.kinds = kinds
        try:
            yield
        finally:
            self.kinds = 0
