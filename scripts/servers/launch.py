"""What every server needs: a folder, free ports, a process that ends with us, and a wait until it answers."""

import contextlib
import ctypes
import os
import signal
import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

HOST = "127.0.0.1"
START_TIMEOUT_S = 180
SHOWN_LOG_CHARS = 4000
PR_SET_PDEATHSIG = 1


class ServerError(Exception):
    """A server did not start."""


@dataclass(frozen=True)
class Site:
    """Where a server is to run."""

    # The environment that holds the programs.
    prefix: Path
    # Its own, and empty.
    folder: Path
    # Those of the servers before it in the registry.
    variables: dict[str, str]
    # Whether it will be busy for long enough that a JVM gains by optimising its code.
    runs_long: bool = False


@dataclass(frozen=True)
class Server:
    command: Sequence[str | Path]
    # What its clients are given.
    variables: dict[str, str]
    # Called until it raises nothing. It may also create what clients expect, such as a bucket.
    prepare: Callable[[], object]
    environment: dict[str, str] = field(default_factory=dict)
    user: int | None = None
    stop_signal: signal.Signals = signal.SIGKILL


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


def fetch(url: str | urllib.request.Request) -> None:
    """Raises unless the URL answers with success. No proxy is asked."""
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=10).close()


class Process:
    """A running server. It must be started by a thread that outlives it."""

    def __init__(self, name: str, server: Server, folder: Path) -> None:
        self._name, self._server, self._folder, self._log = name, server, folder, folder / "server.log"
        self.start()

    def start(self) -> None:
        server, folder = self._server, self._folder
        prctl = ctypes.CDLL(None).prctl
        with self._log.open("a") as log:
            self._process = subprocess.Popen(
                server.command,
                cwd=folder,
                env={"PATH": os.defpath, "HOME": str(folder), "LC_ALL": "C.UTF-8", "TZ": "UTC"} | server.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                user=server.user,
                group=server.user,
                extra_groups=None if server.user is None else [],
                # Ctrl-C is for the command, which may still need its servers to tidy up.
                start_new_session=True,
                preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, int(server.stop_signal)),
            )

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def folder(self) -> Path:
        return self._folder

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_TIMEOUT_S
        while True:
            try:
                self._server.prepare()
                return
            except Exception as failure:
                if self._process.poll() is not None or time.monotonic() > deadline:
                    log = self._log.read_text(errors="replace")[-SHOWN_LOG_CHARS:]
                    raise ServerError(f"{self._name} did not start: {failure}\nIts log ends:\n{log}") from failure
            time.sleep(0.1)

    def stop(self) -> None:
        self._process.send_signal(self._server.stop_signal)
        self._process.wait()
