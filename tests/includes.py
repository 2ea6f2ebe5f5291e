"""Checks the program's includes. scripts/lint runs it: python3 tests/includes.py"""

import re
import sys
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
# A module is a .c file and the .h file of the same name.
LARGEST_CIRCLE = 4

Includes = Mapping[PurePath, Sequence[PurePath]]


def read_includes(root: Path, folders: Sequence[str]) -> Includes:
    """Each C file under the folders, and the program's headers that it names."""
    return {
        path.relative_to(root): [
            PurePath(name) for name in re.findall(r'^#include "(.+)"', path.read_text(), re.M)
        ]
        for top in sorted({PurePath(folder).parts[0] for folder in folders})
        for path in sorted((root / top).rglob("*.[ch]"))
        if "node_modules" not in path.parts
    }


def order_faults(includes: Includes, folders: Sequence[str]) -> Iterator[str]:
    rank = {PurePath(folder): i for i, folder in enumerate(folders)}
    for file, headers in includes.items():
        if file.parent not in rank:
            yield f"{file}: its folder is not listed in tests/includes.py"
            continue
        for header in headers:
            if header.parent not in rank:
                yield f"{file}: {header} is not a path from the root into a listed folder"
            elif rank[header.parent] < rank[file.parent]:
                yield f"{file}: includes {header}, from a folder above its own"


def circle_faults(includes: Includes) -> Iterator[str]:
    uses: dict[str, set[str]] = {}
    for file, headers in includes.items():
        uses.setdefault(str(file.with_suffix("")), set()).update(
            str(header.with_suffix("")) for header in headers
        )

    def reached_from(start: str) -> set[str]:
        seen: set[str] = set()
        edge = {start}
        while edge:
            seen |= edge
            edge = {used for module in edge for used in uses.get(module, ())} - seen
        return seen

    reached = {module: reached_from(module) for module in uses}
    circles = {
        tuple(sorted(other for other in reached[module] if module in reached.get(other, ())))
        for module in uses
    }
    for circle in sorted(circles):
        if len(circle) > LARGEST_CIRCLE:
            yield f"{len(circle)} modules include each other in a circle: {', '.join(circle)}"


def find_faults(root: Path, folders: Sequence[str] = FOLDERS) -> list[str]:
    includes = read_includes(root, folders)
    return [*order_faults(includes, folders), *circle_faults(includes)]


if __name__ == "__main__":
    sys.exit("\n".join(find_faults(Path(__file__).resolve().parents[1])) or None)
