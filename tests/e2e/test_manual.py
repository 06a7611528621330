"""The manual's examples are run as a reader would, and its links and error kinds are checked.

Pages that need servers, Spark, dbt or the packages are followed in those suites.
"""

import re
from datetime import UTC, datetime

import pyarrow as pa
import pytest

from tests.e2e.steps import assert_holds, load
from tests.support.manual import Reader, assert_in_cpp_examples, assert_like
from tests.support.processors import PACKAGE_FOLDER, needs_python, run_script
from tests.support.project import CHECKOUT

pytestmark = pytest.mark.embedded_only

PAGES = [CHECKOUT / "README.md", CHECKOUT / "CONTRIBUTING.md", CHECKOUT / "deploy/README.md"]
PAGES += sorted((CHECKOUT / "docs").rglob("*.md"))
VIDEOS = "video_id,channel_id,views,published_at\n1,1,10,2026-01-01T00:00:00\n2,1,5,2026-02-01T00:00:00\n"


@pytest.fixture
def channels(project):
    load(project, "raw.videos", VIDEOS, "--identifier=video_id")
    load(project, "raw.channels", "channel_id,name\n1,Glacier Cam\n", "--identifier=channel_id")
    return project


@pytest.fixture
def events(project):
    for id in range(6):
        load(project, "raw.events", f"id,day\n{id},2026-02-01\n")
    return project


def data_files(project, table):
    return len(project.catalog.load_table(table).scan().plan_files())


def test_the_readme(channels):
    Reader(channels).follow("README.md")
    assert_holds(channels, "analytics.channel_views", "name videos", [("Glacier Cam", 2)])


def test_the_guide_to_files(project):
    reader = Reader(project)
    reader.follow("docs/guides/files.md")
    # Its files alone give the same tables again.
    show = "floeline sql 'FROM raw.orders ORDER BY ALL' && floeline sql 'FROM analytics.revenue ORDER BY ALL'"
    reader.type(f"({show}) > before && rm -r warehouse && floeline run pipelines && ({show}) | diff - before")


def test_projects(project):
    load(project, "raw.orders", "id,customer,amount\n1,a,7\n2,a,15\n3,b,30\n", "--identifier=id")
    Reader(project).follow("docs/projects.md")
    assert_holds(project, "shop.large_orders", "id", [(2,), (3,)])
    assert_holds(project, "shop.totals", "customer total", [("b", 30)])
    assert not [table for table in project.tables() if table.startswith("dev_")]


def test_pipeline_files(project):
    load(project, "raw.videos", "video_id,channel_id,views,published_at\na,1,10,2026-01-01T00:00:00\n")
    load(project, "raw.channels", "channel_id,name\n1,Glacier Cam\n")
    Reader(project).follow("docs/pipelines.md")
    assert "unwatched videos are left out" in project.run("test", "video_performance.yaml").stdout
    project.run("run", "video_performance.yaml")
    assert_holds(project, "analytics.video_performance", "video_id channel", [("a", "Glacier Cam")])


@needs_python
def test_processors(channels):
    channels.env["PYTHONPATH"] = str(PACKAGE_FOLDER)
    Reader(channels).follow("docs/processors.md", cpp=assert_in_cpp_examples)
    assert_holds(channels, "analytics.channel_views", "channel_id views", [(1, 15)])


@needs_python
def test_the_api(project):
    printed = []
    Reader(project).follow(
        "docs/api.md", python=lambda code: printed.append(run_script(project, code)), cpp=assert_in_cpp_examples
    )
    assert printed[0].startswith("published 2\n") and "views < 25" in printed[0]


def test_commands(channels):
    channels.write("p.sql", "-- table: a.t\n-- audits: [{row_count: {min: 1}}]\nFROM raw.videos")
    report = channels.run("run", "p.sql", "--json").json
    Reader(channels).follow("docs/commands.md", json=lambda example: assert_like(example, report))


