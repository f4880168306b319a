"""Writes a Delta table with the ids 1 to 3, with delta-rs: delta_table.py LOCATION PROPERTIES_JSON."""

import json
import sys

import pyarrow as pa
from deltalake import write_deltalake


def main(location: str, given: str) -> None:
    properties = {name.replace("client.", "s3."): value for name, value in json.loads(given).items()}
    options = None
    if location.startswith("s3:"):
        options = {
            "AWS_ENDPOINT_URL": properties["s3.endpoint"],
            "AWS_ACCESS_KEY_ID": properties["s3.access-key-id"],
            "AWS_SECRET_ACCESS_KEY": properties["s3.secret-access-key"],
            "AWS_REGION": "us-east-1",
            "AWS_ALLOW_HTTP": "true",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
    write_deltalake(location.removeprefix("file:"), pa.table({"id": [1, 2, 3]}), storage_options=options)


if __name__ == "__main__":
    main(*sys.argv[1:])
