//! Which proxy a URL goes through. The libraries read NO_PROXY otherwise than Go, and OpenShift
//! writes it for Go.

use http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};

/// The three usual settings. Not `Debug`: a proxy's URL may hold a password.
#[derive(Clone, Default)]
pub struct Proxies {
    pub http: String,
    pub https: String,
    pub no_proxy: String,
}

impl Proxies {
    pub fn from_env() -> Self {
        let var = |name: &str| {
            let spellings = [name.to_owned(), name.to_lowercase()];
            spellings.iter().filter_map(|name| std::env::var(name).ok()).find(|value| !value.is_empty())
        };
        Self {
            http: var("HTTP_PROXY").unwrap_or_default(),
            https: var("HTTPS_PROXY").unwrap_or_default(),
            no_proxy: var("NO_PROXY").unwrap_or_default(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.http.is_empty() && self.https.is_empty()
    }

    /// False if a setting is no such proxy. The matcher would silently go direct instead.
    pub fn have_schemes(&self, schemes: &[&str]) -> bool {
        [&self.http, &self.https].into_iter().filter(|url| !url.is_empty()).all(|url| {
            let route = Matcher::builder().all(url.trim()).build().intercept(&Uri::from_static("http://a"));
            route.is_some_and(|proxy| schemes.contains(&proxy.uri().scheme_str().unwrap_or_default()))
        })
    }

    pub fn route(&self, target: &Uri) -> Option<Intercept> {
        let exempt: Vec<_> = self
            .no_proxy
            .split(',')
            .filter_map(|entry| exemption(entry.trim(), super::port(target)))
            .collect();
        if exempt.contains(&"*") {
            return None;
        }
        let matcher = Matcher::builder().http(self.http.trim()).https(self.https.trim()).no(exempt.join(","));
        matcher.build().intercept(target)
    }
}

/// Translates the NO_PROXY forms that Go knows and the matcher does not: `*.domain`, `host:port`.
fn exemption(entry: &str, port: u16) -> Option<&str> {
    let host = match entry.rsplit_once(':') {
        Some((host, only)) if !host.contains(':') || host.ends_with(']') => {
            if only.parse() != Ok(port) {
                return None;
            }
            host
        }
        _ => entry,
    };
    let host = if host.starts_with("*.") { host.trim_start_matches('*') } else { host };
    Some(host.trim_matches(['[', ']'])).filter(|host| !host.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_takes_the_forms_that_go_takes() {
        for (no_proxy, url, direct) in [
            ("", "https://cloud.example", false),
            ("*", "https://192.0.2.1", true),
            ("other.example, ,cloud.example", "https://api.cloud.example:5000", true),
            ("loud.example", "https://cloud.example", false),
            ("*.example", "https://cloud.example", true),
            (".example", "https://CLOUD.example", true),
            ("cloud.example:5000", "https://cloud.example:5000", true),
            ("cloud.example:5000", "https://cloud.example:9696", false),
            ("192.0.2.0/24", "https://192.0.2.7", true),
            ("192.0.2.0/24", "https://198.51.100.7", false),
            ("2001:db8::/32", "https://[2001:db8::7]:5000", true),
            ("2001:db8::7", "https://[2001:db8::7]:5000", true),
            ("[2001:db8::7]:5000", "https://[2001:db8::7]:5000", true),
        ] {
            let proxies = Proxies {
                https: "proxy.example:3128".into(),
                no_proxy: no_proxy.into(),
                ..Proxies::default()
            };
            assert_eq!(proxies.route(&url.parse().unwrap()).is_none(), direct, "{no_proxy} {url}");
        }
    }

    #[test]
    fn only_http_proxies_are_valid() {
        for (url, valid) in
            [("", true), ("http://u:p@proxy:1", true), ("socks5://proxy", false), ("a b", false)]
        {
            assert_eq!(
                Proxies { https: url.into(), ..Proxies::default() }.have_schemes(&["http", "https"]),
                valid,
                "{url}"
            );
        }
    }
}
