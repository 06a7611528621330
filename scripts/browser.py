"""Headless Chromium, driven through its debugging pipe. It can reach nothing but 127.0.0.1."""

import base64
import itertools
import json
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--hide-scrollbars"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-proxy-server"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--remote-debugging-pipe",
]
PATIENCE_S = 60


class Page:
    def __init__(self, commands: IO[bytes], answers: IO[bytes]) -> None:
        self._commands, self._answers = commands, answers
        self._ids = itertools.count(1)
        self._unread = b""
        self._session: dict[str, Any] = {}
        self._events: list[Any] = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def call(self, method: str, **params: Any) -> Any:
        request = {"id": next(self._ids), "method": method, "params": params} | self._session
        self._commands.write(json.dumps(request).encode() + b"\0")
        while (message := self._receive()).get("id") != request["id"]:
            self._events.append(message)
        if "error" in message or "exceptionDetails" in message["result"]:
            raise RuntimeError(message)
        return message["result"]

    def _receive(self) -> Any:
        while b"\0" not in self._unread:
            if not (chunk := self._answers.read(1 << 20)):
                raise RuntimeError("Chromium has stopped")
            self._unread += chunk
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def open(self, url: str, width: int = 1360, height: int = 900, scale: float = 1) -> None:
        self.call(
            "Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=scale, mobile=False
        )
        self.call("Page.navigate", url=url)

    def evaluate(self, expression: str) -> Any:
        return self.call("Runtime.evaluate", expression=expression, returnByValue=True)["result"].get("value")

    def texts(self, selector: str, of: str = "textContent") -> list[str]:
        return list(self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map((e) => e.{of})"))

    def wait_for(self, selector: str, text: str = "") -> None:
        """Fails at once if a script throws, or the page's security policy refuses something."""
        deadline = time.monotonic() + PATIENCE_S
        while True:
            is_shown = any(text in found for found in self.texts(selector))
            refusals = [entry for entry in self._heard("Log.entryAdded") if entry["entry"]["source"] == "security"]
            if faults := self._heard("Runtime.exceptionThrown") + refusals:
                raise RuntimeError(faults)
            if is_shown:
                return
            if time.monotonic() > deadline:
                raise TimeoutError(f"no {selector} shows {text!r} in: {self.texts('body')}")
            time.sleep(0.05)

    def boxes(self, selector: str) -> list[dict[str, float]]:
        return list(
            self.evaluate(
                f"[...document.querySelectorAll({json.dumps(selector)})].map((e) => e.getBoundingClientRect().toJSON())"
            )
        )

    def press(self, key: str) -> None:
        """A character, or a key's name such as Enter."""
        codes = {"Tab": 9, "Enter": 13, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
        text = {"text": "\r" if key == "Enter" else key} if len(key) == 1 or key == "Enter" else {}
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key, windowsVirtualKeyCode=codes.get(key, 0), **text)
        self.call("Input.dispatchKeyEvent", type="keyUp", key=key, windowsVirtualKeyCode=codes.get(key, 0))

    def click(self, selector: str, text: str = "") -> None:
        """With the mouse, on the first such element that holds the text."""
        box = self.evaluate(
            f"""[...document.querySelectorAll({json.dumps(selector)})]
                .filter((e) => e.textContent.includes({json.dumps(text)})).slice(0, 1)
                .map((e) => (e.scrollIntoViewIfNeeded(), e.getBoundingClientRect().toJSON()))[0]"""
        )
        middle = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for action in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=action, button="left", clickCount=1, **middle)

    def screenshot(self) -> bytes:
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    def requested_urls(self) -> list[str]:
        return [sent["request"]["url"] for sent in self._heard("Network.requestWillBeSent")]

    def _heard(self, method: str) -> list[Any]:
        return [event["params"] for event in self._events if event.get("method") == method]


@contextmanager
def browser(program: str, profile: Path) -> Iterator[Page]:
    flags = [*FLAGS, f"--user-data-dir={profile}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
    # It takes commands on descriptor 3 and answers on 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program, *flags]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        try:
            assert process.stdin is not None and process.stdout is not None
            yield Page(process.stdin, process.stdout)
        finally:
            process.terminate()
