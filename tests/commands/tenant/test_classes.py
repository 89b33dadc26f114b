"""`class` and `cluster`: what they render."""

import json

import pytest
import yaml

from classes import (
    DESIGNS,
    ODD,
    UUID,
    VALUES,
    crds_at,
    expand,
    expected,
    refused,
    render,
    settings,
    variables,
    version_of,
)
from lab.site import MACHINE_API, SECRET

OFFLINE = {"KUBECONFIG": ""}
KAMAJI = ("cluster", "blue", "--class=openstack-kamaji", "--kubernetes-version=1.33.2", "--offline")
METAL3 = ("cluster", "blue", "--class=metal3", "--kubernetes-version=1.33.2", "--offline")
STORE = "--set=data_store=default"
HOSTS = settings(VALUES["metal3"]["required"])


def defaults(objects):
    schemas = {v["name"]: v["schema"]["openAPIV3Schema"] for v in objects[-1]["spec"]["variables"]}
    return {name: schema["default"] for name, schema in schemas.items() if "default" in schema}


@pytest.mark.parametrize("generation", ["old", "new"])
def test_every_object_and_every_patched_template_is_valid(site, crds_with_classes, generation):
    site.plane.use_crds(crds_at(crds_with_classes, generation))
    for design, command in DESIGNS.items():
        objects = render(site, "class", *command)
        assert {v["name"] for v in objects[-1]["spec"]["variables"]} == set(VALUES[design]["all"])
        for which, values in VALUES[design].items():
            flags = (f"--class={design}", "--kubernetes-version=1.33.2", "--failure-domain=az1", *settings(values))
            *companions, cluster = render(site, "cluster", "blue", *flags)
            patched = expand(objects, cluster)
            specs = {role: template["spec"]["template"]["spec"] for role, template in patched.items()}
            assert specs == expected(design, which, generation, "blue", "v1.33.2")
            for each in (*objects, *companions, cluster, *patched.values()):
                assert each["apiVersion"].endswith("/" + version_of(each["kind"], generation))
                site.kube.apply(each, dry_run=True)


def test_with_no_cluster_it_is_the_newest_version_that_works_or_the_one_named(site):
    def versions(*flags):
        return [o["apiVersion"].split("/")[1] for o in render(site, "class", "openstack-kamaji", *flags, env=OFFLINE)]

    assert versions() == ["v1beta1", "v1alpha2", "v1beta2", "v1beta1", "v1beta2"]
    assert versions("--api-version=cluster-api=v1beta1") == ["v1beta1", "v1alpha1", "v1beta1", "v1beta1", "v1beta1"]
    assert versions("--api-version=openstack=v1beta2") == ["v1beta2", "v1alpha2", "v1beta2", "v1beta2", "v1beta2"]
    assert "kamaji has v1alpha1, v1alpha2" in refused(site, "class", "metal3", "--api-version=kamaji=v1", code=2)
    assert "namespace" not in render(site, "class", "metal3", env=OFFLINE)[0]["metadata"]
    assert {o["metadata"]["namespace"] for o in render(site, "class", "metal3", "-n", "x", env=OFFLINE)} == {"x"}
    assert "no cluster to talk to" in refused(site, "class", "metal3", "--create", env=OFFLINE)


@pytest.mark.parametrize("design", DESIGNS)
def test_with_no_flags_nothing_speaks_against_a_class_or_its_cluster(site, design):
    cluster = ("cluster", "blue", f"--class={design}", "--kubernetes-version=1.33.2")
    for args in (("class", *DESIGNS[design]), (*cluster, *settings(VALUES[design]["required"]))):
        done = site.command(*args, env=OFFLINE)
        assert (done.returncode, done.stderr) == (0, "")


def test_a_cluster_that_is_away_is_not_taken_for_none(site, tmp_path):
    link = site.api_link()
    link.set("refuse")
    kubeconfig = site.plane.kubeconfig(tmp_path / "away", {"token": "x"}, link.url)
    assert "Add --offline" in refused(site, "class", "metal3", f"--kubeconfig={kubeconfig}")


def test_every_variable_and_field_is_described_and_no_class_names_a_cluster(site):
    def described(schema):
        inner = schema.get("items", schema).get("properties", {}).values()
        return schema["type"] and schema["description"] and all(map(described, inner))

    for command in DESIGNS.values():
        objects = render(site, "class", *command, "--offline")
        assert all(described(v["schema"]["openAPIV3Schema"]) for v in objects[-1]["spec"]["variables"])
        for trap in ("cluster-name", "clusterName", "cluster.x-k8s.io/managed-by", "cloud-provider=baremetal"):
            assert trap not in json.dumps(objects)


