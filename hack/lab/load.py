"""Load on the operator's own two ports, bounded in count."""

import secrets
import socket
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from .manager import Manager
from .pki import unverified
from .web import connect

HEAD = b"GET /metrics HTTP/1.1\r\n"
# Idle, slow, nearly at the size limit, past it, and with a body that never ends.
OPENINGS = (
    b"",
    HEAD,
    HEAD + b"x: " + b"a" * 30_000,
    HEAD + b"x: " + b"a" * 100_000,
    HEAD + b"content-length: 999999999\r\n\r\n",
)


@contextmanager
def crowd(manager: Manager, count: int) -> Iterator[None]:
    """Holds that many bad connections to each port. On the TLS port, half never shake hands."""
    tls = unverified()
    with ExitStack() as stack:
        for name in ("probes", "metrics"):
            host, port = manager.address(name).split(":")
            for n in range(count):
                connection = stack.enter_context(socket.create_connection((host, int(port)), 30))
                with suppress(OSError):
                    if name == "probes":
                        connection.sendall(OPENINGS[n % len(OPENINGS)])
                    elif n % 2:
                        stack.enter_context(tls.wrap_socket(connection)).sendall(OPENINGS[n % len(OPENINGS)])
        yield


def flood(address: str, opening: bytes = b"") -> None:
    """Opens three times as many connections as a port holds, and waits until it has dropped half of them."""
    host, port = address.split(":")
    with ExitStack() as stack:
        connections = []
        for _ in range(3 * 64):
            connections.append(stack.enter_context(socket.create_connection((host, int(port)), 30)))
            connections[-1].sendall(opening)
        with suppress(ConnectionResetError):
            connections[len(connections) // 2].recv(1)


def scrapes(manager: Manager, tokens: Iterable[str]) -> Counter[int]:
    """The statuses of one request for each token, on one connection."""
    statuses: Counter[int] = Counter()
    connection, target = connect(f"https://{manager.address('metrics')}/metrics", unverified())
    with closing(connection):
        for token in tokens:
            connection.request("GET", target, headers={"Authorization": f"Bearer {token}"})
            reply = connection.getresponse()
            reply.read()
            statuses[reply.status] += 1
    return statuses


def bad_tokens(manager: Manager, count: int) -> Counter[int]:
    return scrapes(manager, (secrets.token_hex(500) for _ in range(count)))
