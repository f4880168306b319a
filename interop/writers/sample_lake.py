"""Writes the sample lake to demo/warehouse, and answers about it to test/fixtures/sample-answers.json."""

import json
import random
import shutil
import uuid
from pathlib import Path
from unittest import mock

from pyiceberg.catalog import Catalog
from pyiceberg.catalog.sql import SqlCatalog

from sample.answers import compute_answers
from sample.business import simulate
from sample.history import write_history
from sample.schemas import TABLES

SEED = 2026
PROJECT = Path(__file__).resolve().parents[2]
# Iceberg records absolute paths, so the tables are written somewhere that says nothing about this machine.
STAGING = Path("/tmp/warehouse")


def publish(catalog: Catalog, destination: Path) -> None:
    """Copies the tables as a folder catalog: only the current metadata file of each, and a hint that names it."""
    shutil.rmtree(destination, ignore_errors=True)
    shutil.copytree(STAGING, destination, ignore=shutil.ignore_patterns("*.metadata.json"))
    for name in TABLES:
        current = Path(catalog.load_table(name).metadata_location.removeprefix("file://"))
        version = int(current.name.split("-")[0]) + 1
        folder = destination / current.parent.relative_to(STAGING)
        shutil.copy(current, folder / f"v{version}.metadata.json")
        (folder / "version-hint.text").write_text(str(version))


def main() -> None:
    # File names and snapshot ids come from uuid4; seeding it keeps them the same from run to run.
    ids = random.Random(SEED)
    STAGING.mkdir()  # Fails when the folder exists, so that the clean-up below removes only what this run wrote.
    try:
        with mock.patch("uuid.uuid4", lambda: uuid.UUID(int=ids.getrandbits(128), version=4)):
            catalog = SqlCatalog("lake", uri="sqlite:///:memory:", warehouse=STAGING.as_uri())
            write_history(catalog, simulate(SEED))
        answers = ",\n".join(json.dumps(answer) for answer in compute_answers(catalog))
        publish(catalog, PROJECT / "demo/warehouse")
        (PROJECT / "test/fixtures/sample-answers.json").write_text(f"[\n{answers}\n]\n")
    finally:
        shutil.rmtree(STAGING)


if __name__ == "__main__":
    main()
