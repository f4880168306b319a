"""Uses the server through the ADBC Flight SQL driver, and fails unless it gets what it should.

Usage: flight_client.py CHECK URL [ARGUMENT...]
"""

import datetime as dt
import sys
import threading
import time
from decimal import Decimal
from pathlib import Path

import adbc_driver_flightsql.dbapi as flightsql
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.flight as flight
from adbc_driver_manager import AdbcStatusCode as Status
from adbc_driver_manager import Error

sys.path.insert(0, str(Path(__file__).parent.parent / "readers"))
import exports  # noqa: E402


def connect(url: str, key: str | None = None, **options: str):
    header = {"adbc.flight.sql.authorization_header": f"Bearer {key}"} if key else {}
    return flightsql.connect(url, db_kwargs={**header, **options}, autocommit=True)


def ask(connection, sql: str, parameters=None) -> pa.Table:
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return cursor.fetch_arrow_table()


def refused(status: Status, text: str, work) -> None:
    try:
        work()
    except Error as error:
        assert error.status_code == status and text in str(error), error
    else:
        raise AssertionError(f"not refused: {text}")


def types(url: str) -> None:
    with connect(url, "admin") as connection:
        exports.check_table("arrow", ask(connection, exports.query()))
        wide = ask(connection, "SELECT repeat('x', 100000) || i AS text FROM range(400) t(i)")
        assert wide["text"].to_pylist() == ["x" * 100000 + str(i) for i in range(400)]
        assert ask(connection, "SELECT 1 AS a, 2 AS a WHERE false").schema.names == ["a", "a_1"]


def frames(url: str, expected_revenue: str) -> None:
    with connect(url, "acme") as connection:
        orders = pd.read_sql("SELECT DISTINCT tenant FROM sales.orders", connection)
        assert orders.to_dict("records") == [{"tenant": "acme"}], orders
        revenue = pl.read_database("""FROM metrics('{"metrics": ["revenue"]}')""", connection)
        assert revenue.rows() == [(Decimal(expected_revenue),)], revenue
        customers = ask(connection, "FROM sales.customers")
        assert "ssn" not in customers.schema.names and customers["phone"].null_count == len(customers)
        assert "lake.sales.customers@" in customers.schema.metadata[b"lakehouse:snapshots"].decode()
        assert "phone" in customers.schema.metadata[b"lakehouse:notices"].decode()


def parameters(url: str) -> None:
    values = [
        (pa.int64(), -(2**63)),
        (pa.uint64(), 2**64 - 1),
        (pa.float64(), -0.1),
        (pa.float64(), float("inf")),
        (pa.bool_(), False),
        (pa.string(), "'); DROP TABLE x; -- ? $1 \\ 🧊 \0"),
        (pa.large_string(), ""),
        (pa.string_view(), "a text too long to be inlined"),
        (pa.dictionary(pa.int8(), pa.string()), "b"),
        (pa.binary(), b"\0\xff"),
        (pa.decimal128(38, 2), Decimal("-123456789012345678901234567890.01")),
        (pa.date32(), dt.date(1969, 12, 31)),
        (pa.date64(), dt.date(1969, 12, 31)),
        (pa.time64("us"), dt.time(1, 2, 3, 4)),
        (pa.timestamp("us"), dt.datetime(9999, 3, 1, 12, 0, 0, 123457)),
        (pa.timestamp("s", "Asia/Tokyo"), dt.datetime(2026, 3, 1, tzinfo=dt.UTC)),
        (pa.timestamp("ns"), pd.Timestamp(exports.NANOS)),
        (pa.list_(pa.date32()), [None, dt.date(2026, 1, 2), dt.date(2026, 1, 3)]),
        (pa.int32(), None),
        (pa.null(), None),
    ]
    with connect(url, "admin") as connection:
        row = pa.record_batch({f"p{n}": pa.array([value], type) for n, (type, value) in enumerate(values)})
        echoed = ask(connection, f"SELECT {', '.join(f'? AS c{n}' for n in range(len(values)))}", row)
        assert [column[0].as_py() for column in echoed.columns] == [value for _, value in values], echoed

        with connection.cursor() as cursor:
            for least in (1, 8):
                cursor.execute("SELECT round(i / 3, $3) FROM range(10) t(i) WHERE i >= $2 LIMIT $1", (1, least, 1))
                assert cursor.fetchall() == [(round(least / 3, 1),)]
        assert ask(connection, "SELECT $a - $b AS d", pa.record_batch({"b": [1], "a": [5]}))["d"].to_pylist() == [4]
        assert len(ask(connection, "FROM metrics(?)", ['{"metrics": ["revenue"]}'])) == 1
        refused(Status.INVALID_ARGUMENT, "have no values", lambda: ask(connection, "SELECT ?"))
        refused(Status.INVALID_ARGUMENT, "2 parameters", lambda: ask(connection, "SELECT ?, ?", [1]))
        refused(Status.INVALID_ARGUMENT, "one row", lambda: ask(connection, "SELECT ?", pa.record_batch({"a": [1, 2]})))


