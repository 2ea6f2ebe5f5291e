"""With --live these tests use the clusters in the environment; otherwise, the stand-ins."""

import secrets
from contextlib import ExitStack

import pytest

from engines import ssb
from engines.kylin_modelling import modelling_front
from integration.clients import connect
from integration.turnout import Turnout, address, merge
from live.clusters import Clusters, Kylin, StarRocks
from live.sample import Sample
from live.sandbox import live_settings


@pytest.fixture(scope="package")
def clusters(request):
    if request.config.getoption("--live"):
        yield request.getfixturevalue("live_clusters")
        return
    starrocks, kylin = map(request.getfixturevalue, ("starrocks", "bare_kylin"))
    with modelling_front(kylin) as url:
        yield Clusters(
            StarRocks(starrocks.host, starrocks.port, *ssb.ADMIN),
            Kylin(url, kylin.user, kylin.password),
            address(starrocks),
        )


@pytest.fixture(scope="package")
def sample(clusters):
    scratch = Sample(clusters, f"turnout_test_{secrets.token_hex(4)}")
    with ExitStack() as undo:
        scratch.create(undo)
        scratch.fill(lines=2000)
        yield scratch


@pytest.fixture
def direct(clusters, sample):
    with clusters.starrocks.connect(sample.name) as connection:
        yield connection


@pytest.fixture(scope="package")
def turnout(clusters, sample, tmp_path_factory):
    settings = merge(live_settings(sample), {"split": None})
    router = Turnout(tmp_path_factory.mktemp("turnout"), settings, clusters.passwords)
    try:
        yield router.start().wait_for_kylin()
    finally:
        router.stop()


@pytest.fixture
def client(turnout, clusters, sample):
    starrocks = clusters.starrocks
    with connect(turnout, starrocks.user, starrocks.password, sample.name) as connection:
        yield connection
