"""Random SELECTs over three small tables. Each has one right answer, whatever the order in which rows are read."""

import re
from dataclasses import dataclass
from itertools import count

TABLES = {
    "a": {"id": "int", "k": "int", "n": "int", "s": "text", "t": "time"},
    "b": {"id": "int", "k": "int", "d": "decimal", "f": "double"},
    "c": {"id": "int", "n": "int", "s": "text", "t": "time"},
}
# The clock is written as these markers, so that the judge can be given plain literals in their place.
SPELLINGS = {"<now>": ["now()", "current_timestamp", "NOW ( )", "main.now()"], "<today>": ["current_date", "today()"]}
LITERALS = {
    "int": ["0", "1", "2", "3", "-1", "(- 2)", "1_0", "'2'::INT", "NULL::INT"],
    "decimal": ["2.", ".5", "00.10", "1.50", "-0.25", "2.::DECIMAL(4, 1)"],
    "double": ["1e0", "2.5e0", "25e-2", "-5E-1", "2::DOUBLE"],
    "text": ["'x'", "'y'", "''", "'it''s'", "e'a\\tb'", "$$;$$", "'now()'", "'--'", "'é'", "$q$'$q$"],
    "time": ["TIMESTAMP '2026-03-01'", "'2026-03-02 12:00:00'::TIMESTAMP", "TIMESTAMP '2026-02-28 23:59:59.5'"],
    "date": ["DATE '2026-03-01'", "'2026-03-03'::DATE"],
    "bool": ["true", "false"],
}
# A placeholder is an expression of that type. Doubles stay multiples of a power of two, so their sums are exact.
FORMS = {
    "int": [
        *("({int} + {int})", "({int} % 3)", "({int} // 2)", "(- {int})", "coalesce({int}, {int})", "length({text})"),
        *("day({time})", "CASE WHEN {bool} THEN {int} ELSE {int} END", "nullif({int}, 1)", "({int}).abs()"),
    ],
    "decimal": ["({int} * 2.)", "({int} + .5)", "({decimal} + {int})", "({decimal})::DECIMAL(12, 1)"],
    "double": ["({int} / 2)", "({int} / 2.)", "({double} * 2e0)", "({double} + {int})", "least({double}, 1e999)"],
    "text": ["({text} || {text})", "upper({text})", "({int})::VARCHAR", "({int} * 2.)::VARCHAR", "({text})[1:1]"],
    "time": ["date_trunc('day', {time})::TIMESTAMP", "({time} + INTERVAL 12 HOUR)", "greatest({time}, {time})"],
    "date": ["({time})::DATE", "({date} + 1)"],
    "bool": [
        *("({int} = {int})", "({int} < {int})", "({int} <> {int})", "({int} IS NULL)", "({text} >= {text})"),
        *("({int} IN (1, 2., 3))", "({int} NOT IN (0, 1))", "({int} BETWEEN 1 AND 2.5)", "({text} LIKE 'x%')"),
        *("({bool} AND {bool})", "({bool} OR {bool})", "(NOT {bool})", "({bool} IS NOT TRUE)", "({time} < {time})"),
        *("({decimal} > {decimal})", "({double} <= {double})", "({date} = {date})", "({int} IS DISTINCT FROM {int})"),
    ],
}
CLOCK_FORMS = {
    "bool": ["({time} < <now>)", "({time} > <now> - INTERVAL 1 DAY)", "({date} <= <today>)"],
    "int": ["(<today> - {date})", "hour(<now>)"],
    "date": ["<today>", "<now>::DATE"],
    "time": ["<now>::TIMESTAMP"],
}
AGGREGATES = [
    *(("int", "count(*)"), ("int", "count({text})"), ("int", "count(DISTINCT {int})"), ("int", "sum({int})")),
    *(("int", "max({int})"), ("int", "count(*) FILTER ({bool})"), ("decimal", "sum({decimal})")),
    *(("double", "sum({double})"), ("text", "min({text})"), ("time", "max({time})"), ("bool", "bool_or({bool})")),
]
JOINS = ["JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN", "SEMI JOIN", "ANTI JOIN", "CROSS JOIN", ",", "JOIN"]
SET_OPERATIONS = ["UNION ALL", "UNION ALL", "UNION", "EXCEPT", "EXCEPT ALL", "INTERSECT", "INTERSECT ALL"]


@dataclass
class Select:
    sql: str
    # The type of each column, by name.
    columns: dict


def with_clock(sql, random):
    return re.sub("<now>|<today>", lambda marker: random.choice(SPELLINGS[marker[0]]), sql)


def at_time(sql, time):
    return sql.replace("<now>", f"(TIMESTAMPTZ '{time}')").replace("<today>", f"(DATE '{time.date()}')")


