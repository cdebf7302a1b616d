"""An HTTP proxy in front of MinIO, which records requests and injects faults.

Each process gets a port of its own, so that the proxy knows who is asking.
"""

import re
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from bucket import BUCKET
from processes import until

KEPT_BODY_BYTES = 1024


@dataclass(frozen=True)
class Request:
    client: str
    method: str
    key: str
    range: str
    query: str = field(compare=False)
    # Only the start, which is enough to see the first key of a DeleteObjects.
    body: bytes = field(compare=False, repr=False)
    # The object to copy, if this is a CopyObject.
    copy_source: str = field(compare=False)


@dataclass(frozen=True)
class Refusal:
    """An S3 error, sent in place of MinIO's reply, or after MinIO has done what was asked."""

    status: int
    code: str
    after_forwarding: bool = False


# It may block. With None, the request goes on to MinIO.
Action = Callable[[Request], Refusal | None]


@dataclass
class Rule:
    pattern: str
    action: Action
    times: int | None
    hits: list[Request] = field(default_factory=list)

    def first_hit(self) -> Request:
        return until(lambda: self.hits, f"a request like {self.pattern!r}")[0]


class Hold:
    """Requests that wait at the proxy, which pins a job to a known moment."""

    def __init__(self, proxy: "StorageProxy", pattern: str, times: int | None) -> None:
        self._released = threading.Event()
        self.rule = proxy.on(pattern, self._wait, times)

    def _wait(self, _: Request) -> None:
        self._released.wait()

    def reached(self) -> Request:
        return self.rule.first_hit()

    def release(self) -> None:
        # A spent rule leaves its requests to later ones.
        self.rule.times = 0
        self._released.set()


def _matches(pattern: str, request: Request) -> bool:
    return re.search(pattern, f"{request.client} {request.method} {request.key}") is not None


class StorageProxy:
    """Patterns are regular expressions, sought in `CLIENT METHOD KEY`, such as `worker-1 GET data/part-03.arrow`."""

    def __init__(self, upstream_port: int) -> None:
        self.upstream_port = upstream_port
        self._requests: list[Request] = []
        self._rules: list[Rule] = []
        self._holds: list[Hold] = []
        self._servers: list[_Server] = []
        self._lock = threading.Lock()
        self._unanswered: Counter[str] = Counter()

    def port_for(self, client: str) -> int:
        server = _Server(self, client)
        self._servers.append(server)
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        return server.server_port

    def on(self, pattern: str, action: Action, times: int | None = None) -> Rule:
        self._rules.append(rule := Rule(pattern, action, times))
        return rule

    def hold(self, pattern: str, times: int | None = None) -> Hold:
        self._holds.append(hold := Hold(self, pattern, times))
        return hold

    def seen(self, pattern: str) -> list[Request]:
        return [request for request in list(self._requests) if _matches(pattern, request)]

    def unanswered(self, client: str) -> int:
        return self._unanswered[client]

    @contextmanager
    def answering(self, client: str) -> Iterator[None]:
        with self._lock:
            self._unanswered[client] += 1
        try:
            yield
        finally:
            with self._lock:
                self._unanswered[client] -= 1

    def decide(self, request: Request) -> Refusal | None:
        with self._lock:
            self._requests.append(request)
            live = (rule for rule in self._rules if rule.times is None or len(rule.hits) < rule.times)
            rule = next((rule for rule in live if _matches(rule.pattern, request)), None)
            if rule is None:
                return None
            rule.hits.append(request)
        return rule.action(request)

    def close(self) -> None:
        for hold in self._holds:
            hold.release()
        for server in self._servers:
            server.shutdown()
            server.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, proxy: StorageProxy, client: str) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.proxy, self.client = proxy, client


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        self.upstream = HTTPConnection("127.0.0.1", self.server.proxy.upstream_port)
        # Clients are killed in the middle of requests.
        with suppress(OSError, HTTPException):
            super().handle()
        self.upstream.close()

    def relay(self) -> None:
        with self.server.proxy.answering(self.server.client):
            self.answer()

    def answer(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            raise ConnectionResetError
        target = urlsplit(self.path)
        request = Request(
            client=self.server.client,
            method=self.command,
            key=unquote(target.path).removeprefix(f"/{BUCKET}").removeprefix("/"),
            range=self.headers.get("Range", ""),
            query=unquote(target.query),
            body=body[:KEPT_BODY_BYTES],
            copy_source=unquote(self.headers.get("x-amz-copy-source", "")),
        )
        refusal = self.server.proxy.decide(request)
        if refusal is None or refusal.after_forwarding:
            # The Host header is signed, so it goes on unchanged.
            self.upstream.request(self.command, self.path, body or None, dict(self.headers))
            response = self.upstream.getresponse()
            status, headers, content = response.status, dict(response.getheaders()), response.read()
        if refusal is not None:
            status, headers, content = refusal.status, {}, f"<Error><Code>{refusal.code}</Code></Error>".encode()
        headers.pop("Transfer-Encoding", None)
        headers.setdefault("Content-Length", str(len(content)))
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay
