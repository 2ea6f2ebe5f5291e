"""Random Kylin models over the tables, with the flaws that make Kylin answer wrongly."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import pairwise

from engines.kylin_models import Index, Join, Model, Segment
from integration.generator.expr import NUMBERS, TIMES, Dice, Kind
from integration.generator.tables import END_DAY, FACT, FIRST_DAY, LINKS, Tables

# Name: the two columns and the operator between them.
COMPUTED = {
    "cc_amount": ("sales.price", "*", "sales.rate"),
    "cc_margin": ("sales.views", "-", "sales.cost"),
    "cc_mass": ("sales.weight", "*", "sales.grade"),
    "cc_total": ("sales.qty", "*", "sales.cost"),  # wraps at 32 bits in Kylin
}
COMPUTED_DIMENSIONS = {
    "cc_year": ("YEAR", "sales.due"),
    "cc_length": ("CHAR_LENGTH", "sales.note"),
}
CUTS = [date(2019, 7, 1), date(2020, 1, 1), date(2020, 2, 29), date(2020, 7, 1), date(2021, 1, 1)]


@dataclass(frozen=True)
class Design:
    """A model, and the dates that a query must keep to for its segments to be of use."""

    model: Model
    sound: tuple[date, date] | None = None

    @property
    def joins(self) -> dict[str, str]:
        return {join.table.partition(".")[2]: join.type for join in self.model.joins}


def _joins(dice: Dice, database: str) -> list[Join]:
    tables = dice.pick(
        *([], [], ["shops"], ["items"], ["shops", "items"], ["shops", "regions"], list(LINKS))
    )
    kinds = {FACT: "INNER"}
    joins = []
    for link in (LINKS[table] for table in tables):
        kinds[link.table] = "LEFT" if kinds[link.parent] == "LEFT" else dice.pick("INNER", "LEFT")
        on = {f"{link.parent}.{foreign}": primary for foreign, primary in link.on.items()}
        joins.append(Join(f"{database}.{link.table}", on, kinds[link.table]))
    return joins


def _measures(dice: Dice, tables: Tables, computed: Sequence[str]) -> list[str]:
    facts = [column for column in tables.of(FACT) if column.kind != Kind.BOOL]
    amounts = [c.path for c in facts if c.kind in NUMBERS and not c.name.startswith(("sh", "it"))]
    measures = ["COUNT(*)"]
    for path in [*dice.some(amounts, 3, 6), *computed]:
        measures += [f"{name}({path})" for name in ("SUM", "COUNT") if dice.chance(0.93)]
    for column in dice.some(facts, 1, 4):
        measures += [f"{name}({column.path})" for name in dice.some(["MIN", "MAX"], 1, 2)]
    for column in dice.some([c for c in facts if c.kind not in TIMES], 1, 3):
        sketch = dice.pick(*["bitmap"] * 7, "hllc(10)")
        measures.append(f"COUNT_DISTINCT({column.path}) {sketch}")
    return measures


def _segments(dice: Dice, layouts: list[int]) -> tuple[list[Segment], tuple[date, date] | None]:
    spans = list(pairwise([FIRST_DAY, *sorted(dice.some(CUTS, 1, 4)), END_DAY]))
    segments = [Segment(str(start), str(end)) for start, end in spans]
    if dice.chance(0.6):
        return segments, None
    at = dice.randrange(len(spans))
    if dice.chance(0.5):
        del segments[at]
    else:
        segments[at] = replace(segments[at], layouts=dice.some(layouts, 1, len(layouts) - 1))
    sides = [(FIRST_DAY, spans[at][0]), (spans[at][1], END_DAY)]
    return segments, max(sides, key=lambda side: side[1] - side[0])


def _design(dice: Dice, tables: Tables, database: str, name: str, partition: str) -> Design:
    joins = _joins(dice, database)
    joined = [join.table.partition(".")[2] for join in joins]
    summed = dice.some(list(COMPUTED), 0, 2)
    grouped = dice.some(list(COMPUTED_DIMENSIONS), 0, 1)
    computed = {cc: " ".join(COMPUTED[cc]) for cc in summed}
    computed |= {cc: "{}({})".format(*COMPUTED_DIMENSIONS[cc]) for cc in grouped}
    measures = _measures(dice, tables, summed)
    paths = [column.path for column in tables.of(FACT, *joined) if column.path != partition]

    def dimensions(least: int, most: int) -> list[str]:
        chosen = [partition] * dice.chance(0.98) + dice.some(paths + grouped, least, most)
        keys = [key for join in joins if dice.chance(0.4) for key in join.on]
        return list(dict.fromkeys(chosen + keys))

    indexes = [Index(dimensions(4, 9), id=1)]
    indexes.append(Index(dimensions(2, 6), dice.some(measures, 4, len(measures)), id=10001))
    if dice.chance(0.4):
        columns = [path for path in dimensions(5, 12) if path not in grouped]
        indexes.append(Index(columns, table=True, id=20000000001))
    model = Model(name, f"{database}.{FACT}", indexes, measures, joins, computed)
    model = replace(model, snapshots=dice.chance(0.6))
    if dice.chance(0.1):
        return Design(model)
    segments, sound = _segments(dice, [index.id or 0 for index in indexes])
    if any(row[partition.partition(".")[2]] is None for row in tables.rows[FACT]):
        sound = sound or (FIRST_DAY, END_DAY)
    return Design(replace(model, partition=partition, segments=segments), sound)


def _rival(dice: Dice, model: Model) -> Model:
    """A smaller model of the same shape, which Kylin prefers and which gives other answers."""
    rival = replace(model, name=f"{model.name}_rival")

    def estimated(measures: Sequence[str]) -> list[str]:
        return [measure.replace("bitmap", "hllc(10)") for measure in measures]

    indexes = [replace(i, measures=i.measures and estimated(i.measures)) for i in model.indexes]
    return dice.pick(
        replace(rival, filter="sales.cost > 300"),
        replace(rival, segments=model.segments[:1]),
        replace(rival, measures=estimated(model.measures), indexes=indexes, cost=10),
    )


def designs(
    dice: Dice, tables: Tables, database: str, partition: str, date_format: str
) -> tuple[list[Design], list[Model]]:
    """The models that queries aim at, and their rivals."""
    found = [_design(dice, tables, database, f"m{n}", partition) for n in range(dice.randint(2, 4))]
    found = [replace(d, model=replace(d.model, partition_format=date_format)) for d in found]
    return found, [_rival(dice, design.model) for design in found if dice.chance(0.3)]
