"""The demo's own start-up and printed queries, on free ports."""

import json
import re
from contextlib import ExitStack

import demo
from engines import ssb
from engines.process import HOST, free_port
from integration.clients import last_route, query


def test_the_demo_shows_every_engine_and_fills_the_dashboard(monkeypatch, tmp_path, capsys):
    for name in "TURNOUT_PORT", "ADMIN_PORT", "STARROCKS_PORT", "KYLIN_PORT":
        monkeypatch.setattr(demo, name, free_port())
    monkeypatch.setattr(demo, "ADMIN_URL", f"http://{HOST}:{demo.ADMIN_PORT}")
    monkeypatch.setattr(demo, "FOLDER", tmp_path / "demo")
    monkeypatch.setattr(demo, "TRAFFIC_SECONDS", 0)
    with ExitStack() as stack:
        turnout = demo.start(stack, busy=True)
        assert "freshness" not in turnout.settings
        assert "probe_lifetime" not in turnout.settings["starrocks"]
        demo.show_queries(turnout)
        assert re.findall(r"Answered by (.*)", capsys.readouterr().out) == [
            "kylin (covered)",
            "kylin (covered)",
            "split (split_finish)",
            "starrocks (missing_dimension)",
            "starrocks (approximate_measure)",
            "starrocks (not_aggregated)",
            "split (split_range)",
        ]
        with turnout.connect() as client:
            assert query(client, "SELECT COUNT(*) FROM lineorder").value == str(ssb.DEFAULT_LINES)
            assert last_route(client).engine == "kylin"

        def get(path):
            return json.loads(turnout.http(f"/api/{path}", demo.API_TOKEN)[1])

        assert all(rule["hits"] for rule in get("policy/hits")["items"])
        assert {gap["kind"] for gap in get("indexes/shop/orders")["gaps"]} == {"hole", "stale"}
        assert [entry["project"] for entry in get("quarantines")["items"]] == ["shop"]
        assert {proposal["model"] for proposal in get("advisor")["proposals"]} >= {"sales", "star"}
