"""What Spark SQL cannot write or read, through Iceberg's Java library."""

import uuid
from typing import Any

from spark_corpus.corpus import Table

Values = tuple[Any, ...]


def iceberg(table: Table) -> Any:
    """The package org.apache.iceberg."""
    return table.spark._jvm.org.apache.iceberg


def record(table: Table, schema: Any, values: Values) -> Any:
    row = iceberg(table).data.GenericRecord.create(schema)
    for position, value in enumerate(values):
        row.set(position, value)
    return row


def write_file(table: Table, open_writer: Any, schema: Any, rows: list[Values], partition: Values) -> Any:
    """Without `partition`, the file belongs to the table's unpartitioned spec."""
    java = table.java()
    spec = java.spec() if partition else next(spec for spec in java.specs().values() if spec.isUnpartitioned())
    output = java.io().newOutputFile(f"{java.location()}/data/{uuid.uuid4()}.parquet")
    key = record(table, spec.partitionType(), partition) if partition else None
    writer = open_writer(iceberg(table).encryption.EncryptedFiles.plainAsEncryptedOutput(output), spec, key)
    for row in rows:
        writer.write(record(table, schema, row))
    writer.close()
    return writer


def writer_factory(table: Table) -> Any:
    return iceberg(table).data.GenericFileWriterFactory.Builder(table.java())


def data_file(table: Table, rows: list[Values], partition: Values = ()) -> Any:
    factory = writer_factory(table).build()
    return write_file(table, factory.newDataWriter, table.java().schema(), rows, partition).toDataFile()


def equality_delete_file(table: Table, keys: list[str], rows: list[Values], partition: Values = ()) -> Any:
    """`keys` and each row's values are in the order of the table's columns."""
    schema = table.java().schema().select(keys)
    field_ids = table.spark.sparkContext._gateway.new_array(table.spark._jvm.int, len(keys))
    for position, key in enumerate(keys):
        field_ids[position] = schema.findField(key).fieldId()
    factory = writer_factory(table).equalityFieldIds(field_ids).equalityDeleteRowSchema(schema).build()
    return write_file(table, factory.newEqualityDeleteWriter, schema, rows, partition).toDeleteFile()


def commit(table: Table, *, data: Values = (), deletes: Values = ()) -> None:
    """One snapshot, so the data and the deletes share a sequence number."""
    delta = table.java().newRowDelta()
    for file in data:
        delta.addRows(file)
    for file in deletes:
        delta.addDeletes(file)
    delta.commit()


def read_records(table: Table) -> list[Any]:
    records = iceberg(table).data.IcebergGenerics.read(table.java()).build()
    try:
        return list(table.spark._jvm.org.apache.commons.collections4.IterableUtils.toList(records))
    finally:
        records.close()
