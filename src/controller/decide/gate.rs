//! Whether a platform's feature gate is on.

use crate::api::config::{FeatureGate, Gate};

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    /// `None` while the platform has not said.
    pub on: Option<bool>,
    pub why: String,
}

pub fn evaluate(feature_gate: Option<&FeatureGate>, release: Option<&str>, name: &str) -> Verdict {
    let verdict = |on, why| Verdict { on, why };
    let Some(FeatureGate { spec, status, .. }) = feature_gate else {
        return verdict(None, "FeatureGate cluster does not exist".into());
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

    if listed.is_some_and(|gates| in_status(&gates.disabled))
        || custom.is_some_and(|gates| in_spec(&gates.disabled))
    {
        verdict(Some(false), format!("{name} is disabled in the feature set {set}"))
    } else if listed.is_some_and(|gates| in_status(&gates.enabled))
        || custom.is_some_and(|gates| in_spec(&gates.enabled))
    {
        verdict(Some(true), format!("{name} is enabled"))
    } else if matches!(set, "TechPreviewNoUpgrade" | "DevPreviewNoUpgrade") {
        verdict(Some(true), format!("the feature set is {set}"))
    } else if !is_custom {
        verdict(Some(false), format!("the feature set is {set}, not TechPreviewNoUpgrade"))
    } else if listed.is_some() {
        verdict(Some(true), format!("the feature set is {set} and this release has no gate {name}"))
    } else {
        verdict(
            None,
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
        let cases: [(Value, Vec<Value>, Option<bool>); 14] = [
            (set("TechPreviewNoUpgrade"), vec![], Some(true)),
            (set("DevPreviewNoUpgrade"), vec![gates("4.20", "other")], Some(true)),
            (set("TechPreviewNoUpgrade"), vec![gates("4.20", "disabled")], Some(false)),
            (set("TechPreviewNoUpgrade"), vec![gates("4.19", "disabled")], Some(true)),
            (json!({}), vec![], Some(false)),
            (set("OKD"), vec![gates("4.20", "other")], Some(false)),
            (json!({}), vec![gates("4.19", "disabled"), gates("4.20", "enabled")], Some(true)),
            (json!({}), vec![gates("4.21", "enabled")], Some(false)),
            (json!({"customNoUpgrade": {"enabled": ["G"]}}), vec![], Some(false)),
            (set("CustomNoUpgrade"), vec![gates("4.20", "other")], Some(true)),
            (set("CustomNoUpgrade"), vec![gates("4.20", "disabled")], Some(false)),
            (set("CustomNoUpgrade"), vec![gates("4.19", "other")], None),
            (custom("disabled"), vec![gates("4.20", "enabled")], Some(false)),
            (custom("enabled"), vec![], Some(true)),
        ];
        for (spec, status, expected) in cases {
            let object = json!({"spec": spec, "status": {"featureGates": status}});
            let feature_gate = serde_json::from_value(object.clone()).unwrap();
            assert_eq!(evaluate(Some(&feature_gate), Some("4.20"), "G").on, expected, "{object}");
        }
        assert_eq!(evaluate(None, Some("4.20"), "G").on, None);
    }
}
