"""Checks the program's includes. scripts/lint runs it: python3 tests/includes.py"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePath

# A file includes only from its own folder and from those below it, so folders form no circle.
FOLDERS = (
    "router",
    "router/cli",
    "router/server",
    "router/admin",
    "router/doctor",
    "router/upkeep",
    "router/connection",
    "router/execute",
    "router/worker",
    "router/verify",
    "router/runtime",
    "router/cache",
    "router/config",
    "router/history",
    "backends/kylin",
    "backends/starrocks/relay",
    "backends/starrocks/freshness",
    "backends/starrocks/metadata",
    "policy/advice",
    "policy/route",
    "policy/rules",
    "policy/planner",
    "policy/planner/emit",
    "policy/planner/match",
    "policy/planner/rewrite",
    "policy/planner/bind",
    "policy/freshness",
    "policy/catalog",
    "parser/wire",
    "parser/sql",
    "common",
)
# A module is a .h file, the .c file of its name, and those that implement it under other names.
LARGEST_CIRCLE = 4
# What stands before the name of a function or variable at file scope, and that name.
DEFINITION = re.compile(
    r"^(?=\w)((?:[A-Z_]+\(.*?\)|[\w\s*])*?)\b(?<!struct )([a-z]\w*)(?:[(\[;]| =)", re.M
)

Sources = Mapping[PurePath, str]
Graph = Mapping[PurePath, set[PurePath]]


def read_sources(root: Path, folders: Sequence[str]) -> Sources:
    """Each C file under the folders, without its comments."""
    return {
        path.relative_to(root): re.sub(
            r"""("(?:\\.|[^"\\\n])*"|'\\?.')|/\*(?s:.*?)\*/""", r"\1", path.read_text()
        )
        for top in sorted({PurePath(folder).parts[0] for folder in folders})
        for path in sorted((root / top).rglob("*.[ch]"))
        if "node_modules" not in path.parts
    }


def order_faults(includes: Graph, folders: Sequence[str]) -> Iterator[str]:
    rank = {PurePath(folder): i for i, folder in enumerate(folders)}
    for file, headers in includes.items():
        if file.parent not in rank:
            yield f"{file}: its folder is not listed in tests/includes.py"
            continue
        for header in sorted(headers):
            if header.parent not in rank:
                yield f"{file}: {header} is not a path from the root into a listed folder"
            elif rank[header.parent] < rank[file.parent]:
                yield f"{file}: includes {header}, from a folder above its own"


def reached_from(start: PurePath, graph: Graph) -> set[PurePath]:
    seen: set[PurePath] = set()
    edge = {start}
    while edge:
        seen |= edge
        edge = {used for node in edge for used in graph.get(node, ())} - seen
    return seen


def module_graph(sources: Sources, includes: Graph) -> Graph:
    """A module leads to those that it includes, and to those that define what it declares.

    A .c file without a header of its name is part of the header that names the most of its exports.
    """
    words = {file: set(re.findall(r"\w+", text)) for file, text in sources.items()}
    uses: dict[PurePath, set[PurePath]] = defaultdict(set)
    for file, text in sources.items():
        exports = {
            name
            for before, name in DEFINITION.findall(text)
            if file.suffix == ".c" and not re.search(r"\b(static|typedef|extern)\b", before)
        }
        declared = {
            header: len(names)
            for header in sorted(reached_from(file, includes) - {file})
            if (names := exports & words.get(header, set()))
        }
        has_header = file.with_suffix(".h") in sources
        owner = file if has_header else max(declared, key=declared.__getitem__, default=file)
        uses[owner.with_suffix("")] |= {header.with_suffix("") for header in includes[file]}
        for header in declared:
            uses[header.with_suffix("")].add(owner.with_suffix(""))
    return uses


def circle_faults(uses: Graph) -> Iterator[str]:
    reached = {module: reached_from(module, uses) for module in uses}
    circles = {
        tuple(sorted(str(other) for other in reached[module] if module in reached.get(other, ())))
        for module in uses
    }
    for circle in sorted(circles):
        if len(circle) > LARGEST_CIRCLE:
            yield f"{len(circle)} modules include each other in a circle: {', '.join(circle)}"


def find_faults(root: Path, folders: Sequence[str] = FOLDERS) -> list[str]:
    sources = read_sources(root, folders)
    includes = {
        file: {PurePath(name) for name in re.findall(r'^#include "(.+)"', text, re.M)}
        for file, text in sources.items()
    }
    return [*order_faults(includes, folders), *circle_faults(module_graph(sources, includes))]


if __name__ == "__main__":
    sys.exit("\n".join(find_faults(Path(__file__).resolve().parents[1])) or None)
