"""Commits one load of sales.payments to the SQLite catalog in a folder.

Usage: contract_loads.py FOLDER good|bad|replace|mend|restate|delete
"""

import sys

import pyarrow as pa
from pyiceberg.catalog.sql import SqlCatalog

SCHEMA = pa.schema([("id", pa.int64()), ("amount", pa.int64())])


def rows(*pairs: tuple[int, int | None]) -> pa.Table:
    return pa.Table.from_pylist([{"id": n, "amount": amount} for n, amount in pairs], schema=SCHEMA)


def main(folder: str, step: str) -> None:
    catalog = SqlCatalog("default", uri=f"sqlite:///{folder}/catalog.db", warehouse=f"file://{folder}/warehouse")
    catalog.create_namespace_if_not_exists("sales")
    table = catalog.create_table_if_not_exists("sales.payments", SCHEMA)
    if step == "good":
        table.append(rows((1, 10), (2, 20)))
    elif step == "bad":
        table.append(rows((2, 20), (3, None)))
    elif step == "replace":
        # Two snapshots, of which the first is empty and so breaks no rule.
        table.overwrite(rows((1, 10), (1, 10), (3, 30)))
    elif step == "restate":
        # Two snapshots again, of which the first lacks only this row.
        table.overwrite(rows((3, 30), (3, 30)), overwrite_filter="id = 3")
    elif step == "delete":
        table.delete("id = 3")
    else:
        table.overwrite(rows((1, 10), (2, 20), (3, 30)))


if __name__ == "__main__":
    main(*sys.argv[1:])
