"""Hudi and Paimon, the table formats that have key indexes, each in a warm Spark of its own."""

from dataclasses import dataclass
from pathlib import Path

from bench import verify
from bench.datasets import read
from bench.measure import Sample, timed
from bench.workload import Workload
from scripts.spark_rig import Spark, spark_prefix

HEAP = "12g"
MONTH = "date_format(published_at, 'yyyy-MM') AS month"
# One type of time, which both formats store.
COLUMNS = """
    video_id, platform, channel_id, title, CAST(published_at AS TIMESTAMP) AS published_at, duration_s, views, likes,
    comments, shares, engagement, CAST(updated_at AS TIMESTAMP) AS updated_at"""


@dataclass(frozen=True)
class Format:
    name: str
    conf: dict[str, str]
    layout: str
    columns: str
    # Settings that turn INSERT from the quickest way to load into an upsert.
    to_upsert: tuple[str, ...] = ()

    def start(self, folder: Path) -> Spark:
        [bundle] = spark_prefix().glob(f"bundles/{self.name.lower()}-*.jar")
        common = {
            "spark.driver.extraClassPath": str(bundle),
            "spark.driver.extraJavaOptions": "-XX:+UseParallelGC",
            "spark.sql.warehouse.dir": str(folder),
        }
        return Spark(HEAP, common | {key: value.format(folder=folder) for key, value in self.conf.items()})

    def load(self, spark: Spark, workload: Workload) -> Sample:
        spark.sql(f"CREATE TEMPORARY VIEW base USING parquet OPTIONS (path '{workload.folder}/base-*.parquet')")
        sample = timed(lambda: spark.sql(f"CREATE TABLE videos {self.layout} AS SELECT {self.columns} FROM base"))
        for setting in self.to_upsert:
            spark.sql(f"SET {setting}")
        return sample

    def upsert(self, spark: Spark, changes: Path) -> Sample:
        spark.sql(f"CREATE OR REPLACE TEMPORARY VIEW changes USING parquet OPTIONS (path '{changes}')")
        return timed(lambda: spark.sql(f"INSERT INTO videos SELECT {self.columns} FROM changes"))

    def check(self, spark: Spark, workload: Workload, changes: Path, folder: Path) -> None:
        """Compares the count of rows and the sum of one column that the changes alter."""
        totals = "SELECT count(*) AS n, CAST(sum(views) AS BIGINT) AS views"
        spark.sql(f"INSERT OVERWRITE DIRECTORY '{folder}/totals' USING parquet {totals} FROM videos")
        verify.require_same(
            verify.of_query(read(list(folder.glob("totals/*.parquet")))),
            verify.of_query(f"{totals} FROM ({workload.after(changes)})"),
            f"{self.name} leaves the totals that DuckDB's query gives",
        )


HUDI = Format(
    "Hudi",
    {
        "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
        "spark.kryo.registrator": "org.apache.spark.HoodieSparkKryoRegistrar",
        "spark.sql.extensions": "org.apache.spark.sql.hudi.HoodieSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.hudi.catalog.HoodieCatalog",
        # Its server would listen on every interface.
        "spark.hoodie.embed.timeline.server": "false",
    },
    """USING hudi PARTITIONED BY (month) TBLPROPERTIES (
        type = 'mor', primaryKey = 'video_id', 'hoodie.index.type' = 'RECORD_INDEX',
        'hoodie.metadata.record.index.enable' = 'true', 'hoodie.embed.timeline.server' = 'false',
        'hoodie.parquet.compression.codec' = 'zstd')""",
    f"{COLUMNS}, {MONTH}",
    ("hoodie.spark.sql.insert.into.operation = upsert",),
)
# Unpartitioned with fixed buckets, its quickest writer: it appends, and leaves matching the keys to readers.
PAIMON = Format(
    "Paimon",
    {
        "spark.sql.extensions": "org.apache.paimon.spark.extensions.PaimonSparkSessionExtensions",
        "spark.sql.catalog.paimon": "org.apache.paimon.spark.SparkCatalog",
        "spark.sql.catalog.paimon.warehouse": "file://{folder}",
        "spark.sql.defaultCatalog": "paimon",
    },
    "USING paimon TBLPROPERTIES ('primary-key' = 'video_id', 'bucket' = '4')",
    COLUMNS,
)
