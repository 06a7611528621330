"""`erase`, judged by a search of every stored file."""

import pytest

from tests.e2e.steps import assert_holds, load, metadata_locations
from tests.support.pipelines import head, run_one, write_pipeline
from tests.support.table_files import add_equality_deletes, live_files
from tests.support.traces import traces

ANN = "ann.secret@example.com"
WHERE = ("--where", f"email = '{ANN}'")
HEADER = "id,email,country,at\n"
FILES = {"s": {"files": "../in/*.csv", "on_error": "quarantine", "columns": {"id": "long", "at": "long"}}}
USERS = {"table": "raw.users", "identifier": ["id"], "sequence_by": "at"}


def erase(project, *args, table="raw.users", expect=0):
    result = project.run("erase", table, *args, "--json", expect=expect)
    assert ANN[:10] not in result.stdout + result.stderr
    return result.json


def arrive(project, *lines):
    project.write(f"in/{len(list(project.path.glob('in/*'))):03}.csv", HEADER + "".join(f"{line}\n" for line in lines))
    return [target for result in project.run("run", "pipelines", "--json").json_lines for target in result["targets"]]


def pipeline(project, name, sources, *targets):
    write_pipeline(project, sources, *targets, name=name, folder="pipelines")


def three_levels(project, **settings):
    indexed = {"properties": {"floeline.index.min-rows": "0", "floeline.index.columns.email": "true"}}
    audits = [{"check": "at < 2", "on_fail": "warn"}, {"check": "country <> 'XX'", "on_fail": "quarantine"}]
    pipeline(
        project,
        "users",
        FILES,
        USERS
        | indexed
        | {"audits": [audit | {"check": audit["check"].replace("at <", '"at" <')} for audit in audits]}
        | settings,
    )
    pipeline(
        project,
        "second",
        {"users": "raw.users"},
        {"table": "b.copy", "identifier": ["id"], "partition_by": ["email"]},
        {
            "table": "b.countries",
            "identifier": ["country"],
            "sql": "SELECT country, max(email) AS last, count(DISTINCT email) AS n FROM users GROUP BY ALL",
        },
        {"table": "b.mirror", "identifier": ["id"], "sequence_by": "at", "sql": "FROM changes.users"},
        {
            "table": "b.log",
            "write": "append",
            "sql": "SELECT id AS who, email, _change_type AS what FROM changes.users",
        },
        {
            "table": "b.history",
            "identifier": ["id"],
            "write": "history",
            "sequence_by": "at",
            "track": ["country"],
            "sql": "FROM changes.users",
        },
    )
    pipeline(
        project,
        "third",
        {"copy": "b.copy", "log": "b.log", "countries": "b.countries"},
        {"table": "c.joined", "sql": "SELECT c.id, c.email, n.last FROM copy c JOIN countries n USING (country)"},
        {"table": "c.log", "write": "append", "sql": "SELECT who, email FROM log"},
        {"table": "c.latest", "identifier": ["id"], "write": "upsert", "sql": "SELECT id, email FROM copy"},
    )
    arrive(project, f"1,{ANN},DE,1", "2,abe@example.com,DE,1", "3,cy@example.com,FR,1")
    arrive(project, f"1,{ANN},DE,2", "3,cy@example.com,FR,2", f"1,{ANN},DE,soon", "3,cy@example.com,FR,later")
    arrive(project, f"1,{ANN},XX,4")
    arrive(project, f"1,{ANN},FR,3")


