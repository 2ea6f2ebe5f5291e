"""What StarRocks could have answered, worked out by SQLite from the list of changes."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

Rows = tuple[tuple[str | None, ...], ...]
Outcome = Rows | str
DENIED, NO_COLUMN = "access denied", "no such column"


def as_rows(rows: Iterable[Sequence[object]]) -> Rows:
    spelled = (tuple(None if cell is None else str(cell) for cell in row) for row in rows)
    return tuple(sorted(spelled, key=repr))


@dataclass(frozen=True)
class Change:
    """One atomic step: SQLite's statement, and the user who may read nothing after it."""

    sql: str
    revoked: str | None


@dataclass
class Timeline:
    """The changes to one set of tables, which one thread makes. State n is that after n changes.

    A statement can see any state from `finished` at its arrival to `begun` at its reply."""

    changes: list[Change] = field(default_factory=list)
    finished: int = 0

    @property
    def begun(self) -> int:
        return len(self.changes)

    @contextmanager
    def making(self, change: Change) -> Iterator[None]:
        self.changes.append(change)
        yield
        self.finished += 1


@dataclass(frozen=True)
class Answer:
    sql: str
    user: str
    states: range
    outcome: Outcome
    way: str  # starrocks, kylin, cached or split
    reason: str
    circumstances: str


def wrong_answers(timeline: Timeline, answers: Sequence[Answer]) -> Iterator[str]:
    """StarRocks checks privileges apart from reading rows, so each may be of any of the states."""
    asked: dict[int, set[str]] = defaultdict(set)
    for answer in answers:
        for state in answer.states:
            asked[state].add(answer.sql)
    right: dict[tuple[int, str], Outcome] = {}
    with closing(sqlite3.connect(":memory:")) as database:
        for state, change in enumerate(timeline.changes, 1):
            database.execute(change.sql)
            right |= {(state, sql): _evaluate(database, sql) for sql in asked[state]}
    for answer in answers:
        denied = {timeline.changes[state - 1].revoked == answer.user for state in answer.states}
        possible = {right[state, answer.sql] for state in answer.states if False in denied}
        possible |= {DENIED} if True in denied else set()
        if answer.outcome not in possible:
            yield (
                f"{answer.circumstances}; {answer.way}, {answer.states}\n{answer.sql}\n"
                f"gave {answer.outcome}\nnot  {' or '.join(map(str, possible))}"
            )


def _evaluate(database: sqlite3.Connection, sql: str) -> Outcome:
    try:
        return as_rows(database.execute(sql))
    except sqlite3.OperationalError as error:
        if NO_COLUMN not in str(error):
            raise
        return NO_COLUMN
