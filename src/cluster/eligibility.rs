//! Whether this cluster is ours to act on: its platform, its feature gate and the pause.

use std::time::Duration;

use super::{
    gate::{self, GateState, GateStatus},
    world::{Config, Role, World},
};
use crate::{
    api::{
        self, Metadata,
        config::{ClusterOperator, Infrastructure},
        release::Release,
    },
    platform::Platform,
    report::problem::{Problem, Reason},
    text::message,
};

/// On the ClusterOperator, with any value but "false".
pub const PAUSE_ANNOTATION: &str = "infracluster.openshift.io/paused";

/// Only `Eligible` allows a create.
pub enum Eligibility<'a> {
    Unreadable,
    Waiting(Problem),
    NotServed(String),
    GateOff(String),
    /// It is, but another replica acts.
    Standby,
    Eligible(Context<'a>),
}

pub struct Context<'a> {
    pub platform: &'static Platform,
    pub infrastructure: &'a Infrastructure,
    pub release: Option<Release>,
    pub role: Role,
    pub is_paused: bool,
    pub mark_control_plane_initialized: bool,
    pub verify_interval: Option<Duration>,
}

pub fn of(world: &World) -> Eligibility<'_> {
    let (Ok(config), Ok(operator)) = (&world.config, &world.operator) else { return Eligibility::Unreadable };
    let Some(infrastructure) = &config.infrastructure else {
        return Eligibility::Waiting(waiting("Infrastructure cluster does not exist"));
    };
    let name = &infrastructure.status.platform_status.r#type;
    if name.is_empty() {
        return Eligibility::Waiting(waiting("Infrastructure cluster has no status.platformStatus.type"));
    }
    let Some(platform) = platform(world) else {
        let served = message::list(world.settings.platforms.iter().map(|platform| platform.name));
        return Eligibility::NotServed(format!(
            "The platform is {name}, and only these are served: {served}"
        ));
    };
    let eligible = |is_paused| {
        Eligibility::Eligible(Context {
            platform,
            infrastructure,
            release: config.release_version.as_deref().and_then(Release::of),
            role: world.role,
            is_paused,
            mark_control_plane_initialized: world.settings.mark_control_plane_initialized,
            verify_interval: world.settings.verify_interval,
        })
    };
    let GateStatus { state, why } = gate(config, platform);
    match (world.role, state, operator) {
        (Role::DryRun | Role::ReadOnly, ..) => eligible(false),
        (_, GateState::Unknown, _) => Eligibility::Waiting(waiting(&why)),
        (_, GateState::Off, _) => Eligibility::GateOff(format!("The feature gate is off: {why}")),
        (_, GateState::On, None) => {
            Eligibility::Waiting(waiting("ClusterOperator cluster-api does not exist"))
        }
        (Role::Standby, GateState::On, Some(_)) => Eligibility::Standby,
        (Role::Leader, GateState::On, Some(operator)) => eligible(is_paused(operator)),
    }
}

impl<'a> Context<'a> {
    /// The name of both objects.
    pub fn name(&self) -> Result<&'a str, Problem> {
        let name = self.infrastructure.status.infrastructure_name.as_str();
        if name.is_empty() {
            return Err(waiting("Infrastructure cluster has no status.infrastructureName"));
        }
        // It goes into URLs and selectors, and becomes a label value.
        if !api::is_short_name(name) {
            return Err(Reason::InfrastructureInvalid.because(format!(
                "The status.infrastructureName {name:?} of Infrastructure cluster cannot name an object. Correct it."
            )));
        }
        Ok(name)
    }
}

/// `None` if the configuration could not be read.
pub fn gate_state(world: &World) -> Option<GateState> {
    let config = world.config.as_ref().ok()?;
    Some(platform(world).map_or(GateState::Unknown, |platform| gate(config, platform).state))
}

pub fn gate(config: &Config, platform: &Platform) -> GateStatus {
    gate::evaluate(config.feature_gate.as_ref(), config.release_version.as_deref(), &platform.feature_gate())
}

pub fn is_paused(operator: &ClusterOperator) -> bool {
    let value = operator.metadata.annotation(PAUSE_ANNOTATION);
    value.is_some_and(|value| !value.eq_ignore_ascii_case("false"))
}

fn platform(world: &World) -> Option<&'static Platform> {
    let infrastructure = world.config.as_ref().ok()?.infrastructure.as_ref()?;
    let name = &infrastructure.status.platform_status.r#type;
    world.settings.platforms.iter().copied().find(|platform| platform.name == name)
}

fn waiting(what: &str) -> Problem {
    Reason::WaitingForPlatform.because(format!("Waiting for the platform: {what}."))
}
