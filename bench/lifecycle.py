"""Keeps the history of the merge's changes, against the plain merge, and erases one row of the table."""

import sys
from functools import partial

import pyarrow.parquet as pq

from bench.measure import compare
from bench.project import VIDEOS, Project, temporary_project
from bench.workload import Workload


def _data_files(project: Project) -> set[str]:
    return {task.file.file_path for task in project.table().scan().plan_files()}


def _require(holds: bool, what: str) -> None:
    if not holds:
        sys.exit(f"bench: it is not so that {what}")


def history(workload: Workload, repetitions: int) -> None:
    changes = pq.read_metadata(workload.changes).num_rows
    print(f"\nhistory: {changes:,} changes into {workload.rows:,} rows, as an upsert and as versions")
    with temporary_project() as plain, temporary_project() as versions:
        plain.load_videos(workload)
        versions.load_videos(workload, "--write=history", "--sequence-by=updated_at")
        jobs = {}
        for name, project in (("upsert", plain), ("history", versions)):
            project.save()
            jobs[name] = partial(project.run_from_saved, "load", VIDEOS, workload.changes, "--json")
        merged, kept = compare(jobs, repetitions)
        upserts, counts = plain.last_json()["targets"][0], versions.last_json()["targets"][0]
        _require(
            (counts["inserted"], counts["updated"]) == (changes, upserts["updated"]),
            "each change starts a version, and each update closes one",
        )
        print(f"  history takes {kept.seconds / merged.seconds:.2f} times as long")


def erase(workload: Workload, _repetitions: int) -> None:
    print(f"\nerase: one row of {workload.rows:,}, which has been updated once")
    with temporary_project() as project:
        project.load_videos(workload)
        project.run("load", VIDEOS, workload.changes)
        key = pq.read_table(workload.changes, columns=["video_id"]).column(0)[0].as_py()
        before = _data_files(project)
        holding = {
            file
            for file in before
            if pq.read_table(file, columns=["video_id"], filters=[("video_id", "=", key)], partitioning=None).num_rows
        }
        sample = project.run("erase", VIDEOS, f"--where=video_id = '{key}'", "--yes")
        _require(before - _data_files(project) == holding, "just the files that held the row are rewritten")
        rewritten = f"{len(holding)} of {len(before)} files rewritten"
        print(f"  {sample.seconds:.1f} s and {sample.peak_bytes / 1e6:,.0f} MB; {rewritten}")
        print(f"  {project.last_output.splitlines()[1].strip()}")
