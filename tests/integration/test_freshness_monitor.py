"""Finding tables, the Ranger rule, what checks cost, and what happens when they fail."""

import pytest

from engines.kylin_models import Segment
from integration.freshness import (
    SALES,
    by_city,
    model,
    scene_fixture,  # noqa: F401
    star,
    total,
)
from integration.harness import address, free_port, last_route, query, wait_for
from integration.turnout import UNVERSIONED

SHORT = {"freshness": {"max_staleness": "2s"}}


def scans(starrocks):
    return [sql for sql in starrocks.statements("turnout") if "` t" in sql]


def wait_for_checks(starrocks, count=3):
    def checks():
        return sum(sql.startswith("SHOW PARTITIONS") for sql in starrocks.statements("turnout"))

    wanted = checks() + count
    wait_for(lambda: checks() >= wanted, "more checks")


def test_a_cluster_under_ranger(scene, starrocks):
    scene.partition().define(SALES)
    scene.start()
    scene.assert_on_kylin(total())
    starrocks.configure(access_control="ranger")
    starrocks.add_row_filter("demo", f"{scene.name}.sales", "channel = 'web'")
    scene.assert_saved(total(), "access_control", "ranger", "vouched_tables")


@pytest.mark.parametrize(
    "properties",
    [{"ranger.plugin.hive.service.name": "hive"}, {"catalog.access.control": "ranger"}],
)
def test_a_catalog_under_ranger(scene, starrocks, properties):
    starrocks.add_catalog("lake", properties=properties)
    starrocks.add_row_filter("demo", f"{scene.name}.sales", "channel = 'web'")
    scene.define(SALES)
    trusted = {"project": scene.name, "name": "sales", "freshness": "trust"}
    scene.start({"models": [trusted]}, catalog="lake")
    scene.assert_saved(total(), "access_control", "catalog lake")


def test_vouching_is_per_table(scene, starrocks):
    starrocks.configure(access_control="ranger")
    scene.partition().define(star("LEFT"))
    scene.start({"vouched_tables": [f"default_catalog.{scene.name}.sales"]})
    scene.assert_on_kylin(total())
    scene.assert_refused(by_city("LEFT"), "access_control", "shops")


def test_access_control_that_cannot_be_read(scene):
    scene.partition().define(SALES)
    scene.start({"starrocks": {"user": "demo"}}, environment={"TURNOUT_STARROCKS_PASSWORD": "demo"})
    scene.assert_refused(total(), "access_control", "OPERATE ON SYSTEM")


def test_a_view_needs_vouching(scene, mariadb):
    scene.execute("CREATE VIEW mine AS SELECT * FROM sales WHERE USER() NOT LIKE 'demo%' OR id < 9")
    scene.define(model(fact="mine"))
    scene.start(backend=mariadb)
    scene.assert_saved(total(table="mine"), "access_control", "view")

    scene.execute("CREATE OR REPLACE VIEW mine AS SELECT * FROM sales")
    scene.start({"vouched_tables": [f"default_catalog.{scene.name}.*"]} | UNVERSIONED)
    scene.assert_on_kylin(total(table="mine"))
    scene.raise_amounts(1998)
    scene.assert_saved(total(table="mine"), "source_changed")


def test_names_that_differ_only_in_case(scene):
    scene.partition().define(star("LEFT"))
    scene.start()
    scene.assert_on_kylin(by_city("LEFT"))
    scene.execute("CREATE TABLE Shops LIKE shops")
    scene.assert_refused(total(), "model_unusable", "the log says which")
    scene.turnout.wait_for_log(f"{scene.name}.Shops")
    scene.execute("DROP TABLE Shops")
    scene.assert_on_kylin(by_city("LEFT"))


