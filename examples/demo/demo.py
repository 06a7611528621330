"""A tour of Floeline. Every command shown is run, and every figure is measured as it runs."""

import argparse
import contextlib
import os
import re
import shlex
import shutil
import signal
import sqlite3
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import duckdb

CHECKOUT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("FLOELINE_BINARY", CHECKOUT / "build/release/bin/floeline")).resolve()
PIPELINE = "video_stats.yaml"
DAYS = 365
CHANNELS = 2000
# A video's counts keep moving for this long after it is published.
ACTIVE_DAYS = 3
AUDIT_FAILED = 3
BYTES_IN = {"B": 1, "KB": 2**10, "MB": 2**20, "GB": 2**30}
BOLD, DIM, CYAN = "1", "2", "1;36"


def styled(text: str, style: str) -> str:
    return f"\033[{style}m{text}\033[0m" if sys.stdout.isatty() and "NO_COLOR" not in os.environ else text


def chapter(title: str, narration: str) -> None:
    print(f"\n{styled(title, CYAN)}")
    say(narration)


def say(narration: str) -> None:
    print(textwrap.fill(narration, 100), flush=True)


def show_command(command: str) -> None:
    print(f"\n  {styled('$ ' + command, BOLD)}", flush=True)


def show_output(output: str) -> None:
    print(textwrap.indent(output.rstrip(), "  "), flush=True)


@dataclass(frozen=True)
class Cost:
    """What a run said that it took."""

    seconds: float
    read: str

    @staticmethod
    def of(output: str) -> "Cost":
        match = re.search(r"in ([\d.]+) s, ([\d.]+ \w+) read", output)
        if match is None:
            sys.exit("The run did not report its time and bytes.")
        return Cost(float(match[1]), match[2])

    @property
    def bytes_read(self) -> float:
        amount, unit = self.read.split()
        return float(amount) * BYTES_IN[unit]


