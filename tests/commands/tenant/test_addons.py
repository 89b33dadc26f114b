"""`addons`"""

import json
import re

import pytest
import yaml

from classes import ODDER, contents, crds_at, created, refused, render

ADDONS = ("addons", "--name=cni", "--selector=cni=calico")
# Each of these means something else to a reader that is not Kubernetes' own.
TRICKY = """\
apiVersion: example.invalid/v1
kind: Tricky
metadata: {name: tricky, namespace: a}
spec:
  mode: 0644
  numbers: [0x1F, 0o17, 1_000, 1e3, 1.50, -7, +7, 089, 12:30, 1.2.3]
  switches: [yes, No, on, OFF, y, "yes", true]
  nothing: [~, null, ""]
  date: 2001-01-01
  8080: port
  base: &base {a: 1, b: 2}
  merged: {<<: *base, b: 3}
  twice: 1
  twice: 2
  tagged: !!str 007
  folded: >-
    a
    b
  script: |+
    echo "{{ .x }}"
    ---

"""


def manifest(kind, name, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": "kube-system"}, **fields}


def test_files_and_stdin_keep_their_order_and_secrets_go_into_secrets(site, tmp_path):
    maps = [manifest("ConfigMap", f"m{n}", data={"k": ODDER}) for n in range(13, 0, -1)]
    secret = manifest("Secret", "s", stringData={"password": "hunter2"})
    last = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "last"}}
    (tmp_path / "z.yaml").write_bytes(yaml.safe_dump_all(maps).replace("\n", "\r\n").encode("utf-8-sig"))
    (tmp_path / "a.json").write_bytes(
        json.dumps({"apiVersion": "v1", "kind": "List", "items": [last]}).encode("utf-16")
    )
    objects = render(site, *ADDONS, "--offline", "z.yaml", "-", "a.json", stdin=json.dumps(secret).encode())
    assert contents(site, objects) == [*maps, secret, last]
    assert [(o["kind"], o.get("type")) for o in objects[:-1]] == [
        ("ConfigMap", None),
        ("Secret", "addons.cluster.x-k8s.io/resource-set"),
        ("ConfigMap", None),
    ]
    assert "hunter2" not in json.dumps(objects)


def test_a_manifest_means_what_it_means_to_kubectl(site):
    printed = site.command(*ADDONS, "--offline", "-", stdin=TRICKY.encode()).stdout
    assert contents(site, site.as_kubectl_reads(printed)) == site.as_kubectl_reads(TRICKY)


def test_a_saved_service_loses_its_ties_and_keeps_its_address(site, namespace):
    for name, address in (("usual", {}), ("headless", {"clusterIP": "None"})):
        site.kube.create("Service", name, namespace, spec={"ports": [{"port": 80}], **address})
    saved = json.dumps(site.kube.call("GET", site.kube.path("Service", "", namespace)))
    headless, usual = contents(site, render(site, *ADDONS, "--offline", "-", stdin=saved.encode()))
    assert (set(usual["metadata"]), headless["spec"]["clusterIP"]) == ({"name", "namespace"}, "None")
    assert usual["spec"] == site.kube.get("Service", "usual", namespace)["spec"]
    assert "Service usual keeps the clusterIP" in site.command(*ADDONS, "--offline", "-", stdin=saved.encode()).stderr

    fixed = manifest("Service", "dns", spec={"clusterIP": "10.96.0.10"})
    as_kubeadm_has_it = fixed | {"metadata": fixed["metadata"] | {"resourceVersion": "0"}}
    done = site.command(*ADDONS, "--offline", "-", stdin=json.dumps(as_kubeadm_has_it).encode())
    assert (contents(site, site.as_kubectl_reads(done.stdout)), done.stderr) == ([fixed], "")


