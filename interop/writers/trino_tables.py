"""Writes what both engines are asked about, through a REST catalog:  trino_tables.py PROPERTIES_JSON

That is a copy of the sample lake, `edge.mixed` with awkward values of each type, and `edge.evolved`.
"""

import json
import random
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.table import Table
from pyiceberg.types import LongType, StringType

SAMPLE = Path(__file__).resolve().parents[2] / "demo" / "warehouse"
catalog = RestCatalog("writer", **json.loads(sys.argv[1]))


def without_ids(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(kind):
        return pa.struct([(field.name, without_ids(field.type)) for field in kind])
    return pa.list_(without_ids(kind.value_type)) if pa.types.is_list(kind) else kind


def write(name: str, rows: pa.Table) -> Table:
    rows = rows.cast(pa.schema([(field.name, without_ids(field.type)) for field in rows.schema]))
    table = catalog.create_table(name, rows.schema, location=f"s3://warehouse/{name.replace('.', '/')}")
    table.append(rows)
    return table


def sample_rows(folder: Path) -> pa.Table:
    """The files of every snapshot that have the newest schema. Both engines read this same copy."""
    parts = [pq.ParquetFile(file).read() for file in sorted(folder.rglob("*.parquet"), key=lambda file: file.name)]
    widest = max(parts, key=lambda part: part.num_columns).column_names
    rows = pa.concat_tables([part for part in parts if part.column_names == widest], promote_options="permissive")
    if "id" not in widest:
        return rows
    return rows.take(list({key: index for index, key in enumerate(rows["id"].to_pylist())}.values()))


def mixed_rows() -> pa.Table:
    # Around New York's clock changes, month ends, and a year's first week.
    starts = [datetime(2024, 3, 9, 2, 30), datetime(2024, 3, 10, 2, 30), datetime(2024, 11, 3, 1, 30)]
    starts += [datetime(2024, 1, 31, 23, 59, 59, 999999), datetime(2021, 1, 3), datetime(1969, 12, 31, 1, 2, 3, 120000)]
    times = [start + timedelta(hours=hours) for start in starts for hours in (0, 4, 5)]
    floats = [0.0, -0.0, 0.5, 1.5, 2.5, -2.5, -0.125, 1024.75, float("nan"), float("inf"), float("-inf")]
    texts = ["", "a", "A", " a\t", "a%b", "a_b", "a\\b", "it's", "Straße", "İΣ", "😀é", "\uffee", "a\nb", "\u00a0x "]
    decimals = [Decimal(text) for text in ("0", "0.05", "-0.5", "2.5", "-2.55", "1234.99")]
    pools = {
        "i": (pa.int32(), [0, 1, -1, 2, 7, -7, 100]),
        "l": (pa.int64(), [0, 3, -3, 10, 4_000_000_000]),
        "big": (pa.int64(), [2**53 + 1, -(2**63), 2**63 - 1]),
        "d": (pa.decimal128(12, 2), decimals),
        "e": (pa.decimal128(22, 4), decimals),
        "f": (pa.float64(), floats),
        "g": (pa.float64(), floats),
        "r": (pa.float32(), [*floats, 1.1]),
        "s": (pa.string(), texts),
        "Mixed Case": (pa.string(), texts),
        "b": (pa.bool_(), [True, False]),
        "dt": (pa.date32(), [each.date() for each in times] + [date(2024, 2, 29)]),
        "ts": (pa.timestamp("us"), times),
        "tz": (pa.timestamp("us", "UTC"), [each.replace(tzinfo=UTC) for each in times]),
        "clock": (pa.time64("us"), [time(0), time(1, 2, 3, 450000)]),
        "bytes": (pa.binary(), [b"", b"a'\\\"\x00\xff~"]),
        "list": (pa.list_(pa.int64()), [[], [1, None, 2**60]]),
        "map": (pa.map_(pa.string(), pa.int32()), [[("b", 1), ("2", None), ("1", 3)]]),
        "nest": (
            pa.struct([("City", pa.string()), ("at", pa.timestamp("us", "UTC"))]),
            [{"City": "x", "at": times[0]}],
        ),
    }
    chance = random.Random(1)
    columns = {name: pa.array(chance.choices([*pool, None], k=150), kind) for name, (kind, pool) in pools.items()}
    return pa.table({"id": pa.array(range(150), pa.int32()), **columns})


for namespace in ("sales", "supply", "edge"):
    catalog.create_namespace(namespace)
for folder in sorted(SAMPLE.glob("*/*")):
    write(f"{folder.parent.name}.{folder.name}", sample_rows(folder))
write("edge.mixed", mixed_rows())

evolved = write("edge.evolved", pa.table({"n": pa.array([1], pa.int32()), "a": ["was a"], "b": ["was b"]}))
evolved.manage_snapshots().create_tag(evolved.current_snapshot().snapshot_id, "first").commit()
evolved.append(pa.table({"n": pa.array([2], pa.int32()), "a": ["was a"], "b": ["was b"]}))
evolved.update_schema().rename_column("a", "c").update_column("n", LongType()).commit()
evolved.update_schema().rename_column("b", "a").add_column("added", StringType()).commit()
