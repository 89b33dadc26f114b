use secrecy::ExposeSecret;

use super::*;
use crate::platform::{CredentialSource, Identity, SecretData};

const CLEAN: &str = "clouds:
  openstack:
    auth:
      auth_url: https://keystone.example:5000/v3
      username: me
      password: hunter2
      project_name: ours
      user_domain_name: Default
      project_domain_name: Default
    region_name: One
";

fn usual(preferred: &str) -> Wanted<'_> {
    Wanted::usual(Origin::of(&Inputs::default()), preferred)
}

/// Everything that was read, the secret included, and the warnings.
fn read(file: impl AsRef<[u8]>) -> Result<(String, Vec<String>), Problem> {
    let mut diagnostics = Diagnostics::default();
    let cloud = Cloud::parse(file.as_ref(), &usual(""), &mut diagnostics)?;
    let (Login::Password { password: secret, .. } | Login::ApplicationCredential { secret, .. }) =
        &cloud.login;
    Ok((format!("{cloud:?} <{}>", secret.expose_secret()), diagnostics.warnings().map(Into::into).collect()))
}

#[test]
fn every_way_to_save_the_file_reads_the_same() {
    let json = r#"{"clouds": {"openstack": {"region_name": "One", "auth": {"username": "me", "password": "hunter2",
	"auth_url": "https:\/\/keystone.example:5000/v3", "project_name": "ours", "domain_name": "Default"}}}}"#;
    let merged = "
base: &base {auth_url: 'https://keystone.example:5000', username: other, user_domain_name: &d Default}
more: &more {project_name: ours, auth_url: ignored}
clouds:
  broken: [1, 2]
  openstack:
    region_name: One
    auth: {username: me, <<: [*base, *more], password: !!str hunter2, project_domain_name: *d}";
    let files: Vec<Vec<u8>> = vec![
        format!("\u{feff}{CLEAN}").into(),
        CLEAN.replace('\n', "\r\n").into(),
        CLEAN.replace('\n', " # note\n\n").into(),
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        format!("---\n{CLEAN}    cacert: /etc/no/such.pem\n    odd: {{a: [b]}}\n    interface: publicURL\n---\nx: y").into(),
        CLEAN.replace("/v3", "/v3/").into(),
        CLEAN.replace("username", "user_id: ''\n      application_credential_id: ~\n      username").into(),
        json.into(),
        merged.into(),
    ];
    for file in files {
        assert_eq!(read(&file), read(CLEAN), "{}", String::from_utf8_lossy(&file));
    }
    assert_eq!(read(CLEAN).unwrap().1, [""; 0]);
}

#[test]
fn a_password_is_read_as_typed_with_a_warning_where_go_would_change_it() {
    let same = [
        "123456",
        "-7",
        "true",
        "1.5",
        "0xZZ",
        "12:30",
        "2026-01-02",
        "1e9999",
        "a#b",
        "pässwörd",
        "infinity",
    ];
    let changed =
        ["0123", "1e3", "yes", "No", "1_000", "0x1F", "+1", "1.50", "12345678901234567890123456789012"];
    for password in same.iter().chain(&changed) {
        let (cloud, warnings) = read(CLEAN.replace("hunter2", password)).unwrap();
        assert!(cloud.ends_with(&format!("<{password}>")), "{cloud}");
        assert_eq!(warnings.len(), usize::from(changed.contains(password)), "{password}");
        assert_eq!(read(CLEAN.replace("hunter2", &format!("'{password}'"))).unwrap(), (cloud, vec![]));
    }
}

#[test]
fn settings_and_their_warnings() {
    for (from, to, read_as, warning) in [
        ("5000/v3", "5000/identity", ":5000/identity/v3\"", None),
        ("keystone.example:5000/v3", "[fd00::1]", "https://[fd00::1]:443/v3", None),
        ("region_name: One", "interface: internal", "\"internal\"", Some("endpoint_type")),
        ("region_name: One", "interface: admin\n    endpoint_type: internalURL", "\"internal\"", None),
        ("region_name: One", "regions: [{name: Two}, Three]", "Some(\"Two\")", Some("region_name")),
        ("region_name: One", "verify: no", "verify: false", Some("verify: false")),
        ("region_name: One", "region_name: A\n    region_name: B", "Some(\"B\")", Some("line 11")),
        ("project_name", "tenant_name", "InDomain(\"ours\"", Some("auth.project_name")),
        ("project_name: ours", "project_id: 0123", "Id(\"0123\")", Some("auth.project_id")),
        ("user_domain_name: Default", "user_domain_id: 12e34", "Id(\"12e34\")", Some("auth.user_domain_id")),
        ("user_domain_name: Default", "default_domain: d", "\"me\", Id(\"d\")", None),
    ] {
        let (cloud, warnings) = read(CLEAN.replace(from, to)).unwrap();
        assert!(cloud.contains(read_as), "{to}: {cloud}");
        assert_eq!(warnings.len(), usize::from(warning.is_some()), "{to}: {warnings:?}");
        assert!(warnings.iter().zip(warning).all(|(text, part)| text.contains(part)), "{warnings:?}");
    }
}

