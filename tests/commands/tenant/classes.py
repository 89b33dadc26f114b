"""What the tests of classes share: CRDs, example values, and what each example must expand into."""

import base64
import copy
import json
import re

from lab import crds
from lab.process import eventually

INFRASTRUCTURE, CONTROL_PLANE = "infrastructure.cluster.x-k8s.io", "controlplane.cluster.x-k8s.io"
WRITTEN = {
    **dict.fromkeys(("Cluster", "ClusterClass"), "cluster.x-k8s.io"),
    "ClusterResourceSet": "addons.cluster.x-k8s.io",
    "KubeadmConfigTemplate": "bootstrap.cluster.x-k8s.io",
    **dict.fromkeys(("KubeadmControlPlaneTemplate", "KamajiControlPlaneTemplate"), CONTROL_PLANE),
    **dict.fromkeys(("OpenStackClusterTemplate", "OpenStackMachineTemplate"), INFRASTRUCTURE),
    **dict.fromkeys(("Metal3ClusterTemplate", "Metal3MachineTemplate", "Metal3DataTemplate"), INFRASTRUCTURE),
}
DESIGNS = {
    "openstack-kamaji": ["openstack-kamaji"],
    "metal3": ["metal3"],
    "metal3-kamaji": ["metal3", "--control-plane", "kamaji"],
}
# Would break out of a Go template, a YAML scalar or a JSON string.
ODD = "a\"b' {{ .x }} #c: [d],\\e\n- é\x1b\u2028"
# A variable cannot hold these, but a manifest can.
ODDER = ODD + "\x7f\x85\ufffe"
UUID = "0a1b2c3d-0000-4000-8000-00000000000f"


def version_of(kind, generation):
    return (("v1alpha1", "v1alpha2") if "Kamaji" in kind else ("v1beta1", "v1beta2"))[generation == "new"]


def crds_at(real, generation, kinds=WRITTEN):
    """Each kind at one version. What `real` lacks holds anything, and a version it lacks has its other one's schema."""
    real = {name: crd for name, crd in real.items() if name.endswith("cluster.x-k8s.io")}
    result = {}
    for kind, group in kinds.items():
        version, name = version_of(kind, generation), crds.name_of(real, kind)
        if not name:
            result |= crds.stand_ins({kind: group}, version)
            continue
        known = crds.served(real, kind)
        [crd] = crds.only({name: real[name]}, **{kind: version if version in known else known[-1]}).values()
        crd["spec"]["versions"][0]["name"] = version
        result[name] = crd
    return result


KAMAJI_VALUES = {
    "data_store": "other",
    "dns_service_ips": ["10.96.0.10"],
    "certSANs": ["api.example.invalid", "fd00::1"],
    "serviceAnnotations": {"example.invalid/pool": ODD},
    "oidc_config": {"issuer_url": "https://id.invalid", "client_id": ODD, "groups_claim": "roles"},
}
METAL3_REQUIRED = {
    "controlPlaneEndpoint": {"host": "192.0.2.10"},
    "image": {"url": "http://images.invalid/node.raw", "checksum": "0123"},
}
METAL3_VALUES = {
    "controlPlaneEndpoint": {"host": "192.0.2.11", "port": 7443},
    "image": {"url": "http://images.invalid/a.qcow2", "checksum": ODD, "checksumType": "sha256", "format": "qcow2"},
    "workerDataTemplate": "my-workers",
    "workerHostLabels": {"example.invalid/rack": "7"},
    "preKubeadmCommands": [ODD],
}
VALUES = {
    "openstack-kamaji": {
        "required": {"data_store": "default"},
        "all": KAMAJI_VALUES
        | {
            "secret_name": "tenant",
            "cloud_name": ODD,
            "external_id": UUID,
            "node_cidr": "10.9.0.0/24",
            "dns_nameservers": ["192.0.2.53"],
            "worker_flavor": ODD,
            "worker_image": "007",
            "worker_root_disk": 40,
            "worker_root_disk_in_zone": True,
            "worker_server_group_id": UUID,
            "ssh_key": "true",
            "openstack_security_groups": ["web", ODD],
        },
    },
    "metal3": {
        "required": METAL3_REQUIRED,
        "all": METAL3_VALUES
        | {
            "controlPlaneDataTemplate": "my-masters",
            "apiServerBindPort": 7443,
            "controlPlaneHostLabels": {"role": "master"},
            "controlPlaneFiles": [{"path": "/etc/vip.yaml", "content": ODD, "permissions": "0644"}],
        },
    },
    "metal3-kamaji": {"required": METAL3_REQUIRED | {"data_store": "default"}, "all": METAL3_VALUES | KAMAJI_VALUES},
}


