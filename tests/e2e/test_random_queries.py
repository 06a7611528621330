"""After each run over a random history, a target equals its random query as plain DuckDB answers it."""

import json
import os
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import combinations
from random import Random

import duckdb
import pyarrow as pa
import pytest

from tests.support.pipelines import Source, run, write_pipeline
from tests.support.random_queries import TABLES, Generator, at_time, with_clock
from tests.support.rows import assert_same_rows

pytestmark = [pytest.mark.no_cross_check, pytest.mark.filterwarnings("ignore:Delete operation did not match")]

QUERIES_PER_HISTORY = 50
RUNS = 3
MOST_ROWS = 300
START = datetime(2026, 3, 1)
TYPES = {
    "int": (pa.int64(), range(5)),
    "text": (pa.string(), ["x", "y", "xy", "", "it's"]),
    "time": (pa.timestamp("us"), [START + timedelta(hours=hours) for hours in (-1, 0, 5, 23, 24, 40, 70)]),
    "decimal": (pa.decimal128(6, 2), [Decimal(text) for text in ("-1", "0.1", "1.5", "2")]),
    "double": (pa.float64(), [-0.5, 0.0, 0.25, 2.5]),
}


def seeds():
    first = int(os.environ.get("FLOELINE_FIRST_SEED", "0"))
    return range(first, first - (-int(os.environ.get("FLOELINE_QUERIES", "100")) // QUERIES_PER_HISTORY))


@dataclass
class Step:
    time: datetime
    rows: dict
    changed: list


@dataclass
class Case:
    # For the judge, with markers for the clock.
    sql: str
    columns: dict
    target: dict
    answers: list = field(default_factory=list)

    def as_text(self, relation):
        # Which of 0.0 and -0.0 stands for a group is DuckDB's choice.
        values = [f"abs({name}) * sign({name})" if kind == "double" else name for name, kind in self.columns.items()]
        return f"SELECT [{', '.join(f'({value})::VARCHAR' for value in values)}] AS row FROM {relation}"


def random_history(random, tables_that_change):
    def value(kind):
        return None if random.random() < 0.12 else random.choice(TYPES[kind][1])

    def changed(name, rows):
        kinds = list(TABLES[name].values())
        rows = [list(row) for row in rows if random.random() > 0.12]
        for row in random.sample(rows, min(2, len(rows))):
            column = random.randrange(1, len(row))
            row[column] = value(kinds[column])
        unused = sorted(set(range(9)) - {row[0] for row in rows})
        keys = random.sample(unused, min(len(unused), random.randint(0, 2) if rows else 6))
        return rows + [[key, *map(value, kinds[1:])] for key in keys]

    steps = [Step(START.replace(tzinfo=UTC), {name: changed(name, []) for name in TABLES}, list(TABLES))]
    while len(steps) < RUNS:
        names = [name for name in tables_that_change if random.random() < 0.6]
        rows = {name: changed(name, rows) if name in names else rows for name, rows in steps[-1].rows.items()}
        steps.append(Step(steps[-1].time + timedelta(hours=random.choice([0, 1, 7, 30])), rows, names))
    return steps


def random_case(random, may_read_changes, selects_keys):
    if may_read_changes and random.random() < 0.2:
        select = Generator(random, reads_clock=False).row_by_row()
        sql = select.sql.replace("<a>", "changes.a").replace("<type>", ", _change_type")
        whole = select.sql.replace("<a>", "a").replace("<type>", "")
        newest = f"FROM ({whole}) QUALIFY row_number() OVER (PARTITION BY key ORDER BY version DESC) = 1"
        sequence = {"sequence_by": "version"} if sql.startswith("SELECT coalesce") else {}
        return Case(newest, select.columns, {"sql": sql, "identifier": ["key"]} | sequence)
    select = Generator(random, reads_clock=random.random() < 0.3, selects_keys=selects_keys).query(
        1 if selects_keys else 2
    )
    stamped = f"SELECT *, <now> AS stamp FROM ({select.sql})" if random.random() < 0.25 else select.sql
    return Case(
        select.sql, select.columns, {"sql": with_clock(stamped, random) + random.choice(["", "", ";", " -- end"])}
    )


def find_identifier(case, random):
    """Some columns that happen to be unique and never NULL, all through the history."""
    places = [place for place, kind in enumerate(case.columns.values()) if kind != "double"]
    keys = [key for size in (1, 2) for key in combinations(places, size)]
    for key in random.sample(keys, len(keys)):
        values = [[tuple(row[place] for place in key) for row in answer] for answer in case.answers]
        if all(len(set(found)) == len(found) and not any(None in value for value in found) for found in values):
            return {"identifier": [list(case.columns)[place] for place in key]}
    return {}


def judged_cases(random, steps, sources, may_read_changes, selects_keys):
    judge = duckdb.connect(config={"threads": 1})
    judge.execute("SET TimeZone = 'UTC'")
    for number, step in enumerate(steps):
        judge.execute(f"CREATE SCHEMA step_{number}")
        for name, source in sources.items():
            judge.from_arrow(source.arrow(step.rows[name])).create(f"step_{number}.{name}")
    while True:
        case = random_case(random, may_read_changes, selects_keys)
        try:
            for number, step in enumerate(steps):
                judge.execute(f"USE step_{number}")
                rows = judge.execute(case.as_text(f"({at_time(case.sql, step.time)})")).fetchall()
                case.answers.append([tuple(row) for (row,) in rows])
        except (duckdb.BinderException, duckdb.NotImplementedException, duckdb.InternalException):
            # DuckDB itself has no answer.
            continue
        if any(case.answers) and max(map(len, case.answers)) <= MOST_ROWS:
            case.target = (find_identifier(case, random) if random.random() < 0.6 else {}) | case.target
            yield case


@pytest.mark.parametrize(
    ("seed", "selects_keys"), [*((seed, False) for seed in seeds()), *((seed, True) for seed in seeds()[::2])]
)
def test_targets_equal_their_queries(project, seed, selects_keys):
    random = Random(seed)
    # A lookup's changes revisit nothing, so an upsert over changes.a equals its query only while c stays as it is.
    may_read_changes = random.random() < 0.3
    steps = random_history(random, "ab" if may_read_changes else "abc")
    sources = {
        name: Source(project, f"raw.{name}", *((column, TYPES[kind][0]) for column, kind in columns.items()))
        for name, columns in TABLES.items()
    }
    # Floeline knows that its own tables are unique in their identifier, and nothing of PyIceberg's.
    writers = {name: random.choice([source.sync, source.overwrite]) for name, source in sources.items()}
    names = [f"out.t{number}" for number in range(QUERIES_PER_HISTORY)]
    cases = dict(zip(names, judged_cases(random, steps, sources, may_read_changes, selects_keys), strict=False))
    targets = [{"table": name, "staging": "none"} | case.target for name, case in cases.items()]
    declared = {name: {"table": source.name, "identifier": ["id"]} for name, source in sources.items()}
    write_pipeline(project, declared, *targets)

    strategies = Counter()
    for number, step in enumerate(steps):
        for name in step.changed:
            writers[name](*step.rows[name])
        results = run(project, "--at", step.time.isoformat(), "--threads", "1")
        strategies.update(result["strategy"] for result in results.values() if number > 0)
        union = " UNION ALL ".join(
            f"SELECT '{name}' AS target, * FROM ({case.as_text(name)})" for name, case in cases.items()
        )
        stored = project.arrow("sql", union, "--threads", "1").to_pylist()
        for name, case in cases.items():
            rows = [tuple(row["row"]) for row in stored if row["target"] == name]
            assert_same_rows(rows, case.answers[number], f"after run {number}, {json.dumps(case.target)}")
    assert strategies["incremental"] > 0 or not selects_keys

    if seed % 4 == 0:
        assert project.run("verify", "p.yaml", "--json", "--threads", "1").json["outcome"] == "equal"
