"""Collects tables and their cases, and saves them in the format of test/fixtures/README.md."""

import json
import tarfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from spark_corpus.duckdb_form import cell, type_name

NAMESPACE = "spark"


@dataclass(frozen=True)
class Answer:
    columns: list[str]
    types: list[str]
    rows: list[list[str | None]]


class Table:
    """A table being written. In its SQL, `$t` stands for its name."""

    def __init__(self, spark: SparkSession, folder: Path, about: str) -> None:
        self.spark = spark
        self.folder = folder
        self.about = about
        self.name = f"{NAMESPACE}.{folder.name}"
        self.cases: list[dict[str, Any]] = []

    def run(self, *statements: str) -> None:
        for statement in statements:
            self.spark.sql(statement.replace("$t", self.name)).collect()

    def java(self) -> Any:
        """The table as Iceberg's Java library has it now."""
        jvm = self.spark._jvm
        return jvm.org.apache.iceberg.hadoop.HadoopTables(self.spark._jsc.hadoopConfiguration()).load(
            self.folder.as_uri()
        )

    def snapshot(self) -> dict[str, str]:
        """The current snapshot, for a case's `at`."""
        return {"snapshot": str(self.java().currentSnapshot().snapshotId())}

    def ask_spark(self, sql: str, at: dict[str, str] | None = None) -> Answer:
        source = self.name
        if at:
            source += f" VERSION AS OF {at.get('snapshot') or repr(at['ref'])}"
        frame = self.spark.sql(sql.replace("$t", source))
        kinds = [field.dataType for field in frame.schema]
        rows = [[cell(value, kind) for value, kind in zip(row, kinds, strict=True)] for row in frame.collect()]
        return Answer(frame.columns, [type_name(kind) for kind in kinds], rows)

    def case(
        self, name: str, sql: str, at: dict[str, str] | None = None, answer: Answer | None = None, **more: str
    ) -> None:
        """Records `sql` with Spark's answer to the same text, unless one is given."""
        answer = answer or self.ask_spark(sql, at)
        case = {"id": f"{self.name}/{name}", "sql": sql.replace("$t", self.name), **({"at": at} if at else {})}
        self.cases.append(case | vars(answer) | more)

    def filter_cases(self, *conditions: str, at: dict[str, str] | None = None) -> None:
        """For small tables. The LIMIT keeps Spark from pushing the filter down, so no answer rests on its pruning."""
        for condition in conditions:
            answer = self.ask_spark(f"SELECT id FROM (SELECT * FROM $t LIMIT 1000) WHERE {condition} ORDER BY id", at)
            self.case(f"where {condition}", f"SELECT id FROM $t WHERE {condition} ORDER BY id", at, answer)

    def metadata_file(self) -> str:
        version = (self.folder / "metadata/version-hint.text").read_text().strip()
        return f"{NAMESPACE}/{self.folder.name}/metadata/v{version}.metadata.json"


class Corpus:
    def __init__(self, spark: SparkSession, warehouse: Path) -> None:
        self.spark = spark
        self.warehouse = warehouse
        self.tables: list[Table] = []

    def create(
        self,
        name: str,
        about: str,
        columns: str,
        *,
        version: int = 2,
        partitioned_by: str = "",
        properties: dict[str, str] | None = None,
    ) -> Table:
        table = Table(self.spark, self.warehouse / NAMESPACE / name, about)
        settings = {"format-version": str(version)} | (properties or {})
        partitioning = f"PARTITIONED BY ({partitioned_by})" if partitioned_by else ""
        listed = ", ".join(f"'{key}' = '{value}'" for key, value in settings.items())
        table.run(f"CREATE TABLE $t ({columns}) USING iceberg {partitioning} TBLPROPERTIES ({listed})")
        self.tables.append(table)
        return table

    def save(self, output: Path) -> None:
        output.mkdir(parents=True, exist_ok=True)
        cases = [
            {"id": case["id"], "table": table.name, "metadata": table.metadata_file(), **case}
            for table in self.tables
            for case in table.cases
        ]
        write_list(output / "cases.json", cases)
        write_list(output / "tables.json", [self.describe(table) for table in self.tables])
        current = {f"warehouse/{table.metadata_file()}" for table in self.tables}

        def wanted(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
            superseded = entry.name.endswith(".metadata.json") and entry.name not in current
            if superseded or entry.name.endswith((".crc", "_SUCCESS")):
                return None
            entry.uid = entry.gid = entry.mtime = 0
            entry.uname = entry.gname = ""
            return entry

        with tarfile.open(output / "warehouse.tar.gz", "w:gz") as archive:
            archive.add(self.warehouse, "warehouse", filter=wanted)

    def describe(self, table: Table) -> dict[str, Any]:
        metadata = json.loads((self.warehouse / table.metadata_file()).read_text())
        refusal = next((case["may_refuse"] for case in table.cases if "may_refuse" in case), None)
        return {
            "table": table.name,
            "metadata": table.metadata_file(),
            "about": table.about,
            "format_version": metadata["format-version"],
            "snapshots": len(metadata["snapshots"]),
            "refs": {name: ref["type"] for name, ref in metadata["refs"].items()},
            **({"may_refuse": refusal} if refusal else {}),
        }


def write_list(path: Path, entries: list[dict[str, Any]]) -> None:
    """One entry a line, so that a change is readable in a diff."""
    lines = ",\n".join(json.dumps(entry, ensure_ascii=False) for entry in entries)
    path.write_text(f"[\n{lines}\n]\n", encoding="utf-8")
