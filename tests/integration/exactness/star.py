"""A fact table with its lookups and its model, the queries about them, and what befalls them."""

import random
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from engines.kylin_models import Index, Join, Model, Segment, yearly
from integration.clients import Connection, query
from integration.exactness.oracle import Change, Timeline
from integration.sandbox import Sandbox
from live.sandbox import LiveSandbox

Box = Sandbox | LiveSandbox

BUILT = range(1995, 1998)
UNBUILT = BUILT.stop
YEARS = range(BUILT.start, UNBUILT + 1)
SHOPS = 6  # the last one is missing from the lookup table
CHANNELS = "web", "store", "phone"
CITIES = "Oslo", "Lima", "Pune", "Bern"
TABLES = {
    "sales": "id INT NOT NULL, sold DATE, shop INT, channel VARCHAR(8), amount INT, bonus INT",
    "shops": "shop_id INT NOT NULL, city VARCHAR(8)",
    "teams": "team_shop INT NOT NULL, team VARCHAR(8)",  # in no model, so a join to it is split
}
IN_YEARS = "sold >= ? AND sold < ?"
QUERIES = [
    "SELECT SUM(amount), COUNT(*) FROM {sales}{inner}",
    "SELECT channel, SUM(amount), SUM(bonus) FROM {sales}{inner} GROUP BY channel",
    f"SELECT SUM(amount), COUNT(*) FROM {{sales}}{{inner}} WHERE {IN_YEARS}",
    f"SELECT shop, SUM(bonus), MAX(amount) FROM {{sales}}{{inner}} WHERE {IN_YEARS} GROUP BY shop",
    "SELECT city, SUM(amount) FROM {sales}{join} GROUP BY city",
    f"SELECT city, COUNT(*) FROM {{sales}}{{join}} WHERE {IN_YEARS} GROUP BY city",
    "SELECT team, SUM(amount) FROM {sales}{inner} JOIN {teams} ON shop = team_shop GROUP BY team",
]
# Methods of Star.
STEPS = [
    *("load", "update", "delete", "move", "change_lookup", "replace_column", "revoke"),
    *("drop_segment", "build", "refresh", "update_during_refresh", "merge", "take_snapshot"),
]


class Kind(NamedTuple):
    """`city` is in the index, or else is derived from the lookup table's snapshot."""

    name: str
    join: str
    derives: bool = False
    partitioned: bool = True
    versioned: bool = True


class Query(NamedTuple):
    star: "Star"
    template: str
    values: tuple[str, ...]

    @property
    def text(self) -> str:
        return self.template.replace("?", "'{}'").format(*self.values)


