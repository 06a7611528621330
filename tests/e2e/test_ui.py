"""`floeline ui`, in a browser."""

import json
from itertools import combinations, starmap

import pytest

from scripts.browser import browser
from tests.e2e.steps import load, metadata_locations
from tests.support.page import chromium, overlap, page_of
from tests.support.pipelines import write_pipeline
from tests.support.telemetry import fetch, serving, wait_for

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


def test_the_page(project, failing):
    for number in range(3, 9):
        load(project, "raw.s", f"id\n{number}\n")
    before = metadata_locations(project)
    with page_of(project) as page:
        page.wait_for(".sample")
        assert sorted(page.texts("#graph .label")) == sorted(["raw.s", "first", "a.copy", "second", TABLE])
        assert page.texts("#summary .badge") == ["1 failing", "1 behind"]
        assert page.texts("#runs .badge") == ["audit failed", "published"] and "1 commit" in page.texts("#lag")[0]
        assert page.texts("#runs .bar .audit")[0].startswith("Auditing: ")
        assert "nothing was published" in page.texts(".verdict")[0]
        assert page.texts(".sample th") == ["id", MARKUP]
        assert sorted(page.texts(".sample td")) == ["100", "101", f"</td>{MARKUP}", "NULL"]
        assert f"audit {MARKUP}" in page.texts("h3")[0]

        page.click("#runs tr:last-child a")
        page.wait_for("#run", "1 audit passed")
        page.click("#graph .node", TABLE)
        page.wait_for("#health .heat i")
        assert page.texts("#health h2 span")[0] == TABLE
        assert any(title.startswith(f"{MARKUP}=") for title in page.texts(".heat i", of="title"))
        assert page.evaluate("[document.title, document.querySelectorAll('.page img, [onclick]').length]") == [
            f"{TABLE} · Floeline",
            0,
        ]

        page.click("#list a", "first")
        page.wait_for("#lag", "6 commits")
        page.click("#graph .node", "raw.s")
        page.wait_for(".finding pre", "floeline maintain raw.s --only compact")
        assert page.texts(".heat .shade-2") == [""]
        assert {url.startswith("http://127.0.0.1:") for url in page.requested_urls()} == {True}
        assert metadata_locations(project) == before

        project.write("pipelines/first.yaml", f'"{MARKUP}": 1')
        page.wait_for("#trouble", f"Unknown key '{MARKUP}'")
        assert page.texts("#list .name") == ["second"]


def test_a_refresh_keeps_the_selection_the_focus_and_the_scroll(project, failing):
    with page_of(project, "#pipeline=first", width=420, height=500) as page:
        page.wait_for("#runs a")
        page.press("/")
        for key in ("ArrowDown", "ArrowDown"):
            page.press(key)
        page.evaluate("getSelection().selectAllChildren(document.querySelector('#lag a'))")
        page.evaluate("for (const pane of document.querySelectorAll('#graph, #run-table')) pane.scrollLeft = 60")
        page.evaluate("scrollTo(0, 150)")
        panes = "['graph', 'run-table'].map((id) => document.getElementById(id).scrollLeft)"
        state = "[`${getSelection()}`, document.activeElement.id, scrollY, ..." + panes + "]"
        assert page.evaluate(state) == ["raw.s", "listed-first", 150, 60, 60]

        # The list changes its order too.
        project.run("run", "pipelines", "--waive", f"audit {MARKUP}")
        load(project, "raw.s", "id\n7\n")
        page.wait_for("#summary", "1 behind1 up to date")
        selection, focus, _, *scrolls = page.evaluate(state)
        assert (selection, focus, scrolls) == ("raw.s", "listed-first", [60, 60]) and page.evaluate("scrollY") > 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 420


def test_a_link_shows_the_run_that_it_names_or_says_that_it_has_gone(project, failing):
    failed, published = (run["run_id"] for run in project.run("status", "-s", "second", "--json").json["runs"])
    for number in range(22):
        load(project, "raw.s", f"id\n{number}\n")
        project.run("run", "pipelines", "--waive", f"audit {MARKUP}")
    with page_of(project, f"#pipeline=second&run={failed}") as page:
        page.wait_for("#run .verdict", "An audit failed")
        assert failed not in page.texts("#runs a") and len(page.texts("#runs a")) == 20
        page.evaluate(f"location.hash = 'pipeline=second&run={published}'")
        page.wait_for("#run", "1 audit passed")
        assert page.texts("#run h2 span")[0] == f"Run {published}"
        for gone in ("0123456789abcdef", "../../x"):
            page.evaluate(f"location.hash = 'pipeline=second&run={gone}'")
            page.wait_for("#run", f"has no record of the run {gone}")
            assert not page.texts("#run .cost")
        page.evaluate("location.hash = 'pipeline=third'")
        page.wait_for("#pipeline", "There is no pipeline of that name")


