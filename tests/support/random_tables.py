"""Four small tables, and random histories of their rows."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pyarrow as pa

# The kind of each column. A name has one kind in all tables, so that any of them can be joined by name.
TABLES = {
    "a": {"id": "int", "k": "int", "n": "int", "s": "text", "t": "time"},
    "b": {"id": "int", "k": "int", "m": "decimal", "f": "double"},
    "c": {"id": "int", "n": "int", "s": "text", "t": "time"},
    "d": {"id": "int", "k": "int", "p": "struct", "l": "list"},
}
NARROW_COLUMNS = {("b", "k"), ("c", "n"), ("d", "id")}
TYPES = {
    "int": pa.int64(),
    "text": pa.string(),
    "time": pa.timestamp("us"),
    "decimal": pa.decimal128(6, 2),
    "double": pa.float64(),
    "struct": pa.struct([("x", pa.int64()), ("y", pa.string())]),
    "list": pa.list_(pa.int64()),
}
START = datetime(2026, 3, 1)
VALUES = {
    "int": range(5),
    "text": ["x", "y", "xy", "", "it's"],
    "time": [START + timedelta(hours=hours) for hours in (-1, 0, 5, 23, 24, 40, 70)],
    "decimal": [Decimal(text) for text in ("-1", "0.1", "1.5", "2")],
    "double": [-0.5, 0.0, 0.25, 2.5],
    "struct": [{"x": x, "y": y} for x in (0, 1, 2, None) for y in ("x", "y", None)],
    "list": [[], [1], [2, 0], [1, 1], [3, None], [0, 1, 2]],
}


def arrow_schema(table):
    return pa.schema(
        (name, pa.int32() if (table, name) in NARROW_COLUMNS else TYPES[kind]) for name, kind in TABLES[table].items()
    )


@dataclass
class Step:
    """The tables as one refresh finds them."""

    time: datetime
    rows: dict
    changed: list


class RandomTable:
    """Its `id` is never NULL. It is unique too if the table `is_keyed`; otherwise even whole rows repeat."""

    def __init__(self, random, name, is_keyed):
        self.random, self.columns, self.is_keyed = random, TABLES[name], is_keyed
        self.size = random.choice([4, 8, 12, 20, 30, 40])
        # Some tables have few NULLs, so that NOT IN over them is sometimes true.
        self.null_share = random.choice([0.03, 0.12, 0.2])

    def value(self, column):
        if self.random.random() < self.null_share:
            return None
        return self.random.choice(range(3 + self.size // 3) if column == "k" else VALUES[self.columns[column]])

    def insert(self, rows):
        if rows and not self.is_keyed and self.random.random() < 0.4:
            rows.append(self.random.choice(rows))
            return
        taken = {row[0] for row in rows} if self.is_keyed else set()
        key = self.random.choice([key for key in range(max(self.size, len(rows)) + 3) if key not in taken])
        rows.append((key, *map(self.value, list(self.columns)[1:])))

    def update(self, rows):
        row = list(rows.pop(self.random.randrange(len(rows))))
        place = self.random.randrange(1, len(row))
        row[place] = self.value(list(self.columns)[place])
        rows.append(tuple(row))

    def changed(self, rows):
        """Mostly by a small part, sometimes by a large one, and now and then to nothing."""
        rows = list(rows)
        if not rows:
            for _ in range(self.size):
                self.insert(rows)
        elif self.random.random() < 0.04:
            rows.clear()
        else:
            for _ in range(self.random.choice([1, 1, 2, 2, 3, 4, self.size])):
                if rows and self.random.random() < 0.4:
                    self.update(rows)
                elif self.random.random() < len(rows) / (2 * self.size):
                    rows.pop(self.random.randrange(len(rows)))
                else:
                    self.insert(rows)
        return rows


def random_steps(random, refreshes, keyed, changing):
    """The first run's step, then one for each refresh."""
    tables = {name: RandomTable(random, name, name in keyed) for name in TABLES}
    steps = [Step(START.replace(tzinfo=UTC), {name: table.changed([]) for name, table in tables.items()}, list(TABLES))]
    for _ in range(refreshes):
        last = steps[-1]
        names = random.sample(changing, random.randint(1, len(changing)))
        rows = last.rows | {name: tables[name].changed(last.rows[name]) for name in names}
        steps.append(Step(last.time + timedelta(hours=random.choice([0, 1, 7, 30])), rows, names))
    return steps
