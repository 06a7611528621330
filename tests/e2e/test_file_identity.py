"""Which files a run or a load takes: new ones, renamed ones, growing ones and rewritten ones."""

import os
import shutil

import pyarrow as pa
import pytest

from tests.e2e.file_steps import append, assert_numbers, both_ways, from_files, put, remove, settle, take
from tests.e2e.steps import assert_holds, counts, main_snapshot, run, write_pipeline


@both_ways
@pytest.mark.parametrize("at_once", [False, True])
def test_a_file_with_an_earlier_files_bytes_is_taken(project, how, at_once):
    for day, state in enumerate(["active", "blocked", "active"]):
        put(project, f"{day}.csv", f"id,state;7,{state}")
        if not at_once or day == 2:
            take(project, how, identifier="id")
    assert_holds(project, "a.t", "id state", [(7, "active")])


@both_ways
def test_equal_files_are_each_appended(project, how):
    put(project, "a.csv", "n;1")
    put(project, "b.csv", "n;1")
    take(project, how)
    put(project, "c.csv", "n;1")
    take(project, how)
    assert_numbers(project, [1, 1, 1])


@both_ways
def test_a_file_that_changes_back_is_upserted_again(project, how):
    for rate in (2, 3, 2):
        put(project, "rates.csv", f"id,rate;1,{rate}")
        take(project, how, identifier="id")
        assert_holds(project, "a.t", "rate", [(rate,)])


@both_ways
def test_only_what_a_file_has_gained_is_taken(project, how):
    put(project, "log.csv", "n;1;2")
    take(project, how)
    append(project, "log.csv", "3\n")
    assert counts(take(project, how)) == (1, 0, 0, 0)
    assert_numbers(project, [1, 2, 3])


@both_ways
def test_a_last_line_without_an_end_waits_while_the_file_grows(project, how):
    put(project, "log.csv", "n;1")
    take(project, how)
    append(project, "log.csv", "2\n3")
    assert "has no end yet" in take(project, how).stderr
    assert_numbers(project, [1, 2])
    append(project, "log.csv", "4\n5")
    take(project, how)
    assert_numbers(project, [1, 2, 34])
    settle(project.path / "in/log.csv")
    take(project, how)
    assert_numbers(project, [1, 2, 5, 34])


@pytest.mark.parametrize(("how", "target"), [("run", {}), ("run", {"identifier": "n"}), ("load", {})])
def test_a_line_that_was_taken_before_it_was_whole_is_put_right(project, how, target):
    project.write("in/log.csv", "n\n1\n3")
    take(project, how, **target)
    assert_numbers(project, [1, 3])
    append(project, "log.csv", "4\n")
    take(project, how, **target)
    assert_numbers(project, [1, 34])


def test_putting_a_line_right_does_not_undo_a_later_file(project):
    project.write("in/a.csv", "id,v\n1,old\n2,x")
    take(project, "run", identifier="id")
    project.write("in/b.csv", "id,v\n1,new\n")
    run(project)
    append(project, "a.csv", "y\n")
    assert "--full" in run(project, expect=2).stderr
    run(project, "--full")
    assert_holds(project, "a.t", "id v", [(1, "new"), (2, "xy")])
    assert run(project).json["outcome"] == "up_to_date"


def test_parquet_that_is_still_being_copied_waits(project):
    put(project, "a.csv", "n;1")
    content = project.write("b.parquet", pa.table({"n": [2]})).read_bytes()
    with (project.path / "in/b.parquet").open("wb", buffering=0) as file:
        file.write(content[:100])
        take(project, "run")
        assert_numbers(project, [1])
        file.write(content[100:])
    take(project, "run")
    assert_numbers(project, [1, 2])


def test_a_writer_that_starts_its_lines_with_their_end_is_not_waited_for(project):
    project.write("in/log.csv", "n\n1")
    take(project, "run")
    append(project, "log.csv", "\n2")
    assert counts(take(project, "run")) == (1, 0, 0, 0)


def test_the_last_line_of_a_file_that_is_open_for_writing_waits(project):
    with project.write("in/log.csv", "").open("w") as file:
        file.write("n\n1\n2")
        file.flush()
        take(project, "run")
        assert_numbers(project, [1])
    settle(project.path / "in/log.csv")
    take(project, "run")
    assert_numbers(project, [1, 2])


