"""The calls to the API server."""

import json
import os
import re
import subprocess
from urllib.parse import parse_qs, urlsplit

import pytest

from helpers import answer
from lab import tools
from lab.site import MACHINE_API


@pytest.mark.changes("* configmaps.core/n0")
def test_the_client_pages_patches_metadata_and_deletes(site, namespace):
    front = site.api_front()
    path = site.plane.kubeconfig(site.folder / "config", {"token": site.kube.token}, front.url)
    config = json.loads(path.read_text())
    config["contexts"][0]["context"]["namespace"] = namespace
    path.write_text(json.dumps(config))
    command = ["cargo", "test", "--locked", "--", "--ignored", "a_real_server_is_paged"]
    env = {**os.environ, "LAB_KUBECONFIG": str(path), "NO_PROXY": "*"}
    done = subprocess.run(command, cwd=tools.ROOT, env=env, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0 and "1 passed" in done.stdout, done.stdout + done.stderr
    assert any("continue=" in call.path for call in front.calls)


def test_a_command_takes_a_long_list_compressed_and_refuses_it_cut_short(site):
    site.openstack()
    site.kube.patch("Machine", "master-0", MACHINE_API, metadata={"annotations": {"padding": "x" * 200_000}})
    front, compressed = site.api_front(), []

    def keep(share):
        def rewrite(reply):
            if reply.headers.get("content-encoding") == "gzip":
                compressed.append(reply)
                reply.body = reply.body[: int(len(reply.body) * share)]
            return reply

        front.rewrite = rewrite
        return site.command("plan", "--server", front.url)

    assert keep(1).returncode == 0 and compressed
    done = keep(0.5)
    assert (done.returncode, done.stdout) == (1, "") and "Could not read machines" in done.stderr


def test_a_list_counts_only_if_every_page_arrives(site):
    site.openstack()
    front = site.api_front()

    def in_pages(second_page):
        def intercept(call):
            query = parse_qs(urlsplit(call.path).query)
            if f"{MACHINE_API}/machines?" not in call.path:
                return None
            if "continue" in query and second_page:
                return second_page
            return answer(200, site.kube.call("GET", re.sub(r"limit=\d+", "limit=1", call.path)))

        front.intercept = intercept
        return site.command("plan", "--server", front.url)

    assert in_pages(None).stdout == site.command("plan").stdout != ""
    assert sum("continue=" in call.path for call in front.calls) >= 2
    for code in (404, 410):
        done = in_pages(answer(code, {"kind": "Status", "code": code, "message": "injected"}))
        assert done.returncode == 1 and "injected" in done.stderr
