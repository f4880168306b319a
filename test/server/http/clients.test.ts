import { execFileSync } from "node:child_process";
import { Client as V1Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as V1Transport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { BIN, connect } from "../../support/client.js";
import { asBearer, type HttpServer, keyHash, startHttpServer } from "../../support/http-server.js";
import { auditRecords, sampleConfig } from "../../support/sample-lake.js";
import { TENANTS, tenantConfig } from "./tenants.js";

const config = tenantConfig();
let server: HttpServer;

beforeAll(async () => {
  server = await startHttpServer(config);
});

test("a version 1 client is served", async () => {
  const client = new V1Client({ name: "test", version: "1" });
  await client.connect(new V1Transport(new URL(server.url), { requestInit: { headers: asBearer("key-of-ana") } }));
  const result = await client.callTool({ name: "run-sql", arguments: { sql: TENANTS } });
  await client.close();
  expect(result.structuredContent).toMatchObject({ rows: [["acme"]] });
});

test.each([
  ["2025", undefined],
  ["2026", { versionNegotiation: { mode: "auto" } } as const],
])("a version 2 client is served in the %s revision", async (year, options) => {
  const { client, call } = await server.connect("key-of-gus", options);
  expect(client.getNegotiatedProtocolVersion()).toMatch(new RegExp(`^${year}-`));
  expect((await client.listTools()).tools.map(({ name }) => name)).toContain("run-sql");
  expect((await call("run-sql", { sql: TENANTS })).data.rows).toEqual([["globex"]]);
  expect((await call("run-sql", { sql: "FROM supply.products" })).error).toMatch(/^NOT_FOUND/);
});

test("two tenants who ask the same thing at the same time each get their own rows", async () => {
  const [ana, gus] = await Promise.all([server.connect("key-of-ana"), server.connect("key-of-gus")]);
  const rounds = Array.from({ length: 10 }, () =>
    Promise.all([ana, gus].map(async ({ call }) => (await call("run-sql", { sql: TENANTS })).data.rows)),
  );
  expect(await Promise.all(rounds)).toEqual(Array(10).fill([[["acme"]], [["globex"]]]));
});

test.each([
  ["HTTP", () => server.connect("key-of-ana")],
  ["stdio", () => connect(["--config", config, "--as", "ana"])],
])("a call to an unknown tool is a protocol error, and is audited, over %s", async (transport, open) => {
  const { call } = await open();
  await expect(call("run_sql", { transport })).rejects.toMatchObject({
    code: -32602,
    message: expect.stringContaining('Did you mean "run-sql"?'),
  });
  expect(auditRecords(config).at(-1)).toMatchObject({
    principal: "ana",
    tool: "run_sql",
    arguments: { transport },
    outcome: "NOT_FOUND",
  });
});

test("the key and the config lines that key create prints work together", async () => {
  const printed = execFileSync(process.execPath, [BIN, "key", "create", "job: nightly"], { encoding: "utf8" });
  const [key = ""] = /^lhk_[\w-]{43}$/m.exec(printed) ?? [];
  const { access } = parse(printed.slice(printed.indexOf("access:\n")));
  expect(access).toEqual({ principals: { "job: nightly": { "api-key-sha256": keyHash(key) } } });

  const own = sampleConfig({ http: { auth: "api-key" }, access });
  const { call } = await (await startHttpServer(own)).connect(key);
  expect((await call("list-tables")).text).toContain("sales.orders");
  expect(auditRecords(own)).toMatchObject([{ principal: "job: nightly", outcome: "ok" }]);
});

test("a request for a notification stream is refused, not left open", async () => {
  const { client } = await server.connect("key-of-ana", { versionNegotiation: { mode: "auto" } });
  await expect(client.listen({ toolsListChanged: true })).rejects.toThrow(/subscription limit/i);
});
