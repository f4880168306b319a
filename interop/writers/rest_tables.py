"""Writes small tables through a REST catalog:  rest_tables.py PROPERTIES_JSON TABLES_JSON

TABLES_JSON is a list of {"name": [namespace…, table], "rows": [{column: value}]}. A table that exists is appended to.
"""

import json
import sys

import pyarrow as pa
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.exceptions import NamespaceAlreadyExistsError

catalog = RestCatalog("writer", **json.loads(sys.argv[1]))

for table in json.loads(sys.argv[2]):
    name = tuple(table["name"])
    for depth in range(1, len(name)):
        try:
            catalog.create_namespace(name[:depth])
        except NamespaceAlreadyExistsError:
            pass
    rows = pa.Table.from_pylist(table["rows"])
    catalog.create_table_if_not_exists(name, rows.schema, location=table.get("location")).append(rows)
