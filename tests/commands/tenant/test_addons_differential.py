"""Seeded manifests, which `addons` must read as kubectl does, or refuse by name."""

import json
import random

import pytest

from classes import contents

ORDINARY = (
    "y N yes No on OFF true False NULL nUll ~ = <<x 0 00 007 089 0x1F -0x1 +0o17 0b11 -0b1 0b2 1_000 _1 1e3 1E+3 1e-2 "
    "1e 1.0 1. .5 -.5 +.5e1 1.2.3 12:30 1:2:3 2001-01-01 2001-01-01T00:00:00Z 9223372036854775807 9223372036854775808 "
    "-9223372036854775809 1e19 0.1234567890123456789 inf -inf nan .infx 0x 0xg + . a é"
)
EXOTIC = "oN tRue 0X1f 0O7 0B1 0b-1 1__0 1_ 0_x1 ._5 .5_0 52e7419"
WORDS = ORDINARY.split()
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
        return self.random.choice(WORDS)

    def any_word(self):
        tail = self.random.choices("0019_.exXob+-", k=self.random.randrange(6))
        return self.random.choice("0123456789+-.") + "".join(tail)

    def scalar(self, indent):
        word, pad = self.word(), " " * (indent + 2)
        header = self.random.choice(["|", "|-", "|+", ">", ">-"])
        forms = [f"'{self.any_word()}'", f'"{self.random.choice(ODD_TEXT)}"', f"!!str {word}", f"{word} # note"]
        forms += [f"{header}\n{pad}{word}\n\n{pad}  b\n{pad}c", f"[{word}, {{k: {self.word()}}}]", f"a\n{pad}b"]
        return self.random.choice([word] * 8 + forms + [f"*{name}" for name in self.anchors[-2:]])

    def key(self):
        quoted = self.random.choice(WORDS + EXOTIC.split())
        return self.random.choice(["a", "b", "c", "8080", "-5", "a b", f"'{quoted}'"])

    def node(self, indent):
        kind, pad = self.random.choice("ssml" if indent < 6 else "s"), "\n" + " " * (indent + 2)
        if kind == "s":
            return self.scalar(indent)
        lines, keys = [], set()
        for _ in range(self.random.randint(1, 4)):
            if kind == "l":
                lines.append(f"- {self.node(indent + 2)}")
            # Only as the first key: after it, kubectl lets a merge replace what YAML says that it must not.
            elif self.mappings and not lines and self.random.random() < 0.3:
                first, second = self.random.choices(self.mappings, k=2)
                lines.append(self.random.choice([f"<<: *{first}", f"<<: [*{first}, *{second}]"]))
            elif (key := self.key()).strip("'") not in keys:
                keys.add(key.strip("'"))
                lines.append(f"{key}: {self.node(indent + 2)}")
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


@pytest.mark.parametrize("form", ["[{}]", "{{{}: a}}"], ids=["value", "key"])
def test_any_other_spelling_means_the_same_or_is_refused(site, form):
    writer, accepted = Writer(0), {}
    for n, word in enumerate(sorted({*WORDS, *EXOTIC.split(), *(writer.any_word() for _ in range(400))} - {"-"})):
        text = (
            f"apiVersion: a.invalid/v1\nkind: Thing\nmetadata: {{name: n{n}, namespace: a}}\nf: {form.format(word)}\n"
        )
        done = site.command("addons", "--name=a", "--selector=a=b", "--offline", "-", stdin=text.encode())
        if done.returncode:
            assert "standard input, line 4: " in done.stderr and ("quotes" in done.stderr or word in ("~", "NULL")), (
                word
            )
        else:
            accepted[text] = done.stdout
    assert len(accepted) > 150
    printed = site.as_kubectl_reads("---\n".join(accepted.values()))
    listed = [resource for resource_set in printed[1::2] for resource in resource_set["spec"]["resources"]]
    ours = contents(site, [*printed[::2], {"spec": {"resources": listed}}])
    assert comparable(ours) == comparable(site.as_kubectl_reads("---\n".join(accepted)))
