"""Tables whose files were written under another schema than the one they are read with."""

from spark_corpus.corpus import Corpus

ALL = "SELECT * FROM $t ORDER BY id"


def write_branch_then_rename(corpus: Corpus) -> None:
    table = corpus.create(
        "branch_rename",
        "a tag and a branch, then a rename and a new column on main: the branch has the new schema, the tag the old",
        "id int, amount int",
    )
    table.run(
        "INSERT INTO $t VALUES (1, 10), (2, 20)",
        "ALTER TABLE $t CREATE TAG before",
        "ALTER TABLE $t CREATE BRANCH audit",
        "INSERT INTO $t.branch_audit VALUES (3, 30)",
        "ALTER TABLE $t RENAME COLUMN amount TO total",
        "ALTER TABLE $t ADD COLUMN amount string",
        "INSERT INTO $t VALUES (4, 40, 'new')",
    )
    table.case("full", ALL)
    table.case("tag", ALL, {"ref": "before"})
    table.case("branch", ALL, {"ref": "audit"})
    table.case("the branch's snapshot by id", ALL, {"snapshot": str(table.java().snapshot("audit").snapshotId())})
    table.filter_cases("amount > 10", at={"ref": "before"})
    table.filter_cases("total > 10", at={"ref": "audit"})


def write_nested(corpus: Corpus) -> None:
    table = corpus.create(
        "nested_evolution",
        "structs inside lists and maps: fields swapped, widened, moved, added, dropped and added again",
        "id int, li array<struct<a: int, b: string, c: string>>, mp map<string, struct<x: float, y: int>>, "
        "deep map<int, array<struct<p: decimal(5, 2), q: struct<r: int>>>>",
    )
    table.run("""INSERT INTO $t VALUES
        (1, array((1, 'b1', 'c1'), (2, 'b2', NULL)), map('j', (1.5, 1), 'k', (2.5, 2)),
            map(1, array((1.25, named_struct('r', 7))))),
        (2, NULL, NULL, NULL),
        (3, array(), map(), map(1, array(), 2, NULL)),
        (4, array(NULL, (NULL, NULL, NULL)), map('j', NULL), map(1, array(NULL, (NULL, NULL))))""")
    before = table.snapshot()
    changes = [
        "RENAME COLUMN li.element.b TO swap",
        "RENAME COLUMN li.element.c TO b",
        "RENAME COLUMN li.element.swap TO c",
        "ALTER COLUMN li.element.a TYPE bigint",
        "ADD COLUMN li.element.d date FIRST",
        "ALTER COLUMN mp.value.x TYPE double",
        "DROP COLUMN mp.value.y",
        "ADD COLUMN mp.value.y string",
        "ALTER COLUMN deep.value.element.p TYPE decimal(20, 2)",
        "RENAME COLUMN deep.value.element.q.r TO s",
        "ADD COLUMN deep.value.element.q.r boolean",
    ]
    table.run(*(f"ALTER TABLE $t {change}" for change in changes))
    table.run("""INSERT INTO $t VALUES
        (5, array((DATE '2026-01-31', 9007199254740993, 'c5', 'b5')), map('j', (0.1D, 'y5')),
            map(5, array((123456789012345678.25, (8, true)))))""")
    table.case("full", ALL)
    table.case("before", ALL, before)
    table.case("one map value", "SELECT id, mp['j'].x AS x, mp['j'].y AS y FROM $t ORDER BY id")


def write_added_files(corpus: Corpus) -> None:
    table = corpus.create(
        "added_files",
        "add_files of a Hive layout: no field ids, and partition columns only in the manifests; then renames",
        "id int, info struct<a: int, b: string>, region string, day date",
        partitioned_by="region, day",
    )
    hive = table.folder / "hive"
    corpus.spark.sql("""
        SELECT named_struct('a', id * 10, 'b', region) AS info, * FROM VALUES
            (1, 'eu', DATE '2026-01-01'), (2, 'eu', DATE '2026-01-01'), (3, 'us', DATE '1969-12-31'),
            (4, 'a/b c', DATE '2026-01-02'), (5, NULL, DATE '2026-01-02') AS rows(id, region, day)
    """).write.partitionBy("region", "day").parquet(hive.as_uri())
    table.run(f"CALL system.add_files(table => '$t', source_table => '`parquet`.`{hive.as_uri()}`')")
    before = table.snapshot()
    table.run(
        "ALTER TABLE $t RENAME COLUMN info.a TO n",
        "ALTER TABLE $t RENAME COLUMN region TO area",
        "INSERT INTO $t VALUES (6, (60, 'native'), 'eu', DATE '2026-01-03')",
    )
    table.case("full", ALL)
    table.case("before", ALL, before)
    table.case("only partition columns", "SELECT day, count(area) AS n FROM $t GROUP BY day ORDER BY day")
    table.filter_cases("area = 'eu'", "area IS NULL", "day < DATE '2026-01-02'", "info.n > 20")
