"""Shadow verification and the quarantine."""

import json
from collections import Counter
from datetime import UTC, date, datetime, timedelta

import pytest

from engines.kylin_models import Index
from integration.api import Api, signed_in
from integration.freshness import (
    SALES,
    in_year,
    model,
    scene_fixture,  # noqa: F401
    total,
)
from integration.generator.runner import run_queries
from integration.generator.world import World
from integration.harness import last_route, query, wait_for, wait_until_routed
from integration.plain_optimizer import plain_optimizer  # noqa: F401
from integration.raw_client import RawClient
from integration.turnout import merge

EVERY_ANSWER = {"shadow": {"one_in": 1, "time_per_hour": "1h"}}
SPLITTING = {"split": {"max_rows": 1000}}
REPLAY = "turnout verification"
BY_CHANNEL = "SELECT channel, SUM(amount) FROM sales GROUP BY channel"
INNER_LIMIT = "SELECT SUM(n) FROM (SELECT SUM(amount) n FROM sales GROUP BY shop LIMIT 2) t"


def outcomes(api):
    family = "turnout_shadow_samples_total"
    return +Counter({k.split('"')[1]: int(v) for k, v in api.metrics().items() if family in k})


class Watch:
    """Starts turnout over a scene, and follows what becomes of its samples."""

    def __init__(self, scene, changes=None, **options):
        scene.start(merge(EVERY_ANSWER, changes or {}), **options)
        self.scene, self.api, self.seen = scene, Api(scene.turnout), Counter()

    def next_outcome(self):
        new = wait_for(lambda: outcomes(self.api) - self.seen, "a sample's outcome")
        self.seen += new
        (outcome,) = new.elements()
        return outcome

    def ask(self, sql, engine="kylin"):
        sql = sql.format(db=self.scene.database)
        wait_until_routed(self.scene.client, sql, engine)
        result = query(self.scene.client, sql)
        self.route = last_route(self.scene.client)
        assert self.route.engine == engine, self.route
        return result

    def judge(self, sql, engine="kylin"):
        self.ask(sql, engine)
        return self.next_outcome()

    def held(self):
        return self.api.get("/api/quarantines")["items"]


def corrupt(scene, layout=None):
    scene.kylin.corrupt_index("sales", layout, scene.name)


def quarantined(scene, sql=BY_CHANNEL, changes=None):
    scene.partition().define(SALES)
    corrupt(scene)
    watch = Watch(scene, changes)
    assert watch.judge(sql) == "wrong"
    return watch


def to_rebuild(watch):
    """The years of the segments that the one quarantine waits for."""
    segments = [segment for entry in watch.held() for segment in entry["segments"]]
    return sorted(int(segment["start"][:4]) for segment in segments if not segment["rebuilt"])


def wait_until_a_refresh_counts(entry):
    """The clocks are compared in whole seconds, with three to spare."""
    counts_from = datetime.fromisoformat(entry["time"]) + timedelta(seconds=5)
    wait_for(lambda: datetime.now(UTC) > counts_from, "the margin between the clocks")


def restart(scene):
    scene.turnout.kill()
    scene.turnout.start().wait_for_kylin()
    scene.client = scene.connect(scene.turnout)


RIGHT_ANSWERS = [
    BY_CHANNEL,
    "SELECT shop, COUNT(*) FROM sales GROUP BY shop ORDER BY 2 LIMIT 2",
    "SELECT sold, COUNT(*) FROM sales GROUP BY sold ORDER BY 2 DESC LIMIT 7 OFFSET 5",
    "SELECT sold FROM sales GROUP BY sold LIMIT 3",
    "SELECT channel, SUM(weight) FROM sales GROUP BY 1 ORDER BY 2 LIMIT 1",
    "SELECT YEAR(sold), SUM(amount) FROM sales GROUP BY 1 ORDER BY 1 DESC -- a comment",
    "SELECT shop, SUM(amount) FROM sales WHERE channel = 'nobody' GROUP BY shop",
]
# These go to Kylin only in front of StarRocks.
ROUNDED_AND_TIMED = [
    "SELECT shop, SUM(amount) / 7, AVG(amount) FROM sales GROUP BY 1",
    "SELECT shop, SUM(amount) / 7 * 100, SUM(shop / 3.0) FROM sales GROUP BY 1",
    "SELECT NOW(), SUM(amount) FROM sales WHERE sold < CURDATE()",
    "SELECT NOW(0), SUM(amount) FROM sales WHERE sold < CURRENT_TIMESTAMP(6)",
]


