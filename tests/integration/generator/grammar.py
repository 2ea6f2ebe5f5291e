"""Nested, typed scalar expressions over given leaves.

Only what MariaDB, behind the StarRocks stand-in, computes as StarRocks does: numbers stay within
BIGINT, and text is never used as a number.
"""

from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from integration.generator.expr import (
    NUMBERS,
    TIMES,
    Dice,
    Expr,
    Fidelity,
    Kind,
    Level,
    call,
    infix,
    literal,
    make,
    quote,
)
from integration.generator.grains import GRAINS
from integration.generator.tables import EDGE_DAYS, WORDS

LARGEST = {Kind.INT: 1e16, Kind.DECIMAL: 1e22, Kind.DOUBLE: 1e18}
# Up to here, a number survives the trip through a double that StarRocks' FLOOR makes.
SMALL = 1e10
DATE_PARTS = {
    "YEAR": range(2018, 2023),
    "QUARTER": range(1, 5),
    **dict.fromkeys(["MONTH", "HOUR"], range(13)),
    **dict.fromkeys(["DAY", "DAYOFMONTH"], (1, 15, 28, 29, 31)),
    **dict.fromkeys(["DAYOFWEEK", "DAYOFWEEK_ISO"], range(8)),
    **dict.fromkeys(["WEEK", "WEEKOFYEAR", "WEEK_ISO"], (0, 1, 9, 52, 53)),
    **dict.fromkeys(["MINUTE", "SECOND"], (0, 30, 59)),
    "DAYOFYEAR": (1, 59, 60, 365, 366),
    "YEARWEEK": (201852, 201952, 202001, 202052, 202101),
    "TO_DAYS": (737425, 737849),
}
CALENDAR_UNITS = ("YEAR", "QUARTER", "MONTH", "WEEK", "DAY")
CLOCK_UNITS = ("HOUR", "MINUTE", "SECOND")
FORMATS = ["%Y-%m", "%Y-%m-%d", "%Y", "%Y%m%d", "%d/%m/%y", "%b %e, %Y", "%M", "%W %a", "%j"]
FORMATS += ["%c-%e", "%Y-%m-%d %H:%i:%s", "%k:%i", "%YQ", "%Y年%m月", "%m%c", "%T", "%x-%v", "%%%d"]
COMPARISONS = ("=", "=", "<>", "!=", "<", "<=", ">", ">=", "<=>")

Rule = tuple[float, Callable[[], Expr]]


