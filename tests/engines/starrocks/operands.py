"""The shape and the type of an operand, as far as its text and its columns' types show them."""

from collections.abc import Mapping
from dataclasses import dataclass

from engines.starrocks import lexer
from engines.starrocks.columns import evident_type
from engines.starrocks.functions import CASTS, DATE_SHIFTS, UNITS
from engines.starrocks.lexer import Node, Nodes, is_call, is_column, keys, source, split

# A family is DATE, DATETIME, STRING, INT, DECIMAL or DOUBLE, and None where it is not known.
Family = str | None
# By the name of a column in lower case, or by the text of a scalar subquery.
Columns = Mapping[str, Family]


def _by_word(table: dict[str, str]) -> dict[str, str]:
    return {word: family for family, words in table.items() for word in words.split()}


TYPE_FAMILIES = _by_word(
    {
        "DATE": "DATE",
        "DATETIME": "DATETIME TIMESTAMP",
        "STRING": "CHAR VARCHAR STRING TEXT",
        "INT": "BOOLEAN TINYINT SMALLINT INT INTEGER BIGINT LARGEINT SIGNED UNSIGNED",
        "DECIMAL": "DECIMAL DECIMAL32 DECIMAL64 DECIMAL128 NUMERIC NUMBER",
        "DOUBLE": "FLOAT DOUBLE",
    }
)
RESULT_FAMILIES = _by_word(
    {
        "DATE": "DATE TO_DATE STR2DATE LAST_DAY CURDATE CURRENT_DATE MAKEDATE",
        "DATETIME": "NOW CURRENT_TIMESTAMP LOCALTIME LOCALTIMESTAMP TIMESTAMP ADD_MONTHS "
        "STR_TO_DATE",
        "STRING": "CONCAT SUBSTR SUBSTRING LEFT RIGHT TRIM UPPER LOWER REPLACE DATE_FORMAT "
        "FROM_UNIXTIME",
        "INT": "COUNT NDV APPROX_COUNT_DISTINCT FLOOR CEIL CEILING LENGTH CHAR_LENGTH DATEDIFF "
        "TIMESTAMPDIFF TO_DAYS DAYOFMONTH DAYOFWEEK DAYOFWEEK_ISO DAYOFYEAR WEEK_ISO WEEKOFYEAR "
        "YEARWEEK ISNULL RANK DENSE_RANK ROW_NUMBER " + " ".join(UNITS),
        "DOUBLE": "SIGN SQRT POW POWER EXP LN",
    }
)
# Functions whose result is as wide as the widest argument, from this position on.
WIDEST_FROM = dict.fromkeys(["MIN", "MAX", "SUM", "ANY_VALUE", "ABS", "COALESCE", "IFNULL"], 0)
WIDEST_FROM |= {"NULLIF": 0, "MOD": 0, "IF": 1, "DATE_TRUNC": 1}
WIDTHS = ["DATE", "DATETIME", "INT", "DECIMAL", "DOUBLE", "STRING"]
TEMPORAL = {"DATE", "DATETIME"}
CLOCKS = {"CURRENT_DATE", "CURRENT_TIMESTAMP", "LOCALTIME", "LOCALTIMESTAMP"}
CONSTANT_WORDS = {"INTERVAL", "AS", "NULL", "TRUE", "FALSE", *CLOCKS}
NEED_ROWS = {"SELECT", "COUNT", "SUM", "MIN", "MAX", "AVG", "NDV", "RAND", "OVER"}


def build(template: str, *parts: Nodes) -> list[Node]:
    """The nodes of `template`, in which `_0`, `_1` and so on stand for the parts."""

    def filled(nodes: Nodes) -> list[Node]:
        out = []
        for node in nodes:
            if node.key.startswith("_"):
                part = parts[int(node.key[1:])]
                out.append(part[0] if len(part) == 1 else Node("group", "", list(part)))
            else:
                out.append(Node(node.kind, node.text, filled(node.children)))
        return out

    return filled(lexer.parse(template)[0].nodes)


def bare(nodes: Nodes) -> Nodes:
    """Without the parentheses around it."""
    while len(nodes) == 1 and nodes[0].children and "SELECT" not in keys(nodes[0].children):
        nodes = nodes[0].children
    return nodes


def is_string_literal(nodes: Nodes) -> bool:
    nodes = bare(nodes)
    return len(nodes) == 1 and nodes[0].text[:1] in ("'", '"')


def _is_keyword(nodes: Nodes, at: int) -> bool:
    """Units and types are not reserved, and name a column anywhere but in their own places."""
    key, after = nodes[at].key, nodes[at + 1 : at + 2]
    if key in UNITS:
        return "INTERVAL" in keys(nodes[:at]) or (not at and keys(after) == [","])
    if key in CASTS:
        return keys(nodes[at - 1 : at]) == ["AS"] or any(node.kind == "string" for node in after)
    return key in CONSTANT_WORDS


def is_constant(nodes: Nodes) -> bool:
    for at, node in enumerate(nodes):
        called = node.kind == "word" and any(n.kind == "group" for n in nodes[at + 1 : at + 2])
        if node.key in NEED_ROWS or (node.is_name and not called and not _is_keyword(nodes, at)):
            return False
    return all(is_constant(node.children) for node in nodes)


def last_operation(nodes: Nodes) -> tuple[Nodes, str, Nodes] | None:
    """The arithmetic operator that is applied last, between its operands."""
    for operators in ({"+", "-"}, {"*", "/", "%", "DIV", "MOD"}):
        depth = 0
        for at in range(len(nodes) - 1, 0, -1):
            depth += (nodes[at].key == "END") - (nodes[at].key == "CASE")
            unary = nodes[at - 1].kind == "symbol" or nodes[at - 1].key == "INTERVAL"
            if not depth and nodes[at].key in operators and not unary:
                return nodes[:at], nodes[at].key, nodes[at + 1 :]
    return None