class Generator:
    """Below, `columns` maps the SQL for each column in reach to its type."""

    def __init__(self, random, reads_clock, selects_keys=False):
        """With `selects_keys`, results hold the columns that joins go by, which makes many more of them incremental."""
        self.random, self.reads_clock, self.selects_keys, self.numbers = random, reads_clock, selects_keys, count()

    def chance(self, share):
        return self.random.random() < share

    def name(self, prefix):
        return f"{prefix}{next(self.numbers)}"

    def fill(self, form, columns, depth):
        return re.sub(r"\{(\w+)\}", lambda kind: self.expression(kind[1], columns, depth), form)

    def expression(self, kind, columns, depth=1):
        own = [column for column, its_kind in columns.items() if its_kind == kind]
        if self.reads_clock and kind in CLOCK_FORMS and depth >= 0 and self.chance(0.15):
            return self.fill(self.random.choice(CLOCK_FORMS[kind]), columns, depth - 1)
        if (depth > 0 and (not own or self.chance(0.4))) or (kind == "bool" and not own and depth >= 0):
            return self.fill(self.random.choice(FORMS[kind]), columns, depth - 1)
        return self.random.choice(own if own and self.chance(0.8) else LITERALS[kind])

    def value(self, columns):
        """Mostly a plain column, since those are what make a query incremental."""
        if self.chance(0.7):
            return self.random.choice(list(columns.items()))
        kind = self.random.choice(list(FORMS))
        return self.expression(kind, columns, 2), kind

    def relation(self, depth, ctes):
        alias = self.name("r")
        if depth > 0 and self.chance(0.3):
            inner = self.query(depth - 1, ctes)
            sql, columns = f"({inner.sql})", inner.columns
        else:
            sql, columns = self.random.choice([*TABLES.items(), *ctes.items(), *ctes.items()])
        return f"{sql} {alias}", {f"{alias}.{name}": kind for name, kind in columns.items()}

    def match(self, left, right):
        def key(columns):
            plain = [column for column, kind in columns.items() if kind == "int"]
            return self.random.choice(plain) if plain and self.chance(0.85) else self.expression("int", columns)

        operator = self.random.choice(["=", "=", "=", "=", "=", "IS NOT DISTINCT FROM", "<"])
        extra = f" AND {self.expression('bool', left | right)}" if self.chance(0.2) else ""
        return f"{key(left)} {operator} {key(right)}{extra}"

    def joined(self, depth, ctes):
        sql, columns = self.relation(depth, ctes)
        # A comma binds less tightly than JOIN, so a condition sees only what follows the last one.
        reach = dict(columns)
        for _ in range(self.random.choice([0, 0, 1, 1, 2])):
            other, added = self.relation(depth, ctes)
            kind = self.random.choice(JOINS)
            if self.chance(0.1):
                alias = self.name("r")
                lateral = f"SELECT count(*) AS n FROM {other} WHERE {self.match(columns, added)}"
                listed = f"unnest([{self.expression('int', columns)}, 1])"
                other = f"LATERAL ({lateral}) {alias}" if self.chance(0.5) else f"{listed} {alias}(n)"
                kind, added = ",", {f"{alias}.n": "int"}
            sql += f" {kind} {other}" + ("" if kind in (",", "CROSS JOIN") else f" ON {self.match(reach, added)}")
            if kind not in ("SEMI JOIN", "ANTI JOIN"):
                columns, reach = columns | added, added if kind == "," else reach | added
        return sql, columns

    def joined_by_name(self):
        (left, its), (right, others) = self.random.sample(list(TABLES.items()), 2)
        kind = self.random.choice(["", "LEFT", "RIGHT", "FULL"])
        columns = {f"{left}.{name}": its[name] for name in its} | {f"{right}.{name}": others[name] for name in others}
        if self.chance(0.3):
            return f"{left} NATURAL {kind} JOIN {right}", columns | {"id": "int"}
        shared = self.random.choice([name for name in its if name in others])
        return f"{left} {kind} JOIN {right} USING ({shared})", columns | {shared: its[shared]}

    def subquery(self, columns, ctes, is_test):
        other, inner = self.relation(0, ctes)
        rest = f"FROM {other}" + (f" WHERE {self.match(columns, inner)}" if self.chance(0.75) else "")
        summed = self.random.choice([name for name, kind in inner.items() if kind == "int"] or ["1"])
        scalar = f"(SELECT {self.random.choice(['count', 'max', 'sum'])}({summed}) {rest})"
        tested, listed = self.expression("int", columns), f"(SELECT {self.expression('int', inner)} {rest})"
        tests = [f"EXISTS ({rest})", f"NOT EXISTS ({rest})", f"{tested} IN {listed}", f"{tested} NOT IN {listed}"]
        return self.random.choice([*tests, f"{tested} >= ALL {listed}", f"{tested} < {scalar}"]) if is_test else scalar

    def window(self, columns):
        """Only functions that treat peers alike."""
        function = self.random.choice(["rank()", "dense_rank()", "count(*)", "sum({int})", "max({int})"])
        partition = f"PARTITION BY {self.value(columns)[0]}" if self.chance(0.85) else ""
        order = f" ORDER BY {self.random.choice(list(columns))}" if self.chance(0.7) else ""
        return f"{self.fill(function, columns, 0)} OVER ({partition}{order})"

    def select(self, depth, ctes, kinds=None):
        source, columns = self.joined_by_name() if self.chance(0.1) else self.joined(depth, ctes)
        conditions = [self.expression("bool", columns, 2)] if self.chance(0.4) else []
        conditions += [self.subquery(columns, ctes, is_test=True)] if self.chance(0.15) else []
        tail = f" WHERE {' AND '.join(conditions)}" if conditions else ""
        items = [self.value(columns) for _ in range(self.random.randint(1, 4))]
        if self.selects_keys:
            items = [item for item in columns.items() if item[1] == "int"][:8] + items[:1]
        shape = self.random.random()
        if kinds:
            items = [(self.expression(kind, columns), kind) for kind in kinds]
        elif shape < 0.3:
            keys = items[: self.random.choice([2, 5] if self.selects_keys else [0, 1, 1, 1, 2, 2])]
            aggregates = self.random.sample(AGGREGATES, self.random.randint(1, 2))
            items = keys + [(self.fill(form, columns, 1), kind) for kind, form in aggregates]
            listed = ", ".join(str(place + 1) for place in range(len(keys)))
            tail += f" GROUP BY {self.random.choice(['ALL', listed, listed, f'ROLLUP ({listed})'])}" if keys else ""
            tail += " HAVING count(*) > 1" if self.chance(0.2) else ""
        elif shape < 0.42:
            items.append((self.window(columns), "int"))
        elif shape < 0.48:
            tail += f" QUALIFY {self.window(columns)} <= 2"
        elif shape < 0.58:
            items.append((self.subquery(columns, ctes, is_test=False), "int"))
        named = {self.name("c"): item for item in items}
        listed = ", ".join(f"{sql} AS {name}" for name, (sql, _) in named.items())
        distinct = "DISTINCT " if self.chance(0.12) else ""
        tail += f" ORDER BY ALL LIMIT {self.random.randint(1, 5)}" if self.chance(0.05) else ""
        gap = self.random.choice([" ", " ", " ", "\n", " /* ; now() */ ", " -- it's\n"])
        return Select(
            f"SELECT {distinct}{listed}{gap}FROM {source}{tail}", {name: item[1] for name, item in named.items()}
        )

    def query(self, depth=2, ctes=None):
        ctes, prefix = dict(ctes or {}), ""
        if depth > 0 and self.chance(0.15):
            name, inner = self.name("w"), self.query(depth - 1, ctes)
            prefix, ctes[name] = f"WITH {name} AS ({inner.sql}) ", inner.columns
        first = self.select(depth, ctes)
        if self.chance(0.85):
            return Select(prefix + first.sql, first.columns)
        second = self.select(0, ctes, list(first.columns.values()))
        return Select(f"{prefix}({first.sql}) {self.random.choice(SET_OPERATIONS)} ({second.sql})", first.columns)

    def row_by_row(self):
        """One over table a, as `<a>`, that may join table c. Rows with one `key` differ in `version`."""
        columns = {f"a.{name}": kind for name, kind in TABLES["a"].items()}
        key = self.random.choice(
            ["a.id", "a.id * 2.", "'k' || a.id", "a.id * 10 + coalesce(a.k, 9)", "coalesce(a.k, 9)"]
        )
        kind = self.random.choice(["", "", "JOIN", "LEFT JOIN", "SEMI JOIN", "ANTI JOIN"])
        source = "<a> a" + (f" {kind} c ON c.id = a.{self.random.choice('kn')}" if kind else "")
        columns |= {f"c.{name}": kind for name, kind in TABLES["c"].items()} if kind in ("JOIN", "LEFT JOIN") else {}
        value, kind = self.value(columns)
        listed = f"{key} AS key, coalesce(a.n, 0) * 10 + a.id AS version, {value} AS value<type>"
        sql = f"SELECT {listed} FROM {source} WHERE {self.expression('bool', columns, 2)}"
        return Select(sql, {"key": "text", "version": "int", "value": kind})
