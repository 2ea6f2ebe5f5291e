"""Result columns and cells as StarRocks names, types and spells them."""

import re
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from engines.starrocks import wire
from engines.starrocks.lexer import Nodes, is_call, is_column, keys, source, split
from engines.starrocks.state import VARIABLES
from engines.starrocks.wire import BINARY, UTF8, Column, Type

FIXED = {
    "BOOLEAN": Column("", Type.TINY, 1, BINARY),
    "TINYINT": Column("", Type.TINY, 4, BINARY),
    "SMALLINT": Column("", Type.SHORT, 6, BINARY),
    "INT": Column("", Type.LONG, 11, BINARY),
    "BIGINT": Column("", Type.LONGLONG, 20, BINARY),
    "LARGEINT": Column("", Type.CHAR, 40, UTF8),
    "FLOAT": Column("", Type.FLOAT, 12, BINARY, 31),
    "DOUBLE": Column("", Type.DOUBLE, 22, BINARY, 31),
    "DATE": Column("", Type.DATE, 10, BINARY),
    "DATETIME": Column("", Type.DATETIME, 19, BINARY),
}
FROM_MARIADB: dict[int, str] = {
    Type.NULL: "BOOLEAN",
    Type.TINY: "TINYINT",
    Type.SHORT: "SMALLINT",
    Type.INT24: "INT",
    Type.LONG: "INT",
    Type.LONGLONG: "BIGINT",
    Type.FLOAT: "FLOAT",
    Type.DOUBLE: "DOUBLE",
    Type.DATE: "DATE",
    Type.DATETIME: "DATETIME",
    Type.TIMESTAMP: "DATETIME",
}
FUNCTION_TYPES = {
    function: result
    for result, functions in {
        "TINYINT": "MONTH DAY DAYOFMONTH HOUR MINUTE SECOND",
        "SMALLINT": "YEAR",
        "INT": "QUARTER DAYOFWEEK DAYOFWEEK_ISO DAYOFYEAR WEEK WEEK_ISO WEEKOFYEAR YEARWEEK "
        "DATEDIFF TO_DAYS LENGTH CHAR_LENGTH",
        "BIGINT": "FLOOR CEIL CEILING UNIX_TIMESTAMP CONNECTION_ID",
        "BOOLEAN": "SLEEP",
    }.items()
    for function in functions.split()
}
COMPARISONS = {"=", "!=", "<>", "<", "<=", ">", ">=", "<=>"}
PREDICATES = COMPARISONS | {"AND", "OR", "NOT", "IS", "IN", "LIKE", "BETWEEN", "TRUE", "FALSE"}
# Loosest first.
PRECEDENCE = [{"OR"}, {"AND"}, COMPARISONS, {"+", "-"}, {"*", "/", "%", "DIV"}]
INTEGER_FORMATS: dict[int, str] = {Type.TINY: "b", Type.SHORT: "h", Type.LONG: "i"}
INTEGER_FORMATS[Type.LONGLONG] = "q"


@dataclass(frozen=True)
class Output:
    """What the text of a select item says about its column."""

    name: str | None = None
    type: str | None = None
    computed: bool = False
    decimal: bool = False


def default_name(nodes: Nodes, nested: bool = False) -> str:
    """Reprints an expression as StarRocks does for a column without an alias."""
    if is_column(nodes):
        return nodes[-1].value
    if len(nodes) == 1 and nodes[0].kind == "group":
        return default_name(nodes[0].children, nested)
    if is_call(nodes):
        arguments = ", ".join(default_name(part) for part in split(nodes[1].children))
        name = "CAST" if nodes[0].key == "CAST" else nodes[0].text.lower()
        return f"{name}({arguments})"
    found = keys(nodes)
    if found[:1] == ["DISTINCT"]:
        return f"DISTINCT {default_name(nodes[1:])}"
    if len(nodes) < 100 and not {"CASE", "BETWEEN", "SELECT"} & set(found):
        for level in PRECEDENCE:
            for at in range(len(nodes) - 2, 0, -1):
                if found[at] in level and nodes[at - 1].kind != "symbol":
                    left, right = nodes[:at], nodes[at + 1 :]
                    text = f"{default_name(left, True)} {found[at]} {default_name(right, True)}"
                    return f"({text})" if nested else text
    return source(nodes)


def evident_type(nodes: Nodes) -> str | None:
    """The type of an expression where its outermost form settles it."""
    found = keys(nodes)
    if len(nodes) == 1 and nodes[0].kind == "group":
        inner = nodes[0].children
        return None if "SELECT" in keys(inner) else evident_type(inner)
    if len(nodes) == 1 and nodes[0].kind == "number" and nodes[0].text.isdigit():
        bits = int(nodes[0].text).bit_length()
        sizes = {8: "TINYINT", 16: "SMALLINT", 32: "INT", 64: "BIGINT", 128: "LARGEINT"}
        return next((name for size, name in sizes.items() if bits < size), None)
    if len(nodes) == 1 and nodes[0].text.startswith("@@"):
        default = VARIABLES.get(nodes[0].text[2:].lower().rpartition(".")[2])
        is_long = isinstance(default, int) and default >= 2**31
        return "BOOLEAN" if isinstance(default, bool) else "BIGINT" if is_long else None
    if is_call(nodes) and found[0] == "CAST":
        target = keys(split(nodes[1].children, "AS")[-1])[0].replace("INTEGER", "INT")
        return target if target in FIXED else None
    if is_call(nodes):
        return FUNCTION_TYPES.get(found[0])
    return "BOOLEAN" if PREDICATES & set(found) and "CASE" not in found else None


