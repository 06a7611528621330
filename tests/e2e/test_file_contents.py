"""What files hold beside plain rows: folders, row labels, old calendars, other encodings, and missing ends."""

import gzip
import io
from datetime import date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.e2e.steps import assert_holds, load
from tests.support.rows import assert_same_rows


def column_types(project, table="a.t"):
    return {field.name: str(field.field_type) for field in project.catalog.load_table(table).schema().fields}


def parquet_bytes(table, **options):
    file = io.BytesIO()
    pq.write_table(table, file, **options)
    return file.getvalue()


def test_folders_are_columns(project):
    project.write("day=2026-01-01/shop=a%2Fb/part-0.parquet", pa.table({"n": [1]}))
    project.write("day=2026-01-02/shop=__HIVE_DEFAULT_PARTITION__/part-0.parquet", pa.table({"n": [2]}))
    project.run("load", "a.t", *sorted(file.relative_to(project.path) for file in project.path.glob("day=*/*/*")))
    assert column_types(project) == {"n": "long", "day": "date", "shop": "string"}
    assert_holds(project, "a.t", "n day shop", [(1, date(2026, 1, 1), "a/b"), (2, date(2026, 1, 2), None)])


@pytest.mark.parametrize("months", [("01", "10"), ("10", "01")])
def test_a_padded_month_has_one_type_whichever_comes_first(project, months):
    for month in months:
        result = load(project, "a.t", f"id\n{int(month)}\n", "--identifier=id,month", name=f"month={month}/f.csv")
        assert "warning" not in result.stderr
    assert_holds(project, "a.t", "id month", [(1, 1), (10, 10)])


def test_a_folder_that_does_not_fit_makes_the_rows_of_a_parquet_file_bad(project):
    load(project, "a.t", pa.table({"n": [1]}), name="k=1/f.parquet")
    error = load(project, "a.t", pa.table({"n": [2, 3]}), name="k=x/f.parquet", expect=2).json["error"]
    assert "row 1: column k: 'x' does not fit long" in error["message"]
    project.run("load", "a.t", "k=x/f.parquet", "--on-error=quarantine")
    assert_holds(project, "a.t_quarantine", "line raw", [(1, b"n=2"), (2, b"n=3")])


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("rate\n.25\n.5\n", [0.25, 0.5]),
        ("rate\n-.5\n5.\n+1.5\n.5e1\n", [-0.5, 5.0, 1.5, 5.0]),
        ("rate\n+3\n-2\n", [3, -2]),
        ("id;rate\n1;,25\n2;+1.234,5\n", [0.25, 1234.5]),
        ('id,rate\n1,.25\n2,"1,234.5"\n', [0.25, 1234.5]),
        ("rate\n+4915112345678\n+15551234567\n", ["+4915112345678", "+15551234567"]),
        ("rate\n+0100\n.\n", ["+0100", "."]),
    ],
)
def test_a_number_needs_no_digit_before_its_point(project, text, values):
    load(project, "a.t", text)
    assert [(type(row["rate"]), row["rate"]) for row in project.rows("a.t")] == [(type(v), v) for v in values]


@pytest.mark.parametrize("text", [",a,b\n0,x,1\n1,y,2\n", '"","a","b"\n"1","x",1\n"2","y",2\n'], ids=["pandas", "R"])
def test_an_unnamed_column_that_counts_the_rows_is_left_out(project, text):
    assert "only counts the rows" in load(project, "a.t", text).stderr
    assert_same_rows(project.rows("a.t"), [{"a": "x", "b": 1}, {"a": "y", "b": 2}])


@pytest.mark.parametrize("labels", [[0, 2], [5, 6], ["Mazda", "Fiat"]])
def test_other_row_labels_are_kept(project, labels):
    load(project, "a.t", f",a\n{labels[0]},1\n{labels[1]},2\n")
    assert_holds(project, "a.t", "index a", [(labels[0], 1), (labels[1], 2)])


def test_a_table_that_has_row_labels_keeps_getting_them(project):
    load(project, "a.t", ",a\n7,x\n")
    load(project, "a.t", ",a\n0,y\n")
    assert_holds(project, "a.t", "index a", [(7, "x"), (0, "y")])


def test_row_labels_in_parquet_are_loaded(project):
    load(project, "a.t", pa.table({"": [4], "a": ["x"], "__index_level_0__": [9]}), name="f.parquet")
    assert_same_rows(project.rows("a.t"), [{"index": 4, "a": "x", "__index_level_0__": 9}])


def test_a_column_with_no_iceberg_type_is_refused_by_name(project):
    rows = pa.table({"id": [1], "took": pa.array([5], pa.duration("s"))})
    error = load(project, "a.t", rows, name="f.parquet", expect=2).json["error"]
    assert "Column took holds duration" in error["message"] and "a query that leaves it out" in error["hint"]


VERSION, DATES, INT96 = (f"org.apache.spark.{key}" for key in ("version", "legacyDateTime", "legacyINT96"))