def test_incremental_sql(channels):
    def run_once_and_change():
        channels.run("run", "top_channels.sql")
        load(channels, "raw.videos", "video_id,views\n2,6\n")

    Reader(channels).follow("docs/incremental-sql.md", before=run_once_and_change)


def test_a_folder_of_files(project):
    Reader(project).follow("docs/file-sources.md")
    for day in "12":
        project.write(f"incoming/{day}/sales.csv", f"shop,amount\na,{day}\n")
        project.run("run", "totals.yaml")
    assert_holds(project, "shop.totals", "shop total", [("a", 3)])


def test_changing_a_table(project):
    project.write("1.parquet", pa.table({"id": pa.array([1], "int32"), "views": [1], "published_at": [datetime.now()]}))
    times = []
    for _ in range(2):
        project.run("load", "raw.videos", "1.parquet", "--again")
        times.append(datetime.now(UTC).replace(tzinfo=None).isoformat(timespec="milliseconds"))
    shown = {"2026-03-03 12:00": times[0], "2026-03-03": times[0], "2026-03-04": times[1]}
    Reader(project, replacing=shown).follow("docs/tables.md")
    assert_holds(project, "raw.videos", "id view_count", [(1, 1)] * 2)


def test_maintenance(events):
    def check_report(example):
        events.run("run", "events.yaml")
        assert_like(example, events.run("maintain", "analytics.events", "--json").json)

    load(events, "raw.videos", VIDEOS)
    Reader(events).follow("docs/maintenance.md", json=check_report)
    assert_holds(events, "analytics.events", "id", [(id,) for id in range(6)])


def test_compaction(events):
    assert data_files(events, "raw.events") > 1
    Reader(events).follow("docs/compaction.md")
    assert data_files(events, "raw.events") == 1


def test_indexes(project):
    project.write("videos.parquet", pa.table({"video_id": [1, 2], "channel_id": [1, 1]}))
    Reader(project).follow("docs/indexes.md")
    assert project.catalog.load_table("raw.videos").properties["floeline.index.columns.channel_id"] == "true"


def test_history(project):
    def ask(query):
        for plan, day in [("free", "2026-03-01"), ("paid", "2026-03-05")]:
            load(project, "raw.customers", f"id,plan,country,updated_at\n1,{plan},NO,{day}\n", "--identifier=id")
            project.run("run", "customers.yaml")
        assert project.arrow("sql", query)["plan"].to_pylist() == ["free"]

    Reader(project).follow("docs/history.md", sql=ask)


def test_erasure(project):
    load(project, "raw.users", "id,email\n1,ann@example.org\n2,bo@example.org\n", "--identifier=id")
    project.write("pipelines/copy.sql", "-- table: a.copy\nFROM raw.users")
    project.run("run", "pipelines")
    Reader(project).follow("docs/erasure.md")
    assert_holds(project, "a.copy", "id", [(2,)])


def test_every_example_has_a_test():
    tests = "".join(file.read_text() for file in (CHECKOUT / "tests").rglob("test_*.py"))
    followed = {CHECKOUT / page for page in re.findall(r'\.follow\(\s*"([^"]+)"', tests)}
    assert [page.name for page in PAGES if "```" in page.read_text() and page not in followed] == []
    # No test would see a block that is indented and not fenced.
    prose = {page.name: re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL) for page in PAGES}
    assert [name for name, text in prose.items() if "\n\n    " in text] == []


def test_every_link_leads_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
                assert anchor in anchors, f"{page.name} links to {path}#{anchor}"
    readme = PAGES[0].read_text()
    assert [page for page in PAGES[1:] if f"({page.relative_to(CHECKOUT)})" not in readme] == []


def test_the_runbook_has_every_kind_of_error():
    kinds = re.findall(r'return "(\w+)";', (CHECKOUT / "src/base/error.cc").read_text())
    runbook = (CHECKOUT / "docs/runbook.md").read_text()
    assert "transient" in kinds and [kind for kind in kinds if f"## `{kind}`" not in runbook] == []
