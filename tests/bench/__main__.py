"""Measures turnout and its baselines in alternation, and prints a Markdown table."""

import argparse
import re
import resource
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack

from bench import kylin, planner, relay
from bench.figures import Row, describe_machine, table
from bench.stage import Stage
from engines.process import ROOT, SCRATCH

PARTS: dict[str, Callable[[Stage], Iterator[Row]]] = {
    "relay": relay.point_selects,
    "stream": relay.streaming,
    "decide": planner.decisions,
    "kylin": kylin.uncached,
    "confirm": kylin.confirming,
    "large": kylin.large_reply,
    "cached": kylin.cached,
    "exact": kylin.cached_and_confirmed,
    "crowd": kylin.crowd,
    "idle": relay.idle_connections,
}
MANUAL = ROOT / "docs" / "performance.md"


def main() -> None:
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; the default is all")
    parser.add_argument("--rounds", type=int, default=5, help="for each figure (5)")
    parser.add_argument("--seconds", type=int, default=2, help="of each round under load (2)")
    parser.add_argument("--update", action="store_true", help=f"write the table into {MANUAL.name}")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}; choose from {', '.join(PARTS)}")
    if min(options.rounds, options.seconds) < 1:
        parser.error("--rounds and --seconds must be at least 1")
    if options.update and options.parts:
        parser.error("--update needs all the parts")

    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    folder = SCRATCH / "bench"
    shutil.rmtree(folder, ignore_errors=True)
    machine, rows = describe_machine(), list[Row]()
    with ExitStack() as stack:
        stage = Stage(stack, folder, options.rounds, options.seconds)
        for name in options.parts or PARTS:
            start = time.monotonic()
            rows += PARTS[name](stage)
            print(f"==> {name} took {time.monotonic() - start:.0f} s", file=sys.stderr)

    method = f"Medians of {options.rounds} rounds, with the least and the greatest in brackets."
    report = f"{machine}\n{method}\n\n{table(rows)}\n"
    print(f"\n{report}", end="")
    if options.update:
        section = re.compile(r"(?<=^## Figures\n\n).*?(?=\n^## )", re.MULTILINE | re.DOTALL)
        MANUAL.write_text(section.sub(lambda _: report, MANUAL.read_text()))


main()
