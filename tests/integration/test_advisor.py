"""The advisor proposes builds from the history, and applying them moves the queries to Kylin."""

import contextlib
import json
import os
import urllib.request
from base64 import b64encode
from dataclasses import replace

import pymysql
import pytest

from engines.kylin_models import Index, Segment, yearly
from integration.api import Api
from integration.freshness import (  # noqa: F401
    by_city,
    in_year,
    model,
    scene_fixture,
    star,
    total,
)
from integration.generator.expr import Dice
from integration.generator.queries import Writer
from integration.generator.world import World
from integration.harness import query, wait_for, wait_until_routed
from integration.raw_client import RawClient

BY_CHANNEL = "SELECT channel, SUM(amount) FROM {db}.sales GROUP BY channel"
NARROW = {"indexes": [Index(["sold"])], "dimensions": ["channel", "shop"]}


def miss(scene, *statements):
    for sql in statements:
        assert scene.engine_of_right_answer(sql.format(db=scene.name)) != "kylin", sql


def begin(scene, definition, *missed, settings=None):
    scene.partition().define(definition)
    scene.start(settings)
    miss(scene, *missed)
    return Api(scene.turnout)


def send(api, proposal):
    return api.send("POST", "/api/advisor/jobs", {"proposal": proposal["id"]})


def await_job(api):
    def ended():
        job = api.get("/api/advisor/jobs")["items"][0]
        return job["state"] != "running" and job

    return wait_for(ended, "the job's end")


def apply_only_proposal(api):
    (proposal,) = api.get("/api/advisor")["proposals"]
    send(api, proposal).expect(202)
    job = await_job(api)
    assert (job["state"], job["progress"], job["error"]) == ("finished", 1, None)
    return proposal


def test_applying_the_top_proposal_moves_the_missed_queries_to_kylin(scene, starrocks):
    heavy = [
        BY_CHANNEL,
        total("channel = 'web'"),
        f"SELECT channel, COUNT(*) FROM {{db}}.sales WHERE {in_year(1996)} GROUP BY 1",
    ]
    light = "SELECT shop, SUM(amount) FROM {db}.sales GROUP BY shop"
    hopeless = "SELECT id, SUM(amount) FROM {db}.sales GROUP BY id"
    api = begin(scene, model(**NARROW), *[light] * 5, hopeless)
    # More time in fewer queries.
    lighter = sum(record["duration_us"] for record in scene.turnout.history()) / 1e6
    starrocks.set_fault("delay", "GROUP BY channel", times=1, seconds=lighter)
    miss(scene, *heavy)
    query(scene.client, f"/* turnout:starrocks */ SELECT MAX(shop) FROM {scene.name}.sales")

    advice = api.get("/api/advisor")
    top, second = advice["proposals"]
    assert (advice["missed_queries"], advice["complete"]) == (9, True)
    assert (top["kind"], top["dimensions"]) == ("new_index", ["SALES.SOLD", "SALES.CHANNEL"])
    assert {shape["sql"] for shape in top["fingerprints"]} == {
        sql.format(db=scene.name) for sql in heavy
    }
    assert top["starrocks_us"] == sum(shape["starrocks_us"] for shape in top["fingerprints"])
    assert (second["dimensions"], second["queries"]) == (["SALES.SHOP"], 5)
    (obstacle,) = advice["obstacles"]
    assert "SALES.ID" in obstacle["detail"]
    assert len(api.get("/api/advisor", limit=1)["proposals"]) == 1
    assert all(request["method"] == "GET" for request in scene.kylin.requests("metadata"))

    send(api, top).expect(202)
    assert await_job(api)["state"] == "finished"
    wait_for(lambda: len(api.get("/api/advisor")["proposals"]) == 1, "the new index")
    assert [unused["index"] for unused in api.get("/api/advisor")["unused"]] == [1]
    for sql in heavy:
        scene.assert_on_kylin(sql)
    miss(scene, light)
    records = scene.turnout.history(f"search={top['id']}")
    assert [(r["user"], r["sql"].split()[0]) for r in records] == [
        ("token:tests", "finish"),
        ("token:tests", "apply"),
    ]


