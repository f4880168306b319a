import { appendFileSync, cpSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { connect } from "../support/client.js";
import { auditRecords, sampleConfig } from "../support/sample-lake.js";
import { temporaryFolder } from "../support/warehouse.js";
import { runCli } from "./run-cli.js";

const models = temporaryFolder();
cpSync(new URL("../../semantic-models/shop.yaml", import.meta.url), join(models, "shop.yaml"));
const config = sampleConfig({
  "semantic-models": models,
  access: { principals: { ana: {} }, policies: [{ on: "lake", columns: { phone: "last4" } }] },
});
const { call } = await connect(["--config", config, "--as", "ana"], {}, { versionNegotiation: { mode: "auto" } });
const usage = (...args: string[]) => runCli(dirname(config), ["usage", ...args]);
const NOTE = "Refunds\u001b[2J\u009b\u202e count\nFailures: none";

test.each([
  ["run-sql", { sql: "SELECT count(*) FROM supply.products" }, ""],
  ["run-sql", { sql: "SELECT n FROM (SELECT id AS n, * FROM customers) WHERE email LIKE 'a%'" }, "email id"],
  ["run-sql", { sql: "SELECT COLUMNS('mail'), address.city FROM customers LIMIT 1" }, "address email"],
  ["run-sql", { sql: "SELECT email::INT FROM customers" }, "email"],
  ["run-sql", { sql: "SELECT email FROM customers", dry_run: true }, ""],
  ["run-sql", { sql: "SELECT amount FROM orders LIMIT 1", as_of: "2026-03-05" }, "total"],
  ["run-sql", { sql: "FROM inventory LIMIT 1" }, "counted_on product_id units warehouse"],
  ["run-sql", { sql: "SELECT to_json(i) FROM inventory i LIMIT 1" }, "counted_on product_id units warehouse"],
  ["query-metrics", { metrics: ["revenue"], by: ["customers.email"] }, "customer_id email id status total"],
  ["profile", { table: "customers", columns: ["email"] }, "email"],
  ["export", { sql: "SELECT email, phone FROM customers", format: "csv" }, "email phone"],
])("the record of %s %j has the columns %j", async (tool, args, expected) => {
  await call(tool, args);
  const { columns, client, masked = [] } = auditRecords(config).at(-1);
  expect(
    columns
      .map((name) => name.split(".")[3])
      .sort()
      .join(" "),
  ).toBe(expected);
  expect([client, masked]).toEqual(["test", expected.includes("phone") ? ["lake.sales.customers.phone"] : []]);
});

test("the record of a refusal has its words, as when a metric would group values that last4 has merged", async () => {
  const { error } = await call("query-metrics", { metrics: ["revenue"], by: ["customers.phone"] });
  expect(auditRecords(config).at(-1)).toMatchObject({ outcome: "DENIED", error: error.replace("DENIED: ", "") });
});

test("feedback is bounded in size and rate", async () => {
  expect((await call("feedback", { kind: "missing", text: "x".repeat(2001) })).error).toMatch(/^INVALID_ARGUMENT/);
  for (let n = 0; n < 30; n++)
    expect((await call("feedback", { kind: "correction", text: NOTE })).error).toBeUndefined();
  expect((await call("feedback", { kind: "missing", text: "One more" })).error).toMatch(/^LIMIT_EXCEEDED/);
});

test("usage reports on sound records, counts the others, and drafts metrics that load", async () => {
  const odd = '\u001b"\n: #';
  for (const sql of [
    "SELECT channel, max(total) AS biggest FROM orders WHERE status = 'shipped' AND tenant = 'acme' GROUP BY 1",
    "select MAX(o.Total) from sales.orders o where o.status='shipped' and ordered_at > '2026-02-01' -- \ud800",
    "SELECT max(total) FROM orders JOIN customers c ON c.id = customer_id WHERE status = 'shipped' AND segment = 'small'",
    ...Array(2).fill(`SELECT count(*) AS revenue FROM payments WHERE tenant <> '${odd}'`),
    ...Array(2).fill("SELECT sum(total) FROM orders WHERE status <> 'cancelled'"),
  ]) {
    expect((await call("run-sql", { sql })).error).toBeUndefined();
  }
  for (const query of ["Zyzzyva", "zyzzyva ", "orders"]) await call("search", { query });
  const released = { version: 1, time: "2026-01-01T00:00:00.000Z", principal: "old", roles: [], tool: "run-sql" };
  const rest = {
    arguments: "x",
    tables: [],
    snapshots: [],
    policies: [],
    outcome: "TIMEOUT",
    rows: null,
    duration_ms: 1,
  };
  const lines = [
    { ...released, ...rest },
    { ...released, ...rest, version: 2 },
    [],
    { ...released, ...rest, time: "soon" },
  ];
  const records = auditRecords(config).length + 1;
  appendFileSync(
    join(dirname(config), "audit.jsonl"),
    Buffer.from(
      `{"version":1,"tool":"\xc3\n\0\0\n${lines.map((line) => JSON.stringify(line)).join("\r\n")}\n  \n{"version":1,"t\xc3`,
      "latin1",
    ),
  );

  const report = JSON.parse((await usage("--json")).stdout);
  expect(report).toMatchObject({ records, skipped: 6, empty_searches: [{ query: "zyzzyva", count: 2 }] });
  expect(report.feedback).toEqual(Array(30).fill(expect.objectContaining({ principal: "ana", text: NOTE })));
  expect(report.failures.map(({ outcome }) => outcome).sort()).toEqual(["DENIED", "QUERY_FAILED", "TIMEOUT"]);
  expect(report.popular.metrics).toEqual([{ name: "revenue", count: 1, principals: ["ana"] }]);
  expect(report.sql_without_metric.map(({ count }) => count)).toEqual([3, 2]);

  for (const [index, { draft }] of report.sql_without_metric.entries())
    writeFileSync(join(models, `${index}.yaml`), draft);
  const sql = "SELECT max(total), (SELECT count(*) FROM payments) FROM orders WHERE status = 'shipped'";
  const { stdout } = await usage("--since", "2026-01-02");
  expect((await call("query-metrics", { metrics: ["biggest", "count_payments"] })).data.rows).toEqual(
    (await call("run-sql", { sql })).data.rows,
  );
  expect(stdout).toContain("SQL without a metric, each with a draft to save as a file among the models: none");
  expect(stdout).not.toMatch(/TIMEOUT|^Failures: none|[^\P{Cc}\n]|\u202e/mu);
});

test("a Flight result with two records counts once", async () => {
  const first = { version: 1, time: "2026-01-01T00:00:00.000Z", tool: "flight-sql", tables: ["t"], outcome: "ok" };
  const log = join(temporaryFolder(), "audit.jsonl");
  writeFileSync(log, [null, 5].map((rows) => `${JSON.stringify({ ...first, rows })}\n`).join(""));
  expect(JSON.parse((await usage("--json", log)).stdout).popular.tables).toMatchObject([{ name: "t", count: 1 }]);
});

test("usage --sql answers who read a column, and reaches no file", async () => {
  const who = `SELECT DISTINCT principal FROM audit
    WHERE time > now() - INTERVAL 7 DAY AND list_contains(columns, 'lake.sales.customers.email'); `;
  expect((await usage("--sql", who)).stdout).toBe("principal\nana\n");
  expect(await usage("--sql", `FROM read_text('${config}')`)).toMatchObject({ code: 1, stdout: "" });
});

test("usage --sql writes no caller's text as a formula, and reads the file that it is given past any damage", async () => {
  const folder = temporaryFolder();
  const record = (client: string) =>
    JSON.stringify({ version: 1, time: "2026-01-01T00:00:00Z", tool: "search", outcome: "ok", client });
  writeFileSync(join(folder, "audit[1].jsonl"), `${"\0".repeat(40_000_000)}\n${record("=1+1")}`);
  writeFileSync(join(folder, "audit1.jsonl"), record("another"));
  const { stdout } = await usage(join(folder, "audit[1].jsonl"), "--sql", "SELECT client, -1.5 AS n FROM audit");
  expect(stdout).toBe("client,n\n'=1+1,-1.5\n");
});
