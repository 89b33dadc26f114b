//! Bare-metal hosts, under a control plane on hosts or a hosted one.

use serde_json::json;

use crate::{
    api::cluster::NAME_LABEL,
    object::rendered::Rendered,
    report::error::Error,
    tenant::{
        api::{
            class::Schema,
            providers::{
                METAL3_CLUSTER_TEMPLATE, METAL3_DATA_TEMPLATE, METAL3_MACHINE_TEMPLATE, metal3::Version,
            },
        },
        parts::{
            ClassBuilder, Installed, Setting,
            builder::{PATCHED, PatchValue, Role, Template},
            health::HealthCheck,
            kamaji::{self, SERVICE_ANNOTATIONS},
            kubeadm::Node,
            schema::{address, host, integer, list, map, matching, object, one_of, string},
            values::Values,
        },
    },
};

pub const ENDPOINT: &str = "controlPlaneEndpoint";
pub const IMAGE_URL: &str = "image.url";
pub const BIND_PORT: &str = "apiServerBindPort";
const CONTROL_PLANE_DATA: &str = "controlPlaneDataTemplate";
const WORKER_DATA: &str = "workerDataTemplate";
/// The variables that name a Metal3DataTemplate, and the end of the name of one that we make.
pub const DATA_TEMPLATES: [(&str, &str); 2] =
    [(CONTROL_PLANE_DATA, "control-plane"), (WORKER_DATA, "worker")];

/// How MetalLB from v0.14.9, MetalLB before it, and kube-vip are asked for an address. As JSON pointers have them.
const ADDRESS_ANNOTATIONS: [&str; 3] =
    ["metallb.io~1loadBalancerIPs", "metallb.universe.tf~1loadBalancerIPs", "kube-vip.io~1loadbalancerIPs"];

/// From v1.13, CAPM3 passes a missing format on as "", which the BareMetalHost refuses.
pub const USUAL_FORMAT: &str = "qcow2";
const FORMAT_BY_URL: &str =
    r#"{{ regexFind "[.](raw|vdi|vmdk)$" .image.url | default ".qcow2" | trimPrefix "." }}"#;

/// What `FORMAT_BY_URL` gives, unless that is a guess.
pub fn format_by_url(url: &str) -> Option<&str> {
    url.rsplit('.').next().filter(|ending| [USUAL_FORMAT, "raw", "vdi", "vmdk"].contains(ending))
}

/// The algorithm that a checksum shows by its length, or a URL of one by its ending.
pub fn checksum_type(checksum: &str) -> Option<&'static str> {
    let is_a_digest = checksum.chars().all(|c| c.is_ascii_hexdigit());
    let ending = checksum.to_lowercase();
    let ending = ending.trim_end_matches('s').trim_end_matches("sum");
    let fits = |&(name, digits): &(&str, usize)| {
        if is_a_digest { checksum.len() == digits } else { ending.ends_with(name) }
    };
    [("md5", 32), ("sha256", 64), ("sha512", 128)].into_iter().find(fits).map(|(name, _)| name)
}

/// Keeps a new `image.url` from taking over the checksum or format of another image. Under the wrong checksum
/// it would fail on each host, after that host was wiped.
pub fn begin_a_new_image(values: &mut Values, settings: &[Setting]) -> Result<(), Error> {
    let names = |path: &str| settings.iter().any(|setting| setting.path == path);
    if !names(IMAGE_URL) || names("image") {
        return Ok(());
    }
    let image = values.entry("image").or_insert_with(|| json!({}));
    if image.get("checksum").is_some() && !names("image.checksum") {
        return Err(Error::new("image.checksum is still the old image's. Set it together with image.url."));
    }
    let url = settings.iter().find(|setting| setting.path == IMAGE_URL).map(|setting| setting.text.as_str());
    if let Some((old, new)) = image.get("format").zip(url.and_then(format_by_url))
        && old != new
        && !names("image.format")
    {
        return Err(Error::new(format!(
            "image.format is still {old}, and the new URL ends in .{new}. Set it too."
        )));
    }
    Ok(())
}

/// With no cloud provider, CAPM3 finds the Node by this label and sets its providerID.
const NODE: Node = Node {
    name: "{{ ds.meta_data.name }}",
    kubelet_flags: &[("node-labels", "metal3.io/uuid={{ ds.meta_data.uuid }}")],
};

pub fn with_kubeadm(installed: &Installed) -> Result<ClassBuilder, Error> {
    let host = host().about("A name or address that something, such as kube-vip, leads to the API servers.");
    let mut class = workers(installed, host)?;
    class
        .required(CONTROL_PLANE_DATA, string().about("The Metal3DataTemplate of the control plane's hosts."));
    class.optional(
        "controlPlaneHostLabels",
        map(string()).about("Labels that the control plane's hosts must have."),
    );
    let file = [
        ("path", matching("^/").about("An absolute path.")),
        ("content", string().about("The file's text.")),
        ("permissions", matching("^0?[0-7]{3}$").about("The mode, in octal.")),
    ];
    class.optional(
        "controlPlaneFiles",
        list(object(&["path", "content"], file))
            .about("Files for the control plane's hosts, such as a static pod."),
    );
    class.optional(
        BIND_PORT,
        integer(1, Some(65535)).about("The port on which each host's API server listens. 6443 if unset."),
    );
    let control_plane = NODE
        .control_plane(installed)?
        .if_set("kubeadmConfigSpec/initConfiguration/localAPIEndpoint/bindPort", BIND_PORT)
        .if_set("kubeadmConfigSpec/joinConfiguration/controlPlane/localAPIEndpoint/bindPort", BIND_PORT)
        .if_set("kubeadmConfigSpec/files", "controlPlaneFiles")
        .if_set("kubeadmConfigSpec/preKubeadmCommands", "preKubeadmCommands");
    class.add(Role::ControlPlane, control_plane);
    class.add(Role::ControlPlaneMachine, machine(installed, CONTROL_PLANE_DATA, "controlPlaneHostLabels")?);
    Ok(class)
}