@pytest.mark.parametrize("backend_name", ["starrocks", "mariadb"])
def test_right_answers_pass(scene, backend_name, request):
    scene.execute("ALTER TABLE sales ADD weight DOUBLE")
    scene.execute("UPDATE sales SET weight = amount / 7e0")
    scene.partition().define(model(measures=["SUM(amount)", "COUNT(amount)", "SUM(weight)"]))
    watch = Watch(scene, backend=request.getfixturevalue(backend_name))
    queries = RIGHT_ANSWERS + (ROUNDED_AND_TIMED if backend_name == "starrocks" else [])
    assert {sql: watch.judge(sql) for sql in queries} == dict.fromkeys(queries, "same")

    # Which rows an inner LIMIT keeps is open, so a difference proves nothing.
    assert watch.judge(INNER_LIMIT) in ("same", "inconclusive")

    query(scene.client, "SET sql_select_limit = 2")
    assert watch.judge("SELECT sold, SUM(amount) FROM sales GROUP BY sold") == "same"

    with RawClient(scene.turnout).log_in() as raw:
        statement = raw.prepare(
            f"SELECT sold, SUM(amount), SUM(weight) FROM {scene.name}.sales "
            "WHERE channel <> ? AND shop > ? AND sold >= ? GROUP BY sold"
        )
        raw.execute(statement, ["it's", -1, date(1996, 1, 1)])
        assert raw.last_engine() == "kylin"
    assert watch.next_outcome() == "same"
    assert watch.held() == []


def test_a_corrupted_index_is_quarantined_until_it_is_rebuilt(scene):
    sql = f"SELECT channel, SUM(amount) FROM sales WHERE {in_year(1996)} GROUP BY channel"
    watch = quarantined(scene, sql)
    right = query(scene.direct, sql).text

    (entry,) = watch.held()
    assert (entry["model"], entry["index"]) == ("sales", 1)
    assert to_rebuild(watch) == [1995, 1996, 1997, 1998]
    evidence = entry["evidence"]
    assert (evidence["query_id"], evidence["user"]) == (watch.route.query_id, "demo")
    assert evidence["sql"] == sql
    assert sorted(map(tuple, evidence["starrocks_rows"])) == sorted(right)
    assert not set(map(tuple, evidence["kylin_rows"])) & set(right)
    assert watch.api.metrics()["turnout_quarantined_indexes"] == 1

    (shown,) = signed_in(scene.turnout, "demo").get("/api/quarantines")["items"]
    assert shown["evidence"] == {**evidence, "kylin_rows": None, "starrocks_rows": None}

    scene.assert_saved(total(), "quarantined", "index 1 of model sales")
    restart(scene)
    scene.assert_refused(total(), "quarantined")
    assert watch.held() == [entry]

    # The segments that the wrong answer did not read are just as corrupt.
    wait_until_a_refresh_counts(entry)
    scene.box.refresh_segments("sales", "1996-06-01")
    wait_for(lambda: 1996 not in to_rebuild(watch), "the refresh")
    restart(scene)
    assert to_rebuild(watch) == [1995, 1997, 1998]
    scene.assert_saved(total(), "quarantined")

    scene.box.refresh_segments("sales")
    scene.assert_on_kylin(total())
    assert watch.held() == []
    assert watch.api.metrics()['turnout_quarantines_ended_total{cause="rebuilt"}'] == 1
    assert json.loads((scene.turnout.folder / "data/quarantine.json").read_text()) == {
        "version": 1,
        "quarantines": [],
    }