def test_a_bad_row_in_what_a_file_has_gained_is_named_by_its_line(project):
    put(project, "log.csv", "n,s;1,a;2,b")
    take(project, "run")
    append(project, "log.csv", "3,c\n4\n")
    assert "line 5" in take(project, "run", expect=2).stderr


@both_ways
def test_a_renamed_or_touched_file_is_not_taken_again(project, how):
    put(project, "a.csv", "n;1")
    take(project, how)
    snapshot = main_snapshot(project, "a.t")
    (project.path / "in/a.csv").rename(project.path / "in/b.csv")
    assert take(project, how).json["outcome"] == "up_to_date"
    settle(project.path / "in/b.csv")
    assert take(project, how).json["outcome"] == "up_to_date"
    # A load of so few files has its ledger in the target's snapshot.
    assert how == "load" or main_snapshot(project, "a.t") == snapshot
    # Its old path is free, and it is known by its new one.
    put(project, "a.csv", "n;1")
    append(project, "b.csv", "2\n")
    take(project, how)
    assert_numbers(project, [1, 1, 2])


def test_a_file_with_the_bytes_of_one_that_is_gone_but_another_time_is_new(project):
    put(project, "a.csv", "n;1")
    take(project, "run")
    remove(project, "a.csv")
    put(project, "b.csv", "n;1")
    take(project, "run")
    assert_numbers(project, [1, 1])


@pytest.mark.parametrize(("text", "expected"), [("n;1", [1, 1]), ("n;1;2", [1, 1, 2])])
def test_a_file_at_the_path_of_one_that_was_gone_is_another(project, text, expected):
    from_files(project, {"on_rewrite": "append"})
    put(project, "a.csv", "n;1")
    run(project)
    remove(project, "a.csv")
    run(project)
    put(project, "a.csv", text)
    run(project)
    assert_numbers(project, expected)


def test_a_file_that_was_out_of_sight_for_a_while_is_still_known(project):
    put(project, "a.csv", "n;1")
    put(project, "b.csv", "n;2")
    take(project, "run")
    append(project, "b.csv", "3\n")
    (project.path / "in").rename(project.path / "away")
    run(project)
    (project.path / "away").rename(project.path / "in")
    run(project)
    assert_numbers(project, [1, 2, 3])


def test_a_move_to_other_folders_changes_a_files_rows(project):
    put(project, "day=1/a.csv", "n;7")
    take(project, "run")
    (project.path / "in/day=1").rename(project.path / "in/day=2")
    assert "which was in/day=1/a.csv" in run(project, expect=2).stderr
    from_files(project, {"on_rewrite": "replace"})
    run(project)
    assert_holds(project, "a.t", "n day", [(7, 2)])


def test_a_mirror_follows_edits_and_names(project):
    from_files(project, {"on_delete": "remove"}, sql="SELECT n, _file[-5:] AS name FROM f")
    put(project, "a.csv", "n;1")
    run(project)
    put(project, "a.csv", "n;2")
    run(project)
    (project.path / "in/a.csv").rename(project.path / "in/b.csv")
    run(project)
    assert_holds(project, "a.t", "n name", [(2, "b.csv")])


def test_a_log_that_grows_and_is_rotated_between_runs_gives_each_line_once(project):
    put(project, "app.csv", "n;1")
    take(project, "run")
    append(project, "app.csv", "2\n").rename(project.path / "in/app.1.csv")
    put(project, "app.csv", "n;3")
    take(project, "run")
    assert_numbers(project, [1, 2, 3])


@pytest.mark.local_only
def test_an_unchanged_file_is_not_opened(project):
    file = put(project, "a.csv", "n;1")
    take(project, "run")
    time_ns = file.stat().st_mtime_ns
    file.write_bytes(b"\0\0\0\0")
    os.utime(file, ns=(time_ns, time_ns))
    put(project, "b.csv", "n;2")
    take(project, "run")
    assert_numbers(project, [1, 2])


