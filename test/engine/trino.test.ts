import { fileURLToPath } from "node:url";
import { afterAll, describe, expect, test, vi } from "vitest";
import type { Call } from "../../src/caller.js";
import { openCatalogs } from "../../src/catalog/open.js";
import { configFrom } from "../../src/config/load.js";
import { DuckDbEngine } from "../../src/engine/duckdb/engine.js";
import { TrinoEngine } from "../../src/engine/trino/engine.js";
import type { QueryRequest } from "../../src/query/context.js";
import { Lake } from "../../src/query/lake.js";
import { errorOf } from "../support/lake.js";
import { mockTrino } from "../support/mock-trino.js";
import { temporaryFolder } from "../support/warehouse.js";
import { column, writeTable } from "./disk-table.js";

const warehouse = fileURLToPath(new URL("../../demo/warehouse", import.meta.url));
const folder = temporaryFolder();
const configWith = (settings: object) =>
  configFrom({ catalogs: { lake: { type: "folder", warehouse } }, cache: { path: "./cache" }, ...settings }, folder);
const engine = new DuckDbEngine(configWith({}));
afterAll(() => engine.close());

const IDS = "SELECT id FROM sales.orders";
const NO_ROOM = { limits: { "max-scan": "1B" } };

interface Options extends Partial<QueryRequest> {
  readonly trino?: object;
  readonly settings?: object;
  readonly call?: Partial<Call>;
  readonly perUser?: boolean;
}

async function ask(uri: string, { trino: extra, settings, call, perUser, ...request }: Options = {}) {
  const config = configWith({ trino: { uri, catalogs: { lake: "ice" }, above: 0, ...extra }, ...settings });
  const { trino = expect.unreachable() } = config;
  const own = configWith({
    catalogs: { lake: { type: "rest", uri, identity: "per-user" } },
    access: { principals: { ana: {} } },
  });
  const cluster = {
    aboveBytes: trino.aboveBytes,
    catalogs: (perUser ? own : config).catalogs,
    engineFor: (each: Call) => new TrinoEngine(trino, config.timeZone, each),
  };
  const caller = { principal: "ana", roles: [], attributes: {} };
  return new Lake({ config, catalogs: openCatalogs(config), engine, cluster })
    .session({ caller, signal: new AbortController().signal, progress() {}, ...call })
    .query({ sql: IDS, ...request });
}

