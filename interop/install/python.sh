# A virtual environment with PyIceberg, and DuckDB for answers that do not come from the product. Needs Python 3.11+.
python3 -m venv "$home/venv"
"$home/venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$recipes/python.txt"
