"""An HTTP proxy on loopback that delays, spoils and logs requests. It keeps the Host header, so signatures hold."""

import contextlib
import random
import socket
import struct
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum, auto
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self
from urllib.parse import urlsplit

from scripts.servers.launch import HOST

HOP_HEADERS = {"connection", "expect", "keep-alive", "transfer-encoding"}


class Fault(StrEnum):
    # The server never sees the request.
    THROTTLE = auto()
    RESET = auto()
    # The server acts on it, and then half the reply comes, or none.
    CUT_SHORT = auto()
    LOSE_REPLY = auto()
    # Half the reply comes, and then nothing until the client gives up.
    STALL = auto()


@dataclass
class Request:
    method: str
    # With the query, still encoded.
    path: str
    # Names are in lower case.
    headers: dict[str, str]
    # The log keeps it only for a POST.
    body: bytes
    arrived_s: float = field(default_factory=time.monotonic)
    fault: Fault | None = None
    # The server's, or 0 if it was not asked.
    status: int = 0
    reply_bytes: int = 0


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Faults:
    # This share of requests meets one of `kinds`.
    share: float = 0
    kinds: tuple[Fault, ...] = (Fault.THROTTLE, Fault.RESET, Fault.CUT_SHORT)
    seed: int = 1
    delay_s: float = 0
    # Whether a request that would have got through loses its reply after the server has acted.
    lose_reply: Callable[[Request], bool] = lambda _: False
    # Chooses a request's fate before chance does: a fault, or a reply in the server's place.
    intercept: Callable[[Request], Fault | Reply | None] = lambda _: None


def throttled(request: Request) -> Reply:
    """As a REST catalog or S3 says it."""
    if "/v1/" in request.path:
        body = b'{"error": {"message": "Too many requests", "type": "TooManyRequestsException", "code": 429}}'
        return Reply(429, body, {"content-type": "application/json"})
    return Reply(503, b"<Error><Code>SlowDown</Code><Message>Reduce your request rate.</Message></Error>")


class FaultProxy(ThreadingHTTPServer):
    """`faults` may be replaced while it runs. With no upstream it is a mock, and `intercept` must give every reply."""

    request_queue_size = 256

    def __init__(self, upstream_url: str = "", faults: Faults | None = None) -> None:
        super().__init__((HOST, 0), Handler)
        self.upstream = urlsplit(upstream_url).netloc
        self.url = f"http://{HOST}:{self.server_port}{urlsplit(upstream_url).path}"
        self.faults = faults or Faults()
        self.requests: list[Request] = []
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def decide(self, request: Request) -> Fault | Reply | None:
        with self._lock:
            self.requests.append(request)
            chance = random.Random(f"{self.faults.seed}/{len(self.requests)}")
            fate = self.faults.intercept(request)
            if fate is None and chance.random() < self.faults.share:
                fate = chance.choice(self.faults.kinds)
            return Fault.LOSE_REPLY if fate is None and self.faults.lose_reply(request) else fate


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: FaultProxy

    def handle(self) -> None:
        self._upstream = HTTPConnection(self.server.upstream or HOST)
        with contextlib.closing(self._upstream), contextlib.suppress(ConnectionError):
            super().handle()

    def relay(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        length = int(headers.get("content-length", 0))
        request = Request(self.command, self.path, headers, self.rfile.read(length))
        if len(request.body) < length:
            raise ConnectionAbortedError
        fate = self.server.decide(request)
        time.sleep(self.server.faults.delay_s)
        request.fault = fate if isinstance(fate, Fault) else None
        if fate is Fault.RESET:
            self._reset()
        elif isinstance(fate, Reply):
            self._send(fate)
        elif fate is Fault.THROTTLE:
            self._send(throttled(request))
        else:
            self._send(self._forward(request), fate)
        if request.method != "POST":
            request.body = b""

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def _forward(self, request: Request) -> Reply:
        assert self.server.upstream, f"the mock has no reply to {request.method} {request.path}"
        self._upstream.putrequest(request.method, request.path, skip_host=True, skip_accept_encoding=True)
        for name, value in request.headers.items():
            if name not in HOP_HEADERS:
                self._upstream.putheader(name, value)
        self._upstream.endheaders(request.body)
        response = self._upstream.getresponse()
        body = response.read()
        request.status, request.reply_bytes = response.status, len(body)
        return Reply(response.status, body, {name.lower(): value for name, value in response.getheaders()})

    def _send(self, reply: Reply, fault: Fault | None = None) -> None:
        body = b"" if self.command == "HEAD" else reply.body
        if fault is Fault.LOSE_REPLY or (fault and not body):
            self._reset()
            return
        self.send_response_only(reply.status)
        for name, value in ({"content-length": str(len(reply.body))} | reply.headers).items():
            if name not in HOP_HEADERS:
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if fault else body)
        if fault is Fault.STALL:
            self.rfile.read()
        if fault:
            self.close_connection = True

    def _reset(self) -> None:
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.connection.close()
        self.close_connection = True
