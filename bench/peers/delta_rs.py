"""Prints how many files delta-rs plans, and in how many milliseconds: delta_rs.py WAREHOUSE TABLE CONDITION.

It has planned another table first, so its code is loaded and it has read nothing of this one.
"""

import json
import sys
import time

from deltalake import DeltaTable

warehouse, table, condition = sys.argv[1:]
DeltaTable(f"{warehouse}/many/table_0").file_uris()
start = time.perf_counter()
files = DeltaTable(f"{warehouse}/{table.replace('.', '/')}").file_uris(file_pruning_predicate=condition)
print(json.dumps({"files": len(files), "ms": 1000 * (time.perf_counter() - start)}))
