"""Files as people, Windows and spreadsheets save them give the table that a clean file does, or say why not."""

import csv
import gzip
import io
import json
import random
from datetime import date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest

from tests.e2e.steps import load, run, write_pipeline
from tests.support.pipelines import seeds
from tests.support.rows import assert_same_rows

CLEAN = "video_id,title,price,day\n1,Café – Zoë’s,1234.5,2024-01-31\n2,plain,-0.25,2024-02-01\n"  # noqa: RUF001
ROWS = [
    {"video_id": 1, "title": "Café – Zoë’s", "price": 1234.5, "day": date(2024, 1, 31)},  # noqa: RUF001
    {"video_id": 2, "title": "plain", "price": -0.25, "day": date(2024, 2, 1)},
]
SEMICOLONS = CLEAN.replace(",", ";")
OBJECTS = [row | {"day": row["day"].isoformat()} for row in ROWS]


def each_line(text, change):
    return "".join(change(line) + "\n" for line in text.splitlines())


def dated(first, second):
    return CLEAN.replace("2024-01-31", first).replace("2024-02-01", second)


SAME = {
    "utf16_as_excel_saves.txt": ("\ufeff" + CLEAN.replace(",", "\t").replace("\n", "\r\n")).encode("utf-16-le"),
    "utf16_compressed.csv.gz": gzip.compress(CLEAN.encode("utf-16")),
    "utf32.csv": CLEAN.encode("utf-32"),
    "marked_compressed.csv.zst": pa.compress(CLEAN.encode("utf-8-sig"), "zstd", asbytes=True),
    "separator_line.csv": "sep=:\n" + CLEAN.replace(",", ":"),
    "title.csv": "Videos, by day\n\n" + SEMICOLONS,
    "padded_title.csv": "Videos,,,\n,,,\n" + CLEAN,
    "export_details.csv": "Exported,2024-03-01\nRows,2\n\n" + CLEAN,
    "comment.csv": "# made by a script\n" + CLEAN,
    "group_names.csv": "Details,,Values,\n" + CLEAN,
    "empty_rows.csv": CLEAN.replace("\n2,", "\n,,,\n\n2,") + ",,,\n,,,\n",
    "empty_columns.csv": each_line(CLEAN, lambda line: f",{line},,"),
    "only_rows_end_with_a_separator.csv": each_line(CLEAN, lambda line: line + "," * line[0].isdigit()),
    "only_the_header_does.csv": CLEAN.replace("day", "day,"),
    "space_after_separator.csv": CLEAN.replace(",", ", ").replace("plain", '"plain"'),
    "but_none_before_a_quote.csv": CLEAN.replace(",", ", ").replace(" plain", '"plain"'),
    "space_at_line_end.csv": each_line(CLEAN, lambda line: line + " "),
    "header_in_words.csv": CLEAN.replace("video_id", " Video ID"),
    "decimal_comma.csv": SEMICOLONS.replace(".", ","),
    "thousands_points.csv": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "thousands_spaces.csv": SEMICOLONS.replace(".", ",").replace("1234", "1\u00a0234"),
    "thousands_commas.csv": CLEAN.replace("1234.5", '"1,234.5"'),
    "minus_sign.csv": CLEAN.replace("-0.25", "\u22120.25"),
    "day_first.csv": dated("31/01/2024", "01/02/2024"),
    "month_first.csv": dated("1/31/2024", "2/1/2024"),
    "dotted_dates.csv": dated("31.01.2024", "1.2.2024"),
    "year_first.csv": dated("2024/01/31", "2024/2/1"),
    "month_names.csv": dated("31-Jan-2024", '"February 1, 2024"'),
    "carriage_returns.jsonl": "".join(json.dumps(row) + "\r" for row in OBJECTS),
    "array.json": json.dumps(OBJECTS),
    "indented_array.json": json.dumps(OBJECTS, indent=2, ensure_ascii=False).encode("utf-16"),
    "indented_objects.json": "".join(json.dumps(row, indent=2) + "\n" for row in OBJECTS),
}


def typed(rows):
    return [{name: (type(value), value) for name, value in row.items()} for row in rows]


@pytest.mark.no_cross_check
@pytest.mark.parametrize("name", SAME)
def test_it_gives_the_table_that_a_clean_file_does(project, name):
    result = load(project, "a.t", SAME[name], "--identifier", "video_id", name=name)
    assert typed(sorted(project.rows("a.t"), key=lambda row: row["video_id"])) == typed(ROWS)
    assert "warning" not in result.stderr


def test_they_all_go_into_one_table(project):
    project.run("load", "a.t", project.write("clean.csv", CLEAN))
    files = [project.write(name, content) for name, content in SAME.items()]
    project.run("load", "a.t", *files)
    assert_same_rows(project.rows("a.t"), ROWS * (len(files) + 1))


