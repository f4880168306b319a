"""What format v3 adds to a schema: variants, default values and nanosecond timestamps."""

from decimal import Decimal
from typing import Any

import pyarrow.parquet as pq

from spark_corpus.corpus import Answer, Corpus, Table
from spark_corpus.java_api import commit, data_file, iceberg, read_records

# Keys are sorted, since engines differ on the order in which they print an object.
OBJECTS = [
    '{"kind":"click","n":1,"tags":["a","b"]}',
    '{"kind":"view","n":9007199254740993,"page":{"depth":2,"title":"日本語"}}',
    '{"kind":"click","n":"many"}',
    '{"kind":null}',
    "{}",
]
OTHERS = [
    '[1,"two",[3],null]',
    f'"{"long " * 20}"',
    "-12.5",
    "true",
]


def write_variants(corpus: Corpus) -> None:
    # Iceberg shreds a column only when its values are all of one kind.
    for name, about, documents, shredded in [
        ("variant", "objects, arrays, scalars and NULL in a variant column", OBJECTS + OTHERS, False),
        ("variant_shredded", "variant objects, some of their members shredded into typed columns", OBJECTS, True),
    ]:
        table = corpus.create(
            name,
            about,
            "id int, v variant",
            version=3,
            properties={"write.parquet.shred-variants": str(shredded).lower()},
        )
        values = ", ".join(f"({number}, parse_json('{text}'))" for number, text in enumerate(documents, 1))
        table.run(f"INSERT INTO $t VALUES {values}, (99, NULL)")
        [file] = table.folder.glob("data/*.parquet")
        assert any("typed_value" in column.path for column in pq.read_metadata(file).schema) == shredded
        table.case(
            "as JSON",
            "SELECT id, CAST(v AS JSON)::VARCHAR AS v FROM $t WHERE id < 99 ORDER BY id",
            answer=table.ask_spark("SELECT id, to_json(v) AS v FROM $t WHERE id < 99 ORDER BY id"),
        )
        table.case(
            "one member",
            "SELECT id, v.kind::VARCHAR AS kind FROM $t WHERE id < 4 ORDER BY id",
            answer=table.ask_spark(
                "SELECT id, variant_get(v, '$.kind', 'string') AS kind FROM $t WHERE id < 4 ORDER BY id"
            ),
        )
        table.filter_cases("v IS NULL", "id > 7")


def java_type(table: Table, name: str) -> Any:
    return iceberg(table).types.Types.fromPrimitiveString(name)


def write_defaults(corpus: Corpus) -> None:
    table = corpus.create(
        "defaults",
        "initial defaults of many types, also in a struct; a changed write default; stored nulls stay null",
        "id int, st struct<a: int>",
        version=3,
    )
    table.run("INSERT INTO $t VALUES (1, named_struct('a', 1)), (2, NULL)")
    before = table.snapshot()
    defaults = {
        "b": ("boolean", True),
        "i": ("int", -7),
        "l": ("long", 9007199254740993),
        "f": ("float", 1.5),
        "d": ("double", 0.1),
        "price": ("decimal(9,2)", Decimal("-12.30")),
        "s": ("string", "it's é"),
        "dt": ("date", "1969-12-31"),
        "ts": ("timestamp", "2026-03-01T12:00:00.000001"),
        "tz": ("timestamptz", "2026-03-01T12:00:00+02:00"),
        "bin": ("binary", b"\x00\xffa"),
    }
    literal = iceberg(table).expressions.Expressions.lit
    update = table.java().updateSchema()
    for name, (kind, value) in defaults.items():
        update.addColumn(name, java_type(table, kind), literal(value))
    update.addColumn("st", "label", java_type(table, "string"), None, literal("inner")).commit()
    table.java().updateSchema().updateColumnDefault("i", literal(100)).commit()
    table.run(f"INSERT INTO $t VALUES (3, (3, NULL), {', '.join('NULL' for _ in defaults)})")

    table.case("full", "SELECT * FROM $t ORDER BY id")
    table.case("before", "SELECT * FROM $t ORDER BY id", before)
    table.filter_cases("i = -7", "i = 100", "i IS NULL", "s IS NOT NULL", "l > 9007199254740992", "st.label = 'inner'")


def write_nanoseconds(corpus: Corpus) -> None:
    table = corpus.create(
        "nanoseconds",
        "timestamp_ns and timestamptz_ns around 1970 and a nanosecond apart, one row a file",
        "id int",
        version=3,
    )
    update = table.java().updateSchema()
    update.addColumn("ts", java_type(table, "timestamp_ns")).addColumn(
        "tz", java_type(table, "timestamptz_ns")
    ).commit()
    time = corpus.spark._jvm.java.time
    texts = ["1969-12-31T23:59:59.999999999", "2026-03-01T12:00:00.000000001", "2026-03-01T12:00:00.000000002"]
    rows = [
        (n, time.LocalDateTime.parse(text), time.OffsetDateTime.parse(f"{text}Z")) for n, text in enumerate(texts, 1)
    ]
    commit(table, data=tuple(data_file(table, [row]) for row in [*rows, (4, None, None)]))

    def text(value: Any) -> str | None:
        return value and value.toString().replace("T", " ").replace("Z", "+00")

    note = "Spark has no nanosecond type; rows are what Iceberg's Java reader gave"
    read = sorted([str(row.get(0)), text(row.get(1)), text(row.get(2))] for row in read_records(table))
    full = Answer(["id", "ts", "tz"], ["INTEGER", "TIMESTAMP_NS", "TIMESTAMPTZ_NS"], read)
    table.case("full", "SELECT * FROM $t ORDER BY id", answer=full, note=note)
    point = "2026-03-01 12:00:00.000000001"
    for condition, holds in {
        f"ts > TIMESTAMP_NS '{point}'": lambda ts: ts > point,
        f"ts = '{point}'": lambda ts: ts == point,
        "ts > TIMESTAMP '2026-03-01 12:00:00'": lambda ts: ts > "2026-03-01 12:00:00",
        f"tz <= '{point}+00'": lambda ts: ts <= point,
        "ts < '1970-01-01'": lambda ts: ts < "1970",
    }.items():
        ids = Answer(["id"], ["INTEGER"], [[number] for number, ts, _ in read if ts and holds(ts)])
        table.case(f"where {condition}", f"SELECT id FROM $t WHERE {condition} ORDER BY id", answer=ids, note=note)
