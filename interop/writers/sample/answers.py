"""Questions about the sample lake. PyIceberg reads the rows and plain Python answers: no SQL engine takes part."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

from pyiceberg.catalog import Catalog

from sample.business import Row


def answer(question: str, sql: str, rows: Iterable[Iterable[Any]], as_of: str | None = None) -> Row:
    """Values take the form that run-sql gives them: decimals and dates as text."""
    cells = [[str(value) if isinstance(value, Decimal | date) else value for value in row] for row in rows]
    return {"question": question, "sql": sql, **({"as_of": as_of} if as_of else {}), "rows": cells}


def sums(rows: Iterable[Row], key: Callable[[Row], Any], value: Callable[[Row], Any]) -> list[tuple[Any, Any]]:
    totals: dict[Any, Any] = defaultdict(int)
    for row in rows:
        totals[key(row)] += value(row)
    return sorted(totals.items())


def largest_first(pairs: list[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
    return sorted(pairs, key=lambda pair: -pair[1])


def not_cancelled(orders: list[Row]) -> list[Row]:
    return [order for order in orders if order["status"] != "cancelled"]


def first_quarter_revenue(orders: list[Row]) -> Decimal:
    return sum((o["total"] for o in not_cancelled(orders) if o["ordered_at"].month <= 3), Decimal(0))


def compute_answers(catalog: Catalog) -> list[Row]:
    def read(name: str, tag: str | None = None, before: datetime | None = None) -> list[Row]:
        table = catalog.load_table(name)
        snapshot = table.current_snapshot()
        if tag:
            snapshot = table.snapshot_by_name(tag)
        if before:
            snapshot = table.snapshot_as_of_timestamp(int(before.timestamp() * 1000), inclusive=False)
        assert snapshot
        return table.scan(snapshot_id=snapshot.snapshot_id).to_arrow().to_pylist()

    orders = read("sales.orders")
    sold = {order["id"]: order for order in not_cancelled(orders)}
    customers = {customer["id"]: customer for customer in read("sales.customers")}
    products = {product["id"]: product for product in read("supply.products")}
    items = [item for item in read("sales.order_items") if item["order_id"] in sold]
    inventory = read("supply.inventory")
    last_count = max(row["counted_on"] for row in inventory)
    active = {o["customer_id"] for o in sold.values() if o["ordered_at"] >= datetime(2026, 4, 2, tzinfo=UTC)}
    before_rename = read("sales.orders", before=datetime(2026, 3, 6, tzinfo=UTC))
    sound_payments = read("sales.payments", before=datetime(2026, 7, 3, tzinfo=UTC))
    payments = read("sales.payments")
    first_quarter_sql = (
        "SELECT sum(total) AS revenue FROM sales.orders WHERE status <> 'cancelled' AND ordered_at < '2026-04-01'"
    )

    return [
        answer(
            "What was revenue by month?",
            "SELECT date_trunc('month', ordered_at)::DATE AS month, sum(total) AS revenue FROM sales.orders "
            "WHERE status <> 'cancelled' GROUP BY 1 ORDER BY 1",
            sums(sold.values(), lambda o: o["ordered_at"].date().replace(day=1), lambda o: o["total"]),
        ),
        answer(
            "What is each tenant's revenue?",
            "SELECT tenant, sum(total) AS revenue FROM sales.orders WHERE status <> 'cancelled' GROUP BY 1 ORDER BY 1",
            sums(sold.values(), lambda o: o["tenant"], lambda o: o["total"]),
        ),
        answer(
            "Who are our five best customers?",
            "SELECT c.name, sum(o.total) AS revenue FROM sales.orders o JOIN sales.customers c ON c.id = o.customer_id "
            "WHERE o.status <> 'cancelled' GROUP BY c.id, c.name ORDER BY revenue DESC LIMIT 5",
            largest_first(sums(sold.values(), lambda o: customers[o["customer_id"]]["name"], lambda o: o["total"]))[:5],
        ),
        answer(
            "Which product categories sell most?",
            "SELECT p.category, sum(i.quantity * i.unit_price) AS revenue FROM sales.order_items i "
            "JOIN sales.orders o ON o.id = i.order_id JOIN supply.products p ON p.id = i.product_id "
            "WHERE o.status <> 'cancelled' GROUP BY 1 ORDER BY revenue DESC",
            largest_first(
                sums(items, lambda i: products[i["product_id"]]["category"], lambda i: i["quantity"] * i["unit_price"])
            ),
        ),
        answer(
            "How many orders were placed in June, by status?",
            "SELECT status, count(*) AS orders FROM sales.orders "
            "WHERE ordered_at >= '2026-06-01' AND ordered_at < '2026-07-01' GROUP BY 1 ORDER BY 1",
            sorted(Counter(o["status"] for o in orders if o["ordered_at"].month == 6).items()),
        ),
        answer(
            "How many active customers did each country have at the end of June?",
            "SELECT c.address.country AS country, count(DISTINCT c.id) AS active FROM sales.customers c "
            "JOIN sales.orders o ON o.customer_id = c.id "
            "WHERE o.status <> 'cancelled' AND o.ordered_at >= DATE '2026-07-01' - 90 GROUP BY 1 ORDER BY 1",
            sorted(Counter(customers[number]["address"]["country"] for number in active).items()),
        ),
        answer(
            "How much stock is in each warehouse?",
            "SELECT warehouse, sum(units) AS units FROM supply.inventory "
            "WHERE counted_on = (SELECT max(counted_on) FROM supply.inventory) GROUP BY 1 ORDER BY 1",
            sums(
                (row for row in inventory if row["counted_on"] == last_count),
                lambda row: row["warehouse"],
                lambda row: row["units"],
            ),
        ),
        answer(
            "What was first-quarter revenue as reported at the close?",
            first_quarter_sql,
            [[first_quarter_revenue(read("sales.orders", tag="q1-close"))]],
            as_of="q1-close",
        ),
        answer(
            "What is first-quarter revenue after corrections?", first_quarter_sql, [[first_quarter_revenue(orders)]]
        ),
        answer(
            "What did the orders table hold on 5 March, when total was still called amount?",
            "SELECT count(*) AS orders, sum(amount) AS value FROM sales.orders",
            [[len(before_rename), sum(order["amount"] for order in before_rename)]],
            as_of="2026-03-05",
        ),
        answer(
            "How much cash had been collected before the bad load, by method?",
            "SELECT method, sum(amount) AS collected FROM sales.payments GROUP BY 1 ORDER BY 1",
            sums(sound_payments, lambda p: p["method"], lambda p: p["amount"]),
            as_of="2026-07-02",
        ),
        answer(
            "What is wrong with the newest load of payments?",
            "SELECT count(*) - count(DISTINCT id) AS repeated, count(*) - count(amount) AS missing, "
            "count(*) FILTER (amount < 0) AS negative FROM sales.payments",
            [
                [
                    len(payments) - len({p["id"] for p in payments}),
                    sum(p["amount"] is None for p in payments),
                    sum((p["amount"] or 0) < 0 for p in payments),
                ]
            ],
            as_of=str(catalog.load_table("sales.payments").metadata.current_snapshot_id),
        ),
    ]