def test_the_cluster_holds_what_the_flags_say(site):
    flags = "--control-plane-replicas=2 --worker-replicas=0 --failure-domain=az1 --service-domain=blue.local"
    ranges = ("--pod-cidr=10.1.0.0/16,fd01::/48", "--service-cidr=10.2.0.0/16,fd02::/112")
    [cluster] = render(site, *KAMAJI, STORE, *flags.split(), *ranges, "--label=cni=calico", "--label=a.io/b=1")
    assert cluster["metadata"]["labels"].items() >= {"cni": "calico", "a.io/b": "1"}.items()
    assert cluster["spec"] == {
        "clusterNetwork": {
            "pods": {"cidrBlocks": ["10.1.0.0/16", "fd01::/48"]},
            "services": {"cidrBlocks": ["10.2.0.0/16", "fd02::/112"]},
            "serviceDomain": "blue.local",
        },
        "topology": {
            "classRef": {"name": "openstack-kamaji"},
            "version": "v1.33.2",
            "controlPlane": {"replicas": 2},
            "workers": {
                "machineDeployments": [
                    {"class": "default-worker", "name": "workers", "replicas": 0, "failureDomain": "az1"}
                ]
            },
            "variables": [{"name": "data_store", "value": "default"}],
        },
    }


def test_a_kamaji_that_may_assume_10_96_0_10_is_given_the_dns_address(site):
    old = (*KAMAJI, STORE, "--api-version=kamaji=v1alpha1")
    assert "dns_service_ips" not in variables(render(site, *old)[0])
    [cluster] = render(site, *old, "--pod-cidr=10.1.0.0/16,fd01::/48", "--service-cidr=10.2.0.0/16,fd02::/112")
    assert variables(cluster)["dns_service_ips"] == ["10.2.0.10"]
    [cluster] = render(site, *KAMAJI, STORE, "--pod-cidr=fd01::/48", "--service-cidr=fd02::/112")
    assert variables(cluster)["dns_service_ips"] == ["fd02::a"]


def test_each_metal3_cluster_gets_data_templates_of_its_own_and_kamaji_gets_the_port(site):
    *templates, cluster = render(site, *METAL3, *HOSTS)
    names = [(t["metadata"]["name"], t["spec"]["clusterName"]) for t in templates]
    assert names == [("blue-control-plane", "blue"), ("blue-worker", "blue")]
    assert "apiServerPort" not in cluster["spec"]["clusterNetwork"]
    hosted = (*METAL3, *HOSTS, STORE, "--class=metal3-kamaji")
    [cluster] = render(site, *hosted, "--set=workerDataTemplate=mine", "--set=controlPlaneEndpoint.port=443")
    assert cluster["spec"]["clusterNetwork"]["apiServerPort"] == 443


def test_each_mistake_is_explained(site):
    image = "--set=image.url=http://a.invalid/b"
    for args, explanation in [
        (KAMAJI, "data_store is required: add --set data_store=VALUE"),
        ((*KAMAJI, STORE, "--set=worker_flavour=x"), "Did you mean worker_flavor?"),
        ((*KAMAJI, STORE, "--set=worker_root_disk=20G"), "worker_root_disk must be an integer"),
        ((*KAMAJI, STORE, "--set=external_id=public"), "external_id must be a UUID"),
        ((*KAMAJI, STORE, "--set=certSANs=a.invalid:443"), "without ports"),
        ((*KAMAJI, STORE, "--set=oidc_config.client_id=a"), "oidc_config.issuer_url is required"),
        (
            (*KAMAJI, STORE, "--set=dns_service_ips=10.96.0.10", "--service-cidr=172.30.0.0/16"),
            "outside the service range 172.30.0.0/16. Use 172.30.0.10",
        ),
        (
            (*KAMAJI, STORE, "--set=dns_service_ips=10.96.0.53"),
            "the tenth address of the service range 10.96.0.0/12. Use 10.96.0.10",
        ),
        ((*KAMAJI, STORE, "--failure-domain=a", "--failure-domain=A"), "The pool workers-a is named twice"),
        ((*METAL3, *HOSTS, "--set=preKubeadmCommands=mount -o remount,rw /"), "Give the list as JSON"),
        ((*KAMAJI, STORE, "--pod-cidr=10.8.0.0/14"), "--pod-cidr 10.8.0.0/14 overlaps node_cidr 10.8.0.0/20"),
        ((*KAMAJI, STORE, "--pod-cidr=fd01::/48"), "one range for each IP family"),
        ((*KAMAJI, STORE, "--worker-class=gpu"), "It has default-worker"),
        ((*KAMAJI, STORE, "--label=a=1,a=2"), "The label a is given two values"),
        ((*KAMAJI, "--class=other"), "Add --class-file"),
        (("cluster", "1st", *KAMAJI[2:], STORE), "must begin with a letter"),
        (METAL3, "controlPlaneEndpoint.host is required"),
        ((*METAL3, *HOSTS, "--control-plane-replicas=2"), "must be odd"),
        ((*METAL3, HOSTS[0], image), "image.checksum is required"),
        ((*METAL3, *HOSTS, "--set=image.url=oci://a.invalid/b"), "takes no image.checksum"),
        ((*METAL3, *HOSTS, "--pod-cidr=192.0.0.0/16"), "overlaps controlPlaneEndpoint.host"),
        ((*METAL3, *HOSTS, STORE, "--class=metal3-kamaji", "--set=controlPlaneEndpoint.host=a.invalid"), "IP address"),
        (("class", "metal3", "--offline", "--set=images=x"), "Did you mean image?"),
    ]:
        assert explanation in refused(site, *args), args


