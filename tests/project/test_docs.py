"""The manual's links and shell blocks."""

import re
import subprocess

import pytest

from lab import tools

PAGES = [*sorted(tools.ROOT.glob("*.md")), *sorted((tools.ROOT / "docs").glob("*.md"))]


def anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"^#+ (.*)", prose, re.M)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere_and_every_shell_block_parses(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"
    for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.S):
        assert subprocess.run(["sh", "-n"], input=block, text=True, check=False).returncode == 0, block
