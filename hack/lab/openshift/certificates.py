"""Workers' kubelets that join only once cluster-machine-approver has approved their certificate."""

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

from ..kube import Kube, racing
from ..kubelets import Kubelets
from ..pki import general_name
from ..site import encode, grant
from ..web import Json

REQUEST = "CertificateSigningRequest"
MACHINE_CONFIG, BOOTSTRAPPER = "openshift-machine-config-operator", "node-bootstrapper"


class ApprovedKubelets(Kubelets):
    def __init__(self, kube: Kube) -> None:
        super().__init__(kube)
        kube.create("Namespace", MACHINE_CONFIG)
        kube.create("ServiceAccount", BOOTSTRAPPER, MACHINE_CONFIG)
        grant(kube, "system:node-bootstrapper", kind="Group", name="system:authenticated")
        self.bootstrapper = kube.with_headers(
            {"Authorization": f"Bearer {kube.token_for(BOOTSTRAPPER, MACHINE_CONFIG)}"}
        )

    def join(self, machine: Json) -> None:
        name, addresses = machine["metadata"]["name"], machine.get("status", {}).get("addresses")
        if not addresses:
            return
        if not self.kube.get(REQUEST, f"{name}-client"):
            request(self.bootstrapper, name, "client", "kube-apiserver-client-kubelet", [])
        elif f"{name}-client" in approved(self.kube):
            super().join(machine)
            node = self.kube.with_headers(
                {"Impersonate-User": f"system:node:{name}", "Impersonate-Group": "system:nodes"}
            )
            with racing():
                request(node, name, "server", "kubelet-serving", [each["address"] for each in addresses])


def request(kube: Kube, node: str, use: str, signer: str, hosts: list[str]) -> None:
    subject = {NameOID.ORGANIZATION_NAME: "system:nodes", NameOID.COMMON_NAME: f"system:node:{node}"}
    builder = x509.CertificateSigningRequestBuilder(x509.Name([x509.NameAttribute(*each) for each in subject.items()]))
    if hosts:
        builder = builder.add_extension(x509.SubjectAlternativeName(map(general_name, hosts)), critical=False)
    pem = builder.sign(ec.generate_private_key(ec.SECP256R1()), hashes.SHA256()).public_bytes(
        serialization.Encoding.PEM
    )
    spec = {"signerName": f"kubernetes.io/{signer}", "usages": ["digital signature", f"{use} auth"]}
    kube.create(REQUEST, f"{node}-{use}", spec=spec | encode({"request": pem}))


def approved(kube: Kube) -> set[str]:
    return {
        each["metadata"]["name"]
        for each in kube.items(REQUEST)
        if any(condition["type"] == "Approved" for condition in each["status"].get("conditions", []))
    }
