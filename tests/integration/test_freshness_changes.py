"""Rows that changed after Kylin copied them, in tables with partition versions."""

import threading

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
from integration.harness import last_route, query, wait_for
from integration.turnout import UNVERSIONED

CHANGES = {
    "update": f"UPDATE sales SET amount = amount + 1 WHERE {in_year(1998)}",
    "insert": "INSERT INTO sales VALUES (99, '1998-05-05', 0, 'web', 7)",
    "delete": "DELETE FROM sales WHERE id = 40",
    "truncate": "TRUNCATE TABLE sales PARTITION (p19980101)",
    "overwrite": "INSERT OVERWRITE sales PARTITION (p19980101) "
    f"SELECT id, sold, shop, channel, 1 FROM sales WHERE {in_year(1998)}",
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_in_1998_leaves_1995_on_kylin(scene, change):
    scene.partition().define(SALES)
    scene.start()
    scene.assert_on_kylin(total())
    query(scene.connect(None, "admin"), CHANGES[change])
    scene.assert_saved(total(), "source_changed", "sales", "1998-01-01")
    scene.assert_on_kylin(total(in_year(1995)))
    scene.box.refresh_segments("sales", "1998-06-01")
    scene.assert_on_kylin(total())


@pytest.mark.parametrize("zone", ["Etc/UTC", "America/Los_Angeles", "+13:00"])
def test_an_update_before_turnout_started(scene, zone):
    scene.partition()
    scene.raise_amounts(1995)
    scene.define(SALES)
    scene.raise_amounts(1998)
    query(scene.connect(None, "admin"), f"SET GLOBAL time_zone = '{zone}'")
    scene.start()
    scene.assert_saved(total(in_year(1998)), "source_changed")
    scene.assert_on_kylin(total(in_year(1995)))


def test_an_update_that_commits_after_the_build_has_read(scene, mariadb):
    scene.partition()
    writer = scene.stack.enter_context(mariadb.connect(scene.name))
    writer.begin()
    writer.cursor().execute(CHANGES["update"])
    scene.define(SALES)
    scene.start()
    scene.assert_on_kylin(total())
    writer.commit()
    scene.assert_saved(total(), "source_changed", "1998-01-01")


def test_rows_lost_with_no_new_version_time(scene):
    scene.define(SALES)
    scene.execute(f"DELETE FROM sales WHERE {in_year(1995)}")
    scene.partition(bounds=["1996-01-01", "2000-01-01"]).start()
    scene.assert_saved(total(), "source_changed", "built from 12 rows", "now has 0")
    scene.assert_on_kylin(total(in_year(1996)))


@pytest.mark.parametrize(
    ("column", "bounds"),
    [("sold", [None, "1996-07-01", "2100-01-01"]), ("shop", [None, 2, 100]), ("", [])],
    ids=["coarser", "another column", "none"],
)
def test_partitions_that_do_not_match_the_segments(scene, column, bounds):
    scene.partition(column, bounds).define(SALES)
    scene.start()
    scene.assert_on_kylin(total())
    scene.raise_amounts(1998)
    scene.assert_saved(total(), "source_changed", "1998-01-01")
    scene.assert_on_kylin(total(in_year(1997)))


def test_a_model_that_is_built_whole(scene):
    scene.add_sale(None)
    scene.partition().define(model(partition=None, segments=[Segment()]))
    scene.start()
    scene.assert_on_kylin(total())
    scene.execute("UPDATE sales SET amount = 8 WHERE sold IS NULL")
    scene.assert_saved(total(), "source_changed")


def test_segments_that_become_one_keep_their_findings(scene):
    scene.partition().define(SALES)
    scene.start()
    scene.raise_amounts(1998)
    scene.assert_saved(total(), "source_changed")
    # From outside, this cannot be told from a merge, which would keep the old rows.
    scene.box.build_segment("sales", Segment("1997-01-01", "1999-01-01"))
    scene.assert_refused(total(), "source_changed", "from 1997-01-01 to before 1999-01-01")
    scene.box.refresh_segments("sales", "1998-06-01")
    scene.assert_on_kylin(total())


def test_segments_built_one_by_one_stay_fresh_as_one(scene):
    scene.partition().define(SALES)
    scene.add_sale("1999-02-03")
    scene.box.build_segment("sales", Segment("1999-01-01", "2000-01-01"))
    scene.start()
    scene.assert_on_kylin(total())
    scene.box.build_segment("sales", Segment("1997-01-01", "2000-01-01"))
    scene.kylin.drop_segments("sales", "1995-06-01", scene.name)
    scene.assert_saved(total(), "range_not_built")
    scene.assert_on_kylin(total(in_year(1999)))


def test_shared_data_tells_loads_from_compactions(scene, starrocks):
    starrocks.configure(shared_data=True)
    scene.partition().define(SALES)
    scene.raise_amounts(1997)
    scene.start()
    scene.assert_saved(total(in_year(1997)), "source_changed")
    starrocks.compact(f"{scene.name}.sales")
    scene.raise_amounts(1998)
    scene.assert_saved(total(in_year(1998)), "source_changed")
    scene.assert_on_kylin(total(in_year(1996)))


def test_clock_skew_widens_the_doubt(scene):
    scene.partition()
    scene.raise_amounts(1998)
    scene.define(SALES)
    scene.start({"freshness": {"clock_skew": "10m"}})
    scene.assert_refused(total(in_year(1998)), "source_changed")
    scene.assert_on_kylin(total(in_year(1995)))


def test_a_changed_inner_lookup(scene):
    scene.partition().define(star("INNER"))
    scene.start()
    scene.assert_on_kylin(by_city("INNER"))
    scene.execute("UPDATE shops SET city = 'Bern' WHERE shop_id = 1")
    scene.assert_saved(by_city("INNER"), "source_changed", "shops")
    scene.box.refresh_segments("sales", "1998-06-01")
    scene.assert_on_kylin(by_city("INNER", in_year(1998)))
    scene.assert_saved(by_city("INNER", in_year(1997)), "source_changed", "shops")


def test_a_swapped_lookup_is_remembered_while_its_model_is_offline(scene):
    scene.partition().define(star("INNER"))
    scene.start()
    scene.assert_on_kylin(by_city("INNER"))
    scene.kylin.set_online("sales", False, scene.name)
    scene.assert_refused(total(), "model_unusable")

    scene.execute("UPDATE shops SET city = 'Rome' WHERE shop_id = 0")
    scene.box.partition_by("shops")  # a new partition, loaded an hour ago
    scene.kylin.set_online("sales", True, scene.name)
    scene.assert_saved(by_city("INNER"), "source_changed", "shops")


def test_a_changed_left_lookup_spares_queries_that_omit_it(scene):
    scene.partition().define(star("LEFT"))
    scene.start()
    scene.assert_on_kylin(by_city("LEFT"))
    scene.execute("INSERT INTO shops VALUES (3, 'Bern')")
    scene.assert_saved(by_city("LEFT"), "source_changed", "shops")
    scene.assert_on_kylin(total())


@pytest.mark.parametrize("jdbc_url", [None, "jdbc:mysql://source?nullCatalogMeansCurrent=true"])
def test_a_snapshot_older_than_its_table(scene, jdbc_url):
    scene.kylin.load_table(f"{scene.name}.shops", project=scene.name, jdbc_url=jdbc_url)
    scene.partition().box.settle()
    scene.kylin.take_snapshot(f"{scene.name}.shops", scene.name)
    scene.execute("UPDATE shops SET city = 'Bern' WHERE shop_id = 1")
    scene.define(star("LEFT", ["sold", "shop"]))
    scene.start()
    scene.assert_saved(by_city("LEFT"), "source_changed", "snapshot")
    # Kylin does not say when this one began, but the next begins after it has ended.
    scene.kylin.take_snapshot(f"{scene.name}.shops", scene.name)
    scene.assert_refused(by_city("LEFT"), "source_changed", "while Kylin took", "snapshot_time")
    scene.kylin.take_snapshot(f"{scene.name}.shops", scene.name)
    scene.assert_on_kylin(by_city("LEFT"))


def test_a_snapshot_that_is_known_to_be_quick(scene):
    scene.partition().execute("UPDATE shops SET city = 'Bern' WHERE shop_id = 1")
    scene.define(star("LEFT", ["sold", "shop"]))
    scene.kylin.take_snapshot(f"{scene.name}.shops", scene.name)
    scene.start({"freshness": {"snapshot_time": "0s"}})
    scene.assert_on_kylin(by_city("LEFT"))


def test_a_partition_dropped_from_a_left_lookup_before_turnout_started(scene):
    scene.partition().define(star("LEFT"))
    scene.execute("DELETE FROM shops WHERE shop_id = 0")
    scene.box.partition_by("shops", "shop_id", [1, 2, 100])
    scene.start()
    scene.assert_saved(by_city("LEFT"), "source_changed", "lost a partition")
    scene.assert_on_kylin(total())
    scene.box.refresh_segments("sales")
    scene.assert_on_kylin(by_city("LEFT"))


def test_an_update_that_a_merge_hides(scene):
    scene.partition().define(SALES)
    scene.raise_amounts(1998)
    scene.box.settle()
    scene.kylin.merge_segments("sales", scene.name)
    scene.start()
    scene.assert_saved(total(), "source_changed", "before Kylin merged", "refresh that segment")
    scene.box.refresh_segments("sales")
    scene.assert_on_kylin(total())


def test_a_merge_of_rows_that_are_older_than_the_model(scene):
    scene.partition().define(SALES)
    scene.kylin.merge_segments("sales", scene.name)
    scene.start()
    scene.assert_on_kylin(total())


def test_a_lookup_key_that_repeats(scene):
    scene.execute("INSERT INTO shops VALUES (1, 'Bern')")
    scene.partition().define(star("LEFT"))
    scene.start()
    scene.assert_saved(total(), "lookup_not_unique", "leaves out")
    assert "shops" not in scene.route(total()).detail
    scene.turnout.wait_for_log(f"the join key of table {scene.name}.shops repeats")
    scene.assert_on_kylin(by_city("LEFT"))


def test_a_lookup_key_that_repeated_at_build_time(scene):
    scene.execute("INSERT INTO shops VALUES (1, 'Bern')")
    scene.partition().define(star("LEFT"))
    scene.execute("DELETE FROM shops WHERE city = 'Bern'")
    scene.start()
    scene.assert_saved(total(), "lookup_not_unique")


def test_deriving_through_a_key_that_repeats(scene):
    scene.execute("INSERT INTO shops VALUES (1, 'Bern')")
    scene.partition().define(star("LEFT", ["sold", "shop"], snapshots=True))
    scene.start()
    scene.assert_saved(by_city("LEFT"), "lookup_not_unique", "derive")


def test_a_write_through_turnout_counts_at_once(scene):
    scene.partition().define(SALES)
    scene.start({"freshness": {"interval": "1h", "max_staleness": "3h"}})
    scene.assert_on_kylin(total())
    query(scene.connect(scene.turnout, "admin"), CHANGES["update"])
    assert scene.route(total()).reason == "source_changed"
    scene.assert_saved(total(), "source_changed")
    scene.assert_on_kylin(total(in_year(1995)))


def route_during_a_write(scene, starrocks, meanwhile=lambda: None):
    scene.assert_on_kylin(total())
    starrocks.set_fault("hang", "^UPDATE sales")
    writer = threading.Thread(
        target=query, args=(scene.connect(scene.turnout, "admin"), CHANGES["update"])
    )
    writer.start()
    wait_for(lambda: CHANGES["update"] in str(starrocks.connections()), "the write")
    meanwhile()
    route = scene.route(total())
    starrocks.clear_faults()
    writer.join()
    return route


def test_a_write_counts_from_its_start(scene, starrocks):
    """Its rows can be visible before its reply has come."""
    scene.partition().define(SALES)
    scene.start({"freshness": {"interval": "1h", "max_staleness": "3h"}})
    route = route_during_a_write(scene, starrocks, lambda: scene.raise_amounts(1996))
    assert route.reason == "source_changed"


def test_a_running_write_keeps_a_table_without_versions_off_kylin(scene, starrocks):
    scene.execute("ALTER TABLE sales ENGINE = Aria")
    scene.define(SALES)
    scene.start(UNVERSIONED)
    route = route_during_a_write(scene, starrocks)
    assert route.reason == "source_changed"
    assert "running" in route.detail


@pytest.mark.parametrize("versioned", [True, False])
def test_a_write_counts_until_its_commit(scene, mariadb, versioned):
    scene.partition().define(SALES)
    settings = {"freshness": {"interval": "1h", "max_staleness": "3h"}}
    scene.start(settings, backend=None if versioned else mariadb)
    scene.assert_on_kylin(total())
    writer = scene.connect(scene.turnout, "admin")
    query(writer, "BEGIN")
    query(writer, CHANGES["insert"])
    if versioned:
        assert scene.engine_of_right_answer(total().format(db=scene.name)) == "kylin"
    else:
        assert "not committed" in scene.route(total()).detail
    query(writer, "COMMIT")
    assert scene.route(total()).engine == "starrocks"
    scene.assert_saved(total(), "source_changed", "1998-01-01")


def test_tolerate_accepts_changes_but_not_unbuilt_rows(scene):
    scene.partition().define(SALES)
    scene.raise_amounts(1998)
    scene.add_sale("1999-02-03")
    scene.start({"models": [{"project": scene.name, "name": "sales", "freshness": "tolerate"}]})
    scene.assert_saved(total(), "range_not_built")
    assert scene.route(total(in_year(1998))).engine == "kylin"
    assert scene.kylin_is_wrong(total(in_year(1998)))


def test_trust_reads_no_rows(scene, starrocks):
    scene.partition().define(SALES)
    scene.add_sale("1999-02-03")
    scene.start({"models": [{"project": scene.name, "name": "sales", "freshness": "trust"}]})
    query(scene.client, total().format(db=scene.name))
    assert last_route(scene.client).engine == "kylin"
    assert not [sql for sql in starrocks.statements("turnout") if "`sales` t0" in sql]
