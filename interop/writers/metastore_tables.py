"""Writes to a Hive Metastore or Glue: metastore_tables.py PROPERTIES_JSON create|append DELTA [FOLDER].

`create` makes shop.orders with the ids 1 to 3, an empty database, a view and tables of other formats.
It registers the Delta table at DELTA twice: as Spark does in shop.events, and as Athena does in shop.visits.
`append` adds the same ids again.

PyIceberg 0.12 commits to Hive with get_table, which Hive 4 dropped. With FOLDER, it writes the table there through
a SQL catalog, and the metastore is then pointed at the new metadata file.
"""

import json
import sys

import pyarrow as pa
from hive_metastore.ttypes import FieldSchema, SerDeInfo, StorageDescriptor, Table
from pyiceberg.catalog import Catalog, load_catalog
from pyiceberg.catalog.hive import HiveCatalog

ROWS = pa.table({"id": [1, 2, 3]})
EXTERNAL = "EXTERNAL_TABLE"
OTHERS = [
    ("clicks", EXTERNAL, {}),
    ("trips", EXTERNAL, {"spark.sql.sources.provider": "hudi"}),
    ("recent", "VIRTUAL_VIEW", {}),
    # With these, a listing takes more than one batch.
    *((f"log_{number:03}", EXTERNAL, {}) for number in range(100)),
]


def add(catalog: Catalog, name: str, kind: str, parameters: dict[str, str], location: str = "", **serde: str) -> None:
    if not isinstance(catalog, HiveCatalog):
        storage = {"Location": location, "SerdeInfo": {"Parameters": serde}}
        catalog.glue.create_table(
            DatabaseName="shop",
            TableInput={"Name": name, "TableType": kind, "Parameters": parameters, "StorageDescriptor": storage},
        )
        return
    storage = StorageDescriptor(
        cols=[FieldSchema("id", "bigint")],
        inputFormat="org.apache.hadoop.mapred.TextInputFormat",
        outputFormat="org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat",
        serdeInfo=SerDeInfo(parameters=serde),
        location=location or None,
    )
    external = {"EXTERNAL": "TRUE"} if kind == EXTERNAL else {}
    with catalog._client as client:
        client.create_table(
            Table(tableName=name, dbName="shop", sd=storage, tableType=kind, parameters=parameters | external)
        )


def main(properties: str, action: str, delta: str, folder: str | None = None) -> None:
    catalog = load_catalog("lake", **json.loads(properties))
    if action == "create":
        catalog.create_namespace("shop")
        catalog.create_namespace("empty")
        for other in OTHERS:
            add(catalog, *other)
        add(
            catalog,
            "events",
            EXTERNAL,
            {"spark.sql.sources.provider": "DELTA"},
            f"{delta}2-__PLACEHOLDER__",
            path=delta,
        )
        add(catalog, "visits", EXTERNAL, {"table_type": "delta"}, delta)

    writer = load_catalog("files", uri=f"sqlite:///{folder}/files.db", warehouse=folder) if folder else catalog
    writer.create_namespace_if_not_exists("shop")
    table = writer.create_table_if_not_exists("shop.orders", ROWS.schema)
    table.append(ROWS)
    if folder:
        if action == "append":
            catalog.drop_table("shop.orders")
        add(catalog, "orders", EXTERNAL, {"table_type": "ICEBERG", "metadata_location": table.metadata_location})


if __name__ == "__main__":
    main(*sys.argv[1:])