/// `more` goes under `auth`, after a password and nothing else.
fn warnings_of(more: &str) -> Vec<String> {
    let keys: Vec<_> = more.split(' ').map(|key| format!("{key}: x")).collect();
    let auth = format!("auth_url: 'https://keystone.example', password: hunter2, {}", keys.join(", "));
    read(format!("clouds: {{openstack: {{auth: {{{auth}}}}}}}")).unwrap().1
}

#[test]
fn a_login_that_gophercloud_refuses_or_reads_otherwise_gets_one_warning() {
    for (keys, warning) in [
        ("user_id project_id", None),
        ("user_id project_name project_domain_name", None),
        ("user_id default_domain", None),
        ("username user_domain_name", None),
        ("username user_domain_name default_domain project_name", None),
        ("username user_domain_id project_name project_domain_id project_domain_name", None),
        ("user_id username project_id", Some("Remove auth.username.")),
        ("user_id user_domain_name project_id", Some("Remove auth.user_domain_name.")),
        ("user_id default_domain project_name", Some("Remove auth.default_domain.")),
        ("username user_domain_id user_domain_name project_id", Some("Remove auth.user_domain_name.")),
        ("username user_domain_id domain_name project_id", Some("Remove auth.domain_name.")),
        ("username user_domain_name domain_id project_id", Some("Remove auth.domain_id.")),
        ("username domain_id project_name project_domain_name", Some("prefers auth.domain_id")),
        ("username default_domain", Some("only from auth.user_domain_name")),
        ("user_id domain_name", Some("auth.domain_name and no project")),
        ("user_id project_id token", Some("uses auth.token")),
        ("user_id trust_id passcode", Some("reads auth.trust_id, auth.passcode in")),
        ("user_id project", Some("reads auth.project in")),
    ] {
        let warnings = warnings_of(keys);
        assert_eq!(warnings.len(), usize::from(warning.is_some()), "{keys}: {warnings:?}");
        assert!(warnings.iter().zip(warning).all(|(text, part)| text.contains(part)), "{keys}: {warnings:?}");
    }
}

#[test]
fn an_ignored_key_is_named_unless_it_changes_nothing() {
    for key in ["network_endpoint_override", "compute_region_name", "cert", "profile", "project_id"] {
        let warnings = read(format!("{CLEAN}    {key}: hunter2")).unwrap().1;
        assert_eq!(warnings, [format!("Neither this program nor CAPO reads {key} in clouds.yaml.")]);
    }
    for line in ["insecure: false", "cert: ''", "hunter2_endpoint_override: x", "identity_api_version: 3"] {
        assert_eq!(read(format!("{CLEAN}    {line}")).unwrap().1, [""; 0]);
    }
}

#[test]
fn each_fault_is_named_and_the_password_is_not() {
    use Reason::*;
    for (from, to, reason, names) in [
        ("  openstack:", "  hunter2: x\n  other:", CloudNotFound, "It has: other."),
        (CLEAN, "", CloudNotFound, "It has: none."),
        (CLEAN, "hunter2", CloudNotFound, "It has: none."),
        ("auth_url", "url", CredentialsIncomplete, "auth.auth_url"),
        ("username", "user", CredentialsIncomplete, "auth.username"),
        ("password: hunter2", "password:", CredentialsIncomplete, "auth.password"),
        ("user_domain_name", "x", CredentialsIncomplete, "auth.user_domain_name"),
        ("password", "application_credential_secret", CredentialsIncomplete, "application_credential_id"),
        ("password", "token", UnsupportedAuthType, "auth.token"),
        ("region_name: One", "auth_type: v3oidcpassword", UnsupportedAuthType, "auth_type is not"),
        ("region_name: One", "auth_type: password\n      hunter2", UnsupportedAuthType, "auth_type is not"),
        ("/v3", "/v2.0", UnsupportedAuthType, "v2.0"),
        ("https://", "", CloudsYAMLInvalid, "auth.auth_url"),
        ("https://", "https://me:hunter2@", CloudsYAMLInvalid, "auth.auth_url"),
        ("hunter2", "hunter2: x: y", CloudsYAMLInvalid, "line 6"),
        ("hunter2", "@hunter2", CloudsYAMLInvalid, "line 6"),
        ("hunter2", "*hunter2", CloudsYAMLInvalid, "line 6"),
        ("hunter2", "!hunter2", CloudsYAMLInvalid, "line 6"),
        ("hunter2", "[hunter2]", CloudsYAMLInvalid, "auth.password"),
        ("      password", "\tpassword", CloudsYAMLInvalid, "Indent with spaces"),
        ("region_name: One", "verify: /etc/ca.pem", CloudsYAMLInvalid, "verify"),
        ("region_name: One", "interface: private", CloudsYAMLInvalid, "interface"),
        ("region_name: One", "<<: hunter2", CloudsYAMLInvalid, "<<"),
    ] {
        let problem = read(CLEAN.replace(from, to)).unwrap_err();
        assert_eq!(problem.reason, reason, "{to}: {problem}");
        assert!(problem.message.contains(names) && !problem.message.contains("hunter2"), "{to}: {problem}");
    }
}

