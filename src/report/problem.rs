//! Why the job is not done: a fixed reason for programs, and sentences for a person.
//!
//! Messages hold no secret, and nothing that changes by itself, such as a time or a request id,
//! because a changed message is a write.

use std::fmt;

use crate::{NAME, text::message};

macro_rules! reasons {
    (may_pass: $($passing:ident),+; needs_a_person: $($lasting:ident),+; of_an_existing_object: $($found:ident),+;) => {
        /// The variant's name is the condition's reason, which is a stable interface.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Reason { $($passing,)+ $($lasting,)+ $($found,)+ }

        impl Reason {
            #[cfg(test)]
            const ALL: &[Self] = &[$(Self::$passing,)+ $(Self::$lasting,)+];
            #[cfg(test)]
            const OF_AN_EXISTING_OBJECT: &[Self] = &[$(Self::$found,)+];

            pub fn named(name: &str) -> Option<Self> {
                [$(Self::$passing,)+ $(Self::$lasting,)+ $(Self::$found,)+].into_iter().find(|reason| reason.to_string() == name)
            }

            pub fn needs_a_person(self) -> bool {
                matches!(self, $(Self::$lasting)|+)
            }
        }
    };
}

reasons! {
    may_pass:
        WaitingForPlatform, WaitingForCRD, APIServerUnavailable, ObjectTerminating, WriteFailed, StillWorking,
        CredentialsMissing, NoControlPlaneServers, ServerPortsNotFound, ControlPlaneIncomplete,
        CloudUnreachable, CloudTimeout, CloudError, CloudReplyInvalid, CloudRepliesDisagree;
    needs_a_person:
        NotLoggedIn, AccessDenied, ObjectMalformed, InfrastructureInvalid, UnsupportedAPIVersion, UnsupportedByRelease, WriteRejected,
        CloudsYAMLInvalid, CloudNotFound, CredentialsIncomplete, UnsupportedAuthType, LoginRefused,
        CABundleInvalid, CertificateUntrusted, ProxyInvalid, RedirectRefused, EndpointNotFound,
        CloudAccessDenied, CloudReplyTooLarge,
        AmbiguousNetwork, AmbiguousSubnet, NetworkContradicted, SubnetUnreadable,
        ExternalNetworkRequired, InvalidChoice, ServerWouldBeDeleted, ThumbprintRequired,
        ExternalControlPlane, CloudUnsupported, ProviderSpecInvalid, MachinesDisagree, IdentityOutdated;
    // These appear only on InfraClusterReady and InfraClusterVerified.
    of_an_existing_object:
        ObjectMissing, WaitingForProvider, ProviderFailed,
        WrongNetwork, WrongSubnet, WrongEndpoint, WrongReference, SpecDiffers, DangerousSpec, IdentityUnreadable, NotVerifying;
}

impl Reason {
    pub fn because(self, message: impl AsRef<str>) -> Problem {
        Problem { reason: self, message: message::line(message.as_ref(), 2000), choice: None }
    }

    /// `lead` lacks only the command with which an administrator settles it, and `flag` is that command's.
    pub fn settled_by(self, lead: impl Into<String>, flag: impl Into<String>) -> Problem {
        let (lead, flag) = (lead.into(), flag.into());
        let problem = self.because(format!("{lead} `{NAME} plan {flag} | oc create -f -`."));
        Problem { choice: Some(Box::new(OpenChoice { lead, flag })), ..problem }
    }

    /// Whether the credentials are at fault, so that the provider cannot use them either.
    pub fn is_about_credentials(self) -> bool {
        matches!(
            self,
            Self::CredentialsMissing
                | Self::CredentialsIncomplete
                | Self::CloudsYAMLInvalid
                | Self::CloudNotFound
                | Self::LoginRefused
                | Self::CABundleInvalid
        )
    }

    /// Whether the provider, which has the same credentials and CA, is locked out of the cloud.
    pub fn locks_the_provider_out(self) -> bool {
        self.is_about_credentials() || self == Self::CertificateUntrusted
    }

    pub fn is_a_tie(self) -> bool {
        matches!(self, Self::AmbiguousNetwork | Self::AmbiguousSubnet)
    }

    /// Whether the cloud gave no usable answer, which the next call may get.
    pub fn is_cloud_outage(self) -> bool {
        matches!(
            self,
            Self::CloudUnreachable | Self::CloudTimeout | Self::CloudError | Self::CloudReplyInvalid
        )
    }

    /// Whether it only leaves a value of the spec open, so that an administrator who has created
    /// the InfraCluster by hand has dealt with it.
    pub fn is_settled_by_an_existing_object(self) -> bool {
        matches!(
            self,
            Self::AmbiguousNetwork
                | Self::AmbiguousSubnet
                | Self::NetworkContradicted
                | Self::ExternalNetworkRequired
                | Self::NoControlPlaneServers
                | Self::ControlPlaneIncomplete
                | Self::ProviderSpecInvalid
                | Self::MachinesDisagree
        )
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}: {message}")]
pub struct Problem {
    pub reason: Reason,
    pub message: String,
    choice: Option<Box<OpenChoice>>,
}

/// A remedy whose command depends on whether the InfraCluster exists.
#[derive(Clone, Debug, PartialEq, Eq)]
struct OpenChoice {
    lead: String,
    flag: String,
}

impl Problem {
    /// Discovery's advice is to create the object. Where one exists, `repair` takes the same flag.
    pub fn about_an_existing_object(&self) -> Self {
        match self.choice.as_deref() {
            Some(OpenChoice { lead, flag }) => self.reason.because(format!("{lead} `{NAME} repair {flag}`.")),
            None => self.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_choice_is_made_with_plan_or_with_repair_and_the_clouds_words_stay() {
        let problem = Reason::AmbiguousNetwork.settled_by("Is it 'our plan --b'? Run", "--network ID");
        let told = |command| format!("Is it 'our plan --b'? Run `infracluster-controller {command}`.");
        assert_eq!(problem.message, told("plan --network ID | oc create -f -"));
        assert_eq!(problem.about_an_existing_object().message, told("repair --network ID"));
    }

    #[test]
    fn the_troubleshooting_page_explains_every_reason() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/troubleshooting.md");
        let page = std::fs::read_to_string(path).unwrap();
        let section =
            |heading: &str| page.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
        for reason in Reason::ALL {
            let heading =
                if reason.needs_a_person() { "Trouble that needs" } else { "Trouble that may pass" };
            assert!(section(heading).contains(&format!("`{reason}`")), "{reason}, {heading}");
        }
        for reason in Reason::OF_AN_EXISTING_OBJECT {
            assert!(section("An existing object").contains(&format!("`{reason}`")), "{reason}");
        }
    }
}
