"""Writes each table of a DuckDB file as an Iceberg table:  semantic_tables.py DATABASE WAREHOUSE

A schema becomes a namespace. The warehouse can be read as a folder catalog.
"""

import sys
from pathlib import Path

import duckdb
from pyiceberg.catalog.sql import SqlCatalog

offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
database = duckdb.connect(sys.argv[1], read_only=True, config=offline)
warehouse = Path(sys.argv[2]).resolve()
catalog = SqlCatalog("lake", uri="sqlite:///:memory:", warehouse=warehouse.as_uri())

for schema, name in database.sql("SELECT schema_name, table_name FROM duckdb_tables()").fetchall():
    rows = database.sql(f'FROM "{schema}"."{name}"').to_arrow_table()
    catalog.create_namespace_if_not_exists(schema)
    table = catalog.create_table((schema, name), rows.schema, location=(warehouse / schema / name).as_uri())
    if rows.num_rows:
        table.append(rows)
