"""Runs queries through the Python MCP SDK, and prints what came back as JSON.

Usage: API_KEY=... mcp_client.py URL legacy|auto SQL...
"""

import asyncio
import json
import os
import sys

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


async def main(url: str, mode: str, *queries: str) -> None:
    headers = {"Authorization": f"Bearer {os.environ['API_KEY']}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        tools = [tool.name for tool in (await client.list_tools()).tools]
        results = [await client.call_tool("run-sql", {"sql": sql}) for sql in queries]
        answers = [each.content[0].text if each.is_error else each.structured_content["rows"] for each in results]
        print(json.dumps({"revision": client.protocol_version, "tools": tools, "answers": answers}))


asyncio.run(main(*sys.argv[1:]))
