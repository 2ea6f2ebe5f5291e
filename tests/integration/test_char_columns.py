"""The probe calls every CHAR column a VARCHAR, and the statement itself does so only sometimes."""

from engines.kylin_models import Index
from integration.freshness import model, scene_fixture  # noqa: F401
from integration.harness import assert_same_answer, query

GROUPED = "SELECT channel, SUM(amount) FROM sales GROUP BY 1"


def test_the_client_gets_the_definition_of_its_own_statement(scene):
    scene.execute("ALTER TABLE sales MODIFY channel CHAR(5)")
    indexes = [Index(["sold", "channel"]), Index(["sold", "channel", "id"], table=True)]
    scene.partition().define(model(indexes=indexes))
    scene.start()
    scene.assert_on_kylin("SELECT id FROM sales")
    plain = "SELECT channel, id FROM sales"
    assert query(scene.direct, plain).columns != query(scene.direct, f"{plain} LIMIT 0").columns
    for sql in plain, f"SELECT * FROM ({plain}) t", "SELECT DISTINCT channel FROM sales":
        assert "is a CHAR" in assert_same_answer(scene.client, scene.direct, sql).detail
    assert assert_same_answer(scene.client, scene.direct, GROUPED).engine == "kylin"
