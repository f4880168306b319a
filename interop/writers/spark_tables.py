"""Writes a corpus of Iceberg tables with Spark, and records Spark's own answers about them."""

import argparse
import tempfile
from pathlib import Path

from spark_corpus import equality_deletes, evolution, file_formats, merge_on_read, v3_types
from spark_corpus.corpus import Corpus
from spark_corpus.session import start_spark

# The small size is just enough for a deletion vector with three containers.
ROWS = {"small": 140_000, "large": 1_000_000}


def write_tables(corpus: Corpus, rows: int) -> None:
    merge_on_read.write_deletion_vectors(corpus, rows)
    merge_on_read.write_partitioned(corpus)
    merge_on_read.write_upgraded(corpus)
    equality_deletes.write_upserts(corpus)
    equality_deletes.write_dropped_key(corpus)
    equality_deletes.write_scopes(corpus)
    evolution.write_branch_then_rename(corpus)
    evolution.write_nested(corpus)
    evolution.write_added_files(corpus)
    v3_types.write_variants(corpus)
    v3_types.write_defaults(corpus)
    v3_types.write_nanoseconds(corpus)
    file_formats.write_codecs(corpus)
    file_formats.write_other_formats(corpus)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the folder for warehouse.tar.gz, cases.json and tables.json")
    parser.add_argument("--size", choices=ROWS, default="small", help="of the table with deletion vectors")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory(prefix="spark-") as scratch, start_spark(Path(scratch)) as spark:
        corpus = Corpus(spark, Path(scratch) / "warehouse")
        write_tables(corpus, ROWS[arguments.size])
        corpus.save(arguments.output)


if __name__ == "__main__":
    main()
