"""Fixtures for every suite. docs/testing.md describes them."""

import os
import subprocess
from contextlib import ExitStack, closing, contextmanager
from functools import partial

import pytest

pytest.register_assert_rewrite("integration.clients", "integration.rounding")

from engines import mysql as mysql_engine  # noqa: E402
from engines import ssb  # noqa: E402
from engines.kylin_models import DEMO_MODELS  # noqa: E402
from engines.kylin_server import KylinServer  # noqa: E402
from engines.starrocks.server import StarRocksServer  # noqa: E402
from integration.clients import connect  # noqa: E402
from integration.sandbox import Sandbox  # noqa: E402
from integration.turnout import Turnout, default_settings, merge  # noqa: E402
from live.clusters import ClusterError, Clusters  # noqa: E402
from live.sandbox import LiveSandbox  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--superset", action="store_true", help="also drive Apache Superset")
    parser.addoption("--live", action="store_true", help="run the live tests on real clusters")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """A parallel run keeps a file in one process, as it does the folders that share servers."""
    for item in items:
        folder = item.path.parent.name
        group = folder if folder in ("clients", "dashboard", "live") else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))
        if folder == "live":
            item.add_marker(pytest.mark.live)
        if config.getoption("--live"):  # a build on a real Kylin takes minutes
            item.add_marker(pytest.mark.timeout(0), append=False)


@pytest.fixture(scope="session")
def live_clusters():
    try:
        return Clusters.named_in(os.environ)
    except ClusterError as error:
        pytest.exit(str(error), 2)


@pytest.fixture(scope="session")
def mariadb(tmp_path_factory):
    with ssb.server(tmp_path_factory.mktemp("mariadb")) as server:
        yield server


@pytest.fixture(scope="session")
def mysql(tmp_path_factory, certificate):
    if not mysql_engine.SERVER.exists():
        pytest.skip(mysql_engine.MISSING)
    tls = f"--ssl-cert={certificate[0]}", f"--ssl-key={certificate[1]}"
    with mysql_engine.server(tmp_path_factory.mktemp("mysql"), tls) as server:
        yield server


@pytest.fixture(scope="session")
def starrocks(mariadb):
    with StarRocksServer(mariadb) as server:
        server.partition_ssb()
        yield server


@pytest.fixture(scope="session")
def bare_kylin(mariadb):
    """Kylin without waiting for the demo's models to be built."""
    with KylinServer(source_port=mariadb.port, log=mariadb.folder / "kylin.log") as server:
        yield server


@pytest.fixture(scope="session")
def kylin(bare_kylin, starrocks):
    bare_kylin.define_models(DEMO_MODELS)
    return bare_kylin


@pytest.fixture(autouse=True)
def _restore_stand_ins(request):
    """Undoes what a test did to the shared stand-ins, a kill included."""
    sandboxed = "open_sandbox" in request.fixturenames and not request.config.getoption("--live")
    servers = [
        request.getfixturevalue(name)
        for name in ("starrocks", "bare_kylin")
        if sandboxed or name in request.fixturenames
    ]
    yield
    for server in servers:
        if isinstance(server, StarRocksServer):
            server.start().reset()
        elif isinstance(server, KylinServer):
            server.start().clear_faults()
            server.clear_requests()


@pytest.fixture
def start_frontend(mariadb, starrocks):
    """start_frontend(**options) adds a frontend over the same data; see StarRocksServer."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(StarRocksServer(mariadb, **options))


@contextmanager
def _turnouts(tmp_path_factory, starrocks, kylin, passwords=None):
    """Without StarRocks, there are no default settings."""
    with ExitStack() as stack:

        def start(changes=None, *, wait=True, environment=passwords):
            defaults = default_settings(starrocks, kylin) if starrocks else {}
            settings = merge(defaults, changes or {})
            turnout = Turnout(tmp_path_factory.mktemp("turnout"), settings, environment)
            stack.callback(turnout.stop)
            turnout.start()
            if wait and {"kylin", "admin"} <= settings.keys():
                turnout.wait_for_kylin()
            return turnout

        yield start


@pytest.fixture
def start_turnout(tmp_path_factory, starrocks, kylin):
    """start_turnout(changes, wait=True); with wait=False, Kylin's catalog may not be loaded."""
    with _turnouts(tmp_path_factory, starrocks, kylin) as start:
        yield start


@pytest.fixture
def start_relay(tmp_path_factory, starrocks):
    """Like start_turnout, but without Kylin."""
    with _turnouts(tmp_path_factory, starrocks, None) as start:
        yield start


@pytest.fixture(scope="module")
def module_settings():
    """A module defines its own to change the settings of `turnout` and `router`."""
    return {}


@pytest.fixture(scope="module")
def turnout(tmp_path_factory, starrocks, kylin, module_settings):
    with _turnouts(tmp_path_factory, starrocks, kylin) as start:
        yield start(module_settings)


@pytest.fixture
def client(turnout):
    with turnout.connect() as connection:
        yield connection


@pytest.fixture
def direct(starrocks):
    with connect(starrocks) as connection:
        yield connection


@pytest.fixture(scope="session")
def open_sandbox(request, tmp_path_factory):
    """`with open_sandbox() as box`, from any thread. With --live, it is on the real clusters."""
    if request.config.getoption("--live"):
        clusters = request.getfixturevalue("live_clusters")
        engines, make = (None, None, clusters.passwords), partial(LiveSandbox, clusters)
    else:
        engines = [request.getfixturevalue(name) for name in ("starrocks", "bare_kylin")]
        make = partial(Sandbox, *engines)

    @contextmanager
    def opened():
        with _turnouts(tmp_path_factory, *engines) as start, closing(make(start)) as box:
            yield box

    return opened


@pytest.fixture
def sandbox(open_sandbox):
    with open_sandbox() as box:
        yield box


@pytest.fixture(scope="module")
def module_sandbox(open_sandbox):
    with open_sandbox() as box:
        yield box


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """A self-signed certificate for localhost and 127.0.0.1: (certificate file, key file)."""
    folder = tmp_path_factory.mktemp("tls")
    files = folder / "server.pem", folder / "server.key"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"]
    command += ["-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"]
    subprocess.run(
        [*command, "-out", files[0], "-keyout", files[1]], check=True, capture_output=True
    )
    return files
