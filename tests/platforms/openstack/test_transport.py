"""The way to the cloud: certificates, proxies, redirects and limits."""

import base64
import itertools
import time

import pytest

from helpers import answer, expected_spec, plan, refusal
from lab.pki import LOOPBACK, Certificate
from lab.proxy import HttpProxy
from lab.site import kustomize


@pytest.fixture
def ca(tmp_path):
    return Certificate(tmp_path / "ca", "cloud-ca")


def behind_tls(site, ca, host="127.0.0.1", names=LOOPBACK):
    facts = site.openstack()
    site.front = site.cloud_front(host=host, tls=Certificate(site.folder / "cloud", "cloud", ca, names).serve())
    return expected_spec(facts)


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_the_ca_comes_from_the_secret_else_the_config_map(site, ca, host, tmp_path):
    expected = behind_tls(site, ca, host)
    site.credentials(site.clouds_yaml(cacert=str(ca.crt)), cacert="\n")
    assert "unable to get local issuer" in refusal(site, "CertificateUntrusted")
    assert plan(site, env={"SSL_CERT_FILE": str(ca.crt)})[0] == expected

    site.kube.create("ConfigMap", "cloud-provider-config", "openshift-config", data={"ca-bundle.pem": ca.pem})
    spec, said = plan(site)
    assert spec == expected and "CAPO reads it from cacert" in said

    other = Certificate(tmp_path / "other", "other-ca")
    site.kube.patch("ConfigMap", "cloud-provider-config", "openshift-config", data={"ca-bundle.pem": other.pem})
    assert "The CA in use is ca-bundle.pem of ConfigMap" in refusal(site, "CertificateUntrusted")
    site.kube.patch("ConfigMap", "cloud-provider-config", "openshift-config", data={"ca-bundle.pem": ca.pem})
    site.credentials(cacert=other.pem)
    said = refusal(site, "CertificateUntrusted", env={"SSL_CERT_FILE": str(ca.crt)})
    assert "The CA in use is cacert of Secret" in said
    site.credentials(cacert=f"\ufeff{ca.pem}# another\n{other.pem}".replace("\n", "\r\n"))
    spec, said = plan(site)
    assert spec == expected and "warning" not in said
    site.credentials(cacert="/etc/ca.pem")
    assert "cacert" in refusal(site, "CABundleInvalid")


def test_under_the_deployments_variables_the_clusters_trusted_bundle_vouches_for_a_cloud_without_a_ca(site, ca):
    expected = behind_tls(site, ca)
    site.credentials()
    [pod] = (o["spec"]["template"]["spec"] for o in kustomize(site.plane.overlay) if o["kind"] == "Deployment")
    [mount] = (m for m in pod["containers"][0]["volumeMounts"] if m["name"] == "trusted-ca")
    [volume] = (v for v in pod["volumes"] if v["name"] == "trusted-ca")
    assert site.env["CLOUD_CA_FILE"] == f"{mount['mountPath']}/{volume['configMap']['items'][0]['path']}"
    refusal(site, "CertificateUntrusted", env=site.env)
    env = site.env | {"CLOUD_CA_FILE": str(ca.crt)}
    assert plan(site, env=env)[0] == expected
    site.credentials(cacert=site.plane.ca.pem)
    refusal(site, "CertificateUntrusted", env=env)


@pytest.mark.parametrize("anchor", ["intermediate", "server"])
def test_as_for_capo_a_certificate_below_the_root_may_be_the_ca(site, ca, anchor):
    intermediate = Certificate(site.folder / "intermediate", "intermediate", ca, signs=True)
    expected = behind_tls(site, intermediate)
    other = Certificate(site.folder / "other", "other", ca, signs=True)
    site.credentials(cacert=other.pem + (site.folder / {"server": "cloud"}.get(anchor, anchor) / "tls.crt").read_text())
    assert plan(site)[0] == expected
    site.credentials(cacert=other.pem)
    assert "unable to get local issuer" in refusal(
        site, "CertificateUntrusted", env={"SSL_CERT_FILE": str(intermediate.crt)}
    )


def test_a_certificate_for_another_name_needs_verify_false(site, ca):
    expected = behind_tls(site, ca, names=("other.invalid",))
    site.credentials(cacert=ca.pem)
    assert "mismatch" in refusal(site, "CertificateUntrusted")
    site.credentials(site.clouds_yaml({"auth_url": site.front.url.replace("127.0.0.1", "localhost")}), cacert=ca.pem)
    assert "hostname mismatch" in refusal(site, "CertificateUntrusted")
    assert site.front.calls == []
    site.credentials(site.clouds_yaml(verify=False))
    spec, said = plan(site)
    assert spec == expected and "warning: clouds.yaml has verify: false" in said


