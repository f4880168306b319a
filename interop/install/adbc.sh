# The ADBC Flight SQL driver with pandas and Polars, in a virtual environment of its own. Needs Python 3.11+.
python3 -m venv "$home/adbc"
"$home/adbc/bin/pip" install --quiet --disable-pip-version-check adbc-driver-flightsql==1.13.0 pyarrow==27.0.0 pandas==3.1.2 polars==2.2.0
