"""Writes a corpus of seeded Delta tables with delta-rs: delta_rs_tables.py OUTPUT [SEED].

Values are those that statistics record badly. DuckDB answers each case over the rows that were written, so no answer
rests on any reader of Delta.
"""

import datetime as dt
import json
import random
import sys
import tarfile
import tempfile
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa
from deltalake import DeltaTable, write_deltalake

LONG = "x" * 64
MOMENTS = [dt.datetime(2026, 3, 1, 10, 0, 0, 999), dt.datetime(2026, 3, 1, 10), dt.datetime(1969, 12, 31, 0, 0, 0, 1)]
COLUMNS = {
    "n": (pa.int64(), [2**53 + 1, 2**53, -(2**63), 2**63 - 1, 0, 7]),
    "price": (pa.decimal128(12, 2), map(Decimal, ["0.07", "-0.29", "9999999999.99", "1.15"])),
    "wide": (pa.decimal128(38, 10), map(Decimal, ["12345678901234567890.0000000001", "-1e-10", "-7e20", "0.1"])),
    "whole": (pa.decimal128(30, 0), map(Decimal, ["1e25", "-1e25", "9007199254740993", "5"])),
    "f": (pa.float32(), [0.1, float("nan"), float("inf"), -1.5]),
    "d": (pa.float64(), [0.1, float("nan"), float("-inf"), 1e300]),
    "s": (pa.string(), ["", "a", f"{LONG}😀", f"{LONG}a", "\ufffd", "😀"]),
    "day": (pa.date32(), [dt.date(1, 1, 1), dt.date(2026, 3, 1), dt.date(9999, 12, 31)]),
    "instant": (pa.timestamp("us", "UTC"), MOMENTS),
    "wall": (pa.timestamp("us"), MOMENTS),
    "label": (pa.string(), ["a b", "a+b", "100%", "a/b=c", "é%20"]),
    "flag": (pa.bool_(), [True, False]),
}
POOLS = {name: [*values, None] for name, (_, values) in COLUMNS.items()}
SCHEMA = pa.schema([("id", pa.int32()), *((name, kind) for name, (kind, _) in COLUMNS.items())])
TABLES = {
    "plain": ([], {}),
    "parsed": ([], {"delta.checkpoint.writeStatsAsStruct": "true", "delta.checkpoint.writeStatsAsJson": "false"}),
    "partitioned": (["label", "day", "flag", "instant"], {}),
}
COMMITS = 8


def write(folder: Path, partitions: list[str], configuration: dict[str, str], chance: random.Random) -> pa.Table:
    batches = []
    for commit in range(COMMITS):
        rows = [{"id": 2 * commit + n} | {name: chance.choice(pool) for name, pool in POOLS.items()} for n in (0, 1)]
        batches.append(pa.Table.from_pylist(rows, SCHEMA))
        write_deltalake(folder, batches[-1], mode="append", partition_by=partitions, configuration=configuration)
        if commit == COMMITS - 3:
            DeltaTable(folder).create_checkpoint()
            DeltaTable(folder).delete("id = 3")
    return pa.concat_tables(batches)


def cases(table: str, written: pa.Table, chance: random.Random) -> list[dict]:
    engine = duckdb.connect(config={"autoinstall_known_extensions": False})
    engine.register("written", written)
    engine.sql("SET TimeZone = 'UTC'; CREATE TABLE t AS FROM written WHERE id <> 3")
    queries = ["SELECT * FROM $t ORDER BY id"]
    for name in POOLS:
        queries.append(f"SELECT min({name}), max({name}), count({name}), count(*) FROM $t")
        values = engine.sql(f"SELECT DISTINCT {name}::TEXT, typeof({name}) FROM t WHERE {name} NOTNULL ORDER BY 1")
        tests = [f"{op} '{text}'::{kind}" for text, kind in values.fetchall() for op in ("=", "<", ">")]
        for test in chance.sample([*tests, "IS NULL"], 3):
            queries.append(f"SELECT count(*), min(id), max(id) FROM $t WHERE {name} {test}")
    found = []
    for query in queries:
        answer = engine.sql(query.replace("$t", "t"))
        rows = answer.select("COLUMNS(*)::TEXT").fetchall()
        sql = query.replace("$t", table)
        found.append({"id": sql, "table": table, "sql": sql, "columns": answer.columns, "rows": rows})
    return found


def main(output: str, seed: str = "1") -> None:
    chance = random.Random(seed)
    found = []
    with tempfile.TemporaryDirectory() as scratch:
        for name, settings in TABLES.items():
            found += cases(f"rs.{name}", write(Path(scratch, "rs", name), *settings, chance), chance)
        with tarfile.open(Path(output, "warehouse.tar.gz"), "w:gz") as archive:
            archive.add(scratch, "warehouse")
    Path(output, "cases.json").write_text(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
