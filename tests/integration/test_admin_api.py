"""The dashboard's API: the policy, explanations, models, quarantines and running statements."""

import re
from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest

from engines.kylin_models import Index, Segment, yearly
from integration.api import OPERATIONS, Api, signed_in
from integration.freshness import (  # noqa: F401
    in_year,
    model,
    scene_fixture,
    shared_scene_fixture,
    total,
)
from integration.harness import error_of, explain_route, last_route, query, wait_for

COVERED = "SELECT channel, SUM(amount) FROM sales GROUP BY channel"
MISSED = "SELECT id, SUM(amount) FROM sales GROUP BY id"
SPLIT = "SELECT channel, CRC32(SUM(amount)) FROM sales GROUP BY channel"


def rule(name, action, **match):
    return {"name": name, "match": match, "action": action}


def policy(*rules, **rest):
    return {"version": 1, "rules": list(rules), **rest}


@pytest.fixture(scope="module")
def shop(shared_scene):
    shared_scene.start({"split": {"max_rows": 1000}})
    shared_scene.assert_on_kylin(COVERED)
    return shared_scene


@pytest.fixture
def api(shop, starrocks, bare_kylin):
    api = Api(shop.turnout)
    yield api
    api.send("PUT", "/api/policy", policy()).expect(200)


def test_every_view_answers_as_described(shop, api):
    for sql in (COVERED, MISSED, SPLIT):
        query(shop.client, sql)
    api.send("PUT", "/api/policy", policy(rule("all", {"allow": True}))).expect(200)
    names = {"version": 2, "project": shop.name, "model": "sales"}
    names["query_id"] = last_route(shop.client).query_id
    for method, path in OPERATIONS:
        if method == "GET":
            api.send(method, path.format(**names)).expect(200)
    status = api.get("/api/status")
    assert (status["ready"], status["kylin"]["state"], status["connections"]) == (True, "up", 1)
    assert status["kylin"]["catalog"]["models"] == 1


def test_without_kylin_the_views_are_empty(start_relay):
    api = Api(start_relay())
    for path in ("/api/indexes", "/api/quarantines", "/api/advisor/jobs"):
        assert api.get(path)["items"] == []
    api.send("GET", "/api/advisor").expect(409, "no Kylin")
    assert api.post("/api/explain", {"sql": COVERED})["reason"] == "kylin_not_configured"


def test_a_policy_is_applied_versioned_and_rolled_back(shop, api):
    page = signed_in(shop.turnout, "admin")
    before = page.send("GET", "/api/policy").expect(200)
    draft = policy(rule("<b>pin</b> é", {"prefer": "starrocks"}, user=["demo"]))
    edited = {"If-Match": before.headers["ETag"]}

    page.send("PUT", "/api/policy", draft).expect(428)
    applied = page.send("PUT", "/api/policy", draft, edited, comment="for a test").expect(200)
    number = applied.json["version"]
    assert shop.engine_of_right_answer(COVERED) == "starrocks"
    assert page.get("/api/policy/hits")["items"] == [{"name": "<b>pin</b> é", "hits": 1}]
    assert page.get("/api/policy/versions")["items"][0] == applied.json
    change = page.get(f"/api/policy/versions/{number}")
    assert (change["author"], change["comment"]) == ("admin", "for a test")
    assert (change["previous"], change["document"]) == (before.json, draft)

    back = {"version": number - 1}
    page.send("POST", "/api/policy/rollback", back, edited).expect(412, "admin")
    current = {"If-Match": f"W/{applied.headers['ETag']}"}
    page.send("POST", "/api/policy/rollback", {"version": 9999}, current).expect(404)
    undone = page.send("POST", "/api/policy/rollback", back, current).expect(200)
    assert undone.json["version"] == number + 1
    assert page.send("GET", "/api/policy").body == before.body
    assert shop.engine_of_right_answer(COVERED) == "kylin"
    assert {r["user"] for r in shop.turnout.history("kind=policy&limit=2")} == {"admin"}


