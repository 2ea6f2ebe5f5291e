"""Server-side prepared statements: the values of COM_STMT_EXECUTE, as literals."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field

from engines.starrocks import lexer
from engines.starrocks.backend import literal
from engines.starrocks.lexer import Node, Nodes, Statement
from engines.starrocks.wire import Reader, SqlError, Type, syntax_error

INTEGER_SIZES: dict[int, int] = {Type.TINY: 1, Type.SHORT: 2, Type.LONG: 4, Type.LONGLONG: 8}
OLD_DECIMAL = 0
STRING_TYPES = {15, Type.VARCHAR, Type.CHAR}
DATETIME_TYPES = {Type.TIMESTAMP, Type.DATETIME, 17}


def _read_value(reader: Reader, code: int) -> str:
    """`code` includes the unsigned flag, which StarRocks takes for an unknown type."""
    if code in INTEGER_SIZES:
        return str(int.from_bytes(reader.take(INTEGER_SIZES[code]), "little", signed=True))
    if code in (Type.FLOAT, Type.DOUBLE):
        layout = struct.Struct("<f" if code == Type.FLOAT else "<d")
        return literal(layout.unpack(reader.take(layout.size))[0])
    if code in STRING_TYPES:
        return literal(reader.string().decode(errors="replace"))
    if code == OLD_DECIMAL:
        return lexer.source(lexer.parse(reader.string().decode())[0].nodes).replace(" ", "")
    if code == Type.DATE or code in DATETIME_TYPES:
        parts = struct.unpack("<HBBBBBI", reader.string().ljust(11, b"\0"))
        day = "{:04}-{:02}-{:02}".format(*parts)
        if code == Type.DATE:
            return f"DATE '{day}'"
        return "TIMESTAMP '{} {:02}:{:02}:{:02}.{:06}'".format(day, *parts[3:])
    raise SqlError(f"unknown parameter type {code}")


def _marks(nodes: Nodes) -> Iterator[Node]:
    """Each `?` in the order in which StarRocks binds it: an ORDER BY comes before its query."""
    keys = lexer.keys(nodes)
    body = keys.index("SELECT") if "SELECT" in keys else 0
    order = keys.index("ORDER") if "ORDER" in keys else len(keys)
    for node in [*nodes[:body], *nodes[order:], *nodes[body:order]]:
        yield from [node] if node.key == "?" else _marks(node.children)


@dataclass
class Prepared:
    sql: str
    statement: Statement
    types: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        keys = lexer.keys(list(lexer.walk(self.statement.nodes)))
        self.count = keys.count("?")
        for at, key in enumerate(keys):
            after = keys[at + 1 : at + 4]
            if key == "LIMIT" and (
                after[:1] == ["?"] or after[1:] in ([",", "?"], ["OFFSET", "?"])
            ):
                raise syntax_error("?")

    def read_values(self, reader: Reader) -> list[str]:
        reader.take(5)  # the cursor flag, which is ignored, and the iteration count
        if not self.count:
            return []
        nulls = reader.integer((self.count + 7) // 8)
        if reader.integer(1):
            self.types = [reader.integer(2) for _ in range(self.count)]
        if not self.types:
            raise SqlError("the parameters have no types")
        return [
            "NULL" if nulls >> at & 1 else _read_value(reader, code)
            for at, code in enumerate(self.types)
        ]

    def bind(self, values: list[str]) -> Statement:
        given = dict(zip(map(id, _marks(self.statement.nodes)), values, strict=True))

        def bound(nodes: Nodes) -> list[Node]:
            return [
                Node("bound", given[id(node)])
                if node.key == "?"
                else Node(node.kind, node.text, bound(node.children))
                for node in nodes
            ]

        return Statement(bound(self.statement.nodes), self.statement.hints)
