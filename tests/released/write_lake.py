"""Has a release write a small project, and packs it for tests/e2e/test_released_state.py.

Usage: python tests/released/write_lake.py PROGRAM ARCHIVE
"""

import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

# Tables record their absolute paths.
FOLDER = Path("/var/tmp/floeline-released")
SOURCE = {"s": {"table": "raw.s"}}
KEYED = {"identifier": ["id"]}
PIPELINES = {
    "synced": (SOURCE, KEYED | {"sql": "SELECT id, v FROM s WHERE v > 0"}),
    "grouped": (SOURCE, {"sql": "SELECT k, sum(v) AS v FROM s GROUP BY k", "format_version": 3}),
    "timed": (SOURCE, KEYED | {"sql": "SELECT id, now() > '2100-01-01' AS is_late FROM s"}),
    "upserted": (SOURCE, KEYED | {"sql": "SELECT id, v FROM s", "write": "upsert"}),
    "sequenced": (SOURCE, KEYED | {"sql": "SELECT id, v, _change_type FROM changes.s", "sequence_by": "v"}),
    "logged": (SOURCE, {"sql": "SELECT id, _change_type AS change FROM changes.s"}),
    "staged": (SOURCE, KEYED | {"sql": "SELECT id, v, _change_type FROM changes.s"}),
    "paused": (SOURCE, KEYED | {"sql": "SELECT id, v FROM s"}),
    "filed": ({"f": {"files": "../in/*.csv", "columns": {"n": "long"}, "on_error": "quarantine"}}, {}),
    "patched": ({"f": {"files": "../patches/*.csv"}}, KEYED | {"sequence_by": "v", "on_update": "patch"}),
}


def write(name, text):
    (FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
    (FOLDER / name).write_text(text)


def main(program, archive):
    def floeline(*args):
        subprocess.run([program, *args], cwd=FOLDER, check=True)

    def load(table, text, *args):
        write("rows.csv", text)
        floeline("load", table, "rows.csv", *args)

    for name, (sources, target) in PIPELINES.items():
        pipeline = {"sources": sources, "targets": [{"table": f"out.{name}"} | target]}
        write(f"pipelines/{name}.yaml", json.dumps(pipeline))
    load("raw.newest", "id,v\n1,20\n", "--identifier", "id", "--sequence-by", "v")
    load("raw.appended", "n\n1\n")
    load("raw.s", "id,k,v\n1,1,10\n2,1,20\n3,2,30\n", "--identifier", "id")
    write("in/1.csv", "n\n1\nbad\n")
    write("patches/1.csv", "id,v,a,b\n1,1,old,old\n1,5,new,\n")
    floeline("run", "pipelines")

    load("raw.s", "id,k,v\n1,1,11\n3,2,30\n", "--write", "sync")
    for name in PIPELINES:
        floeline("run", f"pipelines/{name}.yaml", *(["--stage"] if name == "staged" else []))
    floeline("rollback", "pipelines/paused.yaml")

    def anonymous(entry):
        return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(archive, "w:xz") as packed:
        packed.add(FOLDER, ".", filter=anonymous)


if __name__ == "__main__":
    FOLDER.mkdir()
    try:
        main(Path(sys.argv[1]).resolve(), sys.argv[2])
    finally:
        shutil.rmtree(FOLDER)
