"""Days and times that Kylin cannot store. It keeps a later one instead."""

import pytest

from engines.kylin_models import Index, Join, Segment
from integration.freshness import in_year, model, scene_fixture  # noqa: F401

BY_TIME = "SELECT seen, SUM(amount) FROM {{db}}.sales WHERE {} GROUP BY seen"


def add_column(scene, table, kind, value, where):
    scene.execute(f"ALTER TABLE {table} ADD seen {kind} DEFAULT '2000-01-01'")
    scene.execute(f"UPDATE {table} SET seen = '{value}' WHERE {where}")


def move_kylin(scene, zone):
    scene.kylin.set_time_zone(zone)
    scene.stack.callback(scene.kylin.set_time_zone, "UTC")


@pytest.mark.parametrize(
    ("zone", "kind", "skipped", "kept"),
    [
        ("UTC", "DATE", "1582-10-05", "1582-10-04"),
        ("UTC", "DATETIME", "1582-10-14 23:59:59", "2021-03-14 02:30:00"),
        ("America/New_York", "DATETIME", "2021-03-14 02:30:00", "2021-11-07 01:30:00"),
        ("Asia/Shanghai", "DATETIME", "1988-04-17 02:00:00", "9999-12-31 23:59:59"),
    ],
)
def test_only_the_segment_that_has_one_stays_off_kylin(scene, zone, kind, skipped, kept):
    move_kylin(scene, zone)
    add_column(scene, "sales", kind, skipped, in_year(1996))
    scene.execute(f"UPDATE sales SET seen = '{kept}' WHERE {in_year(1997)}")
    scene.partition().define(model(indexes=[Index(["sold", "seen"])]))
    scene.start()
    scene.assert_saved(BY_TIME.format(in_year(1996)), "unsupported_type", "stores as a later one")
    scene.assert_on_kylin(BY_TIME.format(in_year(1997)))

    scene.execute(f"UPDATE sales SET seen = '{kept}' WHERE {in_year(1996)}")
    scene.box.refresh_segments("sales", "1996-06-01")
    scene.assert_on_kylin(BY_TIME.format(in_year(1996)))


def test_a_column_that_the_model_does_not_store_does_not_matter(scene):
    add_column(scene, "sales", "DATE", "1582-10-10", "TRUE")
    scene.partition().define(model())
    scene.start()
    scene.assert_on_kylin("SELECT SUM(amount) FROM {db}.sales")


def test_a_lookup_table_matters_to_the_queries_that_join_it(scene):
    move_kylin(scene, "Europe/Berlin")
    add_column(scene, "shops", "DATETIME", "2021-03-28 02:59:59", "shop_id = 1")
    joins = [Join("shops", {"shop": "shop_id"}, "LEFT")]
    scene.partition().define(model(joins=joins, indexes=[Index(["sold", "seen"])]))
    scene.start()
    joined = "{db}.sales LEFT JOIN {db}.shops ON shop = shop_id"
    sql = f"SELECT HOUR(seen), SUM(amount) FROM {joined} GROUP BY HOUR(seen)"
    scene.assert_saved(sql, "unsupported_type", "shops", "Europe/Berlin")
    scene.assert_on_kylin("SELECT SUM(amount) FROM {db}.sales")


def test_a_snapshot_has_the_columns_that_are_not_dimensions_too(scene):
    move_kylin(scene, "Europe/Berlin")
    add_column(scene, "shops", "DATETIME", "2021-03-28 02:59:59", "shop_id = 1")
    joins = [Join("shops", {"shop": "shop_id"}, "LEFT")]
    indexes = [Index(["sold", "shop", "city"])]
    scene.partition().define(model(joins=joins, indexes=indexes, snapshots=True))
    scene.start()
    sql = (
        "SELECT {0}, SUM(amount) FROM {1}.sales LEFT JOIN {1}.shops ON shop = shop_id GROUP BY {0}"
    )
    scene.assert_saved(sql.format("seen", "{db}"), "unsupported_type", "stores as a later one")
    scene.assert_on_kylin(sql.format("city", "{db}"))


def test_a_full_build_has_the_earliest_partition_values_too(scene):
    scene.add_sale("1582-10-10")
    scene.partition().define(model(segments=[Segment()]))
    scene.start()
    sql = "SELECT sold, SUM(amount) FROM {db}.sales GROUP BY sold"
    scene.assert_saved(sql, "unsupported_type", "stores as a later one")
