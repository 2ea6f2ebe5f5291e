"""turnout doctor: a sound set-up passes, and each misconfiguration is named with its remedy."""

import json
import re
from contextlib import ExitStack

import pytest

from engines.kylin_models import Index, Join, Segment
from engines.process import ROOT
from integration.freshness import (
    SALES,
    model,
    scene_fixture,  # noqa: F401
    shared_scene_fixture,  # noqa: F401
    star,
)
from integration.gateway import gateway
from integration.harness import address, connect, free_port, query
from integration.offline import Offline
from integration.tls_front import tls_front
from integration.turnout import UNVERSIONED

RELAY = {"kylin": None, "databases": None, "freshness": None, "shadow": None, "split": None}
SPLITTING = {"split": {"max_rows": 100}}
QUERY = "kylin.query."


class Findings(list):
    def __init__(self, done):
        assert done.stderr == ""
        super().__init__(json.loads(line) for line in done.stdout.splitlines())
        self.problems = [f for f in self if f["status"] in ("warning", "failed")]
        assert all(f["remedy"] for f in self.problems)
        assert done.returncode == (4 if any(f["status"] == "failed" for f in self) else 0)

    def having(self, status):
        return {f["check"] for f in self if f["status"] == status}

    def expect(self, status, check, *texts):
        """Some finding has this status and check, and these texts in its detail or remedy."""
        assert any(
            (f["status"], f["check"]) == (status, check)
            and all(text in f"{f['detail']} {f['remedy']}" for text in texts)
            for f in self
        ), json.dumps(self.problems or self, indent=1)


@pytest.fixture
def doctor(tmp_path, starrocks, bare_kylin):
    def run(scene, changes=None, *arguments, **environment):
        offline = Offline(tmp_path, starrocks, bare_kylin, scene.name if scene else "ssb", changes)
        offline.environment |= environment
        return Findings(offline.run("doctor", "--json", *arguments))

    return run


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


def frontends(*servers, **changes):
    return {"starrocks": {"frontends": [address(server) for server in servers], **changes}}


def nodes(*urls, **changes):
    return {"kylin": {"nodes": list(urls), **changes}}


def set_global(server, assignment):
    with connect(server, "admin") as connection:
        query(connection, f"SET GLOBAL {assignment}")


def test_a_sound_set_up_passes_and_is_left_unchanged(scene, doctor, starrocks, bare_kylin):
    scene.execute("ALTER TABLE sales ADD price DECIMAL(8, 2), ADD seen DATETIME")
    scene.execute("UPDATE sales SET price = id / 4 - 9, seen = sold + INTERVAL id * 997 SECOND")
    scene.execute("UPDATE sales SET channel = NULL, shop = NULL WHERE id = 40")
    indexes = [Index(["sold", "channel", "shop", "price", "seen"]), Index(["city"])]
    measures = ["SUM(amount)", "MAX(price)", "COUNT_DISTINCT(id) bitmap"]
    joins = [Join("shops", {"shop": "shop_id"}, "LEFT")]
    scene.partition().define(model(indexes=indexes, measures=measures, joins=joins))
    bare_kylin.add_index("sales", Index(["channel", "city"]), scene.name)
    starrocks.clear_log()

    found = doctor(scene, SPLITTING, "--user", "demo", TURNOUT_PASSWORD="demo")
    assert [f for f in found if f["status"] != "ok"] == []
    assert sum(f["check"] == "functions" for f in found) == 13

    reading = re.compile(r"SELECT |EXPLAIN SELECT |(ADMIN )?SHOW |SET (?!GLOBAL)|SYNC$")
    assert [sql for sql in starrocks.statements() if not reading.match(sql)] == []
    assert {request["kind"] for request in bare_kylin.requests()} == {"metadata", "query"}

    tables = (ROOT / "docs/doctor.md").read_text().partition("\n## ")[2]
    listed = re.findall(r"^\| `(\w+)` \|", tables, re.M)
    assert set(listed) == found.having("ok") | {"client_addresses", "model", "settings"}