class Star:
    """One thread changes it, straight on the engines. Any thread may read `timeline`."""

    def __init__(self, box: Box, owner: Connection, kind: Kind, guest: str, seed: str) -> None:
        self.kind = kind
        self.timeline = Timeline()
        self.done: Counter[str] = Counter()
        self.last_step = "nothing"
        self._box, self._owner, self._guest = box, owner, guest
        self._random = random.Random(f"{seed}/{kind.name}")
        self.tables = {table: f"{kind.name}_{table}" for table in TABLES}
        self._sales, self._shops = self.tables["sales"], self.tables["shops"]
        self._rows = 0
        self._revoked: str | None = None
        self._segments = list(yearly(BUILT[0], BUILT[-1]))
        self._stale: set[int] = set()

    # Setting up

    def create(self) -> None:
        for table, name in self.tables.items():
            create, key = f"CREATE TABLE {name} ({TABLES[table]})", TABLES[table].split()[0]
            self._write(create, f"{create} PRIMARY KEY ({key}) DISTRIBUTED BY HASH ({key})")
        for table, names in ("shops", CITIES), ("teams", ("red", "blue")):
            rows = ((shop, names[shop % len(names)]) for shop in range(SHOPS - 1))
            self._write(f"INSERT INTO {self.tables[table]} VALUES {', '.join(map(str, rows))}")
        for year in BUILT:
            self._load(year, 20)
        self._stale.clear()
        bounds = [None, *(f"{year}-01-01" for year in YEARS), "2100-01-01"]
        if self.kind.versioned:
            self._box.partition_by(self._sales, "sold" if self.kind.partitioned else "", bounds)
        else:  # the stand-in keeps versions only for InnoDB
            self._box.execute(f"ALTER TABLE {self._sales} ENGINE = Aria")
        self._box.partition_by(self._shops)

    @property
    def model(self) -> Model:
        return Model(
            self.kind.name,
            self._sales,
            [Index(["sold", "shop", "channel", *([] if self.kind.derives else ["city"])])],
            ["SUM(amount)", "MAX(amount)", "SUM(bonus)"],
            [Join(self._shops, {"shop": "shop_id"}, self.kind.join)],
            partition="sold",
            segments=tuple(self._segments),
            snapshots=self.kind.derives,
        )

    def draw_query(self, rng: random.Random) -> Query:
        join = f" {self.kind.join} JOIN {self._shops} ON shop = shop_id"
        inner = join if self.kind.join == "INNER" else ""
        template = rng.choice(QUERIES).format(**self.tables, join=join, inner=inner)
        first = rng.choice(BUILT)
        bounds = f"{first}-01-01", f"{rng.randint(first, UNBUILT) + 1}-01-01"
        return Query(self, template, bounds if "?" in template else ())

    # Changes on StarRocks

    def _write(self, sql: str, on_starrocks: str = "") -> None:
        with self.timeline.making(Change(sql, self._revoked)):
            query(self._owner, on_starrocks or sql)

    def _day(self, year: int) -> str:
        return f"{year}-{self._random.randint(1, 12):02}-15"

    def _some_rows(self, year: int) -> str:
        self._stale.add(year)
        dates = f"sold >= '{year}-01-01' AND sold < '{year + 1}-01-01'"
        return f"{dates} AND shop = {self._random.randrange(SHOPS)}"

    def _load(self, year: int, count: int) -> None:
        rng = self._random
        rows = [
            (n, self._day(year), rng.randrange(SHOPS), rng.choice(CHANNELS), rng.randint(1, 99), n)
            for n in range(self._rows, self._rows + count)
        ]
        self._rows += count
        self._stale.add(year)
        self._write(f"INSERT INTO {self._sales} VALUES {', '.join(map(str, rows))}")

    def load(self) -> None:
        self._load(self._random.choice(YEARS), self._random.randint(1, 6))

    def update(self) -> None:
        where = self._some_rows(self._random.choice(YEARS))
        self._write(f"UPDATE {self._sales} SET amount = amount + 100 WHERE {where}")

    def delete(self) -> None:
        self._write(
            f"DELETE FROM {self._sales} WHERE {self._some_rows(self._random.choice(YEARS))}"
        )

    def move(self) -> None:
        """From a built year to the one that is usually not, or back."""
        source, target = self._random.sample([self._random.choice(BUILT), UNBUILT], 2)
        self._stale.add(target)
        where = self._some_rows(source)
        self._write(f"UPDATE {self._sales} SET sold = '{self._day(target)}' WHERE {where}")

    def change_lookup(self) -> None:
        """A shop moves, or goes, or is back."""
        shop, city = self._random.randrange(SHOPS), self._random.choice(CITIES)
        self._stale.update(YEARS)
        if self._random.random() < 0.6:
            self._write(f"UPDATE {self._shops} SET city = '{city}' WHERE shop_id = {shop}")
            return
        self._write(f"DELETE FROM {self._shops} WHERE shop_id = {shop}")
        if self._random.random() < 0.7:
            self._write(f"INSERT INTO {self._shops} VALUES ({shop}, '{city}')")

    def replace_column(self, pause: Callable[[], None]) -> None:
        """For a while, only the schema's version tells that the column is empty."""
        self._write(f"ALTER TABLE {self._sales} DROP COLUMN bonus")
        self._write(f"ALTER TABLE {self._sales} ADD COLUMN bonus INT")
        pause()
        self._stale.update(YEARS)
        self._write(f"UPDATE {self._sales} SET bonus = amount + id WHERE id >= 0")

    def revoke(self, pause: Callable[[], None]) -> None:
        what = f"SELECT ON TABLE {self._box.name}.{self._sales}"
        self._revoked = self._guest
        self._write("SELECT 1", f"REVOKE {what} FROM USER {self._guest}")
        pause()
        self._revoked = None
        self._write("SELECT 1", f"GRANT {what} TO USER {self._guest}")

    # Changes on Kylin

    def _drop(self, segment: Segment) -> None:
        self._box.drop_segments(self.kind.name, segment.start)
        self._segments.remove(segment)

    def _build(self, year: int) -> None:
        (segment,) = yearly(year, year)
        self._box.build_segment(self.kind.name, segment)
        self._segments.append(segment)
        self._stale.discard(year)

    def _covered(self) -> set[int]:
        return {year for segment in self._segments for year in _years(segment)}

    def drop_segment(self) -> None:
        if self._segments:
            self._drop(self._random.choice(self._segments))

    def build(self) -> None:
        if unbuilt := sorted(set(YEARS) - self._covered()):
            self._build(self._random.choice(unbuilt))

    def refresh(self) -> None:
        if self._segments:
            segment = self._random.choice(self._segments)
            self._box.refresh_segments(self.kind.name, segment.start)
            self._stale.difference_update(_years(segment))

    def update_during_refresh(self) -> None:
        delay = self._random.random() * 0.03
        if self._segments:
            with ThreadPoolExecutor(1) as pool:
                self._box.settle()
                job = pool.submit(self._box.refresh_segments, self.kind.name, None, settle=False)
                time.sleep(delay)
                self.update()
                job.result()

    def merge(self) -> None:
        years = sorted(self._covered())
        if len(self._segments) > 1 and years[-1] - years[0] == len(years) - 1:
            self._box.merge_segments(self.kind.name)
            self._segments = [Segment(f"{years[0]}-01-01", f"{years[-1] + 1}-01-01")]

    def take_snapshot(self) -> None:
        assert isinstance(self._box, Sandbox)
        self._box.take_snapshot(self._shops)

    def repair(self) -> None:
        """What an operator's job would do: refreshes what has changed, and builds what is gone."""
        self.last_step = "repair"
        self._box.settle()
        for segment in list(self._segments):
            if segment.start == f"{UNBUILT}-01-01":
                self._drop(segment)
            elif self._stale.intersection(_years(segment)):
                self._box.refresh_segments(self.kind.name, segment.start, settle=False)
        for year in sorted(set(BUILT) - self._covered()):
            self._build(year)
        self._stale.clear()

    def disturb(self, step: str, pause: Callable[[], None]) -> None:
        self.last_step = step
        getattr(self, step)(*([pause] if step in ("replace_column", "revoke") else []))
        self.done[step] += 1
        pause()


def _years(segment: Segment) -> range:
    return range(int(str(segment.start)[:4]), int(str(segment.end)[:4]))
