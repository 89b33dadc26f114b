"""clouds.yaml against a real Keystone."""

import json
import uuid

import pytest
import yaml

from helpers import answer, events, expected_spec, logins, plan, reconciles, refusal
from lab.site import SECRET, encode
from lab.topologies import ADMIN_PASSWORD, Session

NO_DOMAINS = {"user_domain_name": None, "project_domain_name": None}
NO_PASSWORD = {"username": None, "password": None, "project_name": None, **NO_DOMAINS}


def application_credential(site, **fields):
    session = Session(site.cloud.keystone, site.cloud.neutron, site.facts["name"], site.facts["password"])
    made = session.application_credential(str(uuid.uuid4()), **fields)
    site.secrets.append(made["secret"])
    return session, made


def by_id(made):
    return {**NO_PASSWORD, "application_credential_id": made["id"], "application_credential_secret": made["secret"]}


def with_catalog(site, edit):
    """Changes the network service's endpoints in Keystone's reply."""

    def intercept(call):
        if call.method == "POST":
            reply = call.forward()
            body = reply.json()
            edit(next(service for service in body["token"]["catalog"] if service["type"] == "network")["endpoints"])
            reply.body = json.dumps(body).encode()
            return reply

    site.front.intercept = intercept


def test_every_form_of_login_that_keystone_takes(site):
    facts = site.openstack()
    _, made = application_credential(site)
    by_name = {
        **NO_PASSWORD,
        "application_credential_name": made["name"],
        "application_credential_secret": made["secret"],
    }
    for auth, settings in [
        ({**NO_DOMAINS, "user_domain_id": "default", "project_domain_id": "default"}, {"auth_type": "v3password"}),
        ({**NO_DOMAINS, "domain_name": "Default"}, {"auth_type": "password"}),
        ({**NO_DOMAINS, "domain_id": "default"}, {}),
        ({**NO_DOMAINS, "default_domain": "default"}, {}),
        (
            {
                **NO_DOMAINS,
                "username": None,
                "user_id": facts["user_id"],
                "project_id": facts["project_id"],
                "project_name": "stale",
            },
            {},
        ),
        ({"auth_url": f"{site.front.url}/identity"}, {"identity_api_version": 3, "cacert": "/no/such/file"}),
        ({"auth_url": f"{site.front.url}/identity/v3/"}, {"region_name": None}),
        (by_id(made), {"auth_type": "v3applicationcredential"}),
        ({**by_id(made), "project_id": facts["project_id"]}, {}),
        ({**by_name, "user_id": facts["user_id"]}, {}),
        ({**by_name, "username": facts["name"], "user_domain_name": "Default"}, {}),
    ]:
        site.credentials(site.clouds_yaml(auth, **settings))
        spec, said = plan(site)
        assert spec == expected_spec(facts) and "warning" not in said, auth


def test_with_no_project_the_users_default_one_is_used(site):
    facts = site.openstack()
    admin = Session(site.cloud.keystone, site.cloud.neutron, "admin", ADMIN_PASSWORD)
    login = {"name": str(uuid.uuid4()), "password": "own-password"}
    user = admin.identity("user", domain_id="default", default_project_id=facts["project_id"], **login)["id"]
    auth = {"username": login["name"], "password": login["password"], "project_name": None}
    site.credentials(site.clouds_yaml(auth))
    assert "no role in a default one" in refusal(site, "CredentialsIncomplete")

    member = next(role["id"] for role in admin.claims["roles"] if role["name"] == "member")
    admin.call("PUT", f"{admin.keystone}/projects/{facts['project_id']}/users/{user}/roles/{member}")
    spec, said = plan(site)
    assert spec == expected_spec(facts) and "the user's default" in said and "warning" not in said


def test_an_ignored_key_is_named_by_the_error_that_it_causes(site):
    site.openstack()
    site.credentials(site.clouds_yaml({"project_name": None, "trust_id": "0123abcd"}))
    assert "reads auth.trust_id" in refusal(site, "CredentialsIncomplete").splitlines()[0]

    site.credentials(site.clouds_yaml(network_endpoint_override=site.cloud.neutron))
    site.front.intercept = lambda call: "reset" if call.method == "GET" else None
    error = refusal(site, "CloudUnreachable").splitlines()[0]
    assert "reads network_endpoint_override" in error and "NetworkPolic" not in error
    assert "NetworkPolicies" in refusal(site, "CloudUnreachable", env={"KUBERNETES_SERVICE_HOST": "127.0.0.1"})


def test_files_as_editors_save_them(site):
    facts = site.openstack()
    clean = site.clouds_yaml()
    for saved in (
        clean.replace("\n", "\r\n").encode("utf-8-sig"),
        clean.encode("utf-16"),
        json.dumps(yaml.safe_load(clean), indent="\t"),
    ):
        site.credentials(saved)
        assert plan(site)[0] == expected_spec(facts)


