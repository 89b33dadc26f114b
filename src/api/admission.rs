//! admissionregistration.k8s.io

use super::{Kind, Object, Unused};

const GROUP: &str = "admissionregistration.k8s.io";
pub const POLICY: Kind = Kind::new(GROUP, "v1", "ValidatingAdmissionPolicy", "validatingadmissionpolicies");
pub const BINDING: Kind =
    Kind::new(GROUP, "v1", "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings");

pub type Policy = Object<PolicySpec, Unused>;
pub type Binding = Object<BindingSpec, Unused>;

lenient! {
    pub struct PolicySpec {
        pub match_constraints: MatchResources,
    }

    pub struct MatchResources {
        pub resource_rules: Vec<Rule>,
    }

    pub struct Rule {
        pub operations: Vec<String>,
        pub resources: Vec<String>,
    }

    pub struct BindingSpec {
        pub policy_name: String,
        pub validation_actions: Vec<String>,
    }
}
