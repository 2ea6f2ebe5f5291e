"""Columns that are dropped, added again or renamed. No partition gets a new version by that."""

from contextlib import contextmanager, nullcontext

import pytest

from integration.freshness import SALES, by_city, scene_fixture, star, total  # noqa: F401

NO_CHECKSUMS = {"freshness": {"max_checksum_values": 0}}
READD = ["DROP COLUMN amount", "ADD COLUMN amount INT"]
SWAP = [
    "RENAME COLUMN amount TO spare",
    "RENAME COLUMN id TO amount",
    "RENAME COLUMN spare TO id",
]


def alter(scene, changes, table="sales"):
    for change in changes:
        scene.execute(f"ALTER TABLE {table} {change}")


@contextmanager
def moment(scene, when, sql, settings=None, **options):
    """Runs the block before turnout's first start, while it runs, or while it is down."""
    if when != "before":
        scene.start(settings, **options)
        scene.assert_on_kylin(sql)
    with scene.down() if when == "down" else nullcontext():
        yield
    if when == "before":
        scene.start(settings, **options)


@pytest.mark.parametrize(
    ("when", "changes", "settings"),
    [
        ("running", READD, None),
        ("down", READD, None),
        ("down", READD, NO_CHECKSUMS),
        ("before", READD, None),
        ("before", ["DROP COLUMN amount", "ADD COLUMN amount INT NOT NULL DEFAULT 5"], None),
        ("down", ["RENAME COLUMN amount TO old", "ADD COLUMN amount INT"], NO_CHECKSUMS),
        ("running", SWAP, NO_CHECKSUMS),
        ("down", SWAP, None),
        ("before", SWAP, None),
    ],
)
def test_a_name_that_stands_for_other_values(scene, when, changes, settings):
    scene.partition().define(SALES)
    with moment(scene, when, total(), settings):
        alter(scene, changes)
    scene.assert_saved(total(), "source_changed", "refresh that segment")


@pytest.mark.parametrize("when", ["running", "before"])
def test_an_account_without_operate(scene, when):
    scene.partition().define(SALES)
    settings = NO_CHECKSUMS | {
        "starrocks": {"user": "demo"},
        "vouched_tables": [f"default_catalog.{scene.name}.*"],
    }
    with moment(scene, when, total(), settings, environment={"TURNOUT_STARROCKS_PASSWORD": "demo"}):
        alter(scene, READD)
    scene.assert_saved(total(), "source_changed")
    scene.box.refresh_segments("sales")
    scene.assert_on_kylin(total())


@pytest.mark.parametrize("when", ["down", "before"])
def test_a_column_of_a_lookup(scene, when):
    scene.partition().define(star("LEFT"))
    with moment(scene, when, by_city("LEFT")):
        alter(scene, ["DROP COLUMN city", "ADD COLUMN city VARCHAR(8)"], "shops")
    scene.assert_saved(by_city("LEFT"), "source_changed", "shops")
    scene.assert_on_kylin(total())


@pytest.mark.parametrize(
    ("when", "changes", "settings"),
    [
        ("down", ["ADD COLUMN a INT", "ADD COLUMN b INT"], NO_CHECKSUMS),
        ("down", ["DROP COLUMN note"], NO_CHECKSUMS),
        ("down", ["RENAME COLUMN note TO remark"], NO_CHECKSUMS),
        ("down", ["DROP COLUMN note", "ADD COLUMN note TEXT"], None),
        ("before", ["DROP COLUMN note", "ADD COLUMN note TEXT", "ADD COLUMN a INT"], None),
    ],
)
def test_other_columns_leave_the_model_on_kylin(scene, when, changes, settings):
    alter(scene, ["ADD COLUMN note VARCHAR(8) DEFAULT 'none'"])
    scene.partition().define(SALES)
    with moment(scene, when, total(), settings):
        alter(scene, changes)
    scene.assert_on_kylin(total())


@pytest.mark.parametrize("when", ["down", "before"])
def test_a_column_that_only_the_snapshot_holds(scene, when):
    alter(scene, ["ADD COLUMN opened DATE DEFAULT '1990-01-01'"], "shops")
    scene.partition().define(star("INNER", ["sold", "shop"]))
    scene.kylin.take_snapshot(f"{scene.name}.shops", scene.name)
    joined = "SELECT SUM(amount) FROM {db}.sales JOIN {db}.shops ON shop = shop_id"
    with moment(scene, when, by_city("INNER"), {"freshness": {"snapshot_time": "0s"}}):
        if when == "before":
            alter(scene, ["DROP COLUMN opened", "ADD COLUMN opened DATE"], "shops")
        else:
            alter(scene, ["MODIFY COLUMN opened DATETIME"], "shops")
    scene.assert_refused(by_city("INNER"), "source_changed", "refresh the snapshot")
    scene.assert_on_kylin(joined)


def test_a_new_column_of_a_table_without_versions(scene):
    scene.define(SALES)
    scene.start({"freshness": {"max_staleness": "60s"}}, catalog="hive")
    scene.assert_on_kylin(total())
    with scene.down():
        alter(scene, ["ADD COLUMN note INT DEFAULT 1"])
    scene.assert_on_kylin(total())