def test_the_report_for_a_person(shared_scene, tmp_path, starrocks, bare_kylin):
    offline = Offline(tmp_path, starrocks, bare_kylin, shared_scene.name)
    offline.environment["TURNOUT_STARROCKS_PASSWORD"] = "mistyped"
    done = offline.run("doctor")
    assert done.returncode == 4
    assert re.match(
        rf"{address(starrocks)}\n  ok +starrocks_greeting .*\n  FAILED +starrocks_login "
        r".*denied.*\n +Correct starrocks.user and starrocks.password",
        done.stdout,
    ), done.stdout
    assert re.search(r"\n\n\d+ ok, 1 failed, 0 warnings, 1 skipped\n$", done.stdout)
    assert "mistyped" not in done.stdout
    assert offline.run("doctor", "--wait", "soon").returncode == 2
    assert offline.run("doctor", "--config", "absent.yaml").returncode == 1


def test_mariadb_as_the_backend(shared_scene, doctor, mariadb):
    found = doctor(shared_scene, frontends(mariadb) | UNVERSIONED)
    assert found.problems == []
    found.expect("ok", "starrocks_version", "MariaDB")
    assert {"answer", "functions"} <= found.having("ok")


def test_ways_to_starrocks(doctor, starrocks, mariadb):
    def relay(**changes):
        return doctor(None, {**RELAY, "starrocks": changes})

    closed = f"127.0.0.1:{free_port()}"
    found = relay(frontends=[closed, address(starrocks)])
    found.expect("failed", "starrocks_greeting", "refused", "query_port")
    assert [f["subject"] for f in found.problems] == [closed]
    relay(frontends=[f"127.0.0.1:{starrocks.http_port}"], connect_timeout="300ms").expect(
        "failed", "starrocks_greeting", "not its HTTP port"
    )
    relay(user=None, password=None).expect("skipped", "starrocks_login", "no account")
    relay(tls={"enabled": True}).expect(
        "failed", "starrocks_login", "starrocks.tls.enabled to false"
    )
    relay(send_proxy_protocol=True).expect("failed", "starrocks_login", "protocol to false")

    mariadb.create_user("by_ldap", "turnout-service", plugin="mysql_clear_password")
    relay(user="by_ldap").expect("failed", "starrocks_login", "clear text")

    # The doctor reads this setting, and listens nowhere.
    doctor(None, {**RELAY, "listen": "0.0.0.0:9033"}).expect("warning", "client_addresses", "root")

    starrocks.replace("@@version_comment", "'StarRocks version 2.5.22-abc'")
    relay().expect("warning", "starrocks_version", "2.5.22", "Upgrade")
    starrocks.set_fault("error", "current_version")
    relay().expect("failed", "starrocks_version", "cannot be read")
    starrocks.configure(proxy_protocol=True)
    relay().expect("failed", "starrocks_greeting", "send_proxy_protocol to true")


def test_tls_to_starrocks(doctor, start_frontend, certificate):
    server = start_frontend(certificate=certificate[0], key=certificate[1])
    server.configure(require_tls=True)

    def relay(**tls):
        return doctor(None, {**RELAY, **frontends(server, tls=tls)})

    relay(enabled=False).expect("failed", "starrocks_login", "starrocks.tls.enabled to true")
    relay(enabled=True).expect("failed", "starrocks_login", "starrocks.tls.ca_file")
    relay(enabled=True, verify=False).expect("warning", "starrocks_login", "not verified")
    relay(enabled=True, ca_file=certificate[0]).expect("ok", "starrocks_login", "over TLS")


def test_a_starrocks_that_behaves_otherwise(shared_scene, doctor, starrocks):
    starrocks.replace(r"UNIX_TIMESTAMP\(\)$", "UNIX_TIMESTAMP() + 600")
    starrocks.replace("'a' = 'A'", "1")
    starrocks.replace(r"CAST\('0.00001' AS DOUBLE\)", "CAST('0.00002' AS DOUBLE)")
    starrocks.replace(r"COUNT\(\*\)(.* LIMIT 0)$", r"CAST(COUNT(*) AS DOUBLE)\1")
    starrocks.set_fault("error", r"FROM \(VALUES")
    found = doctor(shared_scene, SPLITTING)
    found.expect("warning", "starrocks_clock", "s ahead of", "NTP")
    found.expect("failed", "starrocks_sql", "'a' = 'A' gives 1, and turnout expects 0")
    found.expect("failed", "starrocks_values", "gives 2e-05, and turnout expects 1e-05")
    found.expect("failed", "starrocks_split", "split.max_rows to 0")
    found.expect("failed", "probe", "name or type of column 2")


