"""Drives headless Chromium as a user would, over its DevTools pipe. Tests use it too."""

from __future__ import annotations

import base64
import json
import os
import select
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

TIMEOUT_SECONDS = 120
# It must not reach for the network, and nothing may wait for a window that nobody sees.
FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-extensions",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
WITHOUT_GPU = ["--disable-gpu"]
WITH_WEBGL = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
# Chromium acts on some keys only if it gets their codes.
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "ArrowUp": 38, "ArrowDown": 40}


class BrowserError(Exception):
    pass


class Browser:
    """A context manager with one tab. Anything that a page throws or logs is in `complaints`."""

    def __init__(
        self, width: int = 1280, height: int = 800, scale: float = 1, webgl: bool = False
    ) -> None:
        self.complaints: list[str] = []
        self.requests: list[str] = []
        self._directory = tempfile.mkdtemp()
        self._received = b""
        self._last_id = 0
        self._session: dict[str, str] = {}
        self._has_loaded = False
        flags = FLAGS + (WITH_WEBGL if webgl else WITHOUT_GPU)
        flags.append(f"--user-data-dir={self._directory}")
        if os.geteuid() == 0:
            flags.append("--no-sandbox")
        # It reads from descriptor 3 and writes to 4.
        self._child = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", "chromium", *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
        )
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(width, height, scale)

    def __enter__(self) -> Browser:
        return self

    def __exit__(self, *_: object) -> None:
        # It ends, with all its processes, when its pipe does.
        self._child.communicate(timeout=TIMEOUT_SECONDS)
        shutil.rmtree(self._directory, ignore_errors=True)

    def _receive(self) -> Any:
        assert self._child.stdout
        while b"\0" not in self._received:
            is_ready = select.select([self._child.stdout], [], [], TIMEOUT_SECONDS)[0]
            more = self._child.stdout.read(1 << 20) if is_ready else b""
            if not more:
                raise BrowserError("Chromium has ended, or does not answer")
            self._received += more
        text, _, self._received = self._received.partition(b"\0")
        message = json.loads(text)
        event = message.get("method")
        if event == "Page.loadEventFired":
            self._has_loaded = True
        elif event == "Network.requestWillBeSent":
            self.requests.append(message["params"]["request"]["url"])
        elif event in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"):
            self.complaints.append(json.dumps(message["params"]))
        return message

    def call(self, method: str, **params: object) -> Any:
        assert self._child.stdin
        self._last_id += 1
        request = {"id": self._last_id, "method": method, "params": params, **self._session}
        self._child.stdin.write(json.dumps(request).encode() + b"\0")
        while (message := self._receive()).get("id") != self._last_id:
            pass
        if "error" in message:
            raise BrowserError(f"{method}: {message['error']}")
        return message["result"]

    def evaluate(self, script: str) -> Any:
        reply = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        if "exceptionDetails" in reply:
            raise BrowserError(f"{script}: {reply['result'].get('description')}")
        return reply["result"].get("value")

    def wait_for(self, condition: str) -> None:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not self.evaluate(f"Boolean({condition})"):
            if self.complaints or time.monotonic() > deadline:
                raise BrowserError(f"gave up waiting for {condition}: {self.complaints}")
            time.sleep(0.005)

    def settle(self) -> None:
        """Returns once the next frame has been drawn."""
        self.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")

    def load(self, url: str) -> None:
        self._has_loaded = False
        self.call("Page.navigate", url=url)
        while not self._has_loaded:
            self._receive()

    def open(self, path: Path, fragment: str = "") -> None:
        """Loads a page or a picture afresh, and waits until it is drawn."""
        if self.requests:
            self.load("about:blank")
        self.load(path.resolve().as_uri() + fragment)
        self.wait_for("!document.querySelector('#waiting:not([role=alert])')")
        if not self.evaluate("Boolean(document.querySelector('main, [role=alert], #frames'))"):
            raise BrowserError(f"{path} is missing, or is no page or picture of opscope's")
        self.settle()

    def resize(self, width: int, height: int, scale: float = 1) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": scale}
        self.call("Emulation.setDeviceMetricsOverride", mobile=False, **size)

    def prefer(self, scheme: str) -> None:
        feature = {"name": "prefers-color-scheme", "value": scheme}
        self.call("Emulation.setEmulatedMedia", features=[feature])

    def point(self, x: float, y: float) -> None:
        self.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)

    def click_at(self, x: float, y: float) -> None:
        for kind in "mousePressed", "mouseReleased":
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)
        self.settle()

    def box(self, selector: str) -> dict[str, float]:
        found = f"document.querySelector({json.dumps(selector)})"
        return dict(self.evaluate(f"{found}.getBoundingClientRect().toJSON()"))

    def drag(self, from_x: float, to_x: float, y: float) -> None:
        for kind, x in ("mousePressed", from_x), ("mouseMoved", to_x), ("mouseReleased", to_x):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)
        self.settle()

    def click(self, selector: str) -> None:
        box = self.box(selector)
        self.click_at(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def press(self, *keys: str) -> None:
        """Each is a character, or a name such as "ArrowDown"."""
        for key in keys:
            text = key if len(key) == 1 else "\r" if key == "Enter" else ""
            common = {"key": key, "windowsVirtualKeyCode": KEY_CODES.get(key, 0)}
            self.call("Input.dispatchKeyEvent", type="keyDown", text=text, **common)
            self.call("Input.dispatchKeyEvent", type="keyUp", **common)
        self.settle()

    def screenshot(self) -> bytes:
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])