pub fn with_kamaji(installed: &Installed) -> Result<ClassBuilder, Error> {
    let mut class =
        workers(installed, address().about("The IP address that Kamaji's LoadBalancer Service asks for."))?;
    // Kamaji writes no endpoint into a Metal3Cluster. It only insists that the two agree.
    let mut control_plane = kamaji::control_plane(&mut class, installed, false)?
        .always("network/serviceAddress", "controlPlaneEndpoint.host");
    // Kamaji puts that address into the certificates, but not into the Service. The variable replaces the
    // whole map of annotations, so they are added again after it.
    for if_set in [None, Some(SERVICE_ANNOTATIONS)] {
        for annotation in ADDRESS_ANNOTATIONS {
            let path = format!("network/serviceAnnotations/{annotation}");
            control_plane =
                control_plane.patch(if_set, &path, PatchValue::Variable("controlPlaneEndpoint.host"));
        }
    }
    class.add(Role::ControlPlane, control_plane);
    Ok(class)
}

/// One for each cluster: through v1.13, CAPM3 serves only the cluster that it names.
pub fn data_template(installed: &Installed, cluster: &str, name: &str) -> Result<Rendered, Error> {
    let kind = installed.kind(&METAL3_DATA_TEMPLATE);
    let (Version::V1Beta1 | Version::V1Beta2) = kind.version.parse()?;
    let names = ["name", "local_hostname"].map(|key| json!({"key": key, "object": "baremetalhost"}));
    let content = json!({"spec": {"clusterName": cluster, "metaData": {"objectNames": names}}});
    let labels = [(NAME_LABEL.into(), cluster.into())].into();
    Ok(Rendered { labels, ..Rendered::new(kind, name, content) })
}

fn workers(installed: &Installed, host: Schema) -> Result<ClassBuilder, Error> {
    let mut class = ClassBuilder::default();
    class.health_check = Some(HealthCheck::PHYSICAL);
    let endpoint = [("host", host), ("port", integer(1, Some(65535)).about("Its port.").or(6443))];
    class.required(ENDPOINT, object(&["host"], endpoint).about("Where the cluster's API is reached."));
    let image = [
        ("url", matching("^[a-z]+://.").about("The URL of a disk image with kubeadm and cloud-init.")),
        ("checksum", string().about("Its checksum or a URL of one. Not for an oci:// image.")),
        ("checksumType", one_of(&["md5", "sha256", "sha512"]).about("The checksum's algorithm.")),
        (
            "format",
            one_of(&["raw", "qcow2", "vdi", "vmdk", "live-iso"])
                .about("The image's format. If unset, the URL's ending, or else qcow2."),
        ),
    ];
    class.required("image", object(&["url"], image).about("What is written to each host."));
    class.required(WORKER_DATA, string().about("The Metal3DataTemplate of the workers' hosts."));
    class.optional("workerHostLabels", map(string()).about("Labels that the workers' hosts must have."));
    class
        .optional("preKubeadmCommands", list(string()).about("Commands that each host runs before kubeadm."));

    let kind = installed.kind(&METAL3_CLUSTER_TEMPLATE);
    let (Version::V1Beta1 | Version::V1Beta2) = kind.version.parse()?;
    let spec =
        json!({"controlPlaneEndpoint": {"host": PATCHED, "port": 6443}, "cloudProviderEnabled": false});
    let cluster = Template::new(kind, spec).always("controlPlaneEndpoint", ENDPOINT);
    class.add(Role::Infrastructure, cluster);
    class.add(
        Role::WorkerBootstrap,
        NODE.worker(installed)?.if_set("preKubeadmCommands", "preKubeadmCommands"),
    );
    class.add(Role::WorkerMachine, machine(installed, WORKER_DATA, "workerHostLabels")?);
    Ok(class)
}

fn machine(
    installed: &Installed,
    data_template: &'static str,
    host_labels: &'static str,
) -> Result<Template, Error> {
    let kind = installed.kind(&METAL3_MACHINE_TEMPLATE);
    let format = match kind.version.parse()? {
        Version::V1Beta1 => "image/format",
        Version::V1Beta2 => "image/diskFormat",
    };
    let image = json!({"url": format!("https://{PATCHED}.invalid"), "checksum": PATCHED});
    Ok(Template::new(kind, json!({"image": image}))
        .patch(None, "image", PatchValue::Fixed(json!({})))
        .always("image/url", IMAGE_URL)
        .patch(None, format, PatchValue::Expression(FORMAT_BY_URL))
        .always("dataTemplate/name", data_template)
        .if_set("image/checksum", "image.checksum")
        .if_set("image/checksumType", "image.checksumType")
        .if_set(format, "image.format")
        .if_set("hostSelector/matchLabels", host_labels))
}
