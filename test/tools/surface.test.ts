import { Client as V1Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as V1Transport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { portableSchema } from "../../src/arguments/input-schema.js";
import { BIN, connect, isolatedEnv } from "../support/client.js";

const server = await connect(["--demo"]);
const { tools } = await server.client.listTools();

describe("the tool surface", () => {
  test("changes only on purpose", async () => {
    await expect(`${JSON.stringify(tools, null, 2)}\n`).toMatchFileSnapshot("__snapshots__/tools-list.json");
  });

  test("fits in 10 KB", () => {
    const listed = tools.map(({ name, description, inputSchema }) => ({ name, description, inputSchema }));
    expect(Buffer.byteLength(JSON.stringify(listed))).toBeLessThanOrEqual(10_000);
  });

  test.each(tools)("$name is read-only, and has a schema that every client accepts", (tool) => {
    expect(tool).toMatchObject({ title: expect.any(String), annotations: { readOnlyHint: true } });
    expect(tool.inputSchema).toMatchObject({ type: "object", properties: expect.any(Object) });
    expect(tool.outputSchema).toBeUndefined();
    expect(JSON.stringify(tool.inputSchema)).not.toMatch(
      /"(\$schema|\$ref|anyOf|oneOf|allOf|const|exclusiveMinimum|propertyNames)"/,
    );
  });

  test("an argument that cannot be published portably fails when its tool is defined", () => {
    expect(() => portableSchema(z.object({ id: z.union([z.string(), z.number()]) }))).toThrow('"id"');
  });

  test("the instructions send an agent to the wiki first", () => {
    expect(server.client.getInstructions()).toContain("Read the wiki before you write SQL");
    expect(server.client.getInstructions()).toContain("Prefer query-metrics");
  });
});

describe("clients", () => {
  const query = { name: "run-sql", arguments: { sql: "SELECT count(DISTINCT tenant) AS n FROM sales.orders" } };

  test("a version 1 client gets answers and errors", async () => {
    const client = new V1Client({ name: "test", version: "1" });
    await client.connect(new V1Transport({ command: process.execPath, args: [BIN, "--demo"], env: isolatedEnv() }));
    try {
      expect((await client.listTools()).tools).toEqual(tools);
      expect(await client.callTool(query)).toMatchObject({ structuredContent: { rows: [[2]] } });
      expect(await client.callTool({ name: "describe" })).toEqual({
        isError: true,
        content: [{ type: "text", text: 'INVALID_ARGUMENT: "table" is required.' }],
      });
    } finally {
      await client.close();
    }
  });

  test.each([
    ["2025", undefined],
    ["2026", { versionNegotiation: { mode: "auto" as const } }],
  ])("a version 2 client is served in the %s protocol", async (year, options) => {
    const { client, call } = await connect(["--demo"], {}, options);
    expect(client.getNegotiatedProtocolVersion()).toContain(year);
    expect((await client.listTools()).tools).toEqual(tools);
    expect((await call(query.name, query.arguments)).data.rows).toEqual([[2]]);
    expect((await call("describe")).error).toMatch(/^INVALID_ARGUMENT/);
  });
});
