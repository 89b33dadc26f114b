"""What `machineset` asks of the real Nova, Glance, Cinder and Neutron."""

import re
import secrets

import pytest
import yaml

from helpers import answer, checks, expected_spec, status
from lab import workers
from lab.compute import IMAGE, TOO_LARGE, VOLUME_TYPE, upload
from lab.kube import CAPI_MACHINE_SET
from lab.process import eventually
from lab.site import MACHINE_API, NAME, SECRET
from lab.tools import LabError
from lab.workers import SOURCE, add_source
from machinesets import converted, provisioned, refused, server, succeeds
from stand_in import add_machine

ABSENT = "00000000-0000-4000-8000-000000000000"


@pytest.fixture
def crd_set(generated):
    return generated | workers.stand_ins()


@pytest.fixture
def site(site, crd_set, tenant):
    tenant.install(site)
    provisioned(site)
    yield site
    assert {call.path for call in site.front.calls if call.method != "GET"} == {"/identity/v3/auth/tokens"}


def faults(site, tenant, **fields):
    add_source(site, tenant.spec | fields)
    return refused(site, SOURCE)


def has_line(text, *parts):
    return any(all(part in line for part in parts) for line in text.splitlines())


def test_all_is_found_with_one_login_and_networks_become_ids(site, tenant):
    template, machine_set, said = converted(site, SOURCE)
    assert [call.method for call in site.front.calls].count("POST") == 1
    assert {call.path.split("/")[1] for call in site.front.calls} == {"identity", "network", "nova", "glance", "cinder"}
    nodes, storage, *_ = ports = server(template)["ports"]
    assert (nodes["network"], nodes["fixedIPs"]) == (
        {"id": tenant.facts["network"]},
        [{"subnet": {"id": tenant.nodes[0]["id"]}}],
    )
    assert [port["network"]["id"] for port in ports[1:]] == [subnet["network_id"] for subnet in tenant.others]
    assert "allowedAddressPairs" in nodes and "allowedAddressPairs" not in storage
    assert server(template)["serverGroup"] == {"id": tenant.server_group}
    assert server(machine_set)["failureDomain"] == "az1"
    assert not said
    assert tenant.security_group in converted(site, SOURCE, "-v")[2]


def test_before_tech_preview_it_is_a_trial(site, tenant):
    expected = converted(site, SOURCE)[:2]
    site.kube.delete("Cluster", NAME)
    site.kube.delete("Secret", SECRET)
    site.feature_set("")
    (site.folder / "own.yaml").write_text(site.clouds_yaml())
    assert converted(site, SOURCE, "--clouds-yaml=own.yaml")[:2] == expected
    site.secret(SECRET, {"clouds.yaml": site.clouds_yaml()}, MACHINE_API)
    *objects, said = converted(site, SOURCE, "-v")
    assert tuple(objects) == expected and "trial: " in said and "warning: " not in said
    assert "No worker can be made" in refused(site, SOURCE, "--create")


def test_ids_are_found_with_the_entry_that_the_template_names(site, tenant):
    entries = {"theirs": site.clouds_yaml(), "openstack": site.clouds_yaml({"password": "another-password"})}
    clouds = {name: yaml.safe_load(text)["clouds"]["openstack"] for name, text in entries.items()}
    site.credentials(yaml.safe_dump({"clouds": clouds}))
    identity = {"name": SECRET, "cloudName": "theirs"}
    site.kube.create("OpenStackCluster", NAME, spec=expected_spec(site.facts) | {"identityRef": identity})
    add_source(site, tenant.spec | {"cloudName": "theirs"})
    assert server(converted(site, SOURCE)[0])["identityRef"] == identity


def test_create_asks_the_cloud_whether_the_infra_cluster_is_right(site, tenant):
    storage = tenant.others[0]
    wrong = {"network": {"id": storage["network_id"]}, "subnets": [{"id": storage["id"]}]}
    site.kube.create("OpenStackCluster", NAME, spec=expected_spec(tenant.facts) | wrong)
    assert "WrongNetwork" in refused(site, SOURCE, "--create")
    site.secret("theirs", {"clouds.yaml": site.clouds_yaml()})
    site.kube.patch("OpenStackCluster", NAME, spec={"identityRef": {"name": "theirs"}})
    assert "WrongNetwork" in refused(site, SOURCE, "--create")
    site.front.intercept = lambda call: answer(403, {}) if "/ports" in call.path else None
    assert "not known whether the InfraCluster is right" in refused(site, SOURCE, "--create")


