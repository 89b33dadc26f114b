//! Whether these workers would be drained before their servers are deleted.
//!
//! `status`, the metric and every command that removes a worker ask [`obstacles`], and nothing else.

use std::fmt;

use jiff::Timestamp;
use serde_json::json;

use super::{
    api::Api,
    needs::{Need, Needs},
    opt_out::{OptOut, SkipRule},
    placeholder::{PLACEHOLDER, Standing},
    rights::{Right, Rights, Unchecked},
    set::Set,
    worker::{Match, NodeView, Worker},
};
use crate::{
    NAME,
    api::{
        NAMESPACE,
        cluster::{CONTROL_PLANE_LABEL, PAUSED},
    },
    k8s::Query,
    text::{message, shell},
};

/// What holds for every worker of the Cluster.
pub struct Facts<'a> {
    pub placeholder: Standing,
    pub rights: &'a Rights,
    pub needs: &'a Needs,
    pub skip_rules: &'a [SkipRule],
    pub now: Timestamp,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Obstacle {
    PlaceholderMissing,
    PlaceholderTerminating,
    PlaceholderUnlabelled,
    Unmet(Need),
    RightsLacking {
        account: String,
        missing: Vec<Right>,
    },
    TokenRefused(Query),
    RightsNotChecked(Unchecked),
    SetOptsOut {
        api: Api,
        set: String,
        setting: OptOut,
    },
    MachineOptsOut {
        api: Api,
        machine: String,
        setting: OptOut,
    },
    SkipRule {
        rule: String,
    },
    /// Cluster API will not find this Node, so it takes the worker for one that never joined.
    NodeUnmatched {
        api: Api,
        machine: String,
        node: String,
    },
    /// It will, but has not yet.
    NodeUnnoticed {
        api: Api,
        machine: String,
        node: String,
    },
}

/// Empty only if each of `workers`, and each worker that `sets` make, would be drained.
pub fn obstacles(facts: &Facts<'_>, sets: &[&Set], workers: &[&Worker]) -> Vec<Obstacle> {
    let mut found = Vec::from_iter(match facts.placeholder {
        Standing::InPlace => None,
        Standing::Missing => Some(Obstacle::PlaceholderMissing),
        Standing::Terminating => Some(Obstacle::PlaceholderTerminating),
        Standing::Unlabelled => Some(Obstacle::PlaceholderUnlabelled),
    });
    let unmet = facts.needs.holding_up_a_removal();
    found.extend(unmet.cloned().map(Obstacle::Unmet));
    found.extend(match facts.rights.clone() {
        Rights::Granted => None,
        // The need says why there is none.
        Rights::NotChecked(Unchecked::NoToken(_)) if unmet.is_some() => None,
        Rights::Lacking { account, missing } => Some(Obstacle::RightsLacking { account, missing }),
        Rights::TokenRefused(secret) => Some(Obstacle::TokenRefused(secret)),
        Rights::NotChecked(why) => Some(Obstacle::RightsNotChecked(why)),
    });
    for set in sets {
        found.extend(set.opt_outs.iter().map(|&setting| Obstacle::SetOptsOut {
            api: set.api,
            set: set.name.clone(),
            setting,
        }));
    }
    for worker in workers {
        found.extend(of_one(worker, sets, facts.now));
    }
    let applies = |rule: &&SkipRule| workers.iter().any(|worker| rule.applies_to(&worker.machine.labels));
    found.extend(
        facts.skip_rules.iter().filter(applies).map(|rule| Obstacle::SkipRule { rule: rule.name.clone() }),
    );
    found
}

fn of_one(worker: &Worker, sets: &[&Set], now: Timestamp) -> Vec<Obstacle> {
    let (machine, api) = (&worker.machine, worker.machine.api);
    // What a Machine has from its set is told of the set, and must be removed there.
    let is_inherited = |setting: &OptOut| {
        sets.iter().any(|set| machine.set.as_ref() == Some(&set.name) && set.opt_outs.contains(setting))
    };
    let has_pods_to_lose = !matches!(worker.node, NodeView::Absent);
    let own = machine.opt_outs.iter().filter(|setting| has_pods_to_lose && !is_inherited(setting));
    let mut found: Vec<_> = own
        .map(|&setting| Obstacle::MachineOptsOut { api, machine: machine.name.clone(), setting })
        .collect();
    if let Some((node, matching)) = worker.unknown_node(now) {
        let (machine, node) = (machine.name.clone(), node.name.clone());
        found.push(match matching {
            Match::Pending => Obstacle::NodeUnnoticed { api, machine, node },
            Match::NoProviderId | Match::OtherProviderId => Obstacle::NodeUnmatched { api, machine, node },
        });
    }
    found
}

