"""Clients that send a seeded sequence of queries, and keep each outcome for the oracle."""

import random
import struct
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

from engines.starrocks.wire import Column, Type
from integration.clients import Endpoint
from integration.exactness.oracle import DENIED, NO_COLUMN, Answer, Outcome, as_rows
from integration.exactness.star import Query, Star
from integration.raw_client import RawClient, RefusedError, Reply, error_code, read_lenenc

ERRORS = {5203: DENIED, 1064: NO_COLUMN}
SHUTTING_DOWN = 1053
INTEGERS: dict[int, str] = {Type.LONG: "<i", Type.LONGLONG: "<q"}
PER_CONNECTION = 300


class Crowd:
    """`answers` has one list for each star. `outages` is odd while turnout is being restarted."""

    def __init__(self, stars: Sequence[Star], total: int, seed: str) -> None:
        self.answers: dict[Star, list[Answer]] = {star: [] for star in stars}
        self.definitions: dict[str, set[tuple[bytes, ...]]] = defaultdict(set)
        self.outages = 0
        self.states_at_restart: dict[Star, int] = {}
        self.count = 0
        self._stopped = False
        self._total = total
        self._queries = _draw(stars, random.Random(f"{seed}/queries"))
        self._lock = threading.Lock()

    @property
    def finished(self) -> bool:
        return self._stopped or self.count >= self._total

    def stop(self) -> None:
        self._stopped = True

    def wait_until(self, count: float) -> None:
        while not self.finished and self.count < count:
            time.sleep(0.01)

    def ask(self, turnout: Endpoint, database: str, user: str, prepared: bool) -> None:
        """One client, which logs in again from time to time. Only a restart may cut it off."""
        while not self.finished:
            outages = self.outages
            try:
                with RawClient(turnout) as client:
                    if error_code(reply := client.try_login(user, user, database)):
                        raise RefusedError(reply)
                    statements: dict[str, bytes] | None = {} if prepared else None
                    for _ in range(PER_CONNECTION):
                        if not self.finished:
                            self._ask_once(client, user, statements)
            except ConnectionError:
                if outages == self.outages and outages % 2 == 0:
                    raise
                time.sleep(0.02)

    def _ask_once(self, client: RawClient, user: str, statements: dict[str, bytes] | None) -> None:
        with self._lock:
            query = next(self._queries)
        star, binary = query.star, statements is not None
        first = star.timeline.finished
        reply = client.query(query.text) if statements is None else _run(client, query, statements)
        states = range(first, star.timeline.begun + 1)
        circumstances = f"{star.kind.name} after {star.last_step}"
        if states[-1] <= self.states_at_restart.get(star, 0):
            circumstances += " and a restart"
        route = client.query("SHOW LAST ROUTE")
        if SHUTTING_DOWN in (reply.error, route.error):
            raise ConnectionAbortedError("turnout is stopping")
        (cells,) = _rows(route, binary=False)
        fields = dict(zip((Column.parse(c).name for c in route.columns), cells, strict=True))
        outcome: Outcome = as_rows(_rows(reply, binary))
        if reply.error:
            outcome = ERRORS.get(reply.error, f"error {reply.error}")
        else:
            # StarRocks names a prepared statement's columns otherwise: sum(db.sales.amount).
            label = f"{'prepared' if binary else 'text'}: {query.template}"
            self.definitions[label].add(tuple(reply.columns))
        way = "cached" if fields["cached"] in ("1", "true", "yes") else str(fields["engine"])
        answer = Answer(
            query.text, user, states, outcome, way, str(fields["reason"]), circumstances
        )
        with self._lock:
            self.answers[star].append(answer)
            self.count += 1


def _draw(stars: Sequence[Star], rng: random.Random) -> Iterator[Query]:
    """A query may come several times in a row, so that clients send it at once."""
    weights = [1 if star.kind.versioned else 0.2 for star in stars]
    while True:
        (star,) = rng.choices(stars, weights)
        yield from [star.draw_query(rng)] * rng.choice([1, 1, 1, 2, 4])


def _run(client: RawClient, query: Query, statements: dict[str, bytes]) -> Reply:
    if query.template not in statements:
        try:
            statements[query.template] = client.prepare(query.template)
        except RefusedError as refusal:
            return Reply(error=error_code(refusal.args[0]))
    return client.execute(statements[query.template], query.values)


def _rows(reply: Reply, binary: bool) -> Iterator[list[object]]:
    types = [Column.parse(packet).type for packet in reply.columns]
    for packet in reply.rows:
        at = 1 + (len(types) + 9) // 8 if binary else 0
        nulls = int.from_bytes(packet[1:at], "little") >> 2
        row: list[object] = []
        for number, kind in enumerate(types):
            if nulls >> number & 1:
                row.append(None)
            elif binary and kind in INTEGERS:
                row += struct.unpack_from(INTEGERS[kind], packet, at)
                at += struct.calcsize(INTEGERS[kind])
            elif packet[at] == 0xFB:
                row.append(None)
                at += 1
            else:
                size, at = read_lenenc(packet, at)
                row.append(packet[at : at + size].decode())
                at += size
        yield row
