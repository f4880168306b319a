"""Has MetricFlow write DuckDB's SQL for each request:  metricflow_sql.py FOLDER

Reads model.yaml and requests.json there. Writes semantic_manifest.json, and answers.json with `sql` or `error` for each.
"""

import json
import sys
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

from metricflow.engine.metricflow_engine import MetricFlowEngine, MetricFlowQueryRequest
from metricflow.protocols.sql_client import SqlEngine
from metricflow.sql.render.duckdb_renderer import DuckDbSqlPlanRenderer
from metricflow_semantic_interfaces.parsing.dir_to_model import parse_yaml_file_paths_to_semantic_manifest
from metricflow_semantics.errors.error_classes import InvalidQueryException
from metricflow_semantics.model.semantic_manifest_lookup import SemanticManifestLookup

folder = Path(sys.argv[1])
manifest = parse_yaml_file_paths_to_semantic_manifest([str(folder / "model.yaml")]).semantic_manifest
(folder / "semantic_manifest.json").write_text(manifest.json())
client = SimpleNamespace(sql_engine_type=SqlEngine.DUCKDB, sql_plan_renderer=DuckDbSqlPlanRenderer())
engine = MetricFlowEngine(SemanticManifestLookup(manifest), client)


def answer(request):
    start, end = (datetime.fromisoformat(request[key]) if key in request else None for key in ("from", "to"))
    query = MetricFlowQueryRequest.create(
        metric_names=request["metrics"],
        group_by_names=request["by"],
        where_constraints=request["where"],
        time_constraint_start=start,
        time_constraint_end=end,
    )
    try:
        return {"sql": engine.explain(query).sql_statement.sql}
    # It fails an assertion on some ranges by a custom grain.
    except (InvalidQueryException, AssertionError) as error:
        return {"error": str(error)}


requests = json.loads((folder / "requests.json").read_text())
(folder / "answers.json").write_text(json.dumps([answer(request) for request in requests]))