def test_queries_that_name_the_same_columns_each_get_their_own_index(scene):
    missed = [
        f"SELECT SUM(amount) AS {alias} FROM {{db}}.sales GROUP BY {column}"
        for alias, column in [("shop", "channel"), ("channel", "shop")]
    ]
    proposals = begin(scene, model(**NARROW), *missed).get("/api/advisor")["proposals"]
    assert sorted(p["dimensions"] for p in proposals) == [["SALES.CHANNEL"], ["SALES.SHOP"]]


def test_only_the_segments_that_queries_need_are_built_in_kylins_time_zone(scene):
    scene.kylin.set_time_zone("America/Sao_Paulo")
    try:
        sql = total("sold < DATE '1998-01-01'")
        api = begin(scene, model(segments=yearly(1996, 1996)), sql)
        proposal = apply_only_proposal(api)
        assert proposal["kind"] == "build_segment"
        assert proposal["ranges"] == [
            {"start": "1995-01-15", "end": "1996-01-01"},
            {"start": "1997-01-01", "end": "1998-01-01"},
        ]
        scene.assert_on_kylin(sql)
    finally:
        scene.kylin.set_time_zone("UTC")


def test_a_split_query_gets_its_missing_range(scene):
    api = begin(scene, model(segments=yearly(1995, 1997)), settings={"split": {"max_rows": 1000}})
    assert scene.engine_of_right_answer(total().format(db=scene.name)) == "split"
    assert apply_only_proposal(api)["kind"] == "build_segment"
    scene.assert_on_kylin(total())


def test_stale_segments_are_refreshed_and_their_index_is_not_called_unused(scene):
    api = begin(scene, model())
    for year in (1996, 1998):
        scene.raise_amounts(year)
    scene.assert_refused(total(in_year(1996)), "source_changed")
    assert api.get("/api/advisor")["unused"] == []
    scene.box.settle()
    proposal = apply_only_proposal(api)
    assert proposal["kind"] == "refresh_segment"
    assert proposal["ranges"] == [{"start": "1996-01-01", "end": "1997-01-01"}]
    scene.assert_on_kylin(total(in_year(1996)))


def test_an_index_is_completed_even_if_the_job_ends_with_a_warning(scene):
    indexes = [Index(["sold"]), Index(["sold", "channel"])]
    segments = [Segment("1995-01-01", "1996-01-01", layouts=[1]), *yearly(1996, 1998)]
    api = begin(scene, model(indexes=indexes, segments=segments), BY_CHANNEL)
    scene.kylin.set_fault("warning", route="job")
    assert apply_only_proposal(api)["kind"] == "build_index"
    scene.assert_on_kylin(BY_CHANNEL)


def test_one_proposal_may_need_an_index_a_refresh_and_a_segment(scene):
    definition = star("LEFT", ["sold"], segments=yearly(1995, 1997))
    api = begin(scene, replace(definition, dimensions=["city"]))
    scene.raise_amounts(1995)
    scene.assert_refused(total(in_year(1995)), "source_changed")
    miss(scene, by_city("LEFT"))
    scene.box.settle()
    proposal = apply_only_proposal(api)
    assert [(r["method"], r["path"].rpartition("/")[2]) for r in proposal["requests"]] == [
        ("PUT", "agg_groups"),
        ("PUT", "segments"),
        ("POST", "segments"),
        ("POST", "indexes"),
    ]
    recorded = scene.turnout.history("search=apply+proposal")[0]["sql"]
    assert json.loads(recorded.partition("\n")[2]) == proposal["requests"]
    scene.assert_on_kylin(by_city("LEFT"))


