"""Reads exported workbooks with openpyxl, and fails unless they hold what they should.

Usage: workbook.py query              prints the query of every kind of value, for a server in Europe/Berlin
       workbook.py types FILE         checks an export of that query
       workbook.py rows FILE COUNT    checks an export of range(COUNT)
"""

import datetime as dt
import sys

from openpyxl import load_workbook
from openpyxl.utils.escape import unescape


def as_text(type: str, *values: str) -> list:
    return [(f"'{value}'::{type}", value) for value in values]


# SQL, and the cell's value.
CASES = [
    ("true", True),
    ("false", False),
    ("-70000", -70000),
    ("-999999999999999", -999999999999999),
    ("12::HUGEINT", 12),
    *as_text("HUGEINT", "1000000000000001", "9007199254740993", str(-(2**100))),
    ("-1234567890123.45::DECIMAL(38, 20)", -1234567890123.45),
    ("0.00000000000000000012::DECIMAL(38, 20)", 1.2e-19),
    ("100.00::DECIMAL(38, 18)", 100.0),
    *as_text("DECIMAL(18, 2)", "12345678901234.56"),
    ("0.1::FLOAT", 0.1),
    ("0.1::DOUBLE + 0.2::DOUBLE", 0.1 + 0.2),
    ("1e300", 1e300),
    *as_text("DOUBLE", "nan", "inf", "-inf", "5e-324"),
    ("DATE '1900-03-01'", dt.datetime(1900, 3, 1)),
    ("DATE '9999-12-31'", dt.datetime(9999, 12, 31)),
    *as_text("DATE", "1900-02-28", "1815-06-18", "10000-01-01", "0044-03-15 (BC)", "infinity"),
    ("TIMESTAMP '2026-03-01 23:59:59.999'", dt.datetime(2026, 3, 1, 23, 59, 59, 999000)),
    ("TIMESTAMP_NS '1969-12-31 12:00:00.5'", dt.datetime(1969, 12, 31, 12, 0, 0, 500000)),
    *as_text("TIMESTAMP", "2026-03-01 12:00:00.123456"),
    ("TIMESTAMPTZ '2026-07-01 12:00:00+00'", dt.datetime(2026, 7, 1, 14)),
    ("'2026-07-01 12:00:00.25+00'::TIMESTAMPTZ_NS", dt.datetime(2026, 7, 1, 14, 0, 0, 250000)),
    # The clocks went back, so they showed 02:30 twice.
    ("TIMESTAMPTZ '2025-10-26 01:30:00+00'", dt.datetime(2025, 10, 26, 2, 30)),
    *as_text("TIMESTAMPTZ", "2025-10-26 02:30:00+02", "2026-03-01 12:00:00.123456+01", "-infinity"),
    ("TIME '12:00:01.25'", dt.time(12, 0, 1, 250000)),
    *as_text("TIME", "24:00:00", "12:00:00.000001"),
    *as_text("INTERVAL", "1 month -2 days"),
    *as_text("INT[]", "[1, NULL]"),
    *as_text("VARCHAR", "=1+1", "+1", "-1", "@SUM(A1)", "#N/A", "007", "2026-03-01", " a ", "<b>&amp;]]>", "ü🧊", ""),
    *as_text("VARCHAR", "_x0041_", "_x005F_x0041_x0042_"),
    ("'_x0041' || chr(1) || chr(0) || chr(9) || chr(13) || chr(10) || chr(65535)", "_x0041\x01\x00\t\r\n\uffff"),
    ("repeat('x', 32767)", "x" * 32767),
    ("NULL", None),
]
NAMES = [f"=c{n}<" for n in range(len(CASES))]


def query() -> None:
    columns = (f'CASE WHEN i <> 1 THEN {sql} END AS "{name}"' for (sql, _), name in zip(CASES, NAMES, strict=True))
    print(f"SELECT {', '.join(columns)} FROM range(3) t(i)")


def check_types(path: str) -> None:
    sheet = load_workbook(path).active
    assert sheet.freeze_panes == "A2"
    for (sql, expected), name, (header, first, null, last) in zip(CASES, NAMES, sheet.columns, strict=True):
        assert (header.value, header.data_type, null.value) == (name, "s", None), sql
        for cell in (first, last):
            # openpyxl leaves the format's own escapes to its user.
            value = unescape(cell.value) if cell.data_type == "s" else cell.value
            assert (value, type(value)) == (expected, type(expected)), f"{sql}: {value!r}"
            assert cell.data_type not in ("f", "e"), sql
            assert cell.quotePrefix or not str(value).startswith("="), sql


def check_rows(path: str, count: str) -> None:
    values = [value for (value,) in load_workbook(path, read_only=True).active.values]
    assert values == ["i", *range(int(count))]


if __name__ == "__main__":
    command, *arguments = sys.argv[1:]
    {"query": query, "types": check_types, "rows": check_rows}[command](*arguments)
