"""Writes CRDs into etcd, as the restore of a backup does.

Through the API server each is validated and then rewritten five times, which was most of the tests' CPU time.
"""

import base64
import json
import uuid

from .tools import LabError
from .web import Json, fetch

CRDS = "/registry/apiextensions.k8s.io/customresourcedefinitions"
# The API server delays each create by two seconds while a CRD is less than five seconds old.
LONG_AGO = "2020-01-01T00:00:00Z"
# In the words of its controllers, which so have nothing to write.
CONDITIONS = (
    {"type": "NamesAccepted", "reason": "NoConflicts", "message": "no conflicts found"},
    {"type": "Established", "reason": "InitialNamesAccepted", "message": "the initial names have been accepted"},
)


def call(etcd: str, method: str, **fields: str) -> None:
    body = {name: base64.b64encode(text.encode()).decode() for name, text in fields.items()}
    reply = fetch(f"{etcd}/v3/kv/{method}", "POST", body)
    if reply.status != 200:
        raise LabError(f"etcd refused {method} of {fields['key']}: {reply.text}")


def put_crd(etcd: str, crd: Json) -> None:
    metadata, spec = crd["metadata"], crd["spec"]
    kind = spec["names"]["kind"]
    status = {
        "acceptedNames": {"singular": kind.lower(), "listKind": f"{kind}List"} | spec["names"],
        "conditions": [each | {"status": "True", "lastTransitionTime": LONG_AGO} for each in CONDITIONS],
        "storedVersions": [version["name"] for version in spec["versions"] if version["storage"]],
    }
    stored = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": metadata | {"uid": str(uuid.uuid4()), "generation": 1, "creationTimestamp": LONG_AGO},
        "spec": spec,
        "status": status,
    }
    call(etcd, "put", key=f"{CRDS}/{metadata['name']}", value=json.dumps(stored))


def delete_crd(etcd: str, crd: Json) -> None:
    """With its objects."""
    objects = f"/registry/{crd['spec']['group']}/{crd['spec']['names']['plural']}"
    # The character after the slash.
    call(etcd, "deleterange", key=f"{objects}/", range_end=f"{objects}0")
    call(etcd, "deleterange", key=f"{CRDS}/{crd['metadata']['name']}")
