"""Reads a query's rows through the ADBC Flight SQL driver, batch by batch, and prints their number and the time.

Usage: adbc_peer.py URL SQL
"""

import json
import sys
import time

import adbc_driver_flightsql.dbapi as flightsql

with flightsql.connect(sys.argv[1], autocommit=True) as connection, connection.cursor() as cursor:
    cursor.execute("SELECT 1")
    cursor.fetchall()
    start = time.perf_counter()
    cursor.execute(sys.argv[2])
    rows = sum(len(batch) for batch in cursor.fetch_record_batch())
    print(json.dumps({"rows": rows, "ms": (time.perf_counter() - start) * 1000}))
