"""The casts and rewrites of StarRocks' optimiser that change what an expression means.

They follow ImplicitCastRule, ReduceCastRule, SimplifiedPredicateRule and ArithmeticCommutativeRule.
Each step gives StarRocks SQL in parentheses, whose translation takes the next step.
"""

from itertools import groupby

from engines.starrocks.columns import COMPARISONS
from engines.starrocks.lexer import Node, Nodes, keys, split
from engines.starrocks.operands import (
    TEMPORAL,
    Columns,
    Shift,
    as_shift,
    bare,
    build,
    cast_parts,
    family_of,
    is_constant,
    is_string_literal,
    last_operation,
)
from engines.starrocks.wire import SqlError

MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
INVERSES = {"+": "-", "-": "+", "/": "*"}
# No operand of a comparison goes on past these.
BOUNDARIES = COMPARISONS | {",", "||", "&&", "!", "AND", "OR", "XOR", "NOT", "IS", "IN", "BETWEEN"}
BOUNDARIES |= {"LIKE", "RLIKE", "REGEXP", "WHEN", "THEN", "ELSE", "DISTINCT", "BY", "ASC", "DESC"}
BOUNDARIES |= {"NULLS", "AS", "ON", "INNER", "CROSS", "FULL"}
MOVED_UNITS = {"YEAR", "MONTH", "DAY"}
MERGED_UNITS = {"YEAR", "QUARTER", "MONTH"}


def _reach(nodes: Nodes, at: int, step: int) -> int:
    """The position of the first node past the operand that lies beside nodes[at]."""
    opens, closes = ("CASE", "END") if step > 0 else ("END", "CASE")
    depth = 0
    while 0 <= (at := at + step) < len(nodes):
        key = nodes[at].key
        called = any(node.kind == "group" for node in nodes[at + 1 : at + 2])
        joins = key in ("LEFT", "RIGHT") and not called
        if not depth and (key in BOUNDARIES or key == closes or joins):
            break
        depth += (key == opens) - (key == closes)
    return at


def _merged(nodes: Nodes) -> Nodes:
    """A month added twice is two months added once, and so are quarters and years."""
    outer = as_shift(nodes)
    if not outer or is_constant(nodes):
        return nodes
    base = _merged(outer.base)
    inner = as_shift(base)
    if (
        inner
        and inner.unit == outer.unit
        and inner.unit in MERGED_UNITS
        and is_constant(inner.amount)
        and is_constant(outer.amount)
    ):
        return Shift(inner.base, inner.unit, build("_0 + _1", inner.amount, outer.amount)).nodes
    return nodes if base is outer.base else Shift(base, outer.unit, outer.amount).nodes


def _moved_shift(left: Nodes, operator: str, constant: Nodes) -> list[Node] | None:
    shift = as_shift(left)
    if not shift or shift.unit not in MOVED_UNITS or not is_constant(shift.amount):
        return None
    return build(f"_0 {operator} {shift.unit}S_SUB(_1, _2)", shift.base, constant, shift.amount)


def _without_date_cast(value: Nodes, operator: str, constant: Nodes) -> list[Node] | None:
    """Compares a DATETIME with the midnights around the constant, in place of its date."""
    after = "DAYS_ADD(DATE(_1), 1)"
    first = f"IF(TIMESTAMP(_1) > DATE(_1), {after}, TIMESTAMP(DATE(_1)))"
    forms = {">=": f"_0 >= {first}", ">": f"_0 >= {after}", "<": f"_0 < {first}"}
    forms |= {"<=": f"_0 < {after}", "=": f"_0 >= {first} AND _0 < {after}"}
    return build(forms[operator], value, constant) if operator in forms else None


def _moved_arithmetic(left: Nodes, operator: str, constant: Nodes) -> list[Node] | None:
    """Moves a constant of DOUBLE arithmetic to the other side, where it is rounded otherwise."""
    operation = last_operation(left)
    if not operation:
        return None
    first, sign, second = operation
    bound, other = "CAST(_1 AS DOUBLE)", "CAST(_2 AS DOUBLE)"
    if is_constant(first) and sign in ("+", "-"):
        moved = f"_0 {operator} {bound} - {other}"
        form = moved if sign == "+" else f"{other} - {bound} {operator} _0"
        return build(form, second, constant, first)
    if not is_constant(second) or sign not in INVERSES:
        return None
    form = f"_0 {operator} {bound} {INVERSES[sign]} {other}"
    if sign == "/" and operator in MIRRORED:
        form = f"IF(_2 < 0, {bound} * {other} {operator} _0, {form})"
    return build(form, first, constant, second)


