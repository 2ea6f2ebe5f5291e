"""Rewrites a StarRocks statement as one that means the same to MariaDB."""

import re
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise
from typing import Protocol

from engines.starrocks import functions, optimizer
from engines.starrocks.backend import quoted
from engines.starrocks.columns import Output, default_name, evident_type
from engines.starrocks.lexer import (
    Node,
    Nodes,
    dotted,
    is_call,
    is_column,
    keys,
    source,
    split,
    walk,
)
from engines.starrocks.operands import TEMPORAL, Family, build, family_of
from engines.starrocks.wire import SqlError, syntax_error

SET_OPERATORS = {"UNION", "EXCEPT", "INTERSECT", "MINUS"}
CLAUSES = {"SELECT", "FROM", "WHERE", "GROUP", "HAVING", "ORDER", "LIMIT"} | SET_OPERATORS
JOIN_WORDS = {"JOIN", "INNER", "LEFT", "RIGHT", "FULL", "CROSS", "ON", "USING"}
# An operand follows these words, so what follows is no alias.
OPERATOR_WORDS = {"AND", "OR", "XOR", "NOT", "IS", "IN", "LIKE", "RLIKE", "REGEXP", "BETWEEN"}
OPERATOR_WORDS |= {"DIV", "MOD", "CASE", "WHEN", "THEN", "ELSE", "INTERVAL", "DISTINCT", "OVER"}
ARITHMETIC = {"+", "-", "*", "/", "%", "DIV", "MOD", "."}
VALUE_WORDS = {"END", "NULL", "TRUE", "FALSE"}
AGGREGATES = {"SUM", "COUNT", "MIN", "MAX", "AVG", "NDV", "APPROX_COUNT_DISTINCT"}
NULL_MARKERS = {name: name for name in ("LEAD", "LAG", "FIRST_VALUE", "LAST_VALUE")}
NULL_MARKERS |= dict.fromkeys(["SUM", "MIN", "MAX", "AVG"], "MAX")
INFORMATION = re.compile(r"(?i)\b(?:(?:CURRENT_)?USER|CURRENT_ROLE|DATABASE|SCHEMA|CATALOG) \(\)")
MAX_LIST_ITEMS = 10_000
MYSQL_ONLY = {("WITH", "ROLLUP"), ("FOR", "UPDATE"), ("LOCK", "IN"), ("SOUNDS", "LIKE")}


class Scope(Protocol):
    """What a translation needs to know about the connection."""

    def constant(self, name: str) -> str | None:
        """The literal for a variable, or for a function such as "CATALOG()"."""

    def has_catalog(self, name: str) -> bool: ...

    def locate(self, parts: list[str]) -> tuple[str, str]:
        """MariaDB's database and table for `[[catalog.]database.]table`."""

    def substitute(self, database: str, table: str) -> str | None:
        """The query to read in place of a table, if there is one."""


@dataclass
class Item:
    nodes: Nodes
    alias: str | None


def _item(nodes: Nodes) -> Item:
    if not nodes:
        raise syntax_error(",")
    if len(nodes) < 2 or nodes[-1].kind not in ("word", "quoted", "string"):
        return Item(nodes, None)
    before, last = nodes[-2:]
    if before.key == "AS":
        return Item(nodes[:-2], last.value)
    is_operand = before.kind == "symbol" or before.key in OPERATOR_WORDS or last.key in VALUE_WORDS
    is_typed_literal = before.key in ("DATE", "DATETIME", "TIMESTAMP") and last.kind == "string"
    intervals = keys(nodes).count("INTERVAL")
    is_unit = last.key in functions.UNITS and intervals > sum(
        node.key in functions.UNITS and after.kind != "group" for node, after in pairwise(nodes)
    )
    if is_operand or is_typed_literal or is_unit:
        return Item(nodes, None)
    return Item(nodes[:-1], last.value)


def _output_families(items: list[Item], columns: ChainMap[str, Family]) -> dict[str, Family]:
    """The named columns of a select list."""
    found = dict(columns.maps[0]) if any(item.nodes[-1].key == "*" for item in items) else {}
    for item in items:
        if item.alias or is_column(item.nodes):
            found[(item.alias or item.nodes[-1].value).lower()] = family_of(item.nodes, columns)
    return found


