//! What `kubectl apply` would do for an object, and Cluster API does not.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::{Map, Value};

use super::contents;
use crate::{api::crd::CRD, commands::manifests::Manifest, report::diagnostics::Diagnostics};

/// Kubernetes' own kinds that have no namespace. Any other kind gets one unless its CRD says otherwise, which
/// does no harm: the API server drops it from an object that has none.
const CLUSTER_SCOPED: &str = "APIService CertificateSigningRequest ClusterRole ClusterRoleBinding \
    ClusterTrustBundle ComponentStatus CSIDriver CSINode CustomResourceDefinition DeviceClass FlowSchema \
    IngressClass IPAddress MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration \
    Namespace Node PersistentVolume PriorityClass PriorityLevelConfiguration ResourceSlice RuntimeClass ServiceCIDR \
    StorageClass ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration \
    VolumeAttachment VolumeAttributesClass";
/// What ties a saved object to the cluster that it came from.
const SET_BY_A_SERVER: [&str; 7] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "selfLink",
    "managedFields",
    "ownerReferences",
];
/// Of each concern, so that a long input does not bury the others.
const WARNINGS_SHOWN: usize = 50;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Concern {
    Hook,
    NoNamespace,
    Saved,
    SavedAddress,
    Repeated,
}

pub struct Preparation<'a> {
    default_namespace: Option<&'a str>,
    /// The group and kind of each CRD in the input whose objects have no namespace.
    cluster_scoped: HashSet<(String, String)>,
    /// The origin of each object, by its group, kind, namespace and name.
    seen: HashMap<String, String>,
    warnings: BTreeMap<Concern, (Vec<String>, usize)>,
}

impl<'a> Preparation<'a> {
    pub fn new(manifests: &[Manifest], default_namespace: Option<&'a str>) -> Self {
        let crds =
            manifests.iter().filter(|manifest| manifest.kind == CRD.name && manifest.group() == CRD.group);
        let cluster_scoped = crds.filter_map(|crd| {
            let crd = Value::from(crd.fields());
            let text = |pointer| Some(crd.pointer(pointer)?.as_str()?.to_owned());
            text("/spec/scope").filter(|scope| scope == "Cluster")?;
            text("/spec/group").zip(text("/spec/names/kind"))
        });
        Self {
            default_namespace,
            cluster_scoped: cluster_scoped.collect(),
            seen: HashMap::new(),
            warnings: BTreeMap::new(),
        }
    }

    /// `None` for what must not be installed.
    pub fn prepare(&mut self, manifest: &Manifest) -> Option<Value> {
        let mut object = Value::from(manifest.fields());
        if let Some(event) = contents::foreign_hook(&object) {
            let reason = "Cluster API would install it at once. `helm template --no-hooks` prints no hooks";
            self.warn(
                Concern::Hook,
                format!("{manifest} is a {event} hook, and is left out, since {reason}."),
            );
            return None;
        }
        self.adapt(manifest, object.as_object_mut()?);
        Some(object)
    }

    fn adapt(&mut self, manifest: &Manifest, fields: &mut Map<String, Value>) {
        let has_address = manifest.kind == "Service"
            && fields
                .get("spec")
                .and_then(|spec| spec.get("clusterIP"))
                .is_some_and(|address| address != "None");
        let Some(Value::Object(metadata)) = fields.get_mut("metadata") else { return };
        self.give_a_namespace(manifest, metadata);
        self.note_a_repeat(manifest, metadata);
        // A create refuses it. kubeadm's own manifests have one, and no uid.
        metadata.remove("resourceVersion");
        if metadata.contains_key("uid") {
            metadata.retain(|key, _| !SET_BY_A_SERVER.contains(&key.as_str()));
            fields.remove("status");
            self.warn(
                Concern::Saved,
                "Objects that were saved from a cluster lose their status, owners, uid and resourceVersion."
                    .into(),
            );
            if has_address {
                let advice = "Remove that field unless the address is right for every cluster";
                self.warn(
                    Concern::SavedAddress,
                    format!("{manifest} keeps the clusterIP that it was saved with. {advice}."),
                );
            }
        }
    }

    pub fn report(self, diagnostics: &mut Diagnostics) {
        for (concern, (shown, count)) in self.warnings {
            for warning in &shown {
                diagnostics.warn(warning);
            }
            if count > shown.len() && concern != Concern::Saved {
                diagnostics.warn(format!("The same goes for {} more objects.", count - shown.len()));
            }
        }
    }

    fn give_a_namespace(&mut self, manifest: &Manifest, metadata: &mut Map<String, Value>) {
        let has_one =
            metadata.get("namespace").is_some_and(|namespace| !namespace.is_null() && namespace != "");
        if has_one || self.is_cluster_scoped(manifest) {
            return;
        }
        metadata.insert("namespace".into(), self.default_namespace.unwrap_or("default").into());
        if self.default_namespace.is_none() {
            let advice = "Choose another with --default-namespace";
            self.warn(
                Concern::NoNamespace,
                format!("{manifest} names no namespace, so it goes into default. {advice}."),
            );
        }
    }

    fn is_cluster_scoped(&self, manifest: &Manifest) -> bool {
        let group = manifest.group();
        let is_built_in = !group.contains('.') || group.ends_with(".k8s.io");
        (is_built_in && CLUSTER_SCOPED.split_whitespace().any(|kind| kind == manifest.kind))
            || self.cluster_scoped.contains(&(group.into(), manifest.kind.clone()))
    }

    fn note_a_repeat(&mut self, manifest: &Manifest, metadata: &Map<String, Value>) {
        let namespace = metadata.get("namespace").and_then(Value::as_str).unwrap_or_default();
        let key = [manifest.group(), &manifest.kind, namespace, &manifest.name].join("/");
        if let Some(first) = self.seen.insert(key, manifest.origin.clone()) {
            self.warn(
                Concern::Repeated,
                format!("{manifest} is also in {first}. Only one of the two will stand."),
            );
        }
    }

    fn warn(&mut self, concern: Concern, warning: String) {
        let (shown, count) = self.warnings.entry(concern).or_default();
        *count += 1;
        if shown.len() < WARNINGS_SHOWN {
            shown.push(warning);
        }
    }
}
