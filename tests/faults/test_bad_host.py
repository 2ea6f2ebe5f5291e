"""Trouble with turnout's own host. test_history_durability.py has that of its disk."""

import os
import resource
from contextlib import ExitStack
from datetime import date, timedelta

import pytest

from faults.bad_host import bad_host
from faults.scenario import ENGINES, SETTINGS
from integration.freshness import SALES, in_year, total
from integration.harness import query, wait_for
from integration.raw_client import TLS, RawClient, error_code
from integration.turnout import merge

DAY = 86400


@pytest.fixture
def host(tmp_path):
    return bad_host(tmp_path)


@pytest.fixture
def settings(certificate):
    tls = {"mode": "optional", "certificate_file": certificate[0], "key_file": certificate[1]}
    return merge(SETTINGS, {"clients": {"tls": tls}})


def test_every_socket_moves_one_byte_at_a_time(shared_scene, scenario, host, settings):
    troubles, environment = host
    troubles.single_bytes = True
    slow = {"kylin": {"catalog_refresh": "20s"}, "freshness": {"interval": "20s"}}
    turnout = shared_scene.box.start_turnout(merge(settings, slow), environment=environment)
    for flags in 0, TLS:
        scenario.run_until_it_passes(turnout, flags)
    turnout.stop()
    assert not scenario.errors


def test_a_reply_is_in_the_history_though_its_worker_loses_the_processor(shared_scene, host):
    troubles, environment = host
    turnout = shared_scene.box.start_turnout(environment=environment)
    with RawClient(turnout).log_in() as client:
        troubles.pause_after_send = 100_000
        for number in range(3):
            client.query(f"SELECT {number}")
            (newest,) = turnout.history("limit=1")
            assert (newest["sql"], newest["rows"]) == (f"SELECT {number}", 1)
    turnout.stop()


def test_a_failed_allocation_ends_turnout_with_a_message(shared_scene, scenario, host, settings):
    troubles, environment = host
    turnout = shared_scene.box.start_turnout(settings, environment=environment)
    scenario.run_until_it_passes(turnout)
    recorded = {record["sql"] for record in turnout.history()}
    troubles.no_memory = True
    scenario.passes(turnout)  # fails on a wrong answer
    wait_for(lambda: not turnout.running, "turnout to end")
    assert "failed to allocate" in turnout.log
    turnout.kill()

    turnout.start()
    assert recorded <= {record["sql"] for record in turnout.history()}
    scenario.run_until_it_passes(turnout)
    turnout.stop()


@pytest.mark.parametrize("odd", [0, 1])
def test_no_file_descriptors(shared_scene, scenario, settings, odd):
    """A client takes two, so either the first or the second is the one that is missing."""
    turnout = shared_scene.box.start_turnout(settings)
    scenario.run_until_it_passes(turnout)
    limits = resource.prlimit(turnout.pid, resource.RLIMIT_NOFILE)
    with ExitStack() as stack:
        bystander = stack.enter_context(RawClient(turnout)).log_in()
        few = len(os.listdir(f"/proc/{turnout.pid}/fd")) + 6 + odd
        resource.prlimit(turnout.pid, resource.RLIMIT_NOFILE, (few, limits[1]))
        greetings = [stack.enter_context(RawClient(turnout)).greeting for _ in range(20)]
        refusals = [greeting for greeting in greetings if error_code(greeting)]
        assert refusals
        assert all(b"Too many open files" in refusal for refusal in refusals)
        turnout.reload()
        assert len(scenario.converse(bystander)) == len(ENGINES)
    resource.prlimit(turnout.pid, resource.RLIMIT_NOFILE, limits)
    scenario.run_until_it_passes(turnout, TLS)
    assert turnout.http("/readyz")[0] == 200
    turnout.stop()


@pytest.mark.parametrize("days", [-30, 400])
def test_a_jump_of_the_clock_hides_no_change_and_deletes_no_history(scene, host, days):
    troubles, environment = host
    old, new = total(in_year(1995)), total(in_year(1998))
    these_days = " AND ".join(f"DATE '{date.today() + timedelta(n)}'" for n in (-2, 2))
    scene.partition().define(SALES)
    scene.start(environment=environment)
    scene.assert_on_kylin(new)
    query(scene.client, "SELECT 'before the jump'")

    for ahead in days * DAY, 0:
        troubles.clock_ahead = ahead
        scene.assert_on_kylin(old)
        scene.assert_on_kylin(old.replace("SELECT", f"SELECT CURDATE() BETWEEN {these_days},"))
        scene.raise_amounts(1998)
        scene.assert_saved(new, "source_changed")

        def rebuilt():
            scene.box.refresh_segments("sales", "1998-06-01")
            return scene.route(new).engine == "kylin"

        wait_for(rebuilt, "the new segment to count")
        scene.assert_on_kylin(new)
    assert "SELECT 'before the jump'" in [record["sql"] for record in scene.turnout.history()]