def _information_shape(nodes: Nodes) -> str:
    """StarRocks takes all of these functions for one, and so too the items that differ only in
    which they call. Each of those gets the last one's value. Empty for any other item."""
    shape, count = INFORMATION.subn("?", source(nodes))
    return shape if count else ""


def _is_values(node: Node) -> bool:
    return keys(node.children[:1]) == ["VALUES"]


def _stands_at(expression: Nodes, nodes: Nodes, at: int) -> bool:
    """Whether the expression begins at nodes[at], with no operator beside it that takes a part."""

    def spelling(part: Nodes) -> list[tuple[str, int]]:
        return [(n.value.lower() if n.is_name else n.text, len(n.children)) for n in walk(part)]

    end = at + len(expression)
    beside = set(keys([*nodes[at - 1 : at], *nodes[end : end + 1]]))
    found = keys(expression)
    is_case = found[0] == "CASE" and found[-1] == "END" and found.count("CASE") == 1
    is_whole = is_call(expression) or is_case or len(expression) == 1 or not beside & ARITHMETIC
    return is_whole and spelling(expression) == spelling(nodes[at:end])


def _selected(key: Nodes, items: list[Item]) -> Item | None:
    """The select item that an ordinal or an alias names."""
    if len(key) != 1:
        return None
    if key[0].kind == "number" and key[0].text.isdigit():
        return items[int(key[0].text) - 1] if 0 < int(key[0].text) <= len(items) else None
    name = key[0].value.lower() if key[0].is_name else None
    return next((item for item in items if item.alias and item.alias.lower() == name), None)


def _by_namesake(sort_key: Nodes, items: list[Item], grouping: Nodes) -> Nodes:
    """StarRocks sorts `SELECT b AS a ... ORDER BY a` by the column a, if that is selected or
    grouped too. MariaDB does so inside an expression."""
    name, rest = sort_key[:1], sort_key[1:]
    item = _selected(name, items) if name[0].is_name else None
    if not item or not is_column(item.nodes) or keys(rest[:1]) not in ([], ["ASC"], ["DESC"]):
        return sort_key
    read = [*(other.nodes for other in items), *split(grouping)]
    names = {nodes[-1].value.lower() for nodes in read if is_column(nodes)}
    if name[0].value.lower() not in names - {item.nodes[-1].value.lower()}:
        return sort_key
    return [*build("COALESCE(_0)", name), *rest]


def _by_ordinal(sort_key: Nodes, items: list[Item]) -> Nodes:
    """MariaDB 10.11 can lose rows of a SELECT DISTINCT that is sorted by a repeated expression."""
    for number, item in enumerate(items, 1):
        rest = sort_key[len(item.nodes) :]
        ends = keys(rest[:1]) in ([], ["ASC"], ["DESC"], ["NULLS"])
        if (
            ends
            and not is_column(item.nodes)
            and len(item.nodes) > 1
            and _stands_at(item.nodes, sort_key, 0)
        ):
            return [Node("number", str(number)), *rest]
    return sort_key


def _null_marks(nodes: Nodes) -> Nodes | None:
    """For a window function, one that is NULL where it is, and 1 elsewhere. In a join with a
    distinct aggregate, MariaDB 10.11 computes `f() OVER () IS NULL` before the window."""
    if keys(nodes[2:3]) != ["OVER"] or len(nodes) != 4 or nodes[0].key not in NULL_MARKERS:
        return None
    value, *rest = split(nodes[1].children)
    arguments = ", ".join(["IF(_0 IS NULL, NULL, 1)", *map(source, rest)])
    return [*build(f"{NULL_MARKERS[nodes[0].key]}({arguments})", value), *nodes[2:]]


def _aggregate_groups(nodes: Nodes, groups: list[Nodes]) -> list[Node]:
    """Wraps grouped expressions in MIN(), as MariaDB's HAVING cannot see their columns."""
    out: list[Node] = []
    at = 0
    while at < len(nodes):
        group = next((g for g in groups if _stands_at(g, nodes, at)), None)
        node = nodes[at]
        if group:
            out += [Node("word", "MIN"), Node("group", "", list(group))]
        elif node.children and not (at and nodes[at - 1].key in AGGREGATES):
            nested = "SELECT" in keys(node.children)
            out.append(
                node if nested else Node("group", "", _aggregate_groups(node.children, groups))
            )
        else:
            out.append(node)
        at += len(group) if group else 1
    return out


