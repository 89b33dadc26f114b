"""A cluster without TechPreview, whose Machine API is a stand-in."""

import pytest

from lab import machine_api
from lab.process import repeating


@pytest.fixture
def crd_set():
    return machine_api.kinds()


@pytest.fixture
def mapi(site, crd_set):
    machine_api.without_tech_preview(site, crd_set)
    stand_in = machine_api.MachineApi(site)
    with repeating(stand_in.step, 0.2):
        yield stand_in