def test_asking_the_cloud_or_not_is_no_reason_for_a_new_template(site, tenant):
    offline = converted(site, SOURCE, "--skip-cloud")[:2]
    assert converted(site, SOURCE)[0] != offline[0]
    succeeds(site, SOURCE, "--skip-cloud", "--create")
    assert converted(site, SOURCE)[:2] == offline


def test_status_quotes_novas_fault(site, tenant):
    dead = tenant.boot("dead", TOO_LARGE)
    machine_set = site.kube.create(CAPI_MACHINE_SET, "pool", spec={"template": {"spec": {"clusterName": NAME}}})
    add_machine(site.kube, machine_set, "dead", "Provisioning")
    site.kube.create("OpenStackServer", "dead", status={"instanceID": dead, "instanceState": "ERROR"})
    eventually(lambda: "No valid host" in str(checks(status(site), "workers")), "Nova's fault", 120)
    assert f"openstack server show -c status -c fault {dead}" in str(checks(status(site, "--skip-cloud"), "workers"))


def test_glance_and_cinder_are_followed_past_their_first_page(site, tenant):
    name = f"twin-{secrets.token_hex(3)}"
    twins = [upload(tenant.session, tenant.cloud.compute["glance"], name) for _ in range(2)]
    tenant.admin.call("POST", f"{tenant.cloud.compute['cinder']}/types", {"volume_type": {"name": name}})
    route = site.front.route
    site.front.route = lambda path: route(path) + ("&limit=1" if re.search(r"/(images|types)\?[^&]*$", path) else "")
    for volume_type in (name, VOLUME_TYPE):
        root = tenant.spec["rootVolume"] | {"sourceUUID": name, "volumeType": volume_type}
        [said] = faults(site, tenant, rootVolume=root).splitlines()
        assert all(twin in said for twin in twins)
    assert {call.path.split("/")[1] for call in site.front.calls if "marker=" in call.path} == {"glance", "cinder"}


def test_everything_that_is_missing_is_named_at_once(site, tenant):
    said = faults(
        site,
        tenant,
        flavor="no-flavor",
        availabilityZone="no-zone",
        keyName="no-key",
        serverGroupName="no-group",
        securityGroups=[{"name": "no-rules"}, {"uuid": ABSENT}],
        rootVolume={"sourceUUID": "no-image", "diskSize": 25, "volumeType": "no-type", "availabilityZone": "no-pool"},
        networks=[{"filter": {"name": "no-network"}}, {"subnets": [{"filter": {"name": "no-subnet"}}]}],
    )
    for parts in (
        ("no flavor", "no-flavor", "m1.large", "m1.xlarge"),
        ("no availability zone", "no-zone", "az0", "az1"),
        ("no key pair", "no-key"),
        ("no server group", "server group create", "no-group"),
        ("no security group", "no-rules"),
        ("no security group", ABSENT),
        ("no image", "no-image"),
        ("no volume type", "no-type", "fast"),
        ("no volume zone", "no-pool"),
        ("no network", "no-network"),
        ("no subnet", "no-subnet"),
    ):
        assert has_line(said, *parts), said
    assert has_line(faults(site, tenant, serverGroupID=ABSENT), "no server group", ABSENT)


def test_a_subnet_must_fit_its_whole_filter_and_its_network(site, tenant):
    mistagged = {"subnets": [{"filter": {"name": f"{NAME}-nodes", "tags": "openshiftClusterID=other"}}]}
    elsewhere = {"uuid": tenant.facts["network"], "subnets": [{"uuid": tenant.others[0]["id"]}]}
    said = faults(site, tenant, networks=[mistagged, elsewhere])
    assert has_line(said, "no subnet", "openshiftClusterID=other")
    assert has_line(said, f"no subnet of network {tenant.facts['network']}", tenant.others[0]["id"])


