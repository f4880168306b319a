"""Reads exports with PyArrow, and fails unless they hold what they should.

Usage: exports.py query                   prints the query of every type, as JSON
       exports.py types FORMAT FILE       checks an export of that query
       exports.py rows FILE WAREHOUSE     checks an Arrow export of bulk.rows against the table's own files
"""

import csv
import datetime as dt
import json
import sys
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

ID = "f79c3e09-677c-4bbd-a479-3f349cb785e7"
LONG = "a text too long to be inlined, with ü and 🧊"
BIG = 2**100 + 1
NANOS = 1772366400_123456789
NOON = dt.datetime(2026, 3, 1, 12, 0, 0, 123456)
NESTED = pa.struct([("sums", pa.list_(pa.decimal128(38, 0))), ("note", pa.string())])

# SQL, Arrow's type, the value, and its text in CSV.
CASES = [
    ("true", pa.bool_(), True, "true"),
    ("(-128)::TINYINT", pa.int8(), -128, "-128"),
    ("(-300)::SMALLINT", pa.int16(), -300, "-300"),
    ("-70000", pa.int32(), -70000, "-70000"),
    ("9007199254740993", pa.int64(), 2**53 + 1, "9007199254740993"),
    ("255::UTINYINT", pa.uint8(), 255, "255"),
    ("65535::USMALLINT", pa.uint16(), 65535, "65535"),
    ("4294967295::UINTEGER", pa.uint32(), 2**32 - 1, "4294967295"),
    ("18446744073709551615::UBIGINT", pa.uint64(), 2**64 - 1, str(2**64 - 1)),
    (f"-{BIG}::HUGEINT", pa.decimal128(38, 0), Decimal(-BIG), str(-BIG)),
    (f"{BIG}::UHUGEINT", pa.decimal128(38, 0), Decimal(BIG), str(BIG)),
    (f"'{10**50}'::BIGNUM", pa.string(), str(10**50), str(10**50)),
    ("0.1::FLOAT", pa.float32(), 0.1, "0.1"),
    ("-0.1::DOUBLE", pa.float64(), -0.1, "-0.1"),
    *(
        (f"'{text}'::DECIMAL({precision}, 2)", pa.decimal128(precision, 2), Decimal(text), text)
        for precision in (4, 9, 18, 38)
        for text in ("-" + "9" * (precision - 2) + ".01", "1.50")
    ),
    ("''", pa.string(), "", ""),
    (f"'{LONG}'", pa.string(), LONG, LONG),
    (r"'\x00\xFFa'::BLOB", pa.binary(), b"\x00\xffa", r"\x00\xFFa"),
    (f"'{ID}'::UUID", pa.uuid(), UUID(ID).bytes, ID),
    ("DATE '1969-12-31'", pa.date32(), dt.date(1969, 12, 31), "1969-12-31"),
    ("TIME '12:00:00.123456'", pa.time64("us"), NOON.time(), "12:00:00.123456"),
    ("'00:00:01.000000001'::TIME_NS", pa.time64("ns"), 1_000_000_001, "00:00:01.000000001"),
    ("'12:00:00+02'::TIMETZ", pa.string(), "12:00:00+02", "12:00:00+02"),
    (f"TIMESTAMP '{NOON}'", pa.timestamp("us"), NOON, str(NOON)),
    (f"'{NOON}789'::TIMESTAMP_NS", pa.timestamp("ns"), NANOS, f"{NOON}789"),
    ("TIMESTAMPTZ '2026-03-01 14:00:00.123456+02'", pa.timestamp("us", "UTC"), NANOS // 1000, f"{NOON}+00"),
    (f"'{NOON}789+00'::TIMESTAMPTZ_NS", pa.timestamp("ns", "UTC"), NANOS, f"{NOON}789+00"),
    (
        "INTERVAL '1 month -2 days 3 microseconds'",
        pa.month_day_nano_interval(),
        (1, -2, 3000),
        "1 month -2 days 00:00:00.000003",
    ),
    ("'101'::BIT", pa.string(), "101", "101"),
    ("'b'::ENUM('a', 'b')", pa.string(), "b", "b"),
    ("'{\"a\":1}'::JSON::VARCHAR", pa.string(), '{"a":1}', '{"a":1}'),
    ("union_value(n := 7)", pa.string(), "7", "7"),
    ("[[1, NULL], NULL, []]", pa.list_(pa.list_(pa.int32())), [[1, None], None, []], "[[1, NULL], NULL, []]"),
    ("[true, false]::BOOLEAN[2]", pa.list_(pa.bool_()), [True, False], "[true, false]"),
    ("(1, 'a')", pa.struct([("1", pa.int32()), ("2", pa.string())]), {"1": 1, "2": "a"}, "(1, a)"),
    (
        f"{{sums: [{BIG}::HUGEINT], note: NULL::VARCHAR}}",
        NESTED,
        {"sums": [Decimal(BIG)], "note": None},
        f"{{'sums': [{BIG}], 'note': NULL}}",
    ),
    ("[{a: 1}, NULL]", pa.list_(pa.struct([("a", pa.int32())])), [{"a": 1}, None], "[{'a': 1}, NULL]"),
    ("MAP {'a': 1, 'b': NULL}", pa.map_(pa.string(), pa.int32()), [("a", 1), ("b", None)], "{a=1, b=NULL}"),
]
# More than one of DuckDB's chunks, with every third row NULL.
ROWS = 2500


def query() -> str:
    columns = (f"CASE WHEN i % 3 <> 1 THEN {sql} END AS c{n}" for n, (sql, *_) in enumerate(CASES))
    return f"SELECT {', '.join(columns)} FROM range({ROWS}) t(i)"


def repeated(value, null=None) -> list:
    return [null if row % 3 == 1 else value for row in range(ROWS)]


def check_types(format: str, path: str) -> None:
    if format == "csv":
        with open(path, newline="", encoding="utf-8") as file:
            columns = list(zip(*csv.reader(file), strict=True))
        for (sql, _, _, text), (_, *cells) in zip(CASES, columns, strict=True):
            assert cells == repeated(text, ""), f"{sql}: {cells[:3]}"
        return
    check_table(format, pa.ipc.open_file(path).read_all() if format == "arrow" else pq.read_table(path))


def check_table(format: str, table: pa.Table) -> None:
    table.validate(full=True)
    for (sql, type, value, text), column in zip(CASES, table.columns, strict=True):
        if format == "parquet" and type == pa.month_day_nano_interval():
            type, value = pa.string(), text
        assert column.combine_chunks().equals(pa.array(repeated(value), type)), f"{sql}: {column.type} {column[:3]}"


def check_rows(path: str, warehouse: str) -> None:
    check_bulk(pa.ipc.open_file(pa.memory_map(path)).read_all(), warehouse)


def check_bulk(exported: pa.Table, warehouse: str) -> None:
    exported.validate(full=True)
    seen = 0
    for file in Path(warehouse, "bulk/rows/data").glob("*.parquet"):
        source = pq.read_table(file).cast(exported.schema)
        start = pc.index(exported["id"], source["id"][0]).as_py()
        assert start >= 0 and exported.slice(start, len(source)).equals(source), file
        seen += len(source)
    assert seen == len(exported), (seen, len(exported))


if __name__ == "__main__":
    command, *arguments = sys.argv[1:]
    {"query": lambda: print(json.dumps(query())), "types": check_types, "rows": check_rows}[command](*arguments)
