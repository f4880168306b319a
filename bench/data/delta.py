"""Writes Delta tables with delta-rs: delta.py WAREHOUSE TPCH_WAREHOUSE.

`tpch` has the very files of the Iceberg tables. `logs.events` has a checkpoint of 100,000 files, and `logs.commits` has
10,000 commits of one file each. Planning opens no data file, so theirs are only listed.
"""

import json
import os
import sys
from pathlib import Path

import pyarrow as pa
from deltalake import DeltaTable, convert_to_deltalake, write_deltalake

ROWS = 1000


def add(number: int) -> str:
    low, high = (
        {"id": at, "amount": at % 97 + 0.5, "kind": "click"} for at in (number * ROWS, (number + 1) * ROWS - 1)
    )
    stats = {"numRecords": ROWS, "minValues": low, "maxValues": high, "nullCount": dict.fromkeys(low, 0)}
    file = {
        "path": f"day={number // 100}/part-{number:036}.parquet",
        "partitionValues": {"day": str(number // 100)},
        "size": 10_000,
        "modificationTime": number,
        "dataChange": True,
        "stats": json.dumps(stats, separators=(",", ":")),
    }
    return json.dumps({"add": file}) + "\n"


def write_log(folder: Path, commits: int, files_each: int) -> None:
    schema = pa.schema({"id": pa.int64(), "amount": pa.float64(), "kind": pa.string(), "day": pa.int32()})
    DeltaTable.create(folder, schema, partition_by=["day"])
    for commit in range(commits):
        actions = "".join(add(commit * files_each + file) for file in range(files_each))
        (folder / f"_delta_log/{commit + 1:020}.json").write_text(actions)
        if commit == commits - 6:
            DeltaTable(folder).create_checkpoint()


def main(warehouse: Path, iceberg: Path) -> None:
    for table in (iceberg / "tpch").iterdir():
        folder = warehouse / "tpch" / table.name
        folder.mkdir(parents=True)
        for file in (table / "data").rglob("*.parquet"):
            os.link(file, folder / file.name)
        convert_to_deltalake(folder)
    write_log(warehouse / "logs/events", 100, 1000)
    write_log(warehouse / "logs/commits", 10_000, 1)
    write_deltalake(warehouse / "many/table_0", pa.table({"id": [1]}))
    DeltaTable(warehouse / "many/table_0").create_checkpoint()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
