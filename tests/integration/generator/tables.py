"""A small snowflake with awkward values: sales, shops, their regions, and items."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cached_property
from typing import Any

from integration.generator.expr import NUMBERS, Dice, Expr, Kind, make

FACT = "sales"
FIRST_DAY, END_DAY = date(2019, 1, 1), date(2022, 1, 1)
MOST_ROWS = 300

WORDS = ["web", "Web", "WEB", "web ", " web", "store", "null", "NULL", "", "O'Brien", 'a"b']
WORDS += ["50%", "a_b", "axb", "hi!", "é", "straße", "北京", "ｚ", "😀", "a😀b", "10", "9", "a,b"]
# Kylin rewrites these when they are literals.
TRAPS = ["a\\b", "SUM(1)", "x\ry", "-- x", "/* x */", "limit 1", "a;", "{fn x}", "x\ny"]
EDGE_DAYS = [
    date.fromisoformat(day)
    for day in (
        *("2019-01-01", "2019-01-31", "2019-02-28", "2019-03-10", "2019-03-31", "2019-11-03"),
        *("2019-12-29", "2019-12-30", "2019-12-31", "2020-01-01", "2020-01-31", "2020-02-28"),
        *("2020-02-29", "2020-03-01", "2020-06-30", "2020-07-01", "2020-12-31", "2021-01-01"),
        *("2021-01-03", "2021-01-04", "2021-02-28", "2021-08-31", "2021-12-31"),
    )
]
FAR_DAYS = [date(1900, 2, 28), date(1969, 12, 31), date(1970, 1, 1), date(2000, 2, 29)]
FAR_DAYS += [date(1500, 3, 1), date(2038, 1, 20), date(2100, 3, 1)]


@dataclass(frozen=True)
class Column:
    table: str
    name: str
    type: str
    kind: Kind
    values: Sequence[Any]
    nulls: float = 0.08
    scale: int = 0

    @property
    def path(self) -> str:
        return f"{self.table}.{self.name}"

    @cached_property
    def expr(self) -> Expr:
        size = float(max(map(abs, self.values))) if self.kind in NUMBERS else 1
        known = {"size": size, "scale": self.scale, "samples": self.values}
        return make(self.kind, self.name, columns=frozenset([self.path]), **known)

    def draw(self, dice: Dice) -> Any:
        return None if dice.chance(self.nulls) else dice.choice(self.values)


@dataclass(frozen=True)
class Link:
    """A join from `parent` to `table`. `on` maps foreign keys to primary keys."""

    parent: str
    table: str
    on: dict[str, str]


LINKS = {
    "shops": Link(FACT, "shops", {"shop_id": "shop_id"}),
    "regions": Link("shops", "regions", {"region_id": "r_key"}),
    "items": Link(FACT, "items", {"item_no": "i_no", "item_lot": "i_lot"}),
}


def _columns(dice: Dice) -> list[Column]:
    def whole(path: str, type_: str, values: Sequence[int], nulls: float = 0.08) -> Column:
        table, name = path.split(".")
        return Column(table, name, type_, Kind.INT, values, nulls)

    def text(table: str, name: str, count: int) -> Column:
        words = dice.sample(WORDS, count) + dice.some(TRAPS, 0, 1)
        return Column(table, name, dice.pick(*["VARCHAR(20)"] * 3, "CHAR(20)"), Kind.TEXT, words)

    def decimal(table: str, name: str, digits: int, scale: int, count: int) -> Column:
        most = 10**digits - 1
        units = [0, 5, -5, most, *(dice.randint(-most // 9, most) for _ in range(count))]
        values = [Decimal(unit).scaleb(-scale) for unit in units]
        return Column(table, name, f"DECIMAL({digits},{scale})", Kind.DECIMAL, values, scale=scale)

    days = EDGE_DAYS + [FIRST_DAY + timedelta(dice.randrange(1096)) for _ in range(25)]
    clocks = [time(0), time(0, 0, 1), time(2, 30), time(12), time(13, 5, 9), time(23, 59, 59)]
    clocks += dice.pick([], [], [time(23, 59, 59, 500000), time(0, 0, 0, 123456)])
    stamps = [datetime.combine(dice.choice(days), dice.choice(clocks)) for _ in range(50)]
    large = [2**31 - 1, -(2**31), 2**31, 10**12, *dice.pick([], [2**53 + 1])]
    # Eighths add up to the same double in any order.
    eighths = [0.0, 0.5, -0.5, 2.5, *(dice.randint(-400, 4000) / 8 for _ in range(20))]
    opened = FAR_DAYS + dice.sample(days, 4)
    return [
        Column(FACT, "sold", "DATE", Kind.DATE, days, dice.pick(0, 0, 0, 0, 0.02)),
        Column(FACT, "stamp", "DATETIME(6)", Kind.DATETIME, stamps, dice.pick(0, 0.05)),
        Column(FACT, "due", "DATE", Kind.DATE, days),
        whole("sales.shop_id", "INT", range(14)),
        whole("sales.item_no", "INT", range(1, 5), 0.03),
        whole("sales.item_lot", "INT", range(1, 5), 0.03),
        text(FACT, "channel", 5),
        text(FACT, "note", 9),
        whole("sales.grade", dice.pick("TINYINT", "SMALLINT"), [-128, -3, -1, 0, 1, 2, 7, 127]),
        whole("sales.qty", "INT", [*range(-3, 12), 50000, *dice.pick([], [2**31 - 1])]),
        whole("sales.cost", "INT NOT NULL", range(-20, 900, 37), 0),
        whole("sales.views", "BIGINT", [*range(-2, 9), *large]),
        decimal(FACT, "price", *dice.pick((7, 2), (10, 2), (12, 4), (18, 3), (9, 0)), 20),
        decimal(FACT, "rate", 3, 2, 3),
        Column(FACT, "weight", "DOUBLE", Kind.DOUBLE, eighths, scale=3),
        Column(FACT, "paid", "BOOLEAN", Kind.BOOL, [True, False]),
        whole("shops.shop_id", dice.pick("INT", "INT", "BIGINT"), range(1, 13), 0),
        text("shops", "city", 6),
        whole("shops.region_id", "INT", range(6)),
        Column("shops", "opened", "DATE", Kind.DATE, opened),
        whole("shops.value", "INT", range(-2, 5)),
        whole("regions.r_key", "INT", range(1, 5), 0),
        text("regions", "region", 4),
        decimal("regions", "tax", 4, 3, 2),
        whole("items.i_no", "INT", range(1, 5), 0),
        whole("items.i_lot", "INT", range(1, 4), 0),
        text("items", "brand", 6),
        whole("items.year", "SMALLINT", range(2018, 2023)),
    ]


class Tables:
    def __init__(self, dice: Dice) -> None:
        self.columns = {column.path: column for column in _columns(dice)}
        self.rows = {FACT: [self.row(dice, FACT) for _ in range(dice.randint(120, MOST_ROWS - 20))]}
        for table, link in LINKS.items():
            keys: list[dict[str, Any]] = [{}]
            for name in link.on.values():
                values = self.columns[f"{table}.{name}"].values
                keys = [key | {name: value} for key in keys for value in values]
            self.rows[table] = [self.row(dice, table) | key for key in keys]
        # A repeated key multiplies the rows of a model that joins it.
        if dice.chance(0.1):
            shop = dice.choice(self.rows["shops"])["shop_id"]
            self.rows["shops"].append(self.row(dice, "shops") | {"shop_id": shop})

    def of(self, *tables: str) -> list[Column]:
        return [column for column in self.columns.values() if column.table in tables]

    def row(self, dice: Dice, table: str) -> dict[str, Any]:
        return {column.name: column.draw(dice) for column in self.of(table)}

    def definition(self, table: str) -> str:
        columns = ", ".join(f"`{column.name}` {column.type}" for column in self.of(table))
        return f"CREATE TABLE {table} ({columns})"
