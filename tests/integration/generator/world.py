"""One seed's tables, models and late changes, and how they get into the engines."""

from dataclasses import replace
from datetime import date, datetime, time
from typing import Any

from integration.generator.expr import Dice, Expr
from integration.generator.models import designs
from integration.generator.tables import END_DAY, FACT, FIRST_DAY, LINKS, Tables
from integration.sandbox import Sandbox

YEARS = [None, *(f"{year}-01-01" for year in range(2019, 2023)), "2100-01-01"]
# How Kylin may hold the DATE column `sold`.
STORED_DATES = [("varchar(10)", "yyyy-MM-dd"), ("varchar(8)", "yyyyMMdd"), ("integer", "yyyyMMdd")]
STORED_DATES += [("varchar(10)", "yyyy/MM/dd"), ("varchar(10)", "yyyy.MM.dd")]
STAMP_FORMATS = ["yyyy-MM-dd", "yyyy-MM-dd HH:mm:ss", "yyyy-MM-dd HH:mm:ss.SSS"]


class World:
    def __init__(self, seed: str, database: str) -> None:
        dice = Dice(seed)
        self.database = database
        self.tables = Tables(dice)
        self.partition = "sales.stamp" if dice.chance(0.15) else "sales.sold"
        self._column = self.partition.partition(".")[2]
        self.stored_date = dice.choice(STORED_DATES) if dice.chance(0.2) else None
        date_format = self.stored_date[1] if self.stored_date else "yyyy-MM-dd"
        if self._column == "stamp":
            date_format = dice.choice(STAMP_FORMATS)
        self.designs, self.rivals = designs(
            dice, self.tables, database, self.partition, date_format
        )
        # Without versions, turnout has only counts and checksums to go by.
        self.versioned = dice.chance(0.8)
        self.late_rows: list[dict[str, Any]] = []
        if dice.chance(0.2):
            self._add_late_rows(dice)

    def _add_late_rows(self, dice: Dice) -> None:
        """Rows that arrive after the builds, in the last segment or beyond it."""
        day = dice.pick(date(2021, 8, 31), END_DAY)
        value = datetime.combine(day, time()) if self._column == "stamp" else day
        self.late_rows = [self.tables.row(dice, FACT) | {self._column: value} for _ in range(3)]
        for at, design in enumerate(self.designs):
            start, end = design.sound or (FIRST_DAY, END_DAY)
            last = date.fromisoformat(design.model.segments[-1].start or str(FIRST_DAY))
            end = end if day == END_DAY else min(end, last)
            if start < end:
                self.designs[at] = replace(design, sound=(start, end))

    def install(self, box: Sandbox) -> None:
        for table, rows in self.tables.rows.items():
            box.execute(self.tables.definition(table))
            _insert(box, table, rows)
        if self.versioned:
            box.partition_by(FACT, self._column, YEARS)
            for table in LINKS:
                box.partition_by(table)
        if self.stored_date:
            types, formats = ({"sold": part} for part in self.stored_date)
            box.load_table(FACT, types, formats)
        box.define_models([*self.rivals, *(design.model for design in self.designs)])
        # In a table of one partition, they would make every segment stale.
        if self.late_rows and box.has_partitions:
            _insert(box, FACT, self.late_rows)

    def dimension(self, _dice: Dice, column: Expr) -> Expr:
        """What a query sees of one of an index's dimensions."""
        return column

    def describe(self, model: str | None) -> str:
        models = [*self.rivals, *(design.model for design in self.designs)]
        facts = f"sold as {self.stored_date or 'a DATE'}, {len(self.late_rows)} late rows"
        return "; ".join([facts, *(str(m) for m in models if m.name == model)])


def _insert(box: Sandbox, table: str, rows: list[dict[str, Any]]) -> None:
    values = ", ".join(["%s"] * len(rows))
    box.execute(f"INSERT INTO {table} VALUES {values}", [tuple(row.values()) for row in rows])
