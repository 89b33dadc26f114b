"""Runs inside a child process: builds a database, or serves Keystone or Neutron."""

import importlib
import ipaddress
import sys
from typing import Any


def stay_on_loopback(event: str, args: tuple[Any, ...]) -> None:
    """On import, Neutron connects a socket to a documentation address to learn its own."""
    if event in ("socket.connect", "socket.sendto") and isinstance(args[1], tuple):
        host = args[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = args[0]
    else:
        return
    try:
        allowed = not isinstance(host, str) or host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        allowed = False
    if not allowed:
        raise OSError(f"{host} is not loopback")


def main() -> None:
    sys.addaudithook(stay_on_loopback)
    verb, *args = sys.argv[1:]
    # Both services parse the command line when imported.
    del sys.argv[1:]
    if verb == "keystone-manage":
        sys.argv += ["--config-file", "keystone.conf", *args]
        importlib.import_module("keystone.cmd.manage").main()
    elif verb == "neutron-db":
        engine = importlib.import_module("sqlalchemy").create_engine("sqlite:///neutron.db")
        importlib.import_module("neutron.db.migration.models.head").get_metadata().create_all(engine)
    else:
        application = importlib.import_module(f"{verb}.wsgi.api").application
        if verb == "neutron":
            # It would load its rules on the first request, with no lock, and hide every port from a second one.
            importlib.import_module("neutron.policy").init()
        # With SQLite and an in-process cache, a threaded Keystone answers 500 now and then.
        make_server = importlib.import_module("werkzeug.serving").make_server
        server = make_server("127.0.0.1", int(args[0]), application, threaded=verb == "neutron")
        print("lab: listening", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
