"""`floeline run`: write modes, schema changes, and tables shared with PyIceberg."""

import csv
import itertools

import duckdb
import pyarrow as pa
import pytest

from tests.e2e.steps import assert_holds, counts, load, main_snapshot, metadata_locations, run, write_pipeline
from tests.support.rows import assert_same_rows, columns


def test_each_write_mode_follows_its_source_and_then_commits_nothing(project):
    write_pipeline(
        project,
        {"table": "a.sync", "sql": "FROM s WHERE n > 0", "identifier": ["id"]},
        {"table": "a.upsert", "sql": "SELECT id, n * 2 AS n, _change_type FROM changes.s", "identifier": ["id"]},
        {"table": "a.append", "sql": "SELECT id, _change_type AS what FROM changes.s", "write": "append"},
    )
    load(project, "raw.s", "id,n\n1,1\n2,2\n3,3\n", "--identifier", "id")
    run(project)
    load(project, "raw.s", "id,n\n1,1\n2,0\n4,4\n", "--write", "sync")
    result = run(project)
    assert [counts(result, target) for target in range(3)] == [(1, 0, 2, 0), (1, 1, 1, 0), (4, 0, 0, 0)]
    assert {target["strategy"] for target in result.json["targets"]} == {"incremental"}
    assert_holds(project, "a.sync", "id n", [(1, 1), (4, 4)])
    assert_holds(project, "a.upsert", "id n", [(1, 2), (2, 0), (4, 8)])
    log = [(i, "INSERT") for i in range(1, 5)] + [(2, "UPDATE_BEFORE"), (2, "UPDATE_AFTER"), (3, "DELETE")]
    assert_holds(project, "a.append", "id what", log)

    before = metadata_locations(project)
    assert run(project).json["outcome"] == "up_to_date"
    assert metadata_locations(project) == before


def test_an_append_target_refuses_an_update_in_a_plain_source(project):
    write_pipeline(project, {"table": "a.t", "write": "append"})
    for text in ("id,n\n1,1\n", "id,n\n2,2\n"):
        load(project, "raw.s", text, "--identifier", "id")
        run(project)
    load(project, "raw.s", "id,n\n1,9\n")
    assert "append" in run(project, expect=2).stderr
    assert_holds(project, "a.t", "id n", [(1, 1), (2, 2)])


def test_each_file_is_taken_once(project):
    write_pipeline(project, {"table": "a.t"}, sources={"s": {"files": "in/*.csv"}})
    assert "no file matches" in project.run("run", "p.yaml").stdout
    project.write("in/1.csv", "n\n1\n")
    run(project)
    project.write("in/copy.csv", "n\n1\n")
    project.write("in/2.csv", "n\n2\n")
    run(project)
    assert run(project).json["outcome"] == "up_to_date"
    assert_holds(project, "a.t", "n", [(1,), (1,), (2,)])


@pytest.mark.parametrize(
    ("policy", "exit_code", "rows"),
    [
        ("add", 0, [{"id": 1, "extra": None}, {"id": 2, "extra": "x"}]),
        ("ignore", 0, [{"id": 1}, {"id": 2}]),
        ("fail", 2, [{"id": 1}]),
    ],
)
def test_on_schema_change(project, policy, exit_code, rows):
    write_pipeline(project, {"table": "a.t", "on_schema_change": policy})
    load(project, "raw.s", "id\n1\n", "--identifier", "id")
    run(project)
    load(project, "raw.s", "id,extra\n2,x\n")
    assert ("extra" in run(project, expect=exit_code).stderr) == (policy != "ignore")
    assert_same_rows(project.rows("a.t"), rows)


def numbers(rows):
    return pa.table({"id": list(rows), "n": list(rows.values())})