def test_of_concurrent_edits_one_wins(api):
    edited = {"If-Match": api.send("GET", "/api/policy").headers["ETag"]}
    drafts = [policy(rule(f"rule{n}", {"allow": True})) for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        statuses = list(
            pool.map(lambda d: api.send("PUT", "/api/policy", d, edited).status, drafts)
        )
    assert sorted(statuses) == [200] + [412] * 7
    assert api.get("/api/policy") == drafts[statuses.index(200)]


def test_a_bad_policy_is_located_and_changes_nothing(api):
    kept = policy(rule("kept", {"allow": True}))
    api.send("PUT", "/api/policy", kept).expect(200)
    bad = b'{"rules": [\n  {"name": "a", "action": {"prefer": "kylyn"}}]}'
    for method, path in [("PUT", ""), ("POST", "/validate"), ("POST", "/replay")]:
        fault = api.send(method, f"/api/policy{path}", bad).expect(400).json
        assert (fault["line"], fault["path"]) == (2, "rules[0].action.prefer")
    for body in (b"", b"null", b"[]", b"\xff", b"{} {}"):
        api.send("PUT", "/api/policy", body).expect(400)
    api.send("PUT", "/api/policy", policy(), {"If-Match": "soon"}).expect(412)
    assert api.get("/api/policy") == kept


def test_a_file_that_was_edited_by_hand_is_not_overwritten(start_relay):
    turnout = start_relay()
    api = Api(turnout)
    api.send("PUT", "/api/policy", policy(rule("first", {"allow": True}))).expect(200)
    (file,) = turnout.folder.rglob("policy.json")
    file.write_text(file.read_text().replace("first", "by hand"))
    api.send("PUT", "/api/policy", policy()).expect(409, "SIGHUP")
    assert "by hand" in file.read_text()


def test_a_policy_as_an_editor_saves_it(api):
    saved = api.send("PUT", "/api/policy", b'\xef\xbb\xbf{\r\n"rules": []\r\n}\r\n').expect(200)
    assert api.get(f"/api/policy/versions/{saved.json['version']}")["document"] == {"rules": []}


def moves(replay):
    return [
        (g["sql"], g["count"], g["from"]["engine"], g["to"]["engine"]) for g in replay["groups"]
    ]


def test_a_replay_shows_what_would_move_and_changes_nothing(shop, api, starrocks):
    starrocks.configure(transactions="reads_too")
    since = api.get("/api/status")["time"]
    held_back = [f"/* turnout:starrocks */ {COVERED}", "BEGIN", COVERED, "COMMIT"]
    for sql in [COVERED] * 3 + [MISSED] * 2 + held_back:
        query(shop.client, sql)

    def replay(*rules, **parameters):
        return api.post("/api/policy/replay", policy(*rules), since=since, **parameters)

    assert (replay()["examined"], replay()["moved"], replay()["complete"]) == (9, 0, True)
    assert (replay(limit=2)["examined"], replay(limit=2)["complete"]) == (2, False)
    others = rule("others", {"refuse": "no"}, user=["nobody"])
    pinned = replay(others, rule("pin", {"prefer": "starrocks"}, table=["sales"]))
    assert moves(pinned) == [(COVERED, 3, "kylin", "starrocks")]
    assert pinned["rules"] == [{"name": "others", "hits": 0}, {"name": "pin", "hits": 7}]
    limited = replay(rule("small", {"row_limit": 10}))
    assert [(g["sql"], g["to"]["reason"]) for g in limited["groups"]] == [(MISSED, "row_limit")]
    assert (MISSED, 2, "starrocks", "none") in moves(replay(rule("only", {"require": "kylin"})))
    assert api.get("/api/policy") == policy()

    api.send("PUT", "/api/policy", policy(rule("pin", {"prefer": "starrocks"}))).expect(200)
    assert moves(replay()) == [(COVERED, 3, "starrocks", "kylin")]


def test_a_replay_and_explain_know_the_guards(shop, api):
    since = api.get("/api/status")["time"]
    wide = "SELECT * FROM sales"
    for sql in (wide, f"{wide} LIMIT 5", "SELECT * FROM shops", COVERED):
        query(shop.client, sql)

    def guarded(action):
        return policy(guards={"wide": {"action": action, "columns": 4}})

    (queued,) = api.post("/api/policy/replay", guarded("queue"), since=since)["groups"]
    assert (queued["sql"], queued["from"]["queue"], queued["to"]["queue"]) == (wide, None, "wide")
    replay = api.post("/api/policy/replay", guarded("refuse"), since=since)
    assert moves(replay) == [(wide, 1, "starrocks", "none")]

    api.send("PUT", "/api/policy", guarded("refuse")).expect(200)
    explained = api.post("/api/explain", {"sql": wide})
    with pytest.raises(pymysql.Error):
        query(shop.client, wide)
    assert explained["reason"] == last_route(shop.client).reason == "guard_refused"


def test_a_replay_of_masked_statements_follows_their_records(shop, starrocks):
    turnout = shop.box.start_turnout({"history": {"mask": "literals"}})
    with shop.box.connect(turnout, autocommit=True) as client:
        query(client, "SELECT SUM(amount) FROM sales WHERE channel = 'web'")
        assert last_route(client).engine == "kylin"
        query(client, "SELECT SUM(amount) FROM sales WHERE id = 7")
    draft = policy(rule("pin", {"prefer": "starrocks"}, model=["sales"]))
    assert moves(Api(turnout).post("/api/policy/replay", draft)) == [
        ("SELECT SUM(amount) FROM sales WHERE channel = ?", 1, "kylin", "starrocks")
    ]
    (obstacle,) = Api(turnout).get("/api/advisor")["obstacles"]
    assert obstacle["reason"] == "missing_dimension" and "masked" in obstacle["detail"]


@pytest.mark.parametrize("match", [{}, {"model": ["sales"]}, {"table": ["shops"]}], ids=str)
@pytest.mark.parametrize(
    "action",
    [
        {"allow": True},
        {"prefer": "starrocks"},
        {"prefer": "kylin"},
        {"require": "starrocks"},
        {"require": "kylin"},
        {"refuse": "not now"},
        {"split": False},
    ],
    ids=str,
)
def test_explain_predicts_the_real_route(shop, api, action, match):
    api.send("PUT", "/api/policy", policy(rule("the rule", action, **match))).expect(200)
    statements = [COVERED, MISSED, SPLIT, "SELECT * FROM shops", "SELECT 1", "SHOW TABLES"]
    for hint in ("", "/* turnout:starrocks */ ", "/* turnout:kylin */ "):
        for sql in (hint + statement for statement in statements):
            asked = {"sql": sql, "database": shop.name, "user": "demo"}
            predicted = api.post("/api/explain", asked)
            try:
                query(shop.client, sql)
            except pymysql.Error:
                assert predicted["engine"] == "none", sql
            real = last_route(shop.client)
            assert (predicted["engine"], predicted["reason"]) == (real.engine, real.reason), sql
            assert explain_route(shop.client, sql).engine == real.engine, sql


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT chanel, SUM(amount) FROM sales GROUP BY channel",
        "SELECT channel, SUM(amuont) FROM sales GROUP BY channel",
        "SELECT channel, SUM(amount) FROM sales WHERE shpo = 1 GROUP BY channel",
        f"{COVERED} HAVING amuont > 0",
        f"{COVERED} ORDER BY chanel",
        f"{SPLIT} ORDER BY chanel",
        f"SELECT chanel FROM ({COVERED}) t",
        f"SELECT CRC32(chanel) FROM ({COVERED}) t",
    ],
)
def test_explain_promises_no_split_for_a_misspelt_column(shop, api, sql):
    predicted = api.post("/api/explain", {"sql": sql, "database": shop.name})
    assert predicted["engine"] == explain_route(shop.client, sql).engine == "starrocks"
    assert predicted["starrocks_sql"] is None
    error_of(shop.client, sql)
    assert last_route(shop.client).engine == "starrocks"