def _comparison(left: Nodes, operator: str, right: Nodes, columns: Columns) -> list[Node] | None:
    if is_constant(left) == is_constant(right):
        return None
    if is_constant(left):
        left, operator, right = right, MIRRORED.get(operator, operator), left
    left = bare(left)
    family = family_of(left, columns)
    if family == "DOUBLE":
        return _moved_arithmetic(left, operator, right)
    if family == "DATE" and is_string_literal(right):
        return build(f"_0 {operator} DATE(_1)", left, right)
    if family_of(right, columns) not in ("STRING", *TEMPORAL):
        return None
    if family == "DATE" and (cast := cast_parts(left)) and as_shift(cast[0]):
        return _without_date_cast(cast[0], operator, right)
    return _moved_shift(left, operator, right)


def _membership(
    left: Nodes, negation: str, word: str, values: list[Nodes], columns: Columns
) -> list[Node] | None:
    """BETWEEN and IN. Dates and strings all take the type of the first, constant or not."""
    first, *others = [family_of(part, columns) for part in [left, *values]]
    cut = {"DATE": ("STRING", "DATETIME"), "STRING": TEMPORAL}.get(first or "", ())
    target = "DATE" if first == "DATE" else "CHAR"
    if any(family in cut for family in others):
        slots = [
            f"CAST(_{at} AS {target})" if family in cut else f"_{at}"
            for at, family in enumerate(others, 1)
        ]
        listed = " AND ".join(slots) if word == "BETWEEN" else f"({', '.join(slots)})"
        return build(f"_0 {negation} {word} {listed}", left, *values)
    if word == "IN":
        operator = "!=" if negation else "="
        return _comparison(left, operator, values[0], columns) if len(values) == 1 else None
    if not any(_comparison(left, ">=", value, columns) for value in values):
        return None
    return build("_0 < _1 OR _0 > _2" if negation else "_0 >= _1 AND _0 <= _2", left, *values)


def _predicate(nodes: Nodes, at: int, columns: Columns) -> tuple[int, int, list[Node] | None]:
    """Where the predicate around the operator at nodes[at] starts and ends, and its new form."""
    word = nodes[at].key
    negation = "NOT" if keys(nodes[at - 1 : at]) == ["NOT"] else ""
    start, end = _reach(nodes, at - bool(negation), -1) + 1, _reach(nodes, at, 1)
    left, right = nodes[start : at - bool(negation)], nodes[at + 1 : end]
    if not left or not right:
        return start, end, None
    if word in COMPARISONS:
        return start, end, _comparison(left, word, right, columns)
    values: list[Nodes] = [*split(right[0].children)]
    if word == "BETWEEN":
        middle, end = end, _reach(nodes, end, 1)
        values = [right, nodes[middle + 1 : end]]
    elif "SELECT" in keys(right[0].children):
        return start, end, None
    return start, end, _membership(left, negation, word, values, columns) if all(values) else None


def _simple_case(nodes: list[Node], at: int, columns: Columns) -> None:
    """`CASE d WHEN 'text'` compares text."""
    when = _reach(nodes, at, 1)
    value, first = nodes[at + 1 : when], nodes[when + 1 : _reach(nodes, when, 1)]
    if family_of(value, columns) in TEMPORAL and family_of(first, columns) == "STRING":
        nodes[at + 1 : when] = build("CAST(_0 AS CHAR)", value)


def _check_like(nodes: Nodes, at: int, columns: Columns) -> None:
    end = at - (keys(nodes[at - 1 : at]) == ["NOT"])
    if family_of(nodes[_reach(nodes, end, -1) + 1 : end], columns) not in ("STRING", None):
        raise SqlError(
            "Getting analyzing error. Detail message: left operand of LIKE must be of type STRING."
        )


def rewrite(written: Nodes, columns: Columns) -> list[Node]:
    """One step for each operand and predicate that is not inside parentheses."""
    nodes: list[Node] = []
    for _, run in groupby(
        written, lambda node: node.key in BOUNDARIES or node.key in ("CASE", "END")
    ):
        nodes += _merged(list(run))
    at = 0
    while at < len(nodes):
        if nodes[at].key == "CASE":
            _simple_case(nodes, at, columns)
        elif nodes[at].key == "LIKE":
            _check_like(nodes, at, columns)
        elif nodes[at].key in COMPARISONS or nodes[at].key in ("BETWEEN", "IN"):
            start, end, form = _predicate(nodes, at, columns)
            if form:
                nodes[start:end], at = [Node("group", "", form)], start
        at += 1
    return nodes