@pytest.mark.parametrize(
    ("footer", "rebases_dates", "rebases_int96"),
    [
        ({}, False, False),
        ({VERSION: "2.4.8"}, True, True),
        ({VERSION: "3.0.3"}, False, True),
        ({VERSION: "3.5.1"}, False, False),
        ({VERSION: "3.5.1", DATES: ""}, True, False),
        ({VERSION: "3.5.1", INT96: ""}, False, True),
    ],
)
def test_the_footer_says_which_values_are_in_sparks_legacy_calendar(project, footer, rebases_dates, rebases_int96):
    """The Julian 4 October 1582 was followed by the Gregorian 15 October."""
    stored, meant, later = date(1582, 10, 14), date(1582, 10, 4), date(1582, 10, 15)
    rows = pa.table({"days": [[stored, None, later]], "at": [datetime(1582, 10, 14, 23, 59)]}, metadata=footer)
    load(project, "a.t", parquet_bytes(rows, use_deprecated_int96_timestamps=True), name="f.parquet")
    days = [meant if rebases_dates else stored, None, later]
    assert project.rows("a.t") == [{"days": days, "at": datetime(1582, 10, 4 if rebases_int96 else 14, 23, 59)}]


@pytest.mark.parametrize("encoding", ["Windows-1252", "UTF-16LE", "UTF-16BE"])
@pytest.mark.parametrize(("name", "text"), [("f.csv", "id,v\n1,Café\n"), ("f.jsonl", '{"id": 1, "v": "Café"}\n')])
def test_an_encoding_is_never_guessed(project, name, text, encoding):
    error = load(project, "a.t", text.encode(encoding), name=name, expect=2).json["error"]
    assert "encoding" in error["message"] and "--encoding" in error["hint"] and project.tables() == []
    project.run("load", "a.t", name, "--encoding", encoding)
    assert_holds(project, "a.t", "id v", [(1, "Café")])


def test_a_given_encoding_wins_over_anything_but_a_byte_order_mark(project):
    load(project, "a.t", "id,v\n1,é\n".encode("utf-32-le"), "--encoding=UTF-32LE")
    load(project, "a.t", "id,v\n2,é\n".encode("utf-16"), "--encoding=Windows-1252")
    load(project, "a.t", "id,v\n3,é\n".encode("utf-8-sig"), "--encoding=Windows-1252")
    assert_holds(project, "a.t", "id v", [(1, "é"), (2, "é"), (3, "é")])
    load(project, "a.t", "id,v\n4,é\n".encode("utf-16-le"), "--encoding=UTF-8", expect=2)


@pytest.mark.parametrize(
    ("name", "text"), [("f.csv", "v\nplain\nCafé\n"), ("f.jsonl", '{"v": "plain"}\n{"v": "Café"}\n')]
)
def test_quarantine_names_the_encoding(project, name, text):
    load(project, "a.t", text.encode("cp1252"), "--on-error=quarantine", name=name)
    assert_holds(project, "a.t", "v", [("plain",)])
    [row] = project.rows("a.t_quarantine")
    assert "`encoding`" in row["reason"]


LINES = "id,v\n" + "".join(f"{number},text {number * 7919}\n" for number in range(30_000))
CUT_SHORT = {
    "f.parquet": (parquet_bytes(pa.table({"id": [1]}))[:-3], "not a whole Parquet file"),
    "part-0": (parquet_bytes(pa.table({"id": [1]}))[:40], "not a whole Parquet file"),
    "just_begun.parquet": (b"PAR1", "not a whole Parquet file"),
    "f.csv.gz": (gzip.compress(LINES.encode())[:-5000], "not written to its end"),
    "no_checksum.csv.gz": (gzip.compress(LINES.encode())[:-4], "not written to its end"),
    "just_begun.jsonl.gz": (gzip.compress(b'{"id": 1}\n')[:10], "not written to its end"),
    "second_member.csv.gz": (gzip.compress(b"id\n1\n") + gzip.compress(b"2\n")[:10], "not written to its end"),
    "f.csv.zst": (pa.compress(LINES.encode(), "zstd", asbytes=True)[:-9], "not written to its end"),
    "just_begun.jsonl.zst": (pa.compress(b'{"id": 1}\n', "zstd", asbytes=True)[:6], "not written to its end"),
    "array.json": (b'[{"id": 1},\n{"id": 2}\n', "the array is never closed"),
    "one_line.json": (b'[{"id": 1, "tags": [2]', "never closed"),
    "indented.json": (b'{\n"id": 1\n}\n{\n"id": 2', "never closed"),
    "utf16.csv": ("id\n1\n2\n".encode("utf-16")[:-1], "ends within a character"),
}


@pytest.mark.parametrize("name", CUT_SHORT)
def test_a_file_that_lacks_its_end_is_refused_even_under_quarantine(project, name):
    content, cause = CUT_SHORT[name]
    error = load(project, "a.t", content, "--on-error=quarantine", name=name, expect=2).json["error"]
    assert name in error["message"] and cause in error["message"] + error["hint"] and project.tables() == []


@pytest.mark.parametrize(
    ("name", "whole", "rest", "cause"),
    [
        ("f.csv", b"id,v\n1,a\n", b'2,"b, and', "never closed"),
        ("f.csv", b"id,v\n1,a\n", "2,é".encode()[:-1], "cut short"),
        ("f.jsonl", b'{"id": 1, "v": "a"}\n', b'{"id": 2, "v": "b', "never closed"),
    ],
)
def test_a_record_that_lacks_its_end_is_a_bad_row(project, name, whole, rest, cause):
    assert cause in load(project, "a.t", whole + rest, name=name, expect=2).json["error"]["message"]
    project.run("load", "a.t", name, "--on-error=quarantine")
    assert_holds(project, "a.t", "id v", [(1, "a")])
    assert_holds(project, "a.t_quarantine", "raw", [(rest,)])