def test_explain_takes_text_as_it_is_pasted(api):
    for sql in (f"\ufeff{COVERED};\r\n", f"-- by channel\nEXPLAIN ROUTE {COVERED}"):
        explained = api.post("/api/explain", {"sql": sql, "database": ""})
        assert (explained["engine"], explained["model"], explained["index"]) == (
            "kylin",
            "sales",
            1,
        )
    assert api.post("/api/explain", {"sql": SPLIT})["starrocks_sql"]
    for sql in ("SELECT FROM sales WHERE", "SELECT " + "(" * 200_000 + " FROM sales"):
        assert api.post("/api/explain", {"sql": sql})["engine"] == "starrocks"


def test_explain_and_the_model_show_why_each_index_fails(scene):
    indexes = [Index(["sold", "shop"]), Index(["sold", "channel"], []), Index(["sold", "channel"])]
    segments = [Segment("1995-01-01", "1996-01-01", layouts=[1, 10001]), *yearly(1997, 1998)]
    scene.partition().define(model(indexes=indexes, segments=segments))
    scene.start()
    scene.assert_on_kylin(total(in_year(1997)))
    scene.raise_amounts(1998)
    scene.assert_refused(total(in_year(1998)), "source_changed")
    api = Api(scene.turnout)

    sql = f"SELECT channel, SUM(amount) FROM sales WHERE {in_year(1995)} GROUP BY channel"
    (part,) = api.post("/api/explain", {"sql": sql})["parts"]
    assert part["tables"] == [f"{scene.name}.sales"]
    assert [(c["index"], c["reason"]) for c in part["candidates"]] == [
        (20001, "index_not_built"),
        (10001, "missing_measure"),
        (1, "missing_dimension"),
    ]

    detail = api.get(f"/api/indexes/{scene.name}/SALES")
    assert (detail["state"], detail["hits"], detail["gap_count"]) == ("partial", 1, 2)
    assert [index["built_segments"] for index in detail["indexes"]] == [3, 3, 2]
    assert [s["start"] for s in detail["segments"]] == ["1995-01-01", "1997-01-01", "1998-01-01"]
    assert sorted((gap["kind"], gap["start"], gap["end"]) for gap in detail["gaps"]) == [
        ("hole", "1996-01-15", "1996-12-16"),
        ("stale", "1998-01-01", "1999-01-01"),
    ]
    assert api.metrics()['turnout_model_gaps{kind="stale"}'] == 1
    api.send("GET", f"/api/indexes/{scene.name}/other").expect(404, "no model other")


