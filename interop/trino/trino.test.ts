import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { folderOf, requiring } from "../../test/contracts/health/loaded-lake.js";
import { type Connection, connect, writeConfig } from "../../test/support/client.js";
import { flightClient, statement } from "../../test/support/flight.js";
import { keyHash, startHttpServer } from "../../test/support/http-server.js";
import { askTrino, type ClusterLake, startClusterLake } from "./cluster-lake.js";
import { CLAUSE_QUERIES, generatedExpressions } from "./generated-queries.js";
import { PAY_TWINS, PROBES } from "./hidden-rows.js";

const inRepository = (path: string): string => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const TPCH = readFileSync(inRepository("bench/tpch-queries.sql"), "utf8")
  .split(/^-- Q\d+\n/m)
  .slice(1);
const SEED = Number(process.env.TRINO_SEED ?? 20_240_310);

let lake: ClusterLake;
let embedded: Connection;
let routed: Connection;

const configWith = (settings: object): string =>
  writeConfig({
    catalogs: { lake: lake.catalog },
    "semantic-models": inRepository("semantic-models"),
    "time-zone": "America/New_York",
    limits: { "max-result-size": "5MB", timeout: "2m" },
    ...settings,
  });
const serve = (settings: object, ...args: string[]) => connect(["--config", configWith(settings), ...args]);

const trino = () => ({ uri: lake.uri, catalogs: { lake: "iceberg" }, above: 0 });

beforeAll(async () => {
  lake = await startClusterLake();
  [embedded, routed] = await Promise.all([serve({}), serve({ trino: trino() })]);
});

afterAll(() => lake?.stop());

/** Compares column by column, so that a failure names the expression. */
async function expectSame(tool: string, args: object, [here, there] = [embedded, routed]): Promise<void> {
  const ask = (server: Connection) => server.call(tool, { max_rows: 10_000, ...args });
  const [ours, theirs] = await Promise.all([ask(here), ask(there)]);
  expect([ours.error, theirs.error], there.stderr().slice(-1500)).toEqual([undefined, undefined]);
  expect(theirs.data.notices, there.stderr().slice(-1500)).toEqual(ours.data.notices);
  expect(theirs.data).toMatchObject({
    scan: { engine: "trino" },
    columns: ours.data.columns,
    truncated: ours.data.truncated,
  });
  for (const [index, { name }] of ours.data.columns.entries()) {
    // Trino does not tell a NaN's sign.
    const values = ({ data }: typeof ours) => data.rows.map((row) => (row[index] === "-nan" ? "nan" : row[index]));
    expect.soft(values(theirs), name).toEqual(values(ours));
  }
}

test.each(TPCH.map((sql, index) => [index + 1, sql]))("TPC-H query %i gives the same rows on both engines", (_, sql) =>
  expectSame("run-sql", { sql }),
);

test("every metric of the sample lake gives the same rows on both engines", async () => {
  const { data } = await embedded.call<{ metrics: { name: string }[] }>("list-metrics");
  const names = data.metrics.map(({ name }) => name);
  expect(names.length).toBeGreaterThanOrEqual(15);
  for (let start = 0; start < names.length; start += 3) {
    await expectSame("query-metrics", { metrics: names.slice(start, start + 3), by: ["time:month"] });
  }
});

test.each([
  { metrics: ["revenue_last_month"], by: ["time:week", "customers.country"], from: "2024-03-01", to: "2026-03-31" },
  { metrics: ["order_count"], by: ["products.category"], having: "order_count > 1" },
  { metrics: ["order_count"], by: ["customers.country"], having: "order_count < 1000000" },
  { metrics: ["order_count"], by: ["time:year"], where: "products.category IS NULL OR products.category > 'C'" },
  { metrics: ["revenue_last_month"], by: ["time:month"], from: "2024-03-01" },
  { metrics: ["revenue", "revenue_share"], by: ["time:fiscal_quarter"], period: "2026-H1", compare: "1 quarter" },
  { metrics: ["order_count"], by: ["time:day_of_week"], having: "rank() OVER (ORDER BY order_count DESC) <= 3" },
])("metrics by $by give the same rows on both engines", (request) => expectSame("query-metrics", request));