class Translation:
    """`sql` is the text for MariaDB, and `outputs` describes the outermost select list.

    `stored` has the name and family of each table column in reach. An operand with no DECIMAL
    column, literal or cast is taken for an integer, whose quotient and average are DOUBLE.
    """

    def __init__(
        self,
        nodes: Nodes,
        scope: Scope,
        stored: set[tuple[str, Family]],
        variables: Mapping[str, object],
    ) -> None:
        self._scope = scope
        self._decimals = {name for name, family in stored if family == "DECIMAL"}
        self._stored: dict[str, Family] = {}
        for name, family in stored:  # a name with two families has none
            self._stored[name] = None if name in self._stored else family
        # The first map has the columns of the derived tables that the SELECT at hand reads.
        self._families: ChainMap[str, Family] = ChainMap({}, self._stored)
        self._nulls_last = "SORT_NULLS_LAST" in str(variables["sql_mode"])
        self._outputs: list[Output] | None = None
        # Which columns are integers in every branch. MariaDB makes a decimal of their sum.
        self._whole: list[bool] = []
        self._starred: dict[str, Family] = {}  # what a `*` of the outermost SELECT stands for
        # Columns cast from a VALUES table. MariaDB would make every integer among them a BIGINT.
        # Those that the SELECT at hand reads, and those that its FROM clause has shown so far.
        self._inline: dict[str, Output] = {}
        self._found: dict[str, Output] = {}
        # Columns inside grouped expressions, which MariaDB's ONLY_FULL_GROUP_BY misjudges.
        self.grouped: set[str] = set()
        self.sql = self._clauses(nodes, outermost=True)
        self._any_decimal = self._is_decimal(nodes)

    def outputs(self, names: list[str]) -> list[Output]:
        whole = self._whole if len(self._whole) == len(names) else [False] * len(names)
        if self._starred:
            whole = [self._starred.get(name.lower()) == "INT" for name in names]
        return self._outputs or [Output(decimal=self._any_decimal and not w) for w in whole]

    def _rounds_integer(self, name: Node, inner: Nodes) -> bool:
        """ROUND takes an integer as a decimal."""
        first = split(inner)[:1] if name.key == "ROUND" else []
        return any(family_of(part, self._families) == "INT" for part in first)

    def _is_decimal(self, nodes: Nodes) -> bool:
        for at, node in enumerate(nodes):
            if node.kind == "group":
                integral = at and nodes[at - 1].key in ("COUNT", "FLOOR", "CEIL", "CEILING")
                if not integral and self._is_decimal(node.children):
                    return True
                if at and self._rounds_integer(nodes[at - 1], node.children):
                    return True
            elif node.is_name and node.value in self._inline:
                if self._inline[node.value].decimal:
                    return True
            elif (node.kind == "number" and not node.text.isdigit()) or (
                node.is_name
                and (node.key.startswith("DECIMAL") or node.value.lower() in self._decimals)
            ):
                return True
        return False

    def _clauses(self, nodes: Nodes, outermost: bool = False) -> str:
        clauses: list[tuple[str, list[Node]]] = [("", [])]
        for at, node in enumerate(nodes):
            if node.key in CLAUSES and not (at and nodes[at - 1].key == "."):
                clauses.append((node.key, []))
            else:
                clauses[-1][1].append(node)
        names = [name for name, _ in clauses]
        compound = bool(SET_OPERATORS & set(names))
        around = self._families
        if "SELECT" in names:
            self._families = ChainMap({}, self._stored, *around.maps)
        aliases: dict[str, Family] = {}
        # Tables come first, so that the select list knows the types of their columns.
        done = {0: self._expression(clauses[0][1])}
        outer, shown = self._inline, self._found
        inline: dict[int, dict[str, Output]] = {}
        families: dict[int, dict[str, Family]] = {}
        for at, (name, body) in enumerate(clauses):
            if name == "FROM" and "SELECT" in names[:at]:
                self._found = inline[at] = {}
                done[at] = self._tables(body)
                families[at] = dict(self._families.maps[0])
        self._found = {}
        items: list[Item] = []
        groups: list[Nodes] = []
        out: list[str] = []
        modifier = ""
        for at, (name, body) in enumerate(clauses):
            if at in done:
                text = done[at]
            elif name == "SELECT":
                modifier = body.pop(0).text if keys(body[:1]) in (["DISTINCT"], ["ALL"]) else ""
                items, groups = [_item(part) for part in split(body)], []
                if any(_is_values(node) for _, rows in clauses[at + 1 :][:1] for node in rows):
                    shown |= self._describe_inline(items)
                self._inline = inline.get(at + 1, {})
                self._families.update(families.get(at + 1, {}))
                text = f"{modifier} {self._select_list(items, outermost and not compound)}"
                aliases = aliases or _output_families(items, self._families)
                selected = [family_of(item.nodes, self._families) for item in items]
                if outermost:
                    self._note_outputs(items, selected, aliases)
                elif not compound:
                    around[source(nodes)] = selected[0]  # in case it is a scalar subquery
            elif name == "GROUP":
                groups = self._grouped_expressions(body[1:], items)
                text = self._expression(body)
            elif name == "HAVING":
                self._families.maps.append(aliases)
                text = self._expression(_aggregate_groups(body, groups))
            elif name == "ORDER":
                parts: list[Nodes] = [*split(body[1:])]
                if not compound and not {",", "JOIN"} & set(keys(dict(clauses).get("FROM", []))):
                    grouping = dict(clauses).get("GROUP", [])[1:]
                    parts = [_by_namesake(part, items, grouping) for part in parts]
                if modifier.upper() == "DISTINCT" and not compound:
                    parts = [_by_ordinal(part, items) for part in parts]
                text = ", ".join(self._sort_key(part, items, compound) for part in parts)
                # With a distinct aggregate, MariaDB 10.11 sorts once for both clauses, and can
                # then lose the order or join NULL to 0. An ungrouped first key prevents it.
                if "GROUP" in names and not compound and "(DISTINCT " in " ".join([*out, text]):
                    text = f"RAND() * 0, {text}"
                text = f"{source(body[:1])} {text}"
            else:
                text = self._expression(body)
            out.append(f"{'EXCEPT' if name == 'MINUS' else name} {text}")
        self._inline, self._found = outer, shown
        around.update(aliases)
        self._families = around
        return " ".join(out).strip()

    def _note_outputs(
        self, items: list[Item], families: list[Family], aliases: dict[str, Family]
    ) -> None:
        whole = [family == "INT" for family in families]
        self._whole = list(map(all, zip(self._whole or whole, whole, strict=False)))
        if any(item.nodes[-1].key == "*" for item in items):
            self._starred = {**self._families, **aliases}

    def _describe_inline(self, items: list[Item]) -> dict[str, Output]:
        return {
            item.alias: Output(type=evident_type(item.nodes), decimal=self._is_decimal(item.nodes))
            for item in items
            if item.alias
        }

    def _type(self, nodes: Nodes) -> str | None:
        is_extreme = is_call(nodes) and nodes[0].key in ("MIN", "MAX")
        value = nodes[1].children if is_extreme else nodes
        inline = self._inline.get(value[-1].value) if is_column(value) else None
        if is_call(value) and (common := self._extreme_type(value[0], value[1].children)):
            return None if common == "CHAR" else common
        return (inline and inline.type) or evident_type(nodes)

    def _extreme_type(self, name: Node, inner: Nodes) -> str | None:
        """GREATEST and LEAST have no form for a DATE, and take it as a number or as text."""
        if name.key not in ("GREATEST", "LEAST"):
            return None
        families = {family_of(part, self._families) for part in split(inner)}
        if "DATE" not in families or not families <= {"STRING", *TEMPORAL}:
            return None
        return "CHAR" if "STRING" in families else "BIGINT" if "DATETIME" in families else "INT"

    def _select_list(self, items: list[Item], outermost: bool) -> str:
        texts, outputs = [], []
        last = {_information_shape(item.nodes): item.nodes for item in items}
        for item in items:
            shape = _information_shape(item.nodes)
            text = self._expression(last[shape] if shape else item.nodes)
            is_star = item.nodes[-1].key == "*"
            name = default_name(item.nodes) if item.alias is None else item.alias
            family = family_of(item.nodes, self._families)
            decimal = family == "DECIMAL" or (family != "INT" and self._is_decimal(item.nodes))
            if decimal:
                self._decimals.add(name.lower())
            # MariaDB's names are shorter than StarRocks' and have no astral characters.
            fits = len(name) <= (255 if item.alias else 64) and max(name, default="") <= "\uffff"
            texts.append(f"{text} AS {quoted(name)}" if fits and not is_star else text)
            computed = not is_column(item.nodes) and item.nodes[0].key not in ("MIN", "MAX")
            outputs.append(Output(name, self._type(item.nodes), computed, decimal))
        if outermost and all(item.nodes[-1].key != "*" for item in items):
            self._outputs = outputs
        return ", ".join(texts)

    def _grouped_expressions(self, nodes: Nodes, items: list[Item]) -> list[Nodes]:
        found = []
        for key in split(nodes):
            item = _selected(key, items)
            expression = item.nodes if item else key
            if (len(expression) > 1 or expression[0].children) and not is_column(expression):
                found.append(expression)
                self.grouped |= {node.value.lower() for node in walk(expression) if node.is_name}
        return found

    def _sort_key(self, nodes: Nodes, items: list[Item], compound: bool) -> str:
        if "NULLS" not in keys(nodes[-2:-1]) and not self._nulls_last:
            return self._expression(nodes)
        placement = nodes[-1].key if keys(nodes[-2:-1]) == ["NULLS"] else None
        nodes = nodes[:-2] if placement else nodes
        key = nodes[:-1] if nodes[-1].key in ("ASC", "DESC") else nodes
        first = placement == "FIRST" if placement else nodes[-1].key == "DESC"
        item = _selected(key, items)
        if compound and item and key[0].kind == "number":
            value = quoted(item.alias or default_name(item.nodes))
        elif marks := _null_marks(key := item.nodes if item and not compound else key):
            return f"{self._expression(marks)} {'' if first else 'DESC'}, {self._expression(nodes)}"
        else:
            value = self._expression(key)
        return f"({value}) IS NULL {'DESC' if first else ''}, {self._expression(nodes)}"

    def _tables(self, nodes: Nodes) -> str:
        out = []
        start = 0
        for end in range(len(nodes) + 1):
            if end == len(nodes) or nodes[end].key in (",", "JOIN"):
                out += [self._table(nodes[start:end]), source(nodes[end : end + 1])]
                start = end + 1
        return " ".join(out)

    def _table(self, nodes: Nodes) -> str:
        """One table, with what follows it up to the next."""
        if nodes and _is_values(nodes[0]):
            return self._values(nodes[0].children[1:], nodes[1:])
        if (
            nodes
            and nodes[0].children
            and not {"SELECT", *SET_OPERATORS} & set(keys(nodes[0].children))
        ):
            return f"({self._tables(nodes[0].children)}) {self._expression(nodes[1:])}"
        if not nodes or not nodes[0].is_name or nodes[0].key == "DUAL":
            return self._expression(nodes)
        parts = [part.value for part in dotted(nodes)]
        rest = nodes[len(parts) * 2 - 1 :]
        database, table = self._scope.locate(parts)
        text = quoted(table) if len(parts) == 1 else f"{quoted(database)}.{quoted(table)}"
        if query := self._scope.substitute(database, table):
            text = f"({query})"
            if not rest or rest[0].key in JOIN_WORDS:
                text += f" AS {quoted(table)}"
        return f"{text} {self._expression(rest)}"

    def _values(self, rows: Nodes, rest: Nodes) -> str:
        """`(VALUES (...), ...) [AS] alias [(columns)]`. MariaDB names its columns in a WITH."""
        rest = rest[1:] if keys(rest[:1]) == ["AS"] else rest
        if not rows or not rest or not rest[0].is_name:
            raise syntax_error("VALUES")
        width = len(split(rows[0].children))
        if width > MAX_LIST_ITEMS:
            raise syntax_error(f"a list of more than {MAX_LIST_ITEMS} expressions")
        named = len(rest) > 1 and rest[1].kind == "group"
        names = (
            source(rest[1].children) if named else ", ".join(f"column_{i}" for i in range(width))
        )
        query = f"WITH inline ({names}) AS (VALUES {self._expression(rows)}) SELECT * FROM inline"
        return f"({query}) AS {rest[0].text} {self._expression(rest[1 + named :])}"

    def _expression(self, nodes: Nodes) -> str:
        nodes = optimizer.rewrite(nodes, self._families)
        out = []
        at = 0
        while at < len(nodes):
            text, used = self._term(nodes, at)
            out.append(text)
            at += used
        return " ".join(out)

    def _term(self, nodes: Nodes, at: int) -> tuple[str, int]:
        """The translation of what begins at nodes[at], and how many nodes that takes."""
        node = nodes[at]
        after = nodes[at + 1] if at + 1 < len(nodes) else Node("end", "")
        if (
            (node.key, after.key) in MYSQL_ONLY
            or (node.key, after.kind) in (("INTO", "variable"), ("TIMESTAMP", "string"))
            or node.key in ("?", ":=")
        ):
            raise syntax_error(after.text or node.text)
        if node.kind == "group":
            return f"({self._clauses(node.children)})", 1
        if node.kind == "variable":
            return str(self._scope.constant(node.text)), 1
        if node.kind == "number" and "e" in node.text.lower():
            number = Decimal(node.text)
            return f"{number:f}" if abs(number.adjusted()) < 30 else node.text, 1
        if node.is_name and after.key == ".":
            parts = dotted(nodes, at)
            return self._qualified(parts), len(parts) * 2 - 1
        if node.kind == "word" and after.kind == "group":
            return self._call(node, after.children), 2
        if node.key == "DATETIME" and after.kind == "string":
            return f"TIMESTAMP({after.text})", 2
        if node.key == "CURRENT_USER":
            return str(self._scope.constant("CURRENT_USER()")), 1
        if node.kind == "string" and keys(nodes[at + 2 : at + 3]) == ["INTERVAL"]:
            shifted = after.key in ("+", "-") and keys(nodes[at - 1 : at]) != ["DATE"]
            return f"TIMESTAMP({node.text})" if shifted else node.text, 1
        if node.key in ("+", "-") and after.key == "INTERVAL":
            return f"+ INTERVAL 0 SECOND {node.key}", 1  # the result is a DATETIME
        if node.key == "/" and not self._is_decimal(_operands(nodes, at)):
            return "* 1e0 /", 1
        return node.text, 1

    def _qualified(self, parts: list[Node]) -> str:
        if len(parts) > 3 or (len(parts) == 3 and self._scope.has_catalog(parts[0].value)):
            database, _ = self._scope.locate([part.value for part in parts[:3]])
            return ".".join([quoted(database), *(part.text for part in parts[2:])])
        return ".".join(part.text for part in parts)

    def _call(self, name: Node, inner: Nodes) -> str:
        if not inner and (constant := self._scope.constant(f"{name.key}()")):
            return constant
        if name.key in functions.MISSING:
            raise SqlError(
                "Getting analyzing error. Detail message: No matching function with signature: "
                f"{name.text.lower()}({source(inner)})."
            )
        if name.key == "CAST" and "AS" in keys(inner[1:-1]):
            value, target = split(inner, "AS")[0], split(inner, "AS")[-1]
            if target[0].key not in functions.CASTS:
                raise syntax_error(target[0].text)
            size = source([node for node in target if node.kind == "group"])
            return functions.CASTS[target[0].key].format(self._expression(value), size)
        if name.key == "AVG" and inner and not self._is_decimal(inner):
            distinct = int(inner[0].key == "DISTINCT")
            return f"AVG({source(inner[:distinct])} ({self._expression(inner[distinct:])}) * 1e0)"
        if CLAUSES & set(keys(inner)):
            return f"{name.text}({self._clauses(inner)})"
        arguments = [self._expression(part) for part in split(inner)]
        if common := self._extreme_type(name, inner):
            arguments = [functions.CASTS[common].format(argument) for argument in arguments]
        if name.key == "ROUND" and arguments and all(map(str.isdigit, arguments[1:])):
            places = arguments[1] if arguments[1:] else None
            if self._rounds_integer(name, inner):
                return f"CAST({arguments[0]} AS DECIMAL(38, {places or 0}))"
            return functions.rounded(arguments[0], places, self._is_decimal(inner))
        return functions.call(name.key, arguments) or f"{name.text}({', '.join(arguments)})"


def _operands(nodes: Nodes, at: int) -> Nodes:
    """The product to the left of the operator at nodes[at], and the factor to its right."""

    def ends(node: Node, inner: tuple[str, ...]) -> bool:
        return (node.kind == "symbol" or node.key in OPERATOR_WORDS) and node.key not in inner

    start, end = at, at + 2
    while start and not ends(nodes[start - 1], (".", "*", "/", "%", "OVER")):
        start -= 1
    while end < len(nodes) and not ends(nodes[end], (".", "OVER")):
        end += 1
    return nodes[start:end]
