"""A world in which Kylin lags behind its source, and builds and drops segments during the queries.

The source rows stand still meanwhile, so that StarRocks' answer is the same whenever it is asked.
"""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, datetime, timedelta

from engines.kylin_models import Model, Segment
from engines.kylin_server import KylinServer
from integration.generator.expr import Dice, Expr, Kind, call
from integration.generator.models import CUTS
from integration.generator.runner import Tally, run_queries
from integration.generator.tables import END_DAY, FACT, FIRST_DAY
from integration.generator.world import World
from integration.sandbox import Sandbox

TAIL = Segment(str(END_DAY), str(END_DAY + timedelta(30)))
SETTINGS = {
    "split": {"max_rows": 5000, "retry_after": "0s"},
    "freshness": {"interval": "1s"},
    "kylin": {"catalog_refresh": "1s"},
}


class BuildingWorld(World):
    def __init__(self, seed: str, database: str) -> None:
        super().__init__(seed, database)
        self._dice = dice = Dice(f"{seed}/builds")
        column = self.partition.partition(".")[2]
        days: list[date | None] = [END_DAY + timedelta(dice.pick(0, 29, 30, 400)) for _ in range(4)]
        days += [dice.choice([FIRST_DAY, *CUTS]) - timedelta(dice.pick(0, 1))] * dice.chance(0.4)
        days += [None] * dice.chance(0.25)
        for day in days:
            value = datetime(day.year, day.month, day.day) if day and column == "stamp" else day
            self.late_rows.append(self.tables.row(dice, FACT) | {column: value})
        # Queries keep to no safe range. Those with a filter on time get one that crosses segments.
        periods = [None, None, (FIRST_DAY, END_DAY + timedelta(31)), (CUTS[1], date(2024, 1, 1))]
        self.designs = [replace(design, sound=dice.choice(periods)) for design in self.designs]

    def dimension(self, dice: Dice, column: Expr) -> Expr:
        """Now and then, under a function that only StarRocks has."""
        if column.kind != Kind.TEXT or dice.chance(0.7):
            return column
        return dice.pick(
            call(Kind.TEXT, "REVERSE", column),
            call(Kind.TEXT, "UPPER", column),
            call(Kind.INT, "ASCII", column, size=255, samples=[0, 87, 110, 119]),
            call(Kind.INT, "INSTR", column, "'e'", size=20, samples=[0, 2, 5]),
        )

    def _change(self, kylin: KylinServer, model: Model, stop: threading.Event) -> None:
        dice = self._dice
        segments = [*model.segments, TAIL]
        at = dice.randrange(len(segments))
        segment = replace(segments[at], layouts=None)
        hole = Segment(segments[at - 1].end, segment.start)
        if at and hole.start != hole.end and dice.chance(0.3):
            segment = hole
        kylin.build_segment(model.name, segment, self.database)
        if dice.chance(0.3):
            kylin.drop_segments(model.name, segment.start, self.database)
            stop.wait(dice.uniform(0, 1.5))
            kylin.build_segment(model.name, segment, self.database)

    @contextmanager
    def building(self, kylin: KylinServer) -> Iterator[None]:
        models = [design.model for design in self.designs if design.model.partition]
        stop = threading.Event()

        def build() -> None:
            while models and not stop.wait(self._dice.uniform(0.5, 3)):
                self._change(kylin, self._dice.choice(models), stop)

        with ThreadPoolExecutor(1) as pool:
            builder = pool.submit(build)
            try:
                yield
            finally:
                stop.set()
            builder.result()


def run_building_world(box: Sandbox, seed: str, count: int) -> Tally:
    world = BuildingWorld(seed, box.name)
    world.install(box)
    box.settle()
    turnout = box.start_turnout(SETTINGS)
    with world.building(box.kylin):
        return run_queries(box, turnout, world, seed, count)