def test_an_unquoted_numeric_secret_logs_in_with_a_warning(site):
    facts = site.openstack()
    _, made = application_credential(site, secret="0012345670")
    site.credentials(site.clouds_yaml(by_id(made)).replace("'0012345670'", "0012345670"))
    spec, said = plan(site)
    assert spec == expected_spec(facts) and "CAPO reads auth.application_credential_secret" in said
    site.start()
    site.ready()
    assert "auth.application_credential_secret" in events(site, "ConfigurationWarning")[0]["message"]


def test_the_catalog_is_searched_by_region_and_interface(site):
    facts = site.openstack()

    def edit(endpoints):
        right = next(e for e in endpoints if e["interface"] == "internal")
        endpoints.append({**right, "region": "Two", "region_id": None, "url": right["url"] + "/v2.0/"})
        endpoints[:-1] = [{**e, "url": e["url"] + "/wrong"} for e in endpoints[:-1]]

    with_catalog(site, edit)
    for settings, warns in (
        ({"interface": "internal"}, True),
        ({"interface": "public", "endpoint_type": "internalURL"}, False),
    ):
        site.credentials(site.clouds_yaml(region_name="Two", **settings))
        spec, said = plan(site)
        assert (spec, "CAPO ignores interface" in said) == (expected_spec(facts), warns)
        assert "ends in /v2.0, and CAPO adds that again" in said
    site.credentials(site.clouds_yaml(region_name="Two"))
    assert 'internal in "Two"' in refusal(site, "EndpointNotFound")
    site.credentials(site.clouds_yaml(region_name=None, endpoint_type="internal"))
    assert 'the first, "RegionOne", is used' in refusal(site, "CloudError")


def test_each_fault_has_its_reason(site):
    site.openstack()
    _, narrow = application_credential(
        site, access_rules=[{"service": "network", "method": "GET", "path": "/v2.0/quotas"}]
    )
    clean = site.clouds_yaml()
    for clouds_yaml, reason, names in [
        (clean.replace("  openstack:", "  mine:"), "CloudNotFound", "It has: mine"),
        (clean.replace("password: ", "password: @"), "CloudsYAMLInvalid", "line 5"),
        (site.clouds_yaml({"project_name": None}), "CredentialsIncomplete", "auth.project_id"),
        (site.clouds_yaml(auth_type="v3oidcpassword"), "UnsupportedAuthType", "auth_type is not"),
        # A slip of indentation joins the password to the value before it.
        (site.clouds_yaml(auth_type="password stray-password"), "UnsupportedAuthType", "auth_type is not"),
        (site.clouds_yaml(region_name="One stray-password"), "EndpointNotFound", "RegionOne"),
        (
            site.clouds_yaml({"password": "wrong-password"}),
            "LoginRefused",
            "Correct clouds.yaml in Secret kube-system/",
        ),
        (site.clouds_yaml({"auth_url": f"{site.front.url}/identity/typo"}), "EndpointNotFound", "auth_url"),
        (site.clouds_yaml(by_id(narrow)), "CloudAccessDenied", "access rules"),
    ]:
        site.credentials(clouds_yaml)
        assert names in refusal(site, reason)
    site.kube.replace("Secret", SECRET, data=encode({"clouds.yml": clean}))
    assert "It has: clouds.yml" in refusal(site, "CredentialsIncomplete")


def test_a_refused_login_is_not_repeated_until_the_secret_changes(site):
    site.openstack()
    session, made = application_credential(site)
    session.call("DELETE", f"{session.keystone}/users/{site.facts['user_id']}/application_credentials/{made['id']}")
    site.credentials(site.clouds_yaml(by_id(made)))
    site.start()
    assert "revoked" in site.condition("Degraded", "LoginRefused")["message"]
    site.machine("one-more", providerID=f"openstack:///{uuid.uuid4()}")
    site.kube.patch("Secret", SECRET, metadata={"labels": {"poke": "1"}})
    site.feature_set("TechPreviewNoUpgrade")
    reconciles(site, site.managers[0])
    assert len(logins(site)) == 1
    site.credentials()
    site.ready(timeout=30)
    site.condition("Degraded", "AsExpected", "False")


@pytest.mark.parametrize("code", [400, 401, 500])
def test_a_keystone_that_echoes_the_request_leaks_nothing(site, code):
    site.openstack()
    site.front.intercept = lambda call: answer(code, {"error": {"message": call.body.decode()}})
    assert str(code) in refusal(site, "CloudError" if code == 500 else "LoginRefused")


@pytest.mark.parametrize(
    ("code", "reason"), [(400, "CloudReplyInvalid"), (403, "CloudReplyInvalid"), (401, "LoginRefused")]
)
def test_a_load_balancers_error_page_is_no_wrong_password(site, code, reason):
    site.openstack()
    site.front.intercept = lambda _: answer(code, "<html>No</html>")
    assert str(code) in refusal(site, reason)
