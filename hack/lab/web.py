"""A plain HTTP client that knows no proxies and follows no redirects."""

import http.client
import json
import ssl
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

Json = dict[str, Any]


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


def fetch(
    url: str,
    method: str = "GET",
    body: bytes | Json | list[Json] | None = None,
    headers: Mapping[str, str] | None = None,
    tls: ssl.SSLContext | None = None,
) -> Reply:
    headers = dict(headers or {})
    if isinstance(body, dict | list):
        body, headers = json.dumps(body).encode(), {"Content-Type": "application/json", **headers}
    connection, target = connect(url, tls)
    with closing(connection):
        connection.request(method, target, body, headers)
        reply = connection.getresponse()
        return Reply(reply.status, reply.read(), {name.lower(): value for name, value in reply.getheaders()})