impl Obstacle {
    /// Whether it lasts, and yet lets other workers be drained.
    pub fn is_of_some_workers(&self) -> bool {
        matches!(
            self,
            Self::SetOptsOut { .. }
                | Self::MachineOptsOut { .. }
                | Self::SkipRule { .. }
                | Self::NodeUnmatched { .. }
        )
    }

    /// Whether a command waits for it, in place of stopping.
    pub fn may_pass(&self) -> bool {
        match self {
            Self::PlaceholderMissing
            | Self::PlaceholderTerminating
            | Self::Unmet(_)
            | Self::TokenRefused(_)
            | Self::NodeUnnoticed { .. } => true,
            Self::RightsNotChecked(Unchecked::NoAnswer(error)) => error.code() != Some(403),
            Self::PlaceholderUnlabelled
            | Self::RightsLacking { .. }
            | Self::RightsNotChecked(_)
            | Self::SetOptsOut { .. }
            | Self::MachineOptsOut { .. }
            | Self::SkipRule { .. }
            | Self::NodeUnmatched { .. } => false,
        }
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LOSS: &str = "A worker that is removed now would lose its server under its running Pods";
        const EARLY: &str = "with which a server is deleted before the drain is complete. To remove it, run";
        let patch = |api: &Api, plural, name: &str, patch: serde_json::Value| {
            format!("{} --type=merge -p {}", api.oc("patch", plural, name), shell::quote(&patch.to_string()))
        };
        match self {
            Self::PlaceholderMissing => write!(
                f,
                "{LOSS}, because the Machine {PLACEHOLDER} does not exist. The manager creates it, so install, upgrade or \
                 resume the manager. It overlooks only Machines whose set is paused or gone."
            ),
            Self::PlaceholderTerminating => write!(
                f,
                "{LOSS}, because the Machine {PLACEHOLDER} is being deleted. The manager creates it again once it is gone. \
                 If it stays, run `oc -n {NAMESPACE} annotate machines.cluster.x-k8s.io {PLACEHOLDER} {PAUSED}-`."
            ),
            Self::PlaceholderUnlabelled => write!(
                f,
                "{LOSS}, because the Machine {PLACEHOLDER} has lost its label {CONTROL_PLANE_LABEL}. Run \
                 `oc -n {NAMESPACE} label machines.cluster.x-k8s.io {PLACEHOLDER} {CONTROL_PLANE_LABEL}=`."
            ),
            Self::Unmet(need) => write!(f, "No worker can be drained: {need}"),
            Self::RightsLacking { account, missing } => write!(
                f,
                "No worker can be drained, because Cluster API's account {account} may not {}. The ClusterRole \
                 {NAME}-drain grants what OpenShift does not, so run `{NAME} install`, or apply this release's manifests.",
                message::list(missing)
            ),
            Self::TokenRefused(secret) => write!(
                f,
                "No worker can be drained, because the API server refuses the token in {secret}. cluster-capi-operator \
                 renews it, so read its log."
            ),
            Self::RightsNotChecked(why) => write!(f, "The drain was not checked: {why}"),
            Self::SetOptsOut { api, set, setting } => write!(
                f,
                "MachineSet {set} gives its Machines {setting}, {EARLY} `{}`. If its source has it too, remove it there.",
                patch(api, "machinesets", set, json!({"spec": {"template": setting.removal()}}))
            ),
            Self::MachineOptsOut { api, machine, setting } => {
                write!(
                    f,
                    "Machine {machine} has {setting}, {EARLY} `{}`.",
                    patch(api, "machines", machine, setting.removal())
                )
            }
            Self::SkipRule { rule } => write!(
                f,
                "MachineDrainRule {rule} has the behavior Skip, so the Pods that it selects still run when their server \
                 is deleted. Change it with `oc -n {NAMESPACE} edit machinedrainrules {}`.",
                shell::quote(rule)
            ),
            Self::NodeUnmatched { api, machine, node } => write!(
                f,
                "Machine {machine} and its Node {node} do not match by their providerIDs, so {api} would not drain \
                 that Node. Before that worker is removed, run `oc adm drain {0} --ignore-daemonsets \
                 --delete-emptydir-data && oc delete node {0}`.",
                shell::quote(node)
            ),
            Self::NodeUnnoticed { api, machine, node } => {
                write!(
                    f,
                    "Machine {machine} has the Node {node}, which {api} has not noticed yet, and would not drain."
                )
            }
        }
    }
}