def test_a_join_has_one_node_for_each_table_a_place_for_each_lag_and_its_plan(project):
    rows = "".join(f"{number},{number % 7}\n" for number in range(2000))
    load(project, "raw.a", "id,k\n" + rows, "--identifier", "id")
    load(project, "raw.b", "k,name\n" + "".join(f"{k},n{k}\n" for k in range(7)), "--identifier", "k")
    target = {"table": "out.t", "sql": "SELECT name, count(*) AS n FROM a JOIN b USING (k) GROUP BY name"}
    write_pipeline(project, {"a": "default:raw.a", "b": "raw.b"}, target, name="joined", folder="pipelines")
    write_pipeline(project, {"a": "raw.a"}, {"table": "out.copy"}, name="copy", folder="pipelines")
    project.run("run", "pipelines")
    load(project, "raw.a", "id,k\n5000,1\n")
    project.run("run", "pipelines")
    load(project, "raw.a", "id,k\n5001,1\n")
    load(project, "raw.b", "k,name\n1,other\n")
    with page_of(project, "#pipeline=joined") as page:
        page.wait_for("#summary", "2 behind")
        assert sorted(page.texts("#graph .table .label")) == ["out.copy", "out.t", "raw.a", "raw.b"]
        labels = page.boxes("#graph .edge text")
        assert len(labels) == 3 and not any(starmap(overlap, combinations(labels + page.boxes(".node rect"), 2)))

        page.wait_for("#run .cost", "that a full run reads")
        assert page.texts("#run h3 .badge") == ["incremental"]
        plan = project.run("plan", "pipelines/joined.yaml", "--json").json["targets"][0]["operators"]
        assert len(page.texts("#run .tree li")) == len(plan) > len(page.texts("#run > .tree > li")) == 1
        assert all(each["rule"] in page.texts("#run > .tree")[0] for each in plan if not each["repeated"])


