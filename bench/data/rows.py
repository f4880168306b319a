"""Writes bulk.rows, a table of numbers, times, text and nested values, in files of a million rows.

Usage: rows.py WAREHOUSE ROWS
"""

import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from lake import open_catalog

ROWS_A_FILE = 1_000_000


def rows(start: int, stop: int) -> pa.Table:
    ids = pa.arange(start, stop)
    mixed = pc.bit_wise_and(pc.multiply(ids, 2654435761), 0xFFFFFFF)
    cents = mixed.cast(pa.decimal128(19, 0)).cast(pa.decimal128(12, 0))
    note = pc.binary_join_element_wise("naïve note", mixed.cast(pa.string()), " ")
    return pa.table(
        {
            "id": ids,
            "amount": pa.Array.from_buffers(pa.decimal128(12, 2), len(ids), cents.buffers()),
            "share": pc.divide(mixed.cast(pa.float64()), 7.0),
            "seen_at": pc.multiply(ids, 1_000_003).cast(pa.timestamp("us", "UTC")),
            "note": pc.if_else(pc.equal(pc.bit_wise_and(ids, 7), 0), None, note),
            "tags": pa.ListArray.from_arrays(pa.arange(0, len(ids) + 1).cast(pa.int32()), mixed.cast(pa.int32())),
        }
    )


def main(warehouse: Path, count: int) -> None:
    catalog = open_catalog(warehouse, "bulk")
    table = catalog.create_table("bulk.rows", rows(0, 1).schema, (warehouse / "bulk" / "rows").as_uri())
    for start in range(0, count, ROWS_A_FILE):
        table.append(rows(start, min(count, start + ROWS_A_FILE)))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]))