def settings(values):
    return [f"--set={name}={value if isinstance(value, str) else json.dumps(value)}" for name, value in values.items()]


def expected(design, which, generation, cluster, version):
    """The spec of each role's object. Written from the providers' field names, apart from the product's patches."""
    full, new = which == "all", generation == "new"

    def node(name, **flags):
        flags = {key.replace("_", "-"): value for key, value in flags.items()}
        listed = [{"name": key, "value": value} for key, value in flags.items()]
        return {"nodeRegistration": {"name": name, "kubeletExtraArgs": listed if new else flags}}

    kamaji = {
        "dataStoreName": "other" if full else "default",
        "addons": {"coreDNS": {}, "kubeProxy": {}, "konnectivity": {"server": {"port": 8132}}},
        "kubelet": {"cgroupfs": "systemd", "preferredAddressTypes": ["InternalIP", "ExternalIP", "Hostname"]},
        "network": {"serviceType": "LoadBalancer"},
    }
    if full:
        kamaji["addons"]["coreDNS"]["dnsServiceIPs"] = ["10.96.0.10"]
        kamaji["network"]["certSANs"] = ["api.example.invalid", "fd00::1"]
        kamaji["network"]["serviceAnnotations"] = {"example.invalid/pool": ODD}
        flags = ["issuer-url=https://id.invalid", f"client-id={ODD}", "username-claim=preferred_username"]
        flags += ["username-prefix=oidc:", "groups-claim=roles", "groups-prefix=oidc:"]
        kamaji["apiServer"] = {"extraArgs": [f"--oidc-{flag}" for flag in flags]}

    if design == "openstack-kamaji":
        flavor = ODD if full else "SCS-2V-4-20"
        infrastructure = {
            "identityRef": {"name": "tenant" if full else "openstack", "cloudName": ODD if full else "openstack"},
            "managedSubnets": [
                {"cidr": "10.9.0.0/24", "dnsNameservers": ["192.0.2.53"]} if full else {"cidr": "10.8.0.0/20"}
            ],
            "managedSecurityGroups": {"allowAllInClusterTraffic": not full},
            **({"apiServer": {"enableFloatingIP": False}} if new else {"disableAPIServerFloatingIP": True}),
            **({"externalNetwork": {"id": UUID}} if full else {}),
        }
        machine = {
            "flavor": {"filter": {"name": flavor}} if new else flavor,
            "image": {"filter": {"name": "007" if full else f"ubuntu-capi-image-{version}"}},
        }
        if full:
            machine |= {"serverGroup": {"id": UUID}, "sshKeyName": "true"}
            machine["rootVolume"] = {"sizeGiB": 40, "availabilityZone": {"from": "Machine"}}
            machine["securityGroups"] = [{"filter": {"name": "web"}}, {"filter": {"name": ODD}}]
        join = node("{{ local_hostname }}", cloud_provider="external", provider_id="openstack:///{{ instance_id }}")
        return {
            "infrastructure": infrastructure,
            "controlPlane": kamaji | {"controllerManager": {"extraArgs": ["--cloud-provider=external"]}},
            "bootstrap": {"joinConfiguration": join},
            "machine": machine,
        }

    values = VALUES[design][which]
    image = {
        "diskFormat" if new and key == "format" else key: value
        for key, value in ({"format": "raw"} | values["image"]).items()
    }
    join = node("{{ ds.meta_data.name }}", node_labels="metal3.io/uuid={{ ds.meta_data.uuid }}")
    commands = {"preKubeadmCommands": [ODD]} if full else {}
    endpoint = {"port": 6443} | values["controlPlaneEndpoint"]

    def machine(role, suffix):
        labels = {"hostSelector": {"matchLabels": values[f"{role}HostLabels"]}} if full else {}
        data = values.get(f"{role}DataTemplate", f"{cluster}-{suffix}")
        return {"image": image, "dataTemplate": {"name": data}, **labels}

    specs = {
        "infrastructure": {"controlPlaneEndpoint": endpoint, "cloudProviderEnabled": False},
        "bootstrap": {"joinConfiguration": join, **commands},
        "machine": machine("worker", "worker"),
    }
    if design == "metal3-kamaji":
        kamaji["network"]["serviceAddress"] = endpoint["host"]
        asking = ("metallb.io/loadBalancerIPs", "metallb.universe.tf/loadBalancerIPs", "kube-vip.io/loadbalancerIPs")
        kamaji["network"].setdefault("serviceAnnotations", {}).update(dict.fromkeys(asking, endpoint["host"]))
        return specs | {"controlPlane": kamaji}
    config = {"initConfiguration": join, "joinConfiguration": join, **commands}
    if full:
        listening = {"localAPIEndpoint": {"bindPort": 7443}}
        config |= {"initConfiguration": join | listening, "joinConfiguration": join | {"controlPlane": listening}}
        config |= {"files": values["controlPlaneFiles"]}
    return specs | {
        "controlPlane": {"kubeadmConfigSpec": config},
        "controlPlaneMachine": machine("controlPlane", "control-plane"),
    }


