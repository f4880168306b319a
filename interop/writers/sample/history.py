"""Commits the business to a catalog as its pipeline would have: monthly loads, and the events between them."""

from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import time_machine
from pyiceberg.catalog import Catalog
from pyiceberg.io.pyarrow import _dataframe_to_data_files
from pyiceberg.table import Table
from pyiceberg.transforms import MonthTransform

from sample.business import CORRECTED_AT, Business, Row
from sample.schemas import TABLES


def write_history(catalog: Catalog, business: Business) -> None:
    with time_machine.travel(at(1, 1, 9), tick=False) as clock:
        tables = {name: create(catalog, name) for name in TABLES}
        orders = tables["sales.orders"]

        def load_month(month: int) -> None:
            clock.move_to(at(month + 1, 1, 2) + timedelta(minutes=month * 7 % 20))
            for name, rows in rows_of_month(business, month).items():
                clock.shift(timedelta(seconds=47))
                append(tables[name], rows)

        clock.shift(timedelta(minutes=5))
        append(tables["supply.products"], business.products)
        append(tables["sales.customers"], [c for c in business.customers if c["signed_up_on"].year < 2026])
        load_month(1)
        load_month(2)

        # Before the close, so that one query runs both at the tag and today.
        clock.move_to(at(3, 10, 11))
        orders.update_schema().rename_column("amount", "total").commit()
        load_month(3)

        # On every table, so that a join can be read at the tag.
        clock.move_to(at(4, 3, 17))
        for table in tables.values():
            table.manage_snapshots().create_tag(table.metadata.current_snapshot_id, "q1-close").commit()

        clock.move_to(CORRECTED_AT)
        correct(orders, business.corrected_orders)
        correct(tables["sales.order_items"], business.corrected_items)
        for month in (4, 5, 6):
            load_month(month)

        clock.move_to(at(7, 3, 4))
        append(tables["sales.payments"], business.bad_payments)


def at(month: int, day: int, hour: int) -> datetime:
    return datetime(2026, month, day, hour, tzinfo=UTC)


def create(catalog: Catalog, name: str) -> Table:
    definition = TABLES[name]
    catalog.create_namespace_if_not_exists(name.split(".")[0])
    with catalog.create_table_transaction(name, definition.schema, properties={"comment": definition.comment}) as new:
        if column := definition.partition_by_month_of:
            new.update_spec().add_field(column, MonthTransform(), "month").commit()
    return catalog.load_table(name)


def rows_of_month(business: Business, month: int) -> dict[str, list[Row]]:
    def dated(rows: list[Row], column: str) -> list[Row]:
        return [row for row in rows if (row[column].year, row[column].month) == (2026, month)]

    orders = dated(business.orders, "ordered_at")
    order_ids = {order["id"] for order in orders}
    return {
        "sales.customers": dated(business.customers, "signed_up_on"),
        # Until the rename the table calls `total` `amount`, and takes whichever of the two it has.
        "sales.orders": [{**order, "amount": order["total"]} for order in orders],
        "sales.order_items": [item for item in business.order_items if item["order_id"] in order_ids],
        "sales.payments": dated(business.payments, "paid_at"),
        "supply.inventory": dated(business.inventory, "counted_on"),
    }


def as_arrow(table: Table, rows: list[Row]) -> pa.Table:
    return pa.Table.from_pylist(rows, schema=table.schema().as_arrow())


def append(table: Table, rows: list[Row]) -> None:
    table.append(as_arrow(table, rows))


def correct(table: Table, corrections: list[Row]) -> None:
    """Replaces rows by id in one snapshot. Table.overwrite makes two, and the first of them lacks the rows."""
    by_id = {row["id"]: row for row in corrections}
    tasks = table.scan(row_filter=f"id IN ({', '.join(map(str, by_id))})").plan_files()
    with table.transaction() as transaction, transaction.update_snapshot().overwrite() as overwrite:
        for task in tasks:
            with table.io.new_input(task.file.file_path).open() as file:
                rows = [by_id.get(row["id"], row) for row in pq.read_table(file).to_pylist()]
            overwrite.delete_data_file(task.file)
            for data_file in _dataframe_to_data_files(table.metadata, as_arrow(table, rows), table.io):
                overwrite.append_data_file(data_file)