def test_a_job_is_sent_once_and_its_failure_is_shown(scene):
    api = begin(scene, model(segments=yearly(1995, 1997)), total())
    send(api, {"id": "0" * 16}).expect(404, "ask for advice again")

    def offer():
        return wait_for(lambda: api.get("/api/advisor")["proposals"], "a proposal")[0]

    proposal = offer()
    scene.kylin.set_fault("http_500", route="metadata", matching="/models/sales/segments")
    send(api, proposal).expect(202)
    job = await_job(api)
    assert (job["state"], job["kylin_jobs"]) == ("failed", []) and job["error"]
    assert [r["method"] for r in scene.kylin.requests("metadata")].count("POST") == 1
    scene.kylin.clear_faults()

    scene.kylin.set_fault("exception", route="job", times=1)
    send(api, offer()).expect(202)
    job = await_job(api)
    assert job["state"] == "failed" and f"{job['kylin_jobs'][0]} is in state ERROR" in job["error"]
    assert scene.turnout.history("kind=policy&limit=1")[0]["error"] == job["error"]

    scene.kylin.set_fault("hang", route="job")
    proposal = offer()
    send(api, proposal).expect(202)
    send(api, proposal).expect(404)
    send(api, offer()).expect(409, "is running")
    wait_for(lambda: api.get("/api/advisor/jobs")["items"][0]["progress"] == 0.5, "progress")
    scene.kylin.clear_faults()
    assert await_job(api)["state"] == "finished"
    send(api, proposal).expect(404)


def test_a_model_with_a_dimension_cap_is_left_alone(scene):
    api = begin(scene, model(**NARROW), BY_CHANNEL)
    scene.kylin.set_fault("dimension_cap", route="job", indexes=500)
    send(api, api.get("/api/advisor")["proposals"][0]).expect(202)
    job = await_job(api)
    assert job["state"] == "failed"
    assert job["error"].startswith("nothing was changed: Kylin would add 500 indexes")
    (trial,) = [r for r in scene.kylin.requests("metadata") if r["method"] != "GET"]
    assert trial["url"].endswith("/rule_based_index_diff")

    # The model may change between the trial and the request.
    scene.kylin.set_fault("dimension_cap", route="job", indexes=500, matching="add:")
    send(api, api.get("/api/advisor")["proposals"][0]).expect(202)
    job = await_job(api)
    assert (job["state"], job["kylin_jobs"]) == ("failed", [])
    assert "added 501 indexes" in job["error"]


def test_a_stop_is_prompt_and_recorded_while_a_job_runs(scene):
    api = begin(scene, model(segments=yearly(1995, 1997)), total())
    scene.kylin.set_fault("hang", route="job")
    send(api, api.get("/api/advisor")["proposals"][0]).expect(202)
    wait_for(lambda: api.get("/api/advisor/jobs")["items"][0]["kylin_jobs"], "Kylin's job")
    scene.turnout.stop()
    scene.turnout.start()
    assert "turnout stopped" in scene.turnout.history("kind=policy&search=proposal")[0]["error"]
    scene.kylin.clear_faults()
    scene.client = scene.connect(scene.turnout)
    scene.assert_on_kylin(total())


def test_the_command_prints_requests_that_work_by_hand(scene):
    indexes = [Index(["sold"]), Index(["shop"])]
    api = begin(scene, model(indexes=indexes, dimensions=["channel"]), BY_CHANNEL)
    scene.assert_on_kylin(total(in_year(1995)))
    served = api.get("/api/advisor")
    assert served["since"] == scene.turnout.history()[-1]["time"]

    text = scene.turnout.run("advise", check=True).stdout
    assert f"1. Model {scene.name}.sales: add an index on CHANNEL" in text
    assert "PUT /kylin/api/index_plans/agg_groups" in text and "index 10001" in text
    advice = json.loads(scene.turnout.run("advise", "--json", "--since", "1h", check=True).stdout)
    assert advice == served
    for arguments in (["--since", "lately"], ["--limit", "0"]):
        refused = scene.turnout.run("advise", *arguments)
        assert refused.returncode == 2 and arguments[0] in refused.stderr

    (unused,) = advice["unused"]
    for request in [unused["request"], *advice["proposals"][0]["requests"]]:
        headers = {
            "Accept": request["accept"],
            "Content-Type": "application/json",
            "Authorization": f"Basic {b64encode(b'ADMIN:KYLIN').decode()}",
        }
        url, body = scene.kylin.url + request["path"], json.dumps(request["body"]).encode()
        urllib.request.urlopen(
            urllib.request.Request(url, body, headers, method=request["method"])
        ).close()
    scene.assert_on_kylin(BY_CHANNEL)
    indexes = api.get(f"/api/indexes/{scene.name}/sales")["indexes"]
    assert [index["dimensions"] for index in indexes] == [["SALES.SOLD"], ["SALES.CHANNEL"]]


