"""A build of new indexes can replace a segment's count, while its older indexes keep their rows."""

import pytest

from engines.kylin_models import Index
from integration.freshness import SALES, in_year, scene_fixture, total  # noqa: F401

NO_SAVING = {"kylin.engine.persist-flattable-enabled": "false"}
DOUBT = "freshness_unknown", "gained indexes", "refresh that segment"
BY_ID = "SELECT id, COUNT(*) FROM {db}.sales WHERE {year} GROUP BY id"


def build_wider_index(scene):
    scene.kylin.add_index(
        "sales", Index(["sold", "channel", "shop", "id"], ["COUNT(*)"]), scene.name
    )
    scene.kylin.build_indexes("sales", project=scene.name)


@pytest.mark.parametrize("overrides", [{}, NO_SAVING], ids=["with a warning", "without"])
def test_a_recount_before_turnout_started(scene, overrides):
    scene.kylin.set_overrides(overrides, scene.name)
    scene.define(SALES)
    scene.add_sale("1998-05-05")
    build_wider_index(scene)
    scene.start(catalog="hive")
    scene.assert_saved(total(), *DOUBT)
    scene.box.refresh_segments("sales")
    scene.assert_on_kylin(total())


def test_a_recount_while_turnout_runs(scene):
    """The count that was seen first still holds, and needs no scan to be contradicted."""
    scene.kylin.set_overrides(NO_SAVING, scene.name)
    scene.define(SALES)
    scene.start({"freshness": {"interval": "1h", "max_staleness": "3h"}}, catalog="hive")
    scene.assert_on_kylin(total())
    scene.add_sale("1998-05-05")
    build_wider_index(scene)
    scene.assert_on_kylin(BY_ID.replace("{year}", in_year(1995)))
    scene.assert_saved(total(), "source_changed", "has changed", "1998-01-01")


def test_versions_make_up_for_the_count(scene):
    scene.kylin.set_overrides(NO_SAVING, scene.name)
    scene.partition().define(SALES)
    scene.add_sale("1998-05-05")
    build_wider_index(scene)
    scene.start()
    scene.assert_saved(total(), "source_changed", "1998-01-01")
    scene.assert_on_kylin(total(in_year(1995)))


def test_a_dropped_partition_leaves_no_version(scene):
    scene.kylin.set_overrides(NO_SAVING, scene.name)
    scene.partition().define(SALES)
    scene.execute(f"DELETE FROM sales WHERE {in_year(1995)}")
    scene.partition(bounds=[f"{year}-01-01" for year in range(1996, 2000)])
    build_wider_index(scene)
    scene.start()
    scene.assert_saved(total(), *DOUBT, "1995-01-01")
    scene.assert_on_kylin(total(in_year(1996)))


def merge_after_a_sale(scene, recount_first=False):
    """The sale's partition is swapped in, with a time from before the model."""
    scene.define(SALES)
    scene.add_sale("1998-05-05")
    scene.partition()
    if recount_first:
        build_wider_index(scene)
    scene.kylin.merge_segments("sales", scene.name)


def test_a_merge_after_a_recount(scene):
    merge_after_a_sale(scene, recount_first=True)
    scene.start()
    scene.assert_saved(total(), *DOUBT)
    scene.box.refresh_segments("sales")
    scene.assert_on_kylin(total())


def test_a_recount_after_a_merge(scene):
    scene.kylin.set_overrides(NO_SAVING, scene.name)
    merge_after_a_sale(scene)
    build_wider_index(scene)
    scene.start()
    scene.assert_saved(total(), *DOUBT)


def test_a_merge_keeps_the_old_count(scene):
    merge_after_a_sale(scene)
    scene.start()
    scene.assert_saved(total(), "source_changed", "built from 48 rows")
