//! Whether OpenShift runs Cluster API for a platform, by the rule of the running release.

use crate::api::{
    config::{CustomGates, FeatureGate, FeatureGateSpec, Gate},
    release::Release,
};

const TECH_PREVIEW: &str = "TechPreviewNoUpgrade";
const DEV_PREVIEW: &str = "DevPreviewNoUpgrade";
const CUSTOM: &str = "CustomNoUpgrade";
/// It brings cluster-capi-operator, which then reads the platform's own gate.
const COMMON_GATE: &str = "ClusterAPIMachineManagement";
const FIRST_WITH_CUSTOM: Release = Release::new(4, 19);
/// Earlier releases go by the feature set alone, even where they list a gate as disabled.
const FIRST_WITH_GATES: Release = Release::new(4, 22);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GateState {
    On,
    Off,
    /// The platform has not said.
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct GateStatus {
    pub state: GateState,
    pub why: String,
}

/// `name` is the platform's gate.
pub fn evaluate(feature_gate: Option<&FeatureGate>, version: Option<&str>, name: &str) -> GateStatus {
    let Some(feature_gate) = feature_gate else {
        return GateState::Unknown.because("FeatureGate cluster does not exist".into());
    };
    let gates = Gates::of(feature_gate, version);
    if gates.disabled_by_hand.iter().any(|gate| gate == name) {
        return gates.disabled(name);
    }
    match version.and_then(Release::of) {
        Some(release) if release < FIRST_WITH_GATES => by_feature_set(gates.set, release),
        _ => by_gates(&gates, name, version),
    }
}

/// The lists that would turn the gate on, where they can. `name` is the platform's gate.
pub fn custom_gates_that_open(spec: &FeatureGateSpec, release: Release, name: &str) -> Option<CustomGates> {
    if spec.feature_set != CUSTOM || release < FIRST_WITH_CUSTOM {
        return None;
    }
    let mut gates = spec.custom_no_upgrade.clone().unwrap_or_default();
    for gate in [COMMON_GATE, name] {
        gates.disabled.retain(|disabled| disabled != gate);
        if release >= FIRST_WITH_GATES && !gates.enabled.iter().any(|enabled| enabled == gate) {
            gates.enabled.push(gate.into());
        }
    }
    Some(gates)
}

/// Whether OpenShift runs the approver for Cluster API's Machines, without which their Nodes cannot join.
pub fn has_an_approver(spec: &FeatureGateSpec, release: Release) -> bool {
    spec.feature_set == TECH_PREVIEW || (spec.feature_set == CUSTOM && release >= FIRST_WITH_CUSTOM)
}

fn by_feature_set(set: &str, release: Release) -> GateStatus {
    match set {
        TECH_PREVIEW => GateState::On.because(format!("the feature set is {set}")),
        CUSTOM if release >= FIRST_WITH_CUSTOM => GateState::On.because(format!("the feature set is {set}")),
        CUSTOM | DEV_PREVIEW => GateState::Off
            .because(format!("OpenShift {release} runs no Cluster API in the feature set {set}")),
        _ => GateState::Off.because(format!("the feature set is {set}, not {TECH_PREVIEW}")),
    }
}

fn by_gates(gates: &Gates<'_>, name: &str, version: Option<&str>) -> GateStatus {
    let set = gates.set;
    match (gates.state(name), gates.state(COMMON_GATE), set) {
        // Both previews have the common gate, so the status is still that of the earlier feature set.
        (_, GateState::Off, TECH_PREVIEW | DEV_PREVIEW) => {
            GateState::Unknown.because(format!("FeatureGate cluster does not list the gates of {set} yet"))
        }
        (GateState::Off, ..) => gates.disabled(name),
        (_, GateState::Off, _) => gates.disabled(COMMON_GATE),
        (GateState::On, ..) => GateState::On.because(format!("{name} is enabled")),
        (.., TECH_PREVIEW | DEV_PREVIEW) => GateState::On.because(format!("the feature set is {set}")),
        (.., CUSTOM) if gates.is_listed => {
            GateState::On.because(format!("the feature set is {set} and this release has no gate {name}"))
        }
        (.., CUSTOM) => GateState::Unknown.because(format!(
            "FeatureGate cluster lists no gates for release {}",
            version.unwrap_or("(unknown)")
        )),
        _ => GateState::Off.because(format!("the feature set is {set}, not {TECH_PREVIEW}")),
    }
}

/// What the FeatureGate says for one release. Its spec is the administrator's word, and its status follows.
#[derive(Default)]
struct Gates<'a> {
    set: &'a str,
    is_listed: bool,
    enabled: &'a [Gate],
    disabled: &'a [Gate],
    enabled_by_hand: &'a [String],
    disabled_by_hand: &'a [String],
}

