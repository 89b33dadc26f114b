//! The Machine API's providerSpec. No schema checks it, so every read names the field that fails.

use std::{collections::BTreeSet, fmt};

use serde_json::Value;

use crate::{
    report::{
        diagnostics::Diagnostics,
        problem::{Problem, Reason},
    },
    text::message,
};

#[derive(Clone, Debug, Hash)]
pub struct ProviderSpec {
    pub source: SpecHolder,
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub enum SpecHolder {
    /// The active one. It says what the Machines are to become, so it outranks them.
    ControlPlaneMachineSet,
    Machine(String),
}

impl fmt::Display for SpecHolder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ControlPlaneMachineSet => f.write_str("ControlPlaneMachineSet cluster"),
            Self::Machine(name) => write!(f, "Machine {name}"),
        }
    }
}

/// The spec that the ControlPlaneMachineSet gives, or else the one that all usable Machines give.
pub fn agreed(
    all: &[ProviderSpec],
    diagnostics: &mut Diagnostics,
    render: impl Fn(&ProviderSpec, &mut Diagnostics) -> Result<Value, Problem>,
) -> Result<Value, Problem> {
    let quietly = |machine| render(machine, &mut Diagnostics::default());
    let can_lead = |machine| is_the_set(machine) || quietly(machine).is_ok();
    let leader = all.iter().find(|&machine| can_lead(machine)).or(all.first()).ok_or_else(none)?;
    let spec = render(leader, diagnostics)?;
    for other in all.iter().filter(|other| other.source != leader.source) {
        match quietly(other) {
            Ok(theirs) if theirs == spec => {}
            Ok(theirs) => {
                let difference = format!(
                    "{} and {} give different values for {}.",
                    leader.source,
                    other.source,
                    differences(&spec, &theirs)
                );
                if !is_the_set(leader) {
                    return Err(disagreement(&difference));
                }
                diagnostics.warn(format!("{difference} The first is used."));
            }
            Err(_) if is_the_set(leader) => {}
            Err(problem) => diagnostics.warn(format!("{} is ignored. {}", other.source, problem.message)),
        }
    }
    Ok(spec)
}

fn is_the_set(spec: &ProviderSpec) -> bool {
    spec.source == SpecHolder::ControlPlaneMachineSet
}

/// `region ("a" or "b")` for each top-level field that differs.
fn differences(ours: &Value, theirs: &Value) -> String {
    let objects = [ours, theirs].into_iter().filter_map(Value::as_object);
    let fields: BTreeSet<_> = objects.flat_map(|object| object.keys()).collect();
    message::list(fields.into_iter().filter_map(|field| {
        let [ours, theirs] = [ours, theirs].map(|spec| spec.get(field).unwrap_or(&Value::Null));
        (ours != theirs).then(|| format!("{field} ({ours} or {theirs})"))
    }))
}

pub fn disagreement(difference: &str) -> Problem {
    Reason::MachinesDisagree
        .because(format!("{difference} Make them agree, or create the InfraCluster yourself."))
}

pub fn none() -> Problem {
    Reason::NoControlPlaneServers.because(
        "There is no active ControlPlaneMachineSet and no control-plane Machine to take a providerSpec from. If \
         this cluster has no Machines, create the InfraCluster yourself.",
    )
}

impl ProviderSpec {
    /// `path` is keys and list positions, with dots. An empty string counts as none.
    pub fn optional(&self, path: &str) -> Result<Option<&str>, Problem> {
        match self.at(path)? {
            Value::Null => Ok(None),
            Value::String(text) => Ok(Some(text.trim()).filter(|text| !text.is_empty())),
            _ => Err(self.invalid(path, "is not a string")),
        }
    }

    pub fn required(&self, path: &str) -> Result<&str, Problem> {
        self.optional(path)?.ok_or_else(|| self.invalid(path, "is missing"))
    }

    /// [`Self::required`], with its evidence.
    pub fn take(&self, path: &str, diagnostics: &mut Diagnostics) -> Result<String, Problem> {
        let value = self.required(path)?;
        diagnostics.evidence(format!("{path} {value}: the providerSpec of {}", self.source));
        Ok(value.into())
    }

    /// A value from Infrastructure's platformStatus, or else that field.
    pub fn status_or(
        &self,
        status: &str,
        path: &str,
        diagnostics: &mut Diagnostics,
    ) -> Result<String, Problem> {
        if status.is_empty() {
            return self.take(path, diagnostics);
        }
        diagnostics.evidence(format!("{path} {status}: Infrastructure's platformStatus"));
        Ok(status.into())
    }

    pub fn count(&self, path: &str) -> Result<usize, Problem> {
        match self.at(path)? {
            Value::Null => Ok(0),
            Value::Array(items) => Ok(items.len()),
            _ => Err(self.invalid(path, "is not a list")),
        }
    }

    pub fn invalid(&self, path: &str, fault: &str) -> Problem {
        Reason::ProviderSpecInvalid.because(format!(
            "In the providerSpec of {}, {path} {fault}. Correct it, or create the InfraCluster yourself.",
            self.source
        ))
    }

    fn at(&self, path: &str) -> Result<&Value, Problem> {
        path.split('.').try_fold(&self.value, |value, step| {
            let inner = match (value, step.parse::<usize>()) {
                (Value::Null, _) => None,
                (Value::Array(items), Ok(position)) => items.get(position),
                (Value::Object(fields), Err(_)) => fields.get(step),
                _ => return Err(self.invalid(path, "is inside a value of the wrong type")),
            };
            Ok(inner.unwrap_or(&Value::Null))
        })
    }
}
