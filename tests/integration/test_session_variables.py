"""turnout's own session variables, as clients set and read them."""

import pytest

from integration import raw_client as raw
from integration.harness import error_of, query
from integration.raw_client import RawClient

BOTH = "SELECT @@turnout_max_staleness, @@session.turnout_route"


@pytest.fixture
def client(relay):
    with relay.connect() as connection:
        yield connection


def values(client):
    return tuple(query(client, BOTH).records[0].values())


def test_each_form_is_read_back(client):
    assert values(client) == ("default", "auto")
    for given, shown in [
        ("'5m'", "5m"),
        ('"90 s"', "90s"),
        ("1.5s", "1500ms"),
        ("0", "0"),
        ("DEFAULT", "default"),
        ("2H", "2h"),
        ("'default'", "default"),
    ]:
        query(client, f"SET SESSION turnout_max_staleness = {given}")
        assert values(client) == (shown, "auto")
    query(client, "SET turnout_route = STARROCKS, @@turnout_max_staleness := '1d';")
    assert query(client, "SHOW VARIABLES LIKE 'turnout%'").records == [
        {"Variable_name": "turnout_max_staleness", "Value": "1d"},
        {"Variable_name": "turnout_route", "Value": "starrocks"},
    ]
    assert query(client, "SELECT @@turnout_route AS r").records == [{"r": "starrocks"}]
    assert query(client, "SHOW VARIABLES LIKE 'turnout_other'").rows == []


def test_a_bad_value_names_its_cause_and_changes_nothing(client):
    query(client, "SET turnout_max_staleness = '1m', @a = 1")
    for given, cause in [
        ("300", "'300' is not a duration such as"),
        ("'-5m'", "out of range"),
        ("'31d'", "from 0s to 30d"),
        ("''", "empty"),
        ("NULL", "'NULL' is not a duration"),
        ("'5m'; SELECT 1", "a statement of their own"),
    ]:
        sql = f"SET turnout_route = kylin, @a = 2, turnout_max_staleness = {given}"
        code, message = error_of(client, sql)
        assert code == 1231 and cause in message
    assert "no GLOBAL value" in error_of(client, "SET GLOBAL turnout_max_staleness = '5m'")[1]
    assert values(client) == ("1m", "auto") and query(client, "SELECT @a").value == "1"


def test_a_driver_may_join_them_to_the_servers_variables(relay, client):
    joined = "SET autocommit=1, turnout_max_staleness='5m',SESSION time_zone='+08:00'"
    query(client, joined)
    assert values(client) == ("5m", "auto")
    assert query(client, "SELECT @@time_zone").value == "+08:00"
    assert relay.history("search=autocommit=1")[0]["sql"] == joined
    assert "no_such" in error_of(client, "SET turnout_max_staleness = 0, no_such = 1")[1]
    assert values(client) == ("5m", "auto")


def test_a_reset_and_a_change_of_user_bring_the_defaults_back(relay):
    with RawClient(relay).log_in() as client:
        for reset in (
            lambda: client.command(raw.RESET_CONNECTION),
            lambda: client.change_user("demo", "demo"),
        ):
            client.query("SET turnout_max_staleness = '5m', turnout_route = 'starrocks'")
            assert client.query(BOTH).rows == [b"\x025m\x09starrocks"]
            reset()
            assert client.query(BOTH).rows == [b"\x07default\x04auto"]
