"""A model whose table has no versions, and the rule that lets it answer."""

import re

from playwright.sync_api import expect

from integration.freshness import SALES, scene_fixture  # noqa: F401


def test_the_line_to_add_is_shown_until_a_rule_allows_staleness(open_page, scene):
    scene.define(SALES)
    scene.start({"freshness": {"max_staleness": "0"}}, catalog="hive")
    line = f"- {{project: {scene.name}, name: sales, max_staleness: 5m}}"
    page = open_page("/", turnout=scene.turnout)
    expect(page.get_by_role("status").filter(has_text="staleness")).to_contain_text(line)

    page.get_by_role("link", name="Indexes").click()
    expect(page.get_by_role("group", name="Settings to add")).to_have_text(line)
    page.get_by_role("row", name="No versions").get_by_role("link", name="sales").click()
    expect(page.get_by_role("status").filter(has_text=".sales has no versions")).to_be_visible()
    expect(page.get_by_role("group", name="Settings to add")).to_have_text(line)

    page.goto("/policy")
    page.get_by_role("button", name="Add rule").click()
    page.get_by_role("button", name="Add Allow staleness").click()
    page.get_by_label("Allow staleness", exact=True).fill("5m")
    expect(
        page.get_by_role("button", name=re.compile("rule-1.*Allow staleness 5m"))
    ).to_be_visible()
    page.get_by_role("button", name="Review and apply").click()
    page.get_by_label("Comment").fill("lag will do")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.goto("/indexes")
    expect(page.get_by_role("row", name="sales")).to_contain_text("Ready")
    expect(page.get_by_role("group", name="Settings to add")).to_have_count(0)
