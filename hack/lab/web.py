"""A plain HTTP client that knows no proxies and follows no redirects."""

import http.client
import json
import select
import ssl
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

Json = dict[str, Any]
Body = bytes | Json | list[Json] | None


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)

    @property
    def text(self) -> str:
        return self.body.decode()

    def json(self) -> Json:
        return dict(json.loads(self.body))


def connect(url: str, tls: ssl.SSLContext | None, timeout: float = 60) -> tuple[http.client.HTTPConnection, str]:
    """A connection to the URL's server, and the rest of the URL."""
    parts = urlsplit(url)
    target = parts.path + (f"?{parts.query}" if parts.query else "")
    if parts.scheme == "https":
        return http.client.HTTPSConnection(parts.netloc, timeout=timeout, context=tls), target
    return http.client.HTTPConnection(parts.netloc, timeout=timeout), target


def exchange(
    connection: http.client.HTTPConnection, method: str, target: str, body: Body, headers: Mapping[str, str] | None
) -> Reply:
    headers = dict(headers or {})
    if isinstance(body, dict | list):
        body, headers = json.dumps(body).encode(), {"Content-Type": "application/json", **headers}
    connection.request(method, target, body, headers)
    reply = connection.getresponse()
    return Reply(reply.status, reply.read(), {name.lower(): value for name, value in reply.getheaders()})


def fetch(
    url: str,
    method: str = "GET",
    body: Body = None,
    headers: Mapping[str, str] | None = None,
    tls: ssl.SSLContext | None = None,
) -> Reply:
    connection, target = connect(url, tls)
    with closing(connection):
        return exchange(connection, method, target, body, headers)


class Pool:
    """Keeps its connections to one server, since a handshake costs more than most calls. Threads may share it."""

    def __init__(self, url: str, tls: ssl.SSLContext) -> None:
        self.url, self.tls = url, tls
        self.idle: list[http.client.HTTPConnection] = []

    def fetch(self, target: str, method: str, body: Body, headers: Mapping[str, str]) -> Reply:
        try:
            connection = self.idle.pop()
        except IndexError:
            connection, _ = connect(self.url, self.tls)
        if has_ended(connection):
            # The request opens it again.
            connection.close()
        reply = exchange(connection, method, target, body, headers)
        self.idle.append(connection)
        return reply


def has_ended(idle: http.client.HTTPConnection) -> bool:
    """Between requests, a server has nothing to send but its farewell."""
    if not idle.sock:
        return True
    poller = select.poll()
    poller.register(idle.sock, select.POLLIN)
    return bool(poller.poll(0))
