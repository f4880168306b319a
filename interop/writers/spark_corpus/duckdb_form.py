"""Spark's types and values, spelled as DuckDB spells them."""

import json
from typing import Any

from pyspark.sql import types as spark

PRIMITIVES = {
    "boolean": "BOOLEAN",
    "int": "INTEGER",
    "bigint": "BIGINT",
    "float": "FLOAT",
    "double": "DOUBLE",
    "string": "VARCHAR",
    "binary": "BLOB",
    "date": "DATE",
    "timestamp_ntz": "TIMESTAMP",
    "timestamp": "TIMESTAMP WITH TIME ZONE",
}


def type_name(kind: spark.DataType) -> str:
    match kind:
        case spark.StructType():
            return f"STRUCT({', '.join(f'{field.name} {type_name(field.dataType)}' for field in kind.fields)})"
        case spark.ArrayType():
            return f"{type_name(kind.elementType)}[]"
        case spark.MapType():
            return f"MAP({type_name(kind.keyType)}, {type_name(kind.valueType)})"
        case spark.DecimalType():
            return f"DECIMAL({kind.precision},{kind.scale})"
        case _:
            return PRIMITIVES[kind.simpleString()]


def cell(value: Any, kind: spark.DataType) -> str | None:
    """Text; for a nested value, JSON whose leaves are text."""
    leaves = with_text_leaves(value, kind)
    return json.dumps(leaves, ensure_ascii=False) if isinstance(leaves, list | dict) else leaves


def with_text_leaves(value: Any, kind: spark.DataType) -> Any:
    if value is None:
        return None
    match kind:
        case spark.StructType():
            return {field.name: with_text_leaves(value[field.name], field.dataType) for field in kind.fields}
        case spark.ArrayType():
            return [with_text_leaves(element, kind.elementType) for element in value]
        case spark.MapType():
            # PySpark loses a map's order, so the tables are written with their keys sorted.
            entries = sorted(value.items())
            return [[with_text_leaves(k, kind.keyType), with_text_leaves(v, kind.valueType)] for k, v in entries]
        case spark.BooleanType():
            return str(value).lower()
        case spark.BinaryType():
            return "".join(chr(b) if 32 <= b < 127 and chr(b) not in "\\'\"" else f"\\x{b:02X}" for b in value)
        case spark.TimestampType() | spark.TimestampNTZType():
            text = value.isoformat(" ", "microseconds").rstrip("0").rstrip(".")
            return f"{text}+00" if isinstance(kind, spark.TimestampType) else text
        case _:
            return str(value)
