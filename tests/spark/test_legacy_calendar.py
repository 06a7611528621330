"""Parquet in Spark's legacy calendar is loaded as Spark reads it."""

import pyarrow as pa
import pytest

from tests.support.rows import assert_same_rows

pytestmark = pytest.mark.no_cross_check

DAYS = ["0001-01-03", "0100-03-01", "1000-02-28", "1500-03-01", "1582-10-04", "1582-10-15", "1850-06-01", "2024-02-29"]


@pytest.mark.parametrize(
    ("zone", "stored_as"),
    [("UTC", "TIMESTAMP_MILLIS"), ("America/Los_Angeles", "INT96"), ("Europe/Paris", "TIMESTAMP_MICROS")],
)
def test_old_dates_and_times_are_those_that_spark_shows(spark, project, zone, stored_as):
    folder = project.path / "legacy"
    settings = {
        "spark.sql.session.timeZone": zone,
        "spark.sql.parquet.outputTimestampType": stored_as,
        "spark.sql.parquet.datetimeRebaseModeInWrite": "LEGACY",
        "spark.sql.parquet.int96RebaseModeInWrite": "LEGACY",
    }
    before = {key: spark.arrow(f"SET {key}")["value"][0].as_py() for key in settings}
    values = ", ".join(f"(DATE '{day}', TIMESTAMP '{day} 23:58:01.25')" for day in DAYS)
    try:
        for key, value in settings.items():
            spark.sql(f"SET {key} = {value}")
        spark.sql(f"INSERT OVERWRITE DIRECTORY '{folder}' USING parquet SELECT * FROM VALUES {values} t(day, moment)")
        shown = spark.arrow(f"SELECT unix_date(day) AS day, unix_micros(moment) AS moment FROM parquet.`{folder}`")
    finally:
        for key, value in before.items():
            spark.sql(f"SET {key} = {value}")
    project.run("load", "a.t", *folder.glob("*.parquet"))
    loaded = project.arrow("scan", "a.t")
    assert shown.num_rows == len(DAYS)
    assert_same_rows(pa.table({name: loaded[name].cast(shown[name].type) for name in shown.column_names}), shown)
