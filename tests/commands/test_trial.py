"""`plan` with credentials other than the manager's: before TechPreview, or the administrator's own."""

import json

import pytest

from helpers import expected_spec, plan, refusal
from lab import crds
from lab.kube import NAMESPACE
from lab.pki import LOOPBACK, Certificate
from lab.site import ACCOUNT, MACHINE_API, SECRET

ROOT = "Secret kube-system/openstack-credentials"


def test_before_tech_preview_the_clusters_other_credentials_stand_in(site, generated):
    facts = site.openstack()
    site.kube.delete("Secret", SECRET)
    site.secret("openstack-credentials", {"clouds.yaml": site.clouds_yaml()}, "kube-system")
    assert "CredentialsRequest" in refusal(site, "CredentialsMissing")

    site.feature_set("")
    site.plane.use_crds(crds.only(generated, OpenStackCluster=None, Cluster=None))
    spec, said = plan(site)
    assert spec == expected_spec(facts) and f"using {ROOT}" in said and "warning" not in said
    # A refused read is not an absent Secret, and the manager has no right to these.
    assert MACHINE_API in refusal(site, "AccessDenied", f"--as=system:serviceaccount:{NAMESPACE}:{ACCOUNT}")

    site.secret(SECRET, {"clouds.yaml": site.clouds_yaml({"password": "wrong-password"})}, MACHINE_API)
    assert f"{ROOT}, of which Secret {MACHINE_API}/{SECRET} is a copy" in refusal(site, "LoginRefused")
    site.credentials()
    assert "using" not in plan(site)[1]
    site.kube.purge("Secret")
    said = refusal(site, "CredentialsMissing")
    assert ROOT in said and "--clouds-yaml" in said


@pytest.mark.parametrize(
    ("platform", "namespace", "name"),
    [
        ("azure", MACHINE_API, "azure-cloud-credentials"),
        ("azure", "kube-system", "azure-credentials"),
        ("vsphere", MACHINE_API, "vsphere-cloud-credentials"),
        ("vsphere", "kube-system", "vsphere-creds"),
    ],
)
def test_azure_and_vsphere_have_stand_ins_too(on, site, platform, namespace, name):
    [data] = on(platform).secrets.values()
    expected = plan(site)[0]
    site.kube.purge("Secret")
    site.feature_set("")
    assert name in refusal(site, "CredentialsMissing")
    site.secret(name, data, namespace)
    spec, said = plan(site)
    assert spec == expected and f" in Secret {namespace}/{name}" in said
    assert "for OpenStack" in refusal(site, "InvalidChoice", "--os-cloud=mine")


def test_an_administrators_own_file_with_its_ca(site):
    expected = expected_spec(site.openstack())
    ca = Certificate(site.folder / "ca", "cloud-ca")
    site.front = site.cloud_front(tls=Certificate(site.folder / "cloud", "cloud", ca, LOOPBACK).serve())
    site.credentials("not: used")
    file = site.folder / "clouds.yaml"

    def save(auth=None, more="", **settings):
        file.write_text(site.clouds_yaml(auth, **settings).replace("  openstack:", "  mine:") + more)

    save(cacert=f"~/{ca.crt.relative_to(site.folder)}", interface="internal")
    home = {"HOME": str(site.folder)}
    for flags in (["--clouds-yaml", str(file)], ["--os-cloud=mine"]):
        spec, said = plan(site, *flags, env=home)
        assert spec == expected and "own credentials are not tested" in said and "warning" not in said

    own = "--clouds-yaml=clouds.yaml"
    save(cacert=str(ca.crt), more="  other: {}\n")
    assert "It has: mine, other. Choose one with --os-cloud" in refusal(site, "CloudNotFound", own)
    assert plan(site, own, env={"OS_CLOUD": "mine"})[0] == expected
    save({"password": "wrong-password"}, cacert=str(ca.crt))
    said = refusal(site, "LoginRefused", own)
    assert "Correct clouds.yaml." in said and "Secret" not in said
    save()
    assert "Set cacert of clouds.yaml" in refusal(site, "CertificateUntrusted", own)
    save(cacert="gone.pem")
    assert "cacert names cannot be read" in refusal(site, "CABundleInvalid", own)
    assert "gone.yaml cannot be read" in refusal(site, "CredentialsMissing", "--clouds-yaml=gone.yaml")


def test_secure_yaml_is_laid_over_an_administrators_own_file(site):
    facts = site.openstack()
    secure = json.dumps({"clouds": {"openstack": {"auth": {"password": facts["password"]}}}})
    (site.folder / "secure.yaml").write_text(secure)
    home = {"HOME": str(site.folder)}
    for password in (None, "wrong-password"):
        (site.folder / "clouds.yaml").write_text(site.clouds_yaml({"password": password}))
        for flag in ("--os-cloud=openstack", "--clouds-yaml=clouds.yaml"):
            spec, said = plan(site, flag, env=home)
            assert spec == expected_spec(facts) and "secure.yaml" in said

    # Neither a file from elsewhere nor a Secret gets that password.
    (site.folder / "other").mkdir()
    (site.folder / "other/clouds.yaml").write_text(site.clouds_yaml({"password": None}))
    refusal(site, "CredentialsIncomplete", "--clouds-yaml=other/clouds.yaml", env=home)
    plan(site, "--clouds-yaml=other/clouds.yaml", env={"OS_CLIENT_SECURE_FILE": "secure.yaml"})
    site.credentials(site.clouds_yaml({"password": None}), **{"secure.yaml": secure})
    refusal(site, "CredentialsIncomplete")
    (site.folder / "secure.yaml").write_text("clouds: [")
    assert "Correct secure.yaml" in refusal(site, "CloudsYAMLInvalid", "--clouds-yaml=clouds.yaml")
