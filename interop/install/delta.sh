# delta-rs, in a virtual environment of its own. Needs Python 3.11+.
python3 -m venv "$home/delta"
"$home/delta/bin/pip" install --quiet --disable-pip-version-check deltalake==1.7.0 pyarrow==27.0.0 duckdb==2.0.1
