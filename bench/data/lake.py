"""A warehouse laid out as the folder catalog reads it."""

from pathlib import Path

from pyiceberg.catalog.sql import SqlCatalog


def open_catalog(warehouse: Path, *namespaces: str) -> SqlCatalog:
    warehouse.mkdir(parents=True, exist_ok=True)
    catalog = SqlCatalog("bench", uri=f"sqlite:///{warehouse}/catalog.db", warehouse=warehouse.as_uri())
    for namespace in namespaces:
        catalog.create_namespace(namespace)
    return catalog
