import re
from datetime import datetime
from zoneinfo import ZoneInfo

import pymysql
import pytest
from playwright.sync_api import expect

from dashboard.world import COVERED, FINISHED, SPLIT
from engines import ssb
from integration.clients import query


def rows(page, table="Statements"):
    return page.get_by_role("table", name=table).locator("tbody tr")


def test_filters_live_in_the_address(open_page, world):
    world.run("SELECT 'a needle & 100%'", program_name="tailor")
    world.run("SELECT 'a needle & 100%' FROM nowhere")
    page = open_page("/history")
    expect(rows(page).first).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type("needle & 100%")
    page.keyboard.press("Enter")
    expect(rows(page)).to_have_count(2)
    page.get_by_label("Outcome").select_option("error")
    expect(rows(page)).to_have_text([re.compile("nowhere")])

    page.reload()
    expect(rows(page)).to_have_count(1)
    expect(page.get_by_role("searchbox")).to_have_value("needle & 100%")
    page.get_by_role("button", name="More filters").click()
    page.get_by_label("Application", exact=True).fill("tailor")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    page.get_by_role("link", name="Remove the filter Application").click()
    expect(rows(page)).to_have_count(1)
    page.get_by_role("link", name="Clear filters").click()
    expect(page.get_by_role("searchbox")).to_have_value("")


def test_paging_the_heaviest_and_grouping(open_page, world):
    with world.sandbox.connect(world.turnout, program_name="pager") as connection:
        query(connection, "SELECT SLEEP(0.3), c_name FROM customer LIMIT 1")
        for number in range(1, 56):
            query(connection, f"SELECT c_name FROM customer LIMIT {number}")
    world.run("SELECT 1")
    page = open_page("/history?application=pager&search=c_name")
    expect(rows(page)).to_have_count(50)
    page.get_by_role("link", name="Older").click()
    expect(rows(page)).to_have_count(6)

    page.get_by_role("link", name="Heaviest").click()
    expect(rows(page).filter(has_text="SLEEP")).to_have_count(1)
    expect(page.get_by_role("columnheader", name="Duration")).to_have_attribute(
        "aria-sort", "descending"
    )
    page.get_by_role("link", name="Rows").click()
    expect(rows(page).first).to_contain_text("LIMIT 55")

    page.get_by_role("link", name="By fingerprint").click()
    page.get_by_role("link", name="Runs").click()
    expect(rows(page, "Fingerprints")).to_have_count(2)
    expect(rows(page, "Fingerprints").first.get_by_role("cell").nth(3)).to_have_text("55")
    page.get_by_role("link", name="SLEEP").click()
    expect(rows(page)).to_have_text([re.compile("SLEEP")])


def test_a_record_shows_its_decision_and_timeline(open_page, world):
    record = world.run(COVERED)
    page = open_page(f"/history?search={record['query_id']}")
    rows(page).get_by_role("cell", name="covered").click()
    expect(page).to_have_url(f"/history/{record['query_id']}")
    expect(page.get_by_role("region", name="Decision")).to_contain_text(re.compile("Kylin.*sales"))
    expect(page.get_by_role("group", name="Kylin SQL")).to_have_text(record["kylin_sql"])
    expect(page.get_by_role("region", name="Timeline")).to_contain_text(
        re.compile("Planning.*Kylin")
    )
    page.get_by_role("link", name="Explain now").click()
    expect(page.get_by_role("textbox", name="SQL")).to_have_value(COVERED)
    expect(page.get_by_role("region", name="Route")).to_contain_text("covered")

    page.goto("/history/00000000-0000-7000-8000-000000000000")
    expect(page.get_by_text("No record has this id")).to_be_visible()


