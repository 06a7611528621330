"""Random expressions, aggregates and windows. None depends on the order in which rows are read.

A "double" is a small multiple of a power of two, so sums of them are exact. A "ratio" is any other double, and is never
added up.
"""

import re

# The clock is written as these markers, so that the judge can be given plain literals in their place.
SPELLINGS = {"<now>": ["now()", "current_timestamp", "NOW ( )", "main.now()"], "<today>": ["current_date", "today()"]}
LITERALS = {
    "int": ["0", "1", "2", "3", "-1", "(- 2)", "1_0", "'2'::INT", "NULL::INT"],
    "decimal": ["2.", ".5", "00.10", "1.50", "-0.25", "2.::DECIMAL(4, 1)"],
    "double": ["1e0", "2.5e0", "25e-2", "-5E-1", "2::DOUBLE"],
    "ratio": ["1e-1", "1.7e0"],
    "text": ["'x'", "'y'", "''", "'it''s'", "e'a\\tb'", "$$;$$", "'now()'", "'--'", "'é'", "$q$'$q$"],
    "time": ["TIMESTAMP '2026-03-01'", "'2026-03-02 12:00:00'::TIMESTAMP", "TIMESTAMP '2026-02-28 23:59:59.5'"],
    "date": ["DATE '2026-03-01'", "'2026-03-03'::DATE"],
    "bool": ["true", "false"],
    "struct": ["struct_pack(x := 1, y := 'x')"],
    "list": ["[1, 2]", "[0]", "[]::INT[]"],
}
# A placeholder is an expression of that kind. The lambdas' parameters have the names of columns.
FORMS = {
    "int": [
        *("({int} + {int})", "({int} % 3)", "({int} // 2)", "(- {int})", "coalesce({int}, {int})", "length({text})"),
        *("day({time})", "CASE WHEN {bool} THEN {int} ELSE {int} END", "nullif({int}, 1)", "({int}).abs()"),
        *("({int})::SMALLINT", "({struct}).x", "len({list})", "({list})[1]"),
    ],
    "decimal": ["({int} * 2.)", "({int} + .5)", "({decimal} + {int})", "({decimal})::DECIMAL(12, 1)"],
    "double": ["({int} / 2)", "({int} / 2.)", "({double} * 2e0)", "({double} + {int})", "least({double}, 1e999)"],
    "ratio": ["({int} / 3)", "({ratio} * 2)"],
    "text": [
        *("({text} || {text})", "upper({text})", "({int})::VARCHAR", "({int} * 2.)::VARCHAR", "({text})[1:1]"),
        "({struct})['y']",
    ],
    "time": ["date_trunc('day', {time})::TIMESTAMP", "({time} + INTERVAL 12 HOUR)", "greatest({time}, {time})"],
    "date": ["({time})::DATE", "({date} + 1)"],
    "bool": [
        *("({int} = {int})", "({int} < {int})", "({int} <> {int})", "({int} IS NULL)", "({text} >= {text})"),
        *("({int} IN (1, 2., 3))", "({int} NOT IN (0, 1))", "({int} BETWEEN 1 AND 2.5)", "({text} LIKE 'x%')"),
        *("({bool} AND {bool})", "({bool} OR {bool})", "(NOT {bool})", "({bool} IS NOT TRUE)", "({time} < {time})"),
        *("({decimal} > {decimal})", "({double} <= {double})", "({date} = {date})", "({int} IS DISTINCT FROM {int})"),
        *("({ratio} < {int})", "list_contains({list}, {int})"),
    ],
    "struct": ["struct_pack(x := {int}, y := {text})"],
    "list": [
        *("[{int}, {int}]", "list_transform({list}, v -> v + {int})", "list_filter({list}, lambda n: n > 0)"),
        "[k * 2 FOR k IN {list}]",
    ],
}
CLOCK_FORMS = {
    "bool": ["({time} < <now>)", "({time} > <now> - INTERVAL 1 DAY)", "({date} <= <today>)"],
    "int": ["(<today> - {date})", "hour(<now>)"],
    "date": ["<today>", "<now>::DATE"],
    "time": ["<now>::TIMESTAMP"],
}
# Those that a stored row of sums, counts and extremes can keep up.
PLAIN_AGGREGATES = {
    "int": ["count(*)", "count()", "count({text})", "sum({int})", "min({int})", "max({int})", "count_if({bool})"],
    "decimal": ["sum({decimal})", "min({decimal})"],
    "double": ["sum({double})", "max({double})"],
    "ratio": ["avg({int})", "avg({decimal})", "avg({double})", "mean({int})"],
    "text": ["min({text})", "max({text})"],
    "time": ["max({time})"],
    "bool": ["bool_or({bool})", "bool_and({bool})"],
}
OTHER_AGGREGATES = {
    "int": ["count(DISTINCT {int})", "count(DISTINCT {text})", "sum(DISTINCT {int})", "max(DISTINCT {int})"],
    "decimal": ["sum(DISTINCT {decimal})", "quantile_disc({decimal}, 0.5)"],
    "ratio": ["avg(DISTINCT {int})", "median({int})", "median({double})"],
}
# `@` is the argument again, which makes the order total.
ORDERED_AGGREGATES = [
    ("text", "text", "string_agg(@, '|' ORDER BY @)"),
    ("text", "text", "string_agg(DISTINCT @, ',' ORDER BY @ DESC)"),
    ("list", "int", "list(@ ORDER BY @ DESC NULLS FIRST)"),
    ("int", "int", "first(@ ORDER BY @)"),
    ("text", "text", "last(@ ORDER BY @ DESC NULLS FIRST)"),
    ("int", "int", "any_value(@ ORDER BY @ NULLS FIRST)"),
    ("int", "int", "arg_max(nullif(@, 2), @)"),
    ("text", "time", "min_by(@::VARCHAR, @)"),
]
SPREADS = ["stddev", "stddev_samp", "stddev_pop", "variance", "var_samp", "var_pop"]
# These treat peers alike. The others need a total order.
PEER_WINDOWS = ["rank()", "dense_rank()", "count(*)", "sum({int})", "max({int})"]
ROW_WINDOWS = ["row_number()", "row_number()", "lag({int})", "lead({int}, 1, 0)", "ntile(3)", "first_value({int})"]
DIRECTIONS = ["", "", "", " DESC", " DESC", " ASC", " NULLS FIRST", " DESC NULLS FIRST", " DESC NULLS LAST"]