def test_a_stored_entry_with_only_the_sampled_segment_waits_for_all(scene):
    """turnout 0.1.0 listed only the segments that the wrong answer read."""
    watch = quarantined(scene, total(in_year(1996)))
    (entry,) = watch.held()
    entry["segments"] = [s for s in entry["segments"] if s["start"] == "1996-01-01"]
    scene.turnout.stop()
    file = scene.turnout.folder / "data/quarantine.json"
    file.write_text(json.dumps({"version": 1, "quarantines": [entry]}))
    wait_until_a_refresh_counts(entry)
    scene.box.refresh_segments("sales", "1996-06-01")

    restart(scene)
    wait_for(lambda: 1996 not in to_rebuild(watch), "the refresh")
    assert to_rebuild(watch) == [1995, 1997, 1998]
    assert {**watch.held()[0], "segments": None} == {**entry, "segments": None}
    scene.assert_saved(total(), "quarantined")

    scene.kylin.merge_segments("sales", scene.name)
    wait_for(lambda: set(to_rebuild(watch)) <= {1995}, "the merge")
    scene.assert_saved(total(), "quarantined")
    scene.box.refresh_segments("sales")
    scene.assert_on_kylin(total())


def test_only_the_wrong_index_is_held(scene):
    scene.partition().define(model(indexes=[Index(["channel"]), Index(["sold", "shop"])]))
    corrupt(scene, 1)
    watch = Watch(scene)
    both = f"{BY_CHANNEL} UNION ALL SELECT 'shop', SUM(amount) FROM sales GROUP BY shop"
    assert watch.judge(both) == "wrong"
    assert [entry["index"] for entry in watch.held()] == [1]
    scene.assert_on_kylin("SELECT shop, SUM(amount) FROM {db}.sales GROUP BY shop")

    # The sound index covers this too, but Kylin prefers the smaller one.
    assert scene.engine_of_right_answer("SELECT SUM(amount) FROM sales") == "starrocks"
    assert last_route(scene.client).reason in ("kylin_unsafe_index", "quarantined")


def test_an_operator_releases_an_index(scene):
    watch = quarantined(scene)
    turnout = scene.turnout
    (entry,) = watch.held()
    listing = turnout.run("quarantine", "--verbose").stdout
    assert f"{entry['id']}  index 1 of model sales" in listing
    assert BY_CHANNEL in listing
    assert json.loads(turnout.run("quarantine", "--json").stdout) == entry

    unknown = turnout.run("quarantine", "--release", "00000000")
    assert (unknown.returncode, "there is no quarantine" in unknown.stderr) == (1, True)
    assert (
        signed_in(turnout, "demo").send("DELETE", f"/api/quarantines/{entry['id']}").status == 403
    )

    done = turnout.run("quarantine", "--release", entry["id"], "--operator", "ops", "--note", "why")
    assert done.returncode in (0, 5), done.stderr  # 5: the server took over three seconds
    wait_for(lambda: watch.held() == [], "the release")
    record = wait_for(lambda: turnout.history("search=released"), "its record")[0]
    assert (record["user"], record["detail"]) == ("ops", "why")
    assert turnout.run("quarantine").stdout == "No index is quarantined.\n"

    # It is still wrong, so it is caught again. A release waits for a server that is down.
    assert watch.judge(BY_CHANNEL) == "wrong"
    (entry,) = watch.held()
    turnout.stop()
    assert turnout.run("quarantine", "--release", entry["id"]).returncode == 5
    restart(scene)
    wait_until_routed(scene.client, BY_CHANNEL)


def test_an_unreadable_list_holds_every_index(scene):
    scene.partition().define(SALES)
    watch = Watch(scene)
    file = scene.turnout.folder / "data/quarantine.json"
    file.write_text('{"version": 1, "quarantines": [')
    restart(scene)
    scene.assert_refused(total(), "quarantined", "cannot be read")
    assert watch.api.metrics()["turnout_quarantine_unreadable"] == 1
    wait_for(lambda: watch.api.metrics()['turnout_problems{check="quarantine"}'], "the problem")
    assert "is not valid JSON at line 1" in scene.turnout.run("quarantine").stderr
    assert file.read_text().endswith("[")
    file.unlink()
    scene.assert_on_kylin(total())


@pytest.mark.parametrize("catalog", ["", "hive"])
def test_a_change_in_between_is_no_fault_of_the_index(scene, starrocks, catalog):
    scene.partition().define(SALES)
    watch = Watch(scene, catalog=catalog)
    starrocks.set_fault("hang", REPLAY)
    watch.ask(total())
    scene.raise_amounts(1996)
    starrocks.clear_faults()
    assert watch.next_outcome() == "changed"
    assert watch.held() == []
    assert watch.judge(total(in_year(1995))) == "same"