def convert(column: Column, output: Output) -> Column:
    """StarRocks' definition of a column that MariaDB described."""
    name = output.name or column.name
    stored = bool(column.database and column.table)
    kind = output.type or FROM_MARIADB.get(column.type)
    if not output.type and column.type == Type.TINY and column.length == 1:
        kind = "BOOLEAN"
    if not kind and column.type == Type.DECIMAL:
        scale = min(column.decimals, 38)
        digits = column.length - 1 - bool(scale)
        if stored and digits > 38 and not scale:
            kind = "LARGEINT"
        elif not (scale or stored or output.decimal):
            kind = "BIGINT"  # a sum of integers
        else:
            digits = 38 if digits > 22 and not stored else min(digits, 38)
            return Column(name, Type.DECIMAL, digits + 3 + bool(scale), BINARY, scale)
    if kind:
        return replace(FIXED[kind], name=name)
    if column.charset == BINARY and Type.DECIMAL < column.type <= Type.CHAR:
        return Column(name, Type.BLOB, 3 * min(column.length, 1 << 20), BINARY)
    if output.computed or not column.length:  # no stored string is that short
        return Column(name)
    code = Type.CHAR if column.type == Type.CHAR else Type.VARCHAR
    return Column(name, code, 3 * min(column.length // 4, 65533))


def declared_type(mariadb_type: str) -> str:
    """A column's type as DESC shows it, from MariaDB's COLUMN_TYPE."""
    if mariadb_type in (special := {"tinyint(1)": "boolean", "decimal(39,0)": "largeint"}):
        return special[mariadb_type]
    base = re.split(r"[( ]", mariadb_type)[0]
    if base in ("varchar", "char", "decimal", "varbinary"):
        return mariadb_type
    if base.endswith(("text", "blob")):
        return "varchar(65533)" if base.endswith("text") else "varbinary"
    return {"mediumint": "int", "timestamp": "datetime"}.get(base, base)


def spell_float(cell: bytes, plain_below: int = 16) -> bytes:
    number = Decimal(repr(float(cell))).normalize()
    exponent = number.adjusted()
    if -4 <= exponent < plain_below:
        return f"{number:f}".encode()
    return f"{number.scaleb(-exponent):f}e{exponent:+03}".encode()


def spell_datetime(cell: bytes) -> bytes:
    whole, _, fraction = cell.partition(b".")
    whole = whole if b" " in whole else whole + b" 00:00:00"
    return whole + b"." + fraction.ljust(6, b"0") if fraction.strip(b"0") else whole


def spell_decimal(cell: bytes) -> bytes:
    """MariaDB keeps the sign of a quotient that it cuts to zero. A scaled integer has none."""
    return cell if cell.strip(b"-0.") else cell.lstrip(b"-")


def _speller(column: Column, origin: Column) -> Callable[[bytes], bytes] | None:
    if column.type == Type.DOUBLE:
        return spell_float
    if column.type == Type.FLOAT:
        return lambda cell: spell_float(cell, 8)
    if column.type == Type.DATETIME:
        return spell_datetime
    if column.type == Type.DECIMAL:
        return spell_decimal
    if column.type in INTEGER_FORMATS and (origin.type == Type.DOUBLE or origin.decimals):
        return lambda cell: b"%d" % int(Decimal(cell.decode()))
    return None


def _binary_cell(column: Column, cell: bytes) -> bytes:
    if column.type in INTEGER_FORMATS:
        return struct.pack("<" + INTEGER_FORMATS[column.type], int(cell))
    if column.type in (Type.FLOAT, Type.DOUBLE):
        return struct.pack("<f" if column.type == Type.FLOAT else "<d", float(cell))
    if column.type in (Type.DATE, Type.DATETIME):
        parts = [int(part) for part in re.split(rb"\D", cell)]
        return wire.string(struct.pack("<HBBBBBI"[: len(parts) + 1], *parts))
    return wire.string(cell)


def binary_row(columns: Sequence[Column], cells: wire.Row) -> bytes:
    nulls = sum(4 << at for at, cell in enumerate(cells) if cell is None)
    values = (_binary_cell(c, v) for c, v in zip(columns, cells, strict=True) if v is not None)
    return b"\0" + nulls.to_bytes((len(columns) + 9) // 8, "little") + b"".join(values)


def row_converter(
    columns: Sequence[Column], origins: Sequence[Column], binary: bool
) -> Callable[[bytes], bytes] | None:
    """Turns MariaDB's text row into StarRocks' row. None if it can pass as it is."""
    spellers = [_speller(*pair) for pair in zip(columns, origins, strict=True)]
    if not binary and not any(spellers):
        return None

    def respell(packet: bytes) -> bytes:
        pairs = zip(spellers, wire.cells(packet, len(columns)), strict=True)
        cells = [spell(cell) if spell and cell else cell for spell, cell in pairs]
        return binary_row(columns, cells) if binary else wire.text_row(cells)

    return respell
