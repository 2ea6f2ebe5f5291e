"""StarRocks' lexical rules. A statement becomes a list of nodes, nested at parentheses."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from engines.starrocks.wire import syntax_error

TOKEN = re.compile(
    r"""(?P<hint>/\*\+.*?\*/)
      | (?P<space>[ \t\r\n\u3000]+ | --[^\r\n]* | /\*.*?\*/)
      | (?P<string>'(?:[^'\\]++|\\.|'')*+' | "(?:[^"\\]++|\\.|"")*+")
      | (?P<quoted>`(?:[^`]++|``)*+`)
      | (?P<binary>[xX]'[0-9a-fA-F]*')
      | (?P<number>(?>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)(?![A-Za-z_$]))
      | (?P<word>[0-9A-Za-z_$\u0080-\u2fff\u3001-\U0010ffff]+)
      | (?P<escape>\{\s*[fF][nN]\b|\})
      | (?P<variable>@@?[\w$]+(?:\.\w+)?)
      | (?P<symbol><=>|<>|!=|<=|>=|\|\||&&|:=|(?!/\*)[-+*/%=<>!~^&|.,;()?@])""",
    re.VERBOSE | re.DOTALL,
)
ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "0": "\0", "Z": "\x1a"}
ESCAPES |= {"_": "\\_", "%": "\\%"}


@dataclass
class Node:
    """A token, or a "group" in parentheses."""

    kind: str
    text: str
    children: list["Node"] = field(default_factory=list)

    def __post_init__(self) -> None:
        # What keywords and operators are compared with.
        self.key = self.text.upper() if self.kind in ("word", "symbol") else ""

    @property
    def is_name(self) -> bool:
        return self.kind in ("word", "quoted")

    @property
    def value(self) -> str:
        """The text without its quotes and escapes."""
        if self.kind == "quoted":
            return self.text[1:-1].replace("``", "`")
        if self.kind != "string":
            return self.text
        quote = self.text[0]
        return re.sub(
            rf"(?s)\\(.)|{quote}{quote}",
            lambda match: ESCAPES.get(match[1], match[1]) if match[1] else quote,
            self.text[1:-1],
        )


Nodes = Sequence[Node]


@dataclass
class Statement:
    nodes: list[Node] = field(default_factory=list)
    hints: list[str] = field(default_factory=list)

    @property
    def is_query(self) -> bool:
        first = self.nodes[:1]
        return any(node.key in ("SELECT", "WITH") or node.kind == "group" for node in first)


def parse(sql: str, trino: bool = False) -> list[Statement]:
    """Splits text into statements. An extra `;` makes an empty one."""
    statements = [Statement()]
    stack = [statements[0].nodes]
    at = 0
    while at < len(sql):
        match = TOKEN.match(sql, at)
        if not match:
            raise syntax_error(sql[at:])
        kind, text, at = str(match.lastgroup), match[0], match.end()
        if kind == "escape":  # {fn f(x)} means (f(x))
            text = ")" if text == "}" else "("
        if kind == "hint":
            statements[-1].hints.append(text[3:-2])
        elif text == "(":
            stack[-1].append(Node("group", ""))
            stack.append(stack[-1][-1].children)
        elif text == ")" and len(stack) > 1:
            stack.pop()
        elif text == ";" and len(stack) == 1:
            statements.append(Statement())
            stack = [statements[-1].nodes]
        elif text in (")", ";"):
            raise syntax_error(text)
        elif trino and text[0] == '"':
            stack[-1].append(Node("quoted", f"`{text[1:-1]}`"))
        elif kind != "space":
            stack[-1].append(Node(kind, text))
    if len(stack) > 1:
        raise syntax_error("<EOF>")
    if len(statements) > 1 and not statements[-1].nodes:
        statements.pop()
    return statements


def walk(nodes: Nodes) -> Iterator[Node]:
    for node in nodes:
        yield node
        if node.children:
            yield from walk(node.children)


def split(nodes: Nodes, separator: str = ",") -> list[list[Node]]:
    parts: list[list[Node]] = [[]]
    for node in nodes:
        if node.key == separator:
            parts.append([])
        else:
            parts[-1].append(node)
    return parts if nodes else []


def keys(nodes: Nodes) -> list[str]:
    return [node.key for node in nodes]


def dotted(nodes: Nodes, start: int = 0) -> list[Node]:
    """The parts of the name `a.b.c` that begins at start. It spans 2n - 1 nodes."""
    parts = list(nodes[start : start + 1])
    at = start + 1
    while at + 1 < len(nodes) and nodes[at].key == ".":
        parts.append(nodes[at + 1])
        at += 2
    return parts


def is_column(nodes: Nodes) -> bool:
    return bool(nodes) and nodes[0].is_name and len(dotted(nodes)) * 2 - 1 == len(nodes)


def is_call(nodes: Nodes) -> bool:
    return len(nodes) == 2 and nodes[0].kind == "word" and nodes[1].kind == "group"


def source(nodes: Nodes) -> str:
    """The nodes as text: one space between tokens, but none around `.` and `@`."""
    out: list[str] = []
    for node in nodes:
        if out and out[-1] not in (".", "@") and node.text[:1] != "@" and node.key != ".":
            out.append(" ")
        out.append(f"({source(node.children)})" if node.kind == "group" else node.text)
    return "".join(out)


def has_limit_0(nodes: Nodes) -> bool:
    return bool(re.search(r"(?i)\bLIMIT (\d+ , 0|0|0 OFFSET \d+)$", source(nodes[-4:])))
