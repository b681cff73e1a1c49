"""The fixtures of the end-to-end tests. See test/README.md."""

import itertools
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml
from clusters import KINDS, Desk, Lab, NoControl, Shared
from clusters.cluster import NamedCluster
from clusters.lab import remove_tree

NAMED = yaml.safe_load(Path(os.environ["CJS_TEST_CLUSTERS"]).read_text()) if "CJS_TEST_CLUSTERS" in os.environ else None
USUAL_KIND = os.environ.get("CJS_TEST_KIND", "slurm")
USUAL_NAMES = list(NAMED["clusters"])[:3] if NAMED else ["alpha", "beta", "gamma"]


def pytest_configure():
    # So that a time limit ends a run as Ctrl-C does, with its cores stopped and its files removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    if NAMED:
        items[:] = [item for item in items if {"cluster", "clusters", "each_kind"} & set(item.fixturenames)]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if call.excinfo and call.excinfo.errisinstance(NoControl):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1] + 1, str(call.excinfo.value))
    elif report.failed and "cjs" in getattr(item, "funcargs", {}):
        report.sections.append(("the core's log", item.funcargs["cjs"].log()[-8000:]))


@pytest.fixture(scope="session")
def lab():
    with Lab() as lab:
        yield lab


@pytest.fixture(scope="session")
def standing():
    """Clusters by name that outlast a test."""
    return {name: NamedCluster(name, settings) for name, settings in NAMED["clusters"].items()} if NAMED else {}


@pytest.fixture
def borrow(lab, standing):
    """borrow(kind, names): standing clusters, started if need be, and reset after the test."""
    borrowed = set()

    def borrow(kind, names):
        missing = [name for name in names if name not in standing]
        standing.update(zip(missing, lab.start_many(kind, missing), strict=True))
        for name in set(names) - borrowed:
            standing[name].prepare()
        borrowed.update(names)
        return [standing[name] for name in names]

    yield borrow
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: standing[name].reset(), borrowed))


@pytest.fixture
def cluster(borrow):
    return borrow(USUAL_KIND, USUAL_NAMES[:1])[0]


@pytest.fixture
def clusters(borrow):
    if len(USUAL_NAMES) < 3:
        raise NoControl("needs three clusters")
    return borrow(USUAL_KIND, USUAL_NAMES)


@pytest.fixture(params=list(KINDS))
def each_kind(request, borrow):
    if NAMED:
        names = [name for name, settings in NAMED["clusters"].items() if settings["kind"] == request.param]
        if not names:
            raise NoControl("no such cluster is named")
        return borrow(request.param, names[:1])[0]
    return borrow(request.param, [USUAL_NAMES[0] if request.param == USUAL_KIND else f"{request.param}1"])[0]


@pytest.fixture
def make_cluster(lab):
    if NAMED:
        raise NoControl("makes its own clusters")
    made = []
    numbers = itertools.count(1)

    def make_cluster(kind="host", name=None, **options):
        made.append(lab.start(kind, name or f"site{next(numbers)}", **options))
        return made[-1]

    yield make_cluster
    for cluster in made:
        lab.stop(cluster)


@pytest.fixture
def shared(lab):
    if NAMED and "shared" not in NAMED:
        raise NoControl("needs a `shared` directory")
    directory = Shared(NAMED["shared"] if NAMED else lab.shared)
    yield directory
    remove_tree(directory.path)


@pytest.fixture
def cjs(lab, borrow):
    """Depends on `borrow` so that the core is gone before the clusters are reset."""
    desk = Desk(lab.new_directory("user"))
    yield desk
    try:
        if NAMED and desk.state.exists():
            desk.delete_all()
    finally:
        desk.close()


@pytest.fixture
def far(cjs, borrow):
    """A host that cannot see the user's files, and is all that is configured."""
    (host,) = borrow("host", ["host1"])
    cjs.configure(host.entry(slots=4))
    return host
