import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { BIN, type Connection, connect, isolatedEnv, writeConfig } from "../test/support/client.js";
import { temporaryFolder } from "../test/support/warehouse.js";
import { startHive } from "./servers/hive.js";
import { startMoto } from "./servers/moto.js";
import { freePorts } from "./servers/server-process.js";
import { runWriter, writeDelta } from "./writer.js";

interface Metastore {
  /** A catalog's settings, the same for PyIceberg and for the server. */
  readonly properties: Record<string, string>;
  /** For the writer's FOLDER argument. */
  readonly folder?: string;
  stop(): Promise<void>;
}

const METASTORES: Record<string, () => Promise<Metastore>> = {
  async "Hive 2.3"() {
    const { uri, stop } = await startHive("2.3", `file:${temporaryFolder()}`);
    return { properties: { type: "hive", uri, ugi: "reader:analysts", "hive.hive2-compatible": "true" }, stop };
  },
  async "Hive 4.1"() {
    const { uri, stop } = await startHive("4.1", `file:${temporaryFolder()}`);
    return { properties: { type: "hive", uri }, folder: temporaryFolder(), stop };
  },
  async Glue() {
    const { properties, stop } = await startMoto();
    await fetch(`${properties["s3.endpoint"]}/lake`, { method: "PUT" });
    return { properties: { type: "glue", warehouse: "s3://lake/warehouse", ...properties }, stop };
  },
};

describe.each(Object.entries(METASTORES))("%s, written by PyIceberg", (_name, start) => {
  let metastore: Metastore;
  let config: string;
  let server: Connection;
  let delta: string;
  const write = (action: string) =>
    runWriter("metastore_tables.py", [JSON.stringify(metastore.properties), action, delta, metastore.folder ?? ""]);
  const run = (args: string[], env = {}, cwd?: string) =>
    promisify(execFile)(process.execPath, [BIN, ...args], { env: isolatedEnv(env), cwd });
  async function sum(table: string) {
    const { data, error } = await server.call("run-sql", { sql: `SELECT sum(id)::INT FROM ${table}` });
    return error ?? data.rows[0]?.[0];
  }

  beforeAll(async () => {
    metastore = await start();
    delta = metastore.properties.uri ? `file:${temporaryFolder()}/events` : "s3://lake/events";
    await writeDelta(delta, metastore.properties);
    await write("create");
    const { uri } = metastore.properties;
    // The first replica is down.
    const replicas = uri && { uri: `thrift://127.0.0.1:${(await freePorts("closed")).closed},${uri}` };
    config = writeConfig({ catalogs: { lake: { ...metastore.properties, ...replicas } } });
    server = await connect(["--config", config]);
  });
  afterAll(() => metastore?.stop());

  test("lists only the Iceberg and Delta tables", async () => {
    const { data, error } = await server.call<{ tables: { name: string }[] }>("list-tables");
    expect(error ?? data.tables.map(({ name }) => name)).toEqual([
      "lake.shop.events",
      "lake.shop.orders",
      "lake.shop.visits",
    ]);
  });

  test.each(["shop.orders", "SHOP.Orders", "orders", "shop.events", "shop.visits"])("reads %s", async (table) => {
    expect(await sum(table)).toBe(1 + 2 + 3);
  });

  test.each([
    ["shop.clicks", /^UNSUPPORTED.*Hive format/],
    ["shop.trips", /^UNSUPPORTED.*Hudi format/],
    ["shop.recent", /^UNSUPPORTED.*view/],
    ["shop.ordres", /^NOT_FOUND.*Did you mean.*lake\.shop\.orders/],
    ["nowhere.orders", /^NOT_FOUND/],
    ["empty.orders", /^NOT_FOUND/],
    // A metastore answers to these too, and the table's policies would not know them.
    ['" shop".orders', /^NOT_FOUND/],
    ['shop."orders "', /^NOT_FOUND/],
    ['"@hive#shop".orders', /^NOT_FOUND/],
    ['"sh*"."ord*"', /^NOT_FOUND/],
  ])("refuses %s", async (table, error) => {
    expect(await sum(table)).toMatch(error);
  });

  test("passes check", async () => {
    expect((await run(["check", "--config", config])).stdout).toContain("of 3 of 3 tables");
  });

  test("is taken from .pyiceberg.yaml by init, which writes no key", async () => {
    const folder = temporaryFolder();
    writeFileSync(join(folder, ".pyiceberg.yaml"), JSON.stringify({ catalog: { default: metastore.properties } }));
    const { stdout } = await run(["init"], {}, folder);
    const drafted = readFileSync(join(folder, "lakehouse.yaml"), "utf8");
    expect(drafted).toContain(`type: ${metastore.properties.type}`);
    expect(stdout).toContain("shop");
    expect(stdout + drafted).not.toMatch(/moto-(key|secret)/);
  });

  test("shows a commit to a running server, and is UNAVAILABLE once stopped", async () => {
    await write("append");
    expect(await sum("shop.orders")).toBe(2 * (1 + 2 + 3));
    await metastore.stop();
    expect(await sum("shop.orders")).toMatch(/^UNAVAILABLE.*cannot be reached \(ECONNREFUSED\)/);
    expect(server.stderr()).not.toContain("moto-secret");
  });
});