def test_defaults_that_keep_queries_off_kylin(shared_scene, doctor, starrocks):
    set_global(starrocks, "sql_dialect = 'trino'")
    doctor(shared_scene).expect("failed", "starrocks_session", "sql_dialect is trino", "SET GLOBAL")
    starrocks.reset()
    starrocks.replace("@@time_zone, @@sql_mode", "'Mars/Olympus', @@sql_mode")
    doctor(shared_scene).expect("failed", "starrocks_time_zone", "Mars/Olympus", "tzdata")
    starrocks.set_fault("error", "current_role")
    doctor(shared_scene).expect("failed", "starrocks_session", "cannot be read")


def test_frontends_that_disagree(shared_scene, doctor, starrocks, start_frontend):
    other = start_frontend()
    set_global(other, "time_zone = '+08:00'")
    other.configure(access_control="ranger")
    other.set_fault("error", "^SYNC")
    found = doctor(shared_scene, frontends(starrocks, other))
    found.expect("warning", "starrocks_time_zone", "+08:00", "another frontend's Etc/UTC")
    found.expect("failed", "access_control", "frontends disagree", "fe.conf")
    found.expect("failed", "starrocks_sync", "leader")
    assert {f["subject"] for f in found.problems} == {address(other)}

    other.reset()
    other.replace(f"FULL TABLES FROM `{shared_scene.name}`", "FULL TABLES FROM `ssb`")
    doctor(shared_scene, frontends(starrocks, other)).expect("failed", "database", "one cluster")


def test_privileges_of_the_service_account(shared_scene, doctor, mariadb):
    def granted(*grants):
        mariadb.create_user("meagre", "turnout-service", grants)
        return doctor(shared_scene, {"starrocks": {"user": "meagre"}})

    name = shared_scene.name
    found = granted("PROCESS ON *.*")
    found.expect(
        "failed", "database", f"GRANT SELECT ON ALL TABLES IN DATABASE {name} TO USER meagre"
    )
    lake = {"databases": [{"catalog": "hive", "database": "nowhere", "kylin_project": name}]}
    doctor(shared_scene, lake).expect(
        "failed", "database", "GRANT USAGE ON CATALOG hive", "SET CATALOG hive; GRANT SELECT"
    )
    granted(f"SELECT ON {name}.*").expect("failed", "access_control", "OPERATE ON SYSTEM")
    granted("PROCESS ON *.*", f"SELECT ON {name}.shops").expect(
        "failed", "mapping", "no table SALES", "SELECT"
    )


def test_an_iceberg_catalog_that_caches_tables(shared_scene, doctor, starrocks):
    starrocks.add_catalog("lake", "iceberg")
    names = {"catalog": "lake", "database": shared_scene.name, "kylin_project": shared_scene.name}
    found = doctor(shared_scene, {"databases": [names], "freshness": {"max_staleness": "0"}})
    found.expect("warning", "versions", "no versions for sales", "iceberg_table_cache_ttl_sec")


def test_a_source_that_cannot_be_checked(shared_scene, doctor, starrocks):
    starrocks.set_fault("error", r"^SELECT .*COUNT\(.* FROM .*sales", code=5203)
    starrocks.replace("^SHOW PARTITIONS FROM", "DESC")
    found = doctor(shared_scene, {"freshness": {"max_staleness": "0"}})
    found.expect("failed", "freshness", "cannot be checked", "SELECT")
    found.expect("warning", "versions", "no versions for sales", "name: sales, max_staleness: 5m}")

    starrocks.clear_faults()
    starrocks.set_fault("hang", r"^SELECT .*COUNT\(.* FROM .*sales")
    found = doctor(shared_scene, {"shadow": {"timeout": "2s"}}, "--wait", "1")
    assert any("--wait" in f["detail"] for f in found if f["status"] == "skipped")


