"""The Machine API's vSphere provider, on govmomi's simulator of a vCenter.

`home` holds the `NEEDS`, beside what `machine_api_managers` needs.
"""

from contextlib import ExitStack
from pathlib import Path
from xml.etree import ElementTree

from . import crds
from . import machine_api_managers as managers
from .pki import unverified
from .process import Process, free_port
from .site import MACHINE_API, Site
from .tools import LabError
from .web import Json, fetch

NEEDS = ("vsphere-manager", "vcsim")
SERVER = "127.0.0.1"
TEMPLATE = "DC0_C0_RP0_VM0"
SPEC: Json = {
    "apiVersion": "machine.openshift.io/v1beta1",
    "kind": "VSphereMachineProviderSpec",
    "numCPUs": 4,
    "memoryMiB": 16384,
    # A full clone has its disk resized, at which the simulator fails now and then.
    "cloneMode": "linkedClone",
    "network": {"devices": [{"networkName": "VM Network"}]},
    "template": TEMPLATE,
    "workspace": {
        "server": SERVER,
        "datacenter": "DC0",
        "datastore": "/DC0/datastore/LocalDS_0",
        "resourcePool": "/DC0/host/DC0_C0/Resources",
    },
}


class VCenter:
    def __init__(self, site: Site, home: Path) -> None:
        self.port, self.headers = free_port(), {"Content-Type": "text/xml"}
        command: list[str | Path] = [home / "vcsim", f"-l={SERVER}:{self.port}", "-autostart=false"]
        site.stack.enter_context(Process(command, site.folder / "vcsim.log")).wait_for_log("GOVC_URL")
        self.call("Login", "SessionManager", "SessionManager", userName="user", password="pass")
        # The provider refuses an older template.
        self.call("UpgradeVM_Task", "VirtualMachine", self.find(TEMPLATE), version="vmx-15")
        self.call("CreateSnapshot_Task", "VirtualMachine", self.find(TEMPLATE), name="base")

    def call(self, method: str, kind: str, target: str, **arguments: str) -> str:
        fields = "".join(f"<{name}>{value}</{name}>" for name, value in arguments.items())
        body = f'<{method} xmlns="urn:vim25"><_this type="{kind}">{target}</_this>{fields}</{method}>'
        envelope = f'<Envelope xmlns="http://schemas.xmlsoap.org/soap/envelope/"><Body>{body}</Body></Envelope>'
        reply = fetch(f"https://{SERVER}:{self.port}/sdk", "POST", envelope.encode(), self.headers, unverified())
        if reply.status != 200:
            raise LabError(f"{method}: {reply.text}")
        if cookie := reply.headers.get("set-cookie"):
            self.headers["Cookie"] = cookie.partition(";")[0]
        return ElementTree.fromstring(reply.body).findtext(".//{urn:vim25}returnval", "")

    def find(self, name: str) -> str:
        """The id of the virtual machine, or nothing."""
        return self.call("FindByInventoryPath", "SearchIndex", "SearchIndex", inventoryPath=f"/DC0/vm/{name}")


def cluster(stack: ExitStack, folder: Path, binary: Path, home: Path, release: Path) -> tuple[Site, VCenter]:
    site = managers.bare_cluster(stack, folder, binary, home, release)
    site.plane.use_crds(site.plane.crds | crds.stand_ins({"IPAddressClaim": "ipam.cluster.x-k8s.io"}, "v1beta1"))
    vcenter = VCenter(site, home)
    managers.install(site, release, "VSphere", {})
    config = f'[Global]\nport = {vcenter.port}\ninsecure-flag = 1\nsecret-name = "a"\nsecret-namespace = "a"\n'
    config += f'[VirtualCenter "{SERVER}"]\ndatacenters = "DC0"\n'
    site.kube.create("ConfigMap", "kube-cloud-config", "openshift-config-managed", data={"cloud.conf": config})
    site.secret("vsphere-cloud-credentials", {f"{SERVER}.username": "user", f"{SERVER}.password": "pass"}, MACHINE_API)
    managers.start(site, home, provider="vsphere-manager")
    return site, vcenter
