"""Where the columns of files get their types: never from no evidence, and alike from batch to batch."""

import pyarrow as pa
import pytest

from tests.e2e.steps import assert_holds, load, metadata_locations, run, write_pipeline

ORDERED = ("--identifier", "id", "--sequence-by", "seq")


def files_pipeline(project, columns=None, **target):
    source = {"files": "in/*"} | ({"columns": columns} if columns else {})
    write_pipeline(project, {"table": "a.t"} | target, sources={"s": source})


def deliver(project, name, text, expect=0):
    project.write(f"in/{name}", text)
    return run(project, expect=expect)


def column_types(project):
    return {field.name: str(field.field_type) for field in project.catalog.load_table("a.t").schema().fields}


@pytest.mark.parametrize(("name", "text"), [("e.csv", "id,seq\n"), ("e.jsonl", ""), ("e.jsonl", "\n")])
def test_a_load_of_no_rows_creates_no_table(project, name, text):
    result = load(project, "a.t", text, *ORDERED, name=name)
    assert result.json["outcome"] == "up_to_date" and "no rows" in result.stderr
    assert project.tables() == []
    load(project, "a.t", "id,seq\n1,9\n", *ORDERED)
    load(project, "a.t", "id,seq\n1,10\n", *ORDERED)
    assert_holds(project, "a.t", "id seq", [(1, 10)])


def test_a_header_gives_a_table_only_declared_columns(project):
    load(project, "a.t", "id\n", "--column", "id:long")
    assert load(project, "a.t", "id,extra\n").json["outcome"] == "up_to_date"
    project.write("header.csv", "id,extra\n")
    load(project, "a.t", "id\n1\n", "header.csv")
    assert_holds(project, "a.t", "id", [(1,)])
    load(project, "a.t", "id,extra\n", "--write", "sync")
    assert column_types(project) == {"id": "long"} and project.rows("a.t") == []


@pytest.mark.parametrize("write", ["upsert", "sync"])
def test_a_pipeline_waits_for_rows(project, write):
    files_pipeline(project, identifier=["id"], write=write)
    project.write("in/0.csv", "")
    result = deliver(project, "1.csv", "id,seq\n")
    assert result.json["outcome"] == "up_to_date" and "no rows" in result.stderr
    assert project.tables() == []
    deliver(project, "0.csv", "id,seq\n1,9\n")
    deliver(project, "2.csv", "id,seq,extra\n")
    assert column_types(project) == {"id": "long", "seq": "long"}


def test_a_new_column_of_nulls_is_warned_of_once(project):
    assert load(project, "a.t", "id,v\n1,\n").stderr.count("--column v:TYPE") == 1
    assert "--column" not in load(project, "a.t", "id,v\n2,\n").stderr


@pytest.mark.parametrize(("number", "text"), [(1, "007"), (1, "+7"), (1.5, "007.10")])
def test_a_code_in_parquet_does_not_become_a_number(project, number, text):
    load(project, "a.t", f"v\n{number}\n")
    result = load(project, "a.t", pa.table({"v": [text]}), name="rows.parquet", expect=2)
    assert f"'{text}' does not fit" in result.stderr
    load(project, "a.t", pa.table({"v": ["7"]}), name="rows.parquet")
    assert_holds(project, "a.t", "v", [(number,), (type(number)(7),)])


def test_a_padded_identifier_replaces_no_row(project):
    load(project, "a.t", "id,n\n7,1\n", "--identifier", "id")
    refused = load(project, "a.t", "id,n\n007,2\n", expect=2).stderr
    assert "line 2" in refused and "leading zeros" in refused and "alter --retype" in refused
    assert_holds(project, "a.t", "id n", [(7, 1)])
    warned = load(project, "a.t", "id,n\n7,03\n").stderr
    assert "table's column is numeric" in warned and "n:string" not in warned
    load(project, "a.t", "id,n\n007,4\n", "--column", "id:long")
    assert_holds(project, "a.t", "id n", [(7, 4)])


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_blank_line_in_one_column_is_null(project, newline):
    load(project, "a.t", "a\n\n1\n\n\n3\n\n\n".replace("\n", newline).encode())
    assert_holds(project, "a.t", "a", [(None,), (1,), (None,), (None,), (3,)])


def test_later_batches_keep_the_sources_columns(project):
    files_pipeline(
        project, sql="select id, upper(code) as c, ver || '' as v, (n * 2)::double as d, o.k + 1 as k1 from s"
    )
    deliver(project, "1.jsonl", '{"id":1,"code":"ab","ver":"beta","n":1,"o":{"k":1}}\n')
    deliver(project, "2.jsonl", '{"id":2}\n')
    deliver(project, "3.csv", "id,code,ver,n\n3,12,3.10,\n")
    before = metadata_locations(project)
    deliver(project, "4.csv", "id,code,ver,n\n")
    assert metadata_locations(project) == before
    deliver(project, "5.csv", "id,n\n5,1.25\n")
    expected = [
        (1, "AB", "beta", 2.0, 2),
        (2, None, None, None, None),
        (3, "12", "3.10", None, None),
        (5, None, None, 2.5, None),
    ]
    assert_holds(project, "a.t", "id c v d k1", expected)


def test_a_column_of_nulls_is_not_remembered(project):
    files_pipeline(project, sql="select id, case when n is not null then typeof(n) end as kind from s")
    deliver(project, "1.csv", "id,n\n1,\n")
    deliver(project, "2.csv", "id,n\n2,5\n")
    assert_holds(project, "a.t", "id kind", [(1, None), (2, "BIGINT")])


def test_a_query_that_does_not_bind_is_mended_as_its_hint_says(project):
    files_pipeline(project, sql="select id, n + 1 as m from s")
    assert "columns:" in deliver(project, "1.jsonl", '{"id":1}\n', expect=2).stderr
    files_pipeline(project, {"n": "long"}, sql="select id, n + 1 as m from s")
    run(project)
    assert_holds(project, "a.t", "id m", [(1, None)])
