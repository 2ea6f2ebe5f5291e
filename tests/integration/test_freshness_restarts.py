"""Findings are kept in the data folder, across a restart, a crash and a takeover."""

import pytest

from engines.kylin_models import Segment
from integration.api import Api
from integration.freshness import (
    SALES,
    by_city,
    in_year,
    scene_fixture,  # noqa: F401
    star,
    total,
)
from integration.harness import query, wait_for
from integration.test_freshness_monitor import scans
from integration.test_takeover import succeed, wait_for_ready  # noqa: F401
from integration.turnout import merge

STALE = {"freshness": {"max_staleness": "60s"}}
COUNTS_ONLY = {"freshness": {"max_staleness": "60s", "max_checksum_values": 0}}


def stored(scene):
    return scene.turnout.folder / "data/findings.jsonl"


def problem(scene):
    listed = Api(scene.turnout).get("/api/status")["problems"]
    return "".join(entry["detail"] for entry in listed if entry["check"] == "findings")


@pytest.mark.parametrize("crash", [False, True], ids=["stop", "crash"])
def test_updates_without_versions_before_and_during_a_restart(scene, crash):
    scene.define(SALES)
    scene.start(STALE, catalog="hive")
    scene.assert_on_kylin(total())
    scene.raise_amounts(1998)
    scene.assert_saved(total(in_year(1998)), "source_changed")
    with scene.down(crash):
        scene.raise_amounts(1997)
    scene.assert_saved(total(in_year(1998)), "source_changed")
    scene.assert_saved(total(in_year(1997)), "source_changed")
    scene.assert_on_kylin(total(in_year(1995)))


def test_a_lookup_without_versions_that_changes_while_turnout_is_down(scene):
    scene.define(star("INNER"))
    scene.start(STALE, catalog="hive")
    scene.assert_on_kylin(by_city("INNER"))
    with scene.down(crash=True):
        scene.execute("UPDATE shops SET city = 'Bern' WHERE shop_id = 1")
    scene.assert_saved(by_city("INNER"), "source_changed", "shops")


def test_a_write_that_only_turnout_saw_survives_a_takeover(scene, mariadb, succeed):  # noqa: F811
    scene.define(star("INNER"))
    scene.start(COUNTS_ONLY, backend=mariadb)
    scene.assert_on_kylin(by_city("INNER"))
    with scene.box.connect(scene.turnout, "admin", autocommit=True) as writer:
        query(writer, "UPDATE shops SET city = 'Bern'")
    successor = succeed(scene.turnout)
    wait_for_ready(scene.turnout, successor.pid)
    wait_for(lambda: not scene.turnout.running, "the old process to end")
    scene.client = scene.connect(scene.turnout)
    scene.assert_saved(by_city("INNER"), "source_changed", "shops")

    before = stored(scene).read_bytes()
    scene.box.refresh_segments("sales")
    scene.assert_on_kylin(by_city("INNER"))
    assert stored(scene).read_bytes() != before


def test_a_write_that_is_open_at_a_crash(scene, mariadb):
    scene.define(SALES)
    scene.start(merge(COUNTS_ONLY, {"freshness": {"interval": "30s"}}), backend=mariadb)
    scene.assert_on_kylin(total())
    writer = scene.box.connect(scene.turnout, "admin", autocommit=False)
    query(writer, "UPDATE sales SET amount = 1 WHERE id = 0")
    wait_for(lambda: '"being_written":true' in stored(scene).read_text(), "the note", 20)
    with scene.down(crash=True):
        writer.close()
        scene.execute("UPDATE sales SET amount = 1 WHERE id = 0")  # as if it had been committed
    scene.assert_saved(total(), "source_changed")
    scene.box.refresh_segments("sales")
    scene.assert_on_kylin(total())


def test_a_table_swapped_for_an_older_one_while_turnout_is_down(scene):
    scene.partition().define(SALES)
    scene.start()
    scene.assert_on_kylin(total())
    with scene.down():
        scene.raise_amounts(1998)
        scene.partition()
    scene.assert_saved(total(), "source_changed")


@pytest.mark.parametrize("seen", [True, False], ids=["seen", "unseen"])
def test_a_merge_while_turnout_is_down_goes_by_its_parts(scene, seen):
    def build():
        scene.add_sale("1999-02-03")
        scene.box.build_segment("sales", Segment("1999-01-01", "2000-01-01"))

    scene.partition().define(SALES)
    if seen:
        build()
    scene.start()
    scene.assert_on_kylin(total())
    with scene.down():
        if not seen:
            build()
            scene.raise_amounts(1999)
            scene.box.settle()
        scene.kylin.merge_segments("sales", scene.name)
    if seen:
        scene.assert_on_kylin(total())
    else:
        scene.assert_saved(total(), "source_changed", "before Kylin merged")


def test_unchanged_native_tables_are_not_read_after_a_restart(scene, starrocks):
    scene.add_sale("1999-02-03")
    scene.partition().define(star("INNER"))
    scene.start()
    scene.assert_on_kylin(by_city("INNER", in_year(1995)))
    with scene.down(crash=True):
        starrocks.clear_log()
    scene.assert_on_kylin(by_city("INNER", in_year(1995)))
    scene.assert_saved(by_city("INNER"), "range_not_built", "1999-02-03")
    assert scans(starrocks) == []


def test_a_damaged_file_is_neither_trusted_nor_replaced(scene):
    scene.partition().define(SALES)
    scene.start()
    scene.assert_on_kylin(total())
    with scene.down():
        good = stored(scene).read_text()
        damaged = good.replace('"rows":12', '"rows":13', 1)
        stored(scene).write_text(damaged)
    scene.assert_refused(total(), "freshness_unknown", "cannot read the findings")
    wait_for(lambda: "findings.jsonl is damaged" in problem(scene), "the problem")
    with scene.down():
        assert stored(scene).read_text() == damaged

    stored(scene).write_text(good)
    scene.assert_on_kylin(total())
    wait_for(lambda: not problem(scene), "the problem to end")


def test_what_cannot_be_stored_is_not_used(scene):
    scene.partition().define(SALES)
    scene.start()
    scene.assert_on_kylin(total())
    stored(scene).unlink()
    stored(scene).mkdir()
    scene.box.refresh_segments("sales", "1998-06-01")
    scene.assert_refused(total(), "freshness_unknown", "cannot store the findings")
    wait_for(lambda: "cannot write" in problem(scene), "the problem")
    stored(scene).rmdir()
    scene.assert_on_kylin(total())
    assert stored(scene).is_file()


def test_commands_read_the_findings_and_leave_them_alone(scene):
    scene.define(SALES)
    scene.start(STALE, catalog="hive")
    scene.assert_on_kylin(total())
    scene.turnout.stop()
    scene.raise_amounts(1998)
    before = stored(scene).read_bytes()
    assert "has changed since" in scene.turnout.run("doctor").stdout
    scene.turnout.run("verify")
    assert stored(scene).read_bytes() == before
