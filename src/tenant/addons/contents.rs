//! What a manifest is, as far as that decides where it goes.

use std::sync::LazyLock;

use regex::RegexSet;
use serde_json::Value;

use crate::{api::core::SECRET, commands::manifests::Manifest};

/// A tool that runs an object only at the events which an annotation lists.
struct Hooks {
    annotation: &'static str,
    installing: &'static [&'static str],
    /// Those that no install or upgrade has.
    other: &'static [&'static str],
}

const HOOKS: [Hooks; 2] = [
    Hooks {
        annotation: "helm.sh/hook",
        installing: &["pre-install", "post-install", "crd-install"],
        other: &[
            "pre-delete",
            "post-delete",
            "pre-rollback",
            "post-rollback",
            "test",
            "test-success",
            "test-failure",
        ],
    },
    Hooks {
        annotation: "argocd.argoproj.io/hook",
        installing: &["PreSync", "Sync", "PostSync"],
        other: &["PreDelete", "PostDelete", "SyncFail"],
    },
];

/// A cluster fills in fields of these that can then never change. Cluster API's patch removes whatever the
/// manifest lacks, so it is refused.
const UNPATCHABLE: [(&str, &str); 3] = [("batch", "Job"), ("", "PersistentVolumeClaim"), ("", "Pod")];

#[expect(clippy::expect_used, reason = "the patterns are fixed, and tested")]
static SECRET_AS_TEXT: LazyLock<RegexSet> = LazyLock::new(|| {
    let patterns = [r#"(?-u)\bkind["']?\s*:\s*["']?Secret\b"#, r#"(?-u)\b(data|stringData)["']?\s*:"#];
    RegexSet::new(patterns).expect("valid patterns")
});

/// The event of a hook that its own tool would not run at an install.
pub fn foreign_hook(object: &Value) -> Option<&'static str> {
    HOOKS.iter().find_map(|hooks| {
        let events = object.pointer("/metadata/annotations")?.get(hooks.annotation)?.as_str()?;
        let is_listed =
            |event: &&str| events.split(',').any(|listed| listed.trim().eq_ignore_ascii_case(event));
        let runs_at_an_install = hooks.installing.iter().any(is_listed);
        hooks.other.iter().copied().find(is_listed).filter(|_| !runs_at_an_install)
    })
}

pub fn is_unpatchable(manifest: &Manifest) -> bool {
    UNPATCHABLE.contains(&(manifest.group(), &manifest.kind))
}

pub fn is_or_holds_a_secret(manifest: &Manifest, object: &Value) -> bool {
    (manifest.kind == SECRET.name && manifest.group().is_empty()) || holds_a_secret(object)
}

/// As a Template or a policy does, or a ConfigMap with a manifest in it. A reference to one has no data.
fn holds_a_secret(value: &Value) -> bool {
    match value {
        Value::Object(fields) => {
            let has_data = fields.contains_key("data") || fields.contains_key("stringData");
            let is_one = has_data && fields.get("kind").is_some_and(|kind| kind == SECRET.name);
            is_one || fields.values().any(holds_a_secret)
        }
        Value::Array(items) => items.iter().any(holds_a_secret),
        Value::String(text) => text.contains(SECRET.name) && SECRET_AS_TEXT.matches(text).matched_all(),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_hook_stays_only_if_an_install_or_nothing_but_an_upgrade_runs_it() {
        for (annotation, events, expected) in [
            ("helm.sh/hook", "pre-delete", Some("pre-delete")),
            ("helm.sh/hook", "post-upgrade, Post-Rollback", Some("post-rollback")),
            ("helm.sh/hook", "test-success", Some("test-success")),
            ("helm.sh/hook", "pre-install,pre-delete", None),
            ("helm.sh/hook", "pre-upgrade", None),
            ("helm.sh/hook-delete-policy", "test", None),
            ("argocd.argoproj.io/hook", "PostDelete", Some("PostDelete")),
            ("argocd.argoproj.io/hook", "PreSync", None),
        ] {
            let object = json!({"metadata": {"annotations": {annotation: events}}});
            assert_eq!(foreign_hook(&object), expected, "{events}");
        }
    }

    #[test]
    fn a_secret_is_found_at_any_depth_and_a_reference_is_none() {
        for (value, expected) in [
            (json!({"objects": [{"kind": "Secret", "stringData": {"a": "b"}}]}), true),
            (json!({"spec": {"policy": [{"definition": {"kind": "Secret", "data": {}}}]}}), true),
            (json!({"data": {"a.yaml": "kind: Secret\ndata:\n  a: Yg==\n"}}), true),
            (json!({"data": {"a.json": r#"{"kind":"Secret","stringData":{"a":"b"}}"#}}), true),
            (json!({"certificateRefs": [{"kind": "Secret", "name": "a"}]}), false),
            (json!({"data": {"a.yaml": "metadata:\n  name: a\nref:\n  kind: Secret\n"}}), false),
            (json!({"data": {"a.yaml": "kind: SecretStore\ndata: {}"}}), false),
        ] {
            assert_eq!(holds_a_secret(&value), expected, "{value}");
        }
    }
}
