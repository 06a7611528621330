"""`maintain` and `doctor`, judged by PyIceberg."""

import json
import os
import shlex
import signal
import time
from pathlib import Path

import pyarrow as pa
import pytest
from pyiceberg.manifest import ManifestContent

from tests.e2e.steps import assert_holds, counts, load, metadata_locations, run, write_pipeline
from tests.support.rows import assert_same_rows

TABLE = "raw.t"
DAY_S = 86_400


def maintain(project, *args, table=TABLE, expect=0):
    return project.run("maintain", table, "--json", *args, expect=expect).json


def doctor(project, *args):
    return project.run("doctor", *(args or [TABLE]), "--json").json


def late_updates(project, commits, *args):
    """Forty rows in four partitions, then updates of two partitions at a time. Gives the rows."""
    values = dict.fromkeys(range(40), 0)
    for commit in range(commits):
        changed = {key: commit for key in values if commit == 0 or key in (commit, commit + 13)}
        text = "id,part,v,note\n" + "".join(f"{key},{key % 4},{v},n{v}\n" for key, v in changed.items())
        load(project, TABLE, text, "--identifier", "id", "--partition-by", "part", *args)
        values |= changed
    return list(values.items())


def manifests(project):
    """Each manifest of main, with its live entries."""
    table = project.catalog.load_table(TABLE)
    return [(each, each.fetch_manifest_entry(table.io)) for each in table.current_snapshot().manifests(table.io)]


def stored_files(project):
    return {file for file in (project.warehouse / "raw/t").rglob("*") if file.is_file()}


def local(location):
    return Path(location.removeprefix("file://"))


def reached_files(project):
    """As PyIceberg finds them."""
    table = project.catalog.load_table(TABLE)
    locations = {table.metadata_location, *(entry.metadata_file for entry in table.metadata.metadata_log)}
    for snapshot in table.snapshots():
        locations.add(snapshot.manifest_list)
        for manifest in snapshot.manifests(table.io):
            locations.add(manifest.manifest_path)
            locations |= {entry.data_file.file_path for entry in manifest.fetch_manifest_entry(table.io)}
    return set(map(local, locations))


def make_old(files, days):
    for file in files:
        os.utime(file, (time.time() - days * DAY_S,) * 2)


def test_doctors_commands_mend_what_it_finds_and_pyiceberg_writes_on(project):
    rows = late_updates(project, 12, "--property", "history.expire.max-snapshot-age-ms=1")
    before = metadata_locations(project), stored_files(project)
    report = doctor(project)
    assert {finding["kind"] for finding in report["findings"]} == {
        "small_files",
        "delete_debt",
        "manifests",
        "old_snapshots",
    }
    entries = [entry.data_file for _, entries in manifests(project) for entry in entries]
    assert report["data_files"] + report["delete_files"] == len(entries)
    assert (report["manifests"], report["snapshots"], report["partitions"]) == (len(manifests(project)), 12, 4)
    assert len(report["worst_partitions"]) == 4
    assert "floeline maintain raw.t --only compact" in project.run("doctor", TABLE).stdout

    rehearsal = maintain(project, "--dry-run")
    assert rehearsal["compact"]["partitions"] == 4
    assert rehearsal["expire"]["snapshots"] == 11
    assert (metadata_locations(project), stored_files(project)) == before

    for finding in report["findings"]:
        project.run(*shlex.split(finding["command"])[1:])
    assert doctor(project)["healthy"]
    assert maintain(project)["outcome"] == "up_to_date"
    assert stored_files(project) == reached_files(project)
    assert_holds(project, TABLE, "id v", rows)

    table = project.catalog.load_table(TABLE)
    table.append(pa.Table.from_pylist([{"id": 50, "part": 1, "v": 1, "note": "x"}], table.schema().as_arrow()))
    table.delete("id = 3")
    assert_holds(project, TABLE, "id v", [*(row for row in rows if row[0] != 3), (50, 1)])


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.needs_delete_files
def test_one_manifest_per_partition_lasts(project, version):
    late_updates(project, 4, "--format-version", version, "--property", "commit.manifest.min-count-to-merge=2")
    lineage = project.scan(TABLE, "--lineage")

    def partitions(content):
        return sorted(
            sorted({entry.data_file.partition[0] for entry in entries})
            for manifest, entries in manifests(project)
            if manifest.content == content
        )

    maintain(project, "--only", "manifests", "--manifest-per-partition")
    assert partitions(ManifestContent.DATA) == partitions(ManifestContent.DELETES) == [[0], [1], [2], [3]]
    assert_same_rows(project.scan(TABLE, "--lineage"), lineage)
    assert maintain(project, "--only", "manifests", "--manifest-per-partition")["outcome"] == "up_to_date"

    load(project, TABLE, "id,part,v,note\n40,2,0,new\n")
    assert partitions(ManifestContent.DATA) == [[0], [1], [2], [2], [3]]
    result = maintain(project, "--only", "manifests")["manifests"]
    assert (result["manifests_removed"], result["manifests_added"], result["manifests_kept"]) == (2, 1, 7)

    maintain(project, "--only", "manifests", "--no-manifest-per-partition")
    assert partitions(ManifestContent.DATA) == [[0, 1, 2, 3]]
    assert "commit.manifest-merge.enabled" not in project.catalog.load_table(TABLE).properties