def test_ranger_and_vouching(shared_scene, doctor, starrocks, mariadb):
    name = shared_scene.name
    starrocks.configure(access_control="ranger")
    doctor(shared_scene).expect("failed", "access_control", "'ranger'", f"{name}.sales to vouched")

    def vouched(user, password):
        changes = {"vouched_tables": [f"default_catalog.{name}.sales"]}
        return doctor(shared_scene, changes, "--user", user, TURNOUT_PASSWORD=password)

    starrocks.add_row_filter("demo", f"{name}.sales", "shop = 1")
    found = vouched("demo", "demo")
    found.expect("warning", "access_control", "only because it is vouched for")
    found.expect("failed", "user", "it sees 12 rows, and turnout's account 48", "vouched_tables")

    mariadb.create_user("outsider", "outsider")
    vouched("outsider", "outsider").expect("failed", "user", "the probe passes", "real query fails")
    vouched("outsider", "mistyped").expect("failed", "user", "TURNOUT_PASSWORD")
    starrocks.reset()
    vouched("outsider", "outsider").expect("ok", "user", "passes for 0 tables", "fails for 1")


def test_a_failed_count_is_no_verdict_on_a_user(shared_scene, doctor, starrocks):
    starrocks.set_fault("error", r"^SELECT COUNT\(\*\) FROM \S+ LIMIT 1$", times=1)
    found = doctor(shared_scene, None, "--user", "demo", TURNOUT_PASSWORD="demo")
    assert [f["status"] for f in found if f["check"] == "user"] == ["warning"]
    found.expect("warning", "user", "could not be tried", "Run the doctor again")


def test_mappings_and_names(shared_scene, doctor):
    name = shared_scene.name
    changes = {
        "databases": [
            {"database": name, "kylin_project": name, "kylin_database": "other"},
            {"database": "absent", "kylin_project": "nowhere"},
        ],
        "models": [{"project": name, "name": "sails", "freshness": "tolerate"}],
        "vouched_tables": [f"default_catalog.{name}.SALES"],
    }
    found = doctor(shared_scene, changes)
    found.expect("failed", "database", "default_catalog.absent cannot be listed")
    found.expect("failed", "kylin_project", "project nowhere", "kylin_project")
    found.expect("warning", "kylin_catalog", "no project nowhere")
    found.expect("failed", "mapping", "no entry of `databases`", "kylin_database")
    found.expect("warning", "settings", f"`models` names {name}/sails")
    found.expect("warning", "settings", "`vouched_tables` names", "SALES")

    trusted = {"models": [{"project": name, "name": "sales", "freshness": "trust"}]}
    doctor(shared_scene, trusted).expect("warning", "freshness", "nothing is checked")


def test_ways_to_kylin(shared_scene, doctor, bare_kylin, certificate, stack):
    secure = f"https://localhost:{stack.enter_context(tls_front(bare_kylin.port, *certificate))}"
    sick = stack.enter_context(gateway(bare_kylin, replies={'"UP"': '"DOWN"'}))
    found = doctor(shared_scene, nodes(f"http://127.0.0.1:{free_port()}", secure, sick))
    found.expect("failed", "kylin_login", "cannot reach", "kylin.nodes")
    found.expect("failed", "kylin_login", "kylin.tls.ca_file")
    found.expect("failed", "kylin_login", "health as DOWN", "drain")
    doctor(shared_scene, nodes(secure, tls={"verify": False})).expect(
        "warning", "kylin_login", "not verified"
    )

    bare_kylin.set_fault("timeout")
    doctor(shared_scene).expect("failed", "answer", "kylin_timeout", "Raise kylin.timeout")
    bare_kylin.set_fault("http_500", route="metadata", matching="/tables")
    doctor(shared_scene).expect("failed", "kylin_catalog", "/tables")
    bare_kylin.set_fault("kylin4")
    doctor(shared_scene).expect("failed", "kylin_login", "not Kylin 5")


