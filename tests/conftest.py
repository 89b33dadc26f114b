"""Each worker keeps one control plane, and each test gets it emptied, as `site`.

Whatever a test is about, it also proves the operator's promises: see `check_promises`.
"""

import fnmatch
import json
import os
from contextlib import ExitStack
from pathlib import Path

import pytest

from lab import crds, platforms
from lab.cloud import Cloud
from lab.control_plane import ControlPlane, NoControllerManager
from lab.process import eventually, keep_to_own_cores
from lab.site import Site, prepare
from lab.workers import Tenant

OPTIONAL = {
    "peers": "a folder of other projects' programs, as CONTRIBUTING.md lays it out",
    "prometheus": "Prometheus's binary, with promtool beside it",
    "oc": "OpenShift's client",
}
# The fixtures that repeat a test for each folder of real CRDs, with a file that the folder must have.
CRD_FIXTURES = {"every_crd": "*", "crds_with_platforms": "*metal3clusters*", "crds_with_classes": "*kamaji*"}


def pytest_addoption(parser):
    parser.addoption("--crds", action="append", default=[], type=Path, help="a folder of real CRDs; may be repeated")
    parser.addoption("--releases", type=Path, help="a folder of folders, each with a release's CRDs and policies/")
    parser.addoption("--write-docs", action="store_true", help="rewrite the table of releases in docs/platforms.md")
    parser.addoption("--write-fixtures", action="store_true", help="record the Machine API's defaults anew; serially")
    for name, what in OPTIONAL.items():
        parser.addoption(f"--{name}", type=Path, help=what)


def pytest_configure(config):
    config.addinivalue_line("markers", "changes(*patterns): what the commands may change or delete in this test")
    if "LAB" not in os.environ:
        raise pytest.UsageError("run the tests with hack/test, which starts the cloud")
    if worker := os.environ.get("PYTEST_XDIST_WORKER"):
        keep_to_own_cores(int(worker.removeprefix("gw")), int(os.environ["PYTEST_XDIST_WORKER_COUNT"]))


def pytest_collection_modifyitems(items):
    """Puts tests on the same CRDs in a row. A worker takes a stretch of this list."""

    def crds_of(item):
        params = item.callspec.params if hasattr(item, "callspec") else {}
        folders = [(name, str(params[name] or "")) for name in CRD_FIXTURES if name in params]
        generation = [value for value in params.values() if value in ("old", "new")]
        return folders, generation

    items.sort(key=lambda item: (item.path.parent, crds_of(item)))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except NoControllerManager as absent:
        pytest.skip(f"ignored without kube-controller-manager: {absent}")


def pytest_collection_finish(session):
    """Asks hack/test for the compute services, which so start while other tests run."""
    absent = set() if session.config.getoption("peers") else {"managers_home"}
    if any("compute" in item.fixturenames and absent.isdisjoint(item.fixturenames) for item in session.items):
        Path(os.environ["LAB"]).with_name("compute.wanted").touch()


def pytest_generate_tests(metafunc):
    folders = metafunc.config.getoption("crds")
    for fixture, having in CRD_FIXTURES.items():
        if fixture in metafunc.fixturenames:
            fit = [folder for folder in folders if having == "*" or any(folder.glob(having))]
            metafunc.parametrize(fixture, [None, *fit], ids=["generated", *(f.name for f in fit)], indirect=True)
    if "crds_with_template" in metafunc.fixturenames:
        fit = [folder for folder in folders if any(folder.glob("openstackmachinetemplates*"))]
        each_or_skip(metafunc, "crds_with_template", fit, "--crds with the OpenStackMachineTemplate's", indirect=True)
    if "managers_home" in metafunc.fixturenames:
        home = metafunc.config.getoption("peers")
        found = sorted(path.parent for path in home.resolve().glob("[0-9]*/capo-manager")) if home else []
        each_or_skip(metafunc, "managers_home", found, "--peers with a release's Cluster API and CAPO")
    if "release_folder" in metafunc.fixturenames:
        home = metafunc.config.getoption("releases")
        found = sorted({path.parent.resolve() for path in home.glob("*/*.yaml")}) if home else []
        assert found or not home, f"--releases: {home} has no folder with CRDs"
        each_or_skip(metafunc, "release_folder", found, "--releases")


