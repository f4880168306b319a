# The protocol's official conformance scenarios, which need Node.js 22 or later.
need node
PATH=$home/node/bin:$PATH npm install --silent --no-audit --no-fund --ignore-scripts \
  --prefix "$home/mcp-conformance" @modelcontextprotocol/conformance@0.1.16
