// Opens a lakehouse in this process, and asks it a question as one caller.
//   node embedded.ts path/to/lakehouse.yaml PRINCIPAL      (before Node 22.18, compile it first)
import { Client, InMemoryTransport } from "@modelcontextprotocol/client";
import { openLakehouse } from "lakehouse-mcp";

const [config = "lakehouse.yaml", principal] = process.argv.slice(2);
const lakehouse = openLakehouse(config);
const client = new Client({ name: "example", version: "1" });

try {
  const [clientSide, serverSide] = InMemoryTransport.createLinkedPair();
  await lakehouse.createServer({ principal }).connect(serverSide);
  await client.connect(clientSide);

  const sql = "SELECT tenant, count(*) AS orders FROM sales.orders GROUP BY ALL ORDER BY ALL";
  const result = await client.callTool({ name: "run-sql", arguments: { sql } });
  if (result.isError) throw new Error(JSON.stringify(result.content));
  console.log(JSON.stringify(result.structuredContent));
} finally {
  await client.close();
  await lakehouse.close();
}
