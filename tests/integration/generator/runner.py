"""Runs generated queries through turnout and straight on StarRocks, and counts the outcomes."""

from collections import Counter
from dataclasses import dataclass, field, replace

import pymysql
from pymysql.constants import FIELD_TYPE

from integration.clients import (
    Connection,
    Result,
    Route,
    assert_same_result,
    explain_route,
    last_route,
    query,
)
from integration.generator.expr import Dice
from integration.generator.queries import Query, Writer
from integration.generator.world import World
from integration.rounding import assert_same_within_rounding
from integration.sandbox import Sandbox
from integration.turnout import Turnout

# turnout called the query covered and sent it to Kylin, but got no answer that it could use.
REFUSALS = ("kylin_no_index", "kylin_error", "kylin_unsafe_index", "cell_mismatch")
SPLIT_SETBACKS = ("split_failed", "split_too_large")
SESSION_DEFAULTS = {"time_zone": "'+00:00'", "sql_select_limit": "DEFAULT"}
# Nothing changes while a world is queried, so the first check can serve throughout.
SETTINGS = {
    "split": {"max_rows": 5000, "retry_after": "0s"},
    "freshness": {"interval": "1h"},
    "kylin": {"catalog_refresh": "5m"},
}


@dataclass
class Tally:
    routes: Counter[tuple[str, str]] = field(default_factory=Counter)
    # Kylin's answers that had rows: two empty answers agree too easily.
    with_rows: int = 0
    differences: list[str] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    # Queries that StarRocks itself refused.
    invalid: list[str] = field(default_factory=list)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(**{name: value + getattr(other, name) for name, value in vars(self).items()})

    @property
    def by_kylin(self) -> int:
        """Alone, or as part of a split."""
        return sum(count for (engine, _), count in self.routes.items() if engine != "starrocks")

    @property
    def covered(self) -> int:
        return self.by_kylin + len(self.refusals)

    def summary(self) -> str:
        routes = {("starrocks", reason): 0 for reason in REFUSALS} | self.routes
        lines = [f"{n:7}  {engine:9}  {reason}" for (engine, reason), n in sorted(routes.items())]
        lines += [
            f"{self.routes.total()} queries, {len(self.differences)} differences, "
            f"{len(self.invalid)} refused by StarRocks",
            f"{self.by_kylin} answered by Kylin, {self.with_rows} of them with rows",
            f"{len(self.refusals)} of {self.covered} queries that were planned for Kylin fell back",
        ]
        return "\n".join(lines)


def _only(result: Result, positions: list[int]) -> Result:
    rows = [tuple(row[at] for at in positions) for row in result.rows]
    return replace(result, rows=rows)


def _unsigned_zeros(result: Result) -> Result:
    """MariaDB computes a negative zero, as in `0 / -3`, but prints it as 0."""
    doubles = [column.type == FIELD_TYPE.DOUBLE for column in result.columns]
    rows = [
        tuple(
            b"0" if double and cell == b"-0" else cell
            for double, cell in zip(doubles, row, strict=True)
        )
        for row in result.rows
    ]
    return replace(result, rows=rows)


def compare(case: Query, actual: Result, expected: Result) -> None:
    """Only the columns that hold a decimal quotient or an inexact sum may differ by rounding."""
    firm = [at for at in range(len(expected.columns)) if at not in case.loose]
    assert actual.columns == expected.columns
    assert_same_result(_only(actual, firm), _only(expected, firm))
    assert_same_result(_only(actual, case.sorted_by), _only(expected, case.sorted_by), True)
    assert_same_within_rounding(actual, expected, case.totally_ordered)


def _difference(case: Query, actual: Result | str, expected: Result | str) -> str | None:
    if isinstance(actual, str) or isinstance(expected, str):
        return None if actual == expected else f"turnout: {actual}\nStarRocks: {expected}"[:1000]
    actual = _unsigned_zeros(actual)
    try:
        compare(case, actual, expected)
    except AssertionError:
        if actual.columns != expected.columns:
            return f"turnout: {actual.columns}\nStarRocks: {expected.columns}"
        ours, theirs = Counter(actual.text), Counter(expected.text)
        extra, missing = list(ours - theirs), list(theirs - ours)
        if ours == theirs:
            pairs = [(a, b) for a, b in zip(actual.text, expected.text, strict=True) if a != b]
            extra, missing = [a for a, _ in pairs], [b for _, b in pairs]
        return (
            f"turnout, of {len(actual.rows)} rows: {extra[:3]}\n"
            f"StarRocks, of {len(expected.rows)} rows: {missing[:3]}"
        )
    return None


def _answer(connection: Connection, case: Query) -> Result | str:
    for name, value in case.session.items():
        query(connection, f"SET {name} = {value}")
    try:
        return query(connection, case.sql)
    except pymysql.MySQLError as error:
        if not connection.open:
            raise
        return f"error {error.args[0]}: {error.args[1]}"


def _report(seed: str, world: World, case: Query, route: Route, finding: object) -> str:
    return (
        f"query {seed}: {route.engine}, {route.reason}: {route.detail}\n"
        f"model: {world.describe(route.model)}\n"
        f"SQL: {case.sql}\nsession: {case.session}\nKylin SQL: {route.kylin_sql}\n{finding}"
    )


def run_world(box: Sandbox, seed: str, count: int) -> Tally:
    world = World(seed, box.name)
    world.install(box)
    return run_queries(box, box.start_turnout(SETTINGS), world, seed, count)


def run_queries(box: Sandbox, turnout: Turnout, world: World, seed: str, count: int) -> Tally:
    tally = Tally()
    with box.connect(turnout) as client, box.connect() as direct:
        for query_seed in (f"{seed}/{number}" for number in range(count)):
            case = Writer(Dice(query_seed), world).query()
            try:
                actual = _answer(client, case)
                route = last_route(client)
            except pymysql.MySQLError as error:
                error.add_note(f"query {query_seed}: {case.sql}\n{turnout.log[-4000:]}")
                raise
            expected = _answer(direct, case)
            for name in case.session:
                for connection in (client, direct):
                    query(connection, f"SET {name} = {SESSION_DEFAULTS[name]}")

            tally.routes[str(route.engine), str(route.reason)] += 1
            if route.engine != "starrocks" and isinstance(actual, Result) and actual.rows:
                tally.with_rows += 1
            if difference := _difference(case, actual, expected):
                tally.differences.append(_report(query_seed, world, case, route, difference))
            if route.reason in REFUSALS + SPLIT_SETBACKS:
                planned = explain_route(client, case.sql)
                route.update(model=planned.model, kylin_sql=planned.kylin_sql)
                tally.refusals.append(_report(query_seed, world, case, route, ""))
            if isinstance(expected, str):
                tally.invalid.append(f"query {query_seed}: {expected}\nSQL: {case.sql}")
    return tally
