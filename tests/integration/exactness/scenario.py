"""Runs the stars, the clients and the restarts together, each on its own thread."""

import random
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from math import inf

from integration.clients import query
from integration.exactness.clients import Crowd
from integration.exactness.oracle import DENIED, NO_COLUMN, wrong_answers
from integration.exactness.star import Box, Kind, Star
from integration.turnout import AS_SHIPPED, Turnout

CLIENTS = 8
# Pauses are counted in answers, so that a slow machine gives the same mix.
AFTER_STEP = 8, 20  # about that star
AFTER_REPAIR, AFTER_RESTART = (300, 900), (200, 400)
BEFORE_RESTART = 100
BETWEEN_RESTARTS = 4000


@dataclass
class Report:
    ways: Counter[str]
    reasons: Counter[str]  # of the answers that were not accelerated
    steps: Counter[str]
    coalesced: int
    during_a_change: int
    refusals: Counter[str]
    wrong: list[str]

    @property
    def accelerated(self) -> int:
        return sum(self.ways[way] for way in ("kylin", "cached", "split"))

    def __str__(self) -> str:
        def listed(counts: Counter[str]) -> str:
            return ", ".join(f"{name} {count:,}" for name, count in counts.most_common())

        causes = Counter(text.partition(";")[0] for text in self.wrong)
        return (
            f"{len(self.wrong):,} wrong of {self.ways.total():,} answers: {listed(self.ways)}\n"
            f"{self.coalesced:,} of the cached were coalesced; "
            f"{self.during_a_change:,} answers overlapped a change to their tables\n"
            f"Not accelerated: {listed(self.reasons)}\nRefusals: {listed(self.refusals)}\n"
            f"Steps: {listed(self.steps)}" + (f"\nWrong: {listed(causes)}" if causes else "")
        )


class Scenario:
    """The seed fixes each star's changes and the order of the queries, but not how they meet."""

    def __init__(
        self, box: Box, kinds: Sequence[Kind], steps: Sequence[str], total: int, seed: str
    ) -> None:
        self._box, self._kinds, self._steps = box, kinds, steps
        self._total, self._seed = total, seed
        self._users = f"{box.name}_guest", f"{box.name}_staff"
        gap = min(BETWEEN_RESTARTS, total // 3)
        self._restarts = range(gap, total - gap + 1, gap)
        self._coalesced = 0

    def run(self) -> Report:
        with ExitStack() as stack:
            stars = self._set_up(stack)
            turnout = self._box.start_turnout(AS_SHIPPED)
            assert turnout.settings.keys().isdisjoint(["freshness", "models", "cache", "split"])
            crowd = Crowd(stars, self._total, self._seed)
            jobs: list[Callable[[], None]] = [partial(self._change, s, crowd) for s in stars]
            jobs += [
                partial(crowd.ask, turnout, self._box.name, self._users[n % 2], n % 4 >= 2)
                for n in range(CLIENTS)
            ]
            with _running(jobs, crowd):
                self._restart(turnout, crowd)
            self._count_coalesced(turnout)
        return self._judge(crowd)

    def _set_up(self, stack: ExitStack) -> list[Star]:
        box = self._box
        owner = stack.enter_context(box.connect_as_owner())
        stars = [
            Star(box, stack.enter_context(box.connect_as_owner()), kind, self._users[0], self._seed)
            for kind in self._kinds
        ]
        for star in stars:
            star.create()
        for user in self._users:
            query(owner, f"CREATE USER {user} IDENTIFIED BY '{user}'")
            stack.callback(query, owner, f"DROP USER {user}")
            for table in (table for star in stars for table in star.tables.values()):
                query(owner, f"GRANT SELECT ON TABLE {box.name}.{table} TO USER {user}")
        box.define_models([star.model for star in stars])
        return stars

    def _deal(self, star: int) -> Iterator[str]:
        """Every step in each round. The stars begin at different ones, so a short run has all."""
        rng = random.Random(f"{self._seed}/steps")
        while True:
            steps = rng.sample(self._steps, len(self._steps))
            first = star * len(steps) // len(self._kinds)
            yield from steps[first:] + steps[:first]

    def _change(self, star: Star, crowd: Crowd) -> None:
        rng = random.Random(f"{self._seed}/{star.kind.name}/pace")
        steps = self._deal(self._kinds.index(star.kind))

        def pause(answers: tuple[int, int], limit: float = inf) -> None:
            crowd.wait_until(min(crowd.count + rng.randint(*answers), limit))

        def let_clients_look() -> None:
            goal = len(crowd.answers[star]) + rng.randint(*AFTER_STEP)
            while not crowd.finished and len(crowd.answers[star]) < goal:
                crowd.wait_until(crowd.count + 1)

        def disturb_and_repair(limit: float) -> None:
            while not crowd.finished and crowd.count < limit:
                for _ in range(rng.randint(1, 4)):
                    if crowd.count < limit:
                        star.disturb(next(steps), let_clients_look)
                star.repair()
                pause(AFTER_REPAIR, limit)

        for restart in self._restarts:
            disturb_and_repair(restart - BEFORE_RESTART)
            # One change that the old process may have seen, and one while there is none.
            star.disturb("update", lambda: None)
            crowd.wait_until(restart)
            star.disturb(next(steps), lambda: None)
            pause(AFTER_RESTART)
            star.repair()
            pause(AFTER_REPAIR)
        disturb_and_repair(inf)

    def _restart(self, turnout: Turnout, crowd: Crowd) -> None:
        """On the test's own thread, since a process ends with the thread that started it."""
        for restart, end in zip(self._restarts, cycle([turnout.kill, turnout.stop])):
            crowd.wait_until(restart)
            self._count_coalesced(turnout)
            crowd.outages += 1
            end()
            turnout.start()
            crowd.states_at_restart = {star: star.timeline.finished for star in crowd.answers}
            crowd.outages += 1

    def _count_coalesced(self, turnout: Turnout) -> None:
        metric = r'turnout_cache_lookups_total\{outcome="coalesced"\} (\d+)'
        self._coalesced += int(re.findall(metric, turnout.http("/metrics")[1])[0])

    def _judge(self, crowd: Crowd) -> Report:
        answers = [answer for some in crowd.answers.values() for answer in some]
        wrong = [
            text
            for star, some in crowd.answers.items()
            for text in wrong_answers(star.timeline, some)
        ]
        wrong += [
            f"column definitions; {sql}\ngave {found}"
            for sql, found in crowd.definitions.items()
            if len(found) > 1
        ]
        # A refusal is no accelerated answer, whichever way it was planned.
        ways = ("refused" if isinstance(a.outcome, str) else a.way for a in answers)
        return Report(
            Counter(ways),
            Counter(answer.reason for answer in answers if answer.way == "starrocks"),
            sum((star.done for star in crowd.answers), Counter[str]()),
            self._coalesced,
            sum(len(answer.states) > 1 for answer in answers),
            Counter(str(a.outcome) for a in answers if a.outcome in (DENIED, NO_COLUMN)),
            wrong,
        )


@contextmanager
def _running(jobs: Sequence[Callable[[], None]], crowd: Crowd) -> Iterator[None]:
    """The first failure, or an interruption, stops them all."""
    with ThreadPoolExecutor(len(jobs)) as pool:
        try:
            futures = [pool.submit(job) for job in jobs]
            for future in futures:
                future.add_done_callback(lambda _: crowd.stop())
            yield
            for future in futures:
                future.result()
        finally:
            crowd.stop()
