"""Kubeconfigs and flags, beside the real kubectl, and life as its plugin."""

import json
import socket
import subprocess
import sys
import textwrap
import time

import pytest
import yaml

from helpers import answer, plan, refusal, timestamp
from lab.kube import NAMESPACE
from lab.pki import LOOPBACK, Certificate
from lab.proxy import HttpProxy, SocksProxy
from lab.site import ACCOUNT, encode

# The lab has no Infrastructure yet, so this answer shows that the API server was read.
CONNECTED = "WaitingForPlatform"


def kubectl(site, *args, **env):
    # Without KUBERNETES_MASTER, kubectl falls back on a port that is not the lab's.
    env = {"HOME": str(site.folder), "KUBERNETES_MASTER": site.plane.url, **env}
    command = [site.plane.binaries["kubectl"], *args]
    return subprocess.run(command, cwd=site.folder, env=env, input="", capture_output=True, text=True, timeout=60)


def kubeconfig(site, name, cluster=None, user=None, **top):
    """The administrator's, with these fields laid over it."""
    config = json.loads(site.plane.admin_kubeconfig.read_text())
    config["clusters"][0]["cluster"] |= cluster or {}
    config["users"][0]["user"] |= user or {}
    for key, value in top.items():
        config[key.replace("_", "-")] = value + config[key] if isinstance(value, list) else value
    path = site.folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(yaml.safe_dump(config))
    return name


def test_a_kubeconfig_works_where_it_does_for_kubectl(site):
    good, token = kubeconfig(site, "good"), site.kube.token
    ca = json.loads(site.plane.admin_kubeconfig.read_text())["clusters"][0]["cluster"]["certificate-authority-data"]
    relative = kubeconfig(
        site,
        "sub/config",
        {"certificate-authority-data": "", "certificate-authority": "ca.pem"},
        {"token": None, "tokenFile": "token"},
    )
    for name, content in {
        "sub/ca.pem": site.plane.ca.pem,
        "sub/token": f"{token}\n",
        "empty": "",
        "blank": 'current-context: ""\nclusters: null\npreferences: {}',
        "broken": "users:\n- user: {token: hunter2: [}",
    }.items():
        (site.folder / name).write_text(content)
    stale = kubeconfig(site, "stale", user={"token": "hunter2"})
    strays = [{"name": "a", "context": {"cluster": "gone", "user": "gone"}}, {"name": "b", "context": None}]
    text = (site.folder / good).read_text()
    (site.folder / "utf16").write_bytes(text.encode("utf-16"))
    (site.folder / "cut").write_bytes(text.encode("utf-16")[:-1])
    providers = ({"config": None}, {"name": "oidc", "config": None})
    unused = [{"name": f"unused-{n}", "user": {"auth-provider": each}} for n, each in enumerate(providers)]
    beside = (
        {"certificate-authority-data": "", "certificate-authority": "ca.pem"},
        {"token": None, "tokenFile": "token"},
    )
    no_pem = {"certificate-authority-data": encode({"": "no PEM"})[""]}
    for files, fault in [
        (f"{good}:missing", None),
        (f"missing::empty:blank:{good}", None),
        (f"{good}:{stale}", None),
        (relative, None),
        ("utf16", None),
        (kubeconfig(site, "1", {"tls-server-name": "", "proxy-url": ""}, {"as": "", "exec": None}), None),
        (kubeconfig(site, "2", {"certificate-authority-data": textwrap.fill(ca, 64) + "\n"}), None),
        (kubeconfig(site, "3", contexts=strays), None),
        (kubeconfig(site, "sub/unused", *beside, users=unused), None),
        (f"{stale}:{good}", "NotLoggedIn"),
        (f"{good}:broken", "kubeconfig broken: it is not valid at line 2"),
        (kubeconfig(site, "4", current_context="gone"), 'kubeconfig 4: it has no context "gone"'),
        (kubeconfig(site, "5", user={"token": ["hunter2"]}), "kubeconfig 5: it is not valid at line"),
        (kubeconfig(site, "6", no_pem), "kubeconfig 6: its certificate authority holds no PEM certificate"),
        (kubeconfig(site, "7", user={"token": "hunter2\0"}), "the token has a control character"),
        ("cut", "kubeconfig cut: it is cut short"),
    ]:
        theirs = kubectl(site, "get", "--raw=/api", KUBECONFIG=files)
        ours = site.command("plan", env={"KUBECONFIG": files, "SSL_CERT_FILE": str(site.plane.ca.crt)}).stderr
        assert (theirs.returncode == 0) == (fault is None), (files, theirs.stderr)
        assert (fault or CONNECTED) in ours and "hunter2" not in ours, files
    assert "missing, gone: " in site.command("plan", env={"KUBECONFIG": "missing:gone"}).stderr