class Demo:
    def __init__(self, folder: Path, rows: int) -> None:
        self.folder = folder
        self.rows = rows
        self.videos_a_day = rows // DAYS
        self.database = duckdb.connect()
        # The tour must not reach a catalog that its reader has configured for real work.
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("PYICEBERG_")}
        self.env["HOME"] = str(folder)

    def start(self, arguments: str) -> subprocess.Popen[str]:
        show_command(f"floeline {arguments}")
        return subprocess.Popen(
            [BINARY, *shlex.split(arguments)],
            cwd=self.folder,
            env=self.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )

    def floeline(self, arguments: str, expected_exit: int = 0) -> str:
        with self.start(arguments) as process:
            output, _ = process.communicate()
        show_output(output)
        if process.returncode != expected_exit:
            sys.exit(f"The demo expected exit code {expected_exit} here, and got {process.returncode}.")
        return output

    def save(self, file: str, query: str) -> None:
        self.database.sql(query).create_view("saved")
        self.database.execute("COPY saved TO ?", [str(self.folder / file)])

    def videos(self, first_id: int, day: int) -> str:
        """A query for the videos from `first_id` on, with their counts as of `day` days after the history ends."""
        return f"""
            SELECT id AS video_id,
                   DATE '2025-01-01' + ((id - {self.rows % DAYS}) // {self.videos_a_day})::INT AS published_on,
                   (hash(id) % {CHANNELS})::BIGINT AS channel_id,
                   ['Sailing', 'Camping on', 'Mapping', 'Diving under'][1 + (hash(id, 1) % 4)::INT] || ' floe '
                       || hash(id, 2) % 100000 AS title,
                   (100 + hash(id, 3) % 50000)::BIGINT * {1 + day} AS views,
                   views // (20 + id % 30) AS likes
            FROM range({first_id}, {self.rows + day * self.videos_a_day}) AS ids(id)"""

    def changes_on(self, day: int) -> str:
        return self.videos(self.rows + (day - 1 - ACTIVE_DAYS) * self.videos_a_day, day)

    def publish_history(self) -> None:
        chapter(
            "1. Load a year of videos",
            f"{self.rows:,} generated videos and {CHANNELS:,} channels become Iceberg tables. "
            "There is no server to start: the catalog is a SQLite file.",
        )
        self.save("videos.parquet", self.videos(0, 0))
        self.save("channels.csv", f"SELECT id AS channel_id, 'Channel ' || id AS name FROM range({CHANNELS}) AS t(id)")
        self.floeline("load raw.videos videos.parquet --identifier video_id --partition-by 'month(published_on)'")
        self.floeline("load raw.channels channels.csv --identifier channel_id")

        chapter("2. Write plain SQL", "A join and an aggregate, with audits. Nothing here says how to be incremental.")
        show_command(f"sed '/^tests:/,$d' {PIPELINE}")
        show_output(styled((self.folder / PIPELINE).read_text().partition("\ntests:")[0].rstrip(), DIM))
        self.floeline(f"run {PIPELINE}")

    def apply_a_day(self) -> None:
        chapter(
            "3. A day passes", "New videos arrive and recent ones gain views. The run reads only what that affects."
        )
        self.save("day-1.csv", self.changes_on(1))
        self.floeline("load raw.videos day-1.csv")
        incremental = Cost.of(self.floeline(f"run {PIPELINE}"))
        print()
        say("For comparison, recompute everything. It finds nothing to correct.")
        full = Cost.of(self.floeline(f"run {PIPELINE} --full"))
        print()
        for name, cost in (("incremental", incremental), ("recompute", full)):
            bar = "█" * max(1, round(40 * cost.bytes_read / max(full.bytes_read, incremental.bytes_read)))
            print(f"  {name:<12}{cost.seconds:>6.2f} s {cost.read:>10} read  {styled(bar, CYAN)}")

    def stop_a_bad_batch(self) -> None:
        chapter("4. A bad batch arrives", "Upstream, a fault has reset the views of three videos to zero.")
        newest_id = self.rows + 2 * self.videos_a_day - 1
        broken_views = f"if(video_id > {newest_id - 3}, 0, views) AS views"
        self.save("day-2.csv", f"SELECT * REPLACE ({broken_views}) FROM ({self.changes_on(2)})")
        self.floeline("load raw.videos day-2.csv")
        self.floeline(f"run {PIPELINE}", AUDIT_FAILED)
        print()
        say("Readers saw none of it. Both tables still end at 1 January, even the one whose own audit passed.")
        newest_days = "sql 'FROM analytics.daily_views ORDER BY published_on DESC LIMIT 2'"
        self.floeline(newest_days)
        print()
        say("Mend the three rows and run again. There is nothing to clean up.")
        self.save("mended.csv", self.videos(newest_id - 2, 2))
        self.floeline("load raw.videos mended.csv")
        self.floeline(f"run {PIPELINE}")
        self.floeline(newest_days)

    def kill_a_run(self) -> None:
        """The catalog's lock is held meanwhile, so that the run cannot finish first, however fast the machine."""
        warehouse = self.folder / "warehouse"
        old_files = set(warehouse.rglob("*.parquet"))
        with contextlib.closing(sqlite3.connect(warehouse / "catalog.db")) as catalog:
            catalog.execute("BEGIN IMMEDIATE")
            with self.start(f"run {PIPELINE}") as process:
                while process.poll() is None and set(warehouse.rglob("*.parquet")) <= old_files:
                    time.sleep(0.01)
                process.kill()
                output, _ = process.communicate()
        if process.returncode != -signal.SIGKILL:
            sys.exit(f"The run was to be killed, but ended by itself with exit code {process.returncode}:\n{output}")
        written = len(set(warehouse.rglob("*.parquet")) - old_files)
        show_output(f"{output}Killed (signal {-process.returncode}; unpublished data files so far: {written})")

    def run_again(self) -> None:
        chapter("5. Running again is always safe", "With nothing new, a run commits nothing.")
        self.floeline(f"run {PIPELINE}")
        print()
        say("Now load another day, and kill its run with kill -9 once it has begun to write.")
        self.save("day-3.csv", self.changes_on(3))
        self.floeline("load raw.videos day-3.csv")
        self.kill_a_run()
        if "published" not in self.floeline(f"run {PIPELINE}"):
            sys.exit("The run after the kill found nothing to publish.")
        print()
        say("No lock to clear, and nothing lost or counted twice: each table equals its query, recomputed whole.")
        self.floeline(f"verify {PIPELINE}")

    def suggest_next_steps(self) -> None:
        chapter("What to try next", "These are ordinary Iceberg tables, which PyIceberg and Spark can open too.")
        steps = {
            f"export PATH={shlex.quote(str(BINARY.parent))}:$PATH": "",
            f"cd {shlex.quote(str(self.folder))}": "",
            f"floeline test {PIPELINE}": "run the pipeline's own test",
            f"floeline plan {PIPELINE}": "edit its SQL, then see what a run would read, and why",
            "floeline sql 'FROM analytics.daily_views'": "query any table",
            "floeline init ~/my-project": "start your own",
            "floeline ui": "see these runs, the failed audit and the tables' health",
        }
        print()
        for command, purpose in steps.items():
            print(f"  {command:<44}{styled('# ' + purpose, DIM)}" if purpose else f"  {command}")

    def offer_the_page(self) -> None:
        if not (sys.stdin.isatty() and sys.stdout.isatty()):
            return
        with contextlib.suppress(KeyboardInterrupt, EOFError):
            if input("\nServe that page now? [Y/n] ").strip().lower() in ("", "y", "yes"):
                subprocess.run([BINARY, "ui"], cwd=self.folder, env=self.env, check=False)


def make_project(folder: Path) -> None:
    folder.mkdir(parents=True)
    shutil.copy(CHECKOUT / "examples/videos" / PIPELINE, folder)
    (folder / "floeline.yaml").write_text(
        'catalog:\n  default: {type: sql, uri: "sqlite:///warehouse/catalog.db", warehouse: warehouse}\n'
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev demo", description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="how many videos to start with")
    parser.add_argument("--folder", type=Path, help="a new folder to work in; by default build/demo, emptied first")
    options = parser.parse_args()
    if options.rows < 3 * DAYS:
        parser.error(f"--rows must be at least {3 * DAYS}")
    if options.folder is None:
        options.folder = CHECKOUT / "build/demo"
        shutil.rmtree(options.folder, ignore_errors=True)
    if options.folder.exists():
        parser.error(f"{options.folder} is there already; name a new folder")
    make_project(options.folder)

    print(styled("Floeline keeps Iceberg tables equal to your queries, reading only what changed.", BOLD))
    demo = Demo(options.folder.resolve(), options.rows)
    demo.publish_history()
    demo.apply_a_day()
    demo.stop_a_bad_batch()
    demo.run_again()
    demo.suggest_next_steps()
    demo.offer_the_page()


if __name__ == "__main__":
    main()
