"""Appends to a table through PyIceberg's SQL catalog: sql_catalog.py FOLDER PROPERTIES_JSON orders|wide.

FOLDER is the working directory, where relative locations start.
"""

import json
import os
import random
import sys

import pyarrow as pa
from pyiceberg.catalog.sql import SqlCatalog

WIDE_ROWS = 800_000


def orders() -> pa.Table:
    return pa.table({"id": [1, 2, 3]})


def wide() -> pa.Table:
    """Sixteen columns that do not compress: one file of over 100 MB."""
    noise = random.Random(0)

    def column() -> pa.Array:
        return pa.Array.from_buffers(pa.int64(), WIDE_ROWS, [None, pa.py_buffer(noise.randbytes(8 * WIDE_ROWS))])

    return pa.table({f"c{index}": column() for index in range(16)})


def main(folder: str, properties: str, name: str) -> None:
    os.chdir(folder)
    catalog = SqlCatalog("default", **json.loads(properties))
    catalog.create_namespace_if_not_exists("shop.eu")
    rows = {"orders": orders, "wide": wide}[name]()
    row_groups = {"write.parquet.row-group-limit": "200000"}
    catalog.create_table_if_not_exists(f"shop.eu.{name}", rows.schema, properties=row_groups).append(rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
