"""Kills the daemon and operf in each phase of their work: kills.py SEED COUNT.

At a call that the seed chooses within the phase, the shim sends SIGKILL or sets a timer to do so.
A kill counts only if it is shown to have landed in the phase, but the session is checked after all.
"""

from __future__ import annotations

import os
import random
import signal
import sys
from collections import Counter, defaultdict
from contextlib import AbstractContextManager
from typing import Callable

from plan import Effect, Kind, Plan
from rig import Result, Rig, succeeded, wait_until

FILES = Kind.WRITE | Kind.REMOVE
MAX_ATTEMPTS = 200


class Killer:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.plan = Plan.create()
        self.daemon, self.alone = Rig("session"), Rig("alone")
        self.phase = ""
        # How many calls each phase has had when it ran to its end.
        self.lengths: dict[str, int] = {}

    def aiming(self, kinds: Kind, max_delay_us: int, program: str) -> AbstractContextManager[None]:
        nth = self.random.randint(1, self.lengths.get(self.phase, 40))
        delay_ns = self.random.choice([0, self.random.randint(1, 1000 * max_delay_us)])
        return self.plan.striking(kinds, Effect.KILL, nth, delay_ns, program)

    def has_struck(self) -> bool:
        if not self.plan.call:
            self.lengths[self.phase] = max(1, self.plan.n_calls)
        return bool(self.plan.call)

    def restart(self) -> None:
        if self.has_struck():
            wait_until(self.daemon.is_free)
            self.daemon.check()
        succeeded(self.daemon.control("--start"))

    def at_work(self, kinds: Kind, max_delay_us: int) -> bool:
        """It has landed if the thread was still busy with what it had woken up for."""
        self.lengths.setdefault(self.phase, 3)
        with self.aiming(kinds, max_delay_us, "oprofiled"):
            self.daemon.run_marker(80 if kinds == Kind.GROW else 30)
            if kinds == Kind.GROW:
                self.daemon.control("--status")
        self.restart()
        return self.has_struck() and not self.plan.has_slept

    def sampling(self) -> bool:
        return self.at_work(Kind.WAKE, 300)

    def growth(self) -> bool:
        return self.at_work(Kind.GROW, 30)

    def on_request(self, word: str, settle: Callable[[Result], None] | None = None) -> bool:
        """It has landed if the daemon had begun with the request, and did not answer."""
        self.daemon.run_marker()
        with self.aiming(FILES, 300, "oprofiled"):
            result = self.daemon.control(word)
        # Work that was left over from the marker may be struck before the request is made.
        was_too_early = self.plan.call and "no daemon is running" in result.stderr
        has_landed = "ended without answering" in result.stderr
        assert not result.returncode or was_too_early or has_landed, result
        if self.has_struck():
            wait_until(self.daemon.is_free)
        if settle:
            settle(result)
        self.restart()
        return has_landed

    def dump(self) -> bool:
        return self.on_request("--dump")

    def save(self) -> bool:
        return self.on_request("--save=x", lambda result: self.daemon.settle_save(result, "x"))

    def reset(self) -> bool:
        return self.on_request("--reset", self.daemon.settle_reset)

    def sealing(self) -> bool:
        return self.on_request("--stop")

    def recovery(self) -> bool:
        """While a new daemon starts, and seals what a killed one has left."""
        os.kill(int((self.daemon.directory / "lock").read_text()), signal.SIGKILL)
        wait_until(self.daemon.is_free)
        with self.aiming(FILES, 300, "oprofiled"):
            failed = self.daemon.control("--start").returncode
            failed = failed or self.daemon.control("--dump").returncode
        assert self.plan.call or not failed
        self.restart()
        return failed != 0

    def operf(self) -> bool:
        """The last run that ended well must outlive the next, wherever that is killed."""
        rig = self.alone
        rig.prove_operf()
        options = self.random.choice([[], ["--append"]])
        with self.aiming(FILES | Kind.WAKE, 300, "operf"):
            result = rig.operf(*options, f"./{rig.make_marker()}", "10")
        assert result.returncode == 0 or self.plan.call, result
        wait_until(rig.is_free)
        rig.check()
        return self.has_struck() and result.returncode == -signal.SIGKILL

    def kill_in(self, phase: str) -> str:
        """Returns the call that it was aimed at."""
        self.phase = phase
        for _ in range(MAX_ATTEMPTS):
            has_landed, call = getattr(self, phase)(), self.plan.call.decode()
            if phase != "operf":
                self.daemon.prove_sampling()
            if has_landed:
                return call
        raise AssertionError(f"no kill has landed in {phase}")


def main(seed: int, count: int) -> None:
    print(f"seed {seed}", flush=True)
    killer = Killer(seed)
    phases = "sampling growth dump save reset sealing recovery operf".split()
    landed: dict[str, Counter[str]] = defaultdict(Counter)
    succeeded(killer.daemon.start())
    killer.daemon.prove_sampling()
    for number in range(count):
        if number % len(phases) == 0:
            killer.random.shuffle(phases)
        phase = phases[number % len(phases)]
        landed[phase][killer.kill_in(phase)] += 1
    succeeded(killer.daemon.control("--shutdown"))
    killer.daemon.check()
    killer.daemon.assert_tidy()
    for phase, calls in sorted(landed.items()):
        places = ", ".join(f"{n} at {call}" for call, n in calls.most_common())
        print(f"{phase}: {sum(calls.values())} kills: {places}")


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