@pytest.mark.parametrize(("where", "version"), [(WHERE, 2), (("--where", "id = 1"), 3)])
def test_three_levels_and_every_write_mode_keep_no_trace(project, where, version):
    three_levels(project, format_version=version)
    before = metadata_locations(project)
    planned = erase(project, *where, "--downstream", "pipelines", expect=2)
    assert erase(project, *where, "--downstream", "pipelines", "--dry-run", "--yes") == planned
    assert metadata_locations(project) == before
    assert {"raw.users", "raw.users_quarantine", "b.history", "c.log"} <= {
        entry["table"] for entry in planned["tables"]
    }
    assert len(traces(project, ANN)) > 30

    report = erase(project, *where, "--downstream", "pipelines", "--yes")
    assert traces(project, ANN) == []
    assert (report["complete"], report["pipelines"]) == (True, ["second", "third"])
    assert report["beyond_reach"] == ["The files or the topic that the pipeline users reads as s."]
    for table in ("raw.users", "b.copy", "b.mirror", "b.history", "c.joined", "c.latest"):
        assert_holds(project, table, "id", [(2,), (3,)])
    assert_holds(project, "c.log", "who", [(2,), (3,), (3,), (3,)])
    assert_holds(project, "raw.users_quarantine", "raw", [(b"3,cy@example.com,FR,later",)])
    assert all(
        entry["table"].endswith("__state")
        for entry in erase(project, *where, "--downstream", "pipelines", "--yes")["tables"]
    )

    project.run("run", "pipelines/users.yaml", "--full")
    targets = arrive(project, f"1,{ANN},DE,2", "4,dee@example.com,DE,1")
    assert {target["table"]: target.get("reason") for target in targets if target["strategy"] != "incremental"} == {}
    assert traces(project, ANN) == []
    project.run("verify", "pipelines")
    arrive(project, "1,new@example.com,DE,5")
    assert_holds(project, "c.latest", "id", [(1,), (2,), (3,), (4,)])


def test_only_the_files_that_held_it_are_rewritten(project):
    load(
        project,
        "raw.users",
        HEADER + "".join(f"{n},{ANN if n == 7 else n},c{n % 4},1\n" for n in range(40)),
        "--partition-by",
        "country",
    )

    def paths():
        return {task.file.file_path for task in project.catalog.load_table("raw.users").scan().plan_files()}

    before = paths()
    (entry,) = erase(project, *WHERE, "--yes")["tables"]
    assert (entry["rows"], entry["files_rewritten"], len(before - paths())) == (1, 1, 1)
    assert len(project.rows("raw.users")) == 39
    load(project, "raw.users", f"{HEADER}7,{ANN},c3,1\n7,other,c3,1\n", name="again.csv")
    assert (len(project.rows("raw.users")), traces(project, ANN)) == (40, [])


def test_a_row_that_has_changed_since_loses_only_its_old_version(project):
    load(project, "raw.users", f"{HEADER}1,{ANN},DE,1\n", "--identifier", "id")
    load(project, "raw.users", f"{HEADER}1,new@example.com,DE,2\n")
    erase(project, *WHERE, "--yes")
    load(project, "raw.users", f"{HEADER}1,{ANN},DE,1\n")
    assert_holds(project, "raw.users", "email", [("new@example.com",)])
    assert traces(project, ANN) == []


def test_a_deleted_key_leaves_its_tombstone_and_stays_deleted(project):
    load(project, "raw.users", f"email,at\n{ANN},1\nabe,1\n", "--identifier", "email", "--sequence-by", "at")
    load(project, "raw.users", f"email,at,_change_type\n{ANN},5,DELETE\n")
    project.run("maintain", "raw.users", "--expire-older-than", "0s")
    erase(project, *WHERE, "--yes")
    load(project, "raw.users", f"email,at\n{ANN},4\n")
    assert traces(project, ANN) == []


@pytest.mark.parametrize("downstream", [(), ("--downstream", "pipelines")])
def test_kept_rows_of_files_lose_it_too(project, downstream):
    pipeline(
        project,
        "users",
        FILES,
        {
            "table": "raw.users",
            "identifier": ["email"],
            "sql": "SELECT email, count(DISTINCT country) AS n FROM s GROUP BY email",
        },
    )
    arrive(project, f"1,{ANN},DE,1", "2,abe,DE,1")
    arrive(project, f"1,{ANN},FR,2")
    erase(project, *WHERE, *downstream, "--yes")
    assert traces(project, ANN) == []
    (target,) = arrive(project, f"1,{ANN},DE,1", "2,abe,FR,1")
    assert target["strategy"] == "incremental" or not downstream
    assert_holds(project, "raw.users", "email n", [("abe", 2)])
    assert traces(project, ANN) == []


