"""Writes logs.events, a table of many small files, 20 to a day, and the namespace many, of many small tables.

Usage: events.py WAREHOUSE FILES TABLES
"""

import datetime as dt
import shutil
import struct
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from lake import open_catalog
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.partitioning import PartitionField, PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.transforms import DayTransform
from pyiceberg.typedef import Record
from pyiceberg.types import LongType, NestedField, TimestampType

FIRST_DAY = (dt.date(2010, 1, 1) - dt.date(1970, 1, 1)).days
FILES_A_DAY = 20
FILES_A_COMMIT = 1000
ROWS = 100
COLUMNS = ["happened_at", "id", "account", "amount"]
SCHEMA = Schema(*(NestedField(n, name, LongType() if n > 1 else TimestampType()) for n, name in enumerate(COLUMNS, 1)))
ARROW_SCHEMA = SCHEMA.as_arrow()


def write_file(folder: Path, number: int) -> DataFile:
    day = FIRST_DAY + number // FILES_A_DAY
    ids = range(number * ROWS, (number + 1) * ROWS)
    times = [day * 86_400_000_000 + (n % (ROWS * FILES_A_DAY)) * 1_000_000 for n in ids]
    columns = [times, list(ids), [n % 997 for n in ids], [n % 89 for n in ids]]
    path = folder / str(day) / f"{number}.parquet"
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns, schema=ARROW_SCHEMA), path)
    by_id = dict(enumerate(columns, 1))
    return DataFile.from_args(
        content=DataFileContent.DATA,
        file_path=path.as_uri(),
        file_format=FileFormat.PARQUET,
        partition=Record(day),
        record_count=ROWS,
        file_size_in_bytes=path.stat().st_size,
        value_counts=dict.fromkeys(by_id, ROWS),
        null_value_counts=dict.fromkeys(by_id, 0),
        lower_bounds={n: struct.pack("<q", min(values)) for n, values in by_id.items()},
        upper_bounds={n: struct.pack("<q", max(values)) for n, values in by_id.items()},
        spec_id=0,
    )


def main(warehouse: Path, files: int, tables: int) -> None:
    catalog = open_catalog(warehouse, "logs", "many")
    home = warehouse / "logs" / "events"
    spec = PartitionSpec(PartitionField(1, 1000, DayTransform(), "day"))
    events = catalog.create_table("logs.events", SCHEMA, home.as_uri(), spec)
    for start in range(0, files, FILES_A_COMMIT):
        with events.transaction() as transaction, transaction.update_snapshot().fast_append() as commit:
            for number in range(start, min(files, start + FILES_A_COMMIT)):
                commit.append_data_file(write_file(home / "data", number))

    first = warehouse / "many" / "table_0"
    catalog.create_table("many.table_0", SCHEMA, first.as_uri())
    for number in range(1, tables):
        shutil.copytree(first, first.with_name(f"table_{number}"))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]), int(sys.argv[3]))
