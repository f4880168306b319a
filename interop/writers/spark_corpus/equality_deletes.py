"""Equality deletes as Flink would commit them. Spark cannot write them, but it reads them."""

from spark_corpus.corpus import Corpus
from spark_corpus.java_api import commit, data_file, equality_delete_file

ALL = "SELECT * FROM $t ORDER BY id NULLS LAST, v"


def write_upserts(corpus: Corpus) -> None:
    table = corpus.create(
        "equality_upserts",
        "equality deletes committed together with their data; several files and key sets; null keys; a renamed key",
        "id int, k string, v string",
    )
    table.run(
        "INSERT INTO $t VALUES (1, 'a', 'old'), (2, 'b', 'old'), (3, NULL, 'old'), (4, NULL, 'old'), "
        "(5, 'e', 'old'), (NULL, 'f', 'old'), (7, 'g', 'old'), (8, '', 'old'), (9, 'i', 'old')"
    )
    commit(
        table,
        data=(data_file(table, [(1, "a", "new"), (2, "b", "new")]),),
        deletes=(equality_delete_file(table, ["id"], [(1,), (2,)]),),
    )
    table.case("a delete spares the data of its own commit", ALL, table.snapshot())
    commit(
        table,
        deletes=(
            equality_delete_file(table, ["id"], [(2,), (None,)]),
            equality_delete_file(table, ["id"], [(7,), (99,)]),
            equality_delete_file(table, ["id", "k"], [(3, None), (5, None), (8, None), (9, "x")]),
        ),
    )
    table.case("several files with null keys", ALL, table.snapshot())
    table.run("INSERT INTO $t VALUES (2, 'b', 'back'), (NULL, 'f', 'back'), (3, NULL, 'back')")
    table.run("ALTER TABLE $t RENAME COLUMN k TO label")
    table.case("full", ALL)
    table.case("keys not selected", "SELECT v, count(*) AS n FROM $t GROUP BY v ORDER BY v")
    table.case("count", "SELECT count(*) AS n FROM $t")
    table.filter_cases("label IS NULL", "v = 'old'", "id <= 2")


def write_dropped_key(corpus: Corpus) -> None:
    table = corpus.create(
        "equality_dropped_key",
        "an equality delete whose key column is then dropped, and its name given to a new column",
        "id int, code string, v string",
    )
    table.run("INSERT INTO $t VALUES (1, 'x', 'a'), (2, 'y', 'b'), (3, NULL, 'c'), (4, 'x', 'd'), (5, 'z', 'e')")
    commit(table, deletes=(equality_delete_file(table, ["code"], [("x",), (None,)]),))
    table.case("before the drop", ALL, table.snapshot())
    table.run("ALTER TABLE $t DROP COLUMN code", "INSERT INTO $t VALUES (6, 'f')")
    table.case("after the drop", ALL, table.snapshot())
    answer = table.ask_spark("SELECT *, CAST(NULL AS STRING) AS code FROM $t ORDER BY id")
    table.run("ALTER TABLE $t ADD COLUMN code string")
    note = "Spark fails on the two fields named code; rows are its read before the second was added, and a null"
    table.case("full", ALL, answer=answer, note=note)
    table.case("count", "SELECT count(*) AS n FROM $t")


def write_scopes(corpus: Corpus) -> None:
    table = corpus.create(
        "equality_scopes",
        "equality deletes for one partition, for the null partition, and for the whole table",
        "id int, part string, v string",
    )
    table.run(
        "INSERT INTO $t VALUES (1, 'a', 'unpartitioned'), (3, 'a', 'unpartitioned')",
        "ALTER TABLE $t ADD PARTITION FIELD part",
        "INSERT INTO $t SELECT id, part, coalesce(part, 'none') "
        "FROM range(1, 5), VALUES ('a'), ('b'), (NULL) AS p(part)",
    )
    commit(
        table,
        deletes=(
            equality_delete_file(table, ["id"], [(1,)], partition=("a",)),
            equality_delete_file(table, ["id"], [(2,)], partition=(None,)),
        ),
    )
    table.case("partition deletes", ALL, table.snapshot())
    commit(table, deletes=(equality_delete_file(table, ["id"], [(3,)]),))
    table.case("full", ALL)
    table.filter_cases("part = 'a'", "part = 'b'", "part IS NULL", "id = 3")