test.each([0, 1, 2, 3, 4, 5])("generated expressions have the same values on both engines, part %i", (part) => {
  const expressions = generatedExpressions(SEED).filter((_, index) => index % 6 === part);
  return expectSame("run-sql", { sql: `SELECT ${expressions.join(", ")} FROM edge.mixed ORDER BY id` });
});

test.each(CLAUSE_QUERIES)("both engines agree on %s", (sql) => expectSame("run-sql", { sql }));

test("the row cap keeps the first rows of the order", () =>
  expectSame("run-sql", { sql: "SELECT o_orderkey FROM tpch.orders ORDER BY o_totalprice DESC, 1", max_rows: 7 }));

const statesOf = async (marker: string) =>
  askTrino(
    lake.uri,
    `SELECT state, error_code FROM system.runtime.queries WHERE source = 'lakehouse-mcp' AND query LIKE '%${marker}%'`,
  );

test("a cancelled call shows as cancelled on the cluster", async () => {
  const sql = `SELECT count(*) FROM tpch.lineitem a, tpch.lineitem b WHERE a.l_comment || b.l_comment LIKE '%endless%'`;
  const cancel = new AbortController();
  const call = routed.client
    .callTool({ name: "run-sql", arguments: { sql } }, { signal: cancel.signal })
    .catch(() => {});
  const eventually = (state: unknown[]) =>
    vi.waitFor(async () => expect(await statesOf("endless")).toEqual([state]), { timeout: 30_000, interval: 300 });
  await eventually(["RUNNING", null]);
  cancel.abort();
  await call;
  await eventually(["FAILED", "USER_CANCELED"]);
});

test("a contract's rules are measured on the cluster", async () => {
  const rule = (mustBe: number) => ({
    type: "sql",
    query: "SELECT count(*) FROM {object} WHERE n_name <> 'ruled'",
    mustBe,
  });
  const judged = async (rows: number) => {
    const contracts = folderOf({ "a.yaml": requiring("tpch.nation", "n_name", "block", { quality: [rule(rows)] }) });
    // Too little for the embedded engine to read anything.
    const server = await serve({ trino: trino(), contracts, limits: { "max-scan": 1, timeout: "2m" } });
    return server.call("run-sql", { sql: "SELECT count(n_name) FROM tpch.nation" });
  };
  expect((await judged(25)).data).toMatchObject({ rows: [[25]], notices: [] });
  expect((await judged(24)).error).toMatch(/^CONTRACT_BLOCKED.*25/);
  expect(await statesOf("ruled")).toHaveLength(2);
});

test("error() fails a query only where its branch is taken", async () => {
  const guarded = (most: number) =>
    `SELECT count(DISTINCT n_name) AS n FROM tpch.nation HAVING CASE WHEN count(*) > ${most} THEN error('too many') ELSE true END`;
  await expectSame("run-sql", { sql: guarded(25) });
  expect((await routed.call("run-sql", { sql: guarded(24) })).error).toBe("QUERY_FAILED: too many");
});

test("changes since a snapshot stay embedded, with a notice", async () => {
  const sql = "SELECT count(DISTINCT r_name) FROM tpch.region";
  const { data } = await routed.call("run-sql", { sql });
  await askTrino(lake.uri, "INSERT INTO iceberg.tpch.region VALUES (5, 'ANTARCTICA', 'cold')");
  const [since] = data.snapshots;
  const changes = await routed.call("time-travel", { table: "tpch.region", since });
  expect(changes.data).toMatchObject({ rows: [["insert", 5, "ANTARCTICA", "cold"]], scan: { engine: "duckdb" } });
  expect(changes.data.notices).toEqual([expect.stringMatching(/cannot go to Trino/)]);
  const replay = await routed.call("run-sql", { sql, snapshots: [since] });
  expect(replay.data).toMatchObject({ rows: [[5]], scan: { engine: "trino" } });
});

