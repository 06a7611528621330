"""Spark reads altered tables, histories and tables that were erased from as Floeline does, and writes on."""

import pytest

from tests.e2e.steps import load
from tests.support.rows import assert_same_rows
from tests.support.traces import traces

ALTERATIONS = [
    ("--rename-column", "id=k", "--add-column", "note:string"),
    ("--partition-by", "bucket(2, k)", "--sort-by", "v desc"),
    ("--retype", "n:long", "--retype", "v:double"),
    ("--format-version", "3", "--drop-column", "note"),
    ("--partition-by", "truncate(2, n)", "--identifier", "n"),
]


def assert_agree(spark, project, table):
    __tracebackhide__ = True
    spark.attach(project.warehouse)
    assert_same_rows(spark.arrow(f"SELECT * FROM {table}").to_pylist(), project.scan(table), table)


def test_spark_reads_and_writes_after_each_alteration(spark, project):
    load(project, "a.t", "id,n,v\n1,1,1\n2,2,2\n3,3,3\n", "--identifier", "id", "--column", "n:int")
    load(project, "a.t", "id,n,v\n1,1,5\n")
    for number, args in enumerate(ALTERATIONS, 4):
        project.run("alter", "a.t", *args)
        assert_agree(spark, project, "a.t")
        spark.sql(f"INSERT INTO a.t (k, n, v) VALUES ({number}, {number}, 0)")
        load(project, "a.t", f"k,n,v\n2,2,{number}\n")
        project.run("maintain", "a.t")
        assert_agree(spark, project, "a.t")
    assert len(project.scan("a.t")) == 8


@pytest.mark.parametrize("version", [2, 3])
def test_spark_reads_a_history(spark, project, version):
    rules = ("--write", "history", "--identifier", "id", "--sequence-by", "seen", "--format-version", version)
    load(project, "a.h", "id,seen,v\n1,2026-03-01,a\n1,2026-03-09,c\n", *rules)
    load(project, "a.h", "id,seen,v,_change_type\n1,2026-03-05,b,INSERT\n1,2026-03-11,,DELETE\n")
    assert_agree(spark, project, "a.h")
    query = "SELECT v FROM a.h WHERE valid_from <= DATE '2026-03-06' AND valid_to > DATE '2026-03-06'"
    assert spark.arrow(query).to_pylist() == [{"v": "b"}]


@pytest.mark.parametrize("version", [2, 3])
def test_a_table_that_spark_wrote_is_erased_from_and_survives_its_expiry(spark, project, version):
    spark.attach(project.warehouse)
    spark.sql("CREATE NAMESPACE a")
    spark.sql(f"""CREATE TABLE a.t (id BIGINT, email STRING) USING iceberg PARTITIONED BY (truncate(20, email))
                  TBLPROPERTIES ('format-version' = '{version}', 'write.update.mode' = 'merge-on-read')""")
    spark.sql("INSERT INTO a.t VALUES (1, 'abe')")
    spark.sql("INSERT INTO a.t VALUES (2, 'secret.name@example.com'), (3, 'secret.name@example.com'), (4, 'cy')")
    spark.sql("UPDATE a.t SET email = 'dee' WHERE id = 3")
    project.run("erase", "a.t", "--where", "email LIKE 'secret%'", "--yes")
    assert traces(project, "secret.name") == []
    spark.attach(project.warehouse)
    spark.sql("INSERT INTO a.t VALUES (5, 'eve')")
    spark.sql("CALL system.expire_snapshots('a.t', TIMESTAMP '2100-01-01')")
    assert_agree(spark, project, "a.t")
    assert sorted(row["id"] for row in project.scan("a.t")) == [1, 3, 4, 5]
