import { join } from "node:path";
import { Client, InMemoryTransport } from "@modelcontextprotocol/client";
import { expect, onTestFinished, test } from "vitest";
import * as library from "../src/index.js";
import { auditRecords, SAMPLE_WAREHOUSE, sampleConfig } from "./support/sample-lake.js";
import { temporaryFolder } from "./support/warehouse.js";

const TENANTS = { name: "run-sql", arguments: { sql: "SELECT DISTINCT tenant FROM sales.orders ORDER BY ALL" } };

const access = {
  grants: [{ role: "analyst", on: "lake.sales", privilege: "read" }],
  policies: [{ on: "lake.sales", rows: "tenant = principal('tenant')" }],
};

function open(config: Parameters<typeof library.openLakehouse>[0]) {
  const lakehouse = library.openLakehouse(config);
  onTestFinished(() => lakehouse.close());
  return lakehouse;
}

async function tenantsFrom(server: ReturnType<library.Lakehouse["createServer"]>): Promise<unknown> {
  const [ours, theirs] = InMemoryTransport.createLinkedPair();
  await server.connect(theirs);
  const client = new Client({ name: "test", version: "1" });
  await client.connect(ours);
  const { structuredContent, content } = await client.callTool(TENANTS);
  await client.close();
  return Object(structuredContent).rows ?? Object(content[0]).text;
}

test("the library exports one function", () => {
  expect(Object.keys(library)).toEqual(["openLakehouse"]);
});

test("each server answers as the caller that it was made for, and is audited", async () => {
  const config = sampleConfig({ access });
  const lakehouse = open(config);
  const caller = { principal: "ana", verified: true, roles: ["analyst"], attributes: { tenant: "acme" } };
  const first = lakehouse.createServer(caller);
  caller.attributes.tenant = "globex";
  expect(await tenantsFrom(lakehouse.createServer(caller))).toEqual([["globex"]]);
  expect(await tenantsFrom(first)).toEqual([["acme"]]);
  expect(await tenantsFrom(lakehouse.createServer())).toMatch(/^DENIED/);
  expect(auditRecords(config)).toHaveLength(3);
});

test("a lake opens from an object, and refuses calls once closed", async () => {
  const folder = temporaryFolder();
  const lakehouse = open({
    catalogs: { lake: { type: "folder", warehouse: SAMPLE_WAREHOUSE } },
    cache: { path: join(folder, "cache") },
    audit: { path: join(folder, "audit.jsonl") },
    exports: { path: join(folder, "exports") },
  });
  expect(await tenantsFrom(lakehouse.createServer())).toEqual([["acme"], ["globex"]]);
  await lakehouse.close();
  expect(await tenantsFrom(lakehouse.createServer())).toMatch(/^UNAVAILABLE/);
});

test("a mistake in the config is thrown at once", () => {
  expect(() => library.openLakehouse({ catalog: {} })).toThrow(/catalogs/);
});