def columns_with_bounds(project, content):
    return {
        column
        for manifest, entries in manifests(project)
        if manifest.content == content
        for entry in entries
        for column in entry.data_file.lower_bounds
    }


@pytest.mark.needs_delete_files
def test_stats_columns_strips_manifests_and_binds_later_writers(project):
    rows = late_updates(project, 3)
    bounds_of_deletes = columns_with_bounds(project, ManifestContent.DELETES)
    assert columns_with_bounds(project, ManifestContent.DATA) == {1, 2, 3, 4}
    assert "Did you mean 'note'" in maintain(project, "--stats-columns", "id,nite", expect=2)["error"]["hint"]

    assert maintain(project, "--only", "manifests", "--stats-columns", "ID,v")["changed_properties"]
    assert columns_with_bounds(project, ManifestContent.DATA) == {1, 3}
    assert columns_with_bounds(project, ManifestContent.DELETES) == bounds_of_deletes != set()
    assert maintain(project, "--only", "manifests", "--stats-columns", "id,v")["outcome"] == "up_to_date"
    assert_holds(project, TABLE, "id v", rows)

    table = project.catalog.load_table(TABLE)
    table.append(pa.Table.from_pylist([{"id": 50, "part": 1, "v": 1, "note": "x"}], table.schema().as_arrow()))
    load(project, TABLE, "id,part,v,note\n51,2,0,new\n")
    assert columns_with_bounds(project, ManifestContent.DATA) == {1, 3}
    maintain(project, "--only", "manifests", "--stats-columns", "v")
    assert columns_with_bounds(project, ManifestContent.DATA) == {3}


def test_a_new_table_keeps_statistics_for_its_keys_and_first_32_columns(project):
    text = ",".join(f"c{i}" for i in range(1, 61)) + "\n" + ",".join(["1"] * 60) + "\n"
    keys = ["--identifier", "c60", "--sequence-by", "c55", "--partition-by", "bucket(4, c50)", "--sort-by", "c45"]
    load(project, TABLE, text, *keys)
    assert columns_with_bounds(project, ManifestContent.DATA) == {*range(1, 33), 45, 50, 55, 60}


def test_orphans_go_after_three_days_and_nothing_else_ever(project):
    project.write("in/a.csv", "id\n1\n")
    write_pipeline(project, {"table": TABLE}, sources={"s": {"files": "in/*.csv"}})
    run(project)
    needed = {file for file in stored_files(project) if file.parent.name != "runs" and "runs" not in file.parts}
    old = project.write("warehouse/raw/t/data/old.parquet", "12345")
    young = project.write("warehouse/raw/t/data/young.parquet", "x")
    make_old(stored_files(project), 3.01)
    make_old([young], 2.99)

    assert str(old) in project.run("maintain", TABLE, "--only", "orphans", "--dry-run").stdout
    assert old.exists()
    maintain(project, "--expire-older-than", "0s")
    assert stored_files(project) == needed | {young}
    assert run(project).json["outcome"] == "up_to_date"


def test_orphans_stay_when_the_table_is_reached_through_a_link_or_shares_its_folder(project):
    late_updates(project, 1)
    table = project.catalog.load_table(TABLE)
    orphan = project.write("warehouse/raw/t/data/orphan.parquet", "x")
    project.catalog.create_table("raw.inner", table.schema(), location=f"{table.location()}/inner")
    make_old(stored_files(project), 9)
    assert "another table" in maintain(project, "--only", "orphans", expect=2)["error"]["message"]

    project.catalog.purge_table("raw.inner")
    (project.path / "link").symlink_to(project.warehouse)
    file = local(table.metadata_location)
    file.write_text(json.dumps(json.loads(file.read_text()) | {"location": f"{project.path}/link/raw/t"}))
    assert "spelled inconsistently" in maintain(project, "--only", "orphans", expect=2)["error"]["message"]
    assert orphan.exists()


