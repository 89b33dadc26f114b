//! Whether a platform's feature gate is on.

use crate::{
    api::config::{FeatureGate, Gate},
    controller::decision::GateState,
    release::Release,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub state: GateState,
    pub why: String,
}

pub fn evaluate(feature_gate: Option<&FeatureGate>, release: Option<&str>, name: &str) -> Verdict {
    let verdict = |state, why| Verdict { state, why };
    let Some(FeatureGate { spec, status, .. }) = feature_gate else {
        return verdict(GateState::Unknown, "FeatureGate cluster does not exist".into());
    };
    let listed = match (release, status.feature_gates.as_slice()) {
        (None, [only]) => Some(only),
        (_, all) => all.iter().find(|gates| Some(gates.version.as_str()) == release),
    };
    let is_custom = spec.feature_set == "CustomNoUpgrade";
    let custom = spec.custom_no_upgrade.as_ref().filter(|_| is_custom);
    let in_status = |gates: &[Gate]| gates.iter().any(|gate| gate.name == name);
    let in_spec = |gates: &[String]| gates.iter().any(|gate| gate == name);
    let set = if spec.feature_set.is_empty() { "Default" } else { &spec.feature_set };

    // This release lists a gate as disabled in TechPreview, and its cluster-capi-operator runs the provider anyway.
    let is_list_ignored =
        set == "TechPreviewNoUpgrade" && release.and_then(Release::of) == Some(Release::new(4, 21));

    if listed.is_some_and(|gates| in_status(&gates.disabled) && !is_list_ignored)
        || custom.is_some_and(|gates| in_spec(&gates.disabled))
    {
        verdict(GateState::Off, format!("{name} is disabled in the feature set {set}"))
    } else if listed.is_some_and(|gates| in_status(&gates.enabled))
        || custom.is_some_and(|gates| in_spec(&gates.enabled))
    {
        verdict(GateState::On, format!("{name} is enabled"))
    } else if matches!(set, "TechPreviewNoUpgrade" | "DevPreviewNoUpgrade") {
        verdict(GateState::On, format!("the feature set is {set}"))
    } else if !is_custom {
        verdict(GateState::Off, format!("the feature set is {set}, not TechPreviewNoUpgrade"))
    } else if listed.is_some() {
        verdict(GateState::On, format!("the feature set is {set} and this release has no gate {name}"))
    } else {
        verdict(
            GateState::Unknown,
            format!("FeatureGate cluster lists no gates for release {}", release.unwrap_or("(unknown)")),
        )
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn the_gate_follows_the_feature_set_and_the_running_release() {
        let gates = |version: &str, list: &str| json!({"version": version, list: [{"name": "G"}]});
        let custom = |list: &str| json!({"featureSet": "CustomNoUpgrade", "customNoUpgrade": {list: ["G"]}});
        let set = |name: &str| json!({"featureSet": name});
        let cases: [(Value, Vec<Value>, GateState); 14] = [
            (set("TechPreviewNoUpgrade"), vec![], GateState::On),
            (set("DevPreviewNoUpgrade"), vec![gates("4.20", "other")], GateState::On),
            (set("TechPreviewNoUpgrade"), vec![gates("4.20", "disabled")], GateState::Off),
            (set("TechPreviewNoUpgrade"), vec![gates("4.19", "disabled")], GateState::On),
            (json!({}), vec![], GateState::Off),
            (set("OKD"), vec![gates("4.20", "other")], GateState::Off),
            (json!({}), vec![gates("4.19", "disabled"), gates("4.20", "enabled")], GateState::On),
            (json!({}), vec![gates("4.21", "enabled")], GateState::Off),
            (json!({"customNoUpgrade": {"enabled": ["G"]}}), vec![], GateState::Off),
            (set("CustomNoUpgrade"), vec![gates("4.20", "other")], GateState::On),
            (set("CustomNoUpgrade"), vec![gates("4.20", "disabled")], GateState::Off),
            (set("CustomNoUpgrade"), vec![gates("4.19", "other")], GateState::Unknown),
            (custom("disabled"), vec![gates("4.20", "enabled")], GateState::Off),
            (custom("enabled"), vec![], GateState::On),
        ];
        for (spec, status, expected) in cases {
            let object = json!({"spec": spec, "status": {"featureGates": status}});
            let feature_gate = serde_json::from_value(object.clone()).unwrap();
            assert_eq!(evaluate(Some(&feature_gate), Some("4.20"), "G").state, expected, "{object}");
        }
        for (spec, expected) in
            [(set("TechPreviewNoUpgrade"), GateState::On), (custom("disabled"), GateState::Off)]
        {
            let object = json!({"spec": spec, "status": {"featureGates": [gates("4.21.3", "disabled")]}});
            assert_eq!(
                evaluate(Some(&serde_json::from_value(object).unwrap()), Some("4.21.3"), "G").state,
                expected
            );
        }
        assert_eq!(evaluate(None, Some("4.20"), "G").state, GateState::Unknown);
    }
}
