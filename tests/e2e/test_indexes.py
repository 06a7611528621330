"""Indexes save reading, and never change a row."""

import hashlib
import random
import shutil

import pyarrow as pa
import pytest

from tests.support.pipelines import Source, run_one, seeds, tuples, write_pipeline
from tests.support.rows import assert_same_rows
from tests.support.table_files import live_files, load

pytestmark = pytest.mark.embedded_only

ROWS = 60_000
SMALL_ENOUGH = "--property=floeline.index.min-rows=1000"
ALWAYS = "--property=floeline.index.min-rows=0"


def key(number):
    return hashlib.sha256(str(number).encode()).hexdigest()[:16]


def rows_of(numbers, version=0):
    return {
        "id": [key(n) for n in numbers],
        "owner": [key(-1 - n // 2) for n in numbers],
        "v": [version] * len(numbers),
    }


def upsert(project, numbers, version, *options):
    return load(project, rows_of(numbers, version), "--identifier=id", "--json", *options).json


def segments(project):
    return sorted(project.warehouse.rglob("*.index"))


def doctor(project):
    report = project.run("doctor", "db.t", "--json").json
    return report["indexes"], [finding["kind"] for finding in report["findings"] if "index" in finding["kind"]]


def versions(project):
    return project.catalog.load_table("db.t").scan(selected_fields=["v"]).to_arrow()["v"].to_pylist()


@pytest.fixture
def scan_bytes(project):
    """Loads the table, and gives what three updates read without an index."""
    load(project, rows_of(range(ROWS)), "--identifier=id", "--property=floeline.index.enabled=false", name="db.plain")
    upsert(project, range(ROWS), 0, SMALL_ENOUGH)
    return load(project, rows_of([5, 30_000, 59_999], 1), "--json", name="db.plain").json["data_bytes_read"]


@pytest.mark.no_cross_check
def test_a_few_updates_read_a_few_pages_of_the_index_that_the_load_built(project, scan_bytes):
    [index], findings = doctor(project)
    assert (index["columns"], index["covered_rows"], index["uncovered_rows"], findings) == (["id"], ROWS, 0, [])
    result = upsert(project, [5, 30_000, 59_999, ROWS], 1)
    assert (result["targets"][0]["updated"], result["targets"][0]["inserted"]) == (3, 1)
    assert result["data_bytes_read"] < scan_bytes / 10
    assert sorted(versions(project)) == [0] * (ROWS - 3) + [1] * 4


@pytest.mark.no_cross_check
@pytest.mark.parametrize("harm", ["lost", "emptied", "scrambled"])
def test_a_harmed_segment_costs_one_scan_and_is_replaced(project, scan_bytes, harm):
    [file] = segments(project)
    if harm == "lost":
        shutil.rmtree(file.parent)
    else:
        sound = file.read_bytes()
        file.write_bytes(b"" if harm == "emptied" else sound[:-9000][::-1] + sound[-9000:])
    assert upsert(project, [5, 30_000], 1)["targets"][0]["updated"] == 2
    again = upsert(project, [5, 40_000], 2)
    assert again["targets"][0]["updated"] == 2 and again["data_bytes_read"] < scan_bytes / 5
    assert sorted(versions(project)) == [0] * (ROWS - 3) + [1, 2, 2]


@pytest.mark.no_cross_check
def test_maintain_indexes_what_another_engine_wrote(project):
    upsert(project, range(2000), 0, SMALL_ENOUGH)
    table = project.catalog.load_table("db.t")
    table.append(pa.table(rows_of(range(2000, 5000))).cast(table.schema().as_arrow()))
    assert doctor(project)[1] == ["index_behind"]
    planned = project.run("maintain", "db.t", "--only=index", "--dry-run", "--json").json["index"]
    assert doctor(project)[1] == ["index_behind"]
    done = project.run("maintain", "db.t", "--only=index", "--json").json["index"]
    assert planned["rows_indexed"] == done["rows_indexed"] == 3000
    [index], findings = doctor(project)
    assert (index["segments"], index["covered_rows"], findings, len(segments(project))) == (1, 5000, [], 1)
    assert project.run("maintain", "db.t", "--only=index", "--json").json["outcome"] == "up_to_date"
    assert upsert(project, [1, 4999], 1)["targets"][0]["updated"] == 2


@pytest.mark.no_cross_check
def test_where_uses_an_index_that_a_property_asks_for(project):
    upsert(project, range(ROWS), 0, SMALL_ENOUGH, "--property=floeline.index.columns.owner=true")
    output = project.path / "found.parquet"
    whole = project.run("scan", "db.t", "--json", "-o", output).json["data_bytes_read"]
    where = ["--where", f"owner = '{key(-100)}'"]
    assert project.run("scan", "db.t", *where, "--json", "-o", output).json["data_bytes_read"] < whole / 4
    assert sorted(row["id"] for row in project.scan("db.t", *where)) == sorted([key(198), key(199)])
    assert project.scan("db.t", "--where", "owner = 'nobody'") == []


@pytest.mark.parametrize("setting", ["enabled=no", "min-rows=1e6", "minrows=0", "columns.nope=true", "columns.v=yes"])
def test_a_property_that_makes_no_sense_is_reported_and_stops_nothing(project, setting):
    loaded = load(project, rows_of([1, 2]), "--identifier=id", f"--property=floeline.index.{setting}")
    assert f"floeline.index.{setting} is ignored" in loaded.stderr
    assert doctor(project)[1] == ["index_property"]
    assert upsert(project, [2], 1)["targets"][0]["updated"] == 1


def test_ids_that_climb_need_no_index(project):
    load(project, {"id": range(5000)}, "--identifier=id", SMALL_ENOUGH)
    project.run("maintain", "db.t")
    assert (segments(project), doctor(project)) == ([], ([], []))


@pytest.mark.no_cross_check
def test_an_index_moves_with_its_warehouse(project):
    upsert(project, range(2000), 0, SMALL_ENOUGH)
    (project.path / "moved").mkdir()
    project.warehouse.rename(project.path / "moved/warehouse")
    project.run("relocate", cwd="moved")
    [index] = project.run("doctor", "db.t", "--json", cwd="moved").json["indexes"]
    assert index["covered_rows"] == 2000


@pytest.mark.no_cross_check
def test_a_run_asks_for_the_index_that_it_lacked_and_the_next_write_builds_it(project):
    upsert(project, range(300_000), 1, "--property=floeline.index.min-rows=290000")
    sql = "SELECT owner, max(v) AS v, max(id) AS id FROM t GROUP BY owner"
    write_pipeline(project, {"t": "db.t"}, {"table": "out.t", "sql": sql})
    run_one(project)
    upsert(project, [6, 7], 0)
    run_one(project)
    upsert(project, [8, 9], 0)
    assert sorted((index["columns"], index["segments"]) for index in doctor(project)[0]) == [
        (["id"], 1),
        (["owner"], 1),
    ]
    assert run_one(project)["strategy"] == "incremental"


def test_turning_indexes_off_removes_them(project):
    upsert(project, range(10), 0, ALWAYS)
    assert segments(project)
    project.catalog.load_table("db.t").transaction().set_properties(
        {"floeline.index.enabled": "false"}
    ).commit_transaction()
    project.run("maintain", "db.t")
    assert (segments(project), doctor(project)) == ([], ([], []))


@pytest.mark.parametrize("seed", seeds())
@pytest.mark.parametrize("version", [2, 3])
def test_a_history_with_compaction_and_rollback_equals_a_dictionary(project, seed, version):
    chance = random.Random(seed)
    model = dict.fromkeys(map(key, range(300)), 0)
    upsert(project, range(300), 0, ALWAYS, f"--format-version={version}")
    for step in range(1, 16):
        numbers = chance.sample(range(400), chance.choice([1, 5, 100]))
        result = upsert(project, numbers, step)["targets"][0]
        assert result["updated"] == sum(key(number) in model for number in numbers)
        model |= dict.fromkeys(map(key, numbers), step)
        if chance.random() < 0.3:
            project.run("maintain", "db.t", f"--only={chance.choice(['compact', 'index', 'compact,index,expire'])}")
    assert_same_rows([(row["id"], row["v"]) for row in project.scan("db.t")], list(model.items()))


@pytest.mark.no_cross_check
def test_a_few_deletes_leave_a_files_many_earlier_ones_alone(project):
    upsert(project, range(ROWS), 0)
    upsert(project, range(0, ROWS, 2), 1)
    for number in (1, 3, 5):
        upsert(project, [number], 2)
    assert sorted(file["record_count"] for file in live_files(project, "db.t", content=1)) == [3, ROWS // 2]
    assert sorted(versions(project)) == [0] * (ROWS // 2 - 3) + [1] * (ROWS // 2) + [2] * 3


class TestAuditsOfASmallChange:
    """They look up the keys that were written or have gone, and must fail wherever a scan would."""

    @pytest.fixture(autouse=True)
    def _pipeline(self, project):
        self.parents = Source(project, "raw.parents", "id").sync(*[(n,) for n in range(100)])
        self.rows = {n: (n, n, n % 100) for n in range(1000)}
        self.children = Source(project, "raw.children", "id", "code", "parent").sync(*self.rows.values())
        audits = [
            {"unique": ["code"]},
            {"references": {"columns": ["parent"], "table": "parents", "to": ["id"]}},
            {"row_count": {"min": 995}},
        ]
        target = {"table": "out.t", "sql": "SELECT * FROM children", "identifier": ["id"], "audits": audits}
        target["properties"] = {"floeline.index.min-rows": "0"}
        write_pipeline(project, {"children": "raw.children", "parents": "raw.parents"}, target)
        run_one(project)

    def failures(self, project):
        self.children.sync(*self.rows.values())
        result = project.run("run", "p.yaml", "--json", expect=None).json
        return [place for place, audit in enumerate(result["audits"]) if audit["outcome"] == "failed"]

    def test_two_rows_may_swap_their_values(self, project):
        self.rows |= {1: (1, 2, 1), 2: (2, 1, None)}
        assert self.failures(project) == []
        assert_same_rows(tuples(project, "out.t"), list(self.rows.values()))

    def test_a_value_that_an_untouched_row_has(self, project):
        self.rows[1] = (1, 900, 1)
        assert self.failures(project) == [0]

    def test_a_row_that_refers_to_nothing(self, project):
        self.rows[1] = (1, 1, 100)
        assert self.failures(project) == [1]

    def test_an_untouched_row_whose_parent_has_gone(self, project):
        self.parents.sync(*[(n,) for n in range(99)])
        self.rows[1] = (1, 1, 2)
        assert self.failures(project) == [1]

    @pytest.mark.parametrize(("deleted", "expected"), [(5, []), (6, [2])])
    def test_the_least_count(self, project, deleted, expected):
        for number in range(deleted):
            del self.rows[number]
        assert self.failures(project) == expected
