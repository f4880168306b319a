"""Starts the server on stdio, prints a query's rows, and saves their chart as orders.png.

pip install mcp
python client.py lakehouse-mcp serve --demo
"""

import asyncio
import base64
import os
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters, stdio_client

SQL = "SELECT status, count(*) AS orders FROM sales.orders GROUP BY ALL ORDER BY orders DESC"


async def main(command: str, *args: str) -> None:
    # The SDK passes on only a few variables by default, and a config may read others.
    server = StdioServerParameters(command=command, args=list(args), env=dict(os.environ))
    async with Client(stdio_client(server)) as client:
        result = await client.call_tool("chart", {"sql": SQL, "type": "bar", "x": "status", "y": "orders"})

    if result.is_error:
        sys.exit(result.content[0].text)
    for status, orders in result.structured_content["rows"]:
        print(status, orders)
    for notice in result.structured_content["notices"]:
        print(notice, file=sys.stderr)
    image = next(block for block in result.content if block.type == "image")
    Path("orders.png").write_bytes(base64.b64decode(image.data))


asyncio.run(main(*sys.argv[1:]))