describe("routing", () => {
  test("a large query goes pinned to its snapshot, without the caller's text, whatever max-scan is", async () => {
    const { uri, requests } = await mockTrino({ data: "[[1]]" });
    const sql = `SELECT id AS "my name" /* my comment */ FROM sales.orders WHERE status <> 'it''s'`;
    const result = await ask(uri, { sql, settings: NO_ROOM });
    expect(result).toMatchObject({
      rows: [[1]],
      columns: [{ name: "my name" }],
      scan: { engine: "trino" },
      notices: [],
    });
    expect(requests[0]?.body).toContain(
      `"ice"."sales"."orders" FOR VERSION AS OF ${/@(\d+)/.exec(`${result.snapshots}`)?.[1]}`,
    );
    expect(requests[0]?.body).toContain("'it''s'");
    expect(requests[0]?.body).not.toContain("my ");
  });

  test("a small query stays without a notice, and a dry run names the engine without asking it", async () => {
    const { uri, requests } = await mockTrino();
    expect(await ask(uri, { sql: `${IDS} LIMIT 1`, trino: { above: "1GB" } })).toMatchObject({
      scan: { engine: "duckdb" },
      notices: [],
    });
    expect(await ask(uri, { dryRun: true })).toMatchObject({ scan: { engine: "trino" } });
    expect(requests).toEqual([]);
  });

  const under = (policy: object) => ({
    settings: {
      secret: "s".repeat(32),
      access: {
        principals: { ana: { attributes: { tenant: "o'hara", other: "unused" } } },
        policies: [{ on: "lake.sales.orders", ...policy }],
      },
    },
  });

  test("a policy goes with the query, less what is hidden or hashed, and only public conditions reach the files", async () => {
    const { uri, requests } = await mockTrino({ data: "[[1]]" });
    const policy = under({ rows: "tenant <> principal('tenant')", columns: { customer_id: "hash", status: "hide" } });
    const sql =
      "SELECT * EXCLUDE (customer_id) FROM (SELECT id, customer_id FROM sales.orders WHERE total > 7654 AND ordered_at >= '2026-02-03')";
    expect((await ask(uri, { ...policy, sql })).scan).toEqual({ engine: "trino" });
    const [, atFiles = "", above = ""] = /FOR VERSION AS OF(.*?) AS c\d+\((.*)/s.exec(requests[0]?.body ?? "") ?? [];
    expect(atFiles).toMatch(/"ordered_at" >= .*2026-02-03.*'o''hara'/);
    expect(atFiles).not.toContain("7654");
    expect(above).toContain("7654");
    expect(requests[0]?.body).not.toMatch(/customer_id|status|sha256|unused/);
  });

  test.each([
    "id % 7 <> 0 AND id // 2 > 1 AND id / 0 > 1",
    "ordered_at::DATE < current_date + INTERVAL 100 YEAR AND id::VARCHAR <> '-1' AND id > -(1 + 2)",
    "id <> '9223372036854775807' AND total <> '99999999.99'",
  ])("the filter %s cannot fail on a row, so it is sent", async (rows) => {
    const { uri } = await mockTrino();
    expect((await ask(uri, { ...under({ rows }), dryRun: true })).scan).toEqual({ engine: "trino" });
  });

  test.each([
    "id = 1 OR 100 % (id - 1) = 0",
    "id = 1 OR id % 0 = 0",
    "id * id > 0",
    "abs(id) > 0",
    "id = 1 OR total::DECIMAL(2, 1) > 0",
    "ordered_at + INTERVAL 30 DAY > now()",
    "id = 1 OR id = '9223372036854775808'",
    `id = 1 OR total = '${"9".repeat(30)}'`,
  ])("the filter %s can fail on a row, which hides it, so it stays", async (rows) => {
    const { uri } = await mockTrino();
    const { scan, notices } = await ask(uri, { ...under({ rows }), dryRun: true });
    expect(scan).toEqual({ engine: "duckdb" });
    expect(notices.join()).toContain("because of the row filter on lake.sales.orders.");
  });

  test("progress counts no splits for a caller whom a policy binds, since they tell of hidden files", async () => {
    for (const policy of [{ rows: "length(tenant) = 1" }, { columns: { status: "redact" } }]) {
      const { uri } = await mockTrino({ more: true }, { data: "[[1]]" });
      const progress = vi.fn();
      await ask(uri, { ...under(policy), call: { progress } });
      expect(progress.mock.calls.flat().filter((text) => text.includes("Trino"))).toEqual(["Waiting for Trino"]);
    }
  });

  test.each<[string, Options]>([
    ["the row filter on lake.sales.orders.", under({ rows: "md5(status) > '3'" })],
    ["the mask on id.", under({ columns: { id: "hash" } })],
    ["your own identity", { perUser: true }],
    ["not in trino.catalogs", { trino: { catalogs: {} } }],
    ["a stable order", { offset: 0 }],
    ["the function median", { sql: "SELECT median(total) FROM sales.orders" }],
    ["TRY_CAST", { sql: "SELECT try_cast(status AS INT) FROM sales.orders" }],
    ["a cast from DOUBLE to VARCHAR", { sql: "SELECT (id / 3)::VARCHAR FROM sales.orders" }],
    ["a position or length", { sql: "SELECT substring(status, 0, 2) FROM sales.orders" }],
    ["an ORDER BY in a subquery", { sql: `FROM (${IDS} ORDER BY id)` }],
    ["a lateral join", { sql: "SELECT x FROM sales.orders, (SELECT id AS x)" }],
    ["ROLLUP", { sql: `${IDS} GROUP BY ROLLUP (id)` }],
    ["a CTE that picks rows", { sql: `WITH few AS (${IDS} LIMIT 3) FROM few UNION ALL FROM few` }],
    [
      "a comparison beside a CTE that sums floats",
      {
        sql: `WITH s AS (SELECT status, sum(id::DOUBLE) AS n FROM sales.orders GROUP BY 1)
          SELECT status FROM s WHERE n = (SELECT max(n) FROM s)`,
      },
    ],
    ["a sample", { sql: `${IDS} USING SAMPLE 3` }],
    ["two meanings", { sql: "SELECT sum(total) AS total FROM sales.orders GROUP BY total HAVING total > 1" }],
  ])("a query stays, with a notice, because of %s", async (reason, options) => {
    const { uri, requests } = await mockTrino();
    const { scan, notices } = await ask(uri, options);
    expect([scan.engine, requests]).toEqual(["duckdb", []]);
    expect(notices.join()).toContain(reason);
  });

  test("a filter on a column that imported files held before the table did is not judged on NULLs", async () => {
    const fields = [column(1, "id", "int"), column(2, "secret", "boolean")];
    const mapping = fields.map(({ id, name }) => ({ "field-id": id, names: [name] }));
    const imported = temporaryFolder();
    await writeTable(imported, "notes", {
      fields,
      commits: [{ files: [{ rows: "FROM (VALUES (1, false), (2, true)) AS v(id, secret)", ids: "{}" }] }],
      metadata: {
        "format-version": 2,
        schemas: [fields.slice(0, 1), fields].map((each, id) => ({ "schema-id": id, fields: each })),
        "current-schema-id": 1,
        properties: { "schema.name-mapping.default": JSON.stringify(mapping) },
      },
    });
    const settings = {
      catalogs: { lake: { type: "folder", warehouse: imported } },
      access: { principals: { ana: {} }, policies: [{ on: "lake.test.notes", rows: "NOT coalesce(secret, false)" }] },
    };
    const { uri } = await mockTrino();
    expect(await ask(uri, { settings, sql: "SELECT id FROM test.notes" })).toMatchObject({
      rows: [[1]],
      scan: { engine: "duckdb" },
    });
  });

  test("a filter that calls error() is refused, since neither engine could hide the row", async () => {
    const { uri, requests } = await mockTrino();
    const policy = under({ rows: "CASE WHEN id = 3 THEN error('no') ELSE true END" });
    expect(await errorOf(ask(uri, policy))).toMatch(/^DENIED.*row filter is not valid/);
    expect(requests).toEqual([]);
  });

  test("a query that can neither go nor stay is told both reasons", async () => {
    const { uri } = await mockTrino();
    const sql = "SELECT median(total) FROM sales.orders";
    expect(await errorOf(ask(uri, { sql, settings: NO_ROOM }))).toMatch(/^LIMIT_EXCEEDED.*max-scan.*median/);
  });

  test("with the cluster down, a query that fits falls back and one that does not is UNAVAILABLE", async () => {
    const { uri } = await mockTrino("drop");
    expect(await ask(uri)).toMatchObject({
      scan: { engine: "duckdb" },
      notices: expect.arrayContaining([expect.stringContaining("cannot be reached")]),
    });
    expect(await errorOf(ask(uri, { settings: NO_ROOM }))).toMatch(/^UNAVAILABLE: Trino cannot be reached/);
  });
});

describe("protocol", () => {
  test("pages are followed through transient faults, with progress and exact numbers", async () => {
    const busy = [502, 503, 504].map((status) => ({ status }));
    const later = { status: 429, headers: { "Retry-After": "0" } };
    const { uri, methods } = await mockTrino(later, { more: true }, ...busy, { data: "[[1]]", more: true }, "drop", {
      data: "[[9007199254740993]]",
    });
    const progress = vi.fn();
    expect((await ask(uri, { call: { progress } })).rows).toEqual([[1], ["9007199254740993"]]);
    expect(progress).toHaveBeenCalledWith("Trino: running, 1 of 4 splits done");
    expect(methods()).not.toContain("DELETE");
  });

  test("a full page stops the query on the cluster", async () => {
    const { uri, methods } = await mockTrino({ data: "[[1],[2]]", more: true });
    expect(await ask(uri, { maxRows: 3 })).toMatchObject({ rows: [[1], [2], [1]], truncated: true });
    expect(methods()).toEqual(["POST", "GET", "DELETE"]);
  });

  test("a cancelled call stops the query on the cluster, and does not fall back", async () => {
    const { uri, methods } = await mockTrino({ more: true }, "hang");
    const cancel = new AbortController();
    const outcome = ask(uri, { call: { signal: cancel.signal } }).catch((error) => error);
    await vi.waitFor(() => expect(methods()).toContain("GET"), 20_000);
    cancel.abort(new Error("cancelled"));
    expect(await outcome).toBe(cancel.signal.reason);
    await vi.waitFor(() => expect(methods()).toEqual(["POST", "GET", "DELETE"]));
  });

  test("requests carry the credentials, and the caller's name in a form that is safe in a header", async () => {
    const { uri, requests } = await mockTrino({ more: true }, {});
    await ask(uri, {
      trino: { user: "svc", password: "pw" },
      call: { caller: { principal: "é,\r\nx", roles: [], attributes: {} } },
    });
    await ask(uri, { trino: { token: "t0" } });
    expect(requests.map(({ headers }) => headers.authorization)).toEqual([
      "Basic c3ZjOnB3",
      "Basic c3ZjOnB3",
      "Bearer t0",
    ]);
    expect(requests[0]?.headers).toMatchObject({
      "x-trino-user": "svc",
      "x-trino-client-tags": "caller=%C3%A9%2C%0D%0Ax",
    });
  });

  test("credentials over plain http are refused when the config is read", () => {
    expect(() => configWith({ trino: { uri: "http://trino.example", token: "t0" } })).toThrow(/must be https/);
  });

  test("neither a nextUri nor a redirect leads to another origin", async () => {
    const other = await mockTrino();
    for (const reply of [{ more: `${other.uri}/next` }, { status: 307, headers: { Location: other.uri } }]) {
      expect(await errorOf(ask((await mockTrino(reply)).uri, { settings: NO_ROOM }))).toMatch(/^UNAVAILABLE/);
    }
    expect(other.requests).toEqual([]);
  });

  const failing = (errorName: string, errorType: string) => ({
    error: { errorName, errorType, message: "s3://private" },
  });
  test.each([
    [/^QUERY_FAILED: Division by zero.*q_1/, failing("DIVISION_BY_ZERO", "USER_ERROR")],
    [/^LIMIT_EXCEEDED/, failing("EXCEEDED_GLOBAL_MEMORY_LIMIT", "INSUFFICIENT_RESOURCES")],
    [/^UNAVAILABLE.*ICEBERG_BAD_DATA/, failing("ICEBERG_BAD_DATA", "EXTERNAL")],
    [/^UNAVAILABLE.*credentials/, { status: 401, body: "private" }],
    [/^UNAVAILABLE.*busy/, { status: 429, headers: { "Retry-After": "3600" } }],
    [/^UNAVAILABLE.*protocol/, { status: 200, body: "<p>private</p>" }],
    [/^UNAVAILABLE.*wrong length/, { data: "[[1,2]]" }],
  ])("a failure reads %s, with none of the cluster's own words", async (expected, reply) => {
    const error = await errorOf(ask((await mockTrino(reply)).uri, { settings: NO_ROOM }));
    expect(error).toMatch(expected);
    expect(error).not.toContain("private");
  });
});
