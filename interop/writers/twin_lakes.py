"""Writes test/fixtures/twin-lakes.tar.gz: two lakes that differ only in what an analyst of tenant acme may not see.

They share snapshot ids, commit times and kinds of commit, which that analyst may know. The rules that make the rest
secret are in test/access/twin-lakes.ts.
"""

import random
import shutil
import tarfile
import uuid
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import TypeVar
from unittest import mock

import pyarrow as pa
import time_machine
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.table import Table
from pyiceberg.types import StringType

ARCHIVE = Path(__file__).resolve().parents[2] / "test/fixtures/twin-lakes.tar.gz"
# Iceberg records absolute paths, so the tables are written somewhere that says nothing about this machine.
STAGING = Path("/tmp/twin-lakes")
TEXT, LONG = pa.string(), pa.int64()
T = TypeVar("T")


class Twin:
    def __init__(self, side: str, ids: random.Random, clock: time_machine.Traveller) -> None:
        self.side, self.ids, self.clock = side, ids, clock
        self.catalog = SqlCatalog("lake", uri="sqlite:///:memory:", warehouse=(STAGING / side).as_uri())
        self.tables: list[Table] = []

    def pick(self, left: T, right: T) -> T:
        return left if self.side == "left" else right

    def step(self, name: str, day: int) -> None:
        """Gives the next commit the same id and time in both lakes, whatever came before it."""
        self.ids.seed(f"{name} {day}")
        self.clock.move_to(datetime(2026, 3, day, 12, tzinfo=UTC))

    def create(self, name: str, columns: list[tuple[str, pa.DataType] | pa.Field], comment: str) -> Table:
        self.step(name, 1)
        self.catalog.create_namespace_if_not_exists(name.split(".")[0])
        properties = {"comment": comment, self.pick("owner", "steward"): self.side}
        self.tables.append(self.catalog.create_table(name, pa.schema(columns), properties=properties))
        return self.tables[-1]

    def append(self, table: Table, day: int, rows: list[dict]) -> None:
        self.step(".".join(table.name()), day)
        data = pa.Table.from_pylist(rows, schema=table.schema().as_arrow())
        table.append(data, snapshot_properties={"job": self.side})

    def publish(self) -> None:
        """Leaves each table as a folder catalog has it, with only its current metadata file."""
        for table in self.tables:
            current = Path(table.metadata_location.removeprefix("file://"))
            content = current.read_bytes()
            for file in current.parent.glob("*.metadata.json"):
                file.unlink()
            (current.parent / "v1.metadata.json").write_bytes(content)


def write_orders(twin: Twin) -> None:
    """Under a row filter. Tenants share files, so the files' statistics cover hidden rows."""
    dropped = twin.pick("margin", "discount_reason")
    columns = [
        ("id", LONG),
        ("tenant", TEXT),
        ("region", TEXT),
        ("customer_id", LONG),
        ("amount", pa.decimal128(12, 2)),
    ]
    columns += [("code", TEXT), ("placed_on", pa.date32()), (dropped, TEXT)]
    table = twin.create("sales.orders", columns, "One row for each order")
    table.update_spec().add_identity("region").commit()

    def order(n: int, tenant: str, region: str, amount: int, code: str | None, days: int) -> dict:
        money, day = Decimal(amount), date(2026, 1, 1) + timedelta(days)
        row = {"id": n, "tenant": tenant, "region": region, "customer_id": n % 6 + 1, "code": code, "placed_on": day}
        return {**row, "amount": money, "total": money, dropped: f"{twin.side} {n}"}

    def load(batch: int) -> list[dict]:
        numbers = range(batch * 8 + 1, batch * 8 + 9)
        own = [order(n, "acme", ("east", "west")[n % 2], n * 10, "x7" if n == 7 else str(n), n) for n in numbers]
        regions = ("east", "north", "south", "west")
        others = twin.pick(
            [order(100 + batch, "globex", "east", 5, "1", 3)],
            [
                order(n * 9**batch - 20, "initech", regions[n % 4], (-99) ** (n % 5), f"secret {n}", -n * 99)
                for n in range(60)
            ],
        )
        return sorted(others[::2] + own + others[1::2], key=lambda row: row["region"])

    twin.append(table, 2, load(0))
    twin.append(table, 4, load(1))
    table.manage_snapshots().create_tag(table.metadata.current_snapshot_id, "close").commit()
    table.update_schema().rename_column("amount", "total").delete_column(dropped).commit()
    twin.append(table, 6, load(2))
    twin.step("sales.orders", 8)
    table.delete("tenant = 'acme' AND id = 3" + twin.pick("", " OR code = 'secret 9'"))


