//! What reaches the Node. The Machine API has a place for that, and Cluster API copies from the Machine.

use super::{Taint, convert::Converter};
use crate::{api::release::Release, object::names::Labels, platform::fields::Field, text::message};

/// From this release, every label and annotation of a Cluster API Machine reaches its Node.
const COPIES_ALL_METADATA: Release = Release::new(4, 19);
const HAS_TAINTS: Release = Release::new(4, 23);

impl Converter<'_> {
    pub(super) fn labels(&mut self, of_the_machine: Labels, of_the_node: &Field<'_>) -> Labels {
        let node = of_the_node.labels();
        let stranded: Vec<_> = node.keys().filter(|key| !is_always_copied(key)).collect();
        if !stranded.is_empty() && !self.is_at_least(COPIES_ALL_METADATA) {
            let keys = message::list(stranded);
            self.ledger.lose(
                of_the_node,
                &format!("has labels that reach the Node only from OpenShift {COPIES_ALL_METADATA}: {keys}"),
            );
        }
        self.combined("label", of_the_machine, node, is_always_copied)
    }

    pub(super) fn annotations(&mut self, of_the_machine: Labels, of_the_node: &Field<'_>) -> Labels {
        let mut node = of_the_node.labels();
        if !node.is_empty() && !self.is_at_least(COPIES_ALL_METADATA) {
            self.ledger
                .lose(of_the_node, &format!("reach the Node only from OpenShift {COPIES_ALL_METADATA}"));
            node.clear();
        }
        self.combined("annotation", of_the_machine, node, |_| false)
    }

    pub(super) fn taints(&mut self, field: &Field<'_>) -> Vec<Taint> {
        if !self.is_at_least(HAS_TAINTS) {
            let why =
                format!("has no equivalent before OpenShift {HAS_TAINTS}, so the Node would take any Pod");
            self.ledger.lose_if_set(field, &why);
            return Vec::new();
        }
        let taint = |taint: &Field<'_>| {
            taint.get("timeAdded").skip();
            Taint {
                key: taint.get("key").required_text(),
                value: taint.get("value").text(),
                effect: taint.get("effect").required_text(),
            }
        };
        field.items().iter().map(taint).collect()
    }

    /// Leaves out what the Machine API keeps on the Machine, and Cluster API would put on the Node.
    fn combined(
        &mut self,
        noun: &str,
        mut machine: Labels,
        node: Labels,
        is_always_copied: fn(&str) -> bool,
    ) -> Labels {
        let copies_all = self.cluster.release.is_none_or(|release| release >= COPIES_ALL_METADATA);
        machine.retain(|key, _| {
            let would_leak = (copies_all || is_always_copied(key)) && !is_about_machines(key) && !node.contains_key(key);
            if would_leak {
                self.ledger.diagnostics.warn(format!(
                    "The {noun} {key} is left out. The Machine API keeps it on the Machine, and Cluster API would put \
                     it on the Node. To have it there, set it in spec.template.spec.metadata of the source."
                ));
            }
            !would_leak
        });
        machine.extend(node);
        machine
    }

    fn is_at_least(&self, first: Release) -> bool {
        self.cluster.release.is_some_and(|release| release >= first)
    }
}

/// The three domains whose labels Cluster API has always copied to the Node.
fn is_always_copied(key: &str) -> bool {
    key.starts_with("node-role.kubernetes.io/")
        || is_within(key, "node-restriction.kubernetes.io")
        || is_within(key, "node.cluster.x-k8s.io")
}

/// These mean nothing on a Node.
fn is_about_machines(key: &str) -> bool {
    is_within(key, "machine.openshift.io") || is_within(key, "machine.cluster.x-k8s.io")
}

fn is_within(key: &str, parent: &str) -> bool {
    let domain = key.split('/').next().unwrap_or_default();
    domain == parent || domain.ends_with(&format!(".{parent}"))
}
