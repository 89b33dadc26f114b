"""Seeded manifests, which must mean to `addons` what they mean to kubectl."""

import json
import random

import pytest

from classes import contents

SPELLINGS = (
    "y N yes No oN on OFF tRue true False NULL nUll ~ = <<x 0 00 007 089 0x1F 0X1f -0x1 +0o17 0O7 0b11 0B1 0b-1 -0b1 "
    "0b2 1_000 1__0 _1 1_ 0_x1 1e3 1E+3 1e-2 1e 1.0 1. .5 ._5 .5_0 -.5 +.5e1 1.2.3 52e7419 12:30 1:2:3 2001-01-01 "
    "2001-01-01T00:00:00Z 9223372036854775807 9223372036854775808 -9223372036854775809 1e19 0.1234567890123456789 "
    "inf -inf nan .infx 0x 0xg + . a é"
)
WORDS = SPELLINGS.split()
ODD_TEXT = [
    "a b",
    " a",
    "a: b",
    "a #b",
    "- a",
    "*a",
    "a\\nb",
    "a\\n",
    "\\tb",
    "\\u00a0",
    "\\x7f",
    "\\N",
    "",
    "<<",
    "---",
]


class Writer:
    def __init__(self, seed):
        self.random, self.anchors, self.mappings = random.Random(seed), [], []

    def word(self):
        if self.random.random() < 0.7:
            return self.random.choice(WORDS)
        return self.random.choice("0123456789+") + "".join(
            self.random.choices("0019_.exXob+-", k=self.random.randrange(5))
        )

    def scalar(self, indent):
        word, pad = self.word(), " " * (indent + 2)
        header = self.random.choice(["|", "|-", "|+", ">", ">-"])
        forms = [f"'{word}'", f'"{self.random.choice(ODD_TEXT)}"', f"!!str {word}", f"!own {word}", f"{word} # note"]
        forms += [f"{header}\n{pad}{word}\n\n{pad}  b\n{pad}c", f"[{word}, {{k: {self.word()}}}]", f"a\n{pad}b"]
        return self.random.choice([word] * 8 + forms + [f"*{name}" for name in self.anchors[-2:]])

    def key(self):
        # Of two keys that only become equal in JSON, such as on and 'true', kubectl takes one at random.
        quoted = self.random.choice([word for word in WORDS if word != "true"])
        return self.random.choice(["a", "b", "c", "on", "No", "tRue", "0x10", "007", "-5", "a b", f"'{quoted}'"])

    def node(self, indent):
        kind, pad = self.random.choice("ssml" if indent < 8 else "s"), "\n" + " " * (indent + 2)
        if kind == "s":
            return self.scalar(indent)
        lines = []
        for _ in range(self.random.randint(1, 4)):
            if kind == "l":
                lines.append(f"- {self.node(indent + 2)}")
            elif self.mappings and self.random.random() < 0.3:
                first, second = self.random.choices(self.mappings, k=2)
                lines.append(self.random.choice([f"<<: *{first}", f"<<: [*{first}, *{second}]"]))
            else:
                lines.append(f"{self.key()}: {self.node(indent + 2)}")
        name = f"n{len(self.anchors)}"
        self.anchors.append(name)
        self.mappings += [name] * (kind == "m")
        return f"&{name}" + "".join(pad + line for line in lines)

    def document(self, name):
        self.anchors, self.mappings = [], []
        head = f"apiVersion: a.invalid/v1\nkind: Thing\nmetadata: {{name: {name}, namespace: a}}\n"
        return head + "".join(f"f{n}: {self.node(0)}\n" for n in range(3))


def comparable(value):
    """Python takes True for 1, and Kubernetes keeps a large integer as a float."""
    if isinstance(value, dict):
        return {key: comparable(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [comparable(inner) for inner in value]
    return (
        float(value)
        if type(value) is int and abs(value) >= 2**63
        else json.dumps(value)
        if type(value) is bool
        else value
    )


@pytest.mark.parametrize("seed", range(4))
def test_generated_manifests_mean_what_they_mean_to_kubectl(site, seed):
    writer = Writer(seed)
    documents = [writer.document(f"n{n}") for n in range(250)]
    text = "---\n".join(documents).replace("\n", "\r\n" if seed % 2 else "\n")
    done = site.command("addons", "--name=a", "--selector=a=b", "--offline", "-", stdin=text.encode())
    assert done.returncode == 0, done.stderr
    ours, theirs = contents(site, site.as_kubectl_reads(done.stdout)), site.as_kubectl_reads(text)
    for document, our, their in zip(documents, ours, theirs, strict=True):
        assert comparable(our) == comparable(their), document
