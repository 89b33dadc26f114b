"""The metrics port follows the cluster's TLS profile, as real handshakes show."""

import socket
import ssl

import pytest

from lab.pki import unverified
from lab.process import eventually

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
GCM128, GCM256, CBC = "ECDHE-ECDSA-AES128-GCM-SHA256", "ECDHE-ECDSA-AES256-GCM-SHA384", "ECDHE-ECDSA-AES128-SHA"
OFFERS = {
    "1.0": (ssl.TLSVersion.TLSv1, CBC),
    "1.2 cbc": (ssl.TLSVersion.TLSv1_2, CBC),
    "1.2 gcm128": (ssl.TLSVersion.TLSv1_2, GCM128),
    "1.2 gcm256": (ssl.TLSVersion.TLSv1_2, GCM256),
    "1.3": (ssl.TLSVersion.TLSv1_3, GCM128),
}
INTERMEDIATE = {"1.2 gcm128", "1.2 gcm256", "1.3"}


def handshake(manager, version, cipher):
    context = unverified()
    context.set_ciphers(f"{cipher}:@SECLEVEL=0")
    context.minimum_version = context.maximum_version = version
    host, port = manager.address("metrics").split(":")
    try:
        with socket.create_connection((host, int(port)), 30) as tcp, context.wrap_socket(tcp) as tls:
            return tls.cipher()[0]
    except (ssl.SSLError, ConnectionError):
        return None


def accepted(manager):
    return {name for name, offer in OFFERS.items() if handshake(manager, *offer)}


def profile(site, kind, **settings):
    site.kube.replace("APIServer", "cluster", spec={"tlsSecurityProfile": {"type": kind, kind.lower(): settings}})


def test_each_profile_takes_effect_without_a_restart(site, crd_set):
    manager = site.start()
    assert accepted(manager) == INTERMEDIATE
    by_default = handshake(manager, *OFFERS["1.3"])
    for kind, settings, expected in [
        ("Old", {}, set(OFFERS)),
        ("Intermediate", {}, INTERMEDIATE),
        (
            "Custom",
            {
                "minTLSVersion": "VersionTLS12",
                "ciphers": [GCM256, "NO-SUCH-CIPHER", "ALL", "TLS_CHACHA20_POLY1305_SHA256"],
            },
            {"1.2 gcm256", "1.3"},
        ),
    ]:
        profile(site, kind, **settings)
        eventually(lambda expected=expected: accepted(manager) == expected, f"the {kind} profile")
    assert handshake(manager, *OFFERS["1.3"]) == by_default != "TLS_CHACHA20_POLY1305_SHA256"
    site.kube.delete("APIServer", "cluster")
    eventually(lambda: accepted(manager) == INTERMEDIATE, "the default profile")


def test_modern_is_tls_13_only(site):
    profile(site, "Modern")
    manager = site.start()
    eventually(lambda: accepted(manager) == {"1.3"}, "the Modern profile")


@pytest.mark.parametrize(
    ("flag", "expected"),
    [
        ("--tls-min-version=VersionTLS12", set(OFFERS) - {"1.0"}),
        (
            "--tls-cipher-suites=TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA,TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305",
            {"1.0", "1.2 cbc", "1.3"},
        ),
    ],
)
def test_each_flag_overrides_its_part(site, flag, expected):
    profile(site, "Old")
    manager = site.start(flag)
    manager.wait_for_log("The metrics port now uses")
    assert accepted(manager) == expected
