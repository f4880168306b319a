import { once } from "node:events";
import { mkdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { status } from "@grpc/grpc-js";
import { describe, expect, test, vi } from "vitest";
import { credentialsFor } from "../../src/server/flight/listener.js";
import { GetTables } from "../../src/server/flight/messages.js";
import { flightClient, sampleConfigWithKeys, statement } from "../support/flight.js";
import { startHttpServer } from "../support/http-server.js";
import { auditRecords, SAMPLE_WAREHOUSE } from "../support/sample-lake.js";
import { viewCatalog } from "../support/views.js";

const ENDLESS_ROWS = "SELECT i, md5(i::VARCHAR) FROM range(100000000000) t(i)";
const serve = (config: string, ...args: string[]) => startHttpServer(config, { args: [...args, "--flight", "0"] });
const auditPath = (config: string) => join(dirname(config), "audit.jsonl");
const PATIENT = { timeout: 20_000 };

const config = sampleConfigWithKeys({ limits: { concurrency: 1, timeout: "2m" } });
const replicaConfig = sampleConfigWithKeys({
  limits: { "max-export-size": "3MB", "max-scan": "20KB" },
  catalogs: {
    lake: { type: "folder", warehouse: SAMPLE_WAREHOUSE },
    pub: viewCatalog({ "v.orders": ["n int", "SELECT 1"] }),
  },
});
const [server, replica] = await Promise.all([serve(config), serve(replicaConfig, "--http", "0")]);
const replicaUrl = await vi.waitFor(() => /grpc:\/\/[\d.:]+/.exec(replica.stderr())?.[0] ?? expect.fail(), PATIENT);
const [admin, acme] = ["admin", "acme"].map((key) => flightClient(server.url, key));

describe("a ticket", () => {
  const sql = "SELECT DISTINCT tenant FROM sales.orders";

  test("is good on any replica, and only for its caller", async () => {
    const flight = await acme.info(statement(sql));
    expect(await flightClient(replicaUrl, "acme").ipc(flight)).toEqual(await acme.ipc(flight));
    await expect(admin.ipc(flight)).rejects.toMatchObject({ code: status.PERMISSION_DENIED });
    await expect(admin.cancel(flight)).rejects.toMatchObject({ code: status.PERMISSION_DENIED });
    await expect(flightClient(server.url).ipc(flight)).rejects.toMatchObject({ code: status.UNAUTHENTICATED });
  });

  test("cannot be edited", async () => {
    const flight = await acme.info(statement(sql));
    flight.write("ORDERS", flight.lastIndexOf("orders"));
    await expect(acme.ipc(flight)).rejects.toThrow("not issued to you");
  });
});

test("rows are read under the caller's policy, and audited", async () => {
  const sql = "SELECT DISTINCT tenant, phone FROM sales.customers";
  expect(await acme.rows(sql)).toEqual([["acme", null]]);
  expect(auditRecords(config).at(-1)).toMatchObject({
    principal: "acme-analyst",
    tool: "flight-sql",
    arguments: { call: "DoGet", sql },
    tables: ["lake.sales.customers"],
    outcome: "ok",
    rows: 1,
  });
});

test("a sum over rows that a join repeats has its notice in the schema", async () => {
  const flight = await admin.info(
    statement("SELECT sum(o.total) FROM sales.orders o JOIN sales.order_items i ON i.order_id = o.id"),
  );
  expect(flight.toString()).toContain("is likely wrong");
});

test.each([
  [{ schema: "s_pply" }, ["products"]],
  [{ table: "order%" }, ["order_items", "orders"]],
  [{ table: "%r\\_%s" }, ["order_items"]],
  [{ table: "order" }, []],
  [{ table: "x".padStart(40, "%") }, []],
  [{ catalog: "", table: "orders" }, []],
  [{ table: "orders", types: ["VIEW"] }, []],
])("tables are found by %j", async (wanted, names) => {
  const found = await acme.table({ name: "CommandGetTables", body: GetTables.encode(wanted) });
  expect([...(found.getChild("table_name") ?? [])]).toEqual(names);
});

test.each([
  ["admin", [], ["TABLE", "VIEW"]],
  ["admin", ["VIEW"], ["VIEW"]],
  ["admin", ["TABLE"], ["TABLE"]],
  ["acme", [], ["TABLE"]],
])("%s, asking for the types %j, finds a table and a view as %j", async (key, types, expected) => {
  const command = { name: "CommandGetTables", body: GetTables.encode({ table: "orders", types }) };
  const found = await flightClient(replicaUrl, key).table(command);
  expect([...(found.getChild("table_type") ?? [])]).toEqual(expected);
});

test.each([
  [
    "bytes that are no message",
    () => admin.call("GetFlightInfo", Buffer.from("\xff\xff")).toArray(),
    status.INVALID_ARGUMENT,
  ],
  ["a Substrait plan", () => admin.info({ name: "CommandStatementSubstraitPlan" }), status.UNIMPLEMENTED],
  [
    "an error that is too long for a header",
    () => admin.rows("SELECT error(repeat('🧊', 9000))"),
    status.INVALID_ARGUMENT,
  ],
  [
    "a result past max-export-size",
    () => flightClient(replicaUrl, "admin").rows(ENDLESS_ROWS),
    status.RESOURCE_EXHAUSTED,
  ],
  [
    "a scan past max-scan",
    () => flightClient(replicaUrl, "admin").rows("FROM sales.orders"),
    status.RESOURCE_EXHAUSTED,
  ],
])("%s gets a clear status", async (_, call, code) => {
  await expect(call()).rejects.toMatchObject({ code, details: expect.stringMatching(/^[A-Z_]+: ./) });
});

describe("a client that stops reading", () => {
  /** Reads a result's first message and no more. */
  async function stalled() {
    const client = flightClient(server.url, "admin");
    const flight = await client.info(statement(ENDLESS_ROWS));
    const stream = client.open(flight);
    const ended = once(stream, "error").then(([error]) => error);
    await once(stream, "readable");
    return { flight, stream, ended: () => stream.resume() && ended };
  }
  const cancelled = () => auditRecords(config).filter(({ outcome }) => outcome === "CANCELLED");

  test("holds no slot, and can cancel its query", async () => {
    const { flight, ended } = await stalled();
    expect(auditRecords(config).at(-1)).toMatchObject({ arguments: { call: "DoGet", sql: ENDLESS_ROWS }, rows: null });
    expect(await acme.rows("SELECT 1")).toEqual([[1]]);
    await admin.cancel(flight);
    expect(await ended()).toMatchObject({ code: status.CANCELLED });
    await expect(admin.ipc(flight)).rejects.toMatchObject({ code: status.CANCELLED });
  });

  test("has its query ended when it goes away", async () => {
    const before = cancelled().length;
    (await stalled()).stream.cancel();
    await vi.waitFor(() => expect(cancelled()).toHaveLength(before + 1), PATIENT);
  });

  test("is the first to go when too many wait", { timeout: 90_000 }, async () => {
    const before = cancelled().length;
    const streams = [];
    for (let count = 0; count < 5; count++) streams.push(await stalled());
    await vi.waitFor(() => expect(cancelled().length).toBeGreaterThan(before), PATIENT);
    expect((await streams[0].ended()).details).toContain("was left unread");
    for (const { stream } of streams) stream.cancel();
  });
});

test("no row leaves while the audit log cannot be written", async () => {
  const client = flightClient(replicaUrl, "admin");
  const flights = [await client.info(statement("SELECT 1")), await client.info(statement(ENDLESS_ROWS))];
  rmSync(auditPath(replicaConfig));
  mkdirSync(auditPath(replicaConfig));
  for (const flight of flights) {
    const stream = client.open(flight).on("data", () => expect.fail("a message left"));
    expect(await once(stream, "error")).toMatchObject([{ code: status.UNAVAILABLE }]);
  }
  expect(await replica.stop()).toBe(0);
});

test.each([
  [{ flight: { cert: "./lakehouse.yaml" } }, 'needs both "cert" and "key"'],
  [{ flight: { cert: "./lakehouse.yaml", key: "./lakehouse.yaml" } }, "a certificate and its key"],
  [{ http: undefined }, "--flight needs http.auth"],
])("it does not start with %j", async (settings, message) => {
  await expect(startHttpServer(sampleConfigWithKeys(settings), { args: ["--flight", "0"] })).rejects.toThrow(message);
});

test("off loopback it needs TLS, or to be told that a proxy ends it", () => {
  const everywhere = { host: "0.0.0.0", port: 0 };
  expect(() => credentialsFor(undefined, everywhere)).toThrow("would send tokens and rows unencrypted");
  expect(() => credentialsFor({ tlsProxy: true }, everywhere)).not.toThrow();
});
