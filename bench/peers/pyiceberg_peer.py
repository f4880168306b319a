"""Answers one JSON request a line, the way other Iceberg MCP servers read: PyIceberg scans, then DuckDB queries.

Each table is scanned for only the columns that the query names, or whole if the request says `whole`.
Usage: pyiceberg_peer.py WAREHOUSE THREADS
"""

import json
import re
import sys
import time
from pathlib import Path

import duckdb
import pyarrow as pa
from pyiceberg.catalog.sql import SqlCatalog

warehouse, threads = Path(sys.argv[1]), int(sys.argv[2])
pa.set_cpu_count(threads)
catalog = SqlCatalog("bench", uri=f"sqlite:///{warehouse}/catalog.db")
config = {"threads": threads, "autoinstall_known_extensions": False, "autoload_known_extensions": False}
connection = duckdb.connect(config=config)


def query(sql: str, whole: bool) -> list[tuple[object, ...]]:
    words = set(re.findall(r"\w+", sql))
    names = set(re.findall(r"tpch\.(\w+)", sql))
    for name in names:
        table = catalog.load_table(f"tpch.{name}")
        columns = tuple(column for column in table.schema().column_names if whole or column in words)
        connection.register(name, table.scan(selected_fields=columns).to_arrow())
    rows = connection.execute(sql.replace("tpch.", "")).fetchall()
    for name in names:
        connection.unregister(name)
    return rows


def plan(row_filter: str) -> int:
    return len(list(catalog.load_table("logs.events").scan(row_filter=row_filter).plan_files()))


for line in sys.stdin:
    request = json.loads(line)
    start = time.perf_counter()
    answer = query(request["sql"], request.get("whole", False)) if "sql" in request else plan(request["plan"])
    print(json.dumps({"answer": answer, "ms": (time.perf_counter() - start) * 1000}, default=str), flush=True)
