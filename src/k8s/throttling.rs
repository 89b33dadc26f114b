//! Repeats a command's request that the API server has put off with 429 and `Retry-After`.
//!
//! kube's policy would also repeat after 503 and 504, when a write may have been stored.

use http::{Response, StatusCode, header::RETRY_AFTER};
use kube::client::{Body, retry::RetryPolicy};
use tokio::time::Sleep;
use tower::{BoxError, retry::Policy};

use super::Caller;

type Request = http::Request<Body>;

const REPEATS: u32 = 10;
/// A person would rather be told than wait for longer.
const LONGEST_PAUSE_SECONDS: u64 = 20;

#[derive(Clone)]
pub struct WhenThrottled {
    pauses: RetryPolicy,
    repeats_left: u32,
}

impl WhenThrottled {
    pub fn new(caller: Caller) -> Self {
        let repeats_left = match caller {
            Caller::Person => REPEATS,
            // It decides anew before each write, and its Lease has deadlines of its own.
            Caller::Manager => 0,
        };
        Self { pauses: RetryPolicy::server_retry(), repeats_left }
    }
}

impl<B> Policy<Request, Response<B>, BoxError> for WhenThrottled {
    type Future = Sleep;

    fn retry(&mut self, request: &mut Request, result: &mut Result<Response<B>, BoxError>) -> Option<Sleep> {
        let reply = result.as_ref().ok().filter(|reply| reply.status() == StatusCode::TOO_MANY_REQUESTS)?;
        let seconds: u64 = reply.headers().get(RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
        if seconds > LONGEST_PAUSE_SECONDS {
            return None;
        }
        self.repeats_left = self.repeats_left.checked_sub(1)?;
        self.pauses.retry(request, result)
    }

    fn clone_request(&mut self, request: &Request) -> Option<Request> {
        if self.repeats_left == 0 {
            return None;
        }
        Policy::<Request, Response<B>, BoxError>::clone_request(&mut self.pauses, request)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_persons_request_is_kept_for_a_repeat() {
        let is_kept = |caller| {
            Policy::<_, Response<()>, _>::clone_request(
                &mut WhenThrottled::new(caller),
                &Request::new(Body::empty()),
            )
            .is_some()
        };
        assert_eq!([Caller::Person, Caller::Manager].map(is_kept), [true, false]);
    }
}