def test_a_source_that_pyiceberg_appends_to_overwrites_and_deletes_from(project):
    project.catalog.create_namespace("raw")
    source = project.catalog.create_table("raw.s", numbers({0: 0}).schema)
    write_pipeline(project, {"table": "a.t", "sql": "SELECT id, n + 1 AS n FROM s", "identifier": ["id"]})
    source.append(numbers({1: 1, 2: 2, 3: 3}))
    run(project)
    steps = [
        (lambda: source.append(numbers({4: 4})), [(4, 4, "INSERT")]),
        (lambda: source.delete("id = 2"), [(2, 2, "DELETE")]),
        (
            lambda: source.overwrite(numbers({1: 1, 3: 30})),
            [(3, 3, "UPDATE_BEFORE"), (3, 30, "UPDATE_AFTER"), (4, 4, "DELETE")],
        ),
    ]
    for change, net_changes in steps:
        start = main_snapshot(project, "raw.s")
        source.refresh()
        change()
        found = project.changes("raw.s", "--from", start, "--identifier", "id")
        assert_same_rows(columns(found, "id", "n", "_change_type"), net_changes)
        assert run(project).json["targets"][0]["strategy"] == "incremental"
        assert_holds(project, "a.t", "id n", [(row["id"], row["n"] + 1) for row in project.rows("raw.s")])


def test_a_target_that_pyiceberg_made_and_changes(project):
    project.catalog.create_namespace("a")
    target = project.catalog.create_table("a.t", numbers({0: 0}).schema)
    target.append(numbers({1: 1, 7: 7}))
    load(project, "raw.s", "id,n\n1,1\n2,2\n")
    write_pipeline(project, {"table": "a.t", "identifier": ["id"]})
    assert "--adopt" in run(project, expect=2).stderr
    assert counts(run(project, "--adopt", "recompute")) == (1, 0, 1, 0)

    for change, repair in (
        (lambda: target.append(numbers({9: 9})), (0, 0, 1, 0)),
        (lambda: target.delete("id = 1"), (1, 0, 0, 0)),
        (lambda: target.overwrite(numbers({1: 10, 2: 2})), (0, 1, 0, 0)),
    ):
        target.refresh()
        change()
        assert counts(run(project)) == repair
        assert_holds(project, "a.t", "id n", [(1, 1), (2, 2)])


TRENDING_QUERIES = {
    "a.popular": "SELECT video_id, title, views, date FROM s WHERE views > 100000",
    "a.channels": "SELECT channel_title, count(*) AS videos, sum(views)::BIGINT AS views FROM s GROUP BY ALL",
}


def trending_days(file):
    """The header, and each day's (bytes, fields) with a sequence number in front. A damaged record has no fields."""
    header, *lines = file.read_bytes().splitlines()
    records, day = [], None
    for number, line in enumerate(lines):
        fields = next(csv.reader([line.decode()]))
        is_whole = len(fields) == header.count(b",") + 1
        day = fields[-1] if is_whole else day
        records.append((day, b"%d,%s" % (number, line), fields if is_whole else None))
    days = itertools.groupby(records, key=lambda record: record[0])
    return b"seq," + header, [[record[1:] for record in group] for _, group in days]


@pytest.mark.many_rows
def test_a_month_of_trending_videos_day_by_day(project, shared):
    header, days = trending_days(shared / "data/youtube-trending-us.csv")
    identifiers = (["video_id"], ["channel_title"])
    targets = zip(TRENDING_QUERIES.items(), identifiers, strict=True)
    write_pipeline(project, *({"table": table, "sql": sql, "identifier": key} for (table, sql), key in targets))
    options = (
        "--identifier",
        "video_id",
        "--sequence-by",
        "seq",
        "--on-error",
        "quarantine",
        "--column",
        "date:string",
    )
    videos, damaged = {}, []
    for number, records in enumerate(days):
        name = str(project.path / f"day-{number}.csv")
        load(project, "raw.s", b"\n".join([header, *(line for line, _ in records), b""]), *options, name=name)
        strategies = {target["strategy"] for target in run(project).json["targets"]}
        assert strategies == {"incremental" if number else "recompute"}

        damaged += [(name, place, line) for place, (line, fields) in enumerate(records, 2) if not fields]
        videos |= {
            f[0]: {"video_id": f[0], "title": f[1], "channel_title": f[2], "views": int(f[5]), "date": f[10]}
            for _, f in records
            if f
        }
        duckdb.register("s", pa.Table.from_pylist(list(videos.values())))
        for table, sql in TRENDING_QUERIES.items():
            assert_same_rows(project.rows(table), duckdb.sql(sql).to_arrow_table(), f"{table} after {name}")

    assert (len(project.rows("raw.s")), len(damaged)) == (1800, 6)
    assert_holds(project, "raw.s_quarantine", "source line raw", damaged)


