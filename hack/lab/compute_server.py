"""Runs inside a child process: builds the database of Nova, Placement, Glance or Cinder, or serves it.

All parts of one service share a process, because the `fake:/` transport passes messages in memory.
"""

import runpy
import shutil
import sys
from importlib import import_module
from typing import Any

from .cloud_server import collect_seldom, listen, one_writer_at_a_time, stay_on_loopback

# Each has a compute host, and a volume backend in cinder.conf.
ZONES = ("az0", "az1", "az2")


def migrate_nova() -> None:
    import_module("nova.monkey_patch").patch()
    import_module("nova.config").parse_args(["nova"], default_config_files=["nova.conf"])
    objects = import_module("nova.objects")
    objects.register_all()
    for database in ("api", "main"):
        import_module("nova.db.migration").db_sync(database=database)
    shutil.copy("nova.db", "nova-cell0.db")
    context = import_module("nova.context").get_admin_context()
    for name, uuid, file, transport in (
        ("cell0", objects.CellMapping.CELL0_UUID, "nova-cell0.db", "none:///"),
        ("cell1", "00000000-0000-4000-8000-000000000001", "nova.db", "fake:/"),
    ):
        connection = f"sqlite:///{file}"
        objects.CellMapping(
            context, uuid=uuid, name=name, transport_url=transport, database_connection=connection
        ).create()


def migrate(name: str) -> None:
    """In this process, so that the audit hook covers it."""
    conf = f"{name.replace('glance', 'glance-api')}.conf"
    sys.argv[:] = [f"{sys.prefix}/bin/{name}-manage", "--config-file", conf, "db", "sync"]
    runpy.run_path(sys.argv[0], run_name="__main__")


def nova() -> Any:
    application = import_module("nova.wsgi.osapi_compute").application
    service = import_module("nova.service").Service
    for part in ("conductor", "scheduler"):
        service.create(binary=f"nova-{part}").start()
    for zone in ZONES:
        service.create(binary="nova-compute", host=f"host-{zone}", topic_alt="compute-alt").start()
    import_module("nova.objects.host_mapping").discover_hosts(import_module("nova.context").get_admin_context())
    return application


def cinder() -> Any:
    import_module("cinder.monkey_patch").patch()
    sys.argv += ["--config-file", "cinder.conf"]
    application = import_module("cinder.wsgi.api").application
    # Unless the driver claims to clone images, Cinder fetches each one and writes it to a device.
    import_module("cinder.tests.fake_driver").FakeLoggingVolumeDriver.clone_image = lambda *_: (None, True)
    service = import_module("cinder.service").Service
    service.create(binary="cinder-scheduler").start()
    for zone in ZONES:
        service.create(binary="cinder-volume", host=f"localhost@{zone}", service_name=zone).start()
    return application


def main() -> None:
    sys.addaudithook(stay_on_loopback)
    collect_seldom()
    name, job = sys.argv[1:]
    # The services parse the command line when imported.
    del sys.argv[1:]
    if job == "migrate":
        return migrate_nova() if name == "nova" else migrate(name)
    load = {"nova": nova, "cinder": cinder}.get(name)
    application = load() if load else import_module(f"{name}.wsgi.api").application
    one_writer_at_a_time()
    return listen(application, int(job), threaded=True)


if __name__ == "__main__":
    main()
