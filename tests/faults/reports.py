"""Faults under the report commands: reports.py damage|memory|descriptors|truncation STEP.

A STEP of N takes only every Nth case. No command crashes, or gives a wrong answer in silence.
"""

from __future__ import annotations

import errno
import os
import re
import shutil
import sys
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Callable, Iterator

from plan import Effect, Kind, Plan
from rig import Result, run, succeeded

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"


@dataclass(frozen=True)
class Report:
    fixture: str
    session: str
    words: str
    adds_up: bool = False  # Each line of its output comes from one program, and so from one file.

    def run(self, *before: str) -> Result:
        command, *words = self.words.split()
        session = ["--select"] * (command == "optrace") + [f"session:{self.session}"]
        shutil.rmtree("made", ignore_errors=True)
        result = run(*before, command, f"--session-dir={self.fixture}", *words, *session)
        assert result.returncode in (0, 1), result
        return result

    def segments(self) -> list[Path]:
        return sorted(Path(self.fixture, "samples", self.session).iterdir())


REPORTS = [
    Report("format-1", "current", "opreport --format=folded", adds_up=True),
    Report("format-1", "current", "opreport -l -g"),
    Report("format-1", "current", "opreport -c"),
    Report("format-1", "current", "opreport --format=pprof -o /dev/null"),
    Report("format-1", "current", "opannotate --source image:whole,names"),
    Report("format-1", "current", "oparchive -o made"),
    Report("format-1", "made", "opreport --xml -l"),
    Report("format-1-timelines", "current", "opreport --history"),
    Report("format-1-timelines", "current", "opreport -l since:@1000"),
    Report("format-1-timelines", "traced", "optrace --list", adds_up=True),
    Report("format-1-timelines", "traced", "optrace --format=chrome"),
    Report("format-1-timelines", "traced", "oparchive -o made"),
    Report("format-1-timelines", "memory", "opreport --format=folded", adds_up=True),
    Report("format-1-timelines", "memory", "opreport --format=html"),
    Report("format-1-timelines", "memory", "opreport --fragmentation=peak"),
    Report("format-1-timelines", "memory", "oparchive -o made"),
]


def news(result: Result, intact: Result) -> str:
    return "\n".join(set(result.stderr.splitlines()) - set(intact.stderr.splitlines()))


def timeless_lines(result: Result) -> set[str]:
    """A list of calls counts from the start of the first file that can be read."""
    return {re.sub(r"^ +\d+\.\d{9} ", "", line) for line in result.stdout.splitlines()}


def spoilings(whole: bytes) -> Iterator[tuple[str, bytes]]:
    used = len(whole.rstrip(b"\0"))
    yield "emptied", b""
    yield "zeroed", bytes(len(whole))
    for at in range(5, used, used // 12):
        yield f"cut at {at}", whole[:at]
        yield f"byte {at} inverted", whole[:at] + bytes([whole[at] ^ 255]) + whole[at:][1:]
        yield f"zeros at {at}", (whole[:at] + bytes(64) + whole[at:][64:])[: len(whole)]


def spoil(path: Path, turns: Iterator[int], step: int) -> Iterator[str]:
    whole = path.read_bytes()
    for title, spoiled in spoilings(whole):
        if next(turns) % step == 0:
            path.write_bytes(spoiled)
            yield f"{path}: {title}"
    path.write_bytes(whole)


def damage(report: Report, intact: Result, step: int) -> int:
    turns, n_cases = count(), 0
    for path in report.segments():
        # A live file's values and timelines change in place, and so have no checksum.
        has_checksums = path.read_bytes()[12] != 1
        path.rename("aside")
        rest = timeless_lines(report.run())
        Path("aside").rename(path)
        for title in spoil(path, turns, step):
            result, n_cases = report.run(), n_cases + 1
            is_named = path.name in result.stderr
            has_lost_timeline = is_named and "opmem --timeline" in result.stderr
            assert not result.returncode or has_lost_timeline, (title, result.stderr)
            assert is_named or result.stdout == intact.stdout or not has_checksums, (title, result)
            assert is_named or not re.search("emptied|zeroed", title), (title, result.stderr)
            assert not report.adds_up or rest <= timeless_lines(result), title
    return n_cases + (damage_kept_files(report, intact, step) if "folded" in report.words else 0)


def damage_kept_files(report: Report, intact: Result, step: int) -> int:
    """That costs names, but no samples. A binary has no checksum, so not all of it can be seen."""

    def total(result: Result) -> int:
        return sum(int(line.split()[-1]) for line in result.stdout.splitlines())

    turns, n_cases = count(), 0
    for path in sorted(Path(report.fixture, "images").iterdir()):
        for title in spoil(path, turns, step):
            result, n_cases = succeeded(report.run()), n_cases + 1
            assert total(result) == total(intact), (title, result)
            if result.stdout != intact.stdout and re.search("emptied|zeroed|cut", title):
                assert path.name in result.stderr, (title, result.stderr)
    return n_cases


def judge(result: Result, intact: Result, cause: str, title: object) -> None:
    is_whole = not result.returncode and result.stdout == intact.stdout
    assert is_whole or re.search(cause, news(result, intact)), (title, result)


def memory(report: Report, intact: Result, step: int) -> int:
    plan = Plan.create()
    for n_cases, nth in enumerate(count(1, step)):
        with plan.striking(Kind.ALLOCATE, Effect.FAIL_ONCE, nth, errno.ENOMEM):
            result = report.run()
        judge(result, intact, "memory", (nth, plan.call))
        if not plan.call:
            break
    return n_cases


def descriptors(report: Report, intact: Result, _step: int) -> int:
    for limit in count(4):
        result = report.run("prlimit", f"--nofile={limit}")
        judge(result, intact, "Too many open files|ulimit -n", limit)
        if (result.stdout, result.stderr) == (intact.stdout, intact.stderr):
            break
    return limit - 3


def truncation(report: Report, intact: Result, step: int) -> int:
    """Each file is cut short at each moment at which it is mapped or read."""
    plan, turns, n_cases = Plan.create(), count(), 0
    for path in *report.segments(), *sorted(Path(report.fixture, "images").iterdir()):
        whole, plan.victim = path.read_bytes(), path.stat().st_ino
        for nth in count(1) if next(turns) % step == 0 else ():
            with plan.striking(Kind.READ, Effect.TRUNCATE, nth, 0):
                result = report.run()
            path.write_bytes(whole)
            if not plan.call:
                break
            judge(result, intact, path.name, (path, nth, plan.call))
            n_cases += 1
    return n_cases


def main(fault: Callable[[Report, Result, int], int], step: int, only: str = "") -> None:
    for fixture in {report.fixture for report in REPORTS}:
        shutil.copytree(FIXTURES / fixture, fixture, copy_function=shutil.copyfile)
    n_cases = 0
    for report in REPORTS:
        if only in report.words:
            print(report.session, report.words, flush=True)
            n_cases += fault(report, succeeded(report.run()), step)
    print(f"{n_cases} cases")
    assert n_cases


if __name__ == "__main__":
    os.environ["LC_ALL"] = "C"
    main(globals()[sys.argv[1]], int(sys.argv[2]), *sys.argv[3:])