def metadata(url: str) -> None:
    with connect(url, "acme") as connection:
        assert connection.adbc_get_info()["vendor_name"] == "lakehouse-mcp"
        assert "TABLE" in connection.adbc_get_table_types()
        [catalog] = connection.adbc_get_objects().read_all().to_pylist()
        tables = {
            f"{schema['db_schema_name']}.{table['table_name']}": [each["column_name"] for each in table["table_columns"]]
            for schema in catalog["catalog_db_schemas"]
            for table in schema["db_schema_tables"]
        }
        assert "supply.products" in tables and "supply.inventory" not in tables, tables
        for name, columns in tables.items():
            schema, table = name.split(".")
            read = ask(connection, f"FROM {name} LIMIT 0").schema
            assert columns == read.names
            assert connection.adbc_get_table_schema(table, db_schema_filter=schema).equals(read), name
        with connection.cursor() as cursor:
            assert cursor.adbc_execute_schema("SELECT 1.5 AS x").types == [pa.decimal128(2, 1)]


def refusals(url: str) -> None:
    with connect(url, "acme") as connection, connect(url, "admin") as admin:
        refused(Status.NOT_FOUND, "no table", lambda: ask(connection, "FROM supply.inventory"))
        refused(Status.UNAUTHORIZED, "NOT_ALLOWED", lambda: ask(admin, "DELETE FROM sales.orders"))
        refused(Status.UNAUTHORIZED, "NOT_ALLOWED", lambda: ask(admin, "FROM read_csv('x.csv')"))
        with admin.cursor() as cursor:
            refused(Status.UNAUTHORIZED, "NOT_ALLOWED", lambda: cursor.adbc_ingest("t", pa.table({"a": [1]})))
            [ticket], _ = cursor.adbc_execute_partitions("SELECT 7")
        with connection.cursor() as cursor:
            refused(Status.UNAUTHORIZED, "not issued to you", lambda: cursor.adbc_read_partition(ticket))
        with admin.cursor() as cursor:
            cursor.adbc_read_partition(ticket)
            assert cursor.fetchall() == [(7,)]
    refused(Status.UNAUTHENTICATED, "not known", lambda: ask(connect(url, "wrong"), "SELECT 1"))
    refused(Status.UNAUTHENTICATED, "not known", lambda: connect(url, username="admin", password="wrong"))
    with connect(url, username="anyone", password="acme") as connection:
        assert ask(connection, "SELECT DISTINCT tenant FROM sales.orders")["tenant"].to_pylist() == ["acme"]


def cancelling(url: str) -> None:
    with connect(url, "admin") as connection, connection.cursor() as cursor:
        threading.Timer(1, cursor.adbc_cancel).start()
        started = time.monotonic()
        endless = "SELECT sum(hash(i) % 7) FROM range(1000000000000) t(i)"
        refused(Status.CANCELLED, "", lambda: (cursor.execute(endless), cursor.fetchall()))
        assert time.monotonic() - started < 40
    options = flight.FlightCallOptions(headers=[(b"authorization", b"Bearer admin")])
    assert "CancelFlightInfo" in [action.type for action in flight.connect(url).list_actions(options)]


def tls(url: str, certificate: str) -> None:
    roots = {"adbc.flight.sql.client_option.tls_root_certs": Path(certificate).read_text()}
    with connect(url, "admin", **roots) as connection:
        assert ask(connection, "SELECT 1 AS a")["a"].to_pylist() == [1]


def rows(url: str, warehouse: str) -> None:
    with connect(url, "admin") as connection:
        exports.check_bulk(ask(connection, "FROM bulk.rows"), warehouse)


if __name__ == "__main__":
    check, *arguments = sys.argv[1:]
    globals()[check](*arguments)
