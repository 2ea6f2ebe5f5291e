"""Answers from Kylin: asked for, large, cached and shared."""

import datetime
import http.client
import itertools
import json
import re
import socket
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

from bench.figures import TENFOLD_LIMIT, Row, absolute, alternate, compare
from bench.planner import PROGRAMS
from bench.relay import forget_peak
from bench.stage import Stage, cpu_us
from engines.ssb import SHIP_MODES
from integration import raw_client as raw
from integration.clients import wait_until_routed
from integration.raw_client import RawClient
from integration.turnout import Turnout

CHART = (
    "SELECT lo_orderdate, lo_shipmode, SUM(lo_revenue), COUNT(*) FROM lineorder "
    "WHERE lo_quantity < {} GROUP BY lo_orderdate, lo_shipmode"
)
LARGE_BYTES = 12 << 20
REQUESTS_A_ROUND = 50
FROM_KYLIN = 'turnout_statements_total{engine="kylin",reason="covered"}'
VERSION_CHECKS = "turnout_version_checks_total"
# MariaDB has no versions, so its answers cannot be confirmed.
STALENESS = {"freshness": {"max_staleness": "60s"}, "starrocks": {"probe_lifetime": "30s"}}
_literals = itertools.count(1_000_000)


def new_chart() -> str:
    """A query that is in no cache."""
    return CHART.format(next(_literals))


def make_reply(stage: Stage, turnout: Turnout, rows: int) -> bytes:
    """The stand-in's own reply to turnout's SQL, with other rows in it."""
    with turnout.connect() as client:
        data = stage.stand_in.query(str(wait_until_routed(client, CHART.format(2)).kylin_sql))
    first = datetime.date(1992, 1, 1)
    data["results"] = [
        [str(first + datetime.timedelta(n % 2400)), SHIP_MODES[n % 7], str(10**8 + 7919 * n), "42"]
        for n in range(rows)
    ]
    data["resultRowCount"] = rows
    return json.dumps({"code": "000", "data": data, "msg": ""}, separators=(",", ":")).encode()


def can(stage: Stage, reply: bytes, seconds: float = 0) -> int:
    """Sets what Kylin answers, and how late. Returns the number of queries since the last call."""
    connection = http.client.HTTPConnection(stage.canned.host, stage.canned.port)
    connection.request("POST", f"/canned/{seconds}", reply)
    return int(connection.getresponse().read())


def exchange(peer: socket.socket, request: bytes, ending: bytes) -> float:
    """Milliseconds until the reply's last bytes. Nothing is parsed, for either protocol."""
    start, tail = time.perf_counter(), b""
    peer.sendall(request)
    while tail != ending:
        part = peer.recv(1 << 18)
        assert part, "the connection was closed"
        tail = (tail + part[-len(ending) :])[-len(ending) :]
    return (time.perf_counter() - start) * 1000


def ask(client: RawClient, status: bytes = b"\2\0") -> float:
    """`status` ends a result: MariaDB's says autocommit, and StarRocks' nothing."""
    client.sequence = 0
    request = client.frame(b"\x03" + new_chart().encode())
    return exchange(client.socket, request, b"\xfe\0\0" + status)


def counter(turnout: Turnout, name: str) -> int:
    return int(re.findall(rf"(?m)^{re.escape(name)} (\d+)", turnout.http("/metrics")[1])[0])


def uncached(stage: Stage) -> Iterator[Row]:
    with (
        stage.turnout(STALENESS) as turnout,
        RawClient(turnout).log_in() as client,
        socket.create_connection((stage.canned.host, stage.canned.port)) as direct,
    ):
        reply = make_reply(stage, turnout, 100)
        can(stage, reply, 0.01)
        body = json.dumps({"project": "ssb", "sql": new_chart()})
        post = f"POST /kylin/api/query HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n{body}"
        once = partial(exchange, direct, post.encode(), reply[-16:])
        ours, theirs = alternate(
            stage.rounds,
            turnout=lambda: {"ms": median(ask(client) for _ in range(REQUESTS_A_ROUND))},
            http=lambda: {"ms": median(once() for _ in range(REQUESTS_A_ROUND))},
        ).values()
        assert client.last_engine() == "kylin"
        assert can(stage, reply) == 2 * REQUESTS_A_ROUND * stage.rounds
    work = "100 uncached rows from a Kylin that takes 10 ms, staleness allowed"
    yield compare(work, ours["ms"], theirs["ms"], "keep-alive HTTP", "ms", most=1.05)


def confirming(stage: Stage) -> Iterator[Row]:
    def measure(client: RawClient) -> Mapping[str, float]:
        return {"ms": median(ask(client, b"\0\0") for _ in range(REQUESTS_A_ROUND))}

    with (
        stage.turnout(None, stage.starrocks) as exact,
        stage.turnout(STALENESS, stage.starrocks) as lenient,
        RawClient(exact).log_in() as confirmed,
        RawClient(lenient).log_in() as unconfirmed,
    ):
        make_reply(stage, lenient, 1)
        reply = make_reply(stage, exact, 100)
        can(stage, reply, 0.05)
        ours, theirs = alternate(
            stage.rounds, exact=partial(measure, confirmed), lenient=partial(measure, unconfirmed)
        ).values()
        requests = REQUESTS_A_ROUND * stage.rounds
        assert can(stage, reply) == 2 * requests
        for turnout in exact, lenient:
            assert counter(turnout, FROM_KYLIN) == requests
        assert counter(exact, VERSION_CHECKS) >= requests
    work = "100 uncached rows from a Kylin that takes 50 ms, default settings"
    yield compare(work, ours["ms"], theirs["ms"], "staleness allowed", "ms", most=1.1)


