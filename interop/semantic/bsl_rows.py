"""Has Boring Semantic Layer answer each request:  bsl_rows.py FOLDER

Reads model.yml, tables.sql and requests.json there, and writes the rows of each to answers.json.
"""

import json
import sys
from decimal import Decimal
from pathlib import Path

import ibis
from boring_semantic_layer import from_yaml

folder = Path(sys.argv[1])
database = ibis.duckdb.connect(autoinstall_known_extensions=False, autoload_known_extensions=False)
database.raw_sql((folder / "tables.sql").read_text())
names = database.raw_sql("SELECT table_name FROM duckdb_tables()").fetchall()
tables = {name: database.table(name, database="shop") for (name,) in names}
models = from_yaml(str(folder / "model.yml"), tables=tables)


def answer(model, dimensions, measures, **options):
    rows = models[model].query(dimensions=dimensions, measures=measures, **options).execute()[dimensions + measures]
    return rows.astype(object).where(rows.notna(), None).values.tolist()


answers = [answer(**request) for request in json.loads((folder / "requests.json").read_text())]
text = json.dumps(answers, default=lambda value: float(value) if isinstance(value, Decimal) else str(value))
(folder / "answers.json").write_text(text)