def test_what_only_a_provider_would_trip_over_is_a_warning_in_print(site):
    hosted = (*METAL3, *HOSTS, STORE, "--class=metal3-kamaji")
    vip = json.dumps(
        [{"path": "/etc/kubernetes/manifests/kube-vip.yaml", "content": "path: /etc/kubernetes/admin.conf"}]
    )
    for args, warning in [
        (
            (*KAMAJI, STORE, "--pod-cidr=10.1.0.0/16,fd01::/48", "--service-cidr=10.2.0.0/16,fd02::/112"),
            "only the first",
        ),
        ((*hosted, "--set=controlPlaneEndpoint.port=32768"), "cannot read a port above 32767"),
        ((*METAL3, *HOSTS, "--set=image.format=live-iso"), "gets no config drive"),
        ((*METAL3, HOSTS[0], "--set=image.url=oci://a.invalid/b"), "needs the Metal3 provider v1.14"),
        ((*METAL3, *HOSTS, "--set=image.url=http://a.invalid/b.img"), "qcow2 is assumed"),
        ((*METAL3, *HOSTS, "--set=image.format=qcow2"), "the URL ends in .raw"),
        ((*METAL3, *HOSTS, f"--set=controlPlaneFiles={vip}"), "super-admin.conf"),
        ((*METAL3, *HOSTS, "--api-version=metal3=v1beta1,metal3=v1beta2"), "names metal3 more than once"),
        ((*KAMAJI, STORE, "--set=openstack_security_groups=my web,db"), "split at its commas into 2 items"),
    ]:
        done = site.command(*args)
        assert done.returncode == 0 and warning in done.stderr, (args, done.stderr)
    assert site.command(*METAL3, *HOSTS).stderr == ""


def test_the_api_servers_listen_on_the_endpoints_port_unless_told_otherwise(site):
    def port(*flags):
        return variables(render(site, *METAL3, *HOSTS, *flags)[-1]).get("apiServerBindPort")

    other = "--set=controlPlaneEndpoint.port=443"
    assert [port(), port(other), port(other, "--set=apiServerBindPort=6443")] == [None, 443, 6443]


def test_there_is_a_pool_for_each_failure_domain_and_each_name(site):
    flags = (
        "--failure-domain=AZ_1",
        "--failure-domain=az2",
        "--worker-replicas=2",
        "--pool=gpu,replicas=1",
        "--pool=b",
    )
    [cluster] = render(site, *KAMAJI, STORE, *flags)
    pools = cluster["spec"]["topology"]["workers"]["machineDeployments"]
    assert [(pool["name"], pool["replicas"], pool.get("failureDomain")) for pool in pools] == [
        ("workers-az-1", 2, "AZ_1"),
        ("workers-az2", 2, "az2"),
        ("gpu", 1, None),
        ("b", 2, None),
    ]
    for pool in ("replicas=1", "a,size=1", "a,replicas=-1", "a,replicas=1,replicas=2"):
        refused(site, *KAMAJI, STORE, f"--pool={pool}", code=2)