def expand(objects, cluster):
    """Each role's template with the class's patches applied. It knows only the Go template forms that we use."""
    *templates, cls = objects
    spec, topology = cls["spec"], cluster["spec"]["topology"]

    def defaulted(schema, value):
        for name, inner in schema.get("properties", {}).items():
            if name in value or "default" in inner:
                value = value | {name: defaulted(inner, value.get(name, inner.get("default")))}
        return value

    values = defaulted(
        {"properties": {v["name"]: v["schema"]["openAPIV3Schema"] for v in spec["variables"]}},
        {v["name"]: v["value"] for v in topology.get("variables", [])},
    ) | {"builtin": {"machineDeployment": {"version": topology["version"]}}}

    def look_up(path):
        value = values
        for step in path.split("."):
            value = value[step]
        return value

    def is_enabled(patch):
        try:
            if "enabledIf" not in patch:
                return True
            terms = re.fullmatch(r"{{ if (?:and )?(.+) }}true{{ end }}", patch["enabledIf"])[1].split()
            return all(look_up(term[1:]) for term in terms)
        except KeyError:
            return False

    def evaluate(source):
        if "variable" in source:
            return look_up(source["variable"])
        if found := re.fullmatch(r'{{ print "([^"]*)" \.(\S+) \| quote }}', source["template"]):
            return found[1] + look_up(found[2])
        if found := re.fullmatch(
            r'{{ regexFind "(.*)" (\S+) \| default "(.*)" \| trimPrefix "." }}', source["template"]
        ):
            return (re.search(found[1], look_up(found[2][1:])) or [found[3]])[0].removeprefix(".")
        name, each = re.fullmatch(r"\[{{ range \.(\S+) }}(.*),{{ end }}]", source["template"]).groups()
        return [json.loads(each.replace("{{ quote . }}", json.dumps(item))) for item in look_up(name)]

    def add(target, path, value):
        *parents, last = (step.replace("~1", "/") for step in path.split("/")[1:])
        for step in parents:
            target = target[int(step) if isinstance(target, list) else step]
        target.append(value) if last == "-" else target.update({last: value})

    [worker] = spec["workers"]["machineDeployments"]
    workers = {"machineDeploymentClass": {"names": [worker["class"]]}}
    parts = {
        "infrastructure": (spec["infrastructure"], {"infrastructureCluster": True}),
        "controlPlane": (spec["controlPlane"], {"controlPlane": True}),
        "controlPlaneMachine": (spec["controlPlane"].get("machineInfrastructure"), {"controlPlane": True}),
        "bootstrap": (worker.get("template", worker)["bootstrap"], workers),
        "machine": (worker.get("template", worker)["infrastructure"], workers),
    }
    result = {}
    for role, (part, matches) in ((role, found) for role, found in parts.items() if found[0]):
        reference = part.get("templateRef") or part["ref"]
        [template] = (copy.deepcopy(t) for t in templates if t["metadata"]["name"] == reference["name"])
        selector = {"apiVersion": template["apiVersion"], "kind": template["kind"], "matchResources": matches}
        for definition in (d for patch in spec["patches"] if is_enabled(patch) for d in patch["definitions"]):
            for operation in definition["jsonPatches"] if definition["selector"] == selector else ():
                value = operation["value"] if "value" in operation else evaluate(operation["valueFrom"])
                add(template, operation["path"], copy.deepcopy(value))
        result[role] = template
    return result


