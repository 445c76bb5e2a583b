"""Opens a file in speedscope under Chromium, and prints its table as "SELF TOTAL NAME" lines.

Usage: speedscope_rows.py PACKAGE_DIR FILE
"""
import base64
import html
import json
import re
import sys
import tempfile
import time
from pathlib import Path

from browser import TIMEOUT_SECONDS, Browser


def page_for(package: Path, profile: Path, scratch: Path) -> str:
    """Hands the file over as speedscope's own command does."""
    content = base64.b64encode(profile.read_bytes()).decode()
    loader = scratch / "profile.js"
    loader.write_text(f"speedscope.loadFileFromBase64({json.dumps(profile.name)}, '{content}')")
    page = (package / "dist/release/index.html").resolve().as_uri()
    with Browser(800, 1600, webgl=True) as browser:
        browser.load(f"{page}#localProfilePath={loader}&view=sandwich")
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not browser.evaluate("document.querySelector('td') !== null"):
            assert time.monotonic() < deadline, browser.complaints
            time.sleep(0.05)
        browser.settle()
        return str(browser.evaluate("document.body.outerHTML"))


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        page = page_for(Path(sys.argv[1]), Path(sys.argv[2]), Path(scratch))
    for row in re.findall(r"<tr[^>]*>(<td.*?)</tr>", page):
        total, own, name = (html.unescape(re.sub("<[^>]*>", "", cell))
                            for cell in re.findall(r"<td.*?</td>", row))
        print(*(figure.split()[0].replace(",", "") for figure in (own, total)), name)


if __name__ == "__main__":
    main()
