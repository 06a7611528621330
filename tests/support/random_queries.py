"""Random SELECTs over the tables of random_tables.py. Each has one right answer."""

from dataclasses import dataclass
from itertools import count

from tests.support.random_expressions import Expressions, of_kind
from tests.support.random_tables import TABLES

JOINS = [
    *("JOIN", "JOIN", "INNER JOIN", ",", ",", "CROSS JOIN", "LEFT JOIN", "LEFT OUTER JOIN", "RIGHT JOIN", "FULL JOIN"),
    *("SEMI JOIN", "ANTI JOIN"),
]
SET_OPERATIONS = ["UNION ALL", "UNION ALL", "UNION ALL", "UNION", "EXCEPT", "EXCEPT ALL", "INTERSECT", "INTERSECT ALL"]
COMPARISONS = ["<", "<=", ">", ">=", "<>"]
# What an integer may meet in the other branch of a set operation.
WIDER_KINDS = ["decimal", "double", "text"]
# Past this many, a query gains no join and no subquery.
MOST_RELATIONS = 6


@dataclass
class Select:
    sql: str
    # The kind of each column, by name.
    columns: dict


@dataclass
class From:
    sql: str
    # What is in reach, as for Expressions.
    columns: dict
    # Ways to write a star, each with the columns that it gives.
    stars: dict
    # What WHERE must say for the joins that have no ON.
    conditions: list