def test_failed_and_staged_runs_and_waiting_rows_lose_it(project):
    load(project, "raw.countries", "country\nDE\n")
    waits = {
        "references": {"columns": ["country"], "table": "raw.countries", "to": ["country"]},
        "on_fail": "quarantine",
    }
    pipeline(project, "users", FILES, USERS | {"audits": [waits, {"name": "known", "check": "id < 9"}]})
    arrive(project, f"1,{ANN},FR,1", "2,abe,FR,1", "3,cy,DE,1")
    project.write("in/bad.csv", f"{HEADER}9,{ANN},DE,1\n")
    project.run("run", "pipelines", expect=3)
    project.run("run", "pipelines", "--waive", "known", "--stage")
    (project.path / "in/bad.csv").unlink()
    erase(project, *WHERE, "--yes")
    assert traces(project, ANN) == []
    assert "removed" in project.run("publish", "pipelines", expect=2).stderr
    load(project, "raw.countries", "country\nFR\n")
    project.run("run", "pipelines")
    assert_holds(project, "raw.users", "id", [(2,), (3,)])


def test_refs_and_readers_that_are_in_the_way_are_reported_until_they_move(project):
    load(project, "raw.users", f"{HEADER}1,{ANN},DE,1\n2,abe,DE,1\n")
    write_pipeline(project, {"s": "raw.users"}, {"table": "b.log", "write": "append"})
    run_one(project)
    project.catalog.load_table("raw.users").manage_snapshots().create_tag(head(project, "raw.users"), "audit").commit()
    report = erase(project, *WHERE, "--yes")
    assert not report["complete"]
    assert sum("tag audit" in place or "--downstream" in place for place in report["beyond_reach"]) == 2
    assert len(project.scan("raw.users", "--ref", "audit")) == 2
    run_one(project)
    project.catalog.load_table("raw.users").manage_snapshots().remove_tag("audit").commit()
    assert erase(project, *WHERE, "--downstream", "p.yaml", "--yes")["complete"]
    assert traces(project, ANN) == []


def test_rows_that_cannot_be_traced_are_reported_and_left(project):
    load(project, "raw.users", f"{HEADER}1,{ANN},DE,1\n2,abe,DE,1\n", "--identifier", "id")
    load(project, "raw.others", "id\n1\n")
    union = {
        "table": "b.all",
        "write": "upsert",
        "identifier": ["id", "kind"],
        "sql": "SELECT id, 'user' AS kind FROM s UNION ALL SELECT id, 'other' FROM o",
    }
    write_pipeline(project, {"s": "raw.users", "o": "raw.others"}, union)
    run_one(project)
    report = erase(project, *WHERE, "--downstream", "p.yaml", "--yes")
    assert not report["complete"]
    assert any("Rows of b.all" in place for place in report["beyond_reach"])
    assert len(project.rows("b.all")) == 3


def test_equality_deletes_and_columns_of_an_earlier_type_lose_it(project):
    load(project, "raw.users", f"email,n\n{ANN},1\nabe,2\n", "--column", "email:string")
    add_equality_deletes(project, "raw.users", {"email": [ANN]})
    erase(project, *WHERE, "--yes")
    assert (traces(project, ANN), live_files(project, "raw.users", content=2)) == ([], [])

    load(project, "raw.phones", "phone\n491510000012345\n7\n")
    project.run("alter", "raw.phones", "--retype", "phone:string")
    erase(project, "--where", "phone = '491510000012345'", "--yes", table="raw.phones")
    assert traces(project, "491510000012345") == []


@pytest.mark.local_only
def test_no_match_changes_nothing_and_a_mistake_is_named(project):
    load(project, "raw.users", f"{HEADER}2,abe,DE,1\n", "--identifier", "id")
    load(project, "raw.users", f"{HEADER}2,zed,DE,2\n")
    before = metadata_locations(project)
    assert erase(project, *WHERE, "--yes")["tables"] == []
    assert metadata_locations(project) == before
    assert "--where" in erase(project, "--where", "mail = 'x'", "--yes", expect=2)["error"]["message"]
    assert "same rows" in erase(project, "--where", "random() < 0.5", "--yes", expect=2)["error"]["message"]


def without_key(project, sql, **target):
    write_pipeline(project, {"u": "raw.users"}, {"table": "a.t", "sql": sql} | target, folder="pipelines")
    for lines in (f"1,{ANN},DE\n2,abe,DE\n", "1,ann.later@example.com,DE\n"):
        load(project, "raw.users", "id,email,country\n" + lines, "--identifier", "id")
        project.run("run", "pipelines")


