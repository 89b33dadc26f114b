//! The controller with no server: `decisions` has tables on a passed-in clock, `scenarios` runs the whole
//! loop on a paused one, and `simulation` does so with seeded faults.

mod decisions;
mod scenarios;
mod simulation;
mod watching;

use std::{cell::Cell, convert::Infallible, pin::Pin, time::Duration};

use jiff::Timestamp;
use k8s_openapi::ByteString;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use super::{Now, Reconciler};
use crate::{
    cluster::{eligibility::PAUSE_ANNOTATION, world::Settings},
    k8s::fake::{Fault, Server, Verb},
    platform::{
        self,
        fake::{CLOUD, Cloud},
    },
};

const NAME: &str = "lab";
const WELL: &str = "True/AsExpected False/AsExpected False/AsExpected";
const VSPHERE_SOURCE: &str = "capv-manager-bootstrap-credentials";
const VSPHERE_COPY: &str = "infracluster-controller-vsphere";

thread_local!(static BEGAN: Cell<Instant> = Cell::new(Instant::now()));

/// The wall clock follows the paused one, so that a slow machine changes nothing.
fn now() -> Now {
    let new_year: Timestamp = "2026-01-01T00:00:00Z".parse().unwrap();
    Now { instant: Instant::now(), wall: new_year + BEGAN.get().elapsed() }
}

fn seconds(n: u64) -> Duration {
    Duration::from_secs(n)
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum On {
    /// Asks a cloud, and has no companion.
    Cloud,
    /// Has a Secret to keep in step, and an InfraCluster to mark.
    VSphere,
}

/// A cluster on which everything is ready for the manager, and the manager.
struct Site {
    on: On,
    server: Server,
    verify_interval: Option<Duration>,
    manager: Option<Pin<Box<dyn Future<Output = Infallible>>>>,
}

impl Site {
    fn new(on: On) -> Self {
        // For the jitter.
        fastrand::seed(0);
        BEGAN.set(Instant::now());
        CLOUD.set(Cloud { latency: Duration::from_millis(500), ..Cloud::default() });
        let site = Self { on, server: Server::new(), manager: None, verify_interval: None };
        let platform = if on == On::Cloud { "Fake" } else { "VSphere" };
        site.server.put(
            "infrastructures",
            "cluster",
            &json!({
                "spec": {"platformSpec": {"vsphere": {"vcenters": [{"server": "vc"}]}}},
                "status": {"infrastructureName": NAME, "platformStatus": {"type": platform}},
            }),
        );
        site.server.put(
            "configmaps",
            "cloud-provider-config",
            &json!({"data": {"config": "global: {insecureFlag: true}"}}),
        );
        site.set_host("first");
        site.set_user("first");
        site.set_gate(true);
        site.set_paused(false);
        for name in
            [format!("{}.infrastructure.cluster.x-k8s.io", site.infra()), "clusters.cluster.x-k8s.io".into()]
        {
            site.server.put(
                "customresourcedefinitions",
                &name,
                &json!({
                    "spec": {"versions": [{"name": "v1beta1", "served": true, "storage": true}]},
                    "status": {"conditions": [{"type": "Established", "status": "True"}]},
                }),
            );
        }
        site
    }

    /// With both objects created and nothing left to do.
    async fn running(on: On) -> Self {
        let mut site = Self::new(on);
        site.run(seconds(60)).await;
        assert_eq!(site.conditions(), WELL);
        site
    }

    fn settings() -> Settings {
        let platforms = [&[&platform::fake::PLATFORM], platform::ALL].concat();
        Settings {
            platforms,
            release_version: Some("4.20".into()),
            mark_control_plane_initialized: false,
            verify_interval: None,
        }
    }

    /// Lets time pass, and starts a manager if none runs.
    async fn run(&mut self, duration: Duration) {
        let settings = Settings { verify_interval: self.verify_interval, ..Self::settings() };
        let start = || Box::pin(Reconciler::new(self.server.kube(), settings, now).run(|_| {})) as _;
        let Err(_) = timeout(duration, self.manager.get_or_insert_with(start)).await;
    }

    fn crash(&mut self) {
        self.manager = None;
    }

    fn infra(&self) -> &'static str {
        if self.on == On::Cloud { "openstackclusters" } else { "vsphereclusters" }
    }

    fn set_host(&self, host: &str) {
        let status = json!({"apiServerInternalURI": format!("https://{host}")});
        self.server.put("infrastructures", "cluster", &json!({"status": status}));
    }

    fn set_user(&self, user: &str) {
        let user = ByteString(user.into());
        match self.on {
            On::Cloud => self.server.put("secrets", "credentials", &json!({"data": {"user": user}})),
            On::VSphere => self.server.put(
                "secrets",
                VSPHERE_SOURCE,
                &json!({"data": {"vc.username": user, "vc.password": user}}),
            ),
        };
    }

    fn set_gate(&self, on: bool) {
        let spec = json!({"featureSet": if on { "TechPreviewNoUpgrade" } else { "" }});
        self.server.put("featuregates", "cluster", &json!({"spec": spec}));
    }

    fn set_paused(&self, paused: bool) {
        let metadata = json!({"annotations": {PAUSE_ANNOTATION: paused.to_string()}});
        self.server.put("clusteroperators", "cluster-api", &json!({"metadata": metadata}));
    }

    fn set_conditions(&self, conditions: &Value) {
        self.server.put("clusteroperators", "cluster-api", &json!({"status": {"conditions": conditions}}));
    }

    fn start_deleting(&self, plural: &str) {
        self.server.put(plural, NAME, &json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}));
    }

    /// From now on, every such call meets `fault`.
    fn fail(&self, verb: Verb, plural: &'static str, fault: Fault) {
        self.server.inject(move |call| (call.verb == verb && call.plural == plural).then_some(fault));
    }

    fn heal(&self) {
        self.server.inject(|_| None);
    }

    fn has(&self, plural: &str) -> bool {
        self.server.get(plural, NAME).is_some()
    }

    fn stored_conditions(&self) -> Vec<Value> {
        let operator = self.server.get("clusteroperators", "cluster-api").unwrap();
        operator["status"]["conditions"].as_array().cloned().unwrap_or_default()
    }

    /// Available, Progressing and Degraded, each as "status/reason".
    fn conditions(&self) -> String {
        self.stored_conditions().iter().take(3).map(brief).collect::<Vec<_>>().join(" ")
    }

    /// The status and reason of the condition whose type ends so.
    fn condition(&self, kind: &str) -> String {
        let stored = self.stored_conditions();
        stored
            .iter()
            .find(|condition| condition["type"] == format!("InfraCluster{kind}"))
            .map(brief)
            .unwrap_or_default()
    }

    /// How many Events have that reason.
    fn events(&self, reason: &str) -> usize {
        self.server
            .calls()
            .iter()
            .filter(|call| call.plural == "events" && call.body["reason"] == reason)
            .count()
    }

    fn writes(&self) -> usize {
        self.server.calls().iter().filter(|call| matches!(call.verb, Verb::Create | Verb::Patch)).count()
    }
}

fn brief(condition: &Value) -> String {
    format!("{}/{}", condition["status"].as_str().unwrap(), condition["reason"].as_str().unwrap())
}

fn logins() -> Vec<Instant> {
    CLOUD.with_borrow(|cloud| cloud.logins.clone())
}

fn set_cloud_down(is_down: bool) {
    CLOUD.with_borrow_mut(|cloud| cloud.is_down = is_down);
}