# The file, what the refusal says, the option that settles it, and then the first row's value.
DOUBTFUL = [
    (
        "id,v\n1,01/02/2024\n",
        "line 2: column v: '01/02/2024' may have the day or",
        "--date-order mdy",
        date(2024, 1, 2),
    ),
    ('id,v\n1,"1,234"\n', "'1,234' may have a decimal mark, or", "--decimal point", 1234),
    ("id;v;w\n1;1.234;0,5\n", "'1.234' may have a decimal mark, or", "--decimal comma", 1234),
    ('id,v\n1,"1,5"\n', "may have a decimal comma, or be text", "--column v:string", "1,5"),
    ("id,v\n1,Łódź\n".encode("cp1250"), "not valid UTF-8", "--encoding Windows-1250", "Łódź"),
    ("id,v\n1,Привет\n".encode("cp1251"), "not valid UTF-8", "--encoding Windows-1251", "Привет"),
    ("id,v\n1,東京\n".encode("shift_jis"), "not valid UTF-8", "--encoding Shift_JIS", "東京"),
    ("Our report\nid,v\na,b\nc,d\n", "looks like a title", "--header-line 2", "b"),
    ("id,v\na,1\nTotal,1\n", "line 3: the last row looks like a row of totals", "--as-is", 1),
    ("id,v,w\n1,a,1\n,Total,1\n", "line 3: the last row looks like a row of totals", "--as-is", "a"),
    ("id,v,w\n,$,(kg)\n1,2,3\n", "line 2: it looks like a row of units", "--as-is", "$"),
    ("id,v\n1,a\nid,v\n2,b\n", "line 3: it repeats the header", "--as-is", "a"),
    ("id;v\n1;1.250\n2;980\n", "'1.250' may have a decimal mark, or", "--decimal comma", 1250),
    ("1,v\n2,b\n", "'1,v' looks like data", "--header-line 1", "b"),
]


@pytest.mark.parametrize(("content", "cause", "option", "value"), DOUBTFUL, ids=[case[2] for case in DOUBTFUL])
def test_a_doubt_names_its_cause_and_the_option_that_settles_it(project, content, cause, option, value):
    error = load(project, "a.t", content, expect=2).json["error"]
    assert cause in error["message"] and option.split()[0] in error["hint"] and project.tables() == []
    load(project, "a.t", content, *option.split())
    assert project.rows("a.t")[0]["v"] == value


@pytest.mark.parametrize(
    ("content", "first_row"),
    [
        ("id;v\n1;192.168.100.200\n", {"id": 1, "v": "192.168.100.200"}),
        ("id;v\n1;555 123 456\n", {"id": 1, "v": "555 123 456"}),
        ("id;v\n1;007,5\n", {"id": 1, "v": "007,5"}),
        ("id;v\n1;1,5\n2;2.5\n", {"id": 1, "v": "1,5"}),
        ("id,v\n1,31/01/2024\n2,soon\n", {"id": 1, "v": "31/01/2024"}),
        ("id;v;w\n1;1.234;0.5\n", {"id": 1, "v": 1.234, "w": 0.5}),
        ("id;v;w\n1;1,234;0,5\n", {"id": 1, "v": 1.234, "w": 0.5}),
        ("a,b\n01/02/2024,25/02/2024\n", {"a": date(2024, 2, 1), "b": date(2024, 2, 25)}),
        ("id,v\n1, x\n", {"id": 1, "v": " x"}),
        ("name,2023\nx,y\n\nz,1\n", {"name": "x", "2023": "y"}),
        ("a_b,a b,_id,id\n1,2,3,4\n", {"a_b": 1, "a b": 2, "_id": 3, "id": 4}),
        ("k,v\nTotal,1\nOslo,2\n", {"k": "Total", "v": 1}),
        ("id,at\n1,1/31/2024 12:05 AM\n", {"id": 1, "at": datetime(2024, 1, 31, 0, 5)}),
    ],
)
def test_nothing_is_read_into_a_file(project, content, first_row):
    load(project, "a.t", content)
    assert typed(project.rows("a.t")[:1]) == typed([first_row])


def test_a_column_keeps_one_notation(project):
    load(project, "a.t", "id;v;day\n1;0,5;31/01/2024\n")
    content = "id;v;day\n2;1,5;13/01/2024\n3;2.5;14/01/2024\n4;3,5;01/15/2024\n"
    assert "'2.5' does not fit double with a decimal comma" in load(project, "a.t", content, expect=2).stderr
    load(project, "a.t", content, "--on-error", "quarantine")
    assert sorted(row["line"] for row in project.rows("a.t_quarantine")) == [3, 4]
    mixed = "id;v;day\n5;1;13/01/2024\n6;1;01/13/2024\n7;1;01/02/2024\n"
    assert "--date-order" in load(project, "a.t", mixed, "--on-error", "quarantine", expect=2).stderr