def test_tables_that_the_service_account_cannot_read(scene, mariadb):
    scene.partition().define(star("LEFT"))
    user = f"{scene.name}_checks"
    mariadb.create_user(user, user, ["PROCESS ON *.*", f"SELECT ON {scene.name}.shops"])
    scene.start({"starrocks": {"user": user}}, environment={"TURNOUT_STARROCKS_PASSWORD": user})
    scene.assert_refused(total(), "model_unusable", "no table SALES", "grant it SELECT")
    query(scene.client, total().format(db=scene.name))
    assert last_route(scene.client).reason == "model_unusable"

    mariadb.create_user(user, user, ["PROCESS ON *.*", f"SELECT ON {scene.name}.sales"])
    scene.assert_refused(by_city("LEFT"), "model_unusable", "no table SHOPS")


def test_two_projects_on_one_database(scene):
    scene.partition().define(star("INNER"))
    other = f"{scene.name}_other"
    scene.kylin.define_model(model(name="plain", fact=f"{scene.name}.sales"), other)
    scene.stack.callback(scene.kylin.drop_project, other)
    databases = [{"database": scene.name, "kylin_project": name} for name in (scene.name, other)]
    scene.start({"databases": databases})
    scene.assert_on_kylin(by_city("INNER"))
    scene.assert_on_kylin(total())


def test_only_what_changed_is_read_again(scene, starrocks):
    scene.partition().define(star("INNER"))
    scene.start()
    scene.assert_on_kylin(by_city("INNER"))
    starrocks.clear_log()
    wait_for_checks(starrocks, 6)
    assert scans(starrocks) == []

    scene.add_sale("1999-02-03")
    scene.assert_saved(by_city("INNER"), "range_not_built")
    scene.box.build_segment("sales", Segment("1999-01-01", "2000-01-01"))
    scene.assert_on_kylin(by_city("INNER"))
    assert scans(starrocks)
    for sql in scans(starrocks):
        assert "`sold` >= '1999-01-01'" in sql or "`sold` >= '2000-01-01'" in sql


def test_a_new_catalog_leaves_no_gap(scene):
    scene.partition().define(SALES)
    scene.start()
    scene.assert_on_kylin(total())
    scene.define(star("INNER", name="star"))

    def both_routed():
        assert scene.route(total()).engine == "kylin"
        return scene.route(by_city("INNER")).engine == "kylin"

    wait_for(both_routed, "the new model")


@pytest.mark.parametrize("statement", ["SELECT.*`shops`", "SHOW PARTITIONS.*`shops`"])
def test_a_stuck_table_holds_up_neither_other_models_nor_shutdown(scene, starrocks, statement):
    scene.partition().define(star("INNER", name="star"))
    scene.define(SALES)
    starrocks.set_fault("hang", statement)
    scene.start(SHORT, wait=False)
    scene.assert_on_kylin(total())
    wait_for_checks(starrocks, 15)
    scene.assert_on_kylin(total())
    assert scene.route(by_city("INNER")).engine == "starrocks"
    scene.turnout.stop()


def test_a_check_that_fails_expires(scene, starrocks):
    scene.partition().define(SALES)
    scene.start(SHORT)
    scene.assert_on_kylin(total())
    starrocks.set_fault("error", "^SHOW PARTITIONS")
    scene.raise_amounts(1998)
    scene.assert_saved(total(), "freshness_unknown", "max_staleness", address(starrocks))
    starrocks.clear_faults()
    scene.assert_saved(total(), "source_changed")


def test_a_scan_that_times_out_is_tried_again(scene, starrocks):
    scene.partition().define(SALES)
    starrocks.set_fault("hang", "IS NULL")
    scene.start({"freshness": {"scan_timeout": "1s", "max_staleness": "4s"}})
    scene.assert_refused(total(), "freshness_unknown", "no answer in time")
    starrocks.clear_faults()
    scene.assert_on_kylin(total())


def test_a_catalog_that_is_not_confirmed_expires(scene):
    scene.partition().define(SALES)
    scene.start(SHORT)
    scene.assert_on_kylin(total())
    scene.kylin.set_fault("http_500", route="metadata")
    scene.kylin.drop_segments("sales", "1996-06-01", scene.name)
    scene.assert_saved(total(), "freshness_unknown", "Kylin last confirmed")