def each_or_skip(metafunc, fixture, folders, option, **options):
    ignored = pytest.param(None, marks=pytest.mark.skip(f"ignored without {option}"))
    metafunc.parametrize(fixture, [pytest.param(each, id=each.name) for each in folders] or [ignored], **options)


def optional(request, name):
    path = request.config.getoption(f"--{name}")
    if not path:
        pytest.skip(f"ignored without --{name}, {OPTIONAL[name]}")
    assert path.exists(), f"--{name}: {path} does not exist"
    return path.resolve()


def from_peers(request, name):
    path = optional(request, "peers") / name
    if not path.exists():
        pytest.skip(f"ignored without {name} in --peers")
    return path


@pytest.fixture
def peer(request, site):
    binary = from_peers(request, "4.20/go-original")
    site.admit_peer()
    return binary


@pytest.fixture
def capi_manager(request):
    return from_peers(request, "upstream/capi-manager")


@pytest.fixture
def machineset_controller(request):
    from_peers(request, "5.0/mao")
    return from_peers(request, "5.0/machineset-controller")


@pytest.fixture
def prometheus(request):
    return optional(request, "prometheus")


@pytest.fixture
def oc(request):
    return optional(request, "oc")


@pytest.fixture
def providers_home(request):
    return from_peers(request, "upstream")


@pytest.fixture
def newest_release(request):
    if not request.config.getoption("releases"):
        pytest.skip("ignored without --releases")
    return request.config.getoption("releases").resolve() / "5.0"


@pytest.fixture
def released(request):
    return from_peers(request, "released")


@pytest.fixture(scope="session")
def shared():
    return json.loads(Path(os.environ["LAB"]).read_text())


@pytest.fixture(scope="session")
def compute(shared):
    """The cloud, once Nova, Placement, Glance and Cinder answer too."""
    outcome = Path(os.environ["LAB"]).with_name("compute.outcome")
    eventually(outcome.exists, "the compute services", 1200)
    assert not outcome.read_text(), outcome.read_text()
    return Cloud(**shared["cloud"])


@pytest.fixture(scope="session")
def tenant(compute):
    """A project whose workers have several NICs and volumes. Tests may add to it, under names of their own."""
    tenant = Tenant(compute, "nics")
    tenant.add_volumes()
    return tenant


@pytest.fixture(scope="session")
def binary(shared):
    return Path(shared["binary"])


@pytest.fixture(scope="session")
def every_generated():
    return crds.generated()


@pytest.fixture(scope="session")
def generated(every_generated):
    return crds.needed(every_generated, "OpenStackCluster")


@pytest.fixture
def every_crd(request, every_generated):
    """Runs the test on the generated CRDs, and with each folder of real ones laid over them."""
    return every_generated | (crds.lean(request.param) if request.param else {})


@pytest.fixture
def crds_with_platforms(request, every_generated):
    """Like `every_crd`, for only those folders that have more platforms than OpenStack."""
    return every_generated | (crds.lean(request.param) if request.param else {})


@pytest.fixture
def crds_with_classes(request):
    """Runs the test with no real CRDs, and with each folder that has the providers' templates."""
    return crds.lean(request.param) if request.param else {}


@pytest.fixture
def crds_with_template(request):
    return crds.lean(request.param)


@pytest.fixture
def real_class_crds(request):
    """Those of every folder, a later one winning. Cluster API's manager cannot work with stand-ins alone."""
    real = {}
    for folder in request.config.getoption("crds"):
        real |= crds.lean(folder)
    assert crds.name_of(real, "ClusterClass"), "this test needs --crds with Cluster API's own CRDs"
    return real


