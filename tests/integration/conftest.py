"""Fixtures that run a test in front of each kind of server that turnout can relay to."""

import pytest

from integration.turnout import Turnout, default_settings, merge

# Each is the name of a fixture with a host and a port, the `ssb` data and the usual accounts.
BACKENDS = ["starrocks", "mariadb", "mysql"]


@pytest.fixture(scope="module", params=BACKENDS)
def backend(request):
    return request.getfixturevalue(request.param)


def _serve(tmp_path_factory, backend, kylin=None, changes=None):
    settings = merge(default_settings(backend, kylin), changes or {})
    turnout = Turnout(tmp_path_factory.mktemp("turnout"), settings)
    try:
        turnout.start()
        yield turnout.wait_for_kylin() if kylin else turnout
    finally:
        turnout.stop()


@pytest.fixture(scope="module")
def relay(tmp_path_factory, backend):
    """turnout in front of `backend`, without Kylin."""
    yield from _serve(tmp_path_factory, backend)


@pytest.fixture(scope="module")
def router(tmp_path_factory, backend, kylin, module_settings):
    """turnout in front of `backend` and Kylin."""
    yield from _serve(tmp_path_factory, backend, kylin, changes=module_settings)
