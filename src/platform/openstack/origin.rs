//! Where the credentials in use come from, so that a message names what a person must change.

use std::fmt;

use super::{CREDENTIALS, MACHINE_API_CREDENTIALS, ROOT_CREDENTIALS};
use crate::platform::Inputs;

#[derive(Clone, Debug)]
pub enum Origin {
    /// The cloud credential operator fills this Secret from the root one, and undoes any edit.
    Copy(String),
    Secret(String),
    /// An administrator's own, which CAPO never sees.
    File(String),
}

impl Origin {
    pub fn of(inputs: &Inputs) -> Self {
        let Some(identity) = &inputs.identity else { return Self::Copy(CREDENTIALS.to_string()) };
        let name = identity.origin.to_string();
        if identity.is_file() {
            Self::File(name)
        } else if [CREDENTIALS.into(), MACHINE_API_CREDENTIALS.into()].contains(&identity.origin) {
            Self::Copy(name)
        } else {
            Self::Secret(name)
        }
    }

    /// The clouds.yaml that was read.
    pub fn file(&self) -> String {
        match self {
            Self::Copy(secret) | Self::Secret(secret) => format!("clouds.yaml in {secret}"),
            Self::File(path) => path.clone(),
        }
    }

    /// The clouds.yaml in which a change lasts. It ends a sentence.
    pub fn editable(&self) -> String {
        match self {
            Self::Copy(copy) => format!("clouds.yaml in {ROOT_CREDENTIALS}, of which {copy} is a copy"),
            Self::Secret(_) | Self::File(_) => self.file(),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Copy(name) | Self::Secret(name) | Self::File(name)) = self;
        f.write_str(name)
    }
}
