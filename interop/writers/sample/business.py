"""Half a year of an invented wholesale business, as plain rows. The same seed gives the same rows."""

import itertools
import random
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

Row = dict[str, Any]

START = datetime(2026, 1, 1, tzinfo=UTC)
END = datetime(2026, 7, 1, tzinfo=UTC)
CORRECTED_AT = datetime(2026, 4, 17, 14, 35, tzinfo=UTC)
CENT = Decimal("0.01")

PRODUCTS = {
    "Fasteners": {"Hex bolts": 18, "Wood screws": 12, "Blind rivets": 15, "Anchor bolts": 34, "Lock washers": 7},
    "Packaging": {"Shipping cartons": 28, "Stretch film": 22, "Packing tape": 14, "Bubble wrap": 31, "Labels": 9},
    "Safety": {"Nitrile gloves": 16, "Hard hat": 21, "Safety glasses": 8, "Respirator": 42, "First aid kit": 55},
    "Tools": {"Cordless drill": 149, "Torque wrench": 96, "Angle grinder": 88, "Socket set": 64, "Laser level": 179},
    "Storage": {"Steel shelving": 135, "Parts bins": 26, "Pallet jack": 389, "Tool chest": 249, "Workbench": 315},
}
CITIES = {
    "US": ["Chicago", "Denver", "Houston", "Portland", "Atlanta"],
    "CA": ["Toronto", "Montréal"],
    "GB": ["Leeds", "Bristol"],
    "DE": ["Hamburg", "München"],
}
NAME_STARTS = ["Amber", "Basalt", "Cedar", "Cobalt", "Flint", "Heron", "Juniper", "Kestrel", "Larch", "Quartz"]
NAME_MIDDLES = ["Bay", "Creek", "Ridge", "Valley"]
TRADES = ["Builders", "Fabrication", "Logistics", "Marine", "Workshop"]


@dataclass(frozen=True)
class Segment:
    share: int
    orders: int
    largest_quantity: int
    discount: Decimal


SEGMENTS = {
    "small": Segment(share=6, orders=1, largest_quantity=6, discount=Decimal(0)),
    "mid-market": Segment(share=3, orders=3, largest_quantity=12, discount=Decimal("0.05")),
    "enterprise": Segment(share=1, orders=6, largest_quantity=30, discount=Decimal("0.10")),
}


@dataclass(frozen=True)
class Business:
    products: list[Row]
    inventory: list[Row]
    customers: list[Row]
    orders: list[Row]
    order_items: list[Row]
    payments: list[Row]
    corrected_orders: list[Row]
    corrected_items: list[Row]
    bad_payments: list[Row]


def simulate(seed: int) -> Business:
    rng = random.Random(seed)
    products = make_products(rng)
    customers = make_customers(rng)
    orders, items = make_orders(rng, customers, products)
    payments = make_payments(rng, orders)

    # Only unpaid orders are corrected, so that every payment still equals its order's total.
    paid = {payment["order_id"] for payment in payments if payment["paid_at"] < CORRECTED_AT}
    unpaid = [o for o in orders if o["ordered_at"].month == 3 and o["status"] == "shipped" and o["id"] not in paid]
    corrected_orders, corrected_items = make_corrections(rng.sample(unpaid, 12), items)
    payments = follow_corrections(payments, corrected_orders)

    return Business(
        products=products,
        inventory=make_inventory(rng, products),
        customers=customers,
        orders=orders,
        order_items=items,
        payments=[payment for payment in payments if payment["paid_at"] < END],
        corrected_orders=corrected_orders,
        corrected_items=corrected_items,
        bad_payments=make_bad_load(payments),
    )


def make_products(rng: random.Random) -> list[Row]:
    listed = [(category, name, price) for category, prices in PRODUCTS.items() for name, price in prices.items()]
    return [
        {
            "id": number,
            "sku": f"{category[:3].upper()}-{number:03}",
            "name": name,
            "category": category,
            "list_price": price - Decimal("0.05"),
            "unit_cost": (Decimal(price) * rng.randint(48, 72) / 100).quantize(CENT),
        }
        for number, (category, name, price) in enumerate(listed, 1)
    ]


