"""Checks that two installations give the same reports, byte for byte. Exits with 1 if not."""

from __future__ import annotations

import argparse
import base64
import os
import re
import shlex
import subprocess
import sys
import tempfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

VIEWS = [
    "",
    "-l",
    "-l -g -w -a -f",
    "-l --inline -s symbol -r",
    "-l --separate=comm -m tgid,cpu",
    "-l --exclude-dependent",
    "-d",
    "-d -g",
    "-c",
    "-c -g -% -t 0.5",
    "-c -d -g",
    "-c --inline",
    "-c --by-image",
    "-c --entry-numbers",
    "-c -m all",
    "-c --inclusive",
    "-c --focus=main",
    "-c --depth=6",
    "--inclusive",
    "--inclusive -d",
    "--tree",
    "--tree -t 0.01 --no-inline -g",
    "--tree=callers",
    "--tree --by-image",
    "--history",
    "-l { } { }",
    "-c { } { lib-image-exclude:*libc* }",
    "--inclusive --fail-above=1 { lib-image:*libc* } { }",
    *(f"{view} --format={form}" for view in ("-l", "-d", "-c") for form in ("xml", "json", "csv")),
    "--tree --format=json",
    *(f"--format={form}" for form in ("folded", "pprof", "callgrind", "svg", "html")),
    "--format=folded { lib-image:*libc* } { }",
    "--format=svg { lib-image:*libc* } { }",
    "--allocators",
    "--alloc-stacks",
    "--leaks",
    "--peak",
    "--sizes",
    "--lifetimes",
    "--fragmentation",
]
REPORTS = [
    *(f"opreport {view}" for view in VIEWS),
    *(f"terminal opreport {view}" for view in ("", "-l", "-c", "--tree")),
    "opannotate --source",
    "opannotate --assembly -t 5",
    "opgprof -o /dev/stdout",
]


@dataclass(frozen=True)
class Result:
    status: int
    output: bytes
    # Sorted, since the order of warnings about different images need not be kept.
    messages: list[bytes]


def unpacked(output: bytes) -> bytes:
    """A page with its data in the clear, so that a difference there can be read."""
    return re.sub(
        rb'(?<=octet-stream" id=")(\w+">)([^<]+)',
        lambda part: part[1] + zlib.decompress(base64.b64decode(part[2]), 32 + zlib.MAX_WBITS),
        output,
    )


def report(bindir: Path, session_dir: Path, command: str) -> Result:
    name, *words = command.removeprefix("terminal ").split()
    argv = [name, f"--session-dir={session_dir}", *words]
    if command.startswith("terminal "):
        argv = ["script", "-qec", f"{shlex.join(argv)} 2>/dev/null", "/dev/null"]
    environment = dict(os.environ, PATH=f"{bindir}:{os.environ['PATH']}", COLUMNS="110")
    environment.pop("DEBUGINFOD_URLS", None)
    with tempfile.TemporaryDirectory() as scratch:
        done = subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, cwd=scratch, env=environment
        )
    return Result(done.returncode, unpacked(done.stdout), sorted(done.stderr.splitlines()))


def first_difference(old: Result, new: Result) -> str:
    if old.status != new.status:
        return f"the status was {old.status}, and is {new.status}"
    if old.messages != new.messages:
        return f"the messages were {old.messages}, and are {new.messages}"
    at = len(os.path.commonprefix([old.output, new.output]))
    return f"from byte {at}, {old.output[at:at + 60]!r} became {new.output[at:at + 60]!r}"


def compare(old: Path, new: Path, session_dir: Path, commands: list[str]) -> Iterator[str]:
    """Yields the differences. It is one of them if the session gives no report at all."""
    n_written = 0
    for command in commands:
        before, after = report(old, session_dir, command), report(new, session_dir, command)
        n_written += before.status == 0
        if before != after:
            yield f"{command}: {first_difference(before, after)}"
    if not n_written:
        yield "every report fails"
    print(f"{session_dir}: {n_written} reports, {len(commands) - n_written} refusals")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path, help="the directory with one installation's commands")
    parser.add_argument("new", type=Path, help="that of the other")
    parser.add_argument("sessions", type=Path, nargs="+", metavar="SESSION-DIR")
    parser.add_argument("--only", default="", metavar="REGEX", help="only commands that match")
    arguments = parser.parse_args()
    for bindir in arguments.old, arguments.new:
        if not (bindir / "opreport").exists():
            parser.error(f"{bindir} has no opreport")
    commands = [command for command in REPORTS if re.search(arguments.only, command)]
    differs = False
    for session_dir in arguments.sessions:
        for difference in compare(
            arguments.old.resolve(), arguments.new.resolve(), session_dir.resolve(), commands
        ):
            print(f"{session_dir}: {difference}", flush=True)
            differs = True
    return int(differs)


if __name__ == "__main__":
    sys.exit(main())
