"""A small shop as a new user of PyIceberg would have it: first_lake.py FOLDER [SECOND_CATALOG].

Writes FOLDER/.pyiceberg.yaml, the tables, and answers.json, which is worked out from what PyIceberg reads back.
"""

import json
import os
import sys
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path

import pyarrow as pa


def main(folder: str, second: str | None = None) -> None:
    properties = {"uri": f"sqlite:///{folder}/catalog.db", "warehouse": f"file://{folder}/warehouse"}
    lines = ["catalog:", "  default:", *(f"    {key}: {value}" for key, value in properties.items())]
    Path(folder, ".pyiceberg.yaml").write_text("\n".join(lines))
    os.environ["PYICEBERG_HOME"] = folder
    # PyIceberg reads its settings when it is imported.
    from pyiceberg.catalog import load_catalog
    from pyiceberg.table import Table

    catalog = load_catalog()
    catalog.create_namespace("shop")
    if second:
        load_catalog(second, **properties).create_namespace("other")

    def write(name: str, rows: pa.Table) -> Table:
        table = catalog.create_table(f"shop.{name}", rows.schema)
        if rows.num_rows:
            table.append(rows)
        return table

    people, sales = range(30), range(500)
    customers = write(
        "customers",
        pa.table(
            {
                "customer_id": [f"c{n}" for n in people],
                "country": [["NO", "PE", "VN"][n % 3] for n in people],
                "address": [{"street": f"private street {n}", "tags": ["a"]} for n in people],
            }
        ),
    )
    orders = write(
        "orders",
        pa.table(
            {
                "id": list(sales),
                "customer_id": [f"c{n * 7 % 30}" for n in sales],
                "updated_at": [datetime(2026, 9, 1)] * len(sales),
                "placed_at": [datetime(2026, 1, 1) + timedelta(hours=5 * n) for n in sales],
                "amount": [n * 13 % 101 for n in sales],
                "unit_price": [1.5] * len(sales),
            }
        ),
    )
    key = [pa.field("order_id", pa.int64(), nullable=False), pa.field("line_no", pa.int64(), nullable=False)]
    items = pa.table([[1, 1, 2], [1, 2, 1], [5, 6, 7]], schema=pa.schema([*key, ("quantity", pa.int64())]))
    with write("lines", items).update_schema() as update:
        update.set_identifier_fields("order_id", "line_no")
    write("employees", pa.table({"id": [1, 2, 3], "manager_id": [None, 1, 1]}))
    write("returns", pa.table({"id": [1], "order_id": [1]}).slice(0, 0))

    country = {row["customer_id"]: row["country"] for row in customers.scan().to_arrow().to_pylist()}
    amounts: Counter[tuple[str, int]] = Counter()
    for row in orders.scan().to_arrow().to_pylist():
        amounts[country[row["customer_id"]], row["placed_at"].month] += row["amount"]
    answers = [[place, f"2026-{month:02}-01", total] for (place, month), total in sorted(amounts.items())]
    Path(folder, "answers.json").write_text(json.dumps(answers))


if __name__ == "__main__":
    main(*sys.argv[1:])
