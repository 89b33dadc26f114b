"""The check that hack/lint makes of the layers."""

import pytest

from lab import layers


@pytest.mark.parametrize(
    ("sources", "fault"),
    [
        ({"cluster": "use crate::{api::Kind, k8s::{self, Query}};", "k8s": "// not crate::cluster"}, None),
        ({"k8s": "use crate::{api::Kind, cluster::{self, World}};"}, "k8s must not import cluster"),
        ({"object::diff": "fn f() { crate::k8s::connect() }"}, "diff must not import k8s"),
        ({"loose": ""}, "loose is in no layer"),
        ({"commands::repair::fault": "use crate::commands::status::drift;"}, "must not import commands::status"),
        ({"commands::repair": "use super::{create, status::Report};"}, "must not import commands::status"),
        ({"tenant::addons": "use crate::commands::install::Installer;"}, "must not import commands::install"),
        ({"platform": "use crate::tenant::parts;"}, "platform must not import tenant"),
        ({"commands::plan": "use crate::controller::decide;"}, "must not import controller"),
        ({"cluster::health": 'const LOG: &str = "capo-controller-manager";'}, "names capo"),
        ({"k8s::a": "use super::b::B;", "k8s::b": "use crate::k8s::a::A;"}, "import one another"),
    ],
)
def test_each_broken_rule_is_named(sources, fault):
    found = " ".join(layers.faults({tuple(name.split("::")): text for name, text in sources.items()}))
    assert fault in found if fault else not found