def with_clock(sql, random):
    for marker, spellings in SPELLINGS.items():
        sql = sql.replace(marker, random.choice(spellings))
    return sql


def at_time(sql, time):
    return sql.replace("<now>", f"(TIMESTAMPTZ '{time}')").replace("<today>", f"(DATE '{time.date()}')")


def of_kind(kind, columns):
    return [column for column, its_kind in columns.items() if its_kind == kind]


class Expressions:
    """Below, `columns` maps the SQL for each column in reach to its kind, and an item is a pair of SQL and kind."""

    def __init__(self, random, reads_clock):
        self.random, self.reads_clock = random, reads_clock

    def chance(self, share):
        return self.random.random() < share

    def one_of(self, *choices):
        return self.random.choice(choices)

    def some_of(self, choices, most):
        return self.random.sample(list(choices), min(len(choices), self.random.randint(1, most)))

    def fill(self, form, columns, depth):
        return re.sub(r"\{(\w+)\}", lambda kind: self.expression(kind[1], columns, depth), form)

    def expression(self, kind, columns, depth=1):
        own = of_kind(kind, columns)
        if self.reads_clock and kind in CLOCK_FORMS and depth >= 0 and self.chance(0.15):
            return self.fill(self.one_of(*CLOCK_FORMS[kind]), columns, depth - 1)
        if (depth > 0 and (not own or self.chance(0.4))) or (kind == "bool" and not own and depth >= 0):
            return self.fill(self.one_of(*FORMS[kind]), columns, depth - 1)
        return self.random.choice(own if own and self.chance(0.85) else LITERALS[kind])

    def varying(self, kind, columns, depth=1):
        """An expression that reads a column, if a few tries find one."""
        for _ in range(8):
            sql = self.expression(kind, columns, depth)
            if any(re.search(rf"(?<!\w){re.escape(column)}(?![\w'])", sql) for column in columns):
                break
        return sql

    def value(self, columns):
        if self.chance(0.7):
            return self.one_of(*columns.items())
        kind = self.one_of(*FORMS, "int", "int", "text")
        return self.varying(kind, columns, 2), kind

    def key(self, columns):
        plain = of_kind("int", columns)
        return self.one_of(*plain) if plain and self.chance(0.85) else self.varying("int", columns)

    def order(self, terms):
        return ", ".join(term + self.one_of(*DIRECTIONS) for term in self.random.sample(list(terms), len(terms)))

    def aggregate(self, columns, kind=None):
        """Without a `kind`, mostly one that the columns have values for."""
        only = self.one_of(" FILTER ({bool})", " FILTER (WHERE {bool})") if self.chance(0.15) else ""
        if not kind and self.chance(0.12):
            kind, argument, form = self.one_of(*ORDERED_AGGREGATES)
            return self.fill(form + only, columns, 1).replace("@", self.varying(argument, columns)), kind
        if not kind and self.chance(0.08):
            call = f"{self.one_of(*SPREADS)}({self.varying(self.one_of('int', 'double', 'decimal'), columns)})"
            # Its last digits depend on the order. The offset keeps it away from where rounding could go either way.
            return f"round({call}{self.fill(only, columns, 1)} + pi() / 1e5, 3)", "ratio"
        kind = kind or self.one_of("int", "int", "ratio", "bool", *sorted(PLAIN_AGGREGATES.keys() & columns.values()))
        forms = OTHER_AGGREGATES if kind in OTHER_AGGREGATES and self.chance(0.25) else PLAIN_AGGREGATES
        return self.fill(self.one_of(*forms[kind]) + only, columns, 1), kind

    def window(self, columns):
        """An integer. A SELECT may have only one, since two could order its identical rows differently."""
        partition = f"PARTITION BY {', '.join(self.some_of(columns, 2))} " if self.chance(0.75) else ""
        if self.chance(0.55):
            order = f"ORDER BY {self.order(self.some_of(columns, 2))}" if self.chance(0.7) else ""
            return f"{self.fill(self.one_of(*PEER_WINDOWS), columns, 0)} OVER ({partition}{order})"
        function, frame = self.one_of(*ROW_WINDOWS), ""
        if self.chance(0.3):
            function, frame = "sum({int})", f" ROWS BETWEEN {self.one_of(1, 'UNBOUNDED')} PRECEDING AND CURRENT ROW"
        return f"{self.fill(function, columns, 0)} OVER ({partition}ORDER BY {self.order(columns)}{frame})"
