# The Python MCP SDK, in a virtual environment of its own. Needs Python 3.11+.
python3 -m venv "$home/mcp-python"
"$home/mcp-python/bin/pip" install --quiet --disable-pip-version-check mcp==2.4.1 httpx2==2.18.2
