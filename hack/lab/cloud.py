"""Keystone and Neutron on SQLite. Their databases are built and seeded once, then copied."""

import base64
import json
import os
import shutil
import sqlite3
import sys
import tempfile
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from . import tools, topologies
from .process import Process, free_port
from .topologies import Session
from .web import Json

DATABASES = ("keystone.db", "neutron.db")
# The types in the catalog, and the endpoint's path. Older clients know Cinder only by its second type.
COMPUTE_SERVICES = {
    "nova": (("compute",), "/v2.1"),
    "placement": (("placement",), ""),
    "glance": (("image",), ""),
    "cinder": (("block-storage", "volumev3"), "/v3"),
}


@dataclass
class Cloud:
    keystone: str
    neutron: str
    # The same data from a Neutron that pages by two, if one was started.
    paged_neutron: str
    # The ids that seeding made, by topology.
    topologies: dict[str, Json]
    # Where the catalog says that COMPUTE_SERVICES are. Nothing answers there before `compute.start`.
    compute: dict[str, str]

    def admin(self) -> Session:
        return Session(self.keystone, self.neutron, "admin", topologies.ADMIN_PASSWORD)


def databases() -> Path:
    inputs = [tools.HERE / name for name in ("requirements.txt", "neutron.conf", "topologies.py")]
    return tools.cached("cloud", [*inputs], seed)


def start(stack: ExitStack, folder: Path, paged: bool = False) -> Cloud:
    shutil.copytree(databases(), folder)
    cloud = serve(stack, folder, paged)
    cloud.topologies = json.loads((folder / "topologies.json").read_text())
    return cloud


def seed(target: Path) -> None:
    tools.say("Building the cloud's databases and networks (once, about a minute)")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        configure(folder, "")
        bootstrap = (
            "bootstrap",
            "--bootstrap-password",
            topologies.ADMIN_PASSWORD,
            "--bootstrap-region-id",
            topologies.REGION,
        )
        for job in (("neutron-db",), ("keystone-manage", "db_sync"), ("keystone-manage", *bootstrap)):
            with spawn(folder, "neutron", *job) as process:
                if process.popen.wait(600):
                    raise tools.LabError(f"{job[0]} failed:\n{process.log[-3000:]}")
        for name in DATABASES:
            with closing(sqlite3.connect(folder / name)) as database:
                database.execute("PRAGMA journal_mode=WAL")
        with ExitStack() as stack:
            cloud = serve(stack, folder, paged=False)
            made = topologies.build(cloud.keystone, cloud.neutron)
        target.mkdir()
        (target / "topologies.json").write_text(json.dumps(made))
        for name in DATABASES:
            with closing(sqlite3.connect(folder / name)) as source, closing(sqlite3.connect(target / name)) as copy:
                source.backup(copy)


def configure(folder: Path, keystone: str) -> None:
    values = {"state": folder, "venv": sys.prefix, "keystone": keystone, "password": topologies.ADMIN_PASSWORD}
    for name, template, limit in (("keystone", "keystone", 0), ("neutron", "neutron", 1000), ("paged", "neutron", 2)):
        (folder / f"{name}.conf").write_text(
            (tools.HERE / f"{template}.conf").read_text().format(page_limit=limit, **values)
        )
    (folder / "keys").mkdir(mode=0o700, exist_ok=True)
    (folder / "keys/0").write_bytes(base64.urlsafe_b64encode(os.urandom(32)))


def spawn(folder: Path, name: str, *args: str) -> Process:
    env = {
        # Neutron elects its "first worker" with a file in the temporary folder.
        "TMPDIR": tempfile.mkdtemp(dir=folder),
        "PYTHONWARNINGS": "ignore",
        "OS_KEYSTONE_CONFIG_DIR": str(folder),
        "OS_NEUTRON_CONFIG_DIR": str(folder),
        "OS_NEUTRON_CONFIG_FILES": f"{name}.conf",
    }
    return Process([sys.executable, "-P", tools.HERE / "cloud_server.py", *args], folder / f"{name}.log", env)


def serve(stack: ExitStack, folder: Path, paged: bool) -> Cloud:
    ports = {name: free_port() for name in ("keystone", "neutron", "paged")[: 2 + paged]}
    urls = {name: f"http://127.0.0.1:{port}" for name, port in ports.items()}
    configure(folder, urls["keystone"])
    compute = {name: f"http://127.0.0.1:{free_port()}{path}" for name, (_, path) in COMPUTE_SERVICES.items()}
    listed = {kind: compute[name] for name, (kinds, _) in COMPUTE_SERVICES.items() for kind in kinds}
    write_catalog(folder, {"identity": urls["keystone"] + "/v3", "network": urls["neutron"], **listed})
    servers = [
        stack.enter_context(spawn(folder, name, name.replace("paged", "neutron"), str(port)))
        for name, port in ports.items()
    ]
    for server in servers:
        server.wait_for_log("lab: listening")
    return Cloud(urls["keystone"], urls["neutron"], urls.get("paged", ""), {}, compute)


def write_catalog(folder: Path, urls: dict[str, str]) -> None:
    """In SQL and before Keystone starts, so that one database serves any ports."""
    with closing(sqlite3.connect(folder / "keystone.db")) as database, database:
        database.execute("DELETE FROM endpoint")
        database.execute("DELETE FROM service")
        for kind, url in urls.items():
            database.execute("INSERT INTO service (id, type, enabled, extra) VALUES (?, ?, 1, '{}')", (kind, kind))
            database.executemany(
                "INSERT INTO endpoint (id, interface, region_id, service_id, url, enabled, extra)"
                " VALUES (?, ?, ?, ?, ?, 1, '{}')",
                [
                    (f"{kind}-{interface}", interface, topologies.REGION, kind, url)
                    for interface in ("public", "internal", "admin")
                ],
            )
