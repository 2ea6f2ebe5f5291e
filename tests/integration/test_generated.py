"""Generated queries, models and segment layouts: turnout must answer as StarRocks does.

The one difference tolerated is the rounding of MariaDB, which is behind the StarRocks stand-in:
its decimal quotients and averages have four more decimals than the dividend, and it adds doubles
in its own order. Only columns that were generated as such a value get that tolerance. MariaDB
also drops the sign when it prints a double that is a negative zero.
"""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from integration.generator.building import run_building_world
from integration.generator.runner import Tally, run_world
from integration.plain_optimizer import plain_optimizer  # noqa: F401

COUNT = int(os.environ.get("TURNOUT_TEST_QUERIES", "1000"))
SPLITS = int(os.environ.get("TURNOUT_TEST_SPLITS", "400"))
SEED = os.environ.get("TURNOUT_TEST_SEED", "1")
ONLY_WORLD = os.environ.get("TURNOUT_TEST_WORLD")

pytestmark = [
    pytest.mark.usefixtures("plain_optimizer"),
    pytest.mark.timeout(300 + max(COUNT, SPLITS) // 4),
]


@pytest.fixture(name="run_worlds")
def run_worlds_fixture(open_sandbox, tmp_path, capsys, pytestconfig):
    def run_worlds(run_one, total):
        # A real Kylin takes minutes to build a world.
        per_world = 1000 if pytestconfig.getoption("--live") else 100 if total <= 5000 else 250

        def run(world):
            with open_sandbox() as box:
                return run_one(box, f"{SEED}/{world}", min(per_world, total - world * per_world))

        worlds = [int(ONLY_WORLD)] if ONLY_WORLD else range(-(-total // per_world))
        findings, tally = tmp_path / "findings.txt", Tally()
        # Written world by world, so that a long run can be followed.
        with ThreadPoolExecutor(2) as pool, findings.open("w") as out:
            for world in pool.map(run, worlds):
                tally += world
                for kind in ("differences", "refusals", "invalid"):
                    out.writelines(f"== {kind} ==\n{text}\n\n" for text in getattr(world, kind))
                out.flush()
                (tmp_path / "summary.txt").write_text(f"{tally.summary()}\n")

        with capsys.disabled():
            print(f"\nseed {SEED}\n{tally.summary()}\nEach finding is in {findings}")

        if tally.differences:
            pytest.fail("\n\n".join(tally.differences[:10]), pytrace=False)
        if ONLY_WORLD:
            pytest.skip("one world found no difference; it is too few for the shares")
        assert tally.routes.total() == total
        assert tally.with_rows >= tally.by_kylin / 2
        assert len(tally.invalid) < total / 50, "\n\n".join(tally.invalid[:10])
        return tally

    return run_worlds


@pytest.mark.live
def test_generated_queries_get_the_answers_of_starrocks(run_worlds):
    tally = run_worlds(run_world, COUNT)
    assert tally.by_kylin >= COUNT / 2
    assert len(tally.refusals) < tally.covered / 100, "\n\n".join(tally.refusals[:10])


def test_split_queries_get_them_while_segments_are_built(run_worlds):
    tally = run_worlds(run_building_world, SPLITS)
    assert tally.routes["split", "split_range"] >= SPLITS / 5
    assert tally.routes["split", "split_finish"] > 0
