"""A one-core Spark on loopback, whose default catalog is a folder of Iceberg tables."""

import os
import time
from pathlib import Path

from pyspark.sql import SparkSession

HOME = Path(os.environ.get("LAKEHOUSE_INTEROP_HOME") or Path(__file__).resolve().parents[3] / ".interop")


def start_spark(scratch: Path, more: dict[str, str] | None = None) -> SparkSession:
    jar = HOME / "spark/iceberg-spark-runtime-4.1_2.13.jar"
    if not jar.exists():
        raise SystemExit(f"{jar} is missing. Run: interop/install.sh spark")
    # PySpark hands timestamps over in the process's time zone.
    os.environ.update(TZ="UTC", SPARK_LOCAL_IP="127.0.0.1", AWS_EC2_METADATA_DISABLED="true")
    time.tzset()
    settings = {
        "spark.master": "local[1]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "2g",
        "spark.driver.extraClassPath": str(jar.resolve()),
        # The run is too short for the optimising compiler to earn back its time.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC",
        "spark.log.level": "ERROR",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": str(scratch / "unused"),
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        # The vectorised reader fails on shredded variants.
        "spark.sql.iceberg.vectorization.enabled": "false",
        "spark.sql.defaultCatalog": "lake",
        "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.lake.type": "hadoop",
        "spark.sql.catalog.lake.warehouse": (scratch / "warehouse").as_uri(),
        # Commits made through the Java API must show in the next query.
        "spark.sql.catalog.lake.cache-enabled": "false",
    }
    return SparkSession.builder.config(map=settings | (more or {})).getOrCreate()