/** The same caller on a server with no cluster, and on one that sends it everything. */
function pairUnder(policies: object[], settings: object = {}): Promise<[Connection, Connection]> {
  const attributes = {
    mode: "AIR",
    regions: [0, 2, 3],
    words: ["a", "it's"],
    none: [],
    least: 2,
    digits: "7",
    day: "2024-03-10",
  };
  const rules = { secret: "s".repeat(32), access: { principals: { ana: { attributes } }, policies } };
  return Promise.all([serve(rules, "--as", "ana"), serve({ ...rules, trino: trino(), ...settings }, "--as", "ana")]);
}

describe("under policies", () => {
  let pair: [Connection, Connection];
  beforeAll(async () => {
    pair = await pairUnder([
      { on: "lake.tpch.lineitem", rows: "l_shipmode <> principal('mode')" },
      { on: "lake.tpch.orders", rows: "o_orderkey % 7 <> 0" },
      {
        on: "lake.tpch.nation",
        rows: "list_contains(principal('regions'), n_regionkey)",
        columns: { n_comment: "hide" },
      },
      { on: "lake.tpch.customer", columns: { c_phone: "last4", c_address: "redact" } },
      { on: "lake.tpch.part", columns: { p_comment: "hash" } },
      {
        on: "lake.edge.mixed",
        rows: "i <> 1",
        columns: { "Mixed Case": "last4", big: "last4", g: "redact", "nest.City": "redact" },
      },
      { on: "lake.edge.evolved", rows: "a = 'was b' AND n <> 2" },
    ]);
  });

  // The last digit of an average of decimals can differ.
  test.each(TPCH.map((sql, index) => [index + 1, sql]))("TPC-H query %i gives the same rows", (_, sql) =>
    expectSame("run-sql", { sql: sql.replace(/avg\(\w+\)(?= as)/gi, "round($&, 9)") }, pair),
  );

  test.each([
    "FROM tpch.nation ORDER BY 1",
    `SELECT "Mixed Case", big, g, list, bytes FROM edge.mixed ORDER BY id`,
    "SELECT id FROM edge.mixed WHERE big = '0993' OR g IS NOT NULL ORDER BY id",
    "SELECT id FROM edge.mixed WHERE dt >= '2024-03-10' AND tz < '2024-11-03 01:30' OR ts IN ('1969-12-31 01:02:03.12', '2021-01-03') ORDER BY id",
    "FROM edge.evolved ORDER BY ALL",
    "FROM edge.evolved AT (VERSION => 'first') ORDER BY ALL",
  ])("both engines agree on %s", (sql) => expectSame("run-sql", { sql }, pair));

  test("a hash, and a mask inside a struct, stay embedded", async () => {
    for (const sql of [
      "SELECT max(p_comment) FROM tpch.part WHERE p_name <> 'keyed'",
      "SELECT nest FROM edge.mixed WHERE s <> 'keyed'",
    ]) {
      const { data } = await pair[1].call("run-sql", { sql });
      expect(data).toMatchObject({
        scan: { engine: "duckdb" },
        notices: expect.arrayContaining([expect.stringContaining("because of the mask on")]),
      });
    }
    expect(await statesOf("keyed")).toEqual([]);
  });

  test.each([
    "s IN principal('words') OR NOT list_contains(principal('none'), s) AND f > principal('least')",
    "mixed.i = principal('digits') OR dt < principal('day') AND nest.City = 'x'",
    "i % 2 = 0 AND tz < now() - INTERVAL 1 DAY",
  ])("the filter %s leaves the same rows", async (rows) => {
    const servers = await pairUnder([{ on: "lake.edge.mixed", rows }]);
    await expectSame("run-sql", { sql: "SELECT id, s FROM edge.mixed ORDER BY id" }, servers);
    await Promise.all(servers.map(({ client }) => client.close()));
  });

  test("a filter reads the member of a struct that is named as its table, not the column of that name", async () => {
    await askTrino(
      lake.uri,
      `CREATE TABLE iceberg.edge.address (id integer, city varchar, address row(city varchar))
        WITH (location = 's3://warehouse/edge/address')`,
    );
    await askTrino(lake.uri, "INSERT INTO iceberg.edge.address VALUES (1, 'b', ROW('a')), (2, 'a', ROW('b'))");
    for (const server of await pairUnder([{ on: "lake.edge.address", rows: "address['city'] = 'a'" }])) {
      const { data } = await server.call("run-sql", { sql: "SELECT id FROM edge.address" });
      expect(data).toMatchObject({
        rows: [[1]],
        notices: expect.not.arrayContaining([expect.stringContaining("Trino")]),
      });
      await server.client.close();
    }
  });

  test("hidden rows cause no error and change no answer", async () => {
    for (const sql of PAY_TWINS) await askTrino(lake.uri, sql);
    const policies = ["calm", "poisoned"].map((twin) => ({ on: `lake.edge.${twin}`, rows: "length(tenant) = 1" }));
    // Too little for the embedded engine to read anything.
    const [, server] = await pairUnder(policies, { limits: { "max-scan": 1, timeout: "2m" } });
    for (const [sql, expected] of PROBES) {
      for (const twin of ["calm", "poisoned"]) {
        const { data, error } = await server.call("run-sql", { sql: sql.replaceAll("pay", `edge.${twin}`) });
        expect
          .soft(error?.replace(/:.*/s, "") ?? [data.scan.engine, ...data.rows.flat()], `${twin}: ${sql}`)
          .toEqual(typeof expected === "string" ? expected : ["trino", ...expected]);
      }
    }
  });

  // This Trino happens to run conditions in their order, so the errors above would not show the loss of the barrier.
  test("Trino's plan keeps the caller's conditions away from the scan", async () => {
    await pair[1].call("run-sql", { sql: "SELECT count(*) FROM tpch.orders WHERE o_custkey <> 7654321" });
    const ours = "source = 'lakehouse-mcp' AND query LIKE '%7654321%'";
    const [[sent]] = await askTrino(lake.uri, `SELECT query FROM system.runtime.queries WHERE ${ours}`);
    const steps = `${await askTrino(lake.uri, `EXPLAIN ${sent}`)}`.split("\n");
    expect(steps.filter((step) => step.includes("7654321"))).toEqual([expect.not.stringContaining("Scan")]);
    expect(steps.filter((step) => step.includes("Scan"))).toEqual([expect.stringContaining("tpch.orders")]);
  });

  test.each([
    ["csv", "SELECT * EXCLUDE (map, nest, f, r) FROM edge.mixed ORDER BY id"],
    ["csv", "SELECT l_orderkey, l_linenumber, l_extendedprice, l_comment FROM tpch.lineitem ORDER BY 3 DESC, 1, 2"],
    ["arrow", "SELECT * EXCLUDE (map, nest) FROM edge.mixed ORDER BY id"],
    ["csv", "SELECT n_name FROM tpch.nation WHERE n_name || 'x' = 'none'"],
  ])("an export as %s is the same file: %s", async (format, sql) => {
    const [ours, theirs] = await Promise.all(pair.map((server) => server.call("export", { format, sql })));
    expect([ours.error, theirs.error]).toEqual([undefined, undefined]);
    expect(theirs.data).toMatchObject({ rows: ours.data.rows, columns: ours.data.columns, scan: { engine: "trino" } });
    expect(readFileSync(theirs.data.path, "latin1")).toBe(readFileSync(ours.data.path, "latin1"));
  });

  test("a Flight stream has the same rows", async () => {
    const sql = "SELECT * EXCLUDE (map) FROM edge.mixed ORDER BY id";
    const access = {
      principals: { ana: { "api-key-sha256": keyHash("ana") } },
      policies: [{ on: "lake.edge.mixed", rows: "i <> 1 OR s = 'streamed'" }],
    };
    const rowsWith = async (settings: object) => {
      const config = configWith({ access, http: { auth: "api-key" }, ...settings });
      const { url } = await startHttpServer(config, { args: ["--flight", "0"] });
      const table = await flightClient(url, "ana").table(statement(sql));
      return [`${table.schema}`, table.toString()];
    };
    expect(await rowsWith({ trino: trino() })).toEqual(await rowsWith({}));
    expect(await statesOf("streamed")).toEqual([["FINISHED", null]]);
  });
});