def test_health_checks_suit_the_machines_and_can_be_turned_off(site):
    def checks(*args):
        spec = render(site, "class", *args, "--offline")[-1]["spec"]
        parts = (spec["controlPlane"], *spec["workers"]["machineDeployments"])
        return [part.get("healthCheck", {}).get("checks", {}).get("nodeStartupTimeoutSeconds") for part in parts]

    assert [checks(*command) for command in DESIGNS.values()] == [[None, 1200], [5400, 5400], [None, 5400]]
    assert checks("metal3", "--health-checks=false") == [None, None]
    topology = render(site, *METAL3, *HOSTS, "--health-checks=false")[-1]["spec"]["topology"]
    parts = (topology["controlPlane"], *topology["workers"]["machineDeployments"])
    assert [part["healthCheck"] for part in parts] == [{"enabled": False}] * 2


def test_the_variables_are_listed_with_their_fields(site):
    listing = ("cluster", "--class=metal3", "--list-variables", "--offline")
    text = site.command(*listing).stdout
    assert "controlPlaneEndpoint.port (integer, default 6443)\n    Its port.\n" in text
    assert "image.url (string, required)" in text and "preKubeadmCommands (list of string)" in text
    names = {each["name"].split(".")[0] for each in json.loads(site.command(*listing, "-ojson").stdout)}
    assert names == set(VALUES["metal3"]["all"])


def test_printed_yaml_holds_any_value_as_kubernetes_reads_it(site):
    looks = ["007", "0x1f", "1e3", "1_0", "12:30", "no", "y", "null", "~", "2001-01-01", "=", "<<", "- a", "*a", "!a"]
    spaces = [" a", "a ", "a\n", "\na", " a\n b", "a\n\n", "a\r\nb", "a\n\tb", "a\n---\nb", "a \nb", "word " * 40]
    values = [ODD, *ODD, *(f"a{c}b\nc" for c in ODD + "\ufeff\U0001f600"), *looks, *spaces]
    for some in (values, ["\ta\nb"], ["\n\ta"]):
        done = site.command(*METAL3, *HOSTS, f"--set=preKubeadmCommands={json.dumps(some)}")
        assert variables(site.as_kubectl_reads(done.stdout)[-1])["preKubeadmCommands"] == some
        assert variables(list(yaml.safe_load_all(done.stdout))[-1])["preKubeadmCommands"] == some


def test_a_class_in_a_file_brings_its_own_name_and_defaults(site, tmp_path):
    printed = site.command("class", "openstack-kamaji", "--offline", "--name=gold", STORE).stdout
    (tmp_path / "class.yaml").write_text(printed)
    [cluster] = render(site, *KAMAJI, "--class=gold", "--class-file=class.yaml")
    assert cluster["spec"]["topology"]["classRef"] == {"name": "gold"}
    assert "class.yaml has no ClusterClass openstack-kamaji" in refused(site, *KAMAJI, "--class-file=class.yaml")


def test_discover_takes_the_network_and_the_commonest_flavor_and_no_credentials(site):
    facts = site.openstack()
    big = {"flavor": "big", "rootVolume": {"diskSize": 80}}
    for name, value in (("a", {"flavor": "gpu"}), ("b", big), ("c", big), ("d", {"flavor": 7})):
        site.machine(name, "worker", providerSpec={"value": value})
    done = site.command("class", "openstack-kamaji", "--discover")
    found = {"external_id": facts["external"], "worker_flavor": "big", "worker_root_disk": 80}
    plain = defaults(render(site, "class", "openstack-kamaji"))
    assert defaults(list(yaml.safe_load_all(done.stdout))) == plain | found
    assert "worker_flavor big: 2 of 4 worker Machines" in done.stderr
    for secret in (SECRET, facts["password"], site.front.url):
        assert secret not in done.stdout + done.stderr

    site.front.intercept = lambda _: "reset"
    assert "--set external_id=ID" in refused(site, "class", "openstack-kamaji", "--discover")
    given = ("class", "openstack-kamaji", "--discover", f"--set=external_id={UUID}")
    site.kube.call("DELETE", site.kube.path("Machine", "", MACHINE_API))
    assert defaults(render(site, *given)) == plain | {"external_id": UUID}
    assert "tells nothing about worker_flavor" in site.command(*given).stderr


def test_discover_is_for_openstack(site, on):
    on("aws")
    assert "this cluster runs on AWS" in refused(site, "class", "openstack-kamaji", "--discover")
