//! The two APIs that make workers.

use std::fmt;

use serde::Serialize;

use crate::{
    api::{self, cluster, machine, workers::Head},
    text::shell,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub enum Api {
    #[serde(rename = "MachineAPI")]
    Machine,
    #[default]
    #[serde(rename = "ClusterAPI")]
    Cluster,
}

/// Who acts on a Machine API object that OpenShift mirrors in Cluster API.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Authority {
    Itself,
    Migrating,
    ItsTwin,
}

impl Api {
    pub fn of(metadata: &Head) -> Self {
        if metadata.namespace.as_deref() == Some(machine::NAMESPACE) { Self::Machine } else { Self::Cluster }
    }

    pub fn namespace(self) -> &'static str {
        match self {
            Self::Machine => machine::NAMESPACE,
            Self::Cluster => api::NAMESPACE,
        }
    }

    /// A set that scales down deletes the Machines with this annotation first.
    pub fn delete_mark(self) -> &'static str {
        match self {
            Self::Machine => "machine.openshift.io/delete-machine",
            Self::Cluster => cluster::DELETE_FIRST,
        }
    }

    /// The start of a command. It names the group, since the two APIs have kinds of the same names.
    pub fn oc(self, verb: &str, plural: &str, name: &str) -> String {
        let group = match self {
            Self::Machine => machine::MACHINE.group,
            Self::Cluster => cluster::MACHINE.kind.group,
        };
        format!("oc -n {} {verb} {plural}.{group} {}", self.namespace(), shell::quote(name))
    }
}

impl Authority {
    pub fn named(authoritative_api: &str) -> Self {
        match authoritative_api {
            "ClusterAPI" => Self::ItsTwin,
            "Migrating" => Self::Migrating,
            _ => Self::Itself,
        }
    }
}

impl fmt::Display for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Machine => "the Machine API",
            Self::Cluster => "Cluster API",
        })
    }
}
