"""`floeline load`: formats, write modes and quarantine."""

import datetime as dt
from decimal import Decimal

import pyarrow as pa
import pytest

from tests.e2e.steps import assert_holds, counts, load, metadata_locations

DAY = dt.date(2026, 1, 2)
FILES = {
    "rows.csv": 'id,code,score,day\n1,007,1.5,2026-01-02\n2,"a,""b""\nc",,\n',
    "rows.jsonl": '{"id":1,"code":"007","score":1.5,"day":"2026-01-02"}\n{"id":2,"code":"a,\\"b\\"\\nc"}\n',
    "rows.parquet": pa.table({"id": [1, 2], "code": ["007", 'a,"b"\nc'], "score": [1.5, None], "day": [DAY, None]}),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_rows(project, name):
    assert counts(load(project, "a.t", FILES[name], name=name)) == (2, 0, 0, 0)
    assert_holds(project, "a.t", "id code score day", [(1, "007", 1.5, DAY), (2, 'a,"b"\nc', None, None)])


def test_declared_types_win_and_then_the_tables(project):
    load(project, "a.t", "id,price\n1,1.10\n", "--column", "id:string", "--column", "price:decimal(9,2)")
    load(project, "a.t", "id,price\n2,3\n")
    assert_holds(project, "a.t", "id price", [("1", Decimal("1.10")), ("2", Decimal("3.00"))])


def test_quarantine_keeps_bytes_and_place_once(project):
    text = b"id,n\n1,10\n2,20,extra\n3,many\n4,\xff\n5,50\n"
    options = ("--identifier", "id", "--column", "n:long", "--on-error", "quarantine")
    assert counts(load(project, "a.t", text, *options)) == (2, 0, 0, 3)
    load(project, "a.t", text, *options, name="../project/./rows.csv")

    assert_holds(project, "a.t", "id n", [(1, 10), (5, 50)])
    file = str(project.path / "rows.csv")
    expected = [(file, 3, b"2,20,extra"), (file, 4, b"3,many"), (file, 5, b"4,\xff")]
    assert_holds(project, "a.t_quarantine", "source line raw", expected)
    shown = project.run("scan", "a.t_quarantine", "--columns", "reason,raw").stdout
    assert all(part in shown.lower() for part in ("expected 2 fields, found 3", "2,20,extra", "342cff"))


@pytest.mark.parametrize(("bad", "limit", "exit_code"), [(51, None, 2), (50, None, 0), (3, "2", 2), (3, "3%", 0)])
@pytest.mark.needs_staging
def test_max_quarantine(project, bad, limit, exit_code):
    text = "id,n\n" + "".join(f"{i},1{',x' * (i < bad)}\n" for i in range(100))
    options = ("--max-quarantine", limit) if limit else ()
    result = load(project, "a.t", text, "--on-error", "quarantine", *options, expect=exit_code)
    if exit_code:
        assert f"{bad} of 100 rows" in result.stderr and "max_quarantine" in result.stderr
        assert project.tables() == []
    else:
        assert counts(result) == (100 - bad, 0, 0, bad)


def test_a_file_is_appended_once_unless_asked_again(project):
    load(project, "a.t", "n\n1\n")
    before = metadata_locations(project)
    skipped = load(project, "a.t", "n\n1\n")
    assert skipped.json["outcome"] == "up_to_date" and "--again" in skipped.stderr
    assert metadata_locations(project) == before

    load(project, "a.t", "n\n1\n", "--again")
    assert_holds(project, "a.t", "n", [(1,), (1,)])


def test_upsert_keeps_absent_rows_and_sync_removes_them(project):
    load(project, "a.t", "id,v\n1,a\n2,b\n", "--identifier", "id")
    assert counts(load(project, "a.t", "id,v\n2,B\n3,c\n")) == (1, 1, 0, 0)
    assert_holds(project, "a.t", "id v", [(1, "a"), (2, "B"), (3, "c")])

    assert counts(load(project, "a.t", "id,v\n2,B\n3,C\n4,d\n", "--write", "sync")) == (1, 1, 1, 0)
    assert project.run("load", "a.t", "rows.csv", "--write", "sync", "--json").json["outcome"] == "up_to_date"
    assert_holds(project, "a.t", "id v", [(2, "B"), (3, "C"), (4, "d")])


def test_the_greatest_sequence_wins_and_a_tie_goes_to_the_later_row(project):
    options = ("--identifier", "id", "--sequence-by", "seq")
    project.write("a.csv", "id,seq,v\n1,5,newest\n1,4,older\n2,5,first\n2,5,second\n3,5,first file\n")
    project.write("b.csv", "id,seq,v\n3,5,second file\n4,5,stored\n")
    project.run("load", "a.t", "a.csv", "b.csv", *options)

    later = "id,seq,v\n1,4,late\n4,5,tie\n2,,no sequence\n"
    assert "line 4" in load(project, "a.t", later, *options, expect=2).stderr
    assert counts(load(project, "a.t", later, *options, "--on-error", "quarantine")) == (0, 1, 0, 1)
    assert_holds(project, "a.t", "id v", [(1, "newest"), (2, "second"), (3, "second file"), (4, "tie")])


def test_change_types_in_a_file_are_applied(project):
    load(project, "a.t", "id,v\n1,a\n2,b\n", "--identifier", "id")
    changes = "id,v,_change_type\n1,,DELETE\n2,b,UPDATE_BEFORE\n2,B,UPDATE_AFTER\n3,c,INSERT\n9,,DELETE\n"
    assert counts(load(project, "a.t", changes)) == (1, 1, 1, 0)
    assert sorted(project.rows("a.t"), key=str) == [{"id": 2, "v": "B"}, {"id": 3, "v": "c"}]
    assert "REMOVE" in load(project, "a.t", "id,v,_change_type\n2,,REMOVE\n", expect=2).stderr


def test_a_row_moves_between_partitions(project):
    load(project, "a.t", "id,day\n1,2026-01-31\n2,2026-01-05\n", "--identifier", "id", "--partition-by", "month(day)")
    assert counts(load(project, "a.t", "id,day\n1,2026-02-01\n")) == (0, 1, 0, 0)
    table = project.catalog.load_table("a.t")
    for row_filter, ids in (("day < '2026-02-01'", [2]), ("day >= '2026-02-01'", [1]), ("id = 1", [1])):
        assert table.scan(row_filter=row_filter).to_arrow()["id"].to_pylist() == ids
