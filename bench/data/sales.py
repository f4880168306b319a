"""Writes shop.sales: two years of rows with six fields. In the second, one country's sales in one channel are halved.

Usage: sales.py WAREHOUSE ROWS
"""

import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from lake import open_catalog

FIELDS = {"country": 40, "channel": 4, "category": 12, "plan": 3, "device": 3, "tenant": 8}
FIRST_DAY = 20089  # 2025-01-01
FILES = 24


def rows(start: int, stop: int, total: int) -> pa.Table:
    def below(limit: int, seed: int) -> pa.Array:
        return pc.floor(pc.multiply(pc.random(stop - start, initializer=start * 10 + seed), limit)).cast(pa.int32())

    codes = {name: below(size, seed) for seed, (name, size) in enumerate(FIELDS.items())}
    days = pc.divide(pc.multiply(pa.arange(start, stop), 730), total)
    in_cause = pc.and_(pc.equal(codes["country"], 7), pc.equal(codes["channel"], 2))
    cents = pc.divide(below(100_000, 9), pc.if_else(pc.and_(in_cause, pc.greater_equal(days, 365)), 2, 1))
    unscaled = cents.cast(pa.decimal128(19, 0)).cast(pa.decimal128(12, 0))
    return pa.table(
        {
            "day": pc.add(days, FIRST_DAY).cast(pa.int32()).cast(pa.date32()),
            **{name: pc.binary_join_element_wise(name, code.cast(pa.string()), "") for name, code in codes.items()},
            "amount": pa.Array.from_buffers(pa.decimal128(12, 2), stop - start, unscaled.buffers()),
        }
    )


def main(warehouse: Path, count: int) -> None:
    catalog = open_catalog(warehouse, "shop")
    table = catalog.create_table("shop.sales", rows(0, 1, 1).schema, (warehouse / "shop" / "sales").as_uri())
    for file in range(FILES):
        table.append(rows(count * file // FILES, count * (file + 1) // FILES, count))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]))
