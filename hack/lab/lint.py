"""Runs every formatter check, linter and type checker."""

import subprocess
import sys
from pathlib import Path

from . import layers, tools

CLIPPY = ("cargo", "clippy", "--locked", "--quiet", "--all-targets")


def main() -> int:
    venv = Path(sys.prefix) / "bin"
    files = [*(tools.ROOT / "hack").iterdir(), tools.HERE / "launch", tools.ROOT / ".ci/run"]
    checks: list[list[str | Path]] = [
        ["cargo", "fmt", "--check"],
        [*CLIPPY, "--", "--deny=warnings"],
        [*CLIPPY, "--no-default-features", "--", "--deny=warnings"],
        [venv / "ruff", "format", "--check", "--quiet"],
        [venv / "ruff", "check", "--quiet"],
        [venv / "mypy"],
        [venv / "shellcheck", *filter(Path.is_file, files)],
    ]
    tools.say("layers")
    faults = list(layers.faults(layers.sources()))
    for fault in faults:
        print(fault)
    failed = bool(faults)
    for check in checks:
        tools.say(" ".join(Path(word).name for word in check[:2]))
        failed |= subprocess.run(check, cwd=tools.ROOT, check=False).returncode != 0
    return failed


if __name__ == "__main__":
    tools.main(main)