def write_customers(twin: Twin) -> None:
    """Under masks and no row filter, so no barrier stands between a query and the files."""
    first_name = twin.pick("ssn", "tax_number")
    address = pa.struct([("street", TEXT), ("city", TEXT), ("door_code", TEXT)])
    columns = [("id", LONG), ("name", TEXT), (first_name, TEXT), ("email", TEXT), ("phone", TEXT), ("address", address)]
    card = pa.field("card", LONG, metadata={"doc": "Card number [payment]"})
    table = twin.create("crm.customers", [*columns, card], "One row for each customer")

    def customer(n: int, changed: bool = False) -> dict:
        secret = twin.pick(str(n), None if n == 2 else f"secret {n * 7} {changed}")
        row = {"id": n, "name": f"Customer {n}", "email": f"c{n}@example.com", "phone": secret, "notes": secret}
        place = {"street": secret, "city": ("Oslo", "Lyon")[n % 2], "door_code": secret}
        # The cards end alike in both lakes, but sort in opposite orders.
        card = twin.pick(n, 900 - n * 7 - changed) * 10_000 + n % 2
        return {**row, first_name: secret, "ssn": secret, "address": place, "card": card}

    twin.append(table, 2, [customer(n) for n in (1, 2, 3)])
    table.manage_snapshots().create_tag(table.metadata.current_snapshot_id, "close").commit()
    if twin.side == "right":
        table.update_schema().rename_column(first_name, "ssn").add_column("notes", StringType()).commit()
        table.update_schema().update_column("ssn", doc="A secret comment").move_first("ssn").commit()
    twin.append(table, 4, [customer(n) for n in (4, 5, 6)])
    # In one lake this rewrite changes nothing, and in the other only what is masked.
    twin.step("crm.customers", 8)
    table.delete("id > 3")
    twin.append(table, 9, [customer(n, changed=True) for n in (4, 5, 6)])


def write_others(twin: Twin) -> None:
    def simple(name: str, rows: int, label: str) -> None:
        table = twin.create(name, [("id", LONG), ("label", TEXT)], f"About {name}")
        twin.append(table, 2, [{"id": n, "label": f"{label} {n}"} for n in range(1, rows + 1)])

    simple("crm.regions", 4, "Region")
    simple("hr.people", twin.pick(2, 30), twin.side)  # May be described, not read.
    ungranted = twin.pick(
        ["hr.reviews"], ["hr.peoples", "hr.orders", "crm.customer", "crm.region_plans", "sale.orders"]
    )
    for name in ungranted:
        simple(name, 1, "secret")


def anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    return entry.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def main() -> None:
    ids = random.Random()
    STAGING.mkdir()  # Fails when the folder exists, so that the clean-up below removes only what this run wrote.
    try:
        with (
            mock.patch("uuid.uuid4", lambda: uuid.UUID(int=ids.getrandbits(128), version=4)),
            time_machine.travel(0, tick=False) as clock,
        ):
            for side in ("left", "right"):
                twin = Twin(side, ids, clock)
                for write in (write_orders, write_customers, write_others):
                    write(twin)
                twin.publish()
        with tarfile.open(ARCHIVE, "w:gz") as archive:
            archive.add(STAGING, ".", filter=anonymous)
    finally:
        shutil.rmtree(STAGING)


if __name__ == "__main__":
    main()
