"""Faults that need no sweep over writes: scenes.py FUNCTION STEP."""

from __future__ import annotations

import errno
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

from plan import Effect, Kind, Plan
from rig import EVENT, Result, Rig, run, succeeded, wait_until


def truncation(rig: Rig, step: int) -> None:
    """A binary is cut short at each of the daemon's readings of it."""
    plan = Plan.create()
    # The kernel lets nobody write to a program that it has started itself.
    loader = re.findall(r"/\S*/ld-\S+", Path("/proc/self/maps").read_text())[0]
    succeeded(rig.start())
    for nth in count(1, step):
        marker = Path(rig.make_marker())
        whole, plan.victim = marker.read_bytes(), marker.stat().st_ino
        marker.chmod(0o777)
        with plan.striking(Kind.READ, Effect.TRUNCATE, nth, nth % 3 * 3000):
            rig.watched(loader, f"./{marker}")
            succeeded(rig.control("--dump"))
        assert plan.call != b"in vain"
        # No part of it that has been kept may stand in for the whole.
        marker.write_bytes(whole)
        succeeded(rig.watched(f"./{marker}", "50"))
        succeeded(rig.control("--dump"))
        assert rig.acknowledge(marker.name, may_warn=True), (nth, plan.call)
        if not plan.call:
            break
    print(f"no more than {nth - 1} readings")
    assert nth > 1


def descriptors(rig: Rig, step: int) -> None:
    """From a limit that allows nothing, up to one that is enough."""

    def is_enough(result: Result) -> bool:
        is_told = re.search("Too many open files|ulimit -n", result.stderr)
        assert result.returncode in (0, 1, 2) and (is_told or not result.returncode), result
        return not is_told

    alone, where = Rig("alone"), f"--session-dir={rig.directory}"
    for limit in count(4, step):
        marker = alone.make_marker()
        alone.prove_operf(may_warn=True)
        command = "operf", "--session-dir=alone", EVENT, f"./{marker}", "30"
        result = run("prlimit", f"--nofile={limit}", *command)
        alone.check(may_warn=True)
        if is_enough(result):
            assert alone.acknowledge(marker), result
            break
    print(f"operf needs {limit}")

    succeeded(rig.start())
    rig.prove_sampling()
    for limit in count(4, step):
        succeeded(rig.control("--shutdown"))
        marker, results = "", [run("prlimit", f"--nofile={limit}", "opcontrol", where, "--start")]
        if not results[0].returncode:
            marker = rig.run_marker(30)
            results += [rig.control(action) for action in ("--dump", "--stop", "--dump")]
        rig.check(may_warn=True)
        if all([is_enough(result) for result in results]):
            assert rig.acknowledge(marker, may_warn=True), results
            break
    print(f"the daemon needs {limit}")


def crowd(rig: Rig, step: int) -> None:
    """Every action at once, beside reports, which must each see every sample once."""
    succeeded(rig.start("--epoch=1s"))
    rig.prove_sampling()
    succeeded(rig.control("--save=first"))
    rig.prove_sampling()
    for _ in range(12 // step):
        actions = "--dump --dump --status --stop --start --callgraph=200 --frequency=500".split()
        with ThreadPoolExecutor(16) as pool:
            jobs = [pool.submit(rig.check) for _ in range(3)] + [pool.submit(rig.run_marker)]
            assert all(map(succeeded, pool.map(rig.control, actions)))
            for job in jobs:
                job.result()
        succeeded(rig.control("--start"))
        rig.prove_sampling()
    status = rig.control("--status").stdout
    assert "depth: 200" in status and "500" in status, status

    with ThreadPoolExecutor(16) as pool:
        saves = list(pool.map(rig.control, ["--save=same"] * 3 + ["--save=a", "--save=b"]))
    assert sorted(save.returncode for save in saves[:3]) == [0, 1, 1], saves
    assert all(map(succeeded, saves[3:]))
    rig.check()
    with ThreadPoolExecutor(16) as pool:
        assert all(map(succeeded, pool.map(rig.control, ["--shutdown"] * 4 + ["--reset"])))
    wait_until(rig.is_free)
    rig.check()


def starving(rig: Rig, _step: int) -> None:
    """SIGTERM ends a daemon that can allocate nothing."""
    plan = Plan.create()
    succeeded(rig.start())
    rig.prove_sampling()
    with plan.striking(Kind.ALLOCATE, Effect.FAIL_FROM_THEN_ON, 1, errno.ENOMEM, "oprofiled"):
        os.kill(int((rig.directory / "lock").read_text()), signal.SIGTERM)
        wait_until(rig.is_free)
    rig.check()


def overtaking(rig: Rig, _step: int) -> None:
    """A session is saved after a report has read the first of its files."""
    plan = Plan.create()
    rig.prove_operf()
    succeeded(rig.operf("--append", f"./{rig.make_marker()}"))
    plan.victim = min(rig.directory.glob("samples/current/*.odb")).stat().st_ino
    with plan.striking(Kind.READ, Effect.STOP, 1, 0):
        command = ["opreport", f"--session-dir={rig.directory}"]
        report = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        assert os.WIFSTOPPED(os.waitpid(report.pid, os.WUNTRACED)[1])
    saving = rig.control("--save=away")
    report.send_signal(signal.SIGCONT)
    assert b"was reset or saved while it was being read" in report.communicate()[1]
    succeeded(saving)


if __name__ == "__main__":
    globals()[sys.argv[1]](Rig("session"), int(sys.argv[2]))
