//! What a repair must change: `assess`, rendered.

use serde_json::{Map, Value};

use crate::{
    cluster::assess::{Assessment, Coverage, Remedy},
    platform::Comparison,
    report::problem::Problem,
};

pub struct Fix {
    /// A sentence for each fault that it removes.
    pub causes: Vec<String>,
    /// The right spec, if the InfraCluster must be replaced.
    pub replacement: Option<Value>,
    /// The right values of the Cluster's spec, which may be changed in place.
    pub cluster_fields: Map<String, Value>,
}

/// `None` if nothing is wrong. An error if no step would help, or the right one is not known.
pub fn of(
    assessment: &Assessment,
    compared: &Result<Comparison, Problem>,
) -> Result<Option<Fix>, Vec<Problem>> {
    let all_faults = || assessment.faults.iter().map(|fault| fault.problem.clone());
    let mut fix = Fix { causes: Vec::new(), replacement: None, cluster_fields: Map::new() };
    for fault in &assessment.faults {
        match &fault.remedy {
            Remedy::InTheMessage => continue,
            Remedy::EditTheCluster { path, value } => {
                fix.cluster_fields.insert((*path).into(), value.clone());
            }
            Remedy::Replace { .. } => match compared.as_ref().and_then(Comparison::replacement) {
                Ok(spec) => fix.replacement = Some(spec.clone()),
                Err(problem) => {
                    return Err(all_faults().chain([problem.about_an_existing_object()]).collect());
                }
            },
        }
        fix.causes.push(fault.problem.message.clone());
    }
    if !fix.causes.is_empty() {
        return Ok(Some(fix));
    }
    let mut problems: Vec<_> = all_faults().collect();
    if let Coverage::Incomplete(problem) = &assessment.coverage
        && !problems.contains(problem)
    {
        problems.push(problem.clone());
    }
    if problems.is_empty() { Ok(None) } else { Err(problems) }
}