def test_the_kylin_account(shared_scene, doctor, bare_kylin):
    bare_kylin.set_user("limited", "right", projects=[])
    account = nodes(bare_kylin.url, f"http://localhost:{bare_kylin.port}", user="limited")
    found = doctor(shared_scene, account, TURNOUT_KYLIN_PASSWORD="right")
    found.expect("failed", "kylin_project", "give limited the Query permission")

    for attempts in (1, 2):
        doctor(shared_scene, account).expect("failed", "kylin_login", "refused the password")
        assert len(bare_kylin.requests("failed_login")) == attempts
    doctor(shared_scene, account)
    doctor(shared_scene, account).expect("failed", "kylin_login", "is locked", "Unlock")


def test_an_account_that_may_list_but_not_query(shared_scene, doctor, bare_kylin):
    bare_kylin.set_user("lister", "right", permission="READ", data_query=False)
    account = nodes(bare_kylin.url, user="lister")
    found = doctor(shared_scene, account, TURNOUT_KYLIN_PASSWORD="right")
    found.expect("failed", "kylin_project", "may not query", "DATA_QUERY")


def test_the_time_zone_under_saml(shared_scene, doctor, bare_kylin):
    bare_kylin.set_user("reader", "right", permission="READ")
    bare_kylin.set_fault("saml")
    account = nodes(bare_kylin.url, user="reader")
    found = doctor(shared_scene, account, TURNOUT_KYLIN_PASSWORD="right")
    found.expect("failed", "kylin_time_zone", "system administrator", "kylin.time_zone")
    account = nodes(bare_kylin.url, user="reader", time_zone="UTC")
    found = doctor(shared_scene, account, TURNOUT_KYLIN_PASSWORD="right")
    found.expect("skipped", "kylin_time_zone", "UTC")
    found.expect("ok", "kylin_catalog")


def test_nodes_that_disagree(shared_scene, doctor, bare_kylin, stack):
    replies = {'"UTC"': '"Asia/Tokyo"', '"uuid":"': '"uuid":"0'}
    odd = stack.enter_context(gateway(bare_kylin, replies=replies, clock_ahead=-300, cookies=False))
    found = doctor(shared_scene, nodes(bare_kylin.url, odd))
    found.expect("warning", "kylin_login", "no session cookie")
    found.expect("failed", "kylin_time_zone", "Asia/Tokyo and another node's UTC")
    found.expect("warning", "kylin_clock", "s behind", "NTP")
    found.expect("failed", "kylin_project", "one deployment")

    # Only the second node's answer is wrong.
    late = stack.enter_context(gateway(bare_kylin, replies={'"1998-01-15"': '"1998-01-14"'}))
    doctor(shared_scene, nodes(bare_kylin.url, late)).expect(
        "failed", "answer", f"Kylin at {late} gives 1998-01-14 for sold, and StarRocks 1998-01-15"
    )


def test_a_wrong_time_zone(shared_scene, doctor, bare_kylin, stack):
    found = doctor(shared_scene, {"kylin": {"time_zone": "Asia/Tokyo"}})
    found.expect("failed", "kylin_time_zone", "Remove kylin.time_zone")
    moved = stack.enter_context(gateway(bare_kylin, replies={'"UTC"': '"America/Lima"'}))
    doctor(shared_scene, nodes(moved)).expect(
        "failed", "segment_bounds", "19950101000000_19960101000000", "from 1994-12-31", "rebuild"
    )
    lost = stack.enter_context(gateway(bare_kylin, replies={'"UTC"': '"Mars/Olympus"'}))
    doctor(shared_scene, nodes(lost)).expect("failed", "kylin_time_zone", "tzdata")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (
            {"requests": {"forced_to_index": "ignored"}},
            ("failed", "kylin_miss", "ignores forced_to_index"),
        ),
        (
            {"replies": {"No realization found": "Nichts", "No model found": "Nichts"}},
            ("warning", "kylin_miss", "does not report a miss"),
        ),
        (
            {"replies": {'"realizations"': '"renamed"'}},
            ("failed", "answer", "no usable answer", "gateway"),
        ),
        (
            {"replies": {'"January"': '"Januar"'}},
            ("failed", "functions", "Januar for MONTHNAME(sold) of 1998-01-15, and StarRocks Jan"),
        ),
    ],
)
def test_a_kylin_that_answers_otherwise(shared_scene, doctor, bare_kylin, options, expected):
    with gateway(bare_kylin, **options) as url:
        doctor(shared_scene, nodes(url)).expect(*expected)