def test_a_doubtful_difference_is_settled_by_the_totals(scene):
    watch = quarantined(scene, INNER_LIMIT)
    evidence = watch.held()[0]["evidence"]
    assert (evidence["kind"], sorted(evidence["columns"])) == (
        "totals",
        ["COUNT(*)", "SUM(SALES.AMOUNT)"],
    )


def test_a_difference_that_is_not_confirmed_holds_no_index(scene, starrocks):
    # This measure overflows in every build, and no query is given to it.
    overflowing = {"huge": "sales.amount * 2000000000"}
    scene.partition().define(model(measures=["SUM(amount)", "SUM(huge)"], computed=overflowing))
    watch = Watch(scene)
    starrocks.replace(rf"({REPLAY} \S+ SELECT SUM\(amount\))", r"\1 + 1", times=1)
    assert watch.judge(total()) == "inconclusive"
    starrocks.replace(rf"({REPLAY} \S+ SELECT SUM\(n\))", r"\1 + 1")
    assert watch.judge(INNER_LIMIT) == "inconclusive"
    assert watch.held() == []
    assert "SUM(SALES.HUGE) is" in scene.turnout.run("verify").stdout


@pytest.mark.usefixtures("plain_optimizer")
def test_generated_queries_raise_no_alarm(sandbox, bare_kylin):
    world = World("9/0", sandbox.name)
    world.install(sandbox)
    patient = {"freshness": {"interval": "5s", "max_staleness": "30m"}}
    settings = merge(EVERY_ANSWER, {"shadow": {"max_waiting": 100}, **patient, **SPLITTING})
    turnout = sandbox.start_turnout(settings)
    sampled = run_queries(sandbox, turnout, world, "9/0", 40).by_kylin
    api = Api(turnout)
    wait_for(lambda: outcomes(api).total() == sampled, "every sample's outcome")
    assert outcomes(api).keys() <= {"same", "inconclusive"}
    assert outcomes(api)["same"] >= 20


def test_evidence_is_masked_as_the_history_is(scene):
    sql = "SELECT SUM(amount) FROM sales WHERE channel <> 'private'"
    watch = quarantined(scene, sql, {"history": {"mask": "literals"}})
    evidence = watch.held()[0]["evidence"]
    assert evidence["sql"] == "SELECT SUM(amount) FROM sales WHERE channel <> ?"
    assert (evidence["masked"], evidence["starrocks_rows"]) == (True, None)
    assert "private" not in (scene.turnout.folder / "data/quarantine.json").read_text()


def test_limits_and_failures(scene, starrocks):
    scene.partition().define(SALES)
    corrupt(scene)
    watch = Watch(scene, {"shadow": {"max_rows": 10, "max_waiting": 1}})
    assert watch.judge("SELECT sold, SUM(amount) FROM sales GROUP BY sold") == "too_large"

    # One sample is being judged and one waits, so there is no room for the third.
    starrocks.set_fault("hang", REPLAY)
    watch.ask(BY_CHANNEL)
    wait_for(lambda: any(REPLAY in str(c["running"]) for c in starrocks.connections()), "a replay")
    watch.ask(BY_CHANNEL)
    assert watch.judge(BY_CHANNEL) == "over_budget"
    scene.turnout.stop()  # which does not wait for StarRocks

    starrocks.clear_faults()
    starrocks.set_fault("error", REPLAY)
    scene.turnout.write_settings({"shadow": {"time_per_hour": "1ms"}})
    restart(scene)
    watch.seen.clear()
    assert watch.judge(BY_CHANNEL) == "failed"
    assert watch.judge(BY_CHANNEL) == "over_budget"
    assert watch.held() == []


def test_a_model_that_may_be_stale_is_exempt(scene):
    scene.partition().define(SALES)
    scene.raise_amounts(1996)
    watch = Watch(
        scene, {"models": [{"project": scene.name, "name": "sales", "freshness": "tolerate"}]}
    )
    assert watch.judge(BY_CHANNEL) == "exempt"