def test_a_name_that_two_things_have_is_never_guessed(site, tenant):
    twins = {"image": [], "server group": [], "security group": [], "network": [], "subnet": []}
    for _ in range(2):
        [subnet] = tenant.project.network("10.99.0.0/24", name="twin")
        tenant.label(subnet, "twin")
        twins["subnet"].append(subnet["id"])
        twins["network"].append(subnet["network_id"])
        twins["image"].append(upload(tenant.session, tenant.cloud.compute["glance"], "twin"))
        twins["server group"].append(tenant.add_server_group("twin"))
        twins["security group"].append(tenant.session.create("security_group", name="twin")["id"])

    # Nova and Cinder refuse a second flavor or volume type of a name, so only the proxy can show one.
    def doubled(call):
        for path, key, name in (("/flavors", "flavors", "m1.large"), ("/types", "volume_types", "fast")):
            if path in call.path:
                return answer(200, {key: [*call.forward().json()[key], {"id": f"second-{key}", "name": name}]})
        return None

    site.front.intercept = doubled
    twins |= {"flavor": ["second-flavors"], "volume type": ["second-volume_types"]}
    said = faults(
        site,
        tenant,
        rootVolume=tenant.spec["rootVolume"] | {"sourceUUID": "twin"},
        serverGroupName="twin",
        securityGroups=[{"name": "twin"}],
        networks=[{"filter": {"name": "twin"}}, {"subnets": [{"filter": {"name": "twin"}}]}],
    )
    for noun, ids in twins.items():
        assert has_line(said, f"more than one {noun}", *ids), said


def test_a_port_that_neutron_would_refuse_is_foreseen(site, tenant):
    [unguarded] = tenant.project.network("10.98.0.0/24", port_security_enabled=False)
    [foreign] = tenant.project.shared_network("10.97.0.0/24")
    groups, pairs = (
        {"security_groups": [tenant.security_group]},
        {"allowed_address_pairs": [{"ip_address": "10.0.0.5"}]},
    )
    for subnet, fields, refusal in ((unguarded, groups, "400"), (unguarded, pairs, "409"), (foreign, pairs, "403")):
        with pytest.raises(LabError, match=f": {refusal} "):
            tenant.session.create("port", network_id=subnet["network_id"], **fields)

    network = {"subnets": [{"uuid": unguarded["id"]}]}
    assert has_line(faults(site, tenant, networks=[network]), unguarded["network_id"], "port security off")
    add_source(site, tenant.spec | {"networks": [network | {"portSecurity": False}, {"uuid": foreign["network_id"]}]})
    assert has_line(converted(site, SOURCE)[2], "warning: ", foreign["network_id"], "another project's")


def test_an_image_that_was_never_uploaded_is_refused(site, tenant):
    tenant.session.call("POST", f"{tenant.cloud.compute['glance']}/v2/images", {"name": "empty"})
    assert "empty is queued" in faults(site, tenant, image="empty", rootVolume=None)


def test_trunks_are_needed_only_where_the_source_has_them(site, tenant):
    def without_trunks(call):
        if "/extensions" in call.path:
            listed = call.forward().json()["extensions"]
            return answer(200, {"extensions": [each for each in listed if each["alias"] != "trunk"]})
        return None

    site.front.intercept = without_trunks
    assert "asks for trunks" in refused(site, SOURCE)
    add_source(site, tenant.spec | {"trunk": False})
    assert "trunk" not in server(converted(site, SOURCE)[0])


def test_a_call_that_fails_is_not_read_as_there_is_none(site):
    for path, code in (("/flavors", 503), ("/images", 403), ("/types", 500), ("/subnets", 404)):
        site.front.intercept = lambda call, path=path, code=code: answer(code, {}) if path in call.path else None
        said = refused(site, SOURCE)
        assert str(code) in said and "--skip-cloud" in said and "There is no" not in said


def test_what_is_on_a_later_page_is_found(site):
    """The services page by themselves, with their own links, once they are asked for one item a page."""
    route = site.front.route
    paged = ("/flavors", "/images", "/types")

    def by_one(path):
        is_first = any(part in path for part in paged) and "limit=" not in path
        return route(path) + (("&" if "?" in path else "?") + "limit=1" if is_first else "")

    site.front.route = by_one
    for flavor in ("m1.large", "m1.xlarge"):
        add_source(site, workers.installer_spec() | {"flavor": flavor})
        spec = server(converted(site, SOURCE)[0])
        assert (spec["flavor"], spec["image"]) == (flavor, {"filter": {"name": IMAGE}})
    assert any("/flavors" in call.path and "marker=" in call.path for call in site.front.calls)
