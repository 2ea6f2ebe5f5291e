"""Tables with no partition versions: an external catalog, and plain MariaDB as the backend."""

import pymysql
import pytest

from integration.freshness import (
    SALES,
    by_city,
    in_year,
    scene_fixture,  # noqa: F401
    star,
    total,
)
from integration.harness import query


@pytest.fixture(params=["hive", "mariadb"])
def where(request, mariadb):
    return {"catalog": "hive"} if request.param == "hive" else {"backend": mariadb}


def test_a_row_added_before_turnout_started(scene, where):
    scene.define(SALES)
    scene.add_sale("1998-05-05")
    scene.start(**where)
    scene.assert_saved(total(), "source_changed", "built from 12 rows", "now has 13")
    scene.assert_on_kylin(total(in_year(1995)))


def test_an_update_and_a_late_row(scene, where):
    scene.define(SALES)
    scene.start(**where)
    scene.assert_on_kylin(total())
    scene.raise_amounts(1998)
    scene.assert_saved(total(), "source_changed", "1998-01-01")
    scene.assert_on_kylin(total(in_year(1995)))
    scene.box.refresh_segments("sales", "1998-06-01")
    scene.assert_on_kylin(total())
    scene.add_sale("2001-02-03")
    scene.assert_saved(total(), "range_not_built", "2001-02-03")


def test_a_changed_lookup(scene, where):
    scene.define(star("INNER"))
    scene.start(**where)
    scene.assert_on_kylin(by_city("INNER"))
    scene.execute("UPDATE shops SET city = 'Bern' WHERE shop_id = 1")
    scene.assert_saved(by_city("INNER"), "source_changed", "shops")
    scene.box.refresh_segments("sales")
    scene.assert_on_kylin(by_city("INNER"))


def test_a_lookup_row_added_before_turnout_started(scene, where):
    scene.define(star("INNER"))
    scene.execute("INSERT INTO shops VALUES (3, 'Bern')")
    scene.start(**where)
    scene.assert_saved(by_city("INNER"), "source_changed", "joined as in the model")


def test_a_transaction_through_turnout(scene, mariadb):
    scene.define(SALES)
    scene.start({"freshness": {"interval": "1h", "max_staleness": "3h"}}, backend=mariadb)
    scene.assert_on_kylin(total())
    writer = scene.connect(scene.turnout, "admin")
    query(writer, "SET autocommit = 0")
    for ending in ("ROLLBACK", "COMMIT"):
        scene.assert_on_kylin(total())
        query(writer, f"UPDATE sales SET amount = 0 WHERE {in_year(1998)}")
        assert "not committed" in scene.route(total()).detail
        query(writer, ending)
    assert scene.route(total()).engine == "starrocks"
    scene.assert_saved(total(), "source_changed", "1998-01-01")
    scene.assert_on_kylin(total(in_year(1995)))


def test_with_counts_alone_a_write_lasts_until_a_rebuild(scene, mariadb):
    scene.define(star("INNER"))
    scene.start({"freshness": {"max_checksum_values": 0}}, backend=mariadb)
    writer = scene.connect(scene.turnout, "admin")
    for write in ("UPDATE sales SET amount = 2", "UPDATE shops SET city = 'Bern'"):
        scene.assert_on_kylin(by_city("INNER"))
        query(writer, write)
        scene.assert_saved(by_city("INNER"), "source_changed", "refresh that segment")
        scene.box.refresh_segments("sales")
    scene.assert_on_kylin(by_city("INNER"))


COUNTS_ALONE = {"freshness": {"max_checksum_values": 0}}


def test_a_refused_write_leaves_the_model_on_kylin(scene, where):
    scene.define(SALES)
    scene.start(COUNTS_ALONE, **where)
    scene.assert_on_kylin(total())
    reader, admin = scene.connect(scene.turnout), scene.connect(scene.turnout, "admin")
    for client, sql in [
        (reader, "DELETE FROM {db}.sales WHERE id = 1"),
        (reader, "TRUNCATE TABLE {db}.sales"),
        (reader, "CALL reload()"),
        (reader, "EXECUTE nothing"),
        (reader, "DROP DATABASE {db}"),
        (admin, "UPDATE {db}.sales SET"),
        (admin, "INSERT INTO {db}.sales SELECT * FROM nothing"),
    ]:
        with pytest.raises(pymysql.MySQLError):
            query(client, sql.format(db=scene.database))
        client.ping()  # the error is forwarded a moment before turnout has judged it
        assert scene.route(total()).engine == "kylin", sql


def test_a_write_that_is_cut_short_counts(scene, starrocks):
    scene.define(SALES)
    scene.start(COUNTS_ALONE, catalog="hive")
    scene.assert_on_kylin(total())
    starrocks.set_fault("error", "^INSERT")
    with pytest.raises(pymysql.MySQLError):
        query(scene.connect(scene.turnout, "admin"), f"INSERT INTO {scene.database}.sales SELECT 1")
    assert scene.route(total()).reason == "source_changed"


def test_a_write_counts_only_in_its_own_database(scene, where):
    other = f"{scene.name}_other"
    scene.execute(f"CREATE DATABASE {other}")
    scene.stack.callback(scene.execute, f"DROP DATABASE {other}")
    scene.execute(f"CREATE TABLE {other}.sales (amount INT)")
    scene.define(SALES)
    scene.start(COUNTS_ALONE, **where)
    scene.assert_on_kylin(total())
    writer = scene.connect(scene.turnout, "admin")
    harmless = [f"INSERT INTO {other}.sales VALUES (1)", f"USE {other}", "DELETE FROM sales"]
    if "catalog" in where:
        harmless.append(f"DELETE FROM {scene.name}.sales WHERE id < 0")
    for sql in harmless:
        query(writer, sql)
        assert scene.route(total()).engine == "kylin", sql
    query(writer, f"USE {scene.database}")
    query(writer, "UPDATE sales SET amount = 2")
    scene.assert_saved(total(), "source_changed")


@pytest.mark.parametrize("collation", ["utf8mb4_general_ci", "utf8mb4_bin"])
def test_text_that_mariadb_does_not_compare_by_bytes(scene, mariadb, collation):
    scene.execute(f"ALTER TABLE sales MODIFY channel VARCHAR(8) COLLATE {collation}")
    scene.add_sale("1998-05-05", channel="web ")
    scene.define(SALES)
    scene.start(backend=mariadb)
    scene.assert_on_kylin(total())
    scene.assert_saved(total("channel = 'web'"), "unsupported_type")
