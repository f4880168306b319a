import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { type Connection, connect, writeConfig } from "../test/support/client.js";
import { temporaryFolder } from "../test/support/warehouse.js";
import { LOCAL_TIMES, ORDINARY, TRICKY } from "./views/cases.js";
import { startSpark, startTrino, type ViewEngine } from "./views/engines.js";
import { canonical, createShop } from "./views/shop.js";

describe.each([
  ["spark", startSpark],
  ["trino", startTrino],
] as const)("a view that %s created", (dialect, start) => {
  const folder = temporaryFolder();
  let engine: ViewEngine;
  let server: Connection;
  async function serveIn(timeZone: string) {
    await Promise.all([server?.close(), engine.setTimeZone(timeZone)]);
    const lake = { type: "sql", uri: `sqlite:///${join(folder, "catalog.db")}`, ...engine.properties };
    const config = writeConfig({ catalogs: { lake }, "time-zone": timeZone });
    server = await connect(["--config", config], { TZ: "Asia/Kathmandu" });
  }
  beforeAll(async () => {
    engine = await start(folder);
    await createShop(engine, dialect);
    await serveIn("UTC");
  });
  afterAll(() => Promise.all([server?.close(), engine?.stop()]));

  /** Our refusal, if there is one. Otherwise our rows must be the engine's. */
  async function compare(name: string, sql: string): Promise<string | undefined> {
    await engine.run(`CREATE VIEW ${name} AS ${sql}`);
    const { data, error } = await server.call("run-sql", { sql: `FROM lake.shop.${name}` });
    if (error) return error;
    const types = data.columns.map(({ type }) => type);
    expect(canonical(data.rows, types)).toEqual(canonical(await engine.run(`SELECT * FROM ${name}`), types));
    return undefined;
  }

  test.each(Object.entries(ORDINARY[dialect]))("gives its rows: %s", async (name, sql) => {
    expect(await compare(`v_${name}`, sql)).toBeUndefined();
  });

  test.each([...TRICKY[dialect].entries()])("gives its rows or is refused: %i, %s", async (at, sql) => {
    const refusal = await compare(`tricky_${at}`, sql);
    if (refusal) expect(refusal).toMatch(/^(UNSUPPORTED|QUERY_FAILED).*cannot be translated faithfully/s);
  });

  describe("in New York", () => {
    beforeAll(() => serveIn("America/New_York"));
    test.each([...LOCAL_TIMES[dialect].entries()])("gives its rows: %i, %s", async (at, sql) => {
      expect(await compare(`local_${at}`, sql)).toBeUndefined();
    });
  });
});
