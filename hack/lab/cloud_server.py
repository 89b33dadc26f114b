"""Runs inside a child process: builds a database, or serves Keystone or Neutron."""

import contextlib
import gc
import importlib
import ipaddress
import sys
import threading
from collections.abc import Iterator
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


def one_writer_at_a_time() -> None:
    """SQLite fails at once a transaction that reads, and then writes after another thread has."""
    facade = importlib.import_module("oslo_db.sqlalchemy.enginefacade")
    lock, scope = threading.RLock(), facade._TransactionContextManager._transaction_scope

    @contextlib.contextmanager
    def locked(manager: Any, context: Any) -> Iterator[Any]:
        with lock if manager._mode is facade._WRITER else contextlib.nullcontext(), scope(manager, context) as session:
            yield session

    facade._TransactionContextManager._transaction_scope = locked


def bind_without_agents() -> None:
    """Nova boots no server whose port Neutron cannot bind."""
    module = importlib.import_module("neutron.plugins.ml2.drivers.openvswitch.mech_driver.mech_openvswitch")
    module.OpenvswitchMechanismDriver.bind_port = lambda _, port: port.set_binding(
        port.segments_to_bind[0]["id"], "ovs", {"port_filter": True}, status="ACTIVE"
    )


def collect_seldom() -> None:
    """These services import hundreds of thousands of objects, which Python would search for cycles again and again."""
    gc.set_threshold(50_000, 20, 20)


def listen(application: Any, port: int, threaded: bool) -> None:
    server = importlib.import_module("werkzeug.serving").make_server("127.0.0.1", port, application, threaded=threaded)
    print("lab: listening", flush=True)
    server.serve_forever()


def main() -> None:
    sys.addaudithook(stay_on_loopback)
    collect_seldom()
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
            one_writer_at_a_time()
            bind_without_agents()
        # With SQLite and an in-process cache, a threaded Keystone answers 500 now and then.
        listen(application, int(args[0]), threaded=verb == "neutron")


if __name__ == "__main__":
    main()