def test_a_record_tells_how_old_its_evidence_was(open_page, world):
    record = world.run(COVERED)
    page = open_page("/history")
    for age, words in (0, "Confirmed after the statement arrived"), (2_500_000, "confirmed 2.5"):
        reply = record | {"evidence_age_us": age}
        page.route("**/api/history/*", lambda route, _, reply=reply: route.fulfill(json=reply))
        page.goto(f"/history/{record['query_id']}")
        expect(page.get_by_role("region", name="Details")).to_contain_text(words)
    page.unroute("**/api/history/*")
    page.goto(f"/history/{world.run('SELECT 1')['query_id']}")
    expect(page.get_by_role("region", name="Details")).to_contain_text("Outcome")
    expect(page.get_by_role("region", name="Details")).not_to_contain_text("Freshness")


def test_a_split_query_shows_both_parts_and_their_ranges(open_page, world):
    record = world.run(SPLIT)
    assert record["engine"] == "split"
    assert "1995" in record["ranges"]["starrocks"][0]
    page = open_page(f"/history/{record['query_id']}")
    for key, name in ("kylin", "Kylin's part"), ("starrocks", "StarRocks' part"):
        part = page.get_by_role("region", name=name)
        expect(part.get_by_role("listitem")).to_have_text(record["ranges"][key])
        expect(part.get_by_role("group")).to_have_text(record[f"{key}_sql"])

    page.goto(f"/history/{world.run(FINISHED)['query_id']}")
    expect(page.get_by_role("region", name="StarRocks' part")).to_contain_text(
        "SELECT reverse(turnout_0)"
    )
    expect(page.get_by_text("Ranges")).to_have_count(0)


def test_sql_stays_text(open_page, world):
    markup = "<img src=x onerror=alert(1)></pre><b>"
    record = world.run(f"SELECT `{markup}`, 'left\u202eright'", program_name=markup)
    page = open_page("/history?search=onerror")
    expect(rows(page).first).to_contain_text(markup)
    rows(page).first.get_by_role("link").click()
    expect(page.get_by_role("alert")).to_contain_text(record["error"])
    expect(page.get_by_role("group", name="SQL")).to_have_text(
        f"SELECT `{markup}`, 'left\\u{{202e}}right'"
    )
    expect(page.get_by_role("link", name=markup)).to_be_visible()
    expect(page.locator("main img")).to_have_count(0)


def test_large_numbers_keep_their_digits(open_page, world):
    record = world.run("SELECT 1")
    page = open_page("/running")
    large = 2**63 - 1
    page.route(
        "**/api/history/*",
        lambda route: route.fulfill(json=record | {"rows": large, "connection_id": large}),
    )
    page.goto(f"/history/{record['query_id']}")
    details = page.get_by_role("region", name="Details")
    expect(details).to_contain_text(f"{large:,}")
    expect(details.get_by_role("link", name=str(large))).to_be_visible()


def test_a_running_query_is_found_by_its_minute_and_cancelled(open_page, world):
    zone = "Asia/Kolkata"
    viewer = open_page("/running", account=ssb.DEMO, timezone_id=zone)
    expect(viewer.get_by_text("Nothing is running")).to_be_visible()
    with world.hanging("stuck") as running:
        expect(rows(viewer, "Running queries")).to_contain_text("SELECT 'stuck'")
        expect(viewer.get_by_role("button", name="Cancel")).to_have_count(0)

        viewer.goto("/history?search=stuck")
        viewer.get_by_label("Running at").fill(f"{datetime.now(ZoneInfo(zone)):%Y-%m-%dT%H:%M}")
        viewer.get_by_role("button", name="Search").click()
        expect(viewer.get_by_text("Statements that were running at")).to_be_visible()
        expect(viewer.locator("[aria-busy=true]")).to_have_count(0)
        expect(rows(viewer)).to_have_text([re.compile("stuck.*Running")])

        page = open_page("/running")
        page.get_by_role("button", name="Cancel").click()
        page.keyboard.press("Escape")
        expect(page.get_by_role("button", name="Cancel")).to_be_focused()
        assert not running.done()
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Cancel query").click()
        with pytest.raises(pymysql.MySQLError):
            running.result(60)
    expect(page.get_by_text("Nothing is running")).to_be_visible()
    viewer.get_by_label("Running at").fill("2020-01-01T10:42")
    viewer.get_by_role("button", name="Search").click()
    expect(viewer.get_by_text("Nothing matches")).to_be_visible()
