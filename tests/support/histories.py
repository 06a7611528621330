"""Plays a seeded history: one pipeline of many random queries, refreshed through changes and mishaps.

Each choice has a generator of its own, named by the seed and its place. So a query meets the same history alone as it
does among the others.
"""

import re
import time
from collections import Counter, defaultdict
from random import Random

from pyiceberg.expressions import In

from tests.support import delta_state
from tests.support.judge import Judge
from tests.support.pipelines import Source, tally, write_pipeline
from tests.support.random_tables import TABLES, arrow_schema, random_steps
from tests.support.rows import describe_difference

REFRESHES = 20
ONE_THREAD = ("--threads", "1")


class History:
    def __init__(self, project, seed, query_numbers):
        self.project, self.seed = project, seed
        random = Random(seed)
        # A lookup's changes revisit nothing, so an upsert over changes.a equals its query only while c stays as it is.
        has_upserts = random.random() < 0.2
        self.keyed = {name for name in "abc" if has_upserts or random.random() < 0.7}
        self.by_floeline = {name for name in TABLES if random.random() < 0.6}
        self.steps = random_steps(random, REFRESHES, self.keyed, list("abd" if has_upserts else "abcd"))
        self.sources = {name: Source(project, f"raw.{name}", *arrow_schema(name)) for name in TABLES}
        self.judge = Judge(self.steps)
        self.queries = {
            f"out.t{number}": self.judge.random_query(self.random("query", number), has_upserts)
            for number in query_numbers
        }
        # The refresh under way, where 0 is the first run, and the sources that it has yet to write.
        self.number, self.unwritten = 0, []
        self.mishaps, self.is_paused, self.last_run_s = [], False, 0
        # State tables that lack a file, so that nothing but a run can be expected to cope with them.
        self.damaged = set()
        # Each target's rows, as they were last read.
        self.stored = {}
        # Counts, under headings.
        self.totals = defaultdict(Counter)

    def random(self, *place):
        return Random(repr((self.seed, *place)))

    def some(self, tables, share):
        return [table for table in tables if self.random("victim", self.number, table).random() < share]

    def write_pipeline(self, tables):
        sources = {
            name: {"table": source.name} | ({"identifier": ["id"]} if name in self.keyed else {})
            for name, source in self.sources.items()
        }
        targets = [
            {"table": table, "staging": self.random("staging", table).choice(["none", "none", "none", "branch"])}
            | self.queries[table].target
            for table in tables
        ]
        write_pipeline(self.project, sources, *targets)

    def write_source(self, name):
        """Floeline merges on read, and knows which of its tables are unique. PyIceberg copies on write."""
        source, rows = self.sources[name], self.steps[self.number].rows[name]
        if name in self.by_floeline:
            file = self.project.write("rows.parquet", source.arrow(rows))
            identifier = ("--identifier", "id") if name in self.keyed else ()
            self.project.run("load", source.name, file, "--write", "sync", *identifier, *ONE_THREAD)
        elif self.number == 0:
            source.append(*rows)
        else:
            old, new = (
                Counter((row[0], repr(row)) for row in self.steps[at].rows[name])
                for at in (self.number - 1, self.number)
            )
            ids = {key for key, _ in (old - new) + (new - old)}
            source.table.overwrite(source.arrow([row for row in rows if row[0] in ids]), In("id", ids))

    def write_sources(self, most=None):
        for name in self.unwritten[:most]:
            self.write_source(name)
            self.unwritten.remove(name)

    def run_command(self, *options):
        resume = ("--resume",) if self.is_paused else ()
        return (
            "run",
            "p.yaml",
            "--json",
            "--at",
            self.steps[self.number].time.isoformat(),
            *ONE_THREAD,
            *resume,
            *options,
        )

    def state_tables(self):
        tables = {".".join(name) for name in self.project.catalog.list_tables("out")}
        return [state for state in map(delta_state.state_of, self.queries) if state in tables - self.damaged]

    def maintain(self, *options):
        tables = self.some(
            [*(source.name for source in self.sources.values()), *self.queries, *self.state_tables()], 0.5
        )
        if tables:
            self.project.run("maintain", *tables, *options, *ONE_THREAD)

    def compact(self):
        self.maintain("--only", "compact,manifests")

    def expire(self):
        self.maintain("--only", "compact,expire", "--expire-older-than", "0s")

    def roll_back(self):
        result = self.project.run("rollback", "p.yaml", "--json", expect=None)
        if result.exit_code == 0:
            self.is_paused = True
        else:
            # It refuses to undo others' rows, or to return to what has expired.
            excuses = {"expire", "write_to_targets"}.intersection(name for _, name in self.mishaps)
            assert result.exit_code == 2 and (excuses or self.number < 3), str(result)
            self.totals["Mishaps"]["roll_back, refused"] += 1

    def kill_a_run(self):
        """The sources may move on again before the next run."""
        random = self.random("kill", self.number)
        self.write_sources(random.randint(1, 4))
        with self.project.start(*self.run_command()) as process:
            time.sleep(self.last_run_s * random.uniform(0.4, 1.2))
            process.kill()

    def abandon_a_staged_run(self):
        self.write_sources(1)
        self.run("--stage")

    def lose_state(self):
        for state in self.some(self.state_tables(), 0.3):
            removals = [delta_state.remove_oldest_file, delta_state.remove_newest_file]
            losses = [delta_state.drop, delta_state.delete_rows, delta_state.delete_half_of_rows, *removals]
            loss = self.random("loss", self.number, state).choice(losses)
            loss(self.project, state)
            self.damaged |= {state} if loss in removals else set()
            self.totals["Mishaps"][f"lose_state, {loss.__name__}"] += 1

    def write_to_targets(self):
        for name in self.some([name for name, query in self.queries.items() if query.target["write"] == "sync"], 0.15):
            table = self.project.catalog.load_table(name)
            rows = table.scan().to_arrow()
            if self.random("write", self.number, name).random() < 0.5:
                table.append(rows.slice(0, 1))
            else:
                table.overwrite(rows.slice(1))

    def have_mishaps(self):
        random = self.random("mishaps", self.number)
        # In an order in which each can follow the one before.
        shares = {
            self.roll_back: 0.12,
            self.compact: 0.12,
            self.expire: 0.08,
            self.lose_state: 0.1,
            self.write_to_targets: 0.06,
            self.abandon_a_staged_run: 0.04,
            self.kill_a_run: 0.12,
        }
        for mishap, share in shares.items():
            if random.random() < share:
                self.mishaps.append((self.number, mishap.__name__))
                self.totals["Mishaps"][mishap.__name__] += 1
                mishap()

    def fail(self, problems):
        """`problems` has what is wrong with each target."""
        __tracebackhide__ = True
        mishaps = ", ".join(f"{name} before {number}" for number, name in self.mishaps) or "none"
        lines = [f"Seed {self.seed}, refresh {self.number}: {len(problems)} targets fail. Mishaps: {mishaps}."]
        for table, problem in problems.items():
            target = dict(self.queries[table].target)
            replay = f"FLOELINE_REPLAY={self.seed}:{table.removeprefix('out.t')} ./dev queries"
            lines += ["", f"{table}: {replay}", target.pop("sql"), str(target), problem]
        raise AssertionError("\n".join(lines))

    def for_all_targets(self, *command):
        """If the command fails, it is tried on each target alone, to find all that are to blame."""
        __tracebackhide__ = True
        try:
            result = self.project.run(*command)
            for table, error in re.findall(r"(\S+) is not kept from deltas.*failed: (.*)", result.stderr):
                self.totals["Operators that failed"][f"{self.seed}:{table} {error}"] += 1
            return result.json
        except AssertionError as error:
            failure = error
        problems = {}
        for table in self.queries:
            self.write_pipeline([table])
            try:
                self.project.run(*command)
            except AssertionError as error:
                problems[table] = str(error)
        if problems:
            self.fail(problems)
        raise AssertionError(f"Seed {self.seed}, refresh {self.number}: no target fails alone, but {failure}")

    def run(self, *options):
        started = time.monotonic()
        result = self.for_all_targets(*self.run_command(*options))
        self.last_run_s = time.monotonic() - started
        return {target["table"]: target for target in result["targets"]}

    def refresh(self):
        """Gives what the run reports of each target."""
        is_staged = self.random("stage", self.number).random() < 0.1
        reports = self.run("--stage") if is_staged else self.run()
        if is_staged:
            self.totals["Mishaps"]["stage and publish"] += 1
            self.project.run("publish", "p.yaml", *ONE_THREAD)
        self.is_paused = False
        return reports

    def read_targets(self, reports):
        """Reads those that the run says it wrote, and all of them after a mishap and at the end."""
        reads_all = self.number in (0, REFRESHES) or any(number == self.number for number, _ in self.mishaps)
        written = [table for table, report in reports.items() if any(tally(report)[1:])]
        tables = list(self.queries) if reads_all else written
        if tables:
            self.stored |= {table: Counter() for table in tables}
            selects = [f"SELECT '{table}' AS target, * FROM ({self.queries[table].as_text(table)})" for table in tables]
            for row in self.project.arrow("sql", " UNION ALL ".join(selects), *ONE_THREAD).to_pylist():
                self.stored[row["target"]][tuple(row["row"])] += 1

    def check(self, reports):
        __tracebackhide__ = True
        self.read_targets(reports)
        problems = {}
        for table, query in self.queries.items():
            stored, answer = self.stored[table], query.answers[self.number]
            if stored == answer:
                continue
            if stored == self.judge.second_opinion(query, self.number):
                self.totals["Equal to DuckDB only without its optimizer"][f"{self.seed}:{table}"] += 1
            else:
                problems[table] = f"{reports.get(table)}\n{describe_difference(stored, answer)}"
        if problems:
            self.fail(problems)

    def count_cases(self, reports):
        for table, query in self.queries.items():
            report = reports.get(table, {})
            is_idle = not query.is_touched_by(self.steps[self.number]) and report.get("strategy") != "recompute"
            self.totals["Cases"]["untouched" if is_idle else report.get("strategy", "untouched")] += 1
            if report.get("strategy") == "recompute":
                self.totals["Reasons to recompute"][re.sub(r"out\.t\d+|\d+", "N", report["reason"])[:100]] += 1
                if re.match("its deltas failed|the table lacks|a new row", report["reason"]) and not self.damaged:
                    self.totals["Operators that failed"][f"{self.seed}:{table} {report['reason']}"] += 1

    def count_operators(self):
        plan = self.for_all_targets("plan", "p.yaml", "--json", *ONE_THREAD)
        for target in plan["targets"]:
            if target["write"] == "sync":
                operators = [f"{node['operator']}: {node['rule']}" for node in target.get("operators", [])]
                self.totals["Operators and rules"].update(operators or ["a query with none"])
                if "why_no_deltas" in target:
                    self.totals["Reasons for no operators"][target["why_no_deltas"][:100]] += 1

    def play(self):
        __tracebackhide__ = True
        self.write_pipeline(self.queries)
        for number, step in enumerate(self.steps):
            self.number, self.unwritten = number, list(step.changed)
            if self.number > 0:
                self.have_mishaps()
            self.write_sources()
            if self.number == 1:
                self.count_operators()
            reports = self.refresh()
            self.check(reports)
            if self.number > 0:
                self.count_cases(reports)
        assert self.for_all_targets("verify", "p.yaml", "--json", *ONE_THREAD)["outcome"] == "equal"
