"""turnout's own statements see the tables as they are, whatever StarRocks' defaults allow."""

from integration.freshness import SALES, scene_fixture, star, total  # noqa: F401
from integration.harness import connect, query
from integration.turnout import UNVERSIONED


def add_stale_view(scene, starrocks):
    scene.execute("CREATE TABLE sales_view SELECT * FROM sales")
    stale = f"SELECT * FROM {scene.name}.sales_view"
    starrocks.add_rewrite(f"{scene.name}.sales", stale, "enable_materialized_view_rewrite")


def test_a_stale_materialized_view_hides_no_unbuilt_row(scene, starrocks):
    scene.partition().define(SALES)
    add_stale_view(scene, starrocks)
    scene.add_sale("2001-02-03")
    scene.start()
    scene.assert_refused(total(), "range_not_built", "2001-02-03")


def test_a_stale_materialized_view_hides_no_late_row(scene, starrocks):
    scene.define(SALES)
    add_stale_view(scene, starrocks)
    scene.add_sale("1998-05-05")
    scene.start(catalog="hive")
    scene.assert_refused(total(), "source_changed", "now has 13")


def test_a_declared_key_is_not_believed(scene, starrocks):
    scene.execute("INSERT INTO shops VALUES (1, 'Bern')")
    unique = f"SELECT shop_id, MIN(city) city FROM {scene.name}.shops GROUP BY 1"
    starrocks.add_rewrite(f"{scene.name}.shops", unique, "enable_eliminate_agg")
    scene.partition().define(star("LEFT"))
    scene.start()
    scene.assert_refused(total(), "lookup_not_unique", "repeated")


def test_global_variables_do_not_reach_the_checks(scene, starrocks):
    scene.partition().define(SALES)
    with connect(starrocks, "admin") as admin:
        query(admin, "SET GLOBAL sql_select_limit = 0, GLOBAL sql_dialect = 'trino'")
    scene.start()
    for connection in scene.client, scene.direct:
        query(connection, "SET sql_select_limit = 9, sql_dialect = 'StarRocks'")
    scene.assert_on_kylin(total())


def test_a_table_of_another_engine_has_no_versions(scene):
    scene.execute("ALTER TABLE sales ENGINE = Aria")
    scene.define(SALES)
    scene.start()
    scene.assert_refused(total(), "unversioned")
    scene.turnout.stop()
    scene.start(UNVERSIONED)
    scene.assert_on_kylin(total())
    scene.raise_amounts(1998)
    scene.assert_saved(total(), "source_changed", "1998-01-01")
