"""The API server puts requests off with 429."""

import pytest

from helpers import OTHERS, answer, refusal
from lab import crds


def put_off(code=429, seconds="0"):
    return answer(code, {"kind": "Status", "message": "too busy"}, **({"retry-after": seconds} if seconds else {}))


def test_a_command_repeats_each_read_and_write_as_it_was(site, generated):
    site.plane.use_crds(generated | crds.stand_ins(OTHERS))
    site.openstack()
    api, waiting = site.api_front(), set()

    def every_first_try(call):
        request = (call.method, call.path, call.body)
        waiting.symmetric_difference_update({request})
        return put_off() if request in waiting else None

    api.intercept = every_first_try
    done = site.command("install", "--image=registry.invalid/manager", "--dry-run", "--server", api.url)
    assert done.returncode == 0, done.stderr
    assert {call.method for call in api.calls} >= {"GET", "PATCH"}


@pytest.mark.parametrize(("code", "seconds", "tries"), [(429, "0", 11), (429, "", 1), (429, "3600", 1), (504, "0", 1)])
def test_the_repeats_end_with_the_servers_words(site, code, seconds, tries):
    api = site.api_front()
    api.intercept = lambda call: put_off(code, seconds) if "/infrastructures?" in call.path else None
    assert f"too busy (HTTP {code})" in refusal(site, "APIServerUnavailable", "--server", api.url)
    assert sum("/infrastructures?" in call.path for call in api.calls) == tries
