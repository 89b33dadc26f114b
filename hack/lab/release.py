"""Builds the archive that a release publishes, and its checksum."""

import argparse
import hashlib
import os
import platform
import shutil
import tarfile
import tempfile
from pathlib import Path

from . import tools
from .lab import release_binary

NAME, PLUGIN = "infracluster-controller", "oc-infracluster"
COMPLETIONS = {"bash": f"{NAME}.bash", "zsh": f"_{NAME}", "fish": f"{NAME}.fish"}


def without_an_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)


def pack(binary: Path, output: Path) -> Path:
    version = tools.run(binary, "--version", what="ask for the version").split()[-1]
    name = f"{NAME}-{version}-linux-{platform.machine()}"
    archive = output / f"{name}.tar.gz"
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary) / name
        (folder / "completions").mkdir(parents=True)
        shutil.copy(binary, folder / NAME)
        # A hard link, so that either name still works when it is moved alone.
        os.link(folder / NAME, folder / PLUGIN)
        for shell, file in COMPLETIONS.items():
            script = tools.run(binary, "completions", shell, what=f"write the completions for {shell}")
            (folder / "completions" / file).write_text(script)
        for file in ("LICENSE", "CHANGELOG.md"):
            shutil.copy(tools.ROOT / file, folder)
        with tarfile.open(archive, "w:gz", compresslevel=6) as tar:
            tar.add(folder, name, filter=without_an_owner)
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()
    archive.with_name(f"{archive.name}.sha256").write_text(f"{digest}  {archive.name}\n")
    return archive


def main() -> None:
    parser = argparse.ArgumentParser(prog="hack/release", description=__doc__)
    parser.add_argument(
        "--output", type=Path, default=tools.ROOT / "target/dist", metavar="DIR", help="default: target/dist"
    )
    output = parser.parse_args().output
    print(pack(release_binary(), output))


if __name__ == "__main__":
    tools.main(main)
