"""The HTML report as its reader sees it."""

from __future__ import annotations

import json
from typing import Any

from browser import Browser

ROW_HEIGHT = 20


def same(got: object, wanted: object) -> None:
    assert got == wanted, f"expected {wanted!r}, not {got!r}"


def has(text: str, *parts: str) -> None:
    for part in parts:
        assert part in text, f"expected {part!r} in {text!r}"


class Page(Browser):
    def each(self, selector: str, expression: str) -> list[Any]:
        found = f"document.querySelectorAll({json.dumps(selector)})"
        return list(self.evaluate(f"[...{found}].map((each) => {expression})"))

    def texts(self, selector: str) -> list[str]:
        """What can be read in each match, with single blanks."""
        texts = self.each(selector, "each.innerText ?? each.textContent")
        return [" ".join(text.split()) for text in texts]

    def text(self, selector: str) -> str:
        (only,) = self.texts(selector)
        return only

    def rows(self, table: str) -> list[str]:
        return self.texts(f"#{table} .rows > *")

    def spot(self, depth: int, percent: float) -> tuple[float, float]:
        """A place in the flame graph. The root's depth is 0."""
        box = self.box("#flame .sheet")
        return box["x"] + box["width"] * percent / 100, box["y"] + (depth + 0.5) * ROW_HEIGHT

    def tooltip(self) -> str:
        return "".join(self.texts("#tooltip:not([hidden])"))

    def frame(self, depth: int, percent: float) -> str:
        """The tooltip of the frame there."""
        self.point(*self.spot(depth, percent))
        self.settle()
        return self.tooltip()

    def colour(self, depth: int, percent: float) -> list[int]:
        """Red, green, blue and alpha, from above the frame's name."""
        box, (x, y) = self.box("#flame canvas"), self.spot(depth, percent)
        pixel = f"""{{
            const copy = new OffscreenCanvas(1, 1).getContext("2d");
            copy.drawImage(each, {round(box['x'] - x)}, {round(box['y'] - y) + 7});
            return [...copy.getImageData(0, 0, 1, 1).data];
        }}"""
        return list(self.each("#flame canvas", pixel)[0])

    def options(self, menu: str) -> list[str]:
        return self.each(f"#{menu} option", "each.textContent")

    def choose(self, menu: str, label: str) -> None:
        """With the keys, since a menu opens outside the page."""
        steps = [option.startswith(label) for option in self.options(menu)].index(True)
        steps -= self.each(f"#{menu}", "each.selectedIndex")[0]
        self.each(f"#{menu}", "each.focus()")
        for _ in range(abs(steps)):
            self.press("ArrowDown" if steps > 0 else "ArrowUp")
        has(self.each(f"#{menu}", "each.selectedOptions[0].textContent")[0], label)

    def fragment(self) -> str:
        return str(self.evaluate("location.hash"))
