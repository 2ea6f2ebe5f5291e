"""Disturbs turnout under a crowd of clients, and judges answers, history and memory."""

import itertools
import math
import os
import sqlite3
import statistics
import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from engines.starrocks.server import StarRocksServer
from integration.freshness import SALES, Scene, scene_fixture  # noqa: F401
from integration.harness import wait_for
from integration.raw_client import INIT_DB, RawClient, Reply
from soak.crowd import QUESTIONS, Crowd, Question

MINUTES = int(os.environ.get("TURNOUT_TEST_MINUTES", "30"))
# A client learns of a crash some time after it, and a frontend is tried again some time later.
AFTERMATH = 10
# Memory is judged only in a run that outlasts the filling of caches.
SETTLED_MINUTES, MAX_GROWTH = 20, 1.1
MB = 1 << 20

Answer = tuple[list[bytes], list[bytes]]


def answer_of(reply: Reply) -> Answer:
    return reply.columns, sorted(reply.rows)


@dataclass
class Period:
    start: float
    end: float = math.inf

    def touches(self, start: float, end: float) -> bool:
        return self.start <= end and start <= self.end


@dataclass
class Soak:
    """`truths` has StarRocks' answers after each load, and when they may be given."""

    scene: Scene
    starrocks: StarRocksServer
    truths: list[tuple[Period, dict[Question, Answer]]] = field(default_factory=list)
    outages: list[Period] = field(default_factory=list)
    done: Counter[str] = field(default_factory=Counter)

    def learn_truth(self, since: float) -> None:
        if self.truths:
            self.truths[-1][0].end = time.monotonic()
        with RawClient(self.starrocks).log_in() as direct:
            direct.command(INIT_DB, self.scene.name)
            replies = {question: question.ask(direct) for question in QUESTIONS}
        assert all(reply.rows for reply in replies.values())
        self.truths.append((Period(since), {q: answer_of(r) for q, r in replies.items()}))

    def load(self) -> None:
        since = time.monotonic()
        self.scene.raise_amounts(1998)
        self.learn_truth(since)

    def rebuild(self) -> None:
        self.scene.box.refresh_segments("sales", "1998-06-01")

    def reload(self) -> None:
        turn = self.done["reload"]
        self.scene.turnout.reload({"kylin": {"timeout": f"{20 + turn % 2}s"}})

    def crash_kylin(self) -> None:
        self.scene.kylin.kill()
        self.scene.kylin.start()

    def crash_starrocks(self) -> None:
        since = time.monotonic()
        self.starrocks.stop()
        self.starrocks.start()
        self.outages.append(Period(since, time.monotonic() + AFTERMATH))

    def judge(self, crowd: Crowd) -> None:
        crowd.raise_failure()
        while crowd.seen:
            seen = crowd.seen.popleft()
            if seen.question and seen.reply:
                right = [
                    answers[seen.question]
                    for period, answers in self.truths
                    if period.touches(seen.began, seen.ended)
                ]
                assert answer_of(seen.reply) in right, seen.question
                self.done["right answers"] += 1
            else:
                assert any(outage.touches(seen.began, seen.ended) for outage in self.outages), seen
                self.done["errors while StarRocks was down"] += 1

    def disturb(self, crowd: Crowd) -> list[int]:
        """Returns turnout's memory after each step."""
        usual = [self.reload, self.load, self.reload, self.rebuild]
        steps = itertools.cycle([*usual, self.crash_kylin, *usual, *usual, self.crash_starrocks])
        pause = min(15, MINUTES * 3)
        memory, began = [], time.monotonic()
        while time.monotonic() - began < MINUTES * 60:
            time.sleep(pause)
            step = next(steps)
            step()
            self.done[step.__name__] += 1
            self.judge(crowd)
            memory.append(self.scene.turnout.memory("RssAnon"))
            print(
                f"{time.monotonic() - began:5.0f} s  {step.__name__:16}"
                f"{self.done['right answers']:8} answers {memory[-1] / MB:7.1f} MB"
            )
        return memory


def descriptors(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/fd"))


def check_history(file: Path, crowd: Crowd) -> None:
    """A statement without a reply may not have been read."""
    with closing(sqlite3.connect(file)) as history:
        records = history.execute(
            "SELECT sql, engine, cached, outcome FROM history "
            "WHERE kind IN ('query', 'execute', 'cancel', 'gap')"
        ).fetchall()
    recorded = Counter(record[0] for record in records)
    routes = Counter("cache" if cached else engine for _, engine, cached, _ in records)
    print(f"{len(records)} records, by route: {dict(routes)}")
    print(f"{crowd.answered.total()} statements had a reply, {crowd.unanswered.total()} had none")
    assert not crowd.answered - recorded
    assert not recorded - crowd.answered - crowd.unanswered
    assert {record[3] for record in records} <= {"ok", "error"}
    assert routes.keys() >= {"kylin", "cache", "split", "starrocks"}


@pytest.mark.timeout(MINUTES * 60 + 900)
def test_soak(scene: Scene, starrocks: StarRocksServer, certificate: tuple[Path, Path]) -> None:
    scene.partition().define(SALES)
    scene.add_sale("1999-06-01")
    tls = {"mode": "optional", "certificate_file": certificate[0], "key_file": certificate[1]}
    scene.turnout = turnout = scene.box.start_turnout(
        {
            "clients": {"tls": tls},
            "kylin": {"catalog_refresh": "2s"},
            "freshness": {"interval": "2s"},
            "split": {"max_rows": 20_000},
            "shadow": {"one_in": 50, "self_check": None},
            "cache": {"max_size": "512KB", "coalesce": True},
        }
    )
    idle = descriptors(turnout.pid)
    soak = Soak(scene, starrocks)
    soak.learn_truth(0)
    with Crowd(turnout, scene.name) as crowd:
        memory = soak.disturb(crowd)
    soak.judge(crowd)
    print(dict(soak.done + crowd.done))
    # Connections to the engines are kept for later use.
    wait_for(lambda: descriptors(turnout.pid) < idle + 40, "descriptors to be closed")
    assert '"items":[]' in turnout.http("/api/quarantines")[1].replace(" ", "")
    turnout.stop()
    check_history(turnout.folder / "data" / "history.db", crowd)
    quarter = len(memory) // 4
    early, late = (
        statistics.median(memory[quarter : 2 * quarter]),
        statistics.median(memory[-quarter:]),
    )
    print(f"Memory: {early / MB:.1f} MB in the second quarter, {late / MB:.1f} MB in the last")
    assert MINUTES < SETTLED_MINUTES or late < early * MAX_GROWTH
