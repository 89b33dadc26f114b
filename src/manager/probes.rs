//! `/healthz` and `/readyz`, in controller-runtime's format.
//!
//! Each loop beats on every turn, and all that it awaits has a deadline. So an outage elsewhere
//! slows the beat but never stops it, and only a wedged loop fails healthz.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use http::{StatusCode, Uri};
use tokio::{sync::watch, time::Instant};

use super::{
    server::{Handler, Request, Response, respond},
    tls::Peer,
};

/// Well above a reconcile in which every call runs into its deadline.
const WEDGED_AFTER: Duration = Duration::from_mins(5);

pub struct Heartbeat(watch::Sender<Instant>);

impl Heartbeat {
    fn new() -> Self {
        Self(watch::Sender::new(Instant::now()))
    }

    pub fn beat(&self) {
        self.0.send_replace(Instant::now());
    }

    /// Beats while waiting for something that rightly lasts as long as an outage.
    pub(super) async fn during<T>(&self, waiting: impl Future<Output = T>) -> T {
        let mut waiting = std::pin::pin!(waiting);
        loop {
            self.beat();
            if let Ok(value) = tokio::time::timeout(WEDGED_AFTER / 5, &mut waiting).await {
                return value;
            }
        }
    }

    fn is_alive(&self) -> bool {
        self.0.borrow().elapsed() < WEDGED_AFTER
    }
}

pub struct Health {
    controller: Heartbeat,
    pub(super) election: Heartbeat,
    elects: bool,
    has_read_the_cluster: AtomicBool,
}

impl Health {
    pub(super) fn new(elects: bool) -> Self {
        Self {
            controller: Heartbeat::new(),
            election: Heartbeat::new(),
            elects,
            has_read_the_cluster: AtomicBool::new(false),
        }
    }

    /// A replica that has never read the cluster is not ready, so it cannot replace one that has.
    pub fn record_reconcile(&self, read_the_cluster: bool) {
        self.controller.beat();
        self.has_read_the_cluster.fetch_or(read_the_cluster, Ordering::Relaxed);
    }

    /// For a replica that has lost its rights. It cannot even say so in a condition, so this is how people learn.
    pub fn record_denial(&self) {
        self.controller.beat();
        self.has_read_the_cluster.store(false, Ordering::Relaxed);
    }

    fn answer(&self, uri: &Uri) -> Response {
        let path = uri.path().trim_matches('/');
        let (endpoint, only) =
            path.split_once('/').map_or((path, None), |(endpoint, name)| (endpoint, Some(name)));
        let mut checks = match endpoint {
            "healthz" => vec![("controller", self.controller.is_alive()), ("healthz", true)],
            "readyz" => vec![("readyz", self.has_read_the_cluster.load(Ordering::Relaxed))],
            _ => Vec::new(),
        };
        if endpoint == "healthz" && self.elects {
            checks.push(("leader-election", self.election.is_alive()));
        }
        checks.retain(|(name, _)| only.is_none_or(|only| only == *name));
        match (checks.as_slice(), only) {
            ([], _) => respond(StatusCode::NOT_FOUND, "404 page not found\n"),
            ([(_, true)], Some(_)) => respond(StatusCode::OK, "ok"),
            (_, Some(_)) => {
                respond(StatusCode::INTERNAL_SERVER_ERROR, "internal server error: check failed\n")
            }
            (checks, None) => summarize(checks),
        }
    }
}

impl Handler for Arc<Health> {
    async fn handle(&self, request: Request, _: Peer) -> Response {
        self.answer(request.uri())
    }
}

fn summarize(checks: &[(&str, bool)]) -> Response {
    if checks.iter().all(|&(_, is_ok)| is_ok) {
        return respond(StatusCode::OK, "ok");
    }
    let lines = checks.iter().map(|&(name, is_ok)| {
        if is_ok { format!("[+]{name} ok\n") } else { format!("[-]{name} failed: reason withheld\n") }
    });
    respond(StatusCode::INTERNAL_SERVER_ERROR, lines.collect::<String>() + "healthz check failed\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get(health: &Health, path: &str) -> (u16, String) {
        let response = health.answer(&path.parse().unwrap());
        (response.status().as_u16(), response.into_body())
    }

    #[tokio::test(start_paused = true)]
    async fn healthz_fails_for_the_loop_that_stopped_beating() {
        let health = Health::new(true);
        assert_eq!(get(&health, "/healthz"), (200, "ok".into()));
        tokio::time::advance(WEDGED_AFTER).await;
        health.record_reconcile(false);
        let failed = "[+]controller ok\n[+]healthz ok\n[-]leader-election failed: reason withheld\nhealthz check failed\n";
        assert_eq!(get(&health, "/healthz"), (500, failed.into()));
        assert_eq!(get(&health, "/healthz/leader-election").0, 500);
        tokio::time::advance(WEDGED_AFTER).await;
        health.election.beat();
        assert_eq!(get(&health, "/healthz/controller").0, 500);
        assert_eq!(get(&health, "/healthz/leader-election").0, 200);
    }

    #[test]
    fn ready_from_the_first_good_read_on() {
        let health = Health::new(false);
        for (read, expected) in [(false, 500), (true, 200), (false, 200)] {
            health.record_reconcile(read);
            assert_eq!(get(&health, "/readyz").0, expected);
        }
    }
}
