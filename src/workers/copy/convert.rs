//! Reads a Machine API MachineSet. A pure function.

use serde_json::Value;

use super::Blueprint;
use crate::{
    api::machine,
    object::names::{self, Labels},
    platform::{
        fields::{Document, Field},
        workers::{ClusterFacts, Ledger, Loss, Support, USUAL_USER_DATA},
    },
    report::diagnostics::Diagnostics,
    text::message,
};

const CLUSTER_LABEL: &str = "machine.openshift.io/cluster-api-cluster";

pub struct Conversion {
    pub blueprint: Blueprint,
    /// What is wrong in the source, a sentence each. With any, `blueprint` is of no use.
    pub faults: Vec<String>,
    pub losses: Vec<Loss>,
    pub diagnostics: Diagnostics,
}

pub fn convert(source: &Value, support: &Support, cluster: &ClusterFacts<'_>) -> Conversion {
    let document = Document::new(source);
    let mut converter = Converter { support, cluster, ledger: Ledger::default() };
    let blueprint = converter.machine_set(&document.root());
    for field in document.unread() {
        converter.ledger.lose(&field, "is a field that this release does not know");
    }
    let Ledger { losses, diagnostics } = converter.ledger;
    Conversion { blueprint, faults: document.faults(), losses, diagnostics }
}

pub(super) struct Converter<'a> {
    support: &'a Support,
    pub cluster: &'a ClusterFacts<'a>,
    pub ledger: Ledger,
}

impl Converter<'_> {
    fn machine_set(&mut self, set: &Field<'_>) -> Blueprint {
        let spec = set.get("spec");
        let template = spec.get("template");
        let machine = template.get("spec");
        let provider = machine.get("providerSpec").get("value");
        // These say which set the source is and how large, and the new set has its own.
        for own in [
            set.get("apiVersion"),
            set.get("kind"),
            set.get("status"),
            spec.get("selector"),
            spec.get("replicas"),
        ] {
            own.skip();
        }
        spec.get("authoritativeAPI").skip();
        machine.get("authoritativeAPI").skip();
        self.own_metadata(&set.get("metadata"));

        let mut labels = template.get("metadata").get("labels").labels();
        let cluster = labels
            .remove(CLUSTER_LABEL)
            .unwrap_or_else(|| self.cluster.infrastructure.infrastructure_name.clone());
        if cluster != self.cluster.infrastructure.infrastructure_name {
            self.ledger.diagnostics.warn(format!(
                "The source is labelled for the cluster {cluster}, and this is {}.",
                self.cluster.infrastructure.infrastructure_name
            ));
        }
        labels.remove(machine::SET_LABEL);
        let labels = self.labels(labels, &machine.get("metadata").get("labels"));
        let of_the_machine = template.get("metadata").get("annotations").labels();
        let mut annotations = self.annotations(of_the_machine, &machine.get("metadata").get("annotations"));
        annotations.extend(self.hooks(&machine.get("lifecycleHooks")));
        let taints = self.taints(&machine.get("taints"));

        Blueprint {
            server: (self.support.convert)(&provider, &cluster, self.cluster, &mut self.ledger),
            user_data_secret: self.user_data_secret(&provider.get("userDataSecret")),
            labels,
            annotations,
            taints,
            delete_policy: spec.get("deletePolicy").text(),
            min_ready_seconds: spec.get("minReadySeconds").number(),
        }
    }

    /// Copied, a label could make a GitOps tool prune the new set, and an annotation could resize it.
    fn own_metadata(&mut self, metadata: &Field<'_>) {
        metadata.skip();
        let keys = [metadata.get("labels").labels(), metadata.get("annotations").labels()];
        let keys: Vec<_> = keys.into_iter().flat_map(Labels::into_keys).collect();
        if !keys.is_empty() {
            self.ledger.diagnostics.evidence(format!(
                "not copied, as they describe the source set itself: {}",
                message::list(&keys)
            ));
        }
        if keys.iter().any(|key| key.starts_with("machine.openshift.io/cluster-api-autoscaler")) {
            self.ledger.diagnostics.warn("The source is autoscaled, and the new MachineSet is not.");
        }
    }

    /// Cluster API has them as annotations.
    fn hooks(&mut self, hooks: &Field<'_>) -> Labels {
        let mut annotations = Labels::new();
        for (key, phase) in [("preDrain", "pre-drain"), ("preTerminate", "pre-terminate")] {
            for hook in hooks.get(key).items() {
                let (name, owner) = (hook.get("name").required_text(), hook.get("owner").required_text());
                let annotation = format!("{phase}.delete.hook.machine.cluster.x-k8s.io/{name}");
                if names::label(&format!("{annotation}=")).is_err() {
                    self.ledger.lose(&hook, "has a name that cannot be part of an annotation");
                    continue;
                }
                self.ledger.diagnostics.warn(format!(
                    "The hook {name} becomes the annotation {annotation}. A Machine is not deleted until {owner} \
                     removes that from the Cluster API Machine."
                ));
                annotations.insert(annotation, owner);
            }
        }
        annotations
    }

    fn user_data_secret(&mut self, secret: &Field<'_>) -> String {
        let namespace = secret.get("namespace");
        if namespace.text().is_some_and(|namespace| namespace != machine::NAMESPACE) {
            self.ledger.lose(
                &namespace,
                "has no equivalent: the Secret of that name in Cluster API's namespace is used",
            );
        }
        secret.get("name").text().unwrap_or_else(|| {
            self.ledger.lose(
                secret,
                &format!("is missing, and a Cluster API Machine needs one, so it gets {USUAL_USER_DATA}"),
            );
            USUAL_USER_DATA.into()
        })
    }
}
