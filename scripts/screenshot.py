"""Takes the README's picture of the page, from a small project that it makes and runs."""

import argparse
import subprocess
import tempfile
from pathlib import Path

import duckdb

from scripts.browser import browser

CHECKOUT = Path(__file__).resolve().parents[1]
BINARY = CHECKOUT / "build/release/bin/floeline"
DAYS = 154
VIDEOS_A_DAY = 400
LATE_BATCHES = 7
INGEST = """
sources:
  incoming: {files: ../incoming/*.parquet}
targets:
  - {table: raw.videos, identifier: [video_id], partition_by: [published_on]}
"""


def save_videos(folder: Path, batch: int, likes: str = "views // 25") -> None:
    """Batch 0 has them all. Later ones update a few, most of them recent."""
    duckdb.sql(f"""
        SELECT id AS video_id, DATE '2026-01-01' + (id // {VIDEOS_A_DAY})::INT AS published_on, id % 50 AS channel_id,
               'Mapping floe ' || id AS title, (100 + hash(id) % 50000)::BIGINT * {batch + 1} AS views, {likes} AS likes
        FROM range({DAYS * VIDEOS_A_DAY}) AS ids(id)
        WHERE {batch} = 0 OR hash(id, {batch}) % (20 + ({DAYS} - id // {VIDEOS_A_DAY}) ** 2)::BIGINT = 0
    """).write_parquet(str(folder / f"incoming/{batch}.parquet"))


def make_project(folder: Path, env: dict[str, str]) -> None:
    def floeline(*arguments: str, exit_code: int = 0) -> None:
        done = subprocess.run([BINARY, *arguments], cwd=folder, env=env, capture_output=True, text=True, check=False)
        if done.returncode != exit_code:
            raise SystemExit(done.stderr)

    for part in ("incoming", "pipelines"):
        (folder / part).mkdir(parents=True)
    (folder / "pipelines/ingest.yaml").write_text(INGEST)
    (folder / "pipelines/video_stats.yaml").write_text((CHECKOUT / "examples/videos/video_stats.yaml").read_text())
    (folder / "channels.csv").write_text("channel_id,name\n" + "".join(f"{n},Channel {n}\n" for n in range(50)))
    floeline("load", "raw.channels", "channels.csv", "--identifier", "channel_id")
    for batch in range(LATE_BATCHES):
        save_videos(folder, batch)
        floeline("run", "pipelines")
    save_videos(folder, LATE_BATCHES, likes="if(id % 40 = 0, views * 3, views // 25)")
    floeline("run", "pipelines", exit_code=3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=CHECKOUT / "docs/page.png")
    output = parser.parse_args().output
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder, env = Path(scratch) / "videos", {"HOME": scratch}
        make_project(folder, env)
        with (
            subprocess.Popen([BINARY, "ui"], cwd=folder, env=env, stderr=subprocess.PIPE, text=True) as server,
            browser("chromium", Path(scratch) / "profile") as page,
        ):
            try:
                assert server.stderr is not None
                address = next(word for word in server.stderr.readline().split() if word.startswith("http://"))
                page.open(address, height=1100, scale=1.5)
                page.wait_for(".sample")
                output.write_bytes(page.screenshot())
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
