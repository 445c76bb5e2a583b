"""A session with a record of what it has acknowledged, seen only through the commands."""

from __future__ import annotations

import fcntl
import os
import re
import shutil
import subprocess
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import Callable

Result = subprocess.CompletedProcess[str]
Stacks = dict[str, Counter[str]]

# With a fixed period, reports give plain counts, which can be compared exactly.
EVENT = "--event=TIMER:500000"
FIRST_BUILD_ID = bytes.fromhex("0123456789abcdef0123456789abcdef")
# A busy machine may cause these; they are no sign of a fault.
HARMLESS = re.compile(r"buffer was full|throttled|skipped a sample|records of processes|stacks")


def run(*command: str) -> Result:
    result = subprocess.run(command, capture_output=True, errors="replace", timeout=60)
    assert "Sanitizer" not in result.stderr and "runtime error" not in result.stderr, result.stderr
    return result


def succeeded(result: Result) -> Result:
    assert result.returncode == 0, result
    return result


def warnings_of(result: Result) -> list[str]:
    lines = result.stderr.splitlines()
    return [line for line in lines if "warning" in line and not HARMLESS.search(line)]


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {condition}"
        time.sleep(0.005)


class Rig:
    """A marker is a program that exists once, runs once, and is known by its one hot function."""

    def __init__(self, directory: str) -> None:
        self.directory = Path(directory).absolute()
        self.acknowledged: Stacks = {}
        self._cgroup = os.environ["CGROUP"]
        self._program = Path(os.environ["BATS_FILE_TMPDIR"], "marker").read_bytes()

    def control(self, *words: str) -> Result:
        return run("opcontrol", f"--session-dir={self.directory}", *words)

    def start(self, *settings: str) -> Result:
        return self.control("--start", f"--cgroup={self._cgroup}", EVENT, *settings)

    def operf(self, *words: str) -> Result:
        return run("operf", f"--session-dir={self.directory}", EVENT, *words)

    def is_free(self) -> bool:
        """Whether no collector has the directory."""
        with open(self.directory / "lock") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
        return True

    def make_marker(self) -> str:
        digits = os.urandom(4).hex()
        program = self._program.replace(b"_00000000", b"_" + digits.encode())
        path = Path(f"mark_{digits}")
        path.write_bytes(program.replace(FIRST_BUILD_ID, os.urandom(len(FIRST_BUILD_ID))))
        path.chmod(0o755)
        return path.name

    def watched(self, *command: str) -> Result:
        return run("sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', self._cgroup, *command)

    def run_marker(self, milliseconds: int = 8) -> str:
        marker = self.make_marker()
        succeeded(self.watched(f"./{marker}", str(milliseconds)))
        return marker

    def prove_operf(self, may_warn: bool = False) -> None:
        """Makes a run of operf the only one that has been acknowledged."""
        marker = self.make_marker()
        succeeded(self.operf(f"./{marker}", "10"))
        self.acknowledged.clear()
        self.acknowledge(marker, may_warn)

    def sessions(self) -> list[str]:
        found = (self.directory / "samples").glob("[!.]*")
        return sorted(path.name for path in found if path.is_dir())

    def read(self, *sessions: str, may_warn: bool = False) -> Stacks:
        """Each marker's samples by stack, in @sessions or else in all of them."""
        stacks: Stacks = defaultdict(Counter)
        names = ",".join(sessions or self.sessions()) or "current"
        where = f"--session-dir={self.directory}", f"session:{names}"
        result = run("opreport", *where, "--format=folded", "--no-inline")
        assert result.returncode == 0 or "no samples" in result.stderr, result
        assert may_warn or not warnings_of(result), result.stderr
        for line in result.stdout.splitlines():
            found = re.match(r"([^;]+);(?:.*;)??((?:main;.*)?(mark_\w+))\b.* (\d+)$", line)
            if found:
                is_own = found[1] == found[3] or not found[1].startswith("mark_")
                assert is_own, f"a name from another program: {line}"
                stacks[found[3]][found[2]] += int(found[4])
        return dict(stacks)

    def check(self, may_warn: bool = False) -> Stacks:
        """All that was acknowledged is there, and only once."""
        stacks = self.read(may_warn=may_warn)
        for marker, wanted in self.acknowledged.items():
            found = stacks.get(marker, Counter())
            assert found == wanted, f"{marker}: lost {wanted - found}, gained {found - wanted}"
        return stacks

    def acknowledge(self, marker: str, may_warn: bool = False) -> bool:
        """From now on, its names can come only from the session. False if it has no samples."""
        os.unlink(marker)
        stacks = self.check(may_warn)
        if marker in stacks:
            self.acknowledged[marker] = stacks[marker]
        return marker in stacks

    def prove_sampling(self, may_warn: bool = False) -> None:
        """A virtual CPU can lose the timer for a while, so a second marker runs for longer."""
        for milliseconds in 8, 200:
            marker = self.run_marker(milliseconds)
            succeeded(self.control("--dump"))
            if self.acknowledge(marker, may_warn):
                return
        raise AssertionError("nothing is being sampled")

    def settle_reset(self, result: Result) -> None:
        """One that was not acknowledged takes all or nothing."""
        if not self.acknowledged.keys() & self.read(may_warn=True).keys():
            self.acknowledged.clear()
        assert result.returncode or not self.acknowledged, "the reset has left samples"

    def settle_save(self, result: Result, name: str) -> None:
        """Checks the saved session, if there is one, and then removes it."""
        self.check(may_warn=True)
        assert result.returncode or name in self.sessions(), "nothing was saved"
        if name in self.sessions():
            assert self.acknowledged.keys() <= self.read(name, may_warn=True).keys()
            self.acknowledged.clear()
            # A daemon may still be sealing in it.
            self.control("--dump")
            shutil.rmtree(self.directory / "samples" / name)

    def assert_tidy(self) -> None:
        """After a collector that has ended in order."""
        left = [*self.directory.rglob(".draft-*"), *self.directory.glob("samples/.discarded-*")]
        # An empty draft may be a living writer's, and is left for a minute.
        assert not [path for path in left if path.stat().st_size], left
        for path in self.directory.glob("samples/current/*.odb"):
            assert path.read_bytes()[12] == 2, f"{path} is not sealed"