def test_a_prepared_statement_is_advised_on_with_its_values(scene):
    api = begin(scene, model(**NARROW, segments=yearly(1995, 1995)))
    sql = f"SELECT SUM(amount) FROM {scene.name}.sales WHERE shop = ? AND sold >= ? AND sold < ?"
    with RawClient(scene.turnout).log_in() as raw:
        raw.execute(raw.prepare(sql), [2, "1997-01-01", "1998-01-01"])
    proposal = apply_only_proposal(api)
    assert proposal["dimensions"] == ["SALES.SOLD", "SALES.SHOP"]
    assert proposal["ranges"] == [{"start": "1997-01-01", "end": "1998-01-01"}]
    scene.assert_on_kylin(total(f"shop = 2 AND {in_year(1997)}"))


def test_an_obstacle_is_what_no_build_would_remove(scene):
    scene.add_sale(None)
    api = begin(scene, model(**NARROW), BY_CHANNEL)
    assert scene.route(BY_CHANNEL).reason == "missing_dimension"
    advice = api.get("/api/advisor")
    (obstacle,) = advice["obstacles"]
    assert advice["proposals"] == [] and "SOLD IS NULL" in obstacle["detail"].upper()


def test_an_obstacle_names_the_model_with_the_fewest_joins(scene):
    scene.partition()
    for definition in star("LEFT", name="a_star"), model(**NARROW), star("LEFT", name="z_star"):
        scene.define(definition)
    scene.start()
    miss(scene, "SELECT id, SUM(amount) FROM {db}.sales GROUP BY id")
    (obstacle,) = Api(scene.turnout).get("/api/advisor")["obstacles"]
    assert obstacle["detail"].startswith("model sales has no dimension")


def without_indexes(design):
    """The model declares what its indexes held, and has only a useless one."""
    old = design.model
    names = list(dict.fromkeys(name for index in old.indexes for name in index.dimensions))
    segments = [replace(segment, layouts=None) for segment in old.segments]
    bare = replace(old, indexes=[Index(names[:1], [])], dimensions=names, segments=segments)
    return replace(design, model=bare)


@pytest.mark.parametrize("number", range(int(os.environ.get("TURNOUT_TEST_ADVISED_WORLDS", "1"))))
def test_proposals_for_generated_queries_keep_their_promise(sandbox, bare_kylin, number):
    seed = f"advice/{number}"
    world = World(seed, sandbox.name)
    cases = [Writer(Dice(f"{seed}/{n}"), world).query() for n in range(40)]
    world.designs, world.rivals = [without_indexes(design) for design in world.designs], []
    world.install(sandbox)
    turnout = sandbox.start_turnout()
    api = Api(turnout)
    with sandbox.connect(turnout, autocommit=True) as client:
        for case in cases:
            with contextlib.suppress(pymysql.Error):
                query(client, case.sql)
        sandbox.settle()
        for _ in range(2):
            top = api.get("/api/advisor")["proposals"][0]
            send(api, top).expect(202)
            assert await_job(api)["error"] is None
            for shape in top["fingerprints"]:
                wait_until_routed(client, shape["sql"])
