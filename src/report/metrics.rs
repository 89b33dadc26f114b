//! Every metric, in one place. Names are a stable interface, and no label holds free text.
//!
//! The process metrics come with the default registry.

use std::sync::LazyLock;

use prometheus::{HistogramVec, IntCounterVec, IntGaugeVec, Opts, core::Collector};

macro_rules! metrics {
    ($($id:ident: $kind:ident = $name:literal $labels:tt $help:literal;)+) => {
        $(pub static $id: LazyLock<$kind> =
            LazyLock::new(|| register($kind::new(Opts::new($name, $help).into(), &$labels)));)+

        #[cfg(test)]
        fn register_all() -> Vec<&'static str> {
            vec![$({ LazyLock::force(&$id); $name }),+]
        }
    };
}

metrics! {
    RECONCILES: IntCounterVec = "controller_runtime_reconcile_total" ["controller", "result"]
        "Reconciles, by result.";
    RECONCILE_ERRORS: IntCounterVec = "controller_runtime_reconcile_errors_total" ["controller"]
        "Reconciles that found a problem or an error.";
    RECONCILE_SECONDS: HistogramVec = "controller_runtime_reconcile_time_seconds" ["controller"]
        "Duration of a reconcile, without cloud calls.";
    ACTIVE_WORKERS: IntGaugeVec = "controller_runtime_active_workers" ["controller"]
        "Reconciles now running.";
    MAX_WORKERS: IntGaugeVec = "controller_runtime_max_concurrent_reconciles" ["controller"]
        "Reconciles that can run at once.";
    LEADER: IntGaugeVec = "leader_election_master_status" ["name"]
        "1 while this replica holds the Lease.";
    API_REQUESTS: IntCounterVec = "rest_client_requests_total" ["code", "method", "host"]
        "Requests to the API server.";
    BUILD: IntGaugeVec = "infracluster_build_info" ["version"]
        "Always 1.";
    STATE: IntGaugeVec = "infracluster_state" ["state"]
        "1 for the state that this replica is in.";
    GATE: IntGaugeVec = "infracluster_feature_gate_enabled" []
        "1 while the feature gate is on. Absent until the gate has been read.";
    PROBLEM: IntGaugeVec = "infracluster_problem" ["reason"]
        "1 for each reason that holds the job up.";
    OBJECT_EXISTS: IntGaugeVec = "infracluster_object_exists" ["kind"]
        "1 while the object exists and is not being deleted. Leader only.";
    CONDITION: IntGaugeVec = "infracluster_condition" ["type", "status", "reason"]
        "1 for the present state of InfraClusterReady and of InfraClusterVerified. Leader only.";
    REPLICAS: IntGaugeVec = "infracluster_machineset_replicas" ["machineset"]
        "Workers that a Cluster API MachineSet should have. Leader only.";
    READY_REPLICAS: IntGaugeVec = "infracluster_machineset_ready_replicas" ["machineset"]
        "Workers of a Cluster API MachineSet whose Node is Ready. Leader only.";
    CONTROLLER_UP: IntGaugeVec = "infracluster_provider_up" ["deployment"]
        "1 while Cluster API, or the platform's provider, has a pod that is ready. Leader only.";
    DRAIN: IntGaugeVec = "infracluster_drain_enabled" []
        "1 while Cluster API would drain a worker before deleting it. Absent without workers. Leader only.";
    CREATED: IntCounterVec = "infracluster_objects_created_total" ["kind"]
        "Objects that this process created.";
    // Not `service`: Prometheus gives each target a label of that name.
    CLOUD_REQUESTS: IntCounterVec = "infracluster_cloud_requests_total" ["cloud_service", "code"]
        "Requests to the cloud.";
    CLOUD_SECONDS: HistogramVec = "infracluster_cloud_request_duration_seconds" ["cloud_service"]
        "Duration of requests to the cloud.";
}

/// The `code` label of a request that got no answer, as client-go spells it.
pub const NO_ANSWER: &str = "<error>";

#[expect(clippy::expect_used, reason = "the input is the table above, and a test registers all of it")]
fn register<M: Collector + Clone + 'static>(metric: prometheus::Result<M>) -> M {
    let metric = metric.expect("a valid metric");
    prometheus::register(Box::new(metric.clone())).expect("a unique metric");
    metric
}

/// Everything, in Prometheus's text format.
pub fn render() -> prometheus::Result<String> {
    prometheus::TextEncoder::new().encode_to_string(&prometheus::gather())
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_metric_registers_and_is_in_the_reference() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference.md");
        let page = std::fs::read_to_string(path).unwrap();
        for name in super::register_all() {
            assert!(page.contains(&format!("`{name}`")), "{name}");
        }
    }
}