class Generator(Expressions):
    """Makes one query. `ctes` has the columns of each named query in reach, and `depth` is how far it may nest."""

    def __init__(self, random, reads_clock):
        super().__init__(random, reads_clock)
        self.numbers, self.tables_read, self.has_loose_join = count(), [], False

    def name(self, prefix):
        return f"{prefix}{next(self.numbers)}"

    def grows(self, share):
        return len(self.tables_read) < MOST_RELATIONS and self.chance(share)

    def may_join_loosely(self):
        """True once, since each join without an equality multiplies the rows."""
        may, self.has_loose_join = not self.has_loose_join, True
        return may

    def relation(self, depth, ctes):
        alias = self.name("r")
        if ctes and self.chance(0.6):
            sql, columns = self.one_of(*ctes.items())
            self.tables_read.append(sql)
        elif depth > 0 and self.grows(0.35):
            inner = self.query(depth - 1, ctes)
            sql, columns = f"({inner.sql})", inner.columns
        else:
            sql, columns = self.one_of(*TABLES.items())
            self.tables_read.append(sql)
        listed = ""
        if self.chance(0.1):
            # A list of aliases may be shorter than the columns.
            names = [self.name("c") for _ in self.some_of(columns, 5)]
            columns = dict(zip(names + list(columns)[len(names) :], columns.values(), strict=True))
            listed = f"({', '.join(names)})"
        reach = {f"{alias}.{name}": kind for name, kind in columns.items()}
        return From(f"{sql} {self.one_of('', 'AS ')}{alias}{listed}", reach, {f"{alias}.*": columns}, [])

    def equality(self, left, right):
        shared = [kind for kind in ("text", "time", "decimal") if of_kind(kind, left) and of_kind(kind, right)]
        if shared and self.chance(0.15):
            kind = self.one_of(*shared)
            sides = [self.one_of(*of_kind(kind, left)), self.one_of(*of_kind(kind, right))]
        else:
            sides = [self.key(left), self.key(right)]
        self.random.shuffle(sides)
        return (" IS NOT DISTINCT FROM " if self.chance(0.12) else " = ").join(sides)

    def inequality(self, left, right):
        return f"{self.key(left)} {self.one_of(*COMPARISONS)} {self.key(right)}"

    def match(self, left, right):
        if self.chance(0.08) and self.may_join_loosely():
            return self.inequality(left, right)
        equal = self.equality(left, right)
        if self.chance(0.6):
            return equal
        test, other = self.varying("bool", left | right), self.varying("bool", right)
        return self.one_of(
            f"{equal} AND {test}",
            f"{other} AND {equal}",
            f"{equal} AND {self.equality(left, right)}",
            f"{equal} AND {self.inequality(left, right)}",
            f"({equal} OR {self.equality(left, right)})",
            f"(({equal} AND {test}) OR ({equal} AND {other}))",
        )

    def lateral(self, columns, ctes):
        """What follows a relation to join it to something that reads its columns, and the columns added."""
        alias, name = self.name("r"), self.name("c")
        if self.chance(0.4):
            return f", unnest({self.varying('list', columns)}) {alias}({name})", {f"{alias}.{name}": "int"}
        inner = self.relation(0, ctes)
        value, kind = self.aggregate(inner.columns) if self.chance(0.5) else self.value(inner.columns)
        tail = f" ORDER BY {self.order(['1'])} LIMIT 2" if self.chance(0.25) else ""
        select = f"(SELECT {value} AS {name} FROM {inner.sql} WHERE {self.match(columns, inner.columns)}{tail}) {alias}"
        form = self.one_of(", LATERAL {}", ", {}", " CROSS JOIN LATERAL {}", " LEFT JOIN LATERAL {} ON true")
        return form.format(select), {f"{alias}.{name}": kind}

    def joined(self, depth, ctes):
        source = self.relation(depth, ctes)
        # A comma binds less tightly than JOIN, so ON sees only what follows the last one.
        reach = dict(source.columns)
        for _ in range(self.one_of(0, 0, 0, 1, 1, 1, 2, 3)):
            if not self.grows(1):
                break
            if self.chance(0.1):
                sql, added = self.lateral(reach, ctes)
                source.sql, source.columns = source.sql + sql, source.columns | added
                reach = added if sql.startswith(",") else reach | added
                continue
            kind, other = self.one_of(*JOINS), self.relation(depth, ctes)
            source.sql += f" {kind} {other.sql}"
            if kind not in (",", "CROSS JOIN"):
                source.sql += f" ON {self.match(reach, other.columns)}"
            elif not (self.chance(0.25) and self.may_join_loosely()):
                source.conditions.append(self.match(source.columns, other.columns))
            if kind not in ("SEMI JOIN", "ANTI JOIN"):
                source.columns, source.stars = source.columns | other.columns, source.stars | other.stars
                reach = other.columns if kind == "," else reach | other.columns
        if len(source.stars) == 1 and reach == source.columns and self.chance(0.4):
            (names,) = source.stars.values()
            if len(names) == len(reach):
                source.columns, source.stars = dict(names), {"*": names}
        return source

    def joined_by_name(self):
        left, right, third = self.random.sample(list(TABLES), 3)
        self.tables_read += [left, right]
        kind = self.one_of("", "", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI")
        shared = [name for name in TABLES[left] if name in TABLES[right]]
        if self.chance(0.25):
            sql, using = f"{left} NATURAL {kind} JOIN {right}", shared
        else:
            using = self.some_of(shared, 2)
            sql = f"{left} {kind} JOIN {right} USING ({', '.join(using)})"
        tables = [left] if kind in ("SEMI", "ANTI") else [left, right]
        if "id" in using and self.chance(0.3):
            sql, using = f"{sql} {self.one_of('', 'LEFT', 'FULL')} JOIN {third} USING (id)", ["id"]
            tables.append(third)
            self.tables_read.append(third)
        columns = {f"{table}.{name}": kind for table in tables for name, kind in TABLES[table].items()}
        stars = {f"{table}.*": TABLES[table] for table in tables}
        if using == shared and third not in tables:
            stars["*"] = {name: kind for table in tables for name, kind in TABLES[table].items()}
        return From(sql, columns | {name: TABLES[left][name] for name in using}, stars, [])

    def subquery_body(self, outer, depth, ctes, correlated_share):
        """From FROM on, and the columns that it has."""
        inner = self.joined(0, ctes) if self.grows(0.15) else self.relation(depth, ctes)
        conditions = inner.conditions
        conditions += [self.match(outer, inner.columns)] if self.chance(correlated_share) else []
        conditions += [self.varying("bool", inner.columns)] if self.chance(0.3) else []
        if self.grows(0.15):
            conditions.append(self.subquery_test(inner.columns | (outer if self.chance(0.3) else {}), 0, ctes))
        return f"FROM {inner.sql}" + (f" WHERE {' AND '.join(conditions)}" if conditions else ""), inner.columns

    def scalar(self, outer, depth, ctes, correlated_share=0.6):
        body, inner = self.subquery_body(outer, depth, ctes, correlated_share)
        if self.chance(0.12):
            return f"(SELECT {self.key(inner)} {body} ORDER BY {self.order(['1'])} LIMIT 1)", "int"
        value, kind = self.aggregate(inner, self.one_of("int", "int", "int", "ratio", "decimal"))
        value = self.one_of("{}", "{}", "{}", "2 * {}", "coalesce({}, 0) + 1").format(value)
        return f"(SELECT {value} {body})", kind

    def subquery_test(self, outer, depth, ctes):
        shape, negation, tested = self.random.random(), self.one_of("", "NOT "), self.key(outer)
        if shape < 0.25:
            return f"({tested} {self.one_of('=', *COMPARISONS)} {self.scalar(outer, depth, ctes)[0]})"
        if shape < 0.55:
            body, _ = self.subquery_body(outer, depth, ctes, 0.9)
            return f"({negation}EXISTS ({self.one_of('', 'SELECT 1 ', 'SELECT * ')}{body}))"
        body, inner = self.subquery_body(outer, depth, ctes, 0.3)
        grouped = " GROUP BY 1 HAVING count(*) > 1" if self.chance(0.15) else ""
        listed = f"(SELECT {self.key(inner)} {body}{grouped})"
        if shape < 0.88:
            return f"({tested} {negation}IN {listed})"
        return f"({tested} {self.one_of('=', *COMPARISONS)} {self.one_of('ANY', 'ALL')} {listed})"

    def where(self, source, aliases, depth, ctes):
        conditions = list(source.conditions)
        conditions += [self.varying("bool", source.columns | aliases, 2)] if self.chance(0.35) else []
        while self.grows(0.2):
            test = self.subquery_test(source.columns, depth, ctes)
            conditions.append(f"({test} OR {self.varying('bool', source.columns)})" if self.chance(0.2) else test)
        self.random.shuffle(conditions)
        return f" WHERE {' AND '.join(conditions)}" if conditions else ""

    def named(self, items, source):
        """Gives each item an alias, which may be the name of a source column that it hides."""
        names = {}
        for sql, kind in items:
            hidden = [name for star in source.stars.values() for name in of_kind(kind, star) if name not in names]
            names[self.one_of(*hidden) if hidden and self.chance(0.2) else self.name("c")] = sql, kind
        return names

    def star(self, source):
        star, columns = self.one_of(*source.stars.items())
        columns = dict(columns)
        if len(columns) > 1 and self.chance(0.5):
            excluded = self.one_of(*columns)
            star += f" EXCLUDE ({excluded})"
            del columns[excluded]
        if self.chance(0.4):
            replaced = self.one_of(*columns)
            star += f" REPLACE ({self.varying(columns[replaced], source.columns)} AS {replaced})"
        return star, columns

    def group_by(self, keys):
        """`keys` are the first items, by alias. Gives the clause, and whether it has several groupings."""
        spellings = [[str(place) for place in range(1, len(keys) + 1)], list(keys), [sql for sql, _ in keys.values()]]
        terms = self.one_of(*spellings, spellings[-1])
        listed = ", ".join(terms)
        if self.chance(0.78):
            return f" GROUP BY {'ALL' if self.chance(0.2) else listed}", False
        sets = f"({listed}), ({self.one_of(*terms)}), ({self.one_of('', *terms)})"
        partly = ", ".join([*terms[:-1], f"ROLLUP ({terms[-1]})"])
        return (
            f" GROUP BY {self.one_of(f'ROLLUP ({listed})', f'CUBE ({listed})', f'GROUPING SETS ({sets})', partly)}",
            True,
        )

    def grouped(self, source, depth, ctes):
        """The items by alias, and the clauses after FROM."""
        columns = source.columns
        keys = self.named(dict(self.value(columns) for _ in range(self.one_of(0, 1, 1, 1, 2, 2, 3))).items(), source)
        group_by, has_sets = self.group_by(keys) if keys else ("", False)
        # A key need not be in the result.
        if not has_sets and "ALL" not in group_by and self.chance(0.12):
            group_by += f"{',' if keys else ' GROUP BY'} {self.one_of(*columns)}"
        aggregates = [self.aggregate(columns) for _ in range(self.one_of(0, 1, 1, 2, 2, 3, 4) or int(not keys))]
        if has_sets and self.chance(0.6):
            aggregates.append((f"grouping({', '.join(sql for sql, _ in self.some_of(keys.values(), 2))})", "int"))
        items = keys | {self.name("c"): aggregate for aggregate in aggregates}
        results, aliases = dict(items.values()), {name: kind for name, (_, kind) in items.items()}
        if self.chance(0.2):
            items[self.name("c")] = self.value(self.one_of(results, aliases))
        tail = self.where(source, {}, depth, ctes) + group_by
        if self.chance(0.3):
            plain_keys = {sql: kind for sql, kind in keys.values() if sql in columns}
            bound = self.scalar(plain_keys, 0, ctes, 0.3 if plain_keys else 0)[0] if self.grows(0.35) else "2"
            compared = f"{self.aggregate(columns, 'int')[0]} {self.one_of(*COMPARISONS)} {bound}"
            tail += f" HAVING {compared if self.chance(0.7) else self.varying('bool', self.one_of(results, aliases))}"
        if self.chance(0.15):
            tail += self.add_window(items, results)
        return items, tail

    def add_window(self, items, columns):
        """Adds it to the items, or gives a QUALIFY for it, or both."""
        if self.chance(0.25):
            return f" QUALIFY {self.window(columns)} <= 2"
        name = self.name("c")
        items[name] = self.window(columns), "int"
        return f" QUALIFY {name} {self.one_of('= 1', '<= 3')}" if self.chance(0.2) else ""

    def ungrouped(self, source, has_star, depth, ctes):
        columns = source.columns
        values = [
            self.value(columns) for _ in range(self.random.randint(0, 1) if has_star else self.random.randint(1, 4))
        ]
        items = {self.name("c"): value for value in values} if has_star else self.named(values, source)
        aliases = {name: kind for name, (_, kind) in items.items()} if self.chance(0.3) else {}
        if aliases:
            items[self.name("c")] = self.value(aliases)
        tail = self.where(source, aliases, depth, ctes)
        while self.grows(0.12):
            is_test = self.chance(0.35)
            item = (self.subquery_test(columns, depth, ctes), "bool") if is_test else self.scalar(columns, depth, ctes)
            items[self.name("c")] = item
        if self.chance(0.2):
            tail += self.add_window(items, columns)
        elif self.chance(0.08):
            items[self.name("c")] = f"unnest({self.varying('list', columns)})", "int"
        return items, tail

    def total_order(self, names):
        if self.chance(0.2):
            return f"ALL{self.one_of('', ' DESC')}"
        return self.order([self.one_of(name, str(place)) for place, name in enumerate(names, 1)])

    def limit(self):
        return f" LIMIT {self.one_of(1, 2, 3, 5, 10)}" + (f" OFFSET {self.one_of(1, 3)}" if self.chance(0.3) else "")

    def select(self, depth, ctes):
        source = self.joined_by_name() if self.chance(0.1) else self.joined(depth, ctes)
        is_grouped = self.chance(0.45)
        star, columns = self.star(source) if not is_grouped and self.chance(0.2) else ("", {})
        items, tail = self.grouped(source, depth, ctes) if is_grouped else self.ungrouped(source, star, depth, ctes)
        columns |= {name: kind for name, (_, kind) in items.items()}
        listed = ", ".join(filter(None, [star, *(f"{sql} AS {name}" for name, (sql, _) in items.items())]))
        distinct, order = "DISTINCT " if self.chance(0.1) else "", self.total_order(columns)
        if self.chance(0.05):
            distinct = f"DISTINCT ON ({', '.join(self.some_of(columns, 2))}) "
            tail += f" ORDER BY {order}"
        elif self.chance(0.2):
            if not distinct and not order.startswith("ALL") and self.chance(0.3):
                unselected = self.aggregate(source.columns, "int")[0] if is_grouped else self.one_of(*source.columns)
                order = f"{self.order([unselected])}, {order}"
            tail += f" ORDER BY {order}{self.limit() if self.chance(0.85) else ''}"
        gap = self.one_of(" ", " ", " ", "\n", " /* ; now() */ ", " -- it's\n")
        return Select(f"SELECT {distinct}{listed}{gap}FROM {source.sql}{tail}", columns)

    def branch(self, kinds, ctes):
        """A SELECT to set against one of these kinds, and the kinds that the two have together."""
        kinds = [self.one_of(*WIDER_KINDS) if kind == "int" and self.chance(0.1) else kind for kind in kinds]
        if self.chance(0.08):
            return f"SELECT {', '.join(self.expression(kind, {}, 0) for kind in kinds)}", kinds
        source = self.joined(0, ctes)
        values = ["NULL" if self.chance(0.08) else self.varying(kind, source.columns, 0) for kind in kinds]
        return f"SELECT {', '.join(values)} FROM {source.sql}{self.where(source, {}, 0, ctes)}", kinds

    def set_operation(self, first, ctes):
        sql, columns = f"({first.sql})", first.columns
        for _ in range(self.one_of(1, 1, 1, 2)):
            other, kinds = self.branch(list(columns.values()), ctes)
            sql += f" {self.one_of(*SET_OPERATIONS)} {self.one_of(other, f'({other})')}"
            columns = dict(zip(columns, kinds, strict=True))
        return Select(
            sql + (f" ORDER BY {self.total_order(columns)}{self.limit()}" if self.chance(0.15) else ""), columns
        )

    def query(self, depth=2, ctes=None):
        ctes, definitions = dict(ctes or {}), []
        while depth > 0 and self.grows(0.15):
            name, inner = self.name("w"), self.query(depth - 1, ctes)
            ctes[name] = inner.columns
            if self.chance(0.25):
                ctes[name] = {self.name("c"): kind for kind in inner.columns.values()}
                name += f"({', '.join(ctes[name])})"
            definitions.append(f"{name} AS {self.one_of('', '', 'MATERIALIZED ', 'NOT MATERIALIZED ')}({inner.sql})")
        select = self.select(depth, ctes)
        if self.grows(0.15):
            select = self.set_operation(select, ctes)
        return Select(f"WITH {', '.join(definitions)} {select.sql}", select.columns) if definitions else select

    def row_by_row(self):
        """One over table a, as `<a>`, that may join table c. Rows with one `key` differ in `version`."""
        self.tables_read.append("a")
        columns = {f"a.{name}": kind for name, kind in TABLES["a"].items()}
        key = self.one_of("a.id", "a.id * 2.", "'k' || a.id", "a.id * 100 + coalesce(a.k, 99)", "coalesce(a.k, 99)")
        kind = self.one_of("", "", "JOIN", "LEFT JOIN", "SEMI JOIN", "ANTI JOIN")
        source = "<a> a" + (f" {kind} c ON c.id = a.{self.one_of('k', 'n')}" if kind else "")
        columns |= {f"c.{name}": kind for name, kind in TABLES["c"].items()} if kind in ("JOIN", "LEFT JOIN") else {}
        value, kind = self.value(columns)
        listed = f"{key} AS key, coalesce(a.n, 0) * 100 + a.id AS version, {value} AS value<type>"
        sql = f"SELECT {listed} FROM {source} WHERE {self.expression('bool', columns, 2)}"
        return Select(sql, {"key": "text", "version": "int", "value": kind})
