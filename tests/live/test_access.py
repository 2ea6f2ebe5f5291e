"""Kylin answers those whom StarRocks would answer, by StarRocks' own accounts and roles."""

import secrets
from contextlib import ExitStack

import pymysql
import pytest

from integration.harness import (
    assert_same_answer,
    connect,
    error_of,
    query,
    wait_until_routed,
)

UNQUALIFIED = "SELECT lo_shipmode, SUM(lo_revenue) FROM lineorder GROUP BY 1"
ACCESS_DENIED = 5203


@pytest.fixture
def accounts(direct, sample):
    """Two users and their password. The first reads the sample through a role, the second only
    `dates`, and the first may become the second."""
    reader, other, role = (f"{sample.name}_{name}" for name in ("reader", "other", "role"))
    password = secrets.token_hex(12)
    with ExitStack() as undo:
        try:
            query(direct, f"CREATE ROLE {role}")
        except pymysql.MySQLError as error:
            if error.args[0] != ACCESS_DENIED:
                raise
            pytest.skip("needs an account that may create users and roles")
        undo.callback(query, direct, f"DROP ROLE {role}")
        for user in reader, other:
            query(direct, f"CREATE USER {user} IDENTIFIED BY '{password}'")
            undo.callback(query, direct, f"DROP USER {user}")
            query(direct, f"GRANT SELECT ON TABLE {sample.name}.dates TO USER {user}")
        query(direct, f"GRANT SELECT ON TABLE {sample.name}.lineorder TO ROLE {role}")
        query(direct, f"GRANT {role} TO USER {reader}")
        query(direct, f"SET DEFAULT ROLE {role} TO {reader}")
        query(direct, f"GRANT IMPERSONATE ON USER {other} TO USER {reader}")
        yield reader, other, password


def test_an_unqualified_table_reaches_an_index(client, direct):
    wait_until_routed(client, UNQUALIFIED)
    assert assert_same_answer(client, direct, UNQUALIFIED).engine == "kylin"


@pytest.mark.parametrize("change", ["SET ROLE NONE", "EXECUTE AS {} WITH NO REVERT"])
def test_a_change_of_identity_refuses_as_starrocks_does(
    clusters, sample, turnout, accounts, change
):
    """Another connection of the same login keeps a passed probe in the cache meanwhile."""
    reader, other, password = accounts
    with ExitStack() as stack:
        allowed, changed, direct = (
            stack.enter_context(connect(endpoint, reader, password, sample.name))
            for endpoint in (turnout, turnout, clusters.starrocks)
        )
        query(changed, change.format(other))
        wait_until_routed(allowed, UNQUALIFIED)
        assert assert_same_answer(allowed, direct, UNQUALIFIED).engine == "kylin"
        query(direct, change.format(other))
        refusal = error_of(direct, UNQUALIFIED)
        assert refusal[0] == ACCESS_DENIED
        assert error_of(changed, UNQUALIFIED) == refusal


def test_a_login_to_a_closed_database_is_turned_away(clusters, sample, turnout, client, accounts):
    """StarRocks hangs up without a word, which must not count against the frontend."""
    _, other, password = accounts
    for endpoint in clusters.starrocks, turnout:
        with pytest.raises(pymysql.OperationalError):
            connect(endpoint, other, password, sample.views)
    assert "is down" not in turnout.log_file.read_text()
    assert query(client, "SELECT 1").value == "1"
