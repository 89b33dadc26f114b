"""The lab's ways to get its tools."""

import hashlib
import io
import os
import shutil
import subprocess
import sys
import tarfile

import pytest

from lab import tools
from lab.proxy import HttpProxy
from lab.web import Reply


@pytest.fixture
def release(monkeypatch, tmp_path):
    """A machine with no conda and no control plane, and a release on a file server."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for name in (*tools.BINARIES, "../../../outside"):
            member = tarfile.TarInfo(f"controller-tools/envtest/{name}")
            member.size = len(name)
            tar.addfile(member, io.BytesIO(name.encode()))
    with HttpProxy(lambda _: "http://127.0.0.1") as server:
        server.intercept = lambda _: Reply(200, archive.getvalue())
        for name in [name for name in os.environ if name == "KUBEBUILDER_ASSETS" or name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("PATH", str(tmp_path / "bin"))
        monkeypatch.setattr(tools, "CACHE", tmp_path / "cache")
        monkeypatch.setattr(tools, "ENVTEST_RELEASE", server.url)
        monkeypatch.setattr(
            tools, "ENVTEST_SHA512", dict.fromkeys(("amd64", "arm64"), hashlib.sha512(archive.getvalue()).hexdigest())
        )
        yield server


def test_envtest_is_downloaded_once_and_yields_to_what_is_at_hand(release, monkeypatch, tmp_path):
    found = tools.control_plane_binaries()
    assert {name: path.read_text() for name, path in found.items()} == {name: name for name in tools.BINARIES}
    assert (tools.control_plane_binaries(), len(release.calls), list(tmp_path.rglob("outside"))) == (found, 1, [])
    for folder in ("bin", "assets"):
        shutil.copytree(found["etcd"].parent, tmp_path / folder)
    assert tools.control_plane_binaries()["etcd"] == tmp_path / "bin/etcd"
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(tmp_path / "assets"))
    assert tools.control_plane_binaries()["etcd"] == tmp_path / "assets/etcd"


@pytest.mark.parametrize(
    ("reply", "names"), [(Reply(200, b"tampered"), "checksum"), (Reply(404), "KUBEBUILDER_ASSETS")]
)
def test_a_bad_download_leaves_nothing(release, tmp_path, reply, names):
    release.intercept = lambda _: reply
    with pytest.raises(tools.LabError, match=names):
        tools.control_plane_binaries()
    assert not list(tmp_path.rglob("etcd"))


def test_missing_prerequisites_are_named(tmp_path):
    (tmp_path / "dirname").symlink_to(shutil.which("dirname"))

    def demo(**env):
        done = subprocess.run(
            [tools.ROOT / "hack/demo"], env={"PATH": str(tmp_path), **env}, capture_output=True, text=True
        )
        assert done.returncode == 1
        return done.stderr

    assert "Python 3.11" in demo()
    said = demo(PYTHON=sys.executable)
    assert "libssl-dev" in said and "rustup" in said and "Traceback" not in said
