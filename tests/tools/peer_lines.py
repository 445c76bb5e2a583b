# SPDX-License-Identifier: GPL-2.0-or-later
"""Prints llvm-symbolizer's answers for the addresses on stdin as "symbolize inlines" does."""
import json
import subprocess
import sys


def main() -> None:
    command = ["llvm-symbolizer", "--output-style=JSON", "--no-demangle", "--obj", sys.argv[1]]
    for line in subprocess.check_output(command, text=True).splitlines():
        words = []
        for frame in json.loads(line)["Symbol"]:
            path = frame["FileName"].replace("/./", "/") or "??"
            words += [f"{path}:{frame['Line']}", frame["FunctionName"]]
        print(*words[:-1])


main()
