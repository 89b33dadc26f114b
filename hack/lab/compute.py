"""Adds Nova, Placement, Glance and Cinder to a running cloud. Only their drivers are fake, so no guest runs."""

import shutil
import sqlite3
import sys
import sysconfig
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from urllib.parse import urlsplit

from . import tools
from .cloud import COMPUTE_SERVICES, Cloud
from .compute_server import ZONES
from .process import Process
from .topologies import ADMIN_PASSWORD, Session

REQUIREMENTS = tools.HERE / "requirements-compute.txt"
FLAVORS = {"m1.large": {"vcpus": 4, "ram": 8192, "disk": 40}, "m1.xlarge": {"vcpus": 8, "ram": 16384, "disk": 100}}
# No host has room for it, so its servers end in ERROR.
TOO_LARGE = "m1.impossible"
IMAGE = "rhcos"
VOLUME_TYPE = "fast"


def environment() -> Path:
    return tools.cached("compute-venv", [REQUIREMENTS, sys.prefix], install)


def databases() -> Path:
    return tools.cached("compute", [REQUIREMENTS], lambda target: migrate(environment(), target))


def start(stack: ExitStack, folder: Path, cloud: Cloud) -> None:
    """Always from empty databases, since the fake hypervisor forgets its guests."""
    venv = environment()
    shutil.copytree(databases(), folder)
    configure(venv, folder, cloud.keystone)

    # The services call each other as the administrator, and some of those calls want the service role.
    admin = cloud.admin()
    [role] = admin.call("GET", f"{admin.keystone}/roles?name=service").json()["roles"]
    project, user = admin.claims["project"]["id"], admin.claims["user"]["id"]
    admin.call("PUT", f"{admin.keystone}/projects/{project}/users/{user}/roles/{role['id']}")

    def serve(*names: str) -> None:
        ports = {name: str(urlsplit(cloud.compute[name]).port) for name in names}
        for server in [stack.enter_context(spawn(venv, folder, name, port)) for name, port in ports.items()]:
            server.wait_for_log("lab: listening", timeout=600)

    # Nova's scheduler and hosts call Placement as they start.
    serve("placement", "glance")
    serve("nova", "cinder")
    seed(cloud.admin(), cloud.compute)


def install(venv: Path) -> None:
    """A second environment that sees the packages of the first, which so stays small."""
    tools.say("Installing Nova, Placement, Glance and Cinder (once, about a minute)")
    tools.run(sys.executable, "-m", "venv", "--without-pip", venv, what="make a Python environment")
    base = Path(sysconfig.get_path("purelib"))
    (venv / base.relative_to(sys.prefix) / "base.pth").write_text(f"{base}\n")
    pip = ("-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-deps", "--no-compile")
    tools.run(venv / "bin/python", *pip, f"--requirement={REQUIREMENTS}", what="install the compute services")


def migrate(venv: Path, target: Path) -> None:
    tools.say("Building their databases (once)")
    with tempfile.TemporaryDirectory() as temporary, ExitStack() as stack:
        folder = Path(temporary)
        configure(venv, folder, "http://127.0.0.1:0")
        for job in [stack.enter_context(spawn(venv, folder, name, "migrate")) for name in COMPUTE_SERVICES]:
            if job.popen.wait(900):
                raise tools.LabError(f"could not build {job.log_file.stem}'s database:\n{job.log[-3000:]}")
        target.mkdir()
        for file in folder.glob("*.db"):
            with closing(sqlite3.connect(file)) as database:
                database.execute("PRAGMA journal_mode=WAL")
            shutil.copy(file, target)


def configure(venv: Path, folder: Path, keystone: str) -> None:
    login = {"auth_type": "password", "auth_url": f"{keystone}/v3", "username": "admin", "password": ADMIN_PASSWORD}
    login |= {"user_domain_id": "default", "project_name": "admin", "project_domain_id": "default"}
    lines = "\n".join(f"{key} = {value}" for key, value in login.items())
    for name, (kinds, _) in COMPUTE_SERVICES.items():
        template = "".join((tools.HERE / f"compute-conf/{part}.conf").read_text() for part in ("common", name))
        text = template.format(name=name, kind=kinds[0], state=folder, venv=venv, keystone=keystone, login=lines)
        (folder / f"{name.replace('glance', 'glance-api')}.conf").write_text(text)
    shutil.copy(venv / "etc/nova/api-paste.ini", folder)


def spawn(venv: Path, folder: Path, name: str, job: str) -> Process:
    env = {
        "TMPDIR": tempfile.mkdtemp(dir=folder),
        "PYTHONPATH": str(tools.HERE.parent),
        "PYTHONWARNINGS": "ignore",
        f"OS_{name.upper()}_CONFIG_DIR": str(folder),
        f"OS_{name.upper()}_DISABLE_EVENTLET_PATCHING": "true",
    }
    return Process([venv / "bin/python", "-m", "lab.compute_server", name, job], folder / f"{name}.log", env)


def seed(admin: Session, urls: dict[str, str]) -> None:
    nova = urls["nova"]
    for name, size in (FLAVORS | {TOO_LARGE: {"vcpus": 4, "ram": 2**30, "disk": 40}}).items():
        admin.call("POST", f"{nova}/flavors", {"flavor": {"name": name, **size}})
    for zone in ZONES:
        made = admin.call("POST", f"{nova}/os-aggregates", {"aggregate": {"name": zone, "availability_zone": zone}})
        action = f"{nova}/os-aggregates/{made.json()['aggregate']['id']}/action"
        admin.call("POST", action, {"add_host": {"host": f"host-{zone}"}})
    upload(admin, urls["glance"], IMAGE, visibility="public")
    admin.call("POST", f"{urls['cinder']}/types", {"volume_type": {"name": VOLUME_TYPE}})


def upload(session: Session, glance: str, name: str, visibility: str = "private") -> str:
    """Returns the id of an image that is active."""
    fields = {"name": name, "visibility": visibility, "disk_format": "raw", "container_format": "bare"}
    image = str(session.call("POST", f"{glance}/v2/images", fields).json()["id"])
    content = {"Content-Type": "application/octet-stream"}
    session.call("PUT", f"{glance}/v2/images/{image}/file", bytes(1024), content)
    return image
