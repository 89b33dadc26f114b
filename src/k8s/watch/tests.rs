use serde_json::{Value, json};

use super::*;
use crate::{
    api::{config::PROXY, core::SECRET},
    k8s::{
        Cache, Reader,
        fake::{Fault, Server, Verb},
    },
};

fn seconds(n: u64) -> Duration {
    Duration::from_secs(n)
}

fn server_with_a_proxy() -> (Server, Cache, Query) {
    fastrand::seed(0);
    let server = Server::new();
    server.put("proxies", "cluster", &json!({"spec": 1}));
    let cache = Cache::new(server.kube());
    (server, cache, Query::named(PROXY, "cluster"))
}

/// The object's spec, "none" or "error".
async fn read(reader: Reader<'_>, query: &Query) -> String {
    match reader.get::<Value>(query).await {
        Ok(Some(object)) => object["spec"].to_string(),
        Ok(None) => "none".into(),
        Err(_) => "error".into(),
    }
}

#[tokio::test(start_paused = true)]
async fn the_answer_follows_the_object_on_one_list_and_one_watch() {
    let (server, cache, query) = server_with_a_proxy();
    assert_eq!(read(Reader::Cached(&cache), &query).await, "1");
    server.put("proxies", "cluster", &json!({"spec": 2}));
    sleep(seconds(1)).await;
    assert_eq!(read(Reader::Cached(&cache), &query).await, "2");
    server.delete("proxies", "cluster");
    sleep(seconds(200)).await;
    assert_eq!(read(Reader::Cached(&cache), &query).await, "none");
    assert_eq!(server.calls().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn while_listing_fails_the_answer_is_the_error_and_retries_slow_down() {
    let statuses = [401, 403, 410, 429, 500].map(Fault::Status);
    for fault in statuses.into_iter().chain([Fault::Html(404), Fault::Html(200), Fault::Hang]) {
        let (server, cache, query) = server_with_a_proxy();
        assert_eq!(read(Reader::Cached(&cache), &query).await, "1");
        sleep(seconds(1)).await;
        server.inject(move |_| Some(fault));
        server.end_watches();
        sleep(seconds(60)).await;
        assert_eq!(read(Reader::Cached(&cache), &query).await, "error", "{fault:?}");
        assert!((5..=26).contains(&server.count(Verb::List, "proxies")), "{fault:?}");

        server.inject(|_| None);
        sleep(DEADLINE + seconds(4)).await;
        assert_eq!(read(Reader::Cached(&cache), &query).await, "1", "{fault:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn watches_that_always_fail_become_slow_polling() {
    for fault in [Fault::Status(410), Fault::Status(403), Fault::Html(200), Fault::Hang] {
        let (server, cache, query) = server_with_a_proxy();
        server.inject(move |call| (call.verb == Verb::Watch).then_some(fault));
        assert_eq!(read(Reader::Cached(&cache), &query).await, "1");
        sleep(seconds(60)).await;
        server.delete("proxies", "cluster");
        sleep(DEADLINE + seconds(4)).await;
        assert_eq!(read(Reader::Cached(&cache), &query).await, "none", "{fault:?}");
        assert!(server.count(Verb::List, "proxies") <= 30, "{fault:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn only_the_api_server_can_say_that_a_custom_kind_has_no_objects() {
    for (kind, fault, expected) in [
        (PROXY, Fault::Status(404), "none"),
        (PROXY, Fault::Html(404), "error"),
        (SECRET, Fault::Status(404), "error"),
    ] {
        let (server, query) = (Server::new(), Query::named(kind, "any"));
        // A live read then asks for the CRD, and finds none.
        let plural = query.kind.plural;
        server.inject(move |call| (call.plural == plural).then_some(fault));
        let (kube, cache) = (server.kube(), Cache::new(server.kube()));
        for reader in [Reader::Live(&kube), Reader::Cached(&cache), Reader::Refreshing(&cache)] {
            assert_eq!(read(reader, &query).await, expected, "{query} {fault:?}");
            assert!(reader.get_served::<Value>(&query).await.is_err());
            cache.sweep();
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_live_read_corrects_a_watch_that_lags_and_leaves_a_good_one_alone() {
    let (server, cache, query) = server_with_a_proxy();
    server.inject(|call| (call.verb == Verb::Watch).then_some(Fault::Lag(seconds(100))));
    for (spec, watches) in [(1, 1), (2, 2)] {
        assert_eq!(read(Reader::Cached(&cache), &query).await, "1");
        cache.sweep();
        if spec == 2 {
            server.put("proxies", "cluster", &json!({"spec": spec}));
        }
        assert_eq!(read(Reader::Refreshing(&cache), &query).await, spec.to_string());
        assert_eq!(read(Reader::Cached(&cache), &query).await, spec.to_string());
        sleep(seconds(1)).await;
        assert_eq!(server.count(Verb::Watch, "proxies"), watches);
    }
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_nobody_reads_ends() {
    let (server, cache, query) = server_with_a_proxy();
    read(Reader::Cached(&cache), &query).await;
    cache.sweep();
    cache.sweep();
    sleep(seconds(1000)).await;
    assert_eq!(server.count(Verb::List, "proxies"), 1);
}

#[tokio::test(start_paused = true)]
async fn next_waits_errors_out() {
    let (server, _, query) = server_with_a_proxy();
    server.inject(|_| Some(Fault::Status(403)));
    let mut watch = Watch::start(&server.kube(), query);
    assert!(timeout(seconds(60), watch.next::<Value>()).await.is_err());
    server.inject(|_| None);
    assert_eq!(watch.next::<Value>().await.unwrap()["spec"], 1);
}
