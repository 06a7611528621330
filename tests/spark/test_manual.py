"""The pages of the manual whose examples need Spark."""

from scripts.spark_rig import spark_environment
from tests.e2e.steps import assert_holds, load
from tests.support.manual import Reader
from tests.support.pipelines import write_pipeline
from tests.support.rows import assert_same_rows

CHANGES = [(1, "new", 1, "I"), (2, "new", 1, "I"), (1, "paid", 2, "U"), (2, "gone", 3, "D"), (3, "new", 1, "I")]


def test_the_pipeline_that_replaces_a_merge_gives_its_rows(project, spark):
    spark.attach(project.warehouse)
    columns = "order_id, status, updated_at, op"
    spark.sql(f"CREATE TEMP VIEW batch AS SELECT * FROM VALUES {', '.join(map(str, CHANGES))} AS t({columns})")
    spark.sql("CREATE TABLE shop.orders (order_id long, status string, updated_at long) USING iceberg")
    Reader(project).follow("docs/guides/from-spark.md", sql=spark.sql)
    merged = project.rows("shop.orders")
    spark.sql("DROP TABLE shop.orders")

    project.write("changes/1.csv", "\n".join([columns.replace(" ", ""), *(",".join(map(str, row)) for row in CHANGES)]))
    project.run("run", "orders.yaml")
    assert len(merged) == 2
    assert_same_rows(project.rows("shop.orders"), merged)


def test_running_on_spark(project):
    load(project, "raw.videos", "video_id,channel_id,views\n1,1,10\n2,1,5\n")
    target = {"table": "a.t", "python": "logic:channel_views"}
    write_pipeline(project, {"videos": "raw.videos"}, target, name="pipeline")
    project.env |= spark_environment(project.home)
    project.env["FLOELINE_PYTHON"] = project.env.pop("PYSPARK_PYTHON")
    Reader(project).follow("docs/spark.md")
    assert_holds(project, "a.t", "channel_id views", [(1, 15)])
