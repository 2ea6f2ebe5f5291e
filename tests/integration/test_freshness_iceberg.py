"""Iceberg tables, whose versions come from their metadata logs."""

import time

import pytest

from engines.kylin_models import Segment
from integration.freshness import (
    SALES,
    by_city,
    in_year,
    model,
    scene_fixture,  # noqa: F401
    star,
    total,
)
from integration.harness import query, wait_for
from integration.turnout import merge

UNCACHED = {"iceberg_table_cache_ttl_sec": "0"}
EXACT = {"freshness": {"max_staleness": "0"}}
LOG = "metadata_log_entries"


def readings(starrocks):
    return sum(LOG in sql for sql in starrocks.statements())


def wait_for_readings(starrocks, count=3):
    wanted = readings(starrocks) + count
    wait_for(lambda: readings(starrocks) >= wanted, "readings of the log")


@pytest.fixture
def start(scene, starrocks):
    """Builds the model once turnout has seen the tables, whose changes have no times."""

    def run(definition=SALES, sql=None, settings=None, properties=UNCACHED):
        starrocks.add_catalog("lake", "iceberg", properties)
        scene.define(definition)
        scene.start(merge(EXACT, settings or {}), catalog="lake")
        scene.assert_refused(sql or total(), "source_changed", "refresh")
        time.sleep(1)
        scene.box.refresh_segments("sales")
        scene.assert_on_kylin(sql or total())

    return run


@pytest.mark.parametrize("properties", [UNCACHED, {"enable_iceberg_metadata_cache": "FALSE"}])
def test_a_commit_is_in_the_next_answer(scene, start, properties):
    settings = {"freshness": {"interval": "1h", "max_checksum_values": 0}}
    start(settings=settings, properties=properties)
    scene.raise_amounts(1998)
    assert scene.engine_of_right_answer(total().format(db=scene.database)) == "starrocks"
    scene.assert_saved(total(), "source_changed")


def test_a_commit_from_before_turnout_started_is_not_dated_by_the_log(scene, starrocks):
    starrocks.add_catalog("lake", "iceberg", UNCACHED)
    scene.define(SALES)
    scene.raise_amounts(1998)
    scene.start(EXACT, catalog="lake")
    scene.assert_saved(total(), "source_changed")


def test_checksums_find_the_segment_that_a_commit_touched(scene, start):
    start()
    scene.raise_amounts(1998)
    scene.assert_saved(total(), "source_changed", "1998-01-01")
    scene.assert_on_kylin(total(in_year(1995)))


@pytest.mark.parametrize("definition", [SALES, model(partition=None, segments=[Segment()])])
def test_a_compaction_needs_no_refresh(scene, starrocks, start, definition):
    start(definition)
    starrocks.compact(f"{scene.name}.sales")
    wait_for_readings(starrocks)
    scene.assert_on_kylin(total())


@pytest.mark.parametrize("crash", [False, True], ids=["stop", "crash"])
def test_a_restart_needs_no_refresh_and_hides_no_commit(scene, start, crash):
    start(star("INNER"), by_city("INNER"), {"freshness": {"max_checksum_values": 0}})
    with scene.down(crash):
        pass
    scene.assert_on_kylin(by_city("INNER"))
    with scene.down(crash):
        scene.raise_amounts(1998)
    scene.assert_saved(by_city("INNER"), "source_changed")


def test_a_column_dropped_and_added_again(scene, start):
    start(settings={"freshness": {"interval": "1h"}})
    scene.execute("ALTER TABLE sales DROP COLUMN amount")
    scene.execute("ALTER TABLE sales ADD COLUMN amount INT")
    assert scene.engine_of_right_answer(total().format(db=scene.database)) == "starrocks"
    assert scene.kylin_is_wrong(total())


def test_a_changed_lookup(scene, start):
    start(star("INNER"), by_city("INNER"))
    scene.execute("UPDATE shops SET city = 'Bern' WHERE shop_id = 1")
    assert scene.engine_of_right_answer(by_city("INNER").format(db=scene.database)) == "starrocks"
    scene.assert_saved(by_city("INNER"), "source_changed", "shops")


def test_a_table_made_again_with_the_same_file_names(scene, start):
    start(settings={"freshness": {"max_checksum_values": 0}})
    scene.execute("CREATE TABLE other AS SELECT id, sold, shop, channel, 1 AS amount FROM sales")
    scene.execute("RENAME TABLE sales TO old, other TO sales")
    scene.execute("DROP TABLE old")
    scene.assert_saved(total(), "source_changed")


def test_failed_readings_are_no_change(scene, starrocks, start):
    start(settings={"freshness": {"max_checksum_values": 0}})
    starrocks.set_fault("error", LOG)
    assert scene.engine_of_right_answer(total().format(db=scene.database)) == "starrocks"
    wait_for_readings(starrocks)
    starrocks.clear_faults()
    wait_for_readings(starrocks)
    scene.assert_on_kylin(total())


@pytest.mark.parametrize(
    ("kind", "properties"),
    [("iceberg", {}), ("iceberg", {"iceberg_table_cache_ttl_sec": "01800"}), ("paimon", UNCACHED)],
)
def test_other_catalogs_have_no_versions(scene, starrocks, kind, properties):
    starrocks.add_catalog("lake", kind, properties)
    scene.define(SALES)
    scene.start(EXACT, catalog="lake")
    scene.assert_refused(total(), "unversioned")
    assert readings(starrocks) == 0


def test_a_log_that_cannot_be_read_leaves_the_table_to_staleness(scene, starrocks):
    starrocks.add_catalog("lake", "iceberg", UNCACHED)
    starrocks.set_fault("error", LOG)
    scene.define(SALES)
    scene.start({"freshness": {"max_staleness": "1m"}}, catalog="lake")
    scene.assert_on_kylin(total())
    query(scene.client, "SET turnout_max_staleness = '0'")
    scene.assert_refused(total(), "unversioned")


def test_a_catalog_that_is_put_under_ranger_is_off_kylin_at_once(scene, starrocks, start):
    start(settings={"freshness": {"interval": "1h"}})
    starrocks.add_catalog("lake", "iceberg", UNCACHED | {"ranger.plugin.hive.service.name": "x"})
    assert scene.engine_of_right_answer(total().format(db=scene.database)) == "starrocks"
    scene.assert_refused(total(), "access_control", "Ranger")
