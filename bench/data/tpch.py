"""Writes TPC-H as the namespace tpch, and the same files with 1% of lineitem and orders deleted as tpch_deletes.

Usage: tpch.py WAREHOUSE SCALE
"""

import math
import os
import random
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from lake import open_catalog
from pyiceberg.manifest import (
    DataFile,
    DataFileContent,
    FileFormat,
    ManifestContent,
    ManifestWriterV2,
)
from pyiceberg.table import Table
from pyiceberg.table.update import snapshot as snapshots
from pyiceberg.typedef import Record

PARTS_PER_SCALE = {"lineitem": 4, "orders": 1}
TABLES = ["lineitem", "orders", "partsupp", "part", "customer", "supplier", "nation", "region"]
POSITION_DELETES = pa.schema(
    [
        pa.field("file_path", pa.string(), False, {"PARQUET:field_id": "2147483546"}),
        pa.field("pos", pa.int64(), False, {"PARQUET:field_id": "2147483545"}),
    ]
)


class DeleteManifestWriter(ManifestWriterV2):
    """PyIceberg writes no delete files of its own."""

    def content(self) -> ManifestContent:
        return ManifestContent.DELETES

    @property
    def _meta(self) -> dict[str, str]:
        return {**super()._meta, "content": "deletes"}


def generate(name: str, scale: float, folder: Path) -> list[Path]:
    parts = max(1, math.ceil(PARTS_PER_SCALE.get(name, 0) * scale))
    program = Path(sys.executable).with_name("tpchgen-cli")
    options = [f"--scale-factor={scale}", f"--tables={name}", f"--parts={parts}", f"--output-dir={folder}"]
    subprocess.run([program, "parquet", *options], check=True, capture_output=True)
    return sorted(folder.rglob("*.parquet"))


def delete_one_percent(table: Table, files: list[Path]) -> None:
    chance = random.Random(1)
    write_manifest = snapshots.write_manifest
    snapshots.write_manifest = lambda format_version, **options: DeleteManifestWriter(**options)
    with table.transaction() as transaction, transaction.update_snapshot().fast_append() as commit:
        for file in files:
            rows = pq.read_metadata(file).num_rows
            positions = sorted(chance.sample(range(rows), rows // 100))
            path = file.parent.parent / f"deletes-{file.name}"
            pq.write_table(pa.table([[file.as_uri()] * len(positions), positions], schema=POSITION_DELETES), path)
            commit.append_data_file(
                DataFile.from_args(
                    content=DataFileContent.POSITION_DELETES,
                    file_path=path.as_uri(),
                    file_format=FileFormat.PARQUET,
                    partition=Record(),
                    record_count=len(positions),
                    file_size_in_bytes=path.stat().st_size,
                    spec_id=0,
                )
            )
    snapshots.write_manifest = write_manifest


def main(warehouse: Path, scale: float) -> None:
    catalog = open_catalog(warehouse, "tpch", "tpch_deletes")
    for name in TABLES:
        files = generate(name, scale, warehouse / "tpch" / name / "data")
        links = [warehouse / "tpch_deletes" / name / "data" / name / file.name for file in files]
        links[0].parent.mkdir(parents=True)
        for file, link in zip(files, links, strict=True):
            os.link(file, link)
        for namespace, paths in (("tpch", files), ("tpch_deletes", links)):
            location = (warehouse / namespace / name).as_uri()
            table = catalog.create_table(f"{namespace}.{name}", pq.read_schema(files[0]), location)
            table.add_files([path.as_uri() for path in paths])
        if name in PARTS_PER_SCALE:
            delete_one_percent(table, links)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), float(sys.argv[2]))