def test_checks_move_to_another_frontend(scene, starrocks, start_frontend):
    scene.partition().define(SALES)
    doomed = start_frontend(number=2)
    frontends = [f"127.0.0.1:{free_port()}", address(doomed), address(starrocks)]
    scene.start({"starrocks": {"frontends": frontends}})
    assert scans(doomed)
    doomed.stop()
    scene.raise_amounts(1998)
    scene.turnout.wait_for_log("has changed since")


def test_a_reload_gives_the_checks_new_frontends_and_a_new_password(
    scene, starrocks, start_frontend, mariadb
):
    scene.partition().define(SALES)
    scene.start()
    scene.assert_on_kylin(total())
    user, other = f"{scene.name}_checks", start_frontend(number=2)
    mariadb.create_user(user, "renewed", ["SELECT, PROCESS ON *.*"])
    (scene.turnout.folder / "password").write_text("renewed")
    account = {"user": user, "password": {"env": None, "file": "password"}}
    scene.turnout.reload({"starrocks": {"frontends": [address(other)], **account}})
    wait_for(lambda: other.statements(user), "a check on the new frontend")

    starrocks.set_fault("error", "^SHOW PARTITIONS")
    scene.add_sale("1999-02-03")
    scene.assert_saved(total(), "range_not_built")
    assert any("1999-01-01" in sql for sql in other.statements(user))


def test_a_frontend_catches_up_before_every_reading(scene, starrocks, start_frontend):
    scene.partition().define(star("INNER"))
    cut_off = start_frontend(number=2)
    cut_off.set_fault("error", "^SYNC")
    scene.start({"starrocks": {"frontends": [address(cut_off), address(starrocks)]}})
    # The first client gets the first frontend, where no probe can be trusted.
    scene.assert_refused(by_city("INNER"), "probe_failed")
    scene.client = scene.connect(scene.turnout)
    scene.assert_on_kylin(by_city("INNER"))

    assert scans(starrocks)
    assert scans(cut_off) == []
    previous = {}
    for entry in starrocks.log():
        sql = entry["sql"] or ""
        if entry["user"] == "turnout" and ("` t" in sql or sql.startswith("SHOW PARTITIONS")):
            assert previous[entry["connection"]] == "SYNC", sql
        previous[entry["connection"]] = sql


def test_the_service_account_verifies_tls(scene, start_frontend, certificate):
    scene.partition().define(SALES)
    frontend = start_frontend(number=2, certificate=certificate[0], key=certificate[1])

    def start(**tls):
        starrocks = {"frontends": [address(frontend)], "tls": {"enabled": True, **tls}}
        return scene.box.start_turnout({"starrocks": starrocks})

    start().wait_for_log("cannot read StarRocks' metadata")
    assert frontend.statements("turnout") == []
    start(ca_file=certificate[0]).wait_for_log("model is in use")
    start(verify=False).wait_for_log("model is in use")
    assert all(entry["tls"] for entry in frontend.log())


def test_a_scan_of_later_rows_does_not_vouch_for_a_reading(scene, starrocks):
    """The last reading is of a table with a row in no segment. The scan comes too late for it."""
    scene.partition().define(SALES)
    scene.start({"freshness": {"max_staleness": "60s"}})
    scene.assert_on_kylin(total())
    starrocks.set_fault("hang", "SELECT MIN")
    scene.add_sale("1999-02-03")
    wait_for(lambda: "SELECT MIN" in str(starrocks.connections()), "the scan")
    starrocks.set_fault("hang", "^SHOW PARTITIONS")
    wait_for(lambda: "SHOW PARTITIONS" in str(starrocks.connections()), "the next reading")
    scene.execute("DELETE FROM sales WHERE id = 99")
    starrocks.release("SELECT MIN")
    wait_for(lambda: "SELECT MIN" not in str(starrocks.connections()), "the scan's end")
    scene.kylin.clear_requests()
    wait_for(lambda: len(scene.kylin.requests()) > 20, "further rounds")
    assert scene.route(total()).reason == "freshness_unknown"
    starrocks.clear_faults()
    scene.assert_on_kylin(total())
