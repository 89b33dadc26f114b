"""Fills the lab's cache, which CI does while the crate compiles."""

from . import cloud, compute, tools


def main() -> None:
    tools.control_plane_binaries()
    cloud.databases()
    compute.databases()


if __name__ == "__main__":
    tools.main(main)
