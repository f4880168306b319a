// The least that a server on this SDK can be: the floor for start-up time.
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

serveStdio(() => {
  const server = new McpServer({ name: "empty", version: "1" });
  server.registerTool("nothing", { description: "Does nothing" }, () => ({ content: [] }));
  return server;
});
