# openpyxl, to read exported workbooks, in a virtual environment of its own. Needs Python 3.11+.
python3 -m venv "$home/openpyxl"
"$home/openpyxl/bin/pip" install --quiet --disable-pip-version-check openpyxl==3.1.5