@pytest.mark.no_cross_check
def test_columns_that_sql_only_passes_on_keep_their_types(project):
    load(
        project,
        "raw.s",
        "id,code,at\n1,0a0b,2026-01-01T00:00:00.000000001Z\n",
        *("--column", "code:fixed[2]", "--column", "at:timestamptz_ns", "--format-version", "3"),
    )
    write_pipeline(project, {"table": "out.t", "format_version": 3})
    run(project)
    types = [str(field.field_type) for field in project.catalog.load_table("out.t").schema().fields]
    assert types == ["long", "fixed[2]", "timestamptz_ns"]
    assert project.arrow("scan", "out.t") == project.arrow("scan", "raw.s")


def test_sql_refuses_a_column_that_it_would_take_for_another(project):
    project.catalog.create_namespace("raw")
    rows = pa.table({"id": [1, 2], "ID": [2, 1]})
    project.catalog.create_table("raw.s", rows.schema).append(rows)
    write_pipeline(project, {"table": "out.t", "sql": 'SELECT "ID" AS other FROM s'})
    for command in (["run", "p.yaml"], ["sql", 'SELECT "ID" FROM raw.s'], ["scan", "raw.s", "--where", '"ID" = 1']):
        assert "cannot tell the column ID from id" in project.run(*command, expect=2).stderr
    assert project.arrow("sql", "SELECT id FROM raw.s WHERE ID_1 = 1").to_pylist() == [{"id": 2}]


@pytest.mark.parametrize("write", ["sync", "upsert", "append"])
def test_a_new_audit_runs_even_when_no_row_has_changed(project, write):
    load(project, "raw.s", "id,v\n1,5\n")
    target = {"table": "out.t", "identifier": ["id"], "write": write}
    write_pipeline(project, target)
    run(project)
    write_pipeline(project, target | {"audits": [{"check": "v > 100"}]})
    run(project, expect=3)
    write_pipeline(project, target | {"audits": [{"check": "v > 1"}]})
    assert counts(run(project)) == (0, 0, 0, 0)
    assert run(project).json["outcome"] == "up_to_date"


def test_a_layout_that_an_existing_table_does_not_have_is_pointed_out(project):
    assert "keeps its own" not in load(project, "raw.s", "id,v\n1,5\n", "--partition-by", "v").stderr
    assert "keeps its own" not in load(project, "raw.s", "id,v\n2,5\n", "--partition-by", "v").stderr
    result = load(project, "raw.s", "id,v\n3,5\n", "--partition-by", "id", "--format-version", "3")
    assert "raw.s exists, so it keeps its own format version, partitioning" in result.stderr
    assert project.arrow("sql", "SHOW TABLES").to_pylist() == [{"name": "raw.s"}]


def test_a_tie_on_the_sequence_goes_the_same_way_in_every_run(project):
    load(project, "raw.s", "id,seq,n\n" + "".join(f"{n % 20},1,{n}\n" for n in range(100)))
    write_pipeline(project, {"table": "a.t", "identifier": ["id"], "sequence_by": "seq"})
    run(project)
    assert counts(run(project, "--full")) == (0, 0, 0, 0)
