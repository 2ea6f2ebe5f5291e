"""Under default settings, the very next answer after a change behind turnout's back is right.

The background checks are an hour apart here, so only the confirmations can notice."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from engines import ssb
from engines.kylin_models import yearly
from integration.api import Api
from integration.freshness import (
    SALES,
    by_city,
    in_year,
    model,
    scene_fixture,  # noqa: F401
    star,
    total,
)
from integration.harness import assert_same_answer, error_of, last_route, query, wait_for
from integration.turnout import merge

UNAWARE = {"freshness": {"interval": "1h"}, "kylin": {"catalog_refresh": "1h"}}
CACHED = {"cache": {"max_size": "16MB", "coalesce": True}}
SPLIT = {"split": {"max_rows": 20000}}
INSERT = "INSERT INTO sales VALUES (99, '{}', 0, 'web', 7)"


def start(scene, sql, *changes, definition=SALES):
    """Returns the statement once Kylin has answered it twice, so that all that can be reused is."""
    settings = UNAWARE
    for change in changes:
        settings = merge(settings, change)
    if definition:
        scene.partition().define(definition)
    scene.start(settings)
    sql = sql.format(db=scene.name)
    wait_for(lambda: answer(scene, sql).engine != "starrocks", "Kylin")
    assert answer(scene, sql).engine != "starrocks"
    return sql


def answer(scene, sql):
    return assert_same_answer(scene.client, scene.direct, sql)


def version_checks(scene):
    return Api(scene.turnout).metrics()["turnout_version_checks_total"]


def own_statements(starrocks, pattern):
    return [sql for sql in starrocks.statements(ssb.SERVICE[0]) if re.search(pattern, sql)]


@pytest.mark.parametrize("cache", [{}, CACHED], ids=["uncached", "cached"])
@pytest.mark.parametrize(
    "change",
    [
        INSERT.format("1996-06-01"),
        INSERT.format("1999-06-01"),
        "UPDATE sales SET amount = amount + 1 WHERE id = 3",
        "ALTER TABLE sales DROP amount; ALTER TABLE sales ADD amount INT",
    ],
    ids=["load", "load_past_the_segments", "update", "column"],
)
def test_the_next_answer_has_a_change_to_the_table(scene, change, cache):
    sql = start(scene, total(), cache)
    for statement in change.split("; "):
        scene.execute(statement)
    route = answer(scene, sql)
    assert (route.engine, route.reason) == ("starrocks", "source_changed")
    assert scene.kylin_is_wrong(sql)
    wait_for(lambda: "just changed" not in scene.route(sql).detail, "the check")
    wait_for(lambda: scene.route(sql).reason != "freshness_unknown", "its scans")
    assert answer(scene, sql).engine == "starrocks"


def test_a_change_elsewhere_costs_nothing_and_a_failure_hastens_the_check(scene):
    sql = start(scene, total(in_year(1995)), SPLIT)
    scene.raise_amounts(1997)
    assert answer(scene, sql).engine == "kylin"
    whole = total().format(db=scene.name)
    assert scene.route(whole).reason == "source_changed"
    wait_for(lambda: answer(scene, whole).engine == "split", "a split")


def test_a_changed_lookup_stops_only_the_queries_that_read_it(scene):
    sql = start(scene, by_city("LEFT"), definition=star("LEFT"))
    scene.execute("UPDATE shops SET city = 'Rome' WHERE shop_id = 1")
    assert answer(scene, total().format(db=scene.name)).engine == "kylin"
    assert answer(scene, sql).reason == "source_changed"


def test_a_row_that_moves_while_a_split_runs_is_counted_once(scene, starrocks):
    sql = start(scene, total(), SPLIT, definition=model(segments=yearly(1995, 1997)))
    starrocks.set_fault("hang", match="UNION ALL")
    starrocks.clear_log()
    with ThreadPoolExecutor(1) as pool:
        rows = pool.submit(query, scene.client, sql)
        wait_for(lambda: any("UNION ALL" in s for s in starrocks.statements()), "the split")
        scene.execute("UPDATE sales SET sold = '1998-06-01' WHERE id = 3")
        starrocks.clear_faults()
        assert rows.result().rows == query(scene.direct, sql).rows
    assert last_route(scene.client).reason == "source_changed"


def test_loads_into_starrocks_part_leave_a_split_alone(scene):
    sql = start(scene, total(), SPLIT, definition=model(segments=yearly(1995, 1997)))
    for day in range(1, 4):
        scene.execute(INSERT.format(f"1998-06-0{day}"))
        assert answer(scene, sql).engine == "split"


@pytest.mark.parametrize("where", ["", in_year(1996)], ids=["among_others", "alone"])
def test_the_next_answer_does_not_lack_a_dropped_segment(scene, where):
    sql = start(scene, total(where))
    scene.kylin.drop_segments("sales", "1996-06-01", scene.name)
    assert answer(scene, sql).engine == "starrocks"
    assert scene.kylin_is_wrong(sql)


def test_a_cached_answer_outlives_its_segments_while_the_tables_stand(scene):
    sql = start(scene, total(), CACHED)
    scene.kylin.drop_segments("sales", "1996-06-01", scene.name)
    assert answer(scene, sql).cached == "1"


def test_rows_from_segments_that_were_replaced_meanwhile_are_refused(scene):
    sql = start(scene, total())
    scene.kylin.drop_segments("sales", "1996-06-01", scene.name)
    scene.kylin.set_fault("late_signature", times=1)
    with ThreadPoolExecutor(1) as pool:
        rows = pool.submit(query, scene.client, sql)
        wait_for(lambda: scene.kylin.queries()[-1]["outcome"] == "executed", "Kylin's rows")
        scene.box.build_segment("sales", yearly(1996, 1996)[0])
        scene.kylin.clear_faults()
        assert rows.result().rows == query(scene.direct, sql).rows
    assert last_route(scene.client).reason == "segments_changed"


def test_a_snapshot_that_turnout_has_not_checked_is_refused(scene):
    scene.partition().box.settle()
    scene.kylin.take_snapshot(f"{scene.name}.shops", scene.name)
    scene.define(star("LEFT", ("sold", "shop")))
    sql = start(scene, by_city("LEFT"), definition=None)
    scene.kylin.take_snapshot(f"{scene.name}.shops", scene.name)
    assert answer(scene, sql).reason == "segments_changed"
    wait_for(lambda: answer(scene, sql).engine == "kylin", "Kylin again")


def test_a_known_signature_spares_the_list_of_segments(scene):
    sql = start(scene, total())
    scene.kylin.clear_requests()
    assert answer(scene, sql).engine == "kylin"
    assert not [r for r in scene.kylin.requests("metadata") if "/segments" in r["path"]]
    assert len(scene.kylin.queries()) == 1


@pytest.mark.parametrize("lagging", [False, True], ids=["leader", "follower"])
@pytest.mark.parametrize("cache", [{}, CACHED], ids=["uncached", "cached"])
def test_the_next_statement_after_a_revoke_is_refused(scene, mariadb, starrocks, cache, lagging):
    sql = start(scene, total(), cache)
    grant = f"SELECT ON {scene.name}.sales"
    mariadb.create_user("leaver", "leaver", [grant, f"SELECT ON {scene.name}.shops"])
    leaver = scene.connect(scene.turnout, "leaver")
    starrocks.configure(lagging_follower=lagging)
    for _ in range(2):
        query(leaver, sql)
        assert last_route(leaver).engine == "kylin"
    mariadb.execute(f"REVOKE {grant} FROM leaver")
    assert error_of(leaver, sql) == error_of(scene.connect(None, "leaver"), sql)
    assert last_route(leaver).reason == "withheld"


def test_a_follower_catches_up_before_it_confirms(scene, starrocks):
    sql = start(scene, total())
    starrocks.configure(lagging_follower=True)
    assert answer(scene, sql).engine == "kylin"
    scene.raise_amounts(1996)
    assert answer(scene, sql).reason == "source_changed"


def test_the_confirmations_run_while_kylin_works(scene, starrocks):
    sql = start(scene, total())
    scene.kylin.set_fault("hang", times=1)
    starrocks.clear_log()
    with ThreadPoolExecutor(1) as pool:
        rows = pool.submit(query, scene.client, sql)
        wait_for(lambda: own_statements(starrocks, "SHOW PARTITIONS"), "the versions")
        wait_for(lambda: any("LIMIT 0" in s for s in starrocks.statements("demo")), "the probe")
        assert not rows.done()
        scene.kylin.clear_faults()
        assert rows.result().rows == query(scene.direct, sql).rows
    assert last_route(scene.client).engine == "kylin"


def test_queries_that_wait_together_share_one_reading(scene, starrocks):
    sql = start(scene, total(), CACHED)
    clients = [scene.connect(scene.turnout) for _ in range(20)]
    before = version_checks(scene)
    starrocks.set_fault("hang", match="SHOW PARTITIONS")
    starrocks.clear_log()
    with ThreadPoolExecutor(len(clients)) as pool:
        results = [pool.submit(query, client, sql) for client in clients]
        wait_for(
            lambda: sum("LIMIT 0" in s for s in starrocks.statements("demo")) == len(clients),
            "the probes",
        )
        assert not any(result.done() for result in results)
        starrocks.clear_faults()
        assert {tuple(r.result().rows) for r in results} == {tuple(query(scene.direct, sql).rows)}
    assert {last_route(client).cached for client in clients} == {"1"}
    assert 1 <= version_checks(scene) - before <= 2


@pytest.mark.parametrize("fault", ["error", "hang"])
def test_an_answer_that_cannot_be_confirmed_is_starrocks(scene, starrocks, fault):
    sql = start(scene, total(), CACHED)
    starrocks.set_fault(fault, match="SHOW PARTITIONS")
    assert answer(scene, sql).reason == "freshness_unknown"
    assert ("too slow" in answer(scene, sql).detail) == (fault == "hang")
    starrocks.clear_faults()
    wait_for(lambda: answer(scene, sql).engine == "kylin", "Kylin again")


def test_no_client_is_made_to_wait_for_a_leader_that_hangs(scene, starrocks):
    sql = start(scene, total(), {"starrocks": {"health_interval": "50ms"}})
    starrocks.set_fault("hang", match="^SYNC")
    wait_for(lambda: "does not catch up" in scene.turnout.log_file.read_text(), "the health check")
    starrocks.clear_log()
    assert "leader" in answer(scene, sql).detail
    assert "SYNC" not in starrocks.statements("demo")
    starrocks.clear_faults()
    wait_for(lambda: answer(scene, sql).engine == "kylin", "Kylin again")


def start_with_many_partitions(scene):
    months = [f"{year}-{month:02}-01" for year in range(1980, 2001) for month in range(1, 13)]
    scene.partition(bounds=[None, *months]).define(SALES)
    return start(scene, total(), definition=None)


def test_many_partitions_are_listed_only_after_the_journal_has_moved(scene, starrocks):
    sql = start_with_many_partitions(scene)
    starrocks.clear_log()
    assert answer(scene, sql).engine == "kylin"
    assert own_statements(starrocks, "SHOW FRONTENDS")
    assert not own_statements(starrocks, "SHOW PARTITIONS")

    scene.execute("INSERT INTO shops VALUES (7, 'Rome')")
    assert answer(scene, sql).engine == "kylin"
    starrocks.set_fault("error", match="SHOW FRONTENDS", times=1)
    assert answer(scene, sql).engine == "kylin"
    assert len(own_statements(starrocks, "SHOW PARTITIONS")) == 2
    scene.raise_amounts(1996)
    assert answer(scene, sql).reason == "source_changed"


def test_a_followers_journal_does_not_stand_in_for_the_leaders(scene, starrocks):
    sql = start_with_many_partitions(scene)
    starrocks.replace("SHOW FRONTENDS", "SELECT 7 AS ReplayedJournalId UNION ALL SELECT -1")
    assert answer(scene, sql).engine == "kylin"
    scene.raise_amounts(1996)
    assert answer(scene, sql).reason == "source_changed"


def test_a_journal_that_always_moves_is_seldom_read(scene, starrocks):
    sql = start_with_many_partitions(scene)
    starrocks.clear_log()
    for shop in range(10):
        scene.execute("INSERT INTO shops VALUES (%s, 'Rome')", (10 + shop,))
        assert answer(scene, sql).engine == "kylin"
    assert len(own_statements(starrocks, "SHOW FRONTENDS")) < 5
    for _ in range(10):
        assert answer(scene, sql).engine == "kylin"
    starrocks.clear_log()
    assert answer(scene, sql).engine == "kylin"
    assert not own_statements(starrocks, "SHOW PARTITIONS")


def test_allowed_staleness_skips_the_versions_until_a_write_passes_through(scene):
    allowed = {"models": [{"project": scene.name, "name": "sales", "max_staleness": "3h"}]}
    sql = start(scene, total(), allowed)
    old = query(scene.client, sql).rows
    scene.raise_amounts(1996)
    assert query(scene.client, sql).rows == old
    assert version_checks(scene) == 0

    query(scene.connect(scene.turnout, "admin"), INSERT.format("1995-06-01"))
    assert answer(scene, sql).reason == "source_changed"


def test_the_history_has_the_age_of_the_evidence(scene):
    sql = start(scene, total())
    ids = [answer(scene, sql).query_id]
    query(scene.client, "SET turnout_max_staleness = '3h'")
    ids.append(answer(scene, sql).query_id)

    def ages():
        records = {record["query_id"]: record for record in scene.turnout.history()}
        return ids[1] in records and [records[i]["evidence_age_us"] for i in ids]

    confirmed, allowed = wait_for(ages, "both records")
    assert confirmed == 0 < allowed


def test_a_refused_grant_leaves_others_probes_alone(scene, starrocks):
    sql = start(scene, total(), {"starrocks": {"probe_lifetime": "1h"}})
    other = scene.connect(scene.turnout)
    assert error_of(other, f"GRANT SELECT ON {scene.name}.sales TO demo")
    starrocks.clear_log()
    assert answer(scene, sql).engine == "kylin"
    assert not [s for s in starrocks.statements("demo") if "LIMIT 0" in s]