def provide(site, namespace="default"):
    """What the Clusters of VALUES name, and nobody makes for them. The Secrets lead to no cloud."""
    [(name, crd)] = crds.stand_ins({"DataStore": "kamaji.clastix.io"}, "v1alpha1").items()
    crd["spec"]["scope"] = "Cluster"
    site.plane.use_crds(site.plane.crds | {name: crd})
    for store in ("default", "other"):
        site.kube.replace("DataStore", store)
    for secret, cloud in (("openstack", "openstack"), ("tenant", ODD)):
        site.secret(
            secret, {"clouds.yaml": json.dumps({"clouds": {cloud: {"auth": {"password": "a-password"}}}})}, namespace
        )
    for template in ("my-workers", "my-masters") if crds.name_of(site.plane.crds, "Metal3DataTemplate") else ():
        site.kube.replace("Metal3DataTemplate", template, namespace, spec={"clusterName": "any"})


def variables(cluster):
    return {variable["name"]: variable["value"] for variable in cluster["spec"]["topology"].get("variables", [])}


def render(site, *args, **options):
    done = site.command(*args, "-o", "json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["items"]


def refused(site, *args, code=1, **options):
    done = site.command(*args, **options)
    assert (done.returncode, done.stdout) == (code, ""), done.stdout + done.stderr
    return done.stderr


def apply_as_advised(site, *args, **options):
    site.kubectl("apply", "--server-side", "--force-conflicts", stdin=site.command(*args, **options).stdout)


def created(site, *args, **options):
    """What became of each object."""
    done = site.command(*args, "--create", **options)
    assert done.returncode == 0, done.stderr
    return [line.split()[-1] for line in done.stdout.splitlines()]


def contents(site, objects):
    """What Cluster API would apply, in its order."""
    *sources, resource_set = objects
    assert resource_set["spec"]["resources"] == [{"kind": s["kind"], "name": s["metadata"]["name"]} for s in sources]
    texts = [
        base64.b64decode(text).decode() if source["kind"] == "Secret" else text
        for source in sources
        for _, text in sorted(source["data"].items())
    ]
    return site.as_kubectl_reads("---\n".join(texts))


def holds(actual, wanted):
    """Real CRDs fill in defaults."""
    if isinstance(wanted, dict):
        return all(key in actual and holds(actual[key], value) for key, value in wanted.items())
    if isinstance(wanted, list):
        return len(actual) == len(wanted) and all(map(holds, actual, wanted))
    return actual == wanted


def expansion(kube, name):
    def follow(reference):
        return kube.get(reference["kind"], reference["name"], "default")["spec"]

    def workers():
        return next((d for d in kube.items("MachineDeployment", "default") if d["spec"]["clusterName"] == name), None)

    deployment = eventually(workers, f"the workers of {name}")["spec"]
    eventually(lambda: "controlPlaneRef" in kube.get("Cluster", name, "default")["spec"], "the references")
    cluster, machine = kube.get("Cluster", name, "default")["spec"], deployment["template"]["spec"]
    control_plane = follow(cluster["controlPlaneRef"])
    specs = {
        "infrastructure": follow(cluster["infrastructureRef"]),
        "controlPlane": control_plane,
        "bootstrap": follow(machine["bootstrap"]["configRef"])["template"]["spec"],
        "machine": follow(machine["infrastructureRef"])["template"]["spec"],
    }
    if hosts := control_plane.get("machineTemplate", {}).get("spec", {}).get("infrastructureRef"):
        specs["controlPlaneMachine"] = follow(hosts)["template"]["spec"]
    return specs, deployment