@pytest.mark.parametrize("where", ["id = 1", "email = 'ann.later@example.com'"])
@pytest.mark.parametrize(
    ("sql", "target"),
    [
        ("SELECT email, _change_type AS what FROM changes.u", {"write": "append"}),
        (
            "SELECT email, _change_type FROM changes.u WHERE _change_type IN ('INSERT', 'UPDATE_AFTER')",
            {"identifier": ["email"]},
        ),
    ],
)
def test_a_target_without_the_key_loses_every_version(project, sql, target, where):
    without_key(project, sql, **target)
    assert erase(project, "--where", where, "--downstream", "pipelines", "--yes")["complete"]
    assert_holds(project, "a.t", "email", [("abe",)])
    assert traces(project, ANN) == traces(project, "ann.later@example.com") == []


def test_a_target_that_cannot_be_traced_is_reported_until_it_is_erased_from(project):
    without_key(project, "SELECT country, upper(email) AS who FROM changes.u", write="append")
    command = ("--where", "id = 1", "--downstream", "pipelines", "--yes")
    assert [erase(project, *command)["complete"] for _ in range(2)] == [False, False]
    project.run("erase", "a.t", "--where", "who LIKE 'ANN.%'", "--yes")
    assert erase(project, *command)["complete"]
    assert_holds(project, "a.t", "who", [("ABE",)])


def test_a_quarantined_record_with_a_longer_value_stays(project):
    pipeline(project, "users", FILES, USERS)
    others = [f"4,mary.{ANN},DE,soon", f"6,{ANN}.uk,DE,soon"]
    arrive(project, f"1,{ANN},DE,1", f"7,Ask {ANN}.,DE,soon", *others)
    erase(project, *WHERE, "--yes")
    assert_holds(project, "raw.users_quarantine", "raw", [(line.encode(),) for line in others])


@pytest.mark.embedded_only
def test_a_dropped_table_in_the_same_folder_is_reported_until_its_metadata_is_gone(project):
    load(project, "raw.users", f"{HEADER}1,{ANN},DE,1\n")
    project.run("drop", "raw.users", "--yes")
    dropped = list(project.warehouse.rglob("*.metadata.json"))
    load(project, "raw.users", f"{HEADER}1,{ANN},DE,1\n2,abe,DE,1\n")
    assert erase(project, "--where", "id = 3", "--yes")["complete"]
    assert not erase(project, *WHERE, "--yes")["complete"]
    for file in dropped:
        file.unlink()
    assert erase(project, *WHERE, "--yes")["complete"]
    assert traces(project, ANN) == []


@pytest.mark.parametrize(
    "target",
    [
        {
            "write": "history",
            "identifier": ["id"],
            "sql": "SELECT a.id, b.email FROM u a JOIN u b USING (country) WHERE a.id > b.id",
        },
        {"write": "history", "identifier": ["id"], "sql": "SELECT id, lag(email) OVER (ORDER BY id) AS other FROM u"},
        {"sql": "SELECT upper(email) AS who FROM u", "audits": [{"check": "who = 'ABE'", "on_fail": "quarantine"}]},
    ],
)
def test_values_in_other_rows_or_in_quarantine_are_reported(project, target):
    without_key(project, **target)
    report = erase(project, "--where", "id = 1", "--downstream", "pipelines", "--yes")
    assert not report["complete"]
    assert any("Rows of a.t" in line for line in report["beyond_reach"])


@pytest.mark.parametrize("files", [1, 3])
def test_an_aggregate_over_files_is_erased_from_by_its_kept_rows(project, files):
    pipeline(
        project,
        "users",
        FILES,
        {"table": "raw.users", "sql": "SELECT country, count(*) AS n, max(email) AS last FROM s GROUP BY ALL"},
    )
    for _ in range(files):
        arrive(project, f"1,{ANN},DE,1", "2,abe,DE,1", f"1,{ANN},DE,soon")
    assert "--downstream" in project.run("erase", "raw.users", *WHERE, "--yes", expect=2).stderr
    assert "beside another" in project.run("erase", "raw.users__rows_s", *WHERE, "--yes", expect=2).stderr
    assert erase(project, *WHERE, "--downstream", "pipelines", "--yes")["complete"]
    assert traces(project, ANN) == []
    assert_holds(project, "raw.users", "n last", [(files, "abe")])
    arrive(project, f"1,{ANN},DE,1", "3,aby,DE,1")
    project.run("run", "pipelines", "--full")
    assert_holds(project, "raw.users", "n last", [(files + 1, "aby")])
    project.run("verify", "pipelines")