def test_a_quarantine_shows_its_rows_only_to_an_admin_who_may_release_it(scene):
    scene.partition().define(model())
    scene.kylin.corrupt_index("sales", project=scene.name)
    scene.start({"shadow": {"one_in": 1}})
    api, viewer = Api(scene.turnout), signed_in(scene.turnout, "demo")
    query(scene.client, COVERED)
    (entry,) = wait_for(lambda: api.get("/api/quarantines")["items"], "the quarantine")

    assert entry["evidence"]["kylin_rows"] and entry["evidence"]["starrocks_rows"]
    hidden = {**entry["evidence"], "kylin_rows": None, "starrocks_rows": None}
    assert viewer.get("/api/quarantines")["items"] == [{**entry, "evidence": hidden}]
    assert api.get("/api/indexes")["items"][0]["quarantine_count"] == 1
    assert api.metrics()["turnout_quarantined_indexes"] == 1
    assert api.metrics()['turnout_models{state="partial"}'] == 1
    assert api.post("/api/explain", {"sql": COVERED})["reason"] == "quarantined"

    api.send("DELETE", f"/api/quarantines/{entry['id']}", comment="checked").expect(200)
    api.send("DELETE", f"/api/quarantines/{entry['id']}").expect(404)
    assert api.post("/api/explain", {"sql": COVERED})["engine"] == "kylin"


@pytest.mark.parametrize("sql", ["SELECT SUM(amount) FROM sales WHERE shop = 2", MISSED])
def test_a_running_query_is_listed_and_cancelled(shop, api, starrocks, sql):
    shop.kylin.set_fault("hang")
    starrocks.set_fault("hang", f"{re.escape(MISSED)}$")
    with shop.box.connect(shop.turnout, autocommit=True) as client, ThreadPoolExecutor(1) as pool:
        answer = pool.submit(query, client, sql)
        wait_for(lambda: shop.kylin.queries() or sql in str(starrocks.connections()), "the engine")
        (running,) = wait_for(lambda: api.get("/api/running")["items"], "the list")
        assert (running["sql"], running["user"]) == (sql, "demo")
        path = f"/api/running/{running['query_id']}/cancel"
        api.post(path)
        assert isinstance(answer.exception(60), pymysql.Error)
        assert query(client, "SELECT 1").text == [("1",)]
    api.send("POST", path).expect(404)
    (record,) = shop.turnout.history("kind=cancel&limit=1")
    assert record["user"] == "token:tests" and running["query_id"] in record["sql"]