def make_inventory(rng: random.Random, products: list[Row]) -> list[Row]:
    sundays = [date(2026, 1, 4) + timedelta(weeks=week) for week in range(26)]
    rows = []
    for product, warehouse in itertools.product(products, ["east", "west"]):
        capacity = rng.randint(150, 600)
        units = rng.randint(capacity // 2, capacity)
        for sunday in sundays:
            rows.append({"counted_on": sunday, "product_id": product["id"], "warehouse": warehouse, "units": units})
            restocked = units < capacity // 4 and rng.random() < 0.7
            units = capacity if restocked else max(0, units - rng.randint(capacity // 20, capacity // 4))
    return sorted(rows, key=lambda row: row["counted_on"])


def make_customers(rng: random.Random) -> list[Row]:
    names = rng.sample([" ".join(parts) for parts in itertools.product(NAME_STARTS, NAME_MIDDLES, TRADES)], 160)
    signups = sorted(START.date() + timedelta(days=rng.randint(-540, 175)) for _ in names)
    rows = []
    for number, (name, signed_up_on) in enumerate(zip(names, signups, strict=True), 1):
        country = rng.choices(list(CITIES), [6, 2, 1, 1])[0]
        # example.com, 555-01xx and a social security number that starts 000 are never issued to anyone.
        phone = f"+1-{202 + number // 100}-555-01{number % 100:02}"
        rows.append(
            {
                "id": number,
                "tenant": rng.choices(["acme", "globex"], [3, 2])[0],
                "name": name,
                "segment": rng.choices(list(SEGMENTS), [segment.share for segment in SEGMENTS.values()])[0],
                "email": f"{name.lower().replace(' ', '-')}@example.com",
                "phone": phone if rng.random() < 0.9 else None,
                "ssn": f"000-{rng.randint(10, 99)}-{number:04}",
                "address": {
                    "street": f"{rng.randint(1, 999)} Example Street",
                    "city": rng.choice(CITIES[country]),
                    "country": country,
                },
                "signed_up_on": signed_up_on,
            }
        )
    return rows


def order_times(rng: random.Random) -> list[datetime]:
    """Working hours, quiet weekends and steady growth."""
    times = []
    for number in range((END - START).days):
        day = START + timedelta(days=number)
        count = rng.randint(1, 5) if day.weekday() >= 5 else rng.randint(12, 20) + number // 25
        times += [day + timedelta(seconds=rng.randint(7 * 3600, 23 * 3600)) for _ in range(count)]
    return sorted(times)


def make_orders(rng: random.Random, customers: list[Row], products: list[Row]) -> tuple[list[Row], list[Row]]:
    # Some customers leave, and some never order at all, so that "active" and outer joins mean something.
    leaves_at = {c["id"]: START + timedelta(days=rng.randint(-40, 700)) for c in customers}
    orders: list[Row] = []
    items: list[Row] = []
    for order_id, at in enumerate(order_times(rng), 10001):
        buyers = [c for c in customers if c["signed_up_on"] < at.date() and at < leaves_at[c["id"]]]
        buyer = rng.choices(buyers, [SEGMENTS[c["segment"]].orders for c in buyers])[0]
        segment = SEGMENTS[buyer["segment"]]
        lines = [
            {
                "id": len(items) + number,
                "tenant": buyer["tenant"],
                "order_id": order_id,
                "product_id": product["id"],
                "quantity": rng.randint(1, segment.largest_quantity),
                "unit_price": (product["list_price"] * (1 - segment.discount)).quantize(CENT),
            }
            for number, product in enumerate(rng.sample(products, rng.randint(1, 4)), 1)
        ]
        fulfilment = "placed" if END - at < timedelta(days=5) else "shipped"
        items += lines
        orders.append(
            {
                "id": order_id,
                "tenant": buyer["tenant"],
                "customer_id": buyer["id"],
                "ordered_at": at,
                "status": "cancelled" if rng.random() < 0.06 else fulfilment,
                "channel": rng.choices(["web", "sales_rep", "edi"], [6, 3, segment.orders])[0],
                "total": total_of(lines),
            }
        )
    return orders, items


def total_of(lines: list[Row]) -> Decimal:
    return sum((line["quantity"] * line["unit_price"] for line in lines), Decimal(0))


def make_payments(rng: random.Random, orders: list[Row]) -> list[Row]:
    payments = [
        {
            "tenant": order["tenant"],
            "order_id": order["id"],
            "paid_at": order["ordered_at"] + timedelta(days=rng.randint(3, 45), seconds=rng.randint(0, 3000)),
            "method": rng.choices(["bank_transfer", "card", "check"], [6, 3, 1])[0],
            "amount": order["total"],
        }
        for order in orders
        if order["status"] == "shipped" and rng.random() < 0.98
    ]
    payments.sort(key=lambda payment: payment["paid_at"])
    return [{"id": number, **payment} for number, payment in enumerate(payments, 50001)]


def make_corrections(orders: list[Row], items: list[Row]) -> tuple[list[Row], list[Row]]:
    """Two thirds of `orders` turn out to be cancelled; the rest get a tenth off."""
    split = len(orders) * 2 // 3
    corrected_orders = [{**order, "status": "cancelled"} for order in orders[:split]]
    corrected_items = []
    for order in orders[split:]:
        lines = [
            {**item, "unit_price": (item["unit_price"] * Decimal("0.9")).quantize(CENT)}
            for item in items
            if item["order_id"] == order["id"]
        ]
        corrected_items += lines
        corrected_orders.append({**order, "total": total_of(lines)})
    return corrected_orders, corrected_items


def follow_corrections(payments: list[Row], corrected_orders: list[Row]) -> list[Row]:
    cancelled = {order["id"] for order in corrected_orders if order["status"] == "cancelled"}
    totals = {order["id"]: order["total"] for order in corrected_orders}
    return [
        {**payment, "amount": totals.get(payment["order_id"], payment["amount"])}
        for payment in payments
        if payment["order_id"] not in cancelled
    ]


def make_bad_load(payments: list[Row]) -> list[Row]:
    """A broken export: it repeats the last week of June, and garbles amounts in the two days that are new."""
    repeated = [p for p in payments if END - timedelta(days=7) <= p["paid_at"] < END]
    new = [p for p in payments if END <= p["paid_at"] < END + timedelta(days=2)]
    return repeated + [{**p, "amount": (None, -p["amount"], p["amount"])[n % 3]} for n, p in enumerate(new)]
