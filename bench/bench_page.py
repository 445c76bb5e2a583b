"""How long the HTML report takes to write, to open and to answer."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Callable

from browser import Browser
from figures import Figure, at_least, at_most
from process import run
from suite import MB, WORKLOADS, Rounds, Workloads, benchmark, need

STACKS = 200_000
PAGE = Path("report.html")


def record_stacks(wanted: int) -> int:
    """Records the maze until the session has so many distinct stacks, and returns their number."""
    run("cc", "-O1", "-g", "-o", "maze", str(WORKLOADS / "maze.c"))
    count = 0
    while count < wanted:
        run("operf", "--append", "-F", "20000", "--stack-size=4K", "./maze", "2")
        count = run("opreport", "--format=folded").stdout.count("\n")
    return count


def milliseconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - started)


def use_page(browser: Browser) -> list[Figure]:
    """Each time runs from the input to the end of the frame that shows its effect."""
    opening = milliseconds(lambda: browser.open(PAGE))
    graph = browser.box("#flame")
    x, y = graph["x"] + 20, graph["y"] + 170

    def sweep() -> None:
        for step in range(50):
            browser.point(x + 20 * step, y + 100)
        browser.settle()

    pointing = milliseconds(sweep) / 50
    zooming = milliseconds(lambda: browser.click_at(x, y))
    inverting = milliseconds(lambda: browser.press("i"))
    browser.press("/")
    searching = max(milliseconds(lambda: browser.press(key)) for key in "m_12")
    if browser.complaints or not browser.evaluate("location.hash.includes('search=m_12')"):
        raise RuntimeError(f"the page does not work: {browser.complaints}")
    return [
        Figure("Opening, ms", opening, target=at_most(2000)),
        Figure("Moving the pointer, ms a frame", pointing, target=at_most(34)),
        Figure("Zooming, ms", zooming, target=at_most(200)),
        Figure("Inverting, ms", inverting, target=at_most(200)),
        Figure("Searching, ms for the slowest key", searching, target=at_most(200)),
    ]


@benchmark
def page(workloads: Workloads) -> Rounds:
    """report.html of 200,000 random stacks, about 24 deep, in Chromium without a GPU."""
    need("chromium", "cc")
    count = record_stacks(int(STACKS * workloads.scale))
    while True:
        writing = run("opreport", "-o", str(PAGE))
        with Browser() as browser:
            figures = use_page(browser)
        yield [
            Figure("Distinct stacks", count, target=at_least(STACKS), is_cost=False),
            Figure("Writing, s", writing.wall_seconds),
            Figure("File, MB", PAGE.stat().st_size / MB),
            *figures,
        ]