@pytest.mark.needs_history
def test_a_pin_keeps_a_reader_incremental_through_expiry(project):
    late_updates(project, 2)
    write_pipeline(project, {"table": "out.t", "identifier": ["id"]}, sources={"s": {"table": TABLE}})
    run(project)
    for v in (7, 8):
        load(project, TABLE, f"id,part,v,note\n4,0,{v},late\n")
    assert maintain(project, "--expire-older-than", "0s")["expire"]["snapshots"] >= 3
    assert len(project.catalog.load_table(TABLE).snapshots()) == 2
    result = run(project)
    assert (result.json["targets"][0]["strategy"], counts(result)) == ("incremental", (0, 1, 0, 0))


@pytest.mark.embedded_only
def test_a_failed_runs_branch_is_reported_and_expired(project):
    load(project, "raw.s", "id\n1\n", "--identifier", "id")
    write_pipeline(project, {"table": TABLE, "identifier": ["id"], "audits": [{"check": "id < 5"}]})
    run(project)
    load(project, "raw.s", "id\n9\n")
    run(project, expect=3)
    [branch] = set(project.catalog.load_table(TABLE).refs()) - {"main"}
    assert maintain(project, "--expire-older-than", "0s")["expire"]["refs"] == []

    file = local(project.catalog.load_table(TABLE).metadata_location)
    metadata = json.loads(file.read_text())
    for snapshot in metadata["snapshots"]:
        snapshot["timestamp-ms"] -= 6 * DAY_S * 1000
    file.write_text(json.dumps(metadata))
    assert doctor(project)["abandoned_refs"] == [branch]
    assert maintain(project)["expire"]["refs"] == [branch]
    assert doctor(project)["healthy"]


def test_maintenance_on_a_target_follows_each_run_and_never_fails_it(project):
    load(project, "raw.s", "id,v\n1,0\n2,0\n", "--identifier", "id")
    target = {"table": TABLE, "identifier": ["id"], "maintenance": {"expire_older_than": "0s"}}
    write_pipeline(project, target)
    for v in range(1, 4):
        load(project, "raw.s", f"id,v\n1,{v}\n")
        assert run(project).json["targets"][0]["strategy"] == ("recompute" if v == 1 else "incremental")
    report = doctor(project)
    assert (report["data_files"], report["delete_files"], report["snapshots"]) == (1, 0, 1)

    write_pipeline(project, target | {"maintenance": {"stats_columns": ["missing"]}})
    load(project, "raw.s", "id,v\n2,9\n")
    assert "missing" in run(project).stderr
    assert_holds(project, TABLE, "id v", [(1, 3), (2, 9)])

    write_pipeline(project, target | {"maintenance": {"only": ["expyre"]}})
    assert "p.yaml:" in run(project, expect=2).json["error"]["message"]


def test_follow_keeps_up_until_it_is_stopped(project):
    late_updates(project, 3)
    with project.start("maintain", TABLE, "--follow", "--interval", "20ms", "--json") as process:
        try:
            assert json.loads(process.stdout.readline())["compact"]["partitions"] > 0
            load(project, TABLE, "id,part,v,note\n4,0,9,late\n")
            assert json.loads(process.stdout.readline())["outcome"] == "maintained"
            process.send_signal(signal.SIGTERM)
            assert process.wait() == 4
        finally:
            process.kill()
    assert (4, 9) in [(row["id"], row["v"]) for row in project.rows(TABLE)]


def test_one_tables_failure_holds_back_no_other_and_bad_flags_are_refused(project):
    late_updates(project, 3)
    missing, found = project.run("maintain", "raw.missing", TABLE, "--json", "--where", "part = 1", expect=2).json_lines
    assert (missing["error"]["kind"], found["compact"]["partitions"]) == ("not_found", 1)
    for flags, words in {
        "--only compcat": "Did you mean 'compact'",
        "--top 0": "--top cannot be",
        "--expire-older-than 5": "such as 12h",
        "--only expire --stats-columns id": "belong to the step",
        "--where prat=1": "prat",
        "--where part%2=1": "cannot choose",
        "--follow --dry-run": "excludes",
    }.items():
        assert words in project.run("maintain", TABLE, *flags.split(), expect=2).stderr


def test_doctor_reads_the_tables_of_other_engines(project, shared):
    corpus = shared / "corpus"
    for entry in json.loads((corpus / "index.json").read_text()):
        mappings = [f"--map-path={prefix}={corpus / entry['name']}" for prefix in entry["path_prefixes"]]
        report = doctor(project, corpus / entry["metadata"], *mappings)
        if not entry.get("quirks"):
            assert report["rows"] >= entry["rows"], entry["name"]
            assert report["delete_files"] > 0 or report["rows"] == entry["rows"], entry["name"]
        assert all(finding["command"] or finding["advice"] for finding in report["findings"])
        if entry["name"] == "compaction_dangling_delete":
            assert report["dangling_delete_files"] > 0
