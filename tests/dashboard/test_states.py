"""What the views say when there is nothing to show, or something is down."""

import re

from playwright.sync_api import expect

from engines import ssb
from integration.turnout import API_TOKEN


def test_a_new_relay_has_an_empty_state_in_every_view(open_page, start_relay):
    relay = start_relay()
    page = open_page("/?from=2020-01-01T00:00Z&to=2020-01-02T00:00Z", turnout=relay)
    expect(page.get_by_role("row", name="Kylin Not configured")).to_be_visible()
    expect(page.get_by_text("No statements in this period")).to_be_visible()
    for path, text in {
        "/history?view=groups": "No statements in this period",
        "/running": "Nothing is running",
        "/policy": "No rules",
        "/explain": "Paste a query",
        "/explain#sql=SELECT+1": "StarRocks",
        "/indexes": "No models",
        "/advisor": "Kylin is not configured",
    }.items():
        page.goto(path)
        expect(page.get_by_role("main")).to_contain_text(text)
        expect(page.get_by_role("alert")).to_have_count(0)
    page.goto("/indexes/ssb/gone")
    expect(page.get_by_role("alert")).to_contain_text("gone")


def test_outages_of_starrocks_and_of_turnout_itself(open_page, start_relay, start_frontend):
    frontend = start_frontend()
    relay = start_relay({"starrocks": {"frontends": [f"{frontend.host}:{frontend.port}"]}})
    frontend.stop()
    page = open_page("/", account=None, turnout=relay)
    page.get_by_label("User").fill(ssb.ADMIN[0])
    page.get_by_label("Password").fill(ssb.ADMIN[1])
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("StarRocks")
    page.get_by_role("button", name="Use an API token").click()
    page.get_by_label("API token").fill(API_TOKEN)
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("No StarRocks frontend takes clients")
    expect(page.get_by_role("row", name="StarRocks Down")).to_be_visible()

    page.get_by_role("navigation").get_by_role("link", name="Running").click()
    expect(page.get_by_text("Nothing is running")).to_be_visible()
    relay.stop()
    expect(page.get_by_role("alert")).to_have_text(re.compile("cannot be reached.*out of date"))


def test_a_trusted_model_is_not_called_fresh(open_page, world):
    trusted = {"project": world.sandbox.name, "name": "sales", "freshness": "trust"}
    turnout = world.sandbox.start_turnout({"models": [trusted]}).wait_for_kylin()
    page = open_page(f"/indexes/{world.sandbox.name}/sales", turnout=turnout)
    expect(page.get_by_role("region", name="Gaps")).to_contain_text("Not checked")
    page.goto("about:blank")
    turnout.stop()


def test_problems_head_the_overview_until_they_end(open_page, world, bare_kylin):
    absent = [{"database": f"db{n}", "kylin_project": f"absent{n}"} for n in range(5)]
    own = {"database": world.sandbox.name, "kylin_project": world.sandbox.name}
    turnout = world.sandbox.start_turnout({"databases": [own, *absent]}).wait_for_kylin()
    bare_kylin.set_fault("http_500", route="metadata", matching="/tables")
    turnout.wait_for_log("cannot load Kylin's catalog")
    page = open_page("/", turnout=turnout)

    catalog = page.get_by_role("alert").filter(has_text="Kylin's models cannot be loaded")
    expect(catalog).to_contain_text(re.compile("Kylin answered /tables with.*Since"))
    projects = page.get_by_role("alert").filter(has_text="has no model that can be used")
    expect(projects.get_by_role("listitem")).to_have_count(3)
    projects.get_by_text("2 more").click()
    expect(projects.get_by_role("listitem").last).to_contain_text("absent4")

    bare_kylin.clear_faults()
    expect(catalog).to_have_count(0)
    page.goto("about:blank")
    turnout.stop()
