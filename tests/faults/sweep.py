"""Fails each of a collector's writes or allocations in turn: sweep.py FAULT SEED LIMIT [ACTION...].

A call fails alone, or with all that follow it; each action gets at most LIMIT such cases. Nothing
may crash, what was acknowledged stays, a command that fails says why, and once the fault is over
all works again without a restart.
"""

from __future__ import annotations

import errno
import os
import random
import re
import sys
from contextlib import AbstractContextManager
from itertools import product

from plan import Effect, Kind, Plan
from rig import Result, Rig, succeeded, wait_until, warnings_of

FAULTS = {
    "disk": (Kind.WRITE, errno.ENOSPC, r"No space left on device|free some disk space"),
    "memory": (Kind.ALLOCATE, errno.ENOMEM, r"memory|cannot start a thread"),
}
ACTIONS = "dump save reset stop setup start operf".split()
NEVER = 1 << 30


class Sweep:
    def __init__(self, fault: str) -> None:
        self.kinds, self.error, self.cause = FAULTS[fault]
        self.plan = Plan.create()
        self.daemon, self.alone = Rig("session"), Rig("alone")
        self.action, self.effect, self.nth = "", Effect.FAIL_ONCE, 0
        self.n_attempts = self.n_struck = 0

    def failing(self, collector: str = "oprofiled") -> AbstractContextManager[None]:
        """A disk is full for opcontrol too."""
        program = collector if self.kinds == Kind.ALLOCATE else ""
        return self.plan.striking(self.kinds, self.effect, self.nth, self.error, program)

    def judge(self, result: Result) -> None:
        assert result.returncode in (0, 1, 2), result
        assert not result.returncode or re.search(self.cause, result.stderr), result

    def request(self, word: str) -> Result:
        """The daemon also has a new program to sample and to keep."""
        rig, pid = self.daemon, (self.daemon.directory / "lock").read_text()
        with self.failing():
            marker = rig.run_marker(40 if word == "--dump" else 8)
            result = rig.control(word)
        self.judge(result)
        assert f"pid {pid}" in succeeded(rig.control("--status")).stdout, "the daemon has ended"
        if word != "--reset" and self.kinds != Kind.ALLOCATE:
            self.judge_names(marker, is_acknowledged=not result.returncode and not result.stderr)
        return result

    def judge_names(self, marker: str, is_acknowledged: bool) -> None:
        """What a failure kept from being written is made up for, even if the program is gone."""
        rig = self.daemon
        before = rig.read(may_warn=True).get(marker)
        os.unlink(marker)
        if not is_acknowledged or self.action == "setup":
            succeeded(rig.control("--dump"))
        assert not before or marker in rig.read(may_warn=True), "its names are lost"

    def dump(self) -> None:
        self.request("--dump")

    def save(self) -> None:
        self.daemon.settle_save(self.request("--save=kept"), "kept")

    def reset(self) -> None:
        self.daemon.settle_reset(self.request("--reset"))

    def stop(self) -> None:
        self.request("--stop")

    def setup(self) -> None:
        self.request(f"--callgraph={100 + self.n_attempts % 100}")

    def start(self) -> None:
        succeeded(self.daemon.control("--shutdown"))
        with self.failing():
            self.judge(self.daemon.control("--start"))

    def operf(self) -> None:
        rig, marker = self.alone, self.alone.make_marker()
        rig.prove_operf(may_warn=True)
        with self.failing("operf"):
            result = rig.operf(f"./{marker}", "10")
        self.judge(result)
        wait_until(rig.is_free)
        before = rig.check(may_warn=True).get(marker)
        if before and not result.returncode and not warnings_of(result):
            assert rig.acknowledge(marker, may_warn=True), f"its names are lost: {result}"

    def begin_afresh(self) -> None:
        """A small session is quick to check."""
        succeeded(self.daemon.control("--reset"))
        self.daemon.acknowledged.clear()
        self.daemon.prove_sampling(may_warn=self.kinds == Kind.ALLOCATE)

    def attempt(self, nth: int) -> int:
        """Returns the number of calls that there were."""
        self.nth, self.n_attempts = nth, self.n_attempts + 1
        try:
            if self.n_attempts % 8 == 1:
                self.begin_afresh()
            getattr(self, self.action)()
            if self.action != "operf":
                succeeded(self.daemon.control("--start"))
                self.daemon.prove_sampling(may_warn=True)
        except AssertionError:
            print(f"{self.action}: {self.effect.name} at call {nth}, {self.plan.call.decode()}")
            raise
        self.n_struck += bool(self.plan.call)
        return int(self.plan.n_calls)

    def run(self, action: str, limit: int, chance: random.Random) -> None:
        self.action, self.n_struck = action, 0
        n_calls = self.attempt(NEVER)
        assert n_calls, f"{action} has made no call"
        cases = list(product(range(1, n_calls + 1), (Effect.FAIL_ONCE, Effect.FAIL_FROM_THEN_ON)))
        for nth, self.effect in sorted(chance.sample(cases, min(limit, len(cases)))):
            self.attempt(nth)
        print(f"{action}: {n_calls} calls, {self.n_struck} failures", flush=True)


def main(fault: str, seed: int, limit: int, actions: list[str]) -> None:
    print(f"seed {seed}", flush=True)
    sweep, chance = Sweep(fault), random.Random(seed)
    succeeded(sweep.daemon.start())
    for action in actions or ACTIONS:
        sweep.run(action, limit, chance)
    for action in "--shutdown", "--start-daemon", "--shutdown":
        succeeded(sweep.daemon.control(action))
    sweep.daemon.assert_tidy()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])