def test_server_and_token_replace_the_kubeconfigs(site):
    flags = ("--server", site.plane.url, "--token", site.kube.token)
    wrong = kubeconfig(site, "wrong", {"server": f"{site.plane.url}/nowhere"}, {"token": "hunter2"})
    assert kubectl(site, "get", "--raw=/api", *flags, KUBECONFIG=wrong).returncode == 0
    refusal(site, CONNECTED, *flags, env={"KUBECONFIG": wrong})
    alone = {"KUBECONFIG": "", "HOME": str(site.folder), "SSL_CERT_FILE": str(site.plane.ca.crt)}
    refusal(site, CONNECTED, "-s", site.plane.url.removeprefix("https://"), *flags[2:], env=alone)

    said = refusal(site, "NotLoggedIn", "--token", "-hunter2")
    assert "oc login" in said and "hunter2" not in said
    said = site.command("plan", "--server", site.plane.url.replace("//", "//me:hunter2@")).stderr
    assert "--server must be" in said and "hunter2" not in said


def test_impersonation_and_the_remedy_for_a_user_without_rights(site):
    site.openstack()
    said = refusal(site, "AccessDenied", "--as", "someone")
    assert 'User "someone"' in said and "Log in as" in said and "shipped RBAC" not in said
    plan(site, "--as=someone", "--as-group=other", "--as-group=system:masters")
    plan(site, f"--as=system:serviceaccount:{NAMESPACE}:{ACCOUNT}")
    assert "needs --as" in site.command("--as-group=system:masters", "status").stderr


def test_a_request_timeout_and_a_refused_connection(site):
    front = site.api_front()
    front.intercept = lambda _: "hang"
    for timeout, said in (("300ms", "in 300ms"), ("1", "in 1s")):
        assert said in refusal(site, "APIServerUnavailable", "--server", front.url, "--request-timeout", timeout)
    front.intercept = lambda _: time.sleep(0.05)
    refusal(site, CONNECTED, "--server", front.url, "--request-timeout=0")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        assert f"{address} failed: Connection refused" in refusal(site, "APIServerUnavailable", "--server", address)


def test_v_shows_requests_and_no_secret(site):
    site.openstack()
    site.secrets.append(site.kube.token)
    said = plan(site, "-v=9", "--token", site.kube.token)[1]
    assert f"GET {site.plane.url}/apis/config.openshift.io/" in said
    assert f"POST {site.front.url}/identity/v3/auth/tokens 201" in said
    assert "GET " not in plan(site, "-v", "5")[1]
    site.front.intercept = lambda call: answer(500, call.body.decode())
    refusal(site, "CloudError", "-v9")


@pytest.mark.parametrize(
    ("script", "names"),
    [
        ("print(json.dumps({'status': {'token': sys.argv[1]}}))", CONNECTED),
        ("print(json.dumps({'status': {'token': sys.argv[1] + chr(10)}}))", "a token with a line break"),
        ("print(sys.argv[1]); sys.exit(3)", "failed (exit status: 3)"),
        ("sys.exit('Renew your badge.')", "failed (exit status: 1): Renew your badge."),
        ("print('status: [', sys.argv[1])", "printed no credential"),
        (None, '"no-such-plugin" is not installed. Ask IT.'),
    ],
)
def test_a_credential_plugin_is_named_and_never_quoted(site, script, names):
    plugin = {"command": sys.executable if script else "no-such-plugin", "installHint": "Ask IT.", "env": None}
    plugin["interactiveMode"] = "Never"
    plugin["args"] = ["-c", f"import json, sys; {script}", site.kube.token]
    config = kubeconfig(site, "config", user={"token": None, "exec": plugin})
    said = site.command("plan", "--kubeconfig", config).stderr
    assert names in said and site.kube.token not in said


PLUGIN = """
import json, os, sys
with open("runs", "a") as runs:
    print(os.environ["KUBERNETES_EXEC_INFO"], file=runs)
print(json.dumps({"status": json.loads(os.environ["STATUS"])}))
"""