def longest_wait(turnout: Turnout, client: RawClient) -> Mapping[str, float]:
    """Of another client on the same loop, while this one gets its answer."""
    waits: list[float] = []
    answered = threading.Event()

    def keep_asking() -> None:
        while not answered.wait(0.001) or not waits:
            other.sequence = 0
            waits.append(exchange(other.socket, other.frame(b"\x03DO 1"), b"\2\0\0\0"))

    with RawClient(turnout).log_in() as other:
        thread = threading.Thread(target=keep_asking)
        thread.start()
        whole = ask(client)
        answered.set()
        thread.join()
    return {"wait": max(waits), "whole": whole}


def large_reply(stage: Stage) -> Iterator[Row]:
    with stage.turnout(STALENESS) as turnout:
        row_bytes = (
            len(make_reply(stage, turnout, 7001)) - len(make_reply(stage, turnout, 1))
        ) / 7000
        rows = round(LARGE_BYTES / row_bytes)
        large, small = make_reply(stage, turnout, rows), make_reply(stage, turnout, rows // 10)

    def measure(reply: bytes) -> Mapping[str, float]:
        can(stage, reply)
        settings = {**STALENESS, "workers": 1}
        with stage.turnout(settings) as turnout, RawClient(turnout).log_in() as client:
            memory, before = forget_peak(turnout), cpu_us(turnout)
            ask(client)
            figures = {
                "cpu": (cpu_us(turnout) - before) / 1000,
                "memory": (turnout.memory("VmHWM") - memory) / 2**20,
            }
            assert client.last_engine() == "kylin"
            return {**figures, **longest_wait(turnout, client)}

    def load() -> Mapping[str, float]:
        output = subprocess.check_output([PROGRAMS / "load_json"], input=large)
        return {"cpu": float(output.split()[1]) / 1000}

    ours, theirs, tenth = alternate(
        stage.rounds, turnout=partial(measure, large), jansson=load, tenth=partial(measure, small)
    ).values()
    work = "CPU to receive, respell and send a 12 MB Kylin reply"
    yield compare(work, ours["cpu"], theirs["cpu"], "jansson's load", "ms", most=1 / 3)
    yield compare("The same", ours["cpu"], tenth["cpu"], "1.2 MB", "ms", most=TENFOLD_LIMIT)
    size = [len(large) / 2**20] * stage.rounds
    yield compare("Memory that this adds", ours["memory"], size, "the reply", "MB", most=2)
    work = "Longest wait of another client on that loop"
    yield compare(work, ours["wait"], ours["whole"], "the whole reply", "ms", most=0.5)


def cached(stage: Stage) -> Iterator[Row]:
    script, option = Path(__file__).with_name("repeat.lua"), f"--query={new_chart()}"
    with stage.turnout(STALENESS) as turnout:
        reply = make_reply(stage, turnout, 10)
        can(stage, reply)
        for connections in (1, 16):
            ours, theirs = alternate(
                stage.rounds,
                turnout=partial(stage.sysbench, turnout, connections, script, option),
                mariadb=partial(stage.point_selects, stage.mariadb, connections),
            ).values()
            work = f"Cached answers of 10 rows, {connections} at a time, staleness allowed"
            baseline = "MariaDB's point selects"
            yield compare(work, ours["rate"], theirs["rate"], baseline, "a second", least=1)
        assert can(stage, reply) == 1
        assert 'lookups_total{outcome="hit"} 0\n' not in turnout.http("/metrics")[1]


def cached_and_confirmed(stage: Stage) -> Iterator[Row]:
    """Each answer waits for its probe, so that is the baseline."""
    script, sql = Path(__file__).with_name("repeat.lua"), new_chart()
    with stage.turnout(None, stage.starrocks) as turnout:
        reply = make_reply(stage, turnout, 10)
        can(stage, reply)
        answers = 0.0
        for connections in (1, 16):
            ours, theirs = alternate(
                stage.rounds,
                turnout=partial(stage.sysbench, turnout, connections, script, f"--query={sql}"),
                probe=partial(
                    stage.sysbench, stage.starrocks, connections, script, f"--query={sql} LIMIT 0"
                ),
            ).values()
            work = f"Cached answers of 10 rows, {connections} at a time, default settings"
            yield compare(work, ours["rate"], theirs["rate"], "the stand-in's probes", "a second")
            answers += sum(ours["queries"])
        assert can(stage, reply) == 1
        assert counter(turnout, FROM_KYLIN) >= answers


def crowd(stage: Stage) -> Iterator[Row]:
    requests, checks = [], []
    with stage.turnout(None, stage.starrocks) as turnout, ExitStack() as stack:
        clients = [stack.enter_context(RawClient(turnout)).log_in() for _ in range(200)]
        reply = make_reply(stage, turnout, 100)
        can(stage, reply, 0.05)
        for _ in range(stage.rounds):
            sql, before = new_chart(), counter(turnout, VERSION_CHECKS)
            for client in clients:
                client.send(raw.QUERY, sql)
            assert all(len(client.read_result().rows) == 100 for client in clients)
            requests.append(can(stage, reply, 0.05))
            checks.append(counter(turnout, VERSION_CHECKS) - before)
    work = "Kylin requests when 200 clients open one chart, default settings"
    yield absolute(work, requests, "", most=1)
    yield absolute("Version checks that they cause", checks, "", most=5)
