"""Manifest codecs, and the data formats that the product refuses."""

from spark_corpus.corpus import Corpus

AVRO_CODECS = {"uncompressed": "null", "gzip": "deflate", "snappy": "snappy", "zstd": "zstandard"}


def write_codecs(corpus: Corpus) -> None:
    for codec, avro_name in AVRO_CODECS.items():
        table = corpus.create(
            f"codec_{codec}",
            f"manifests and Parquet files written with codec {codec}",
            "id int, s string",
            properties={"write.manifest.compression-codec": codec, "write.parquet.compression-codec": codec},
        )
        table.run("INSERT INTO $t VALUES (1, 'a'), (2, NULL)")
        # An unknown table property is ignored in silence. In Avro's header a length byte lies between key and value.
        [manifest] = table.folder.glob("metadata/*-m0.avro")
        assert manifest.read_bytes().split(b"avro.codec")[1][1:].startswith(avro_name.encode()), codec
        table.case("full", "SELECT * FROM $t ORDER BY id")


def write_other_formats(corpus: Corpus) -> None:
    for name in ("ORC", "Avro"):
        table = corpus.create(
            f"{name.lower()}_format",
            f"{name} data files",
            "id int, s string",
            properties={"write.format.default": name.lower()},
        )
        table.run("INSERT INTO $t VALUES (1, 'a'), (2, 'b')")
        table.case("full", "SELECT * FROM $t ORDER BY id", may_refuse=f"{name} data files")