def test_a_credential_plugin_gives_a_certificate_or_a_token_that_is_renewed(site):
    def runs(**status):
        (site.folder / "runs").write_text("")
        plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable, "args": ["-c", PLUGIN]}
        plugin |= {"env": [{"name": "STATUS", "value": json.dumps(status)}], "provideClusterInfo": True}
        refusal(site, CONNECTED, "--kubeconfig", kubeconfig(site, "config", user={"token": None, "exec": plugin}))
        return [json.loads(line) for line in (site.folder / "runs").read_text().splitlines()]

    [info] = runs(token=site.kube.token, expirationTimestamp=timestamp(3600), clientKeyData=None)
    assert info["kind"] == "ExecCredential"
    assert info["spec"]["cluster"]["server"] == site.plane.url
    assert len(runs(token=site.kube.token, expirationTimestamp=timestamp(0))) > 1
    empty = {"token": site.kube.token, "clientCertificateData": "", "clientKeyData": ""}
    assert len(runs(**empty, expirationTimestamp=timestamp(0))) > len(runs(**empty))
    site.admit_peer()
    user = Certificate(site.folder / "user", f"system:serviceaccount:{NAMESPACE}:peer", site.plane.client_ca)
    assert runs(clientCertificateData=user.pem, clientKeyData=user.key.read_text())

    files = {"token": None, "client-certificate": str(user.crt), "client-key": str(user.key)}
    inline = encode({"client-certificate-data": user.pem, "client-key-data": user.key.read_text()})
    provider = {"token": None, "auth-provider": {"name": "oidc", "config": {"id-token": site.kube.token}}}
    for login, said in [
        (files, CONNECTED),
        (files | {"client-key": str(site.plane.serving.key)}, "key values mismatch"),
        (files | {"exec": {"command": "false"}}, CONNECTED),
        (files | {"client-key": None}, "failed to load client key"),
        (provider, CONNECTED),
        (provider | {"auth-provider": {"name": "oidc", "config": {}}}, "no id-token"),
        (
            provider | {"auth-provider": {"name": "azure", "config": {"access-token": f"{site.kube.token}\n"}}},
            CONNECTED,
        ),
        ({"token": None, **{key: textwrap.fill(value, 76) for key, value in inline.items()}}, CONNECTED),
        (dict.fromkeys(("username", "password", "tokenFile", "client-key", *inline), ""), CONNECTED),
        (files | {"client-key": inline["client-key-data"][:200]}, "its file cannot be read"),
        ({"tokenFile": site.kube.token}, "the token file cannot be read"),
        ({"token": None, "exec": {"command": "echo", "args": ['{"status": {}}']}}, "printed no credential"),
    ]:
        told = site.command("plan", "--kubeconfig", kubeconfig(site, "config", user=login)).stderr
        assert said in told and site.kube.token not in told and inline["client-key-data"][:40] not in told, login


def test_a_kubeconfig_may_come_through_a_pipe(site):
    for content, said in ((site.plane.admin_kubeconfig.read_bytes(), CONNECTED), (b"\xff\xfea", "cut short")):
        assert said in site.command("plan", "--kubeconfig=/dev/stdin", stdin=content).stderr


RENEWING_PLUGIN = """
import json, os, sys, time
renews = os.path.exists("ran")
open("ran", "w")
if renews:
    exec(sys.argv[2])
expiry = f"{2999 if renews else 2000}-01-01T00:00:00Z"
print(json.dumps({"status": {"token": sys.argv[1], "expirationTimestamp": expiry}}))
"""


@pytest.mark.parametrize(
    ("renewal", "reason"), [("time.sleep(2)", CONNECTED), ("print(sys.argv[1]); sys.exit(3)", "NotLoggedIn")]
)
def test_a_renewal_is_outside_the_requests_deadline_and_is_never_quoted(site, renewal, reason):
    site.secrets.append(site.kube.token)
    plugin = {"command": sys.executable, "args": ["-c", RENEWING_PLUGIN, site.kube.token, renewal]}
    config = kubeconfig(site, "config", user={"token": None, "exec": plugin})
    refusal(site, reason, "--kubeconfig", config, "--request-timeout=1500ms")