def test_staged_runs_long_runs_quarantine_history_and_environments(project):
    load(project, "raw.s", "id,n\n1,1\n2,-2\n", "--identifier", "id", "--property", "floeline.index.min-rows=0")
    target = {"table": "out.t", "identifier": "id", "audits": [{"check": "n > 0", "on_fail": "quarantine"}]}
    write_pipeline(project, {"s": "raw.s"}, target, folder="pipelines")
    run_id = project.run("run", "pipelines", "--json").json["run_id"]
    (record,) = project.warehouse.rglob(f"{run_id}.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"duration_ms": 170_000, "started_ms": 10**12}))
    project.run("run", "pipelines", "--env", "trial")
    load(project, "raw.s", "id,n\n3,3\n")
    staged = project.run("run", "pipelines", "--stage", "--json").json["run_id"]
    with page_of(project) as page:
        page.wait_for(".staged", f"Run {staged} is staged")
        assert page.texts("#pipeline .hint") == ["floeline publish pipelines/p.yaml"]
        assert "2 min 50 s" in page.texts("#runs td")

        page.click("#lag a", "out.t")
        page.wait_for("#quarantine", "out.t_quarantine holds 1 row")
        assert '{"id":2,"n":-2}' in page.texts("#quarantine td")
        page.wait_for("#history", "not on main")
        page.wait_for("#health", "It has no index")
        page.click("#history a", run_id)
        page.wait_for("#run", "took 2 min 50 s")
        page.click("#lag a", "raw.s")
        page.wait_for(".index", "It covers 3 of 3 rows")
        page.click("header a", "Environments")
        page.wait_for("#environments", "trial_out.t")


def test_an_incident_has_its_cause_first_and_a_list_that_keeps_its_order(project):
    load(project, "raw.s", "id\n1\n")
    for name, read in {"cause": "raw.s", "after": "out.cause", "a": "raw.s", "b": "raw.s", "c": "raw.s"}.items():
        project.write(f"pipelines/{name}.sql", f"-- table: out.{name}\nFROM {read}")
    project.run("run", "pipelines")
    load(project, "raw.s", "id\n2\n")
    project.write("pipelines/cause.sql", "-- table: out.cause\nSELECT nothing FROM raw.s")
    project.run("run", "pipelines", "-s", "cause+", expect=2)
    project.write("pipelines/typo.sql", "-- table: out.typo\n-- audit: []\nFROM raw.s")
    with page_of(project, "#pipeline=c") as page:
        page.wait_for("#summary", "1 not valid1 failing1 held back3 behind")
        assert page.texts("#list .name") == ["cause", "after", "a", "b", "c"]
        assert page.texts("#list [tabindex='0'] .name") == ["c"]
        page.click("#list a", "after")
        page.wait_for("#pipeline", "It was held back")


def test_a_staged_run_keeps_its_link_once_it_is_published(project):
    write_pipeline(project, {"s": "raw.s"}, {"table": "out.t"}, folder="pipelines")
    for id, flags in enumerate([[], ["--stage"]]):
        load(project, "raw.s", f"id\n{id}\n")
        project.run("run", "pipelines", *flags)
    project.run("publish", "pipelines")
    with page_of(project) as page:
        page.wait_for("#runs", "staged")
        # The latest run loads later, and would move the list from under the mouse.
        page.wait_for("#run", "It read")
        page.click("#runs tr:nth-child(3) a")
        page.wait_for("#run .verdict", "stopped on its branch")


def test_many_pipelines_by_keyboard(project):
    load(project, "raw.s", "id\n1\n")
    for number in range(30):
        read = f"out.m{number - 3}" if number >= 3 else "raw.s"
        project.write(f"pipelines/m{number}.sql", f"-- table: out.m{number}\nFROM {read}")
    project.run("run", "pipelines")
    project.write("pipelines/m28.sql", "-- table: out.m28\nSELECT nothing FROM out.m25")
    project.run("run", "pipelines", expect=2)
    with page_of(project) as page:
        page.wait_for("#summary", "1 failing29 up to date")
        assert page.texts("#list .name")[0] == "m28"
        page.wait_for("#pipeline h2", "m28")
        for key in [*"/m16", "Enter"]:
            page.press(key)
        page.wait_for("#pipeline h2", "m16")
        assert page.texts("#list .name") == ["m16", "m19"], "The second reads the first's table"
        assert sorted(page.texts("#graph .pipeline .label")) == ["m13", "m16", "m19"]

        page.click("#graph-all")
        page.wait_for("#graph", "m29")
        (chosen,), (pane,) = page.boxes("#graph [aria-current]"), page.boxes("#graph")
        assert pane["left"] <= chosen["left"] and chosen["right"] <= pane["right"] and chosen["width"] > 180
        scrolled = page.evaluate("document.getElementById('graph').scrollLeft")
        for action, x in [("mousePressed", 100), ("mouseMoved", 100), ("mouseMoved", 40), ("mouseReleased", 40)]:
            place = {"x": pane["left"] + x, "y": pane["top"] + 2}
            page.call("Input.dispatchMouseEvent", type=action, button="left", buttons=1, clickCount=1, **place)
        assert page.evaluate("document.getElementById('graph').scrollLeft") > scrolled


def test_the_page_says_when_its_server_has_stopped(project, failing):
    with browser(chromium(), project.home / "profile") as page:
        with serving(project, "ui", "--port", "0") as address:
            page.open(address)
            page.wait_for("#age", "as of")
        page.wait_for("#trouble", "Floeline is not answering")
        assert page.texts("#age .bad") and page.texts("#list .name") == ["second", "first"]


def test_the_server_only_reads_and_only_for_its_own_page(project, failing):
    load(project, "raw.other", "id\n1\n")
    with serving(project, "ui", "--port", "0") as address:
        assert address.startswith("http://127.0.0.1:")
        wait_for(lambda: json.loads(fetch(f"{address}/api/status")[1])["pipelines"][1]["state"] == "failing")
        assert fetch(f"{address}/api/status", headers={"Host": "rebound.example"})[0] == 403
        assert fetch(f"{address}/api/status", method="POST")[0] == 405
        for path in ("api/table?table=raw.other", "api/table", "api/run", "../pipelines/first.yaml"):
            assert fetch(f"{address}/{path}")[0] == 404
        assert "Cannot listen" in project.run("ui", "--port", address.rpartition(":")[2], expect=2).stderr
    assert "nowhere" in project.run("ui", "nowhere", expect=2).stderr
