"""An administrator's client for the lab's API server."""

import copy
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .tools import LabError
from .web import Json, Pool, Reply

NAMESPACE = "openshift-cluster-api"
CRD = "CustomResourceDefinition"
CAPI_MACHINE, CAPI_MACHINE_SET = "Machine.cluster.x-k8s.io", "MachineSet.cluster.x-k8s.io"
PLACEHOLDER = "infracluster-controller-drain-placeholder"


def address(kind: str, api_version: str) -> str:
    """The Machine API has kinds of the same names as Cluster API, and keeps the short ones."""
    qualified = f"{kind}.{api_version.partition('/')[0]}"
    return qualified if qualified in (CAPI_MACHINE, CAPI_MACHINE_SET) else kind


def address_of(crd: Json) -> str:
    return address(crd["spec"]["names"]["kind"], crd["spec"]["group"])


def root_of(api_version: str) -> str:
    return "/api/v1" if api_version == "v1" else f"/apis/{api_version}"


class ApiError(LabError):
    def __init__(self, what: str, reply: Reply) -> None:
        super().__init__(f"{what}: {reply.status} {reply.text[:1500]}")
        self.status = reply.status


@contextmanager
def racing() -> Iterator[None]:
    """For a stand-in controller, whose next round makes up for an object that has changed or gone."""
    try:
        yield
    except ApiError as error:
        if error.status not in (404, 409):
            raise


class Kube:
    """Objects are addressed by kind. A namespaced kind is in the operator's namespace unless told."""

    def __init__(self, url: str, token: str, tls: ssl.SSLContext) -> None:
        self.url, self.token, self.tls = url, token, tls
        self.pool = Pool(url, tls)
        self.headers = {"Authorization": f"Bearer {token}"}
        # The API version, plural and whether it is namespaced, by kind.
        self.kinds: dict[str, tuple[str, str, bool]] = {}

    def with_headers(self, headers: dict[str, str]) -> "Kube":
        client = copy.copy(self)
        client.headers = self.headers | headers
        return client

    def resources(self) -> Iterator[tuple[str, Json]]:
        """What discovery lists, but for subresources, each with its API version. The preferred one comes last."""
        groups = [each["groupVersion"] for group in self.call("GET", "/apis")["groups"] for each in group["versions"]]
        for version in [*reversed(groups), "v1"]:
            for resource in self.call("GET", root_of(version))["resources"]:
                if "/" not in resource["name"]:
                    yield version, resource

    def discover(self) -> None:
        for version, resource in self.resources():
            self.kinds[resource["kind"]] = (version, resource["name"], resource["namespaced"])

    def learn(self, crd: Json) -> None:
        spec = crd["spec"]
        stored = next(version["name"] for version in spec["versions"] if version["storage"])
        self.kinds[address_of(crd)] = (
            f"{spec['group']}/{stored}",
            spec["names"]["plural"],
            spec["scope"] == "Namespaced",
        )

    def is_served(self, kind: str) -> bool:
        """By discovery, which follows the handlers. Asking for an object would make the API server build a cache."""
        version, plural, _ = self.kinds[kind]
        reply = self.pool.fetch(f"/apis/{version}", "GET", None, self.headers)
        return reply.status == 200 and any(resource["name"] == plural for resource in reply.json()["resources"])

    def call(self, method: str, path: str, body: Json | None = None, patch: str = "merge-patch+json") -> Json:
        headers = dict(self.headers)
        if method == "PATCH":
            headers["Content-Type"] = f"application/{patch}"
        reply = self.pool.fetch(path, method, body, headers)
        if reply.status >= 300:
            raise ApiError(f"{method} {path}", reply)
        return reply.json()

    def path(self, kind: str, name: str = "", namespace: str = NAMESPACE) -> str:
        """An empty namespace is all of them."""
        version, plural, namespaced = self.kinds[kind]
        scope = f"/namespaces/{namespace}" if namespaced and namespace else ""
        return f"{root_of(version)}{scope}/{plural}/{name}".rstrip("/")

    def get(self, kind: str, name: str, namespace: str = NAMESPACE) -> Json | None:
        try:
            return self.call("GET", self.path(kind, name, namespace))
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def items(self, kind: str, namespace: str = NAMESPACE) -> list[Json]:
        return list(self.call("GET", self.path(kind, "", namespace))["items"])

    def create(self, kind: str, name: str, namespace: str = NAMESPACE, **fields: Any) -> Json:
        """Sets the status too, which a create alone drops."""
        metadata = {"name": name, **fields.pop("metadata", {})}
        body = {"apiVersion": self.kinds[kind][0], "kind": kind.partition(".")[0], "metadata": metadata, **fields}
        created = self.call("POST", self.path(kind, "", namespace), body)
        return self.patch(kind, name, namespace, status=fields["status"]) if "status" in fields else created

    def patch(self, kind: str, name: str, namespace: str = NAMESPACE, **fields: Any) -> Json:
        return self.call("PATCH", self.path(kind, name, namespace) + ("/status" if "status" in fields else ""), fields)

    def apply(self, body: Json, dry_run: bool = False) -> Json:
        """Server-side, with strict validation."""
        metadata = body["metadata"]
        kind = address(body["kind"], body["apiVersion"])
        path = self.path(kind, metadata["name"], metadata.get("namespace", NAMESPACE))
        query = "?fieldManager=lab&force=true&fieldValidation=Strict" + ("&dryRun=All" if dry_run else "")
        return self.call("PATCH", path + query, body, "apply-patch+yaml")

    def delete(self, kind: str, name: str, namespace: str = NAMESPACE) -> None:
        try:
            self.call("DELETE", self.path(kind, name, namespace))
        except ApiError as error:
            if error.status != 404:
                raise

    def replace(self, kind: str, name: str, namespace: str = NAMESPACE, **fields: Any) -> Json:
        """Deletes and creates, which gets round immutable fields."""
        self.delete(kind, name, namespace)
        return self.create(kind, name, namespace, **fields)

    def purge(self, kind: str) -> None:
        for item in self.items(kind, ""):
            name, namespace = item["metadata"]["name"], item["metadata"].get("namespace", "")
            if item["metadata"].get("finalizers"):
                self.patch(kind, name, namespace, metadata={"finalizers": None})
            if name == PLACEHOLDER:
                self.delete_the_placeholder()
            else:
                self.delete(kind, name, namespace)

    def delete_the_placeholder(self) -> None:
        """In the way that its policy allows."""
        with racing():
            removable = {"annotations": {"infracluster.openshift.io/removable": "true"}}
            self.patch(CAPI_MACHINE, PLACEHOLDER, metadata=removable)
        self.delete(CAPI_MACHINE, PLACEHOLDER)

    def token_for(self, account: str, namespace: str = NAMESPACE) -> str:
        path = self.path("ServiceAccount", account, namespace) + "/token"
        return str(self.call("POST", path, {"spec": {"expirationSeconds": 86400}})["status"]["token"])