def test_no_credentials_go_over_plain_http(site):
    """Like `kubectl proxy`, this one logs in for its clients."""
    front = site.stack.enter_context(HttpProxy(lambda path: site.plane.url + path))
    front.intercept = lambda call: answer(200, site.kube.call("GET", call.path))
    (site.folder / "token").write_text("hunter2")
    plugin = {"command": "sh", "args": ["-c", """echo '{"status": {"token": "hunter2"}}'"""]}
    for login in ({"token": "hunter2"}, {"tokenFile": "token"}, {"username": "me", "password": "x"}, {"exec": plugin}):
        config = kubeconfig(site, "config", {"server": front.url}, {"token": None, **login})
        assert "plain http, so no credentials are sent" in refusal(site, CONNECTED, "--kubeconfig", config)
    refusal(site, CONNECTED, "--server", front.url, "--token=hunter2")
    assert front.calls and not any("authorization" in call.headers for call in front.calls)


def test_the_api_server_is_reached_through_each_kind_of_proxy(site):
    socks = site.stack.enter_context(SocksProxy())
    refusal(site, CONNECTED, "--kubeconfig", kubeconfig(site, "config", {"proxy-url": socks.url}))
    assert socks.targets == [("127.0.0.1", site.plane.port)]
    for tls in (None, site.plane.serving.serve()):
        proxy = site.stack.enter_context(HttpProxy(tls=tls))
        env = {"HTTPS_PROXY": proxy.url.replace("//", "//me:proxy-password@")}
        refusal(site, CONNECTED, env=env | {"NO_PROXY": f",127.0.0.1:{site.plane.port}"})
        assert proxy.calls == []
        refusal(site, CONNECTED, env=env)
        assert [(call.method, "proxy-authorization" in call.headers) for call in proxy.calls] == [("CONNECT", True)]
    said = site.command("plan", env={"HTTPS_PROXY": "ftp://me:hunter2@127.0.0.1:1"}).stderr
    assert "is not an http, https or socks5 URL" in said and "hunter2" not in said


def test_the_api_servers_certificate_is_checked_as_kubectl_checks_it(site):
    intermediate = Certificate(site.folder / "intermediate", "intermediate", site.plane.ca, signs=True)

    def config(names, host="127.0.0.1", **cluster):
        tls = Certificate(site.folder / "front", "front", intermediate, names).serve()
        front = site.stack.enter_context(HttpProxy(lambda path: site.plane.url + path, host, tls, site.kube.tls))
        trust = encode({"certificate-authority-data": intermediate.pem})
        return ("--kubeconfig", kubeconfig(site, "config", {"server": front.url, **trust, **cluster}))

    refusal(site, CONNECTED, *config(LOOPBACK, "::1"))
    refusal(site, CONNECTED, *config(("other.invalid",), **{"tls-server-name": "other.invalid"}))
    refusal(site, CONNECTED, *config(("other.invalid",), **{"insecure-skip-tls-verify": True}))
    for flags in (lambda: config(("other.invalid",)), lambda: config(LOOPBACK, **{"tls-server-name": "other.invalid"})):
        said = refusal(site, "APIServerUnavailable", *flags())
        assert "the certificate is not trusted" in said and "mismatch" in said


def test_as_a_plugin_it_never_runs_the_manager(site):
    site.openstack()
    for name in ("kubectl-infracluster", "oc-infracluster"):
        (site.folder / name).symlink_to(site.binary)
    env = {"PATH": str(site.folder), "KUBECONFIG": str(site.plane.admin_kubeconfig)}
    for flags in ((), ("--leader-elect=false",)):
        done = kubectl(site, "infracluster", *flags, **env)
        assert done.returncode == 0 and "Usage: kubectl infracluster" in done.stdout
        assert "--leader-elect" not in done.stdout and "--as " in done.stdout
    done = subprocess.run([site.folder / "oc-infracluster", "plan", "-h"], env=env, capture_output=True, timeout=60)
    assert b"  oc infracluster plan" in done.stdout
    assert "kind: OpenStackCluster" in kubectl(site, "infracluster", "plan", **env).stdout
    assert site.kube.items("OpenStackCluster") == site.kube.items("Lease") == []


def test_an_expired_login_is_never_taken_for_an_outage(site):
    """The API server ends the connection after each 401, in a race with the reads that follow."""
    site.openshift("BareMetal", {})
    for _ in range(30):
        refusal(site, "NotLoggedIn", "--token=expired")