@pytest.fixture(autouse=True)
def commands_change_only_what_is_expected(request, monkeypatch):
    """On every site that the test makes. A pattern of the marker `changes` reads "VERB RESOURCE.GROUP/NAME"."""
    sites, make = [], Site.__init__

    def make_and_note(site, *args):
        make(site, *args)
        sites.append(site)

    monkeypatch.setattr(Site, "__init__", make_and_note)
    yield
    expected = [pattern for marker in request.node.iter_markers("changes") for pattern in marker.args]
    changes = {change for site in sites for change in site.changes_by_commands()}
    unexpected = [change for change in sorted(changes) if not any(fnmatch.fnmatch(change, each) for each in expected)]
    assert not unexpected, f"the commands did more than the test expects: {unexpected}"
    calls = [call for site in sites if hasattr(site, "front") for call in site.front.calls]
    has_reached_nova = any(call.answered and call.path.startswith("/nova/") for call in calls)
    assert "compute" in request.fixturenames or not has_reached_nova, "alone, it would fail without the fixture compute"


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def namespace(site):
    """A new one, since nothing here empties a namespace that is deleted."""
    return site.kube.create("Namespace", "", metadata={"generateName": "test-"})["metadata"]["name"]


@pytest.fixture
def on(site, every_generated):
    """Puts the site on one of `lab.platforms`."""

    def install(name, **options):
        site.plane.use_crds(crds.needed(every_generated, platforms.ALL[name].kind, "AzureClusterIdentity"))
        return platforms.install(site, name, **options)

    return install


@pytest.fixture
def crd_set(every_crd, compute):
    """What OpenStack needs of `every_crd`. The site starts with these installed. On v1alpha7, Nova is asked too."""
    return crds.needed(every_crd, "OpenStackCluster")


@pytest.fixture(scope="session")
def plane(tmp_path_factory, generated):
    with ExitStack() as stack:
        plane = ControlPlane(stack, tmp_path_factory.mktemp("plane"))
        prepare(plane)
        plane.use_crds(generated)
        yield plane


@pytest.fixture
def site(request, plane, shared, binary, generated, tmp_path):
    with ExitStack() as stack:
        site = Site(stack, tmp_path, plane, binary, Cloud(**shared["cloud"]))
        stack.callback(plane.drop_edited_crds, site.audit_offset)
        site.clear()
        site.install()
        plane.default_to_crds(request.getfixturevalue("crd_set") if "crd_set" in request.fixturenames else generated)
        site.expects_denials = False
        site.secrets = ["-password", "gAAAA"]
        yield site
    print_logs(site)
    check_promises(site)


@pytest.fixture
def own_site(shared, binary, tmp_path):
    """On a control plane of its own, with no CRDs, for webhooks and policies that forbid clearing up."""
    with ExitStack() as stack:
        (tmp_path / "plane").mkdir()
        plane = ControlPlane(stack, tmp_path / "plane")
        prepare(plane)
        site = Site(stack, tmp_path, plane, binary, Cloud(**shared["cloud"]))
        site.expects_denials = False
        site.secrets = ["-password", "gAAAA"]
        yield site
        print_logs(site)
        if site.managers:
            check_promises(site)


def print_logs(site):
    for log in sorted(site.folder.glob("*manager*.log")):
        print(f"--- {log.name}\n{log.read_text(errors='replace')[-6000:]}")


def check_promises(site):
    for event in site.audit():
        target, verb = event.get("objectRef", {}), event["verb"]
        if event.get("annotations", {}).get("authorization.k8s.io/decision") == "forbid":
            assert site.expects_denials, f"RBAC refused {verb} {event['requestURI']}"
        assert "delete" not in verb
        if target.get("resource", "").endswith(("clusters", "identities")) and "subresource" not in target:
            assert verb in ("list", "watch", "create")
    said = json.dumps([site.kube.items("Event"), site.conditions(), [manager.log for manager in site.managers]])
    for secret in (*site.secrets, *(manager.token for manager in site.managers), "panicked"):
        assert secret not in said
