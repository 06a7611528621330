"""`floeline ui`, in a browser."""

import json

import pytest

from scripts.browser import browser
from tests.e2e.steps import load, metadata_locations
from tests.support.pipelines import write_pipeline
from tests.support.project import find_program
from tests.support.telemetry import fetch, serving

pytestmark = pytest.mark.embedded_only

MARKUP = "<img src=x onerror=document.title=1>"
TABLE = "a.<b onclick=x>&lt;"


@pytest.fixture
def failing(project):
    """Two pipelines in a row. The second has published once, and then failed an audit on a value with markup."""
    load(project, "raw.s", f"id,{MARKUP}\n1,fine\n2,{MARKUP}!\n")
    write_pipeline(project, {"s": "raw.s"}, {"table": "a.copy"}, name="first", folder="pipelines")
    audit = {"name": f"audit {MARKUP}", "check": "id < 100"}
    target = {"table": TABLE, "partition_by": [f'"{MARKUP}"'], "audits": [audit]}
    write_pipeline(project, {"c": "a.copy"}, target, name="second", folder="pipelines")
    project.run("run", "pipelines")
    load(project, "raw.s", f"id,{MARKUP}\n100,</td>{MARKUP}\n101,\n")
    project.run("run", "pipelines", expect=3)


def test_the_page(project, failing, tmp_path):
    for number in range(3, 9):
        load(project, "raw.s", f"id\n{number}\n")
    chromium = find_program("chromium", "chromium-browser", "google-chrome")
    before = metadata_locations(project)
    with serving(project, "ui", "--port", "0") as address, browser(chromium, tmp_path / "profile") as page:
        page.open(address)
        page.wait_for("#health .heat i")
        assert page.texts("#graph .label") == ["raw.s", "first", "a.copy", "second", TABLE]
        assert page.texts("#summary .badge") == ["1 behind", "1 failing"]
        assert page.texts(".runs .badge") == ["audit failed", "published"] and "1 commit" in page.texts("#lag")[0]
        assert page.evaluate("document.querySelector('.runs .bar .audit').title").startswith("Auditing: ")

        assert page.texts(".sample th") == ["id", MARKUP]
        assert sorted(page.texts(".sample td")) == ["100", "101", f"</td>{MARKUP}", "NULL"]
        assert f"audit {MARKUP}" in page.texts("h3")[0] and page.texts("#health h2 span")[0] == TABLE
        assert any(title.startswith(f"{MARKUP}=") for title in page.texts(".heat i", of="title"))
        assert page.evaluate("[document.title, document.querySelectorAll('main img, main [onclick]').length]") == [
            "Floeline",
            0,
        ]

        page.click(".runs tr:last-child a")
        page.wait_for("#pipeline h2", "1 audit passed")
        page.click("#graph .node", "first")
        page.wait_for("#lag", "6 commits")
        page.click("#graph .node", "raw.s")
        page.wait_for(".finding pre", "floeline maintain raw.s --only compact")
        assert page.texts(".heat .shade-2") == [""]
        assert {url.startswith(address) for url in page.requested_urls()} == {True}
        assert metadata_locations(project) == before

        project.write("pipelines/first.yaml", f'"{MARKUP}": 1')
        page.wait_for("#trouble", f"Unknown key '{MARKUP}'")
        assert [each["pipeline"] for each in json.loads(fetch(f"{address}/api/status")[1])["pipelines"]] == ["second"]


def test_the_server_only_reads_and_only_for_its_own_page(project, failing):
    load(project, "raw.other", "id\n1\n")
    with serving(project, "ui", "--port", "0") as address:
        assert address.startswith("http://127.0.0.1:")
        (_, second) = json.loads(fetch(f"{address}/api/status")[1])["pipelines"]
        assert second["state"] == "failing"
        assert fetch(f"{address}/api/status", headers={"Host": "rebound.example"})[0] == 403
        assert fetch(f"{address}/api/status", method="POST")[0] == 405
        for path in ("api/health?table=raw.other", "api/health", "../pipelines/first.yaml"):
            assert fetch(f"{address}/{path}")[0] == 404
        assert "Cannot listen" in project.run("ui", "--port", address.rpartition(":")[2], expect=2).stderr
    assert "nowhere" in project.run("ui", "nowhere", expect=2).stderr
