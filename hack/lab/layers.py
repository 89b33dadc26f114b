"""Checks that the imports in src/ keep the layers of docs/architecture.md."""

import graphlib
import re
from collections.abc import Iterator, Mapping

from . import tools

Module = tuple[str, ...]

# Each may import only those after it.
LAYERS = (
    "cli", "tenant", "commands", "controller", "manager", "cluster", "workers", "platform", "k8s", "net", "yaml",
    "object", "report", "text", "api",
)  # fmt: skip
FORBIDDEN = {
    ("tenant", "controller"), ("tenant", "manager"), ("commands", "controller"), ("commands", "manager"),
    ("manager", "cluster"), ("manager", "workers"), ("manager", "platform"),
}  # fmt: skip
COMMANDS = ("install", "machineset", "plan", "repair", "roll", "status", "workers")
# cli/ is left out, since its flags and help name what users know. It cannot import a platform, which is private.
NEUTRAL = ("commands", "controller", "manager", "cluster", "workers")
OPENSTACK = re.compile(r"openstack|capo\b|keystone|neutron|\bnova\b|\"(?-i:ACTIVE|ERROR|SHUTOFF)\"", re.IGNORECASE)


def sources() -> dict[Module, str]:
    """Without the tests."""
    found = {}
    for path in sorted((tools.ROOT / "src").rglob("*.rs")):
        module = path.relative_to(tools.ROOT / "src").with_suffix("").parts
        if not {"main", "tests", "fake", "lab_crds"} & set(module):
            found[module[:-1] if module[-1] == "mod" else module] = path.read_text().split("\nmod tests {")[0]
    return found


def paths(tree: str) -> Iterator[Module]:
    """Those of a use declaration: a::{b, c::d} has a::b and a::c::d."""
    prefixes: list[Module] = [()]
    path: Module = ()
    for token in [*re.findall(r"\w+|[{},]", tree), ","]:
        if token == "{":
            prefixes.append(prefixes[-1] + path)
        elif token in ",}" and path:
            yield prefixes[-1] + path
        if token == "}":
            prefixes.pop()
        path = () if token in "{}," else (*path, token)


def imports(module: Module, text: str) -> Iterator[Module]:
    code = re.sub(r"(?m)^\s*//.*", "", text)
    for tree in re.findall(r"\b(?:crate|super)::(?:\w+::)*(?:\w+|\{[^;]*\})", code):
        for path in paths(tree):
            ups = path.count("super")
            yield path[1:] if path[0] == "crate" else module[:-ups] + path[ups:]


def faults(modules: Mapping[Module, str]) -> Iterator[str]:
    # What siblings import from one another, by their parent.
    graph: dict[Module, set[Module]] = {}
    for module, text in modules.items():
        name, layer = "::".join(module), module[0]
        if layer not in LAYERS:
            yield f"{name} is in no layer"
        if layer in NEUTRAL and (word := OPENSTACK.search(text)):
            yield f"{name} names {word[0]}, which belongs below platform/"
        for path in imports(module, text):
            other = path[0]
            points_up = other in LAYERS and layer in LAYERS and LAYERS.index(other) < LAYERS.index(layer)
            between_commands = (
                layer in ("tenant", "commands")
                and other == "commands"
                and path[1] in COMMANDS
                and path[:2] != module[:2]
            )
            if points_up or between_commands or (layer, other) in FORBIDDEN:
                yield f"{name} must not import {'::'.join(path)}"
            depth = next(
                (n for n, (ours, theirs) in enumerate(zip(module, path, strict=False), 1) if ours != theirs), 0
            )
            if depth and path[:depth] in modules:
                graph.setdefault(module[:depth], set()).add(path[:depth])
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        yield "these import one another: " + " <- ".join("::".join(module) for module in error.args[1])
