# PostgreSQL, and the driver through which PyIceberg writes a catalog there. Needs micromamba.
need python
rm -rf "$home/postgres"
micromamba create --quiet --yes --prefix "$home/postgres" --channel conda-forge postgresql=18.6
"$home/venv/bin/pip" install --quiet --disable-pip-version-check psycopg2-binary==2.9.11
