"""After every run over a random history, each target equals its query as DuckDB answers it on the whole data."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from random import Random

import duckdb
import pyarrow as pa
import pytest

from tests.support import delta_state
from tests.support.pipelines import Source, refusal, run, seeds, tuples, write_pipeline
from tests.support.rows import assert_same_rows

pytestmark = pytest.mark.no_cross_check


@dataclass
class Shape:
    name: str
    sql: str
    # Unique in the result when `id` is unique in each source, or always if the query groups by it.
    identifier: str = ""
    groups: bool = False


JOIN = "videos v JOIN channels c ON v.channel = c.id"
LEFT_JOIN = "videos v LEFT JOIN channels c ON v.channel = c.id"
INCREMENTAL = [
    Shape("copy", "FROM videos", "id"),
    Shape("filter", "SELECT id, views * 2 AS doubled FROM videos WHERE views > 2 AND seen >= '2026-01-02'", "id"),
    Shape("filter_or_null", "SELECT channel, views FROM videos WHERE views IS NULL OR channel <> 1"),
    Shape("key_expression", "SELECT 'v' || id AS name, views FROM videos", "name"),
    Shape("swapped_names", "SELECT id AS views, views AS id FROM videos v WHERE v.views < 4", "views"),
    Shape("inner_join", f"SELECT v.id, v.channel, c.region, v.views FROM {JOIN}", "id"),
    Shape("join_other_key", f"SELECT v.id, c.id AS owner, c.region FROM {JOIN} WHERE c.region <> 'x'", "id"),
    Shape("comma_join", "SELECT v.views, c.region FROM videos v, channels c WHERE v.channel = c.id"),
    Shape("range_join", "SELECT v.id, c.id AS bound FROM videos v JOIN channels c ON v.views < c.id", "id bound"),
    Shape(
        "null_safe_join",
        "SELECT v.id, c.id AS owner FROM videos v JOIN channels c ON v.channel IS NOT DISTINCT FROM c.parent",
        "id owner",
    ),
    Shape("three_way", f"SELECT l.id, l.video, v.channel, c.region FROM {JOIN} JOIN likes l ON l.video = v.id", "id"),
    Shape("left_join", f"SELECT v.id, v.channel, c.region FROM {LEFT_JOIN}", "id"),
    Shape("left_join_on", f"SELECT v.id, v.channel, c.region FROM {LEFT_JOIN} AND c.region = 'x' AND views > 1", "id"),
    Shape("left_join_null", f"SELECT v.id, v.channel FROM {LEFT_JOIN} WHERE c.region IS NULL", "id"),
    Shape("right_join", "SELECT v.id, v.channel, region FROM channels c RIGHT JOIN videos v ON channel = c.id", "id"),
    Shape("full_join", "SELECT id, views, region FROM videos FULL JOIN channels USING (id)", "id"),
    Shape("self_join", "SELECT a.channel, a.id, b.id AS peer FROM videos a JOIN videos b USING (channel)", "id peer"),
    Shape("semi_join", "SELECT v.* FROM videos v SEMI JOIN likes l ON l.video = v.id", "id"),
    Shape("anti_join", "SELECT v.id, v.channel FROM videos v ANTI JOIN channels c ON v.channel = c.id", "id"),
    Shape("exists", "SELECT id FROM videos v WHERE EXISTS (FROM likes WHERE video = v.id AND stars > 1)", "id"),
    Shape("not_exists", "SELECT id, views FROM videos v WHERE NOT EXISTS (FROM likes WHERE video = v.id)", "id"),
    Shape("in_subquery", "SELECT id, channel FROM videos WHERE channel IN (SELECT parent FROM channels)", "id"),
    Shape("correlated", "SELECT id, (SELECT count(*) FROM likes WHERE video = v.id) AS n FROM videos v", "id"),
    Shape(
        "lateral", "SELECT v.id, best FROM videos v, (SELECT max(stars) AS best FROM likes WHERE video = v.id)", "id"
    ),
    Shape("group_by", "SELECT channel, count(*) AS n, sum(views) AS total, min(seen) AS since FROM videos GROUP BY 1"),
    Shape(
        "having",
        "SELECT video, max(stars) AS top FROM likes GROUP BY ALL HAVING count(*) > 1 AND video > 0",
        "video",
        True,
    ),
    Shape("two_keys", "SELECT channel, views, count(DISTINCT seen) AS n FROM videos GROUP BY channel, views"),
    Shape("by_day", "SELECT seen::DATE AS day, count(*) AS n FROM videos WHERE seen NOTNULL GROUP BY day", "day", True),
    Shape("by_month", "SELECT date_trunc('month', seen) AS month, avg(views) AS mean FROM videos GROUP BY 1"),
    Shape("by_remainder", "SELECT coalesce(views % 2, -1) AS odd, count(*) AS n FROM videos GROUP BY 1", "odd", True),
    Shape("join_group", f"SELECT c.id, max(region) AS region, sum(views) AS n FROM {JOIN} GROUP BY c.id", "id", True),
    Shape(
        "left_join_group",
        "SELECT v.id, count(l.id) AS n FROM videos v LEFT JOIN likes l ON l.video = v.id GROUP BY v.id",
        "id",
        True,
    ),
    Shape("window", "SELECT id, channel, sum(views) OVER (PARTITION BY channel ORDER BY id) AS n FROM videos", "id"),
    Shape(
        "window_by_day",
        "SELECT id, seen, count(*) OVER (PARTITION BY seen::DATE) AS n, seen::DATE AS day FROM videos",
        "id",
    ),
    Shape(
        "qualify",
        "SELECT id, channel FROM videos QUALIFY row_number() OVER (PARTITION BY channel ORDER BY views, id) <= 2",
        "id",
    ),
    Shape("distinct", "SELECT DISTINCT channel, views > 2 AS popular FROM videos"),
    Shape("distinct_on", "SELECT DISTINCT ON (video) video, id FROM likes ORDER BY video, stars, id", "id"),
    Shape(
        "union_all", "SELECT 'v' AS kind, id, views FROM videos UNION ALL SELECT 'l', id, stars FROM likes", "kind id"
    ),
    Shape("union_all_twice", "SELECT id, views FROM videos WHERE views > 1 UNION ALL SELECT id, channel FROM videos"),
    Shape("union", "SELECT channel FROM videos UNION SELECT parent FROM channels"),
    Shape("except_all", "SELECT channel FROM videos EXCEPT ALL SELECT parent FROM channels"),
    Shape("intersect", "SELECT id FROM videos INTERSECT SELECT video FROM likes", "id", True),
    Shape("unnest", "SELECT id, unnest(tags) AS tag FROM videos", "id tag"),
    Shape("unnest_in_from", "SELECT channel, tag, count(*) AS n FROM videos, unnest(tags) AS t(tag) GROUP BY ALL"),
    Shape(
        "ctes",
        """WITH rated AS (SELECT video, sum(stars) AS stars FROM likes GROUP BY video),
                seen AS (FROM videos WHERE views > 0)
           SELECT id, views, stars FROM seen LEFT JOIN rated ON video = id""",
        "id",
    ),
    Shape(
        "cte_twice",
        """WITH v AS (SELECT id, channel, views FROM videos)
           SELECT id, channel
           FROM v JOIN (SELECT channel, max(views) AS views FROM v GROUP BY 1) USING (channel, views)""",
        "id",
    ),
    Shape("cte_shadows", "WITH likes AS (SELECT id, views AS stars FROM videos) FROM likes WHERE stars > 1", "id"),
]
UNPROVABLE = [
    Shape("total", "SELECT count(*) AS n, sum(views) AS total FROM videos"),
    Shape("top", "SELECT id, views FROM videos ORDER BY views DESC, id LIMIT 3", "id"),
    Shape("global_window", "SELECT id, rank() OVER (ORDER BY views) AS place FROM videos", "id"),
    Shape(
        "crossed_windows",
        "SELECT *, count(*) OVER (PARTITION BY channel) AS a, count(*) OVER (PARTITION BY views) AS b FROM videos",
        "id",
    ),
    Shape("above_average", "SELECT id FROM videos WHERE views > (SELECT avg(views) FROM videos)", "id"),
    Shape("not_in", "SELECT id, channel FROM videos WHERE channel NOT IN (SELECT parent FROM channels)", "id"),
    Shape("rollup", "SELECT channel, count(*) AS n FROM videos GROUP BY ROLLUP (channel)"),
    Shape("hidden_key", "SELECT count(*) AS n FROM videos GROUP BY channel"),
    Shape(
        "group_of_groups",
        "SELECT n, count(*) AS m FROM (SELECT count(*) AS n FROM likes GROUP BY video) GROUP BY n",
        "n",
        True,
    ),
    Shape("group_by_dimension", f"SELECT region, sum(views) AS total FROM {JOIN} GROUP BY region"),
    Shape("optional_key", f"SELECT v.id, c.id AS owner FROM {LEFT_JOIN}", "id"),
    Shape("parent_join", "SELECT a.id, b.region FROM channels a JOIN channels b ON a.parent = b.id", "id"),
    Shape("float_key", "SELECT views / 2 AS half, count(*) AS n FROM videos GROUP BY 1"),
    Shape(
        "recursive",
        """WITH RECURSIVE up AS (SELECT id, parent FROM channels
                                 UNION SELECT up.id, c.parent FROM up JOIN channels c ON c.id = up.parent)
           FROM up""",
    ),
]

START = datetime(2026, 1, 1)


class World:
    """Three sources that change at random, and DuckDB with the same rows."""

    def __init__(self, project, seed, unique):
        self.project, self.random, self.unique = project, Random(seed), unique
        self.duckdb = duckdb.connect(config={"threads": 1})
        tags = pa.list_(pa.string())
        self.sources = {
            "videos": Source(
                project, "raw.videos", "id", "channel", "views", ("seen", pa.timestamp("us")), ("tags", tags)
            ),
            "channels": Source(project, "raw.channels", "id", "parent", ("region", pa.string())),
            "likes": Source(project, "raw.likes", "id", ("video", pa.int32()), "stars"),
        }
        self.partitioning = {"videos": "month(seen)", "channels": "region", "likes": "bucket(2, video)"}
        self.sizes = {"videos": 16, "channels": 6, "likes": 20}
        self.rows = {name: [] for name in self.sources}

    def declare(self, *targets):
        # Without a staging branch a target takes half the commits.
        targets = [target | {"staging": "none"} for target in targets]
        write_pipeline(self.project, {name: source.name for name, source in self.sources.items()}, *targets)

    def new_row(self, name, key):
        def some(values):
            return None if self.random.random() < 0.15 else self.random.choice(values)

        if name == "videos":
            seen = some([START + timedelta(hours=hours) for hours in (0, 23, 24, 30, 47, 743, 744, 760)])
            return key, some(range(7)), some(range(6)), seen, some([[], ["a"], ["a", "b"], ["b", "c"]])
        return (key, some(range(4)), some("xyz")) if name == "channels" else (key, some(range(17)), some(range(4)))

    def unused_keys(self, name):
        return sorted(set(range(self.sizes[name])) - {row[0] for row in self.rows[name]})

    def change(self, name):
        """Deletes a row, changes one column in each of two, and inserts some."""
        rows, random = self.rows[name], self.random
        keys = self.unused_keys(name)
        if rows:
            rows.pop(random.randrange(len(rows)))
            for place in random.sample(range(len(rows)), 2):
                row, column = list(rows[place]), random.randrange(1, len(rows[place]))
                row[column] = self.new_row(name, None)[column]
                rows[place] = tuple(row)
        rows += [
            self.new_row(name, key) for key in random.sample(keys, min(1, len(keys)) if rows else len(keys) * 3 // 4)
        ]
        source = self.sources[name]
        if self.unique:
            exists = source.name in self.project.tables()
            source.sync(*rows, options=[] if exists else ["--partition-by", self.partitioning[name]])
        else:
            rows += [random.choice(rows), self.new_row(name, random.choice(rows)[0])]
            source.overwrite(*rows)
        self.duckdb.register(name, source.arrow(rows))

    def append(self, name, rows):
        self.rows[name] += rows
        self.sources[name].append(*rows)
        self.duckdb.register(name, self.sources[name].arrow(self.rows[name]))

    def answer(self, sql):
        return self.duckdb.sql(sql).fetchall()

    def assert_equal(self, queries, context):
        """One process reads every target, with each row as text."""
        as_text = "SELECT '{}' AS target, whole_row::VARCHAR AS text FROM ({}) AS whole_row"
        union = " UNION ALL ".join(as_text.format(table, f"FROM {table}") for table in queries)
        stored = [tuple(row.values()) for row in self.project.arrow("sql", union).to_pylist()]
        expected = [row for table, sql in queries.items() for row in self.answer(as_text.format(table, sql))]
        assert_same_rows(stored, expected, context)


def targets_of(shape, unique, random):
    """With the identifier where it holds, partitioned so that bounds skip files. Otherwise, or by chance, without."""
    is_keyed = shape.identifier and (unique or shape.groups)
    if not is_keyed or random.random() < 0.25:
        yield {"table": f"plain.{shape.name}", "sql": shape.sql}
    if is_keyed:
        layout = {"partition_by": ["channel"]} if "id, v.channel" in shape.sql or "id, channel" in shape.sql else {}
        yield {"table": f"keyed.{shape.name}", "sql": shape.sql, "identifier": shape.identifier.split(), **layout}


@pytest.mark.filterwarnings("ignore:Delete operation did not match")
@pytest.mark.parametrize("seed", seeds())
@pytest.mark.parametrize(
    ("unique", "has_state"), [(True, True), (False, True), (False, False)], ids=["unique", "duplicates", "no state"]
)
def test_sync_targets_equal_their_queries(project, unique, has_state, seed):
    world = World(project, seed, unique)
    targets = [target for shape in INCREMENTAL + UNPROVABLE for target in targets_of(shape, unique, world.random)]
    world.declare(*targets)
    unprovable = {"global_window", "crossed_windows", "recursive"}
    if not has_state:
        unprovable = {shape.name for shape in UNPROVABLE} - {"optional_key", "parent_join"}
        for target in targets:
            delta_state.forbid(project, target["table"])
    everything = list(world.sources)
    for step, changed in enumerate([everything, everything, world.random.sample(everything, 2)]):
        for name in changed:
            world.change(name)
        results = run(project)
        world.assert_equal({target["table"]: target["sql"] for target in targets}, f"after run {step}")
        recomputed = {table: result["reason"] for table, result in results.items() if result["strategy"] == "recompute"}
        if step > 0:
            assert {table: why for table, why in recomputed.items() if table.split(".")[1] not in unprovable} == {}
        if step > 0 and changed == everything:
            assert recomputed.keys() == {table for table in results if table.split(".")[1] in unprovable}
            assert all(reason.startswith("no result column is a scope of") for reason in recomputed.values())


@pytest.mark.parametrize("seed", seeds())
def test_upsert_targets_keep_the_last_result_for_each_identifier(project, seed):
    world = World(project, seed, unique=True)
    names = {"filter", "inner_join", "left_join", "anti_join", "having", "by_day", "qualify", "union_all", "top"}
    shapes = [shape for shape in INCREMENTAL + UNPROVABLE if shape.name in names]
    world.declare(
        *(
            {"table": f"out.{shape.name}", "sql": shape.sql, "identifier": shape.identifier.split(), "write": "upsert"}
            for shape in shapes
        )
    )
    for step in range(3):
        for name in world.sources:
            world.change(name)
        results = run(project)
        for shape in shapes:
            key = ", ".join(shape.identifier.split())
            world.duckdb.execute(f"CREATE TABLE IF NOT EXISTS kept_{shape.name} AS {shape.sql}")
            world.duckdb.execute(f"DELETE FROM kept_{shape.name} WHERE ({key}) IN (SELECT ({key}) FROM ({shape.sql}))")
            world.duckdb.execute(f"INSERT INTO kept_{shape.name} {shape.sql}")
            expected = "recompute" if step == 0 or shape.name == "top" else "incremental"
            assert results[f"out.{shape.name}"]["strategy"] == expected
        world.assert_equal({f"out.{shape.name}": f"FROM kept_{shape.name}" for shape in shapes}, f"after run {step}")


@pytest.mark.parametrize("seed", seeds())
def test_append_targets_get_each_row_once(project, seed):
    world = World(project, seed, unique=False)
    names = {"copy", "filter", "inner_join", "three_way", "self_join", "semi_join", "distinct", "union", "unnest"}
    queries = {
        f"out.{shape.name}": shape.sql for shape in INCREMENTAL if shape.name in names or "union_all" in shape.name
    }
    queries["out.with_constant"] = "SELECT id FROM videos UNION ALL SELECT -1"
    queries["out.left_join"] = "SELECT l.id, c.region FROM likes l LEFT JOIN channels c ON l.stars = c.id AND c.id < 2"
    world.declare(*({"table": table, "sql": sql, "write": "append"} for table, sql in queries.items()))
    world.append("channels", [world.new_row("channels", key) for key in (0, 1, 1)])

    for step, changed in enumerate([["videos", "likes"], ["videos"], ["likes"], ["channels"], list(world.sources)]):
        for name in changed:
            rows = [world.new_row(name, world.random.randrange(2, 7)) for _ in range(4)]
            world.append(name, rows + rows[:1] + world.rows[name][3:4])
        results = run(project)
        world.assert_equal(queries, f"after run {step}")
        if len(changed) == 1:
            assert results["out.inner_join"]["strategy"] == results["out.three_way"]["strategy"] == "incremental"
    assert project.run("run", "p.yaml", "--json").json["outcome"] == "up_to_date"


def test_an_append_target_refuses_to_take_a_row_back(project):
    videos = Source(project, "raw.videos", "id", "channel").append((1, 7))
    channels = Source(project, "raw.channels", "id").append((8,))
    target = {"table": "out.t", "sql": f"SELECT v.id, c.id AS owner FROM {LEFT_JOIN}", "write": "append"}
    write_pipeline(project, {"videos": videos.name, "channels": channels.name}, target)
    run(project)

    channels.append((7,))
    assert "1 row was updated or deleted in the query's result" in refusal(project)
    videos.overwrite((1, 8))
    assert "updated or deleted in raw.videos" in refusal(project)
    assert tuples(project, "out.t") == [(1, None)]