@pytest.mark.embedded_only
def test_a_copy_of_a_project_does_not_take_its_files_again(project):
    put(project, "a.csv", "n;1")
    take(project, "run")
    shutil.copytree(project.path / "in", project.path / "moved/in", copy_function=shutil.copy)
    shutil.move(project.path / "p.yaml", project.path / "moved")
    assert project.run("run", "moved/p.yaml", "--json").json["outcome"] == "up_to_date"


@pytest.mark.parametrize("sql", [None, "SELECT n * 1 AS n, 'x' AS tag, now() AS at FROM f WHERE n > 0"])
@pytest.mark.parametrize(("choice", "expected"), [("replace", [1, 2, 5, 9]), ("append", [1, 1, 2, 2, 5, 9])])
def test_a_rewritten_file_stops_the_run_until_the_source_says_what_it_is(project, sql, choice, expected):
    target = {"sql": sql} if sql else {}
    put(project, "a.csv", "n;1;2")
    put(project, "b.csv", "n;2;9")
    take(project, "run", **target)
    remove(project, "b.csv")
    project.run("maintain", "a.t", "--expire-older-than", "0s")
    put(project, "a.csv", "n;5;1")
    error = take(project, "run", expect=2, **target).stderr
    assert "a.csv has changed" in error
    assert "on_rewrite: replace" in error
    from_files(project, {"on_rewrite": choice}, **target)
    run(project)
    assert_numbers(project, expected)


@pytest.mark.parametrize("target", [{}, {"identifier": "id"}, {"identifier": "id", "write": "sync"}])
def test_hundreds_of_small_files_keep_their_order_and_their_own_rows(project, target):
    from_files(project, {"on_rewrite": "replace"}, **target)
    for number in range(300):
        put(project, f"{number}.csv", f"id,n;{number // 2},{number}")
    run(project)
    put(project, "7.csv", "id,n;3,1000")
    run(project)
    assert_numbers(project, [n for n in range(300) if n != 7 and (n % 2 or not target)] + [1000])


def test_replaced_rows_are_found_after_their_columns_have_changed(project):
    from_files(project, {"on_rewrite": "replace"})
    put(project, "a.jsonl", '{"n": 1, "o": {"a": 1}, "l": []};{"n": 2, "o": null, "l": null}')
    run(project)
    put(project, "b.jsonl", '{"n": 2.5, "o": {"a": 1, "b": "x"}, "l": [4], "more": true}')
    run(project)
    put(project, "a.jsonl", '{"n": 3}')
    assert counts(run(project)) == (1, 0, 2, 0)
    assert_numbers(project, [2.5, 3])


def test_a_load_appends_a_rewritten_file(project):
    put(project, "a.csv", "n;1;2")
    take(project, "load")
    put(project, "a.csv", "n;2;3")
    take(project, "load")
    assert_numbers(project, [1, 2, 2, 3])


@pytest.mark.parametrize("sequence", [{}, {"sequence_by": "v"}])
def test_an_upsert_that_replaces_removes_the_rows_that_only_the_old_content_gave(project, sequence):
    from_files(project, {"on_rewrite": "replace"}, identifier="id", **sequence)
    put(project, "a.csv", "id,v;1,5;2,5;3,5")
    put(project, "b.csv", "id,v;3,5")
    run(project)
    put(project, "a.csv", "id,v;1,4")
    run(project)
    assert_holds(project, "a.t", "id v", [(1, 4), (3, 5)])


@pytest.mark.parametrize("target", [{}, {"identifier": "n"}, {"write": "sync"}])
@pytest.mark.parametrize(("source", "expected"), [({}, [1, 2]), ({"on_delete": "remove"}, [2])])
def test_the_rows_of_a_file_that_is_gone_stay_unless_the_source_says_otherwise(project, target, source, expected):
    from_files(project, source, **target)
    put(project, "a.csv", "n;1")
    put(project, "b.csv", "n;2")
    run(project)
    remove(project, "a.csv")
    run(project)
    assert_numbers(project, expected)


def test_a_folder_that_is_missing_does_not_empty_its_mirror(project):
    from_files(project, {"on_delete": "remove"})
    put(project, "a.csv", "n;1")
    run(project)
    shutil.rmtree(project.path / "in")
    run(project, expect=2)
    assert_numbers(project, [1])


