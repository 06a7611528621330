"""After each refresh of a random history, a target equals its random query as plain DuckDB answers it.

A case is one query after one refresh. FLOELINE_CASES sets how many to check, from FLOELINE_FIRST_SEED on.
FLOELINE_REPLAY=7:31 plays query 31 of seed 7 alone, and FLOELINE_REPLAY=7 all of that seed.
"""

import math
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.support.histories import REFRESHES, History

pytestmark = [
    pytest.mark.no_cross_check,
    pytest.mark.filterwarnings("ignore:Delete operation did not match", "ignore:Merge on read is not yet supported"),
]

QUERIES_PER_HISTORY = 50
REPLAY = os.environ.get("FLOELINE_REPLAY")
MEMORY = Path("/dev/shm")


def histories():
    """The seed of each, and the numbers of its queries."""
    if REPLAY:
        seed, _, number = REPLAY.partition(":")
        return {int(seed): [int(number)] if number else range(QUERIES_PER_HISTORY)}
    first = int(os.environ.get("FLOELINE_FIRST_SEED", "0"))
    queries = math.ceil(int(os.environ.get("FLOELINE_CASES", "400")) / REFRESHES)
    count = max(2, math.ceil(queries / QUERIES_PER_HISTORY))
    return dict.fromkeys(range(first, first + count), range(math.ceil(queries / count)))


@pytest.fixture
def tmp_path(tmp_path):
    """In memory if there is room, since syncing small files takes most of the time. A replay's files are to be kept."""
    if REPLAY or not MEMORY.is_dir() or shutil.disk_usage(MEMORY).free < 2**31:
        yield tmp_path
    else:
        with tempfile.TemporaryDirectory(dir=MEMORY) as folder:
            yield Path(folder)


@pytest.mark.parametrize("seed", histories())
@pytest.mark.needs_staging
def test_targets_equal_their_queries(project, seed, record_property):
    history = History(project, seed, histories()[seed])
    try:
        history.play()
    finally:
        record_property("totals", {heading: dict(counts) for heading, counts in history.totals.items()})
    assert history.totals["Cases"].total() == len(history.queries) * REFRESHES
