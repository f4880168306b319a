# The MCP Inspector, the OpenAI Agents SDK and the AI SDK, which need Node.js 22 or later.
need node
PATH=$home/node/bin:$PATH npm install --silent --no-audit --no-fund --ignore-scripts --prefix "$home/mcp-clients" \
  @modelcontextprotocol/inspector@2.19.0 @openai/agents-core@0.20.0 @ai-sdk/mcp@2.0.108 zod@4.6.7