def test_the_default_namespace_goes_to_custom_kinds_too_unless_their_crd_has_none(site):
    crd = {"group": "a.invalid", "scope": "Cluster", "names": {"kind": "Global"}}
    objects = [
        {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": crd},
        {"apiVersion": "a.invalid/v1", "kind": "Global"},
        {"apiVersion": "a.invalid/v1", "kind": "Node"},
        {"apiVersion": "gateway.networking.k8s.io/v1", "kind": "Gateway"},
        {"apiVersion": "v1", "kind": "ServiceAccount"},
    ]
    stdin = json.dumps([*(each | {"metadata": {"name": "a"}} for each in objects), manifest("Pod", "own")]).encode()
    done = site.command(*ADDONS, "--offline", "--default-namespace=cni", "-n", "tenants", "-", stdin=stdin)
    found = [each["metadata"].get("namespace") for each in contents(site, site.as_kubectl_reads(done.stdout))]
    assert (found, done.stderr) == ([None, None, "cni", "cni", "cni", "kube-system"], "")

    many = [{"apiVersion": "v1", "kind": "Service", "metadata": {"name": f"p{n}"}} for n in range(500)]
    said = site.command(*ADDONS, "--offline", "-", stdin=json.dumps(many).encode()).stderr.splitlines()
    assert len(said) == 51 and "450 more objects" in said[-1]


def test_every_kind_that_the_api_server_keeps_in_namespaces_gets_one(site):
    kinds = {
        (version, kind): namespaced
        for kind, (version, _, namespaced) in site.kube.kinds.items()
        if re.fullmatch(r"v1|\w+/.*|.*\.k8s\.io/.*", version)
        and not kind.endswith(("Review", "Secret"))
        and kind != "Binding"
    }
    bare = [{"apiVersion": version, "kind": kind, "metadata": {"name": "bare"}} for version, kind in kinds]
    done = site.command(*ADDONS, "--offline", "-", stdin=json.dumps([*bare, bare[0]]).encode())
    objects = site.as_kubectl_reads(done.stdout)
    assert {
        (o["apiVersion"], o["kind"]): o["metadata"].get("namespace") == "default" for o in contents(site, objects)
    } == kinds
    assert "Service bare names no namespace" in done.stderr and "bare is also in" in done.stderr
    assert objects[-1]["spec"]["strategy"] == "Reconcile"


@pytest.mark.changes("update secrets.core/cni-1")
@pytest.mark.parametrize("generation", ["old", "new"])
def test_a_set_is_valid_at_each_version(site, crds_with_classes, generation, namespace):
    site.plane.use_crds(crds_at(crds_with_classes, generation, {"ClusterResourceSet": "addons.cluster.x-k8s.io"}))
    flags, stdin = (*ADDONS, f"--namespace={namespace}", "-"), json.dumps(manifest("Secret", "a")).encode()
    site.kubectl("apply", "--validate=strict", stdin=site.command(*flags, stdin=stdin).stdout)
    assert "/cni unchanged" in site.command(*flags, "--apply", stdin=stdin).stdout


def test_a_large_manifest_is_split_so_that_oc_apply_takes_it(site, namespace):
    site.plane.use_crds(crds_at({}, "new", {"ClusterResourceSet": "addons.cluster.x-k8s.io"}))
    large = [manifest("ConfigMap", f"m{n}", data={"k": '<a> & "b"\n' * 2000}) for n in range(60)]
    large += [manifest("Secret", f"s{n}", stringData={"k": "x" * 50_000}) for n in range(9)]
    flags = (*ADDONS, "--strategy=Reconcile", f"--namespace={namespace}", "-")
    stdin = json.dumps(large).encode()
    printed = site.command(*flags, stdin=stdin).stdout
    assert contents(site, site.as_kubectl_reads(printed)) == large
    site.kubectl("apply", "--validate=strict", stdin=printed)
    spec = site.kube.get("ClusterResourceSet", "cni", namespace)["spec"]
    assert (spec["strategy"], spec["clusterSelector"]) == ("Reconcile", {"matchLabels": {"cni": "calico"}})
    assert set(created(site, *flags, stdin=stdin)) == {"unchanged"}

    large[-1]["stringData"]["k"] = "hunter2" * 7000
    said = refused(site, *flags, "--create", stdin=json.dumps(large).encode())
    assert f"Secret {namespace}/cni-" in said and "differs in data.0" in said and "hunter2" not in said


def test_one_huge_object_stands_alone_and_one_past_the_limit_is_named(site):
    def sized(size):
        return json.dumps([manifest("ConfigMap", "a"), manifest("ConfigMap", "huge", data={"k": ODDER + "x" * size})])

    done = site.command(*ADDONS, "--offline", "-", stdin=sized(900_000).encode())
    assert contents(site, site.as_kubectl_reads(done.stdout)) == json.loads(sized(900_000))
    assert "item 2: ConfigMap huge is too large for `oc apply`" in done.stderr
    assert "ConfigMap huge is 1075 KiB" in refused(site, *ADDONS, "--offline", "-", stdin=sized(1_100_000).encode())
    mixed = [manifest(kind, f"n{n}") for n in range(51) for kind in ("ConfigMap", "Secret")]
    assert "item 101: ConfigMap n50 on, these manifests need more than the 100 sources" in refused(
        site, *ADDONS, "--offline", "-", stdin=json.dumps(mixed).encode()
    )


def test_bad_input_is_named(site, tmp_path):
    (tmp_path / "bad.yaml").write_text(f"{json.dumps(manifest('Pod', 'a'))}\n---\nkind: Secret\n\tdata: hunter2\n")
    (tmp_path / "latin.yaml").write_bytes(b"a: \xe9")
    levels = "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))
    (tmp_path / "bomb.yaml").write_text(f"a0: &a0 [x]\n{levels}")
    (tmp_path / "deep.yaml").write_text("a: " + "[" * 101 + "]" * 101)
    (tmp_path / "half.yaml").write_text(json.dumps(manifest("Pod", "a")) + " " * (33 << 20))
    assert "the input is larger than 64 MiB" in refused(site, *ADDONS, "half.yaml", "half.yaml")
    for file, explanation in [
        ("bad.yaml", "Line 4 is indented with a tab"),
        ("latin.yaml", "latin.yaml is not UTF-8"),
        ("bomb.yaml", "aliases"),
        ("deep.yaml", "line 1: it is nested more than 100 deep"),
        ("absent.yaml", "Cannot read absent.yaml: No such file"),
        (".", "Cannot read .: Is a directory"),
        ("-", "standard input holds no object"),
    ]:
        said = refused(site, *ADDONS, file)
        assert explanation in said and "hunter2" not in said
    assert "--selector" in refused(site, "addons", "--name=cni", "-", code=2)
    assert "KEY=VALUE" in refused(site, "addons", "--name=cni", "--selector=", "-", code=2)


def hook(name, events):
    job = manifest("Job", name, apiVersion="batch/v1")
    job["metadata"]["annotations"] = {"helm.sh/hook": events}
    return job


def test_a_hook_that_no_install_runs_is_left_out_and_named(site):
    kept = [manifest("ConfigMap", "settings"), hook("setup", "post-install,post-rollback")]
    left_out = {"teardown": "pre-delete", "undo": "pre-rollback", "probe": "test"}
    hooks = [hook(*each) for each in left_out.items()]
    done = site.command(*ADDONS, "--offline", "-", stdin=json.dumps([*hooks, *kept]).encode())
    assert contents(site, site.as_kubectl_reads(done.stdout)) == kept
    assert dict(re.findall(r"Job (\w+) is a (\S+) hook, and is left out.*--no-hooks", done.stderr)) == left_out
    assert "would be empty" in refused(site, *ADDONS, "--offline", "-", stdin=json.dumps(hooks).encode())


def test_whatever_holds_a_secret_goes_into_a_secret(site):
    secret = manifest("Secret", "s", stringData={"password": "hunter2"})
    holders = [
        manifest("Template", "t", apiVersion="template.openshift.io/v1", objects=[secret]),
        manifest("ConfigMap", "c", data={"secret.yaml": yaml.safe_dump(secret)}),
    ]
    refers = manifest("Gateway", "g", spec={"certificateRefs": [{"kind": "Secret", "name": "s"}]})
    objects = render(site, *ADDONS, "--offline", "-", stdin=json.dumps([*holders, refers]).encode())
    assert contents(site, objects) == [*holders, refers]
    assert [each["kind"] for each in objects[:-1]] == ["Secret", "ConfigMap"]
    assert "hunter2" not in json.dumps(objects)