def test_the_day_that_tells_may_come_last(project):
    load(project, "a.t", "id,day\n" + "1,01/02/2024\n" * 25_000 + "2,01/13/2024\n")
    assert {row["day"] for row in project.rows("a.t")} == {date(2024, 1, 2), date(2024, 1, 13)}


def test_a_word_among_numbers_is_pointed_out(project):
    content = "id,v\n1,10\n2,n/a\n3,30\n"
    assert "line 3: column v is text" in load(project, "a.text", content).stderr
    load(project, "a.t", content, "--null-values", "n/a")
    assert [row["v"] for row in project.rows("a.t")] == [10, None, 30]
    assert "--null-values n/a" in load(project, "a.t", content, "--again", expect=2).stderr


def test_a_pipeline_takes_the_options_and_notices_when_they_change(project):
    project.write("in/1.txt", "A title\nid~v~day\n1~1.234~01/02/2024\n2~NULL~\n".encode("cp1250"))
    options = {"encoding": "Windows-1250", "separator": "~", "header_line": 2, "decimal": "comma", "as_is": True}
    for order, day in (("dmy", date(2024, 2, 1)), ("mdy", date(2024, 1, 2))):
        source = {"files": "in/*", "date_order": order, "null_values": ["NULL"]} | options
        write_pipeline(project, {"table": "a.t", "write": "sync"}, sources={"s": source})
        run(project)
        assert_same_rows(project.rows("a.t"), [{"id": 1, "v": 1234, "day": day}, {"id": 2, "v": None, "day": None}])
    write_pipeline(project, {"table": "a.t"}, sources={"s": {"files": "in/*", "encoding": "Klingon"}})
    assert "p.yaml:5: The encoding cannot be 'Klingon'" in run(project, expect=2).stderr


@pytest.mark.parametrize("seed", [4 * seed + part for seed in seeds() for part in range(4)])
def test_what_pythons_writers_save_is_read_back(project, seed):
    """Long enough that characters, records and arrays cross the reader's windows."""
    draw = random.Random(seed)
    words = ["é", "😀", '"', ",", ";", "\n", "]", "{", "\\", "x y"]
    rows = [
        {
            "id": number,
            "text": "t" + "".join(draw.choices(words, k=8)),
            "amount": Decimal(draw.randrange(-(10**9), 10**9)) / 100,
            "at": datetime(2024, 1, 1) + timedelta(minutes=draw.randrange(10**6)),
        }
        for number in range(6000)
    ]
    marks = str.maketrans(",.", draw.choice([",.", ".,", " ,", "'."]))
    form = draw.choice(["%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%d.%m.%Y %H:%M", "%b %d, %Y %H:%M"])
    text = io.StringIO()
    if seed % 4 == 0:
        json.dump(rows, text, default=str, indent=draw.choice([None, 1]), ensure_ascii=False)
    else:
        writer = csv.writer(text, delimiter=draw.choice(",;\t|"))
        writer.writerow(rows[0])
        for row in rows:
            writer.writerow([row["id"], row["text"], f"{row['amount']:,.2f}".translate(marks), f"{row['at']:{form}}"])
    content = ("\ufeff" + text.getvalue()).encode(draw.choice(["utf-8", "utf-16-le", "utf-16-be"]))
    load(project, "a.t", content, "--column", "amount:decimal(12, 2)", name="export")
    assert_same_rows(project.rows("a.t"), rows)


PIPELINE = """# Café
sources:
  s: {table: raw.s}
targets:
  - table: a.t
    write: sync
    sql: SELECT 'é' AS v FROM s
"""


def test_pipeline_files_as_editors_save_them(project):
    load(project, "raw.s", "id\n1\n")
    for content in (
        PIPELINE.replace("\n", "\r\n").encode("utf-16"),
        PIPELINE.encode().replace("Café".encode(), "Café".encode("cp1252")),
        PIPELINE.replace("sync", "Sync"),
    ):
        project.write("p.yaml", content)
        run(project, "--full")
        assert project.rows("a.t") == [{"v": "é"}]
    project.write("folder/P.YAML", PIPELINE.replace("a.t", "a.other"))
    assert project.run("run", "folder", "--json").json["outcome"] == "published"
    for content, cause in (
        (PIPELINE.encode("cp1252"), "p.yaml:7: This line is not valid UTF-8"),
        (PIPELINE.replace("  s:", "\u00a0\u00a0s:"), "p.yaml:3: This line is indented with no-break"),
        (PIPELINE.replace("a.t", "\u201ca.t\u201d"), "p.yaml:5: This value starts with a curly quote"),
        (PIPELINE.replace("write: ", "write:\u00a0"), "p.yaml:6: A no-break space follows this key"),
        (f"```yaml\n{PIPELINE}```\n", "p.yaml:1: This line is a Markdown code fence"),
    ):
        project.write("p.yaml", content)
        assert cause in run(project, expect=2).stderr
