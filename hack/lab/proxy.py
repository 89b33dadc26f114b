"""Proxies that record what passes and inject faults. They forward to loopback only."""

import contextlib
import select
import socket
import socketserver
import ssl
import struct
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from http.client import HTTPException
from http.server import BaseHTTPRequestHandler
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from .pki import LOOPBACK
from .web import Pool, Reply, connect, fetch

HOP_HEADERS = ("connection", "content-length", "transfer-encoding", "host", "proxy-authorization")


@dataclass
class Call:
    method: str
    path: str
    headers: dict[str, str]
    body: bytes
    time: float
    forward: Callable[[], Reply]
    # When the server's own reply had been passed on.
    answered: float | None = None


# A reply of the test's own, a way to break the connection, or None to let the call pass.
Verdict = Reply | Literal["hang", "reset", "half"] | None


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, handler: type[socketserver.BaseRequestHandler], host: str, tls: ssl.SSLContext | None) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, 0), handler)
        self.tls, self.closed = tls, threading.Event()
        self.url = f"{'https' if tls else 'http'}://{f'[{host}]' if ':' in host else host}:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.closed.set()
        self.shutdown()
        self.server_close()

    def finish_request(self, request: Any, client_address: Any) -> None:
        # Clients that hang up or refuse the certificate are what the tests are about.
        with contextlib.suppress(OSError, HTTPException):
            request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self.tls.wrap_socket(request, server_side=True) if self.tls else request as stream:
                super().finish_request(stream, client_address)


def splice(a: socket.socket, b: socket.socket, flowing: Callable[[], bool]) -> None:
    while True:
        readable = select.select([a, b], [], [], 0.05)[0]
        if not flowing():
            return
        for source in readable:
            if not (data := source.recv(65536)):
                return
            (b if source is a else a).sendall(data)


class HttpProxy(Server):
    """`route` maps a request's target to a URL, or a CONNECT's to an address. Without one it is a forward proxy."""

    def __init__(
        self,
        route: Callable[[str], str] = str,
        host: str = "127.0.0.1",
        tls: ssl.SSLContext | None = None,
        upstream_tls: ssl.SSLContext | None = None,
    ) -> None:
        self.route, self.upstream_tls = route, upstream_tls
        self.calls: list[Call] = []
        self.intercept: Callable[[Call], Verdict] = lambda _: None
        self.rewrite: Callable[[Reply], Reply] = lambda reply: reply
        self.pools: dict[str, Pool] = {}
        super().__init__(HttpHandler, host, tls)

    def fetch(self, url: str, method: str, body: bytes | None, headers: dict[str, str]) -> Reply:
        if not self.upstream_tls:
            return fetch(url, method, body, headers)
        origin = f"https://{urlsplit(url).netloc}"
        pool = self.pools.setdefault(origin, Pool(origin, self.upstream_tls))
        return pool.fetch(url.removeprefix(origin), method, body, headers)


class HttpHandler(BaseHTTPRequestHandler):
    server: HttpProxy
    protocol_version = "HTTP/1.1"

    def log_message(self, *_: Any, **__: Any) -> None:
        pass

    def record(self, url: str) -> tuple[Call, dict[str, str]]:
        if urlsplit(url).hostname not in LOOPBACK:
            raise OSError(f"{url} is not on loopback")
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        passed = {name: value for name, value in headers.items() if name not in HOP_HEADERS}
        proxy, method = self.server, self.command

        def forward() -> Reply:
            return proxy.rewrite(proxy.fetch(url, method, body or None, passed))

        call = Call(method, self.path, headers, body, time.monotonic(), forward)
        proxy.calls.append(call)
        return call, passed

    def do_CONNECT(self) -> None:
        address = f"//{self.server.route(self.path)}"
        self.record(address)
        target = urlsplit(address)
        with socket.create_connection((target.hostname, target.port or 443), 10) as upstream:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            splice(self.connection, upstream, lambda: not self.server.closed.is_set())
        self.close_connection = True

    def do_GET(self) -> None:
        url = self.server.route(self.path)
        call, headers = self.record(url)
        verdict = self.server.intercept(call)
        if isinstance(verdict, Reply):
            return self.send(verdict)
        if verdict is None and "watch=true" not in url:
            self.send(call.forward())
            call.answered = time.monotonic()
            return None
        self.close_connection = True
        if verdict == "hang":
            self.server.closed.wait()
        elif verdict == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        elif verdict == "half":
            self.send(call.forward(), half=True)
        else:
            self.stream(url, headers)
        return None

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def send(self, reply: Reply, half: bool = False) -> None:
        self.send_response_only(reply.status)
        for name, value in reply.headers.items():
            if name not in HOP_HEADERS:
                self.send_header(name, value)
        self.send_header("content-length", str(len(reply.body)))
        self.end_headers()
        self.wfile.write(reply.body[: len(reply.body) // 2] if half else reply.body)

    def stream(self, url: str, headers: dict[str, str]) -> None:
        connection, target = connect(url, self.server.upstream_tls, timeout=400)
        with contextlib.closing(connection):
            connection.request("GET", target, None, headers)
            reply = connection.getresponse()
            self.wfile.write(f"HTTP/1.1 {reply.status} -\r\nconnection: close\r\n\r\n".encode())
            while data := reply.read1():
                self.wfile.write(data)


class TcpProxy(Server):
    """Passes TLS through untouched, so the client speaks HTTP/2 as it does in a cluster."""

    def __init__(self, port: int) -> None:
        self.port, self.era = port, 0
        self.clients: list[object] = []
        self.mode: Literal["open", "refuse", "silent"] = "open"
        super().__init__(TcpHandler, "127.0.0.1", None)
        self.url = self.url.replace("http", "https")

    def set(self, mode: Literal["open", "refuse", "silent"]) -> None:
        """Connections that went silent stay so for good, as after a firewall has lost its state."""
        self.mode, self.era = mode, self.era + 1


class TcpHandler(socketserver.BaseRequestHandler):
    server: TcpProxy

    def handle(self) -> None:
        proxy, era = self.server, self.server.era
        proxy.clients.append(self.client_address)
        if proxy.mode == "open":
            with socket.create_connection(("127.0.0.1", proxy.port), 10) as upstream:
                upstream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                splice(self.request, upstream, lambda: proxy.era == era and not proxy.closed.is_set())
        if proxy.mode == "silent":
            proxy.closed.wait()


class SocksProxy(Server):
    """SOCKS5 with no login, to IPv4 addresses."""

    def __init__(self) -> None:
        self.targets: list[tuple[str, int]] = []
        super().__init__(SocksHandler, "127.0.0.1", None)
        self.url = self.url.replace("http", "socks5")


class SocksHandler(socketserver.StreamRequestHandler):
    server: SocksProxy

    def handle(self) -> None:
        _version, methods = self.rfile.read(2)
        self.rfile.read(methods)
        self.wfile.write(b"\5\0")
        address, port = struct.unpack("!4x4sH", self.rfile.read(10))
        target = (socket.inet_ntoa(address), port)
        if target[0] not in LOOPBACK:
            raise OSError(f"{target} is not on loopback")
        self.server.targets.append(target)
        with socket.create_connection(target, 10) as upstream:
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            splice(self.connection, upstream, lambda: not self.server.closed.is_set())