class Grammar:
    def __init__(self, dice: Dice, leaves: Sequence[Expr]) -> None:
        self.dice = dice
        self.leaves = leaves

    def any(self, depth: int) -> Expr:
        """An expression that reads a leaf, if there is one."""
        if not self.leaves:
            return self.constant(Kind.INT)
        kind = self.dice.choice(self.leaves).kind
        if depth and self.dice.chance(0.35):
            kind = self.dice.pick(Kind.INT, Kind.INT, Kind.TEXT, *Kind)
        e = self.value(kind, depth)
        return e if e.columns else self.dice.choice(self.leaves)

    def value(self, kind: Kind, depth: int) -> Expr:
        leaves = [leaf for leaf in self.leaves if leaf.kind == kind]
        if depth <= 0 or (leaves and self.dice.chance(0.25)):
            return self.dice.choice(leaves) if leaves else self.constant(kind)
        if kind == Kind.BOOL:
            return self.condition(depth - 1)
        rules = {
            Kind.INT: self._integer_rules,
            Kind.DECIMAL: self._decimal_rules,
            Kind.DOUBLE: self._double_rules,
            Kind.TEXT: self._text_rules,
            Kind.DATE: self._date_rules,
            Kind.DATETIME: self._datetime_rules,
        }[kind](depth - 1)
        e = self.dice.run(*rules, (3, lambda: self._choice(kind, depth - 1)))
        fits = e.size <= LARGEST.get(kind, 1) and (kind != Kind.DECIMAL or e.scale <= 6)
        return e if fits else self.value(kind, depth - 1)

    def of(self, kinds: Sequence[Kind], depth: int) -> Expr:
        """A value of one of the kinds, by preference of one that a leaf has."""
        present = [leaf.kind for leaf in self.leaves if leaf.kind in kinds]
        return self.value(self.dice.choice(present or kinds), depth)

    def _has(self, *kinds: Kind) -> float:
        """A weight: rules with nothing to read are rare, since they give constants."""
        return 1 if any(leaf.kind in kinds for leaf in self.leaves) else 0.05

    def _small(self, kinds: Sequence[Kind], depth: int) -> Expr:
        e = self.of(kinds, depth)
        return e if e.size <= SMALL else self.constant(e.kind)

    # Constants

    def constant(self, kind: Kind, samples: Sequence[Any] = ()) -> Expr:
        dice = self.dice
        value = dice.choice(samples) if samples and dice.chance(0.85) else None
        if kind == Kind.INT:
            return literal(dice.pick(0, 1, 1, 2, 3, 7, 10, 100, -1, -4) if value is None else value)
        if kind in NUMBERS:
            value = dice.pick("0.5", "1.5", "-2.25", "0.1", "100.0") if value is None else value
            e = literal(Decimal(value))
            if kind == Kind.DECIMAL:
                return e
            return make(kind, f"CAST({e} AS DOUBLE)", e, samples=[float(value)])
        if kind == Kind.TEXT:
            value = dice.choice(WORDS) if value is None else value
            return literal(value).named(quote(value, dice.pick(*"'''\""), dice.pick("", "", "\\")))
        if kind == Kind.BOOL:
            return Expr(dice.pick("TRUE", "FALSE"), kind)
        value = value or dice.choice(EDGE_DAYS)
        if kind == Kind.DATETIME and not isinstance(value, datetime):
            value = datetime.combine(value, dice.pick(time(), time(), time(12), time(23, 59, 59)))
        return self.moment(value)

    def moment(self, value: date) -> Expr:
        """A typed constant for a date or a datetime, in one of its many spellings."""
        e = literal(value)
        if isinstance(value, datetime):
            forms = [e.sql, f"TIMESTAMP('{value}')"]
            forms.append(f"STR_TO_DATE('{value:%F %T.%f}', '%Y-%m-%d %H:%i:%s.%f')")
            forms.append(f"DATE_SUB('{value + timedelta(7)}', INTERVAL 1 WEEK)")
        else:
            forms = [e.sql, e.sql, f"DATE('{value}')", f"CAST('{value}' AS DATE)"]
            forms.append(f"STR_TO_DATE('{value}', '%Y-%m-%d')")
            forms.append(f"DATE(DATE_ADD('{value - timedelta(30)}', INTERVAL 30 DAY))")
        return e.named(self.dice.choice(forms))

    def _operand(self, kind: Kind, depth: int, like: Expr | None = None) -> Expr:
        if self.dice.chance(0.55):
            return self.constant(kind, like.samples if like and like.kind == kind else ())
        return self.value(kind, depth)

    # Rules for every kind

    def _choice(self, kind: Kind, depth: int) -> Expr:
        dice = self.dice
        first = self.value(kind, depth)
        narrower = {Kind.DECIMAL: Kind.INT, Kind.DOUBLE: Kind.INT, Kind.DATETIME: Kind.DATE}
        other = narrower.get(kind, kind) if dice.chance(0.3) else kind
        second = self._operand(other, depth, first)
        if second.sql == first.sql:
            second = self.constant(other)

        def searched() -> Expr:
            arms = [(self.condition(depth), e) for e in (first, second)[: dice.randint(1, 2)]]
            third = second if len(arms) == 1 else self._operand(other, 0, first)
            last = dice.pick("", " ELSE NULL", f" ELSE {third}", f" ELSE {third}")
            whens = " ".join(f"WHEN {test} THEN {e}" for test, e in arms)
            return make(
                kind, f"CASE {whens}{last} END", first, second, third, *(arm[0] for arm in arms)
            )

        def simple() -> Expr:
            subject = self.of([Kind.INT, Kind.TEXT], depth)
            a, b = (self.constant(subject.kind, subject.samples) for _ in range(2))
            sql = f"CASE {subject} WHEN {a} THEN {first} WHEN {b} THEN {second} END"
            tested = make(Kind.BOOL, "", subject)
            return make(kind, sql, first, second, tested)

        return dice.run(
            (3, searched),
            (1, simple),
            (1, lambda: call(kind, "IF", self.condition(depth), first, second)),
            (3, lambda: call(kind, dice.pick("COALESCE", "IFNULL"), first, second)),
            (1, lambda: call(kind, "NULLIF", first, self.constant(kind, first.samples))),
            # StarRocks makes numbers of the DATEs among these.
            (
                Kind.DATE not in (kind, other),
                lambda: call(kind, dice.pick("GREATEST", "LEAST"), first, second),
            ),
        )

    # Numbers

    def _arithmetic(self, kind: Kind, depth: int) -> Expr:
        other = self.dice.choice(NUMBERS[: NUMBERS.index(kind) + 1])
        a, b = self.dice.sample([self.value(kind, depth), self._operand(other, depth)], 2)
        return arithmetic(a, self.dice.pick("+", "-", "*"), b)

    def _number_rules(self, kind: Kind, depth: int) -> list[Rule]:
        def negated() -> Expr:
            e = self.value(kind, depth)
            operand = f"({e})" if e.sql.startswith("-") else e.at(Level.ATOM)
            return make(kind, f"-{operand}", e)

        return [
            (5, lambda: self._arithmetic(kind, depth)),
            (1, lambda: call(kind, "ABS", self.value(kind, depth))),
            (0.7, negated),
        ]

    def _integer_rules(self, depth: int) -> list[Rule]:
        dice, kind = self.dice, Kind.INT

        def divided() -> Expr:
            a, b = self.value(kind, depth), self._operand(kind, depth)
            if dice.chance(0.25):
                return call(kind, "MOD", a, b)
            return infix(kind, a, dice.pick("DIV", "%"), b, Level.PRODUCT)

        def whole() -> Expr:
            e = self._small(NUMBERS, depth)
            if e.kind == Kind.INT and not e.has_decimal:
                e = quotient(e, literal(dice.pick(2, 5, 10, -3)))
            if dice.chance(0.15):
                return make(kind, f"CAST({e} AS {dice.pick('SIGNED', 'BIGINT')})", e)
            rounds = ["ROUND"] * (e.kind == Kind.DOUBLE and not e.has_decimal)
            return call(kind, dice.pick("FLOOR", "FLOOR", "CEIL", "CEILING", *rounds), e)

        def part() -> Expr:
            e, name = self.of(TIMES, depth), dice.choice(list(DATE_PARTS))
            sql = f"{name}({e})"
            if name in ("YEAR", "QUARTER", "MONTH", "DAY", "HOUR") and dice.chance(0.2):
                sql = f"EXTRACT({name} FROM {e})"
            elif name in ("WEEK", "YEARWEEK") and dice.chance(0.6):
                sql = f"{name}({e}, {dice.randrange(8)})"
            return make(kind, sql, e, size=2 * max(DATE_PARTS[name]), samples=DATE_PARTS[name])

        def days() -> Expr:
            end, start = self.of(TIMES, depth), self._operand(dice.choice(TIMES), depth)
            return call(kind, "DATEDIFF", end, start, size=4e6)

        def length() -> Expr:
            if dice.chance(0.3):
                needle = quote(dice.pick("0", "_", "😀", "'"))
                return call(kind, "LOCATE", needle, self.value(Kind.TEXT, depth), size=1000)
            name = dice.pick("CHAR_LENGTH", "CHAR_LENGTH", "CHARACTER_LENGTH", "LENGTH")
            return call(kind, name, self.value(Kind.TEXT, depth), size=1000)

        def counted() -> Expr:
            test = self.condition(depth)
            return make(kind, f"{test.at(Level.ATOM)} + 0", test, level=Level.SUM)

        return [
            *self._number_rules(kind, depth),
            (2, divided),
            (2 * self._has(*NUMBERS), whole),
            (7 * self._has(*TIMES), part),
            (self._has(*TIMES), days),
            (self._has(Kind.TEXT), length),
            (0.3, counted),
        ]

    def _decimal_rules(self, depth: int) -> list[Rule]:
        kind, places = Kind.DECIMAL, self.dice.randint(0, 3)

        def rounded() -> Expr:
            e = self.of([kind, kind, Kind.INT], depth)
            arguments = [places] if places or self.dice.chance(0.5) else []
            return call(kind, "ROUND", e, *arguments, scale=places, size=e.size + 1)

        def cast() -> Expr:
            e = self.of([Kind.INT, kind], depth)
            digits = 38 if e.size > 1e13 else self.dice.pick(18, 27, 38)
            sql = f"CAST({e} AS DECIMAL({digits}, {places}))"
            return make(kind, sql, e, scale=places, size=e.size + 1)

        return [*self._number_rules(kind, depth), (2, rounded), (2, cast)]

    def _double_rules(self, depth: int) -> list[Rule]:
        kind = Kind.DOUBLE

        def cast() -> Expr:
            e = self.of(NUMBERS, depth)
            return make(kind, f"CAST({e} AS DOUBLE)", e)

        def divided() -> Expr:
            e = quotient(self.of([Kind.INT, kind], depth), self._operand(Kind.INT, depth))
            return e if e.fidelity < Fidelity.LOOSE else cast()

        def rounded() -> Expr:
            e = self.value(kind, depth)
            if e.size > SMALL or e.has_decimal:
                return e
            places = self.dice.randint(0, 3)
            return call(kind, "ROUND", e, places, fidelity=Fidelity.ROUNDED, size=e.size + 1)

        return [
            *self._number_rules(kind, depth),
            (2, cast),
            (3, divided),
            (2, rounded),
            (0.7, lambda: call(kind, "SIGN", self.of(NUMBERS, depth), size=1)),
        ]

    # Text

    def _text_rules(self, depth: int) -> list[Rule]:
        dice, kind = self.dice, Kind.TEXT

        def text() -> Expr:
            return self.value(kind, depth)

        def joined() -> Expr:
            parts = [self.of([kind, Kind.INT, Kind.DATE], depth)]
            parts += [self._operand(kind, depth) for _ in range(dice.randint(1, 2))]
            return call(kind, "CONCAT", *dice.sample(parts, len(parts)))

        def padded() -> Expr:
            e = self.of([kind, Kind.INT], depth)
            if dice.chance(0.4):
                return call(kind, "CONCAT_WS", quote(dice.pick("-", "", "😀 ")), e, text())
            return call(kind, "LPAD", e, dice.randint(1, 5), quote(dice.pick("0", "é")))

        def cut() -> Expr:
            bounds = [dice.pick(1, 1, 2, 2, 3, 9, -2), *dice.some([1, 2, 3, 30], 0, 1)]
            return call(kind, dice.pick("SUBSTRING", "SUBSTR"), text(), *bounds)

        def replaced() -> Expr:
            old, new = (quote(dice.pick("e", "b", " ", "", "😀", "'", "%")) for _ in range(2))
            return call(kind, "REPLACE", text(), old, new)

        def cast() -> Expr:
            e = self.of([Kind.INT, Kind.DATE], depth)
            sql = f"CAST({e} AS {dice.pick('CHAR', 'VARCHAR', 'STRING')})"
            return make(kind, sql, e, samples=[str(value) for value in e.samples])

        def formatted() -> Expr:
            e, pattern = self.of(TIMES, depth), dice.choice(FORMATS)
            samples = [day.strftime(pattern.replace("%i", "%M")) for day in EDGE_DAYS[::3]]
            return call(
                kind, "DATE_FORMAT", e, quote(pattern), samples=samples * ("%s" not in pattern)
            )

        def named() -> Expr:
            name = dice.pick("MONTHNAME", "DAYNAME")
            return call(kind, name, self.of(TIMES, depth), samples=["Monday", "February"])

        texts, times = self._has(kind), self._has(*TIMES)
        return [
            (2, joined),
            (2 * texts, cut),
            (texts, lambda: call(kind, dice.pick("LEFT", "RIGHT"), text(), dice.randint(1, 4))),
            (0.7, padded),
            (texts, replaced),
            (texts, lambda: call(kind, dice.pick("TRIM", "LTRIM", "RTRIM"), text())),
            (0.2 * texts, lambda: call(kind, "REVERSE", text())),
            (self._has(Kind.INT, Kind.DATE), cast),
            (3 * times, formatted),
            (0.7 * times, named),
        ]

    # Dates

    def _grain(self, kind: Kind, depth: int) -> Expr:
        e = self.of(TIMES, min(depth, self.dice.pick(0, 0, 1)))
        return make(kind, self.dice.choice(GRAINS[kind]).format(e), e)

    def _truncated(self, kind: Kind, depth: int) -> Expr:
        unit = self.dice.choice(CALENDAR_UNITS + CLOCK_UNITS * (kind == Kind.DATETIME))
        return call(kind, "DATE_TRUNC", quote(unit.lower()), self.value(kind, depth))

    def _date_rules(self, depth: int) -> list[Rule]:
        kind = Kind.DATE

        def day() -> Expr:
            e = self.value(Kind.DATETIME, depth or 1)
            form = self.dice.pick("DATE({})", "TO_DATE({})", "CAST({} AS DATE)")
            return make(kind, form.format(e), e)

        return [
            (6, lambda: self._grain(kind, depth)),
            (3 * self._has(kind), lambda: self._truncated(kind, depth)),
            (2, day),
            (1, lambda: call(kind, "LAST_DAY", self.of(TIMES, depth))),
        ]

    def _datetime_rules(self, depth: int) -> list[Rule]:
        dice, kind = self.dice, Kind.DATETIME

        def shifted() -> Expr:
            e, unit = self.of(TIMES, depth), dice.choice(CALENDAR_UNITS * 9 + CLOCK_UNITS)
            if e.kind == kind and dice.chance(0.7):
                e = call(Kind.DATE, "DATE", e)
            n = self.value(Kind.INT, depth) if dice.chance(0.2) else None
            n = n if n and n.size <= 130 else literal(dice.pick(1, 1, 2, 11, 24, -1, -13, 0))
            interval = f"INTERVAL {n.at(Level.ATOM)} {unit}"
            forms = [f"({e} {dice.pick('+', '-')} {interval})", f"TIMESTAMPADD({unit}, {n}, {e})"]
            forms += [f"{dice.pick('DATE_ADD', 'DATE_SUB', 'ADDDATE', 'SUBDATE')}({e}, {interval})"]
            if unit != "QUARTER":
                forms.append(f"{unit}S_{dice.pick('ADD', 'SUB')}({e}, {n})")
            if unit == "DAY":
                forms.append(f"{dice.pick('DATE_ADD', 'SUBDATE')}({e}, {n})")
            return make(kind, dice.choice(forms), e, n)

        def widened() -> Expr:
            e = self.of(TIMES, depth)
            return make(kind, dice.pick("TIMESTAMP({})", "CAST({} AS DATETIME)").format(e), e)

        return [
            (4, lambda: self._grain(kind, depth)),
            (3 * self._has(kind), lambda: self._truncated(kind, depth)),
            (6, shifted),
            (1, widened),
        ]

    # Conditions

    def condition(self, depth: int) -> Expr:
        dice, kind = self.dice, Kind.BOOL
        if depth <= 0 or dice.chance(0.55):
            return self._test(max(depth, 0))
        a = self.condition(depth - 1)
        if dice.chance(0.2):
            return make(kind, f"NOT {a.at(Level.COMPARISON)}", a, level=Level.NOT)
        word, level = dice.pick(("AND", Level.AND), ("OR", Level.OR), ("OR", Level.OR))
        return infix(kind, a, word, self.condition(depth - 1), level)

    def _comparable(self, e: Expr) -> Expr:
        """A constant to compare with `e`, not always of its kind."""
        dice = self.dice
        if e.kind in NUMBERS and (e.kind == Kind.DOUBLE or dice.chance(0.15)):
            other = self.constant(dice.pick(Kind.INT, Kind.DECIMAL))
            if not e.samples or dice.chance(0.4):
                return other
            return literal(
                Decimal(str(dice.choice(e.samples))) + Decimal(dice.pick("0", "0", "0.5"))
            )
        if e.kind in TIMES and dice.chance(0.15):
            other = self.constant(dice.choice(TIMES))
            return other.named(f"'{other.samples[0]}'") if dice.chance(0.3) else other
        other = self.constant(e.kind, e.samples)
        if e.kind in TIMES and dice.chance(0.4):
            return other.named(f"'{other.samples[0]}'")
        return other

    def _test(self, depth: int) -> Expr:
        dice, kind = self.dice, Kind.BOOL
        e = self.any(depth)
        left, maybe_not = e.at(Level.SUM), dice.pick("", "", "NOT ")

        def test(sql: str, *parts: Expr) -> Expr:
            return make(kind, sql, e, *parts, level=Level.COMPARISON)

        def with_constant() -> Expr:
            a, b = e, self._comparable(e)
            a, b = (b, a) if dice.chance(0.15) else (a, b)
            return infix(kind, a, dice.choice(COMPARISONS), b, Level.COMPARISON)

        def with_other() -> Expr:
            family = next((kinds for kinds in (NUMBERS, TIMES) if e.kind in kinds), [e.kind])
            other = self.of(family, depth)
            if other.columns == e.columns and dice.chance(0.9):
                return with_constant()
            return infix(kind, e, dice.choice(COMPARISONS), other, Level.COMPARISON)

        def among() -> Expr:
            values = [self._comparable(e) for _ in range(dice.pick(1, 2, 2, 3, 3, 5, 5, 22))]
            listed = ", ".join([*map(str, values), *["NULL"] * dice.chance(0.08)])
            return test(f"{left} {maybe_not}IN ({listed})", *values)

        def between() -> Expr:
            ends = [self._comparable(e), self._comparable(e)]
            if e.kind != Kind.BOOL and dice.chance(0.99):
                ends.sort(
                    key=lambda end: str(end.samples[0]) if e.kind in TIMES else end.samples[0]
                )
            return test(f"{left} {maybe_not}BETWEEN {ends[0]} AND {ends[1]}", *ends)

        def like() -> Expr:
            word = dice.choice(e.samples or WORDS).replace("\\", "")
            pattern = dice.pick(f"{word[:1]}%", f"%{word[-1:]}", f"_{word[1:]}", word, "%e%", "_")
            sql = quote(pattern) if dice.chance(0.85) else dice.pick(r"'%\%'", r"'a\_%'", "'%!'")
            subject = dice.pick(left, left, left, f"LOWER({e})", f"UPPER({e})")
            return test(f"{subject} {maybe_not}LIKE {sql}")

        return dice.run(
            (6, with_constant),
            (1.5, with_other),
            (2, among),
            (1.5, between),
            (3 * (e.kind == Kind.TEXT), like),
            (1.5, lambda: test(f"{left} IS {dice.pick('', 'NOT ', 'NOT ')}NULL")),
            (0.2, lambda: call(kind, "ISNULL", e)),
        )


def arithmetic(a: Expr, operator: str, b: Expr) -> Expr:
    kind = max(a.kind, b.kind, key=NUMBERS.index)
    if operator == "*":
        known = {"size": max(a.size, 1) * max(b.size, 1), "scale": a.scale + b.scale}
        return infix(kind, a, operator, b, Level.PRODUCT, **known)
    return infix(kind, a, operator, b, Level.SUM, size=a.size + b.size)


def quotient(a: Expr, b: Expr) -> Expr:
    is_double = Kind.DOUBLE in (a.kind, b.kind) or not (a.has_decimal or b.has_decimal)
    kind, fidelity = (
        (Kind.DOUBLE, Fidelity.ROUNDED) if is_double else (Kind.DECIMAL, Fidelity.LOOSE)
    )
    size = a.size * 10**b.scale
    # The StarRocks stand-in tells a quotient's type from its operands, and finds no bare CASE.
    a, b = (e.named(f"({e})") if "CASE" in e.sql else e for e in (a, b))
    return infix(kind, a, "/", b, Level.PRODUCT, fidelity=fidelity, size=size, samples=())
