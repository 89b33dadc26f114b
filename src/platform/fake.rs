//! A platform whose cloud is a variable of the test's thread, for the controller's tests.

use std::{cell::RefCell, time::Duration};

use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{Compare, Inputs, Needs, Platform, Render, SecretName, comparison::Dependency};
use crate::{
    api::{NAMESPACE, openstack::OPENSTACK_CLUSTER},
    report::{
        diagnostics::Diagnostics,
        problem::{Problem, Reason},
    },
};

pub const CREDENTIALS: SecretName = SecretName { namespace: NAMESPACE, name: "credentials" };

const DEPENDENCIES: &[Dependency] = &[Dependency::exact("user", "the login")];

pub static PLATFORM: Platform = Platform {
    externally_managed: false,
    compare: Compare::Fields(DEPENDENCIES),
    ..Platform::external(
        "Fake",
        "fake-controller-manager",
        &OPENSTACK_CLUSTER,
        Needs { secrets: &[CREDENTIALS], ..Needs::NOTHING },
        Render::AsksTheCloud(|inputs, _, diagnostics| Box::pin(spec(inputs, diagnostics))),
    )
};

#[derive(Default)]
pub struct Cloud {
    pub latency: Duration,
    pub is_down: bool,
    pub logins: Vec<Instant>,
}

thread_local! {
    pub static CLOUD: RefCell<Cloud> = RefCell::default();
}

/// The spec shows which inputs it was made from. The user "wrong" cannot log in.
async fn spec(inputs: &Inputs, diagnostics: &mut Diagnostics) -> Result<Value, Problem> {
    let user = String::from_utf8_lossy(inputs.credentials(CREDENTIALS)?.value("user")?);
    CLOUD.with_borrow_mut(|cloud| cloud.logins.push(Instant::now()));
    sleep(CLOUD.with_borrow(|cloud| cloud.latency)).await;
    if CLOUD.with_borrow(|cloud| cloud.is_down) {
        return Err(Reason::CloudError.because("The cloud is down."));
    } else if user == "wrong" {
        return Err(Reason::LoginRefused.because("The user is wrong."));
    }
    Ok(json!({"controlPlaneEndpoint": inputs.endpoint(diagnostics)?, "user": user}))
}
