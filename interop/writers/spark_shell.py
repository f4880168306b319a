"""Runs SQL in Spark, whose catalog `prod` is Java's JDBC catalog over FOLDER/catalog.db.

Each line of stdin is a statement as a JSON string. Each line of stdout is JSON, with its `rows` or its `error`.
"""

import json
import math
import sys
from pathlib import Path

from pyspark.sql import Row

from spark_corpus.session import HOME, start_spark


def plain(value):
    if isinstance(value, Row):
        return plain(value.asDict())
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list):
        return [plain(each) for each in value]
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return value


def as_text(value):
    return format(value, "f") if hasattr(value, "as_tuple") else str(value)


folder = Path(sys.argv[1])
jars = [HOME / "spark/iceberg-spark-runtime-4.1_2.13.jar", HOME / "view-engines/sqlite-jdbc.jar"]
spark = start_spark(
    folder,
    {
        "spark.driver.extraClassPath": ":".join(str(jar.resolve()) for jar in jars),
        # Compiling each small query takes longer than running it.
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.defaultCatalog": "prod",
        "spark.sql.catalog.prod": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.prod.type": "jdbc",
        "spark.sql.catalog.prod.uri": f"jdbc:sqlite:{folder}/catalog.db",
        "spark.sql.catalog.prod.jdbc.schema-version": "V1",
        "spark.sql.catalog.prod.warehouse": (folder / "warehouse").as_uri(),
    },
)
for line in sys.stdin:
    try:
        reply = {"rows": [plain(list(row)) for row in spark.sql(json.loads(line)).collect()]}
    except Exception as error:
        reply = {"error": str(error)[:400]}
    print(json.dumps(reply, default=as_text), flush=True)