@pytest.mark.parametrize(("cloud_tls", "proxy_tls"), list(itertools.product([False, True], repeat=2)))
def test_a_proxy_works_with_a_private_ca_and_honours_no_proxy(site, ca, cloud_tls, proxy_tls):
    expected = behind_tls(site, ca) if cloud_tls else expected_spec(site.openstack())
    site.credentials(cacert=ca.pem)
    tls = Certificate(site.folder / "proxy", "proxy", ca, LOOPBACK).serve() if proxy_tls else None
    proxy = site.stack.enter_context(HttpProxy(tls=tls))
    url = proxy.url.replace("//", "//me:proxy-password@")
    # The API server is on loopback too, and is exempted by its port.
    env = {"HTTPS_PROXY" if cloud_tls else "http_proxy": url, "NO_PROXY": f",127.0.0.1:{site.plane.port}"}

    def used(env):
        proxy.calls.clear()
        assert plan(site, env=env)[0] == expected
        assert all((call.method == "CONNECT") == cloud_tls for call in proxy.calls)
        return {call.headers["proxy-authorization"] for call in proxy.calls}

    credentials = {"Basic " + base64.b64encode(b"me:proxy-password").decode()}
    assert (used(env), used({**env, "NO_PROXY": "127.0.0.0/8"})) == (credentials, set())
    site.kube.create("Proxy", "cluster", spec={}, status={"httpProxy": url, "httpsProxy": url})
    assert (used({}), used({**env, "NO_PROXY": "127.0.0.1"})) == (credentials, set())
    assert used({"NO_PROXY": "*"}) == set()
    site.kube.patch("Proxy", "cluster", status={"noProxy": ".svc,127.0.0.1"})
    assert used({}) == set()
    assert not any("proxy-authorization" in call.headers for call in site.front.calls)


def test_a_proxy_that_is_wrong_or_down_is_named_without_its_password(site):
    site.openstack()
    refusal(site, "ProxyInvalid", env={"HTTP_PROXY": "socks5://me:proxy-password@127.0.0.1:1"})
    with HttpProxy() as proxy:
        env = {"HTTP_PROXY": proxy.url.replace("//", "//me:proxy-password@")}
    assert f"through the proxy {proxy.url}" in refusal(site, "CloudUnreachable", env=env)


@pytest.mark.parametrize("path", ["/identity", "/network"])
def test_redirects_are_followed_within_the_origin_only(site, path):
    facts, elsewhere = site.openstack(), site.cloud_front()

    def redirect_to(origin, marker="hop"):
        def intercept(call):
            if call.path.startswith(path) and "hop" not in call.path:
                return answer(307, "", location=f"{origin}{call.path}{'&' if '?' in call.path else '?'}fields={marker}")

        site.front.intercept = intercept

    for origin in ("", site.front.url):
        redirect_to(origin)
        assert plan(site)[0] == expected_spec(facts)
    for origin in (elsewhere.url, elsewhere.url.removeprefix("http:")):
        redirect_to(origin)
        refusal(site, "RedirectRefused")
    redirect_to("", marker="again")
    assert "more than 5" in refusal(site, "RedirectRefused")
    assert elsewhere.calls == []


def test_redirects_share_one_deadline(site):
    site.openstack()
    site.front.intercept = lambda call: time.sleep(8) or answer(307, "", location=call.path)
    refusal(site, "CloudTimeout")


def test_a_next_link_to_another_origin_gives_only_its_position(site):
    facts, elsewhere = site.openstack("multi-nic"), site.cloud_front()
    site.front = site.cloud_front(site.cloud.paged_neutron)
    site.credentials()

    def intercept(call):
        reply = call.forward()
        reply.body = reply.body.replace(site.cloud.paged_neutron.encode(), f"{elsewhere.url}/network".encode())
        return reply

    site.front.intercept = intercept
    assert (plan(site)[0], elsewhere.calls) == (expected_spec(facts), [])
    assert any("marker=" in call.path for call in site.front.calls)


def test_endless_replies_are_refused(site):
    site.openstack()
    counter = itertools.count()

    def page(marker, padding=0):
        return answer(
            200, {"ports": [], "x": " " * padding, "ports_links": [{"rel": "next", "href": f"/?marker={marker}"}]}
        )

    for reply, reason, names in [
        (lambda: page(0, 9 << 20), "CloudReplyTooLarge", "8 MiB"),
        (lambda: page(next(counter), 1 << 20), "CloudReplyTooLarge", "8 MiB"),
        (lambda: page(next(counter)), "CloudReplyTooLarge", "200 pages"),
        (lambda: page(0), "CloudReplyInvalid", "same page"),
        (lambda: answer(200, "[" * 100_000), "CloudReplyInvalid", "JSON"),
    ]:
        site.front.intercept = lambda call, reply=reply: reply() if "/ports" in call.path else None
        assert names in refusal(site, reason)
