"""Writes a corpus of Delta tables with Spark, and records Spark's own answers about them."""

import argparse
import os
import tarfile
import tempfile
from pathlib import Path

from pyspark.sql import SparkSession
from spark_corpus.corpus import NAMESPACE, Table, write_list
from spark_corpus.session import HOME, start_spark

MAPPED = {"columnMapping.mode": "name"}


class DeltaTable(Table):
    def snapshot(self) -> dict[str, str]:
        return {"snapshot": str(int(max((self.folder / "_delta_log").glob("[0-9]" * 20 + ".json")).stem))}

    def whole(self, name: str = "all", columns: str = "*") -> None:
        """Records every row of the newest version."""
        self.case(name, f"SELECT {columns} FROM $t ORDER BY id", self.snapshot())


class Corpus:
    def __init__(self, spark: SparkSession, warehouse: Path) -> None:
        self.spark = spark
        self.warehouse = warehouse
        self.tables: list[DeltaTable] = []
        spark.sql(f"CREATE DATABASE {NAMESPACE} LOCATION '{(warehouse / NAMESPACE).as_uri()}'")

    def create(self, name: str, columns: str, properties: dict[str, str], more: str = "") -> DeltaTable:
        table = DeltaTable(self.spark, self.warehouse / NAMESPACE / name, "")
        listed = ", ".join(
            f"'delta.{key}' = '{value}'" for key, value in ({"appendOnly": "false"} | properties).items()
        )
        table.run(f"CREATE TABLE $t ({columns}) USING delta {more} TBLPROPERTIES ({listed})")
        self.tables.append(table)
        return table

    def save(self, output: Path) -> None:
        output.mkdir(parents=True, exist_ok=True)
        cases = [{"id": case["id"], "table": table.name, **case} for table in self.tables for case in table.cases]
        write_list(output / "cases.json", cases)

        def wanted(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
            entry.uid = entry.gid = 0
            entry.uname = entry.gname = ""
            return None if entry.name.endswith(".crc") else entry

        with tarfile.open(output / "warehouse.tar.gz", "w:gz") as archive:
            archive.add(self.warehouse, "warehouse", filter=wanted)


def write_people(corpus: Corpus) -> None:
    """The column that starts as `email` goes through all that could lift its mask. Each address has an @."""
    table = corpus.create("people", "id INT, email STRING, home STRUCT<city: STRING, zip: STRING>", {})
    table.run("INSERT INTO $t VALUES (1, 'a@x', struct('Oslo', '@0150'))")
    table.whole("unmapped")
    table.run(
        "ALTER TABLE $t SET TBLPROPERTIES ('delta.columnMapping.mode' = 'name')",
        "ALTER TABLE $t RENAME COLUMN email TO contact",
        "ALTER TABLE $t RENAME COLUMN home.zip TO code",
        "INSERT INTO $t VALUES (2, 'b@x', struct('Rome', '@00100'))",
    )
    table.whole("renamed")
    table.run(
        "REPLACE TABLE $t USING delta TBLPROPERTIES ('delta.columnMapping.mode' = 'name')"
        " AS SELECT home, contact, id FROM $t",
    )
    table.whole("replaced")
    replaced = table.snapshot()["snapshot"]
    table.run("ALTER TABLE $t DROP COLUMN contact", "ALTER TABLE $t ADD COLUMN contact STRING")
    table.whole("dropped and added")
    table.run(f"RESTORE TABLE $t TO VERSION AS OF {replaced}", "ALTER TABLE $t RENAME COLUMN contact TO reach")
    table.whole("restored")
    table.run(
        "ALTER TABLE $t SET TBLPROPERTIES ('delta.columnMapping.mode' = 'none')",
        "INSERT INTO $t VALUES (struct('Lima', '@15001'), 'c@x', 3)",
    )
    table.whole("unmapped again")


def write_swapped(corpus: Corpus) -> None:
    """Files whose names for two columns are now each other's, in mode id, with renames inside a list and a map."""
    columns = "id INT, a STRING, b STRING, l ARRAY<STRUCT<x: INT>>, m MAP<STRING, STRUCT<y: INT>>, p STRING"
    table = corpus.create("swapped", columns, {"columnMapping.mode": "id"}, "PARTITIONED BY (p)")
    table.run(
        "INSERT INTO $t VALUES (1, 'a1', 'b1', array(struct(1), NULL), map('k', struct(2)), 'x y+z%20/é'),"
        " (2, 'a2', NULL, NULL, NULL, NULL)",
        "ALTER TABLE $t RENAME COLUMN a TO t",
        "ALTER TABLE $t RENAME COLUMN b TO a",
        "ALTER TABLE $t RENAME COLUMN t TO b",
        "ALTER TABLE $t RENAME COLUMN p TO q",
        "ALTER TABLE $t RENAME COLUMN l.element.x TO z",
        "ALTER TABLE $t ADD COLUMN m.value.w INT",
    )
    table.whole()
    table.filter_cases("a = 'b1'", "b = 'a2'", "a IS NULL", "q = 'x y+z%20/é'", "q IS NULL")


def write_widened(corpus: Corpus) -> None:
    columns = "id INT, f FLOAT, i INT, d DECIMAL(5,2), day DATE, l ARRAY<INT>, p INT"
    properties = {"enableTypeWidening": "true", "feature.timestampNtz": "supported"}
    table = corpus.create("widened", columns, properties, "PARTITIONED BY (p)")
    table.run("INSERT INTO $t VALUES (1, 0.1, 7, 1.25, DATE '2026-03-01', array(1), 5)")
    changes = ("f DOUBLE", "i DECIMAL(12,2)", "d DECIMAL(9,4)", "day TIMESTAMP_NTZ", "l.element DOUBLE", "p BIGINT")
    table.run(*(f"ALTER TABLE $t ALTER COLUMN {change.replace(' ', ' TYPE ')}" for change in changes))
    table.run("INSERT INTO $t VALUES (2, 0.1, 0.07, 0.0125, TIMESTAMP_NTZ '2026-03-01 00:00:01', array(0.5), 6)")
    table.whole()
    table.filter_cases("f > 0.1", "f = 0.1", "i = 7", "d = 1.25", "day < TIMESTAMP '2026-03-01 00:00:01'", "p = 5")
    table.case("extremes", "SELECT min(i), max(i), min(d), max(d), min(day), max(day) FROM $t")


def write_bounds(corpus: Corpus, name: str, properties: dict[str, str]) -> None:
    """A file for each row, whose bounds are cut, rounded or missing, and a checkpoint over most of them."""
    columns = "id INT, n BIGINT, d DECIMAL(38,10), f DOUBLE, s STRING, at TIMESTAMP"
    table = corpus.create(name, columns, {"checkpointInterval": "3"} | properties)
    long = "x" * 32
    for row in (
        f"1, 9007199254740993, 12345678901234567890.0000000001, double('NaN'), '{long}😀', '"
        "2026-03-01 10:00:00.000999'",
        f"2, -9007199254740993, 0.0000000001, double('Infinity'), '{long}a', '1969-12-31 23:59:59.999001'",
        "3, NULL, NULL, NULL, NULL, NULL",
        "4, 5, -0.1, -0.5, '', '2026-03-01 09:00:00'",
    ):
        table.run(f"INSERT INTO $t VALUES ({row})")
    table.filter_cases(
        "n = 9007199254740993",
        "n < -9007199254740992",
        "d > 12345678901234567890",
        "d = 0.0000000001",
        "f > 1e308",
        "f < 0",
        f"s = '{long}😀'",
        f"s > '{long}b'",
        "s IS NULL",
    )
    for moment in ("2026-03-01 10:00:00.000999", "1969-12-31 23:59:59.999001"):
        answer = table.ask_spark(f"SELECT id FROM (SELECT * FROM $t LIMIT 9) WHERE at = '{moment}'")
        table.case(f"at {moment}", f"""SELECT id FROM $t WHERE "at" = '{moment}'""", answer=answer)
    extremes = 'min(n), max(n), min(d), max(d), min("at"), max("at"), count(n), count(*)'
    answer = table.ask_spark(f"SELECT {extremes.replace(chr(34), '')} FROM (SELECT * FROM $t LIMIT 9)")
    table.case("extremes", f"SELECT {extremes} FROM $t", answer=answer)


def write_orders(corpus: Corpus) -> None:
    """Vectors that take a file's extremes, under V2 checkpoints and in-commit timestamps."""
    properties = {
        "enableDeletionVectors": "true",
        "enableInCommitTimestamps": "true",
        "checkpointPolicy": "v2",
        "checkpointInterval": "3",
    }
    table = corpus.create(
        "orders", "id BIGINT, n INT, v VARIANT, part INT", properties | MAPPED, "PARTITIONED BY (part)"
    )
    summary = "SELECT count(*), count(n), min(id), max(id), CAST(sum(id) AS BIGINT) FROM $t"
    for index, statement in enumerate(
        (
            "INSERT INTO $t SELECT id, nullif(id % 7, 0), parse_json(string(id % 3)), id % 2 FROM range(1000)",
            "DELETE FROM $t WHERE id < 10 OR id > 995",
            "UPDATE $t SET n = NULL WHERE id % 100 = 11",
            "ALTER TABLE $t SET TBLPROPERTIES ('delta.enableDeletionVectors' = 'false')",
            "OPTIMIZE $t WHERE part = 1",
        )
    ):
        table.run(statement)
        answer = table.ask_spark(summary.replace("$t", "(SELECT * FROM $t LIMIT 9999)"))
        table.case(f"after step {index}", summary, table.snapshot(), answer)
    answer = table.ask_spark("SELECT id, to_json(v) FROM $t WHERE id < 13 ORDER BY id")
    table.case(
        "variants", "SELECT id, CAST(CAST(v AS JSON) AS VARCHAR) FROM $t WHERE id < 13 ORDER BY id", None, answer
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the folder for warehouse.tar.gz and cases.json")
    settings = {
        "spark.driver.extraClassPath": os.pathsep.join(map(str, (HOME / "delta-spark").glob("*.jar"))),
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.defaultCatalog": "spark_catalog",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.databricks.delta.snapshotPartitions": "1",
    }
    with tempfile.TemporaryDirectory(prefix="spark-") as scratch, start_spark(Path(scratch), settings) as spark:
        corpus = Corpus(spark, Path(scratch) / "warehouse")
        write_people(corpus)
        write_swapped(corpus)
        write_widened(corpus)
        write_bounds(corpus, "bounds", {})
        write_bounds(corpus, "parsed_bounds", {"checkpoint.writeStatsAsJson": "false"} | MAPPED)
        write_orders(corpus)
        corpus.save(parser.parse_args().output)


if __name__ == "__main__":
    main()
