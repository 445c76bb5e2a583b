"""Visits the files in the working directory, in one browser: visits.py NAME[,NAME...] [ARGUMENT...]

html.bats writes those files, and says what is in them.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

from page import Page, has, same

REPORT = Path("report.html")
TILER = [
    "600 60.00% 900 90.00% shade tiler",
    "300 30.00% 300 30.00% blend libmix.so",
    "100 10.00% 100 10.00% load_map tiler",
    "1,000 100.00% main tiler",
]


def by_mouse(page: Page) -> None:
    page.open(REPORT)
    same(page.requests[0], REPORT.resolve().as_uri())
    same([url for url in page.requests[1:] if not url.startswith("data:")], [])
    has(page.text("#summary"), "1,000 samples", "example")
    same(page.rows("functions"), TILER)
    has(page.frame(3, 89), "shade User", "Total 90.00% 900 samples", "Self 60.00% 600 samples")
    has(page.frame(3, 91), "load_map")
    has(page.frame(4, 29), "blend Library · libmix.so · tiler.c:")
    same(page.frame(4, 31), "")

    page.click_at(*page.spot(3, 50))
    has(page.frame(3, 99), "shade")
    has(page.frame(4, 33), "blend")
    same(page.rows("callers"), ["900 90.00% main"])
    same(page.rows("callees"), ["300 30.00% blend"])
    page.click("#callers .rows > *")
    same(page.rows("callees"), ["900 90.00% shade", "100 10.00% load_map"])
    page.click("#reset")
    has(page.frame(3, 99), "load_map")

    page.click("#inverted")
    has(page.frame(1, 75), "blend", "30.00%")
    has(page.frame(2, 75), "shade", "30.00%")
    has(page.frame(2, 10), "main", "60.00%")

    page.click("#functions [data-column=total]")
    same(page.rows("functions"), [TILER[3], *TILER[:3]])
    page.click("#functions [data-column=total]")
    same(page.rows("functions"), [*TILER[2::-1], TILER[3]])

    before = page.colour(1, 75)
    page.click("#search")
    page.press(*"BLEND|load")
    same(page.text("#matched"), "40.00%")
    same(page.rows("functions"), [TILER[2], TILER[1]])
    assert page.colour(1, 75)[:3] != before[:3] and page.colour(1, 10)[3] < 100
    page.press("(")
    same(page.text("#matched"), "No match")


def by_time(page: Page) -> None:
    page.open(REPORT)
    has(page.text("#time-caption"), "load 0.67")
    has(page.rows("functions")[0], "3,000 62.50%", "load_map")
    same(page.each("#time i", "Math.round(each.getBoundingClientRect().height)"), [22, 43, 11])

    first, second = (page.box(f"#time > :nth-child({n})") for n in (1, 2))
    page.drag(first["x"] + 5, second["x"] + 5, first["y"] + 5)
    has(page.text("#time-caption"), "load 1.50")
    has(page.text("#summary"), "1,800 samples")
    same([row.split()[1] for row in page.rows("functions")[:2]], ["50.00%", "50.00%"])
    has(page.fragment(), "time=1773457200-1773457320")

    page.press("ArrowRight")
    has(page.rows("functions")[0], "3,000 100.00%", "load_map")
    page.click("#all-time")
    has(page.text("#summary"), "4,800 samples")
    page.open(Path("change.html"))
    same(page.texts("#time"), [])


def by_keyboard(page: Page) -> None:
    page.open(REPORT)
    for _ in range(12):
        if page.evaluate("document.activeElement.id") != "flame":
            page.press("Tab")
    page.press("ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight")
    has(page.tooltip(), "load_map", "10.00%")
    page.press("Enter")
    has(page.text("#subject"), "load_map")
    zoomed = page.fragment()
    page.press("Backspace", "ArrowDown")
    has(page.tooltip(), "shade")
    page.evaluate("history.back()")
    page.wait_for("document.querySelector('#subject').innerText.includes('load_map')")
    same(page.fragment(), zoomed)

    page.press("Tab", "Tab", "Home", "ArrowDown", "t", "/", *"main")
    has(page.text("#subject"), "blend")
    page.open(REPORT, page.fragment())
    has(page.frame(3, 5), "load_map")
    has(page.text("#subject"), "blend")
    same(page.text("#matched"), "100.00%")
    same(page.evaluate("document.documentElement.dataset.theme"), "dark")
    page.press("Escape", "Escape", "i")
    same(page.fragment(), "#theme=dark&view=inverted")

    page.open(REPORT, "#zoom=x.y&function=%&metric=no&process=tgid:1&sort=no&main=no&search=%5B")
    has(page.frame(3, 5), "shade")


def luminance(colour: list[int]) -> float:
    red, green, blue = (((value / 255 + 0.055) / 1.055) ** 2.4 for value in colour[:3])
    return float(0.2126 * red + 0.7152 * green + 0.0722 * blue)


def kinds_and_themes(page: Page) -> None:
    kinds = ["User", "Library", "Interpreter", "JIT", "Kernel"]
    for scheme in "light", "dark":
        page.prefer(scheme)
        page.open(REPORT)
        same(sorted(page.texts("#legend span")), sorted(kinds))
        colours = [page.colour(2 + depth, 90) for depth in range(len(kinds))]
        same(len({tuple(value // 16 for value in colour[:3]) for colour in colours}), len(kinds))
        paper = page.each("header", "getComputedStyle(each).backgroundColor.match(/\\d+/g)")[0]
        same(luminance([*map(int, paper)]) < 0.1, scheme == "dark")
        # Names are white in the dark, and nearly black otherwise.
        ink = 1 if scheme == "dark" else 0.015
        for colour in colours:
            darker, lighter = sorted([luminance(colour), ink])
            assert (lighter + 0.05) / (darker + 0.05) > 4.4, (scheme, colour)
    for depth, kind in enumerate(kinds):
        has(page.frame(2 + depth, 90), f" {kind} ")


def long_names(page: Page) -> None:
    page.open(Path("templates.html"))
    page.evaluate("painted = []; CanvasRenderingContext2D.prototype.fillText = "
                  "(text) => painted.push(text)")
    page.press("t")
    same(page.evaluate("painted.slice(-6)"),
         ["bool std::operator<", "std::less::operator()", "sort", "run::{lambda#1}::operator()",
          "Grid::operator[]", "<Vec as Drop>::drop"])


def names(page: Page, *given: str) -> None:
    for path in REPORT, Path("graph.svg"):
        page.open(path)
        if path == REPORT:
            same(page.each("#functions bdi", "each.textContent"), list(given))
            has(page.frame(2, 1), given[0])
            page.click_at(*page.spot(2, 1))
            has(page.text("#subject"), given[0])
            has(page.options("process")[2], given[0])
            page.click("#tab-source")
            has(page.text("#source"), given[0])
            page.click("#tab-recording")
            has(page.text("#recording"), given[0])
        else:
            same(page.each("#frames text", "each.textContent")[2:], list(given))
        page.press("/", *"<img")
        has(page.text("#matched"), "40.00%")
        same(page.each("img, b[id]", "each.outerHTML"), [])
        same(page.evaluate("typeof hacked"), "undefined")


def metrics_and_processes(page: Page) -> None:
    page.open(REPORT)
    same(
        sorted(page.options("metric")),
        ["CYCLES", "HEAP: bytes", "HEAP: live", "HEAP: peak", "TRACED: longest", "TRACED: time",
         "WAIT"],
    )
    page.choose("metric", "CYCLES")
    same(page.options("process"), ["All", "tiler (7) · 75.00%", "worker (8) · 25.00%"])
    page.choose("process", "worker")
    same(page.rows("functions")[0], "10 100.00% 10 100.00% load_map tiler")
    page.choose("metric", "WAIT")
    has(page.text(".flame"), "Nothing was measured")
    page.choose("process", "All")
    has(page.frame(3, 50), "shade", "2,500,000,000 ns (2.5 s)")
    page.choose("metric", "HEAP: bytes")
    same(page.rows("functions")[0], "3 MiB 75.00% 3 MiB 75.00% shade tiler")
    page.choose("metric", "HEAP: peak")
    has(page.frame(2, 50), "main", "Maximum 100.00% 600 bytes")
    has(page.frame(3, 74), "shade", "600 bytes")
    has(page.frame(3, 76), "load_map", "33.33% 200 bytes")
    page.choose("metric", "HEAP: live")
    page.open(REPORT, page.fragment())
    same(page.frame(0, 50), "all Total 100.00% 12")


def derived_metric(page: Page) -> None:
    page.open(Path("derived.html"), "#metric=INSTRUCTIONS")
    page.click("#functions [data-column=ratio-IPC]")
    same([row.split()[4:-1] for row in page.rows("functions")],
         [["3.00", "load_map"], ["0.25", "shade"], ["main"]])


def differential(page: Page) -> None:
    page.open(REPORT)
    has(page.text("#summary"), "1,000 samples → 2,000 samples")
    has(page.frame(1, 99), "retiler", "old 100.00%", "new 100.00%")
    has(page.frame(3, 5), "shade", "old 90.00% 900 samples", "new 100.00% 2,000", "+10.00")
    has(page.frame(3, 98), "load_map", "new 0.00%", "−10.00")
    has(page.frame(4, 5), "blend", "+1.00~", "within noise")
    page.frame(9, 50)
    grew, gone, noise = page.colour(3, 80), page.colour(3, 99), page.colour(4, 25)
    assert grew[0] > grew[2] + 20 and gone[2] > gone[0] + 20 and abs(noise[0] - noise[2]) < 20
    has(page.rows("functions")[0], "60.00% → 69.00% +9.00", "shade")
    has(page.rows("functions")[-1], "−10.00", "load_map")

    page.open(Path("graph.svg"))
    same(page.each("#frames > svg", "each.classList[0].slice(0, 4)")[3:], ["more", "less", "same"])
    has(page.texts("#frames title")[4], "load_map (100 samples, 10.00% → 0 samples, 0.00%)")


def source(page: Page, line: str, code: str) -> None:
    page.open(REPORT, "#detail=source")
    same(page.text("#source .hottest"), f"600 60.00% 900 90.00% {line} {' '.join(code.split())}")
    page.open(Path("bare.html"), "#detail=source")
    same(page.text("#source .hottest"), f"600 60.00% 900 90.00% {line}")
    has(page.text("#source .remark"), "without source code")
    page.open(Path("moved.html"), "#detail=source")
    has(page.text("#source .remark"), "No such file", "--search-dirs")
    page.open(Path("found.html"), "#detail=source")
    has(page.text("#source .hottest"), " ".join(code.split()))


def without_stacks(page: Page) -> None:
    page.open(Path("arcs.html"))
    has(page.text("#warnings"), "only arcs")
    same(page.rows("functions")[0], "600 60.00% shade tiler")
    same(page.rows("callees"), ["300 30.00% blend"])
    page.open(Path("flat.html"))
    has(page.text("#warnings"), "no call stacks", "25 samples were lost")
    has(page.frame(2, 50), "shade", "100.00%")
    has(page.text("#callers"), "Calls were not recorded")
    page.click("#tab-recording")
    has(page.text("#recording"), "Example Chip, 2,400 MHz", "buffer was full (25.00%)")


def deep_stack(page: Page) -> None:
    page.open(REPORT)
    for _ in range(30):
        page.each("#flame", "each.scrollTop = each.scrollHeight")
        page.settle()
    has(page.frame(5002, 95), "load_map", "Self 10.00%")
    page.click_at(*page.spot(5002, 95))
    page.open(REPORT, page.fragment())
    has(page.frame(5002, 5), "load_map", "Self 10.00%")


def real(page: Page, total: str) -> None:
    page.open(REPORT)
    has(page.text("#summary"), f"{int(total):,} samples")
    page.press("/", *"heavy")
    page.click("#functions .rows > *")
    has(page.text("#subject"), "heavy", "JIT · node [jit]")
    page.open(Path("cut.html"))
    has(page.text("[role=alert]"), "may be damaged")


def against_text(page: Page) -> None:
    def cells(figures: list[dict[str, float]]) -> str:
        samples, percent = figures[0]["samples"], figures[0]["percent"]
        return f"{samples:,} {percent:.2f}% " if samples else ""

    def load(name: str) -> dict[str, Any]:
        return {row["symbol"]: row for row in json.loads(Path(name).read_text())["rows"]}

    totals, calls = load("totals.json"), load("calls.json")
    page.resize(1280, 1200)
    page.open(REPORT, "#sort=name")
    same(
        page.rows("functions"),
        [f"{cells(row['self'])}{cells(row['total'])}{name} [script]"
         for name, row in sorted(totals.items())],
    )
    for index, name in enumerate(sorted(totals), 1):
        page.click(f"#functions .rows > :nth-child({index})")
        for role in "callers", "callees":
            wanted = [f"{cells(arc['total'])}{arc['symbol']}" for arc in calls[name][role]]
            same(sorted(row for row in page.rows(role) if "tiler" not in row), sorted(wanted))


def picture(page: Page) -> None:
    shade, load_map, blend = (f"#frames > svg:nth-child({n}) rect" for n in (4, 5, 6))
    page.open(Path("graph.svg"))
    whole = page.box("#frames > svg rect")["width"]
    same(round(100 * page.box(blend)["width"] / whole), 30)
    page.click(shade)
    same(round(100 * page.box(blend)["width"] / whole), 33)
    same(page.box(load_map)["width"], 0)
    page.click("#reset")
    same(round(100 * page.box(load_map)["width"] / whole), 10)
    page.press("/", *"shade|blend")
    has(page.text("#matched"), "90.00%")
    same(page.texts("#frames .match text"), ["shade", "blend"])


def memory(page: Page) -> None:
    page.open(REPORT)
    page.click("#tab-lifetimes")
    has(page.text("#lifetimes aside"), "acquire")
    bands = page.box("#lifetime-bands")
    # The second band's one row, below the first band's three.
    spot = (bands["x"] + bands["width"] * 0.7, bands["y"] + 33)
    page.click_at(*spot)
    has(page.text("#chosen-block"), "4,096 bytes at 0x")
    allocated, freed = page.texts("#lifetimes aside section")
    has(allocated, "Allocated", "acquire", "counts.c:", "pattern", "main")
    has(freed, "Freed", "dispose", "pattern")
    page.press("+")
    zoomed = page.fragment()
    has(zoomed, "span=")
    page.press("ArrowLeft")
    assert page.fragment() != zoomed
    page.press("Escape")
    has(page.text("#lifetimes aside"), "Allocators")
    page.choose("lives", "Heap, by size and stack")
    page.click_at(*spot)
    has(page.text("#chosen-block"), " bytes at 0x")
    page.click("#tab-sizes")
    has(page.text(".drawing"), "Heap: sizes", "16 allocated")
    page.click("#tab-fragmentation")
    has(page.text(".drawing"), "waste at the peak", "4 blocks in")


if __name__ == "__main__":
    with Page() as browser:
        for visit in sys.argv[1].split(","):
            globals()[visit](browser, *sys.argv[2:])
        same(browser.complaints, [])