#[test]
fn the_name_in_infrastructure_is_preferred_but_not_required() {
    let name =
        |file: &str| Cloud::parse(file.as_bytes(), &usual("mine"), &mut Diagnostics::default()).unwrap().name;
    assert_eq!(name(CLEAN), "openstack");
    assert_eq!(name(&(CLEAN.replace("openstack", "mine") + "  openstack: {}")), "mine");
}

fn with_identity(identity: Identity) -> Result<Cloud, Problem> {
    let data = |file: String| SecretData::from([("clouds.yaml".into(), file.into())]);
    let other = CLEAN.replace("openstack", "mine").replace("keystone.", "other.") + "  openstack: {}";
    let identity = Identity { data: identity.data.map(|_| data(other)), ..identity };
    let secrets = [(CREDENTIALS, data(CLEAN.into()))].into();
    let inputs = Inputs { secrets, identity: Some(identity), ..Inputs::default() };
    Cloud::from_inputs(&inputs, &mut Diagnostics::default())
}

#[test]
fn an_identity_replaces_the_usual_secret_its_cloud_and_its_region() {
    let named = |name: &str| Identity {
        cloud_name: Some(name.into()),
        ..Identity::new(CredentialSource::secret("a", "b"), Some(SecretData::new()))
    };
    let cloud = with_identity(Identity { region: Some("Two".into()), ..named("mine") }).unwrap();
    assert_eq!(cloud.auth_url, "https://other.example:5000/v3");
    assert_eq!((cloud.name_in_cluster.as_str(), cloud.region.as_deref()), ("mine", Some("Two")));

    let cloud =
        with_identity(Identity { origin: CredentialSource::File("clouds.yaml".into()), ..named("mine") })
            .unwrap();
    assert_eq!((cloud.name_in_cluster.as_str(), cloud.region.as_deref()), ("openstack", Some("One")));

    for (identity, reason) in [
        (named("absent"), Reason::CloudNotFound),
        (named("openstack"), Reason::CredentialsIncomplete),
        (Identity { data: None, ..named("mine") }, Reason::CredentialsMissing),
    ] {
        let problem = with_identity(identity).unwrap_err();
        assert_eq!(problem.reason, reason);
        assert!(
            problem.message.contains("Secret a/b") && !problem.message.contains("-credentials"),
            "{problem}"
        );
    }
}

#[test]
fn past_a_limit_the_file_is_refused() {
    let repeat = |count, line: fn(usize) -> String| (0..count).map(line).collect::<String>();
    for (file, names) in [
        ("#".repeat(300_000), "256 KiB"),
        ("[".repeat(40) + &"]".repeat(40), "deep"),
        ("[".repeat(100_000), "line 1"),
        ("- ".repeat(100_000), "deep"),
        ("a: &a [*a]".into(), "line 1"),
        (
            "a0: &a0 x\n".to_owned() + &repeat(100, |n| format!("a{0}: &a{0} [*a{n}, *a{n}]\n", n + 1)),
            "keys and values",
        ),
        (
            format!("a: &a {{{}}}\nb: [{}]", repeat(1000, |n| format!("k{n}: v,")), "{<<: *a},".repeat(30)),
            "keys and values",
        ),
    ] {
        let problem = read(file).unwrap_err();
        assert!(problem.reason == Reason::CloudsYAMLInvalid && problem.message.contains(names), "{problem}");
    }
}

#[test]
fn damage_never_panics_or_shows_the_password() {
    let pieces = [
        "&a ", "*a", "<<: ", "[", "]", "{", "}", ": ", "\n", "  ", "'", "\"", "|", "? ", "- ", "!", "\0",
        "é", "%",
    ];
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..5000 {
        let mut file = CLEAN.as_bytes().to_vec();
        for _ in 0..rng.usize(1..5) {
            let at = rng.usize(..file.len());
            file.splice(at..(at + rng.usize(..3)).min(file.len()), pieces[rng.usize(..pieces.len())].bytes());
        }
        let said = format!("{:?}", read(&file).map(|(_, warnings)| warnings));
        assert!(!said.contains("hunter2"), "{said}");
    }
}
