"""A lookup table with versions that is loaded again with the rows that it had."""

import pytest

from integration.freshness import by_city, in_year, scene_fixture, star  # noqa: F401
from integration.harness import query

SHOPS = "(0, 'Oslo'), (1, 'Lima'), (2, 'Pune')"
OTHERS = "(0, 'Lima'), (1, 'Oslo'), (2, 'Pune')"
RELOADS = {
    "overwrite": ["INSERT OVERWRITE shops VALUES {rows}"],
    "truncate": ["TRUNCATE TABLE shops", "INSERT INTO shops VALUES {rows}"],
    "swap": [
        "CREATE TABLE next LIKE shops",
        "INSERT INTO next VALUES {rows}",
        "RENAME TABLE shops TO last, next TO shops",
        "DROP TABLE last",
    ],
}


def load(scene, rows, way="overwrite"):
    admin = scene.connect(None, "admin")
    for sql in RELOADS[way]:
        if way == "swap":
            scene.execute(sql.format(rows=rows))
        else:
            query(admin, sql.format(rows=rows))


@pytest.mark.parametrize(
    ("way", "kind", "model"),
    [
        ("overwrite", "INNER", star("INNER")),
        ("truncate", "LEFT", star("LEFT")),
        ("swap", "LEFT", star("LEFT", ["sold", "shop"], snapshots=True)),
    ],
    ids=RELOADS,
)
def test_only_other_rows_are_a_change(scene, way, kind, model):
    scene.partition().define(model)
    scene.start()
    scene.assert_on_kylin(by_city(kind))
    load(scene, OTHERS, way)
    scene.assert_saved(by_city(kind), "source_changed", "shops")
    load(scene, SHOPS, way)
    scene.assert_on_kylin(by_city(kind))
    with scene.down(crash=True):
        load(scene, SHOPS, way)
    scene.assert_on_kylin(by_city(kind))


@pytest.mark.parametrize(
    "model",
    [star("LEFT"), star("LEFT", ["sold", "shop"], snapshots=True)],
    ids=["segment", "snapshot"],
)
def test_a_build_from_other_rows_that_turnout_learns_of_late(scene, model):
    scene.partition().define(model)
    scene.start()
    scene.assert_on_kylin(by_city("LEFT"))
    with scene.down():
        load(scene, OTHERS)
        scene.box.refresh_segments("sales", "1998-06-01")
        load(scene, SHOPS)
    scene.assert_saved(by_city("LEFT", in_year(1998)), "source_changed", "shops")
    if model.snapshots:
        scene.assert_saved(by_city("LEFT", in_year(1997)), "source_changed", "snapshot")
    else:
        scene.assert_on_kylin(by_city("LEFT", in_year(1997)))


def test_a_reload_stays_forgiven_through_a_merge(scene):
    scene.partition().define(star("INNER"))
    scene.start()
    scene.assert_on_kylin(by_city("INNER"))
    with scene.down():
        load(scene, SHOPS)
    scene.assert_on_kylin(by_city("INNER"))
    with scene.down():
        scene.kylin.merge_segments("sales", scene.name)
    scene.assert_on_kylin(by_city("INNER"))


def test_without_checksums_a_reload_is_a_change(scene):
    scene.partition().define(star("INNER"))
    scene.start({"freshness": {"max_checksum_values": 0}})
    scene.assert_on_kylin(by_city("INNER"))
    load(scene, SHOPS)
    scene.assert_refused(by_city("INNER"), "source_changed", "shops")
