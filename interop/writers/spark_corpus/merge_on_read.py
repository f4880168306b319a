"""Deletion vectors and position deletes, from Spark's DELETE, UPDATE and MERGE."""

from pathlib import Path

import pyarrow.parquet as pq
from pyroaring import BitMap

from spark_corpus.corpus import Corpus, Table

MERGE_ON_READ = {f"write.{command}.mode": "merge-on-read" for command in ("delete", "update", "merge")}
COMPACT = "CALL system.rewrite_data_files(table => '$t', options => map('rewrite-all', 'true'))"
LINEAGE = "_row_id, _last_updated_sequence_number"
# A Roaring bitmap keeps each 65,536 positions in one container, whose kind follows from what is in it.
CONTAINER = 65_536


def write_deletion_vectors(corpus: Corpus, rows: int) -> None:
    table = corpus.create(
        "deletion_vectors",
        f"{rows:,} rows in several row groups; MERGE leaves a vector of array, bitmap and run containers; "
        "a second vector replaces it; compaction; one more delete",
        "id bigint, n int",
        version=3,
        properties=MERGE_ON_READ
        | {
            # Delta encoding stores consecutive ids in almost no space.
            "write.parquet.page-version": "v2",
            "write.parquet.dict-encoding-enabled.column.id": "false",
            # A row group is always over this size when it is checked, so each has 30,000 rows.
            "write.parquet.row-group-size-bytes": "1",
            "write.parquet.row-group-check-min-record-count": "30000",
            "write.parquet.row-group-check-max-record-count": "30000",
        },
    )
    table.run(f"INSERT INTO $t SELECT id, id DIV 1000 FROM range(0, {rows}, 1, 1)")
    points = {"inserted": table.snapshot()}
    table.run(f"""
        MERGE INTO $t AS t
        USING (
            SELECT id FROM range({rows + 50})
            WHERE id >= {rows} OR CASE id DIV {CONTAINER} % 3
                WHEN 0 THEN id % 4 = 0
                WHEN 1 THEN id % 997 = 0
                ELSE id % {CONTAINER} < 3000 OR id % {CONTAINER} > 60000
            END
        ) AS s ON t.id = s.id
        WHEN MATCHED AND s.id % 500 = 0 THEN UPDATE SET n = -t.n
        WHEN MATCHED THEN DELETE
        WHEN NOT MATCHED THEN INSERT (id, n) VALUES (s.id, NULL)""")
    points["merged"] = table.snapshot()
    require_every_container(table)
    table.run(f"DELETE FROM $t WHERE id IN (1, 500, {CONTAINER - 1}, {CONTAINER}, {rows - 1}, {rows})")
    points["deleted again"] = table.snapshot()
    table.run(COMPACT)
    points["compacted"] = table.snapshot()
    table.run("DELETE FROM $t WHERE id BETWEEN 1000 AND 1010")

    sums = ", ".join(
        f"CAST(sum({column}) AS BIGINT) AS sum_{column.strip('_')}" for column in ["id", "n", *LINEAGE.split(", ")]
    )
    edges = f"id % {CONTAINER} < 6 OR id % {CONTAINER} > {CONTAINER - 6} OR id % 50000 = 500 OR id > {rows - 4}"
    for name, at in (points | {"current": None}).items():
        table.case(f"{name}: count", "SELECT count(*) AS n FROM $t", at)
        table.case(f"{name}: sums", f"SELECT id % 7 AS k, count(*) AS c, {sums} FROM $t GROUP BY 1 ORDER BY 1", at)
        table.case(f"{name}: edges", f"SELECT id, n, {LINEAGE} FROM $t WHERE {edges} ORDER BY id", at)
        # Statistics rule out the earlier row groups, and positions must still count from the start of the file.
        late = 2 * CONTAINER + 2995
        table.case(
            f"{name}: late row group", f"SELECT * FROM $t WHERE id BETWEEN {late} AND {late + 9} ORDER BY id", at
        )


def require_every_container(table: Table) -> None:
    """Fails when a new Spark or Iceberg no longer writes what this table is here to cover."""
    [vector] = table.spark.sql(f"SELECT * FROM {table.name}.delete_files").collect()
    blob = Path(vector.file_path.removeprefix("file:")).read_bytes()[vector.content_offset :]
    # The 32-bit bitmap follows a length, a magic number, a count of bitmaps and a key; a checksum follows it.
    statistics = BitMap.deserialize(blob[20 : vector.content_size_in_bytes - 4]).get_statistics()
    assert all(statistics[f"n_{kind}_containers"] for kind in ("array", "bitset", "run")), statistics
    row_groups = pq.read_metadata(vector.referenced_data_file.removeprefix("file:")).num_row_groups
    assert row_groups > 2, row_groups


def write_partitioned(corpus: Corpus) -> None:
    for name, version, about in [
        ("mor_v2", 2, "position deletes from DELETE, UPDATE and MERGE; rewritten deletes; compaction; one more delete"),
        ("mor_v3", 3, "the same with vectors, several in one Puffin file; row lineage through updates and compaction"),
    ]:
        table = corpus.create(
            name,
            about,
            "id int, part string, v string",
            version=version,
            partitioned_by="part",
            properties=MERGE_ON_READ,
        )
        steps = {
            "inserted": "INSERT INTO $t SELECT id, concat('p', id % 2), concat('v', id) FROM range(0, 20, 1, 1)",
            "deleted": "DELETE FROM $t WHERE id % 5 = 0",
            "moved": "UPDATE $t SET part = 'p0', v = 'moved' WHERE id IN (3, 4)",
            "merged": """MERGE INTO $t AS t USING (SELECT explode(array(3, 7, 8, 30)) AS id) AS s ON t.id = s.id
                WHEN MATCHED AND s.id = 8 THEN DELETE
                WHEN MATCHED THEN UPDATE SET v = 'merged'
                WHEN NOT MATCHED THEN INSERT (id, part, v) VALUES (s.id, 'p1', 'new')""",
            "deletes rewritten": "CALL system.rewrite_position_delete_files("
            "table => '$t', options => map('rewrite-all', 'true'))",
            "compacted": COMPACT,
            "deleted again": "DELETE FROM $t WHERE id IN (1, 7)",
        }
        columns = f"*, {LINEAGE}" if version == 3 else "*"
        for step, statement in steps.items():
            table.run(statement)
            table.case(step, f"SELECT {columns} FROM $t ORDER BY id", table.snapshot())
        table.case("full", "SELECT * FROM $t ORDER BY id")
        table.filter_cases("part = 'p1'", "v = 'merged'")


def write_upgraded(corpus: Corpus) -> None:
    table = corpus.create(
        "v2_to_v3",
        "position deletes, an upgrade to v3, then a vector for one of two files; row ids begin after the upgrade",
        "id int, part int",
        partitioned_by="part",
        properties=MERGE_ON_READ | {"write.delete.granularity": "partition"},
    )
    table.run(
        "INSERT INTO $t VALUES (1, 0), (2, 0), (3, 0)",
        "INSERT INTO $t VALUES (4, 0), (5, 0), (6, 0)",
        "DELETE FROM $t WHERE id IN (1, 5)",
    )
    before = table.snapshot()
    table.run("ALTER TABLE $t SET TBLPROPERTIES ('format-version' = '3')", "DELETE FROM $t WHERE id = 3")
    table.case("before the upgrade", "SELECT * FROM $t ORDER BY id", before)
    table.case("count", "SELECT count(*) AS n FROM $t")
    table.case("lineage", f"SELECT *, {LINEAGE} FROM $t ORDER BY id")