@pytest.mark.parametrize(
    ("dimensions", "kind"), [(["sold", "channel"], "answer"), (["channel"], "totals")]
)
def test_a_split_is_verified(scene, dimensions, kind):
    scene.partition().define(model(indexes=[Index(dimensions)]))
    scene.add_sale("1999-05-05")
    watch = Watch(scene, SPLITTING)
    finished = "SELECT REVERSE(channel), SUM(amount) FROM sales GROUP BY 1 ORDER BY 2 LIMIT 1"
    assert [watch.judge(sql, "split") for sql in (BY_CHANNEL, finished)] == ["same", "same"]

    corrupt(scene)
    with RawClient(scene.turnout).log_in() as raw:
        sql = f"SELECT SUM(amount) FROM {scene.name}.sales WHERE channel <> ?"
        raw.execute(raw.prepare(sql), ["store"])
        assert raw.last_engine() == "split"
    assert watch.next_outcome() == "wrong"
    assert [entry["evidence"]["kind"] for entry in watch.held()] == [kind]
    assert scene.engine_of_right_answer(BY_CHANNEL) == "starrocks"


def test_a_change_in_starrocks_part_of_a_split_holds_no_index(scene, starrocks):
    scene.partition().define(SALES)
    scene.add_sale("1999-05-05")
    watch = Watch(scene, SPLITTING)
    starrocks.set_fault("hang", REPLAY)
    watch.ask(BY_CHANNEL, "split")
    scene.add_sale("1999-05-06")
    starrocks.clear_faults()
    assert watch.next_outcome() == "inconclusive"

    # If turnout's account may not run the whole statement, Kylin's part is still compared.
    starrocks.set_fault("error", f"{REPLAY} ./ SELECT channel,", code=5203)
    assert watch.judge(BY_CHANNEL, "split") == "same"
    assert watch.held() == []


def test_the_first_answer_of_each_shape_is_sampled(scene, starrocks):
    scene.partition().define(SALES)
    watch = Watch(scene, {"shadow": {"one_in": 1_000_000_000, "max_rows": 10}})
    assert watch.judge(total("shop = 1")) == "same"
    watch.ask(total("shop = 2"))

    # Samples are judged in order, so one of that answer would come first. A shape that cannot be
    # compared has had its turn too.
    starrocks.set_fault("error", REPLAY, times=1)
    by_day = "SELECT sold, SUM(amount) FROM sales GROUP BY sold"
    for sql, outcome in (BY_CHANNEL, "failed"), (by_day, "too_large"):
        assert watch.judge(sql) == outcome
        watch.ask(sql)
    corrupt(scene)
    assert watch.judge(total("shop > 1")) == "wrong"
    assert watch.seen == {"same": 1, "failed": 1, "too_large": 1, "wrong": 1}


WRONG_QUOTIENTS = [
    "SELECT FLOOR(-shop / 1000.0), SUM(amount) FROM sales GROUP BY shop",
    "SELECT SUM(amount) FROM sales WHERE shop / 3.0 < 0.668",
    "SELECT SUM(shop / 7.0) FROM sales",
]


def test_a_wrong_quotient_holds_its_index_if_nothing_else_explains_it(scene, bare_kylin):
    scene.partition().define(SALES)
    watch = Watch(scene)
    bare_kylin.set_fault("miscompute", operator="/", type="DECIMAL")
    for sql in WRONG_QUOTIENTS:
        assert watch.judge(sql) == "wrong", sql
        (entry,) = watch.held()
        watch.api.send("DELETE", f"/api/quarantines/{entry['id']}").expect(200)


def test_a_wrong_quotient_bars_division_and_spares_the_index(scene, bare_kylin):
    scene.partition().define(SALES)
    watch = Watch(scene, {"shadow": {"self_check": True}})
    bare_kylin.set_fault("miscompute", operator="/", type="DECIMAL")
    assert watch.judge(WRONG_QUOTIENTS[0]) == "wrong"
    assert watch.held() == []
    for sql in WRONG_QUOTIENTS:
        scene.assert_refused(sql, "self_check_failed", "decimal division")
    assert watch.judge(BY_CHANNEL) == "same"