def cast_parts(nodes: Nodes) -> tuple[Nodes, str] | None:
    if is_call(nodes) and nodes[0].key == "CAST" and "AS" in keys(nodes[1].children[1:-1]):
        parts = split(nodes[1].children, "AS")
        return parts[0], parts[-1][0].key
    return None


@dataclass
class Shift:
    """A number of units that is added to a date."""

    base: Nodes
    unit: str
    amount: Nodes

    @property
    def nodes(self) -> list[Node]:
        return build(f"{self.unit}S_ADD(_0, _1)", self.base, self.amount)


def as_shift(nodes: Nodes) -> Shift | None:
    nodes = bare(nodes)
    name = nodes[0].key if is_call(nodes) else ""
    arguments = split(nodes[1].children) if name else []
    unit, _, direction = name.partition("S_")
    base: Nodes
    step: Nodes
    if name == "TIMESTAMPADD" and len(arguments) == 3:
        return Shift(arguments[2], arguments[0][0].key, arguments[1])
    if unit in UNITS and direction in ("ADD", "SUB") and len(arguments) == 2:
        base, sign = arguments[0], "+" if direction == "ADD" else "-"
        step = build(f"INTERVAL _0 {unit}", arguments[1])
    elif name in DATE_SHIFTS and len(arguments) == 2:
        base, sign, step = arguments[0], DATE_SHIFTS[name], arguments[1]
        step = step if keys(step[:1]) == ["INTERVAL"] else build("INTERVAL _0 DAY", step)
    elif operation := last_operation(nodes):
        base, sign, step = operation
    else:
        return None
    if sign not in "+-" or keys(step[:1]) != ["INTERVAL"] or step[-1].key not in UNITS:
        return None
    return Shift(base, step[-1].key, step[1:-1] if sign == "+" else build("- _0", step[1:-1]))


def _widest(families: list[Family]) -> Family:
    known = [family for family in families if family]
    return max(known, key=WIDTHS.index) if known and known == families else None


def _literal_family(text: str) -> Family:
    if text[0] in "'\"":
        return "STRING"
    if text[0].isalpha():  # a bound DATE or TIMESTAMP
        return TYPE_FAMILIES.get(text.split()[0])
    return "INT" if text.lstrip("-").isdigit() else "DECIMAL"


def _values(parts: list[list[Node]], columns: Columns) -> list[Family]:
    return [family_of(part, columns) for part in parts if keys(part) != ["NULL"]]


def _case_family(nodes: Nodes, columns: Columns) -> Family:
    results: list[list[Node]] = []
    depth, inside = 0, False
    for node in nodes[1:-1]:
        depth += (node.key == "CASE") - (node.key == "END")
        if not depth and node.key in ("WHEN", "THEN", "ELSE"):
            inside = node.key != "WHEN"
            results += [[]] if inside else []
        elif inside:
            results[-1].append(node)
    return _widest(_values(results, columns))


def _call_family(name: str, inner: Nodes, columns: Columns) -> Family:
    arguments = split(inner[1:] if keys(inner[:1]) == ["DISTINCT"] else inner)
    if name in WIDEST_FROM:
        family = _widest(_values(arguments[WIDEST_FROM[name] :], columns))
        return "DATETIME" if (name, family) == ("DATE_TRUNC", "STRING") else family
    if name in ("LAG", "LEAD") and arguments:
        return family_of(arguments[0], columns)
    if name in ("GREATEST", "LEAST"):
        families = _values(arguments, columns)
        return "INT" if "DATE" in families and set(families) <= TEMPORAL else _widest(families)
    if name in ("AVG", "ROUND") and arguments:
        family = family_of(arguments[0], columns)
        if name == "ROUND" and family == "DOUBLE" and len(arguments) == 1:
            return "INT"
        return {"AVG": "DOUBLE", "ROUND": "DECIMAL"}[name] if family == "INT" else family
    return RESULT_FAMILIES.get(name)


def family_of(nodes: Nodes, columns: Columns) -> Family:
    nodes = bare(nodes)
    if not nodes:
        return None
    if len(nodes) == 1 and nodes[0].kind in ("string", "number", "bound"):
        return _literal_family(nodes[0].text)
    if len(nodes) == 2 and nodes[1].kind == "string":
        return TYPE_FAMILIES.get(nodes[0].key)
    if len(nodes) == 1 and nodes[0].children:
        return columns.get(source(nodes[0].children))
    if evident_type(nodes) == "BOOLEAN":
        return "INT"
    if keys(nodes[2:3]) == ["OVER"] and len(nodes) == 4:
        nodes = nodes[:2]
    if is_column(nodes):
        clock = nodes[0].key in CLOCKS
        return RESULT_FAMILIES[nodes[0].key] if clock else columns.get(nodes[-1].value.lower())
    if as_shift(nodes):
        return "DATETIME"
    if cast := cast_parts(nodes):
        return TYPE_FAMILIES.get(cast[1])
    if is_call(nodes):
        return _call_family(nodes[0].key, nodes[1].children, columns)
    if operation := last_operation(nodes):
        left, operator, right = operation
        family = _widest([family_of(left, columns), family_of(right, columns)])
        if operator == "DIV":
            return "INT"
        return "DOUBLE" if family == "STRING" or (operator, family) == ("/", "INT") else family
    if nodes[0].key in ("+", "-"):
        return family_of(nodes[1:], columns)
    return _case_family(nodes, columns) if nodes[0].key == "CASE" else None
