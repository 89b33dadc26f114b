"""A cluster under OpenShift's own controllers."""

import re

import pytest

from lab.openshift.cluster import OpenShift
from walk import IMAGE, LAST_IMAGE


@pytest.fixture
def openshift(managers_home, request, compute, stack, tmp_path, binary, released):
    if not (managers_home / "cluster-version-operator").exists():
        pytest.skip(f"ignored without OpenShift's controllers in {managers_home.name}/ of --peers")
    releases = request.config.getoption("releases")
    assert releases, "this test needs --releases"

    def start(tenant):
        images = {IMAGE: binary, LAST_IMAGE: released}
        cluster = OpenShift(stack, tmp_path, managers_home, releases.resolve() / managers_home.name, tenant, images)
        stack.callback(print_errors, cluster)
        cluster.site.secrets = ["-password", "gAAAA"]
        return cluster.site

    return start


def print_errors(cluster):
    for program, log in cluster.logs().items():
        errors = [line[:500] for line in log.splitlines() if re.match(r'[EF]\d|.*(rror|"WARN")', line)]
        print(f"--- {program}", *errors[-4:], sep="\n")
