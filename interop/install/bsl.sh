# Boring Semantic Layer, with Ibis on DuckDB, in a virtual environment of its own. Needs Python 3.11+.
python3 -m venv "$home/bsl"
"$home/bsl/bin/pip" install --quiet --disable-pip-version-check --no-compile boring-semantic-layer==0.3.18 \
  'ibis-framework[duckdb]==11.0.0' duckdb==2.0.1 sqlglot==30.41.0 pandas==2.3.3 pyarrow==27.0.0
