"""Flags, logs and what a mistake looks like."""

import json
import os
import pty
import re
import socket
import subprocess

import pytest

from helpers import leads, writes
from lab.pki import Certificate
from lab.site import encode

OFF = ("--metrics-bind-address=0", "--health-probe-bind-address=0")


def run(binary, *args, **options):
    return subprocess.run(
        [binary, *args], env={"HOME": "/nonexistent"}, capture_output=True, text=True, timeout=60, **options
    )


@pytest.mark.parametrize(
    ("args", "names"),
    [
        ("-bogus", "--bogus"),
        ("--leader-elect=maybe", "true or false"),
        ("--leader-elect false", "false"),
        ("--leader-elect-retry-period=26", "with units"),
        ("--leader-elect-lease-duration=10s", "must exceed"),
        ("--leader-elect-resource-name=A/b", "lower-case"),
        ("--metrics-bind-address=8443", ":PORT"),
        ("--zap-log-level=loud", "zap-log-level"),
        ("--zap-encoder=xml", "json, console"),
        ("--platforms=Nutanix", "OpenStack, BareMetal"),
        ("--tls-min-version=1.2", "VersionTLS12"),
        ("--tls-cipher-suites=RC5", "IANA"),
        ("plan --request-timeout=soon", "with units"),
        ("plan -v=loud", "--v"),
        ("--metrics-secure=false plan", "for the manager"),
    ],
)
def test_a_bad_flag_gets_one_line(binary, args, names):
    done = run(binary, *args.split())
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert names in done.stderr


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (None, "No such file"),
        ("users:\n- user: {token: hunter2: [}", "line 2"),
        ("", "context"),
        ("current-context: x", '"x"'),
    ],
)
def test_a_bad_kubeconfig_gets_one_line(binary, tmp_path, content, names):
    if content is not None:
        (tmp_path / "config").write_text(content)
    done = run(binary, "-kubeconfig", tmp_path / "config", *OFF)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert names in done.stderr and str(tmp_path) in done.stderr and "hunter2" not in done.stderr


def test_no_kubeconfig_at_all(binary):
    done = run(binary, *OFF)
    assert done.returncode == 1 and "--kubeconfig" in done.stderr


@pytest.mark.parametrize("flag", ["--metrics-bind-address", "--health-probe-bind-address"])
def test_a_busy_port_gets_one_line(site, flag):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        done = site.command(*OFF, f"{flag}=127.0.0.1:{busy.getsockname()[1]}")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert flag in done.stderr and "in use" in done.stderr


def test_an_empty_host_is_every_interface(site):
    manager = site.start("--health-probe-bind-address", ":0", "-metrics-bind-address", "0")
    host, _, port = manager.address("probes").rpartition(":")
    assert host in ("[::]", "0.0.0.0")
    socket.create_connection(("127.0.0.1", int(port))).close()
    assert "Serving metrics" not in manager.log


def test_the_go_originals_arguments_work(site):
    manager = site.start(
        "-leader-elect",
        "--zap-log-level=2",
        "-zap-devel=false",
        "--zap-stacktrace-level=panic",
        "-zap-time-encoding",
        "millis",
    )
    leads(site, manager)
    lines = [json.loads(line) for line in manager.log.splitlines()]
    assert all(re.fullmatch(r"\d{13}", line["timestamp"]) and line["level"] and line["message"] for line in lines)


def test_without_an_election_there_is_no_lease(site):
    site.openstack()
    manager = site.start("-leader-elect=false", "--zap-log-level=error")
    site.ready()
    assert (writes(site, "leases"), manager.log, manager.terminate()) == ([], "", 0)


def test_the_log_is_readable_on_a_terminal(site):
    ours, theirs = pty.openpty()
    command = [site.binary, f"--kubeconfig={site.plane.admin_kubeconfig}", *OFF]
    with subprocess.Popen(command, stderr=theirs, env={}) as process, os.fdopen(ours) as terminal:
        os.close(theirs)
        line = terminal.readline()
        process.terminate()
    assert re.match(r"\d{4}-\S+Z  INFO \w", line)


def test_a_client_certificate_in_the_kubeconfig_works(site, tmp_path):
    site.openstack()
    user = Certificate(tmp_path / "user", "someone", site.plane.client_ca)
    data = encode({"client-certificate-data": user.pem, "client-key-data": user.key.read_text()})
    done = site.command("plan", "--context=lab", "--kubeconfig", site.plane.kubeconfig(tmp_path / "config", data))
    assert done.returncode == 1 and "AccessDenied" in done.stderr and 'User "someone"' in done.stderr


def test_help_version_and_completions(binary):
    assert re.fullmatch(r"infracluster-controller \d+\.\d+\.\d+\n", run(binary, "--version").stdout)
    for args in (["-h"], ["-help"], ["plan", "--help"], ["status", "--help"]):
        done = run(binary, *args)
        assert done.returncode == 0 and "Examples:" in done.stdout
    headings = re.findall(r"^(\w[\w ,]+):$", run(binary, "--help").stdout, re.MULTILINE)
    assert headings[0] == "Commands" and sum(heading.startswith("Manager") for heading in headings) == 4
    short = run(binary, "-h").stdout
    assert "--leader-elect-" not in short and "--kubeconfig" in short
    assert re.findall(r"^  (\w+)  ", short, re.MULTILINE)[:5] == ["workers", "roll", "status", "plan", "install"]
    script = run(binary, "completions", "bash").stdout
    assert "--leader-elect" in script
    assert subprocess.run(["bash", "-n"], input=script, text=True).returncode == 0
