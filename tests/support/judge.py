"""Makes targets of random queries, and has plain DuckDB say what each must hold after each step of a history."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import combinations

import duckdb
import pyarrow as pa

from tests.support.random_expressions import at_time, with_clock
from tests.support.random_queries import Generator
from tests.support.random_tables import TABLES, arrow_schema

MOST_ROWS = 400
FLOATS = ("double", "ratio")


@dataclass
class Query:
    # For the judge, with markers for the clock.
    sql: str
    columns: dict
    tables_read: set
    # Its entry in the pipeline file.
    target: dict
    # For each step, a Counter of rows, whose values are text.
    answers: list = field(default_factory=list)

    def as_text(self, relation):
        # Which of 0.0 and -0.0 stands for a group is DuckDB's choice.
        values = [f"abs({name}) * sign({name})" if kind in FLOATS else name for name, kind in self.columns.items()]
        return f"SELECT [{', '.join(f'({value})::VARCHAR' for value in values)}] AS row FROM {relation}"

    def is_touched_by(self, step):
        return not self.tables_read.isdisjoint(step.changed)


def random_upsert(random):
    select = Generator(random, reads_clock=False).row_by_row()
    sql = select.sql.replace("<a>", "changes.a").replace("<type>", ", _change_type")
    whole = select.sql.replace("<a>", "a").replace("<type>", "")
    newest = f"FROM ({whole}) QUALIFY row_number() OVER (PARTITION BY key ORDER BY version DESC) = 1"
    sequence = {"sequence_by": "version"} if sql.startswith("SELECT coalesce") else {}
    return Query(newest, select.columns, {"a"}, {"sql": sql, "write": "upsert", "identifier": ["key"]} | sequence)


def random_sync(random):
    generator = Generator(random, reads_clock=random.random() < 0.08)
    select = generator.query(random.choice([0, 1, 1, 2, 2]))
    stamped = f"SELECT *, <now> AS stamp FROM ({select.sql})" if random.random() < 0.1 else select.sql
    sql = with_clock(stamped, random) + random.choice(["", "", ";", " -- end"])
    return Query(select.sql, select.columns, set(generator.tables_read), {"sql": sql, "write": "sync"})


def find_identifier(query, random):
    """Some columns that happen to be unique and never NULL, all through the history."""
    places = [place for place, kind in enumerate(query.columns.values()) if kind not in (*FLOATS, "list", "struct")]
    keys = [key for size in (1, 2) for key in combinations(places, size)]

    def identifies(key, answer):
        values = {tuple(row[place] for place in key) for row in answer}
        return len(values) == answer.total() and not any(None in value for value in values)

    for key in random.sample(keys, len(keys)):
        if all(identifies(key, answer) for answer in query.answers):
            return {"identifier": [list(query.columns)[place] for place in key]}
    return {}


class Judge:
    def __init__(self, steps):
        self.steps = steps
        self.connect()

    def connect(self):
        self.duckdb = duckdb.connect(config={"threads": 1})
        self.duckdb.execute("SET TimeZone = 'UTC'")
        for number, step in enumerate(self.steps):
            self.duckdb.execute(f"CREATE SCHEMA step_{number}")
            for name, columns in TABLES.items():
                rows = [dict(zip(columns, row, strict=True)) for row in step.rows[name]]
                self.duckdb.from_arrow(pa.Table.from_pylist(rows, arrow_schema(name))).create(f"step_{number}.{name}")

    def answer(self, query, number):
        sql = query.as_text(f"({at_time(query.sql, self.steps[number].time)})")
        return Counter(tuple(row) for (row,) in self.duckdb.execute(f"USE step_{number}; {sql}").fetchall())

    def second_opinion(self, query, number):
        """The answer without the optimizer, which has faults of its own."""
        self.duckdb.execute("PRAGMA disable_optimizer")
        try:
            return self.answer(query, number)
        except duckdb.Error:
            return None
        finally:
            self.duckdb.execute("PRAGMA enable_optimizer")

    def find_answers(self, query, may_start_empty):
        """Whether the query is worth a target: its result is small, and changes."""
        reads_clock = "<now>" in query.sql or "<today>" in query.sql
        for number, step in enumerate(self.steps):
            is_new = number == 0 or reads_clock or query.is_touched_by(step)
            query.answers.append(self.answer(query, number) if is_new else query.answers[-1])
            if query.answers[-1].total() > MOST_ROWS or not (query.answers[0] or may_start_empty):
                return False
            if number == len(self.steps) // 2 and all(answer == query.answers[0] for answer in query.answers):
                return False
        return True

    def random_query(self, random, may_upsert):
        is_upsert = may_upsert and random.random() < 0.15
        while True:
            query = random_upsert(random) if is_upsert else random_sync(random)
            try:
                if self.find_answers(query, may_start_empty=random.random() < 0.2):
                    query.target = (find_identifier(query, random) if random.random() < 0.6 else {}) | query.target
                    return query
            except (duckdb.InternalException, duckdb.FatalException):
                # That may leave the database unusable.
                self.connect()
            except (duckdb.ProgrammingError, duckdb.NotSupportedError, duckdb.DataError) as error:
                # DuckDB itself has no answer. A syntax error, though, is the generator's.
                assert not isinstance(error, duckdb.ParserException), f"{error}\n{query.sql}"
