"""What a benchmark measures, and the table that sums up its rounds."""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import median
from typing import Sequence


@dataclass(frozen=True)
class Target:
    """A bound on the median of opscope's figure, or of the peer's figure divided by it."""

    bound: float
    is_upper: bool
    on_ratio: bool = False
    every_round: bool = False
    aim: float | None = None  # Shown, but not judged.

    def is_met(self, values: Sequence[float]) -> bool:
        judged = values if self.every_round else [median(values)]
        return max(judged) <= self.bound if self.is_upper else min(judged) >= self.bound

    def __str__(self) -> str:
        ratio = "ratio " if self.on_ratio else ""
        always = " always" if self.every_round else ""
        aim = f", aim {self.aim:g}" if self.aim else ""
        return f"{ratio}{'<=' if self.is_upper else '>='} {self.bound:g}{always}{aim}"


def at_most(bound: float, every_round: bool = False) -> Target:
    return Target(bound, is_upper=True, every_round=every_round)


def at_least(bound: float) -> Target:
    return Target(bound, is_upper=False)


def times_better(bound: float, aim: float | None = None) -> Target:
    return Target(bound, is_upper=False, on_ratio=True, aim=aim)


@dataclass(frozen=True)
class Figure:
    """One round's value. A cost gets a ratio; a share or a count of losses does not."""

    title: str
    ours: float
    peer: float | None = None
    target: Target | None = None
    is_cost: bool = True


def number(value: float) -> str:
    """At least three significant digits, and never an exponent."""
    if value == 0 or not math.isfinite(value):
        return f"{value:g}"
    return f"{value:.{max(0, 2 - math.floor(math.log10(abs(value)))) + (99 < value < 100)}f}"


def with_spread(values: Sequence[float]) -> str:
    if not values:
        return ""
    low, high = number(min(values)), number(max(values))
    return low if low == high else f"{number(median(values))} ({low}-{high})"


@dataclass(frozen=True)
class Row:
    """One figure over all the rounds."""

    benchmark: str
    rounds: Sequence[Figure]

    def ratios(self) -> list[float]:
        return [
            figure.peer / figure.ours if figure.ours else math.inf
            for figure in self.rounds
            if figure.peer is not None and figure.is_cost
        ]

    def is_missed(self) -> bool:
        target = self.rounds[0].target
        ours = [figure.ours for figure in self.rounds]
        return target is not None and not target.is_met(self.ratios() if target.on_ratio else ours)

    def cells(self) -> list[str]:
        target = self.rounds[0].target
        peers = [figure.peer for figure in self.rounds if figure.peer is not None]
        return [
            self.benchmark,
            self.rounds[0].title,
            with_spread([figure.ours for figure in self.rounds]),
            number(median(peers)) if peers else "",
            with_spread(self.ratios()),
            str(target or ""),
            "" if target is None else "NO" if self.is_missed() else "yes",
        ]


def table(rows: Sequence[Row]) -> str:
    """Markdown, which is also fit for a terminal."""
    lines = [["Benchmark", "Figure", "opscope", "Peer", "Peer / opscope", "Target", "Met"]]
    lines += [row.cells() for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(
        "| " + " | ".join(cell.ljust(width) for cell, width in zip(line, widths)) + " |"
        for line in lines
    )
