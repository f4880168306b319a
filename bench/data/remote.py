"""Writes the namespace shop, in the shapes that make a remote lake slow to read.

visits: two years in time order, a file a month and ten row groups a file. orders: a partition a day, by a key of the table
calendar. taps: the 2,000 small files of a streaming writer. more_visits: ten times the files of visits, as links to them.
grown_visits: the files of visits, the last in a commit of its own after the tag `before`.
busier_visits: as many files as visits, with each row ten times and without the widest columns.

Usage: remote.py WAREHOUSE
"""

import os
import sys
import uuid
from collections.abc import Iterable
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from lake import open_catalog

DAYS, MONTHS, SMALL_FILES = 730, 24, 2000
VISITS_A_MONTH, ORDERS_A_DAY, TAPS_A_FILE = 500_000, 5000, 300
GROUP_ROWS = VISITS_A_MONTH // 10

VISITS = """
    SELECT n AS id, TIMESTAMP '2025-01-01' + to_months($part::INT) + (n - $first) * INTERVAL 4800 MILLISECOND AS seen_at,
        'site ' || draw(n, 'site', 8) AS site, draw(n, 'visitor', 200000) AS visitor, 'region ' || draw(n, 'region', 40) AS region,
        'device ' || draw(n, 'device', 3) AS device, money(n) AS spent, draw(n, 'items', 20)::INT AS items,
        md5(n::VARCHAR) AS cookie, '/item/' || draw(n, 'page', 1000000) AS page"""
CALENDAR = """
    SELECT day_key(n) AS day_key, nth_day(n) AS day, strftime(nth_day(n), 'FY%y-%m') AS period"""
ORDERS = "SELECT day_key($part) AS day_key, n AS id, draw(n, 'branch', 500)::INT AS branch, money(n) AS total"
TAPS = "SELECT n AS id, TIMESTAMP '2026-12-01' + n * INTERVAL 1 SECOND AS tapped_at, 'button ' || draw(n, 'button', 50) AS button"

warehouse = Path(sys.argv[1]).resolve()
catalog = open_catalog(warehouse, "shop")
connection = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
connection.execute("""
    CREATE MACRO draw(n, purpose, choices) AS (hash(n || purpose) % choices)::BIGINT;
    CREATE MACRO money(n) AS (draw(n, 'money', 100000) * 0.01)::DECIMAL(18, 2);
    CREATE MACRO nth_day(n) AS DATE '2025-01-01' + n::INT;
    CREATE MACRO day_key(n) AS strftime(nth_day(n), '%Y%m%d')::INT""")


def parts(select: str, count: int, rows: int) -> Iterable[pa.Table]:
    for part in range(count):
        sql = f"{select} FROM range($first, $first + {rows}) AS numbers(n) ORDER BY n"
        yield connection.sql(sql.replace("$first", str(part * rows)).replace("$part", str(part))).to_arrow_table()


def create(name: str, contents: Iterable[pa.Table | Path], partition_by: str | None = None) -> list[Path]:
    data = warehouse / "shop" / name / "data"
    data.mkdir(parents=True)
    files = []
    for rows in contents:
        files.append(data / f"{len(files):05}-{uuid.uuid4()}.parquet")
        if isinstance(rows, Path):
            os.link(rows, files[-1])
        else:
            pq.write_table(rows, files[-1], row_group_size=GROUP_ROWS, compression="zstd")
    table = catalog.create_table(f"shop.{name}", pq.read_schema(files[0]), data.parent.as_uri())
    if partition_by:
        table.update_spec().add_identity(partition_by).commit()
    table.add_files([file.as_uri() for file in files])
    return files


visits = create("visits", parts(VISITS, MONTHS, VISITS_A_MONTH))
# The newest month stays one file, so that the newest rows are the same in both tables.
create("more_visits", [visits[number % (MONTHS - 1)] for number in range(10 * MONTHS - 1)] + visits[-1:])
narrow = ["id", "seen_at", "site", "region", "device", "spent"]
create("busier_visits", (pa.concat_tables([pq.read_table(file, columns=narrow)] * 10) for file in visits))
create("grown_visits", visits[:-1])
grown, newest = catalog.load_table("shop.grown_visits"), warehouse / "shop/grown_visits/data" / visits[-1].name
grown.manage_snapshots().create_tag(grown.current_snapshot().snapshot_id, "before").commit()
os.link(visits[-1], newest)
grown.add_files([newest.as_uri()])
create("calendar", parts(CALENDAR, 1, DAYS))
create("orders", parts(ORDERS, DAYS, ORDERS_A_DAY), "day_key")
create("taps", parts(TAPS, SMALL_FILES, TAPS_A_FILE))