def test_a_file_that_comes_back_to_a_mirror_is_taken_again(project):
    from_files(project, {"on_delete": "remove"})
    file = put(project, "a.csv", "n;1")
    put(project, "b.csv", "n;2")
    run(project)
    file.rename(project.path / "a.csv")
    run(project)
    (project.path / "a.csv").rename(file)
    run(project)
    assert_numbers(project, [1, 2])


def test_a_file_that_is_emptied_and_filled_again_as_it_was_is_not_taken_twice(project):
    put(project, "a.csv", "n;1")
    take(project, "run")
    project.write("in/a.csv", "")
    take(project, "run")
    put(project, "a.csv", "n;1;2")
    take(project, "run")
    assert_numbers(project, [1, 2])


def test_full_under_a_sources_new_name_doubles_nothing(project):
    put(project, "a.csv", "n;1")
    take(project, "run")
    write_pipeline(project, {"table": "a.t"}, sources={"g": {"files": "in/*"}})
    assert "now reads g" in run(project, "--full", expect=2).stderr
    assert_numbers(project, [1])


@both_ways
@pytest.mark.parametrize("write", ["upsert", "sync"])
def test_a_tie_goes_to_the_file_that_arrived_later(project, how, write):
    put(project, "b.csv", "id,at,from_file;1,5,b")
    put(project, "a.csv", "id,at,from_file;1,5,a")
    take(project, how, identifier="id", sequence_by="at", write=write)
    assert_holds(project, "a.t", "from_file", [("a",)])


def test_files_that_are_named_out_of_order_apply_in_that_order(project):
    put(project, "a.csv", "id,v;1,a")
    put(project, "b.csv", "id,v;1,b")
    project.run("load", "a.t", "in/b.csv", "in/a.csv", "--identifier", "id")
    assert_holds(project, "a.t", "v", [("a",)])


def test_the_later_file_wins_through_a_join(project):
    project.write("names.csv", "k,name\n" + "".join(f"{k},n{k}\n" for k in range(50)))
    project.run("load", "raw.names", "names.csv")
    for day in range(5):
        put(project, f"{9 - day}.csv", "id,k;" + ";".join(f"{row},{(row * 7 + day) % 50}" for row in range(200)))
    target = {"table": "a.t", "identifier": "id", "sql": "SELECT id, name FROM names JOIN f USING (k)"}
    write_pipeline(project, target, sources={"f": {"files": "in/*"}, "names": {"table": "raw.names"}})
    run(project)
    assert_holds(project, "a.t", "id name", [(row, f"n{(row * 7 + 4) % 50}") for row in range(200)])


@both_ways
@pytest.mark.parametrize("write", ["upsert", "sync"])
def test_one_file_may_not_give_an_identifier_twice(project, how, write):
    put(project, "a.csv", "id,v;1,a")
    put(project, "b.csv", "id,v;2,a;2,b")
    assert "more than one row" in take(project, how, identifier="id", write=write, expect=2).stderr


@both_ways
def test_a_column_that_the_next_file_renames_is_kept_and_mentioned(project, how):
    put(project, "a.csv", "id,phone;1,x")
    take(project, how, identifier="id")
    remove(project, "a.csv")
    put(project, "b.csv", "id,telephone;1,y")
    assert "phone" in take(project, how, identifier="id").stderr.replace("telephone", "")
    assert_holds(project, "a.t", "id phone telephone", [(1, "x", "y")])


def test_a_query_sees_each_rows_file_its_time_and_its_folders(project):
    file = put(project, "day=2026-01-01/a.csv", "n;1")
    put(project, "day=2026-01-02/a.csv", "n;1")
    os.utime(file, (1_700_000_000, 1_700_000_000))
    sql = "SELECT *, _file[-20:] AS path, epoch(_file_modified_at) = 1700000000 AS is_old FROM f"
    take(project, "run", sql=sql)
    rows = [(str(row.pop("day")), *row.values()) for row in project.rows("a.t")]
    assert sorted(rows) == [
        ("2026-01-01", 1, "day=2026-01-01/a.csv", True),
        ("2026-01-02", 1, "day=2026-01-02/a.csv", False),
    ]
