"""Measures opscope beside its peers, and exits with 1 if a target is missed."""

from __future__ import annotations

import argparse
import importlib
import os
import sys
import tempfile
from contextlib import closing
from itertools import islice
from pathlib import Path

from figures import Row, table
from process import CommandFailed
from suite import BENCHMARKS, ONLY_ON_REQUEST, Unavailable, Workloads


def parse_arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {name:14}{function.__doc__}" for name, function in BENCHMARKS.items())
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"benchmarks:\n{listing}\n\nexample:\n  make bench BENCH='--rounds=5 stacks'",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="run only these benchmarks")
    parser.add_argument("--bindir", type=Path, help="where opscope is (default: on PATH)")
    parser.add_argument("--rounds", type=int, default=3, help="default: %(default)s")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the workloads' length")
    arguments = parser.parse_args()
    for name in arguments.names:
        if name not in BENCHMARKS:
            parser.error(f"there is no benchmark {name}; choose from {', '.join(BENCHMARKS)}")
    if arguments.rounds < 1 or arguments.scale <= 0:
        parser.error("--rounds and --scale must be above 0")
    return arguments


def measure(name: str, workloads: Workloads, n_rounds: int) -> list[Row]:
    with tempfile.TemporaryDirectory(prefix="opscope-bench-") as scratch:
        # Both tools keep caches and settings under these.
        os.environ.update(HOME=scratch, XDG_CACHE_HOME=f"{scratch}/cache")
        os.chdir(scratch)
        try:
            with closing(BENCHMARKS[name](workloads)) as rounds:
                return [Row(name, figures) for figures in zip(*islice(rounds, n_rounds))]
        finally:
            os.chdir("/")


def main() -> int:
    for path in sorted(Path(__file__).parent.glob("bench_*.py")):
        importlib.import_module(path.stem)
    arguments = parse_arguments()
    if arguments.bindir:
        os.environ["PATH"] = f"{arguments.bindir.resolve()}:{os.environ['PATH']}"
    os.environ.pop("DEBUGINFOD_URLS", None)
    os.environ["LC_ALL"] = "C.UTF-8"

    rows: list[Row] = []
    failed = False
    usual = [name for name, function in BENCHMARKS.items() if function not in ONLY_ON_REQUEST]
    for name in arguments.names or usual:
        print(f"{name}: {BENCHMARKS[name].__doc__}", file=sys.stderr)
        try:
            rows += measure(name, Workloads(arguments.scale), arguments.rounds)
        except Unavailable as reason:
            print(f"{name}: skipped, because {reason}", file=sys.stderr)
        except CommandFailed as failure:
            print(f"{name}: {failure}", file=sys.stderr)
            failed = True
    print(f"Medians of {arguments.rounds} rounds (lowest-highest), on {os.cpu_count()} CPUs.\n")
    print(table(rows))
    return int(failed or any(row.is_missed() for row in rows))


if __name__ == "__main__":
    sys.exit(main())