def test_a_kylin_that_divides_wrongly(shared_scene, doctor, bare_kylin):
    bare_kylin.set_fault("miscompute", operator="/", type="DECIMAL")
    found = doctor(shared_scene)
    found.expect("failed", "functions", "decimal_division: ", "gives 0.33", "StarRocks 0.333333")
    assert len(found.problems) == 1


def test_settings_that_only_kylin_properties_has(scene, doctor, bare_kylin, stack):
    segments = [
        Segment("1995-01-01", "1997-01-01", layouts=[1]),
        Segment("1997-01-01", "1999-01-01"),
    ]
    indexes = [*SALES.indexes, Index(["id"])]
    scene.partition().define(model(indexes=indexes, segments=segments))
    hidden = {
        f"{QUERY}max-result-rows": "1000000",
        f"{QUERY}replace-count-column-with-count-star": "true",
        f"{QUERY}heterogeneous-segment-enabled": "false",
    }
    stack.callback(bare_kylin.set_server_settings, dict.fromkeys(hidden))
    bare_kylin.set_server_settings(hidden)
    found = doctor(scene)
    found.expect("failed", "kylin_row_limit", "max-result-rows to 0")
    found.expect("failed", "kylin_miss", "counts NULLs", "replace-count-column")
    found.expect("failed", "kylin_unbuilt_index", "index 10001", "heterogeneous-segment")

    # The remedies work.
    bare_kylin.set_overrides({**hidden, f"{QUERY}max-result-rows": "0"}, scene.name)
    assert doctor(scene).problems == []

    bare_kylin.set_overrides(hidden, scene.name)
    doctor(scene).expect("warning", "model", "max-result-rows", "Remove that setting")


def test_models_that_do_not_match_their_source(scene, doctor, bare_kylin):
    doctor(scene).expect("warning", "kylin_project", "has no model")

    scene.execute("INSERT INTO shops VALUES (0, 'Rome')")
    scene.partition()
    for each in [
        SALES,
        model(name="filtered", filter="sales.shop = 1", cost=90),
        model(name="offline", online=False),
        model(name="unbuilt", segments=[]),
        model(name="holed", segments=SALES.segments[1:], cost=90),
        star("LEFT", name="repeated", cost=90),
    ]:
        scene.define(each)
    bare_kylin.corrupt_index("sales", project=scene.name)
    found = doctor(scene)
    found.expect("failed", "answer", "gives 2 for count(*), and StarRocks 1", "row or column restr")
    found.expect("warning", "model", "has a filter")
    found.expect("warning", "model", "set aside")
    assert any(f["subject"].endswith("/unbuilt") for f in found.problems)
    found.expect("warning", "freshness", "has no segment there", "Build that range")
    found.expect("warning", "freshness", "Remove the repeated keys")

    scene.execute("ALTER TABLE sales MODIFY amount DECIMAL(12, 2), DROP channel")
    scene.execute("DELETE FROM sales WHERE id = 20")
    doctor(scene, {"kylin": {"max_models": 1}}).expect("warning", "kylin_project", "max_models")
    found = doctor(scene)
    found.expect("warning", "columns", "sales.amount is DECIMAL(12,2) in StarRocks", "reload")
    found.expect("warning", "columns", "no column CHANNEL")
    found.expect("warning", "freshness", "Refresh the segment")


def test_an_account_that_cannot_read_views_is_given_the_grant(doctor, starrocks):
    account = RELAY | {"starrocks": {"user": "tabler", "password": None}}
    with connect(starrocks, "admin") as admin:
        query(admin, "CREATE USER tabler")
        query(admin, "GRANT SELECT ON ALL TABLES IN ALL DATABASES TO USER tabler")
        remedy = "GRANT SELECT ON ALL VIEWS IN ALL DATABASES TO USER tabler;"
        doctor(None, account).expect("warning", "starrocks_views", remedy)
        for kind in ("VIEWS", "MATERIALIZED VIEWS"):
            query(admin, f"GRANT SELECT ON ALL {kind} IN ALL DATABASES TO USER tabler")
        doctor(None, account).expect("ok", "starrocks_views")
        query(admin, "DROP USER tabler")