impl<'a> Gates<'a> {
    fn of(FeatureGate { spec, status, .. }: &'a FeatureGate, version: Option<&str>) -> Self {
        let set = if spec.feature_set.is_empty() { "Default" } else { &spec.feature_set };
        let mut gates = Self { set, ..Self::default() };
        let listed = match (version, status.feature_gates.as_slice()) {
            (None, [only]) => Some(only),
            (_, all) => all.iter().find(|listed| Some(listed.version.as_str()) == version),
        };
        if let Some(listed) = listed {
            gates = Self { is_listed: true, enabled: &listed.enabled, disabled: &listed.disabled, ..gates };
        }
        if let Some(custom) = spec.custom_no_upgrade.as_ref().filter(|_| set == CUSTOM) {
            gates = Self { enabled_by_hand: &custom.enabled, disabled_by_hand: &custom.disabled, ..gates };
        }
        gates
    }

    fn state(&self, name: &str) -> GateState {
        let names = |listed: &[Gate], by_hand: &[String]| {
            listed.iter().map(|gate| &gate.name).chain(by_hand).any(|gate| gate == name)
        };
        if names(self.disabled, self.disabled_by_hand) {
            GateState::Off
        } else if names(self.enabled, self.enabled_by_hand) {
            GateState::On
        } else {
            GateState::Unknown
        }
    }

    fn disabled(&self, name: &str) -> GateStatus {
        GateState::Off.because(format!("{name} is disabled in the feature set {}", self.set))
    }
}

impl GateState {
    fn because(self, why: String) -> GateStatus {
        GateStatus { state: self, why }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use GateState::{Off, On, Unknown};

    fn gates(version: &str, list: &str) -> Value {
        json!({"version": version, list: [{"name": "G"}]})
    }

    fn set(name: &str) -> Value {
        json!({"featureSet": name})
    }

    fn custom(list: &str) -> Value {
        json!({"featureSet": CUSTOM, "customNoUpgrade": {list: ["G"]}})
    }

    fn state(spec: &Value, status: &[Value], version: &str) -> GateState {
        let object = json!({"spec": spec, "status": {"featureGates": status}});
        evaluate(Some(&serde_json::from_value(object).unwrap()), Some(version), "G").state
    }

    #[test]
    fn from_4_22_the_gates_of_the_running_release_decide() {
        let without_common =
            json!({"version": "4.22", "enabled": [{"name": "G"}], "disabled": [{"name": COMMON_GATE}]});
        for (spec, status, expected) in [
            (set(TECH_PREVIEW), vec![], On),
            (set(DEV_PREVIEW), vec![gates("4.22", "other")], On),
            (set(TECH_PREVIEW), vec![gates("4.22", "disabled")], Off),
            (set(TECH_PREVIEW), vec![gates("4.21", "disabled")], On),
            (set(TECH_PREVIEW), vec![without_common.clone()], Unknown),
            (json!({}), vec![], Off),
            (set("OKD"), vec![gates("4.22", "other")], Off),
            (json!({}), vec![gates("4.21", "disabled"), gates("4.22", "enabled")], On),
            (json!({}), vec![gates("4.23", "enabled")], Off),
            (json!({"customNoUpgrade": {"enabled": ["G"]}}), vec![], Off),
            (set(CUSTOM), vec![gates("4.22", "other")], On),
            (set(CUSTOM), vec![gates("4.22", "disabled")], Off),
            (set(CUSTOM), vec![gates("4.21", "other")], Unknown),
            (custom("disabled"), vec![gates("4.22", "enabled")], Off),
            (custom("enabled"), vec![], On),
            (custom("enabled"), vec![without_common], Off),
        ] {
            assert_eq!(state(&spec, &status, "4.22"), expected, "{spec} {status:?}");
        }
        assert_eq!(evaluate(None, Some("4.22"), "G").state, Unknown);
    }

    #[test]
    fn before_4_22_the_feature_set_decides_unless_an_administrator_has_disabled_the_gate() {
        for (spec, version, listed_as, expected) in [
            (set(TECH_PREVIEW), "4.21.3", "disabled", On),
            (set(CUSTOM), "4.21.3", "disabled", On),
            (custom("disabled"), "4.21.3", "disabled", Off),
            (set(DEV_PREVIEW), "4.21.3", "enabled", Off),
            (set(CUSTOM), "4.19.0", "other", On),
            (custom("enabled"), "4.18.9", "enabled", Off),
            (json!({}), "4.15.0", "other", Off),
        ] {
            assert_eq!(state(&spec, &[gates(version, listed_as)], version), expected, "{spec} {version}");
        }
    }
}
