"""What cannot spill is refused, and what is far from the average still gives every row."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.pipelines import Source, refusal, run_one
from tests.support.processors import needs_python, write_processor
from tests.support.table_files import load


def test_more_threads_than_the_limit_can_feed_are_not_started(project):
    result = load(project, {"id": [1]}, "--threads=64", "--memory-limit=1GB")
    assert "This uses 4 threads" in result.stderr
    assert project.rows("db.t") == [{"id": 1}]


@pytest.mark.no_cross_check
@pytest.mark.parametrize("where", [[], ["--where", "id >= 3000 AND id < 19000"]], ids=["whole", "pages"])
def test_columns_stay_in_step_through_a_stretch_of_wide_rows(project, where):
    ids = range(200_000)
    rows = pa.table(
        {
            "id": ids,
            "first": [f"{n:08}" * (500 if 2000 < n < 9000 else 1) for n in ids],
            "tags": [[n] for n in ids],
            "second": [None if n % 5 == 0 else f"{n:08}" * (500 if 6000 < n < 15_000 else 1) for n in ids],
        }
    )
    file = project.path / "rows.parquet"
    pq.write_table(rows, file, use_dictionary=False, compression="zstd")
    project.run("load", "db.t", file)
    found = project.arrow("scan", "db.t", *where).sort_by("id")
    assert found.cast(rows.schema).equals(rows[3000:19_000] if where else rows)


@needs_python
def test_a_processor_that_outgrows_the_limit_is_stopped_before_it_publishes(project):
    Source(project, "raw.s", "id").sync((1,))
    code = """
        import time
        HELD = []

        @floeline.processor()
        def f(s):
            HELD.append(b"x" * 700_000_000)
            time.sleep(0.5)
            return s
    """
    write_processor(project, code)
    assert "Raise --memory-limit" in refusal(project, "--memory-limit=512MB", expect=4)
    assert "out.t" not in project.tables() or project.rows("out.t") == []
    assert run_one(project, "--memory-limit=1GB")["inserted"] == 1


def test_columns_whose_pages_cannot_fit_are_refused_before_any_is_read(project):
    column = pa.array(["x" * 1000] * 1000)
    rows = pa.table({f"c{number}": column for number in range(600)})
    pq.write_table(rows, project.path / "rows.parquet", use_dictionary=False, compression="zstd")
    error = project.run("load", "db.t", "rows.parquet", "--memory-limit=512MB", expect=4).stderr
    assert "rows.parquet" in error and "600 columns" in error and "Raise --memory-limit" in error
