"""Manifests just within the limit of size, which `addons` must refuse cheaply for some other limit."""

from collections.abc import Iterator

SIZE = 63 << 20
HEAD = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n"
OBJECT = '{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"}}'
# Each has a start, what is repeated, and an end. Lines of 18 bytes stay just within the limit of lines.
LAYOUTS = {
    "numbers on one line": ("[", "1,", "1]"),
    "objects on one line": ("[", f"{OBJECT},", "1]"),
    "objects as jq prints them": ("", f"{OBJECT}\n", ""),
    "numbers as jq prints them": ("", "1 ", ""),
    "documents": ("", f"---\n{OBJECT}\n", ""),
    "empty documents": ("", "--- # ...........\n", ""),
    "large documents": ("", f"---\n{HEAD}  a: {'x' * 900_000}\n", "---\n1"),
    "nesting": ("", "[", ""),
    "nested lists with text": ("[", f"{'[' * 90}{'x' * 12_500}{']' * 90},", "1]"),
    "short lines": ("", "- 1\n", ""),
    "comments": ("", "# ...............\n", ""),
    "aliases": ("[&a [1,1,1,1,1,1,1,1],", "*a,", "1]"),
    "one plain string": (f"{HEAD}  a: ", "x ", "x"),
    "one string of escapes": (f'{HEAD}  a: "', "\\u00e9", '"'),
    "one JSON string": ('{"a":"', "x", '"}'),
    "one string of lines": (f"{HEAD}  a: |\n", "    xxxxxxxxxxxxx\n", ""),
    "one folded string": (f"{HEAD}  a: x\n", "    x x x x x x x\n", ""),
    "one string of blank lines": (f"{HEAD}  a: x", f"{' ' * 17}\n", "  y"),
    "one key": ("? ", "x", ""),
    "one tag": ("!", "x", " 1"),
    "directives": ("", "%A ..............\n", "---\n1"),
}


def each() -> Iterator[tuple[str, str]]:
    for name, (start, unit, end) in LAYOUTS.items():
        yield name, start + unit * (SIZE // len(unit)) + end
