"""Cached answers and shared requests: docs/caching.md."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from integration import raw_client as raw
from integration.api import Api
from integration.freshness import (
    SALES,
    in_year,
    scene_fixture,  # noqa: F401
    shared_scene_fixture,  # noqa: F401
    total,
)
from integration.harness import (
    assert_same_answer,
    error_of,
    last_route,
    query,
    wait_for,
    wait_until_routed,
)
from integration.raw_client import RawClient
from integration.turnout import UNVERSIONED, merge

CACHE = {"cache": {"max_size": "16MB", "coalesce": True, "settle_time": "0s"}, "workers": 4}
INTERRUPTED = 1317
_numbers = itertools.count(10)


def start(scene, changes=None, **options):
    scene.start(merge(CACHE, changes or {}), **options)
    wait_until_routed(scene.client, total().format(db=scene.name))
    return scene


@pytest.fixture(scope="module")
def _started(shared_scene):
    return start(shared_scene)


@pytest.fixture
def cached(_started, bare_kylin, starrocks):
    """One turnout for the tests that change neither rows nor models."""
    yield _started
    set_policy(_started)


def set_policy(scene, **policy):
    Api(scene.turnout).send("PUT", "/api/policy", {"version": 1, **policy}).expect(200)


def chart(scene):
    """A query that no other test has asked, with four rows."""
    where = f"shop <> {next(_numbers)}"
    return f"SELECT shop, SUM(amount) FROM {scene.name}.sales WHERE {where} GROUP BY 1 ORDER BY 1"


def asked(scene):
    return len(scene.kylin.queries())


def source_of(scene, sql, connection=None):
    """Where a right answer came from: cache, kylin or starrocks."""
    route = assert_same_answer(connection or scene.client, scene.direct, sql)
    return "cache" if route.cached == "1" else route.engine


def lookups(scene, outcome):
    return Api(scene.turnout).metrics()[f'turnout_cache_lookups_total{{outcome="{outcome}"}}']


def test_a_repeated_query_is_answered_from_the_cache_and_recorded(cached):
    sql = chart(cached)
    assert source_of(cached, sql) == "kylin"
    first = last_route(cached.client)
    other = cached.connect(cached.turnout, "admin")
    assert source_of(cached, f"/* tile 7 */ {sql.replace('shop,', 'shop AS s,')}", other) == "cache"
    second = last_route(other)
    assert asked(cached) == 1

    def records():
        by_id = {record["query_id"]: record for record in cached.turnout.history()}
        return second.query_id in by_id and (by_id[first.query_id], by_id[second.query_id])

    miss, hit = wait_for(records, "both records")
    assert (miss["cached"], hit["cached"], hit["user"], hit["rows"]) == (False, True, "admin", 4)
    for field in ("engine", "reason", "model", "index", "kylin_sql", "kylin_query_id"):
        assert hit[field] == miss[field]


def test_a_hit_needs_that_users_own_live_probe(cached, mariadb, starrocks):
    sql, table = chart(cached), f"{cached.name}.sales"
    mariadb.create_user("looker", "looker", [f"SELECT ON {cached.name}.shops"])
    looker, admin = (cached.connect(cached.turnout, user) for user in ("looker", "admin"))
    denied = error_of(cached.connect(None, "looker"), sql)
    assert source_of(cached, sql) == "kylin"
    assert error_of(looker, sql) == denied

    query(admin, f"GRANT SELECT ON {table} TO looker")
    probes = len(starrocks.statements("looker"))
    assert source_of(cached, sql, looker) == "cache"
    assert any("LIMIT 0" in text for text in starrocks.statements("looker")[probes:])
    query(admin, f"REVOKE SELECT ON {table} FROM looker")
    assert error_of(looker, sql) == denied


def test_a_hit_passes_the_rules(cached):
    sql = chart(cached)
    assert [source_of(cached, sql) for _ in range(2)] == ["kylin", "cache"]

    def rule(**action):
        set_policy(cached, rules=[{"name": "r", "match": {"user": ["demo"]}, "action": action}])

    rule(refuse="not today")
    assert "not today" in error_of(cached.client, sql)[1]
    rule(row_limit=3)
    assert "limit of 3 rows" in error_of(cached.client, sql)[1]
    rule(require="starrocks")
    assert source_of(cached, sql) == "starrocks"
    rule(row_limit=4)
    assert source_of(cached, sql) == "cache"
    assert source_of(cached, f"/* turnout:starrocks */ {sql}") == "starrocks"
    assert asked(cached) == 1


def test_the_key_has_the_folded_clock_and_the_connections_state(cached):
    sql = f"SELECT shop, COUNT(*) FROM {cached.name}.sales WHERE sold < {{}} GROUP BY 1 ORDER BY 1"
    today = sql.format("CURRENT_DATE")
    client = cached.connect(cached.turnout)
    # These zones never have the same date.
    for zone in ("-12:00", "+13:00"):
        query(client, f"SET time_zone = '{zone}'")
        assert source_of(cached, today, client) == "kylin"
        wait_for(lambda: source_of(cached, today, client) == "cache", "two on one day")
    query(client, "SET sql_select_limit = 2")
    assert len(query(client, today).rows) == 2
    assert last_route(client).engine == "kylin"


def test_each_protocol_gets_its_own_packets(scene, mariadb):
    scene.execute("UPDATE sales SET channel = 'café' WHERE shop = 1")
    scene.define(SALES)
    start(scene, backend=mariadb)
    table = f"{scene.name}.sales"
    queries = [
        f"SELECT sold, SUM(amount) FROM {table} GROUP BY 1 ORDER BY 1",
        f"SELECT channel, COUNT(*) FROM {table} GROUP BY 1 ORDER BY 1",
    ]
    utf8mb4, latin1 = 45, 8
    ways = itertools.product(queries, (utf8mb4, latin1), (0, raw.DEPRECATE_EOF), (False, True))
    for sql, charset, flags, binary in ways:
        with RawClient(scene.turnout) as through, RawClient(mariadb) as direct:
            replies = []
            direct.log_in("demo", flags, charset)
            for client in direct, through.log_in("demo", flags, charset), through:
                before = asked(scene)
                reply = client.execute(client.prepare(sql)) if binary else client.query(sql)
                replies.append(reply.rows)
            assert replies[0]
            assert replies[0] == replies[1] == replies[2]
            fits = charset == utf8mb4 or "channel" not in sql
            assert through.last_engine() == ("kylin" if fits else "starrocks")
            assert asked(scene) == before + (not fits)


def test_an_answer_dies_with_a_write_a_rebuild_or_a_stale_check(scene):
    scene.partition().define(SALES)
    start(scene, {"freshness": {"max_staleness": "3s"}})
    sql, other = (total(in_year(year)).format(db=scene.name) for year in (1995, 1996))
    admin = scene.connect(scene.turnout, "admin")

    def fill(*queries):
        for text in queries:
            wait_for(lambda text=text: source_of(scene, text) == "cache", "a hit")

    def first_from_kylin(text):
        return wait_for(lambda: (s := source_of(scene, text)) != "starrocks" and s, "Kylin")

    fill(sql, other)
    query(admin, f"UPDATE sales SET amount = amount + 1 WHERE {in_year(1995)}")
    assert source_of(scene, sql) == "starrocks"
    assert first_from_kylin(other) == "cache"  # its own rows and segments are as they were
    scene.box.refresh_segments("sales")
    assert first_from_kylin(sql) == "kylin"

    # A change behind turnout's back, which only the new segments tell of for certain.
    fill(sql)
    scene.raise_amounts(1995)
    scene.box.refresh_segments("sales")
    right = query(scene.direct, sql).rows
    wait_for(lambda: query(scene.client, sql).rows == right, "the change")
    fill(sql)

    scene.kylin.set_fault("http_500", route="metadata")
    scene.assert_refused(sql, "freshness_unknown")


def test_old_rows_in_kylins_result_cache_are_never_read(scene):
    scene.partition().define(SALES)
    scene.start()
    scene.assert_on_kylin(total())
    scene.kylin.query(total().format(db=scene.name), scene.name)
    scene.kylin.set_fault("stale_cache")
    scene.raise_amounts(1995)
    scene.assert_refused(total(), "source_changed")
    scene.box.refresh_segments("sales")
    assert scene.kylin_is_wrong(total())
    scene.assert_on_kylin(total())


def test_a_trusted_model_is_cached_only_while_its_segments_are_known(scene):
    scene.partition().define(SALES)
    trusted = [{"project": scene.name, "name": "sales", "freshness": "trust"}]
    start(scene, {"models": trusted, "freshness": {"max_staleness": "2s"}})
    sql = chart(scene)
    wait_for(lambda: source_of(scene, sql) == "cache", "a hit")
    scene.kylin.set_fault("http_500", route="metadata", matching="/projects")
    wait_for(lambda: source_of(scene, sql) == "kylin", "the list of segments to age")
    assert source_of(scene, sql) == "kylin"


@pytest.mark.parametrize("setting", ["max_age", "settle_time"])
def test_kylin_is_asked_again_after_a_time(shared_scene, bare_kylin, setting):
    scene = shared_scene
    sql = chart(scene)
    mode = "trust" if setting == "settle_time" else "strict"
    models = [{"project": scene.name, "name": "sales", "freshness": mode}]
    for seconds in (2, 20):  # a loaded machine may not get as far as one hit in the first
        changes = {"cache": {setting: f"{seconds}s"}, "models": models}
        turnout = scene.box.start_turnout(merge(CACHE, changes))
        with scene.box.connect(turnout) as client:

            def is_hit():
                query(client, sql)
                return last_route(client).cached == "1"

            wait_until_routed(client, sql)
            query(client, sql)
            if is_hit():
                wait_for(lambda: not is_hit(), "the answer to expire")
                assert last_route(client).engine == "kylin"
                return
    pytest.fail("no answer was cached")


def test_shadow_checks_see_hits_and_a_quarantine_ends_them(scene):
    scene.partition().define(SALES)
    scene.kylin.corrupt_index("sales", project=scene.name)
    start(scene)
    sql, other = chart(scene), chart(scene)
    for text in (sql, other, other):
        query(scene.client, text)
    assert last_route(scene.client).cached == "1"

    scene.turnout.reload({"shadow": {"one_in": 1}})
    scene.turnout.wait_for_log("reloaded")
    query(scene.client, sql)
    assert last_route(scene.client).cached == "1"
    scene.assert_refused(other, "quarantined")

    scene.turnout.reload({"shadow": {"one_in": 0}})
    scene.turnout.wait_for_log("reloaded", 2)
    api = Api(scene.turnout)
    (held,) = api.get("/api/quarantines")["items"]
    assert api.send("DELETE", f"/api/quarantines/{held['id']}").status < 300
    query(scene.client, other)
    route = last_route(scene.client)
    assert (route.engine, route.cached) == ("kylin", "0")


def test_a_failure_is_not_kept(cached):
    sql = chart(cached)
    cached.kylin.set_fault("exception", times=1)
    assert [source_of(cached, sql) for _ in range(3)] == ["starrocks", "kylin", "cache"]


def hold_clients(scene, stack, sql, count):
    """Clients that have all sent the query, and wait for one request that Kylin holds."""
    clients = [stack.enter_context(RawClient(scene.turnout)).log_in() for _ in range(count)]
    joined = lookups(scene, "coalesced")
    scene.kylin.set_fault("hang")
    clients[0].send(raw.QUERY, sql)
    wait_for(lambda: asked(scene), "the first request")
    for client in clients[1:]:
        client.send(raw.QUERY, sql)
    wait_for(lambda: lookups(scene, "coalesced") == joined + count - 1, "the others to join")
    return clients


def right_rows(endpoint, sql):
    with RawClient(endpoint) as direct:
        return direct.log_in().query(sql).rows


def test_200_clients_on_four_workers_make_one_request(shared_scene, bare_kylin, mariadb):
    frontends = {"starrocks": {"frontends": [f"{mariadb.host}:{mariadb.port}"]}} | UNVERSIONED
    turnout = shared_scene.box.start_turnout(merge(CACHE, frontends))
    sql = chart(shared_scene)
    with shared_scene.box.connect(turnout) as client:
        wait_until_routed(client, sql)
    with ExitStack() as stack:
        clients = [stack.enter_context(RawClient(turnout)).log_in() for _ in range(200)]
        bare_kylin.set_fault("delay", seconds=0.3)
        for client in clients:
            client.send(raw.QUERY, sql)
        assert [client.read_result().rows for client in clients] == 200 * [right_rows(mariadb, sql)]
        assert {client.last_engine() for client in clients} == {"kylin"}
    assert len(bare_kylin.queries()) == 1


def test_one_clients_cancel_does_not_fail_the_others(cached, starrocks):
    sql = chart(cached)
    with ExitStack() as stack:
        first, killed, gone, *others = hold_clients(cached, stack, sql, 6)
        gone.socket.close()
        for client in first, killed:
            query(cached.client, f"KILL QUERY {client.id}")
            assert client.read_result().error == INTERRUPTED
        first.socket.close()
        assert not cached.kylin.requests("cancel")
        cached.kylin.clear_faults()
        for client in others:
            assert client.read_result().rows == right_rows(starrocks, sql)
            assert client.last_engine() == "kylin"
        assert killed.query(sql).rows == right_rows(starrocks, sql)
    assert asked(cached) == 1


def test_kylin_is_stopped_when_the_last_client_has_gone(cached):
    sql = chart(cached)
    with ExitStack() as stack:
        hold_clients(cached, stack, sql, 3)
    wait_for(lambda: cached.kylin.queries()[0]["outcome"] == "stopped", "Kylin to be told")
    cached.kylin.clear_faults()
    assert source_of(cached, sql) == "kylin"


def test_a_shared_request_takes_one_place_and_fails_once(scene, starrocks):
    scene.partition().define(SALES)
    start(scene)
    hit, sql = chart(scene), chart(scene)
    assert source_of(scene, hit) == "kylin"
    scene.kylin.clear_requests()
    queue = {"name": "kylin", "max_running": 1, "max_waiting": 0}
    set_policy(scene, queues=[queue], breaker={"failures": 2})
    with ExitStack() as stack:
        clients = hold_clients(scene, stack, sql, 4)
        assert source_of(scene, hit) == "cache"
        scene.kylin.kill()
        for client in clients:
            assert client.read_result().rows == right_rows(starrocks, sql)
            assert client.last_engine() == "starrocks"
    assert Api(scene.turnout).metrics()["turnout_kylin_breaker_openings_total"] == 0


def test_a_failure_counts_although_the_first_client_has_gone(scene, starrocks):
    scene.partition().define(SALES)
    start(scene)
    sql = chart(scene)
    set_policy(scene, breaker={"failures": 1})
    with ExitStack() as stack:
        first, second = hold_clients(scene, stack, sql, 2)
        query(scene.client, f"KILL QUERY {first.id}")
        assert first.read_result().error == INTERRUPTED
        scene.kylin.kill()
        assert second.read_result().rows == right_rows(starrocks, sql)
    assert Api(scene.turnout).metrics()["turnout_kylin_breaker_openings_total"] == 1


def test_a_request_outlives_its_client_while_turnout_stops(scene, starrocks):
    scene.partition().define(SALES)
    start(scene, {"shutdown_timeout": "60s"})
    sql = chart(scene)
    with ExitStack() as stack, ThreadPoolExecutor(1) as pool:
        first, second = hold_clients(scene, stack, sql, 2)
        first.socket.close()
        stopped = pool.submit(scene.turnout.stop)
        wait_for(lambda: Api(scene.turnout).metrics()["turnout_ready"] == 0, "the shutdown")
        scene.kylin.clear_faults()
        assert second.read_result().rows == right_rows(starrocks, sql)
        stopped.result()
