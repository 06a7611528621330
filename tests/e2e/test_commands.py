"""What the commands print, and the example projects."""

import csv
import io
import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pyarrow.parquet as pq
import pytest

from tests.e2e.steps import assert_holds, load, main_snapshot, run, write_pipeline
from tests.support.project import BINARY, CHECKOUT
from tests.support.rows import assert_same_rows

RUN_KEYS = {"requests", "pipeline", "run_id", "outcome", "resumed", "data_bytes_read", "duration_ms", "targets"}
RUN_KEYS |= {"stages", "audits"}
TARGET_KEYS = {"table", "snapshot_id", "strategy", "inserted", "updated", "deleted", "quarantined"}


@pytest.mark.parametrize("command", [("scan", "a.t"), ("sql", "FROM a.t"), ("changes", "a.t")], ids=lambda c: c[0])
def test_every_output_format(project, command):
    load(project, "a.t", 'id,v\n1,"é, ""x"""\n2,\n')
    extra = {"_change_type": "INSERT"} if command[0] == "changes" else {}
    rows = [{"id": 1, "v": 'é, "x"'} | extra, {"id": 2, "v": None} | extra]
    as_text = [{name: str(value or "") for name, value in row.items()} for row in rows]

    table = project.run(*command).stdout.splitlines()
    assert table[0].split() == list(rows[0]) and table[3].split()[:2] == ["2", "NULL"] and table[-1] == "(2 rows)"
    assert_same_rows(csv.DictReader(io.StringIO(project.run(*command, "--format", "csv").stdout)), as_text)
    assert_same_rows(project.run(*command, "--format", "jsonl").json_lines, rows)

    project.run(*command, "-o", "out.csv")
    assert_same_rows(csv.DictReader(io.StringIO((project.path / "out.csv").read_text())), as_text)
    project.run(*command, "-o", "out.jsonl")
    assert_same_rows(map(json.loads, (project.path / "out.jsonl").read_text().splitlines()), rows)
    report = project.run(*command, "-o", "out.parquet", "--json").json
    assert report["rows"] == 2 and report["data_bytes_read"] > 0
    assert_same_rows(pq.read_table(project.path / "out.parquet"), rows)


def test_the_json_of_each_outcome(project):
    loaded = load(project, "raw.s", "id\n1\n", "--identifier", "id").json
    assert set(loaded) == RUN_KEYS and set(loaded["targets"][0]) == TARGET_KEYS
    assert loaded["targets"][0]["snapshot_id"] == str(main_snapshot(project, "raw.s"))

    write_pipeline(project, {"table": "a.t", "audits": [{"check": "id < 3"}]})
    first = run(project).json
    assert (first["pipeline"], first["outcome"], first["resumed"]) == ("p", "published", False)
    assert set(first["targets"][0]) == TARGET_KEYS | {"reason"} and first["targets"][0]["strategy"] == "recompute"

    load(project, "raw.s", "id\n2\n")
    second = run(project)
    assert len(second.stdout.splitlines()) == 1 and set(second.json) == RUN_KEYS
    assert set(second.json["targets"][0]) == TARGET_KEYS and second.json["targets"][0]["strategy"] == "incremental"
    assert second.json["data_bytes_read"] > 0 and second.json["run_id"] != first["run_id"]

    load(project, "raw.s", "id\n3\n")
    for outcome, exit_code, options in (("audit_failed", 3, ()), ("failed", 2, ("--no-such-flag",))):
        report = run(project, *options, expect=exit_code).json
        assert report["outcome"] == outcome and set(report["error"]) == {"kind", "message", "hint"}


def test_help_lists_the_common_flags_once(project):
    text = project.run("load", "--help").stdout
    assert "Option Group" not in text and text.count("--memory-limit") == 1
    assert text.index("--identifier") < text.index("FOR EVERY COMMAND") < text.index("--threads")


@pytest.mark.embedded_only
def test_init_writes_a_project_that_runs(project):
    project.run("init")
    project.run("test", "pipelines")
    project.write("incoming/day-2.csv", "video_id,channel,title,views,updated_at\nv9,cut short\n")
    project.run("run", "pipelines")
    assert_holds(project, "analytics.channels", "channel total_views", [("Glacier Cam", 6600), ("Polar Kitchen", 310)])
    assert_holds(project, "raw.videos_quarantine", "source", [(str(project.path.resolve() / "incoming/day-2.csv"),)])
    assert "is there already" in project.run("init", expect=2).stderr


def test_progress_shows_only_on_a_terminal(project):
    assert load(project, "a.t", "id\n1\n").stderr == ""
    screen, terminal = pty.openpty()
    command = [BINARY, "load", "a.t", "rows.csv", "--again", "--json"]
    with subprocess.Popen(command, cwd=project.path, env=project.env, stdout=subprocess.PIPE, stderr=terminal) as child:
        os.close(terminal)
        shown = b""
        # Linux ends a terminal's output with an error.
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
        os.close(screen)
        assert json.load(child.stdout)["outcome"] == "published"
    assert child.returncode == 0
    assert "░" in shown.decode() and b"%" in shown
    assert shown.endswith(b"\r\033[K"), "the bar must be erased at the end"


def test_the_demo(project):
    folder = project.path / "demo"
    command = [sys.executable, CHECKOUT / "examples/demo/demo.py", "--rows", "2000", "--folder", folder]
    demo = subprocess.run(command, env=project.env | {"FLOELINE_BINARY": str(BINARY)}, capture_output=True, text=True)
    assert demo.returncode == 0, demo.stdout + demo.stderr
    for text in ("(incremental)", "no_more_likes_than_views of", "failed on 3 rows", "nothing to do", "equal to its"):
        assert text in demo.stdout
    assert "Killed (signal 9" in demo.stdout
    assert "1 passed" in project.run("test", CHECKOUT / "examples/videos").stderr
