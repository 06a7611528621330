"""The README and the tutorial are run as a reader would, and the manual's links and error kinds are checked."""

import re
import shlex
import subprocess

import pytest

from tests.e2e.steps import assert_holds, load
from tests.support.processors import needs_python, run_script
from tests.support.project import BINARY, CHECKOUT, HANG_TIMEOUT_S
from tests.support.telemetry import fetch, serving

pytestmark = pytest.mark.embedded_only

PAGES = [CHECKOUT / "README.md", CHECKOUT / "CONTRIBUTING.md", CHECKOUT / "deploy/README.md"]
PAGES += sorted((CHECKOUT / "docs").glob("*.md"))
# What differs from one run to the next, or between a terminal and a pipe.
VARYING = [
    (r"^\[\S+ [0-9a-f]{16}\] ", ""),
    (r"^\S+/shop/", ""),
    (r"\b[0-9a-f]{16}\b|\b\d{15,}\b", "ID"),
    (r"^  time: .*", "time"),
    (r"just now|[\d.]+ (ms|s|min)( ago)?\b", "TIME"),
    (r"[\d.]+ K?B\b", "SIZE"),
    (r" +", " "),
]


def blocks_of(page):
    """(the file that the text above says to save it as, the language, the text) of each fenced block."""
    return re.findall(r"(?:`([^`\n]+)`:\n\n)?```(\w+)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def steady(output):
    for pattern, stand_in in VARYING:
        output = re.sub(pattern, stand_in, output, flags=re.MULTILINE)
    return [line.strip() for line in output.strip().splitlines()]


class Reader:
    """Types commands into one terminal."""

    def __init__(self, project):
        self.project, self.folder = project, project.path
        self.env = project.env | {"PATH": f"{BINARY.parent}:{project.env['PATH']}"}

    def type(self, command, shown=None):
        words = shlex.split(command, comments=True)
        if words[0] == "cd":
            self.folder /= words[1]
        elif words[0] == "./dev":
            # One is this suite, and the other is run by test_the_demo.
            assert words[1:] in (["test"], ["demo"])
        elif words[:2] == ["floeline", "ui"]:
            with serving(self.project, *words[1:], cwd=self.folder) as address:
                assert '"up_to_date"' in fetch(f"{address}/api/status")[1]
        else:
            done = subprocess.run(
                ["bash", "-c", f"{{ {command}\n}} 2>&1"],
                cwd=self.folder,
                env=self.env,
                capture_output=True,
                text=True,
                timeout=HANG_TIMEOUT_S,
            )
            expected = (2, 3, 4) if "error: " in (shown or "") else (0,)
            assert done.returncode in expected, f"{command}\n{done.stdout}"
            assert shown is None or steady(done.stdout) == steady(shown), f"{command}\n{done.stdout}"

    def follow(self, page):
        blocks = blocks_of(page)
        assert blocks, f"{page.name} has nothing to type"
        for file, language, text in blocks:
            if language == "sh":
                for command in text.splitlines():
                    self.type(command)
            elif language == "console":
                for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                    self.type(*step.split("\n", 1))
            else:
                assert file, f"nothing would run this block:\n{text}"
                self.project.write(self.folder / file, text)


def test_the_tutorial(project):
    reader = Reader(project)
    reader.follow(CHECKOUT / "docs/tutorial.md")
    # Its files alone give the same tables again.
    show = "floeline sql 'FROM raw.orders ORDER BY ALL' && floeline sql 'FROM analytics.revenue ORDER BY ALL'"
    reader.type(f"({show}) > before && rm -r warehouse && floeline run pipelines && ({show}) | diff - before")


def test_the_readme(project):
    load(project, "raw.videos", "video_id,channel_id,views\n1,1,10\n2,1,5\n")
    load(project, "raw.channels", "channel_id,name\n1,Glacier Cam\n")
    Reader(project).follow(CHECKOUT / "README.md")
    assert_holds(project, "analytics.channel_views", "name videos", [("Glacier Cam", 2)])


def test_moving_from_spark(project):
    project.write("changes/1.csv", "order_id,status,updated_at,op\n1,new,1,I\n2,new,1,I\n1,paid,2,U\n2,,3,D\n")
    ((file, _, text),) = [block for block in blocks_of(CHECKOUT / "docs/from-spark.md") if block[1] == "yaml"]
    project.run("run", project.write(file, text))
    assert_holds(project, "shop.orders", "order_id status", [(1, "paid")])


@needs_python
def test_the_page_on_processors(project):
    load(project, "raw.videos", "video_id,channel_id,views\n1,1,10\n2,1,5\n", "--identifier", "video_id")
    project.write("videos.csv", "video_id,channel_id,views\n2,1,6\n")
    pipeline, module, (_, _, command), _, (_, _, script) = blocks_of(CHECKOUT / "docs/processors.md")
    for file, _, text in (pipeline, module):
        project.write(file, text)
    Reader(project).type(command)
    assert run_script(project, script).startswith("published 1\n")
    assert_holds(project, "analytics.channel_views", "channel_id views", [(1, 16)])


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
    assert [page.name for page in PAGES[1:] if f"{page.name})" not in readme] == []


def test_the_runbook_has_every_kind_of_error():
    kinds = re.findall(r'return "(\w+)";', (CHECKOUT / "src/base/error.cc").read_text())
    runbook = (CHECKOUT / "docs/runbook.md").read_text()
    assert "transient" in kinds and [kind for kind in kinds if f"## `{kind}`" not in runbook] == []
