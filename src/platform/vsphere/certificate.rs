//! Whether the cluster verifies vCenter's certificate. The provider does so only if it has a thumbprint.

use configparser::ini::Ini;
use serde_json::Value;

use crate::{
    api::release::Release,
    text::shell,
    yaml::{Lenient, Limits},
};

const FIRST_WITH_EVERY_FLAG: Release = Release::new(4, 17);
const LIMITS: Limits = Limits { depth: 32, nodes: 20_000, bytes: 1 << 20 };

/// As the Machine API reads the cloud provider's config: it verifies unless a flag says otherwise, for every
/// vCenter or for this one.
pub fn is_verified(config: &str, server: &str, release: Option<Release>) -> bool {
    if release.is_some_and(|release| release < FIRST_WITH_EVERY_FLAG) {
        return flag_in_ini(config, "Global").is_none_or(|flag| flag != "1");
    }
    !is_insecure_in_yaml(config, server) && !is_insecure_in_ini(config, server)
}

fn is_insecure_in_yaml(config: &str, server: &str) -> bool {
    let Ok(Lenient { value, .. }) = Lenient::parse(config, LIMITS) else { return false };
    let vcenters = value.get("vcenter").and_then(Value::as_object).into_iter().flatten();
    let own = vcenters
        .filter(|(name, entry)| entry.get("server").and_then(Value::as_str).unwrap_or(name) == server);
    let mut entries = own.map(|(_, entry)| entry).chain(value.get("global"));
    entries.any(|entry| entry.get("insecureFlag") == Some(&Value::Bool(true)))
}

fn is_insecure_in_ini(config: &str, server: &str) -> bool {
    let sections = ["Global".into(), format!("VirtualCenter \"{server}\"")];
    let mut flags = sections.iter().filter_map(|section: &String| flag_in_ini(config, section));
    flags.any(|flag| matches!(flag.as_str(), "1" | "true" | "yes" | "on"))
}

fn flag_in_ini(config: &str, section: &str) -> Option<String> {
    let mut ini = Ini::new();
    ini.read(config.into()).ok()?;
    Some(ini.get(section, "insecure-flag")?.trim_matches('"').to_lowercase())
}

/// Prints the thumbprint, and only of a certificate that the machine's own CAs vouch for. Every release takes SHA-1.
pub fn thumbprint_command(server: &str) -> String {
    let check = if server.parse::<std::net::IpAddr>().is_ok() { "-verify_ip" } else { "-verify_hostname" };
    let host = shell::quote(server);
    format!(
        "openssl s_client -host {host} -port 443 {check} {host} -verify_return_error </dev/null | openssl x509 \
         -noout -fingerprint -sha1 | cut -d= -f2"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_flag_that_is_set_turns_verification_off() {
        for (config, expected) in [
            (
                "[Global]\nsecret-name = \"vsphere-creds\"\ninsecure-flag = \"1\"\n\n[VirtualCenter \"a\"]\nport = 443\n",
                false,
            ),
            ("[global]\r\n  insecure-flag = true ; for now\r\n", false),
            ("[Global]\ninsecure-flag = \"0\"\n[VirtualCenter \"a\"]\ninsecure-flag = 1\n", false),
            ("[Global]\ninsecure-flag = \"0\"\n[VirtualCenter \"b\"]\ninsecure-flag = 1\n", true),
            ("[Global]\n# insecure-flag = \"1\"\n", true),
            ("global:\n  insecureFlag: true\nvcenter:\n  a: {server: a, insecureFlag: false}\n", false),
            ("vcenter:\n  first: {server: a, insecureFlag: true}\n", false),
            ("global: {insecureFlag: false}\nvcenter:\n  b: {insecureFlag: true}\n", true),
            ("[broken\n", true),
            ("", true),
        ] {
            assert_eq!(is_verified(config, "a", None), expected, "{config}");
        }
        let on_4_16 =
            |flag| is_verified(&format!("[Global]\ninsecure-flag = {flag}"), "a", Some(Release::new(4, 16)));
        assert_eq!(["\"1\"", "true"].map(on_4_16), [false, true]);
    }
}
