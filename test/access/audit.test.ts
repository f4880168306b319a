import { execFileSync } from "node:child_process";
import { appendFileSync, existsSync, readFileSync, renameSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { type AuditEntry, appendAudit } from "../../src/access/audit.js";
import { connect } from "../support/client.js";
import { auditRecords, sampleConfig } from "../support/sample-lake.js";
import { temporaryFolder } from "../support/warehouse.js";

const entry: AuditEntry = {
  startedAt: new Date(0),
  caller: { principal: "ana", roles: [], attributes: {}, token: "s3cr3t" },
  tool: "run-sql",
  arguments: {},
  tables: [],
  snapshots: [],
  policies: [],
  outcome: "ok",
  durationMs: 1,
};

function written(args: unknown): string {
  const path = join(temporaryFolder(), "audit.jsonl");
  appendAudit(path, { ...entry, arguments: args });
  return readFileSync(path, "utf8");
}

test("a record says who read what under which policy, and is there when the reply arrives", async () => {
  const config = sampleConfig({
    access: {
      principals: { ana: { roles: ["analyst"] } },
      policies: [{ on: "lake.sales.orders", rows: "tenant = 'acme'" }],
    },
  });
  const sql = "SELECT id FROM sales.orders LIMIT 3";
  const { data } = await (await connect(["--config", config, "--as", "ana"])).call("run-sql", { sql });
  expect(auditRecords(config)).toEqual([
    {
      version: 1,
      time: expect.stringMatching(/^\d{4}-.*Z$/),
      principal: "ana",
      roles: ["analyst"],
      client: "test",
      tool: "run-sql",
      arguments: { sql },
      columns: ["lake.sales.orders.id"],
      error: null,
      bytes: expect.any(Number),
      tables: ["lake.sales.orders"],
      snapshots: data.snapshots,
      policies: [expect.any(String)],
      outcome: "ok",
      rows: 3,
      duration_ms: expect.any(Number),
    },
  ]);
});

test("a caller with no name is refused and recorded", async () => {
  const config = sampleConfig({ access: {} });
  expect((await (await connect(["--config", config])).call("list-tables")).error).toMatch(/^DENIED/);
  expect(auditRecords(config)).toMatchObject([{ principal: null, outcome: "DENIED" }]);
});

test("two processes share one log without tearing a record", async () => {
  const config = sampleConfig();
  const servers = await Promise.all([connect(["--config", config]), connect(["--config", config])]);
  const padding = "x".repeat(10_000);
  await Promise.all(servers.flatMap(({ call }) => Array.from({ length: 50 }, () => call("describe", { padding }))));
  expect(auditRecords(config)).toHaveLength(100);
});

const toolsIn = (path: string) =>
  readFileSync(path, "utf8")
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line).tool);

test.each([
  ["half a record", '{"version":1,"time":"20', ["a", "b"], true],
  [
    "a long one, cut inside a character",
    Buffer.from(`{"sql":"${"é".repeat(100_000)}`).subarray(0, -1),
    ["a", "b"],
    true,
  ],
  ["zeros after a power cut", "\0".repeat(99), ["a", "b"], true],
  ["a record that lacks only its newline", '{"tool":"whole"}', ["a", "b", "whole"], false],
])("every line parses after another process leaves %s", (_, torn, tools, setAside) => {
  const path = join(temporaryFolder(), "audit.jsonl");
  appendAudit(path, { ...entry, tool: "a" });
  appendFileSync(path, torn);
  appendAudit(path, { ...entry, tool: "b" });
  expect(toolsIn(path)).toEqual(tools);
  expect(existsSync(`${path}.torn`) && readFileSync(`${path}.torn`, "utf8")).toBe(setAside && `${torn}\n`);
});

test.skipIf(process.platform === "win32")(
  "a record that does not fit is refused, and leaves every line parsable",
  () => {
    const path = join(temporaryFolder(), "audit.jsonl");
    appendAudit(path, { ...entry, tool: "a" });
    const lines = new URL("../../dist/access/json-lines.js", import.meta.url).href;
    const script = `
    import { appendRecord } from ${JSON.stringify(lines)};
    try { appendRecord(${JSON.stringify(path)}, { tool: "x".repeat(5000) }); } catch ({ message }) { console.log(message); }`;
    // A limit on a file's size cuts a write short just as a full disk does.
    const limited = ["-c", 'ulimit -f 2; exec "$@"', "sh", process.execPath, "--input-type=module", "--eval", script];
    expect(execFileSync("sh", limited, { encoding: "utf8" })).toMatch(/only part of a record/);
    expect(toolsIn(path)).toEqual(["a"]);
    appendAudit(path, { ...entry, tool: "b" });
    expect(toolsIn(path)).toEqual(["a", "b"]);
  },
);

test("the log is private, and is made again after rotation", () => {
  const path = join(temporaryFolder(), "new", "audit.jsonl");
  appendAudit(path, entry);
  renameSync(path, join(dirname(path), "audit.1"));
  appendAudit(path, entry);
  expect(readFileSync(path, "utf8").trimEnd().split("\n")).toHaveLength(1);
  expect(statSync(path).mode & 0o777).toBe(0o600);
});

test("the caller's token is never written, even when it is pasted into an argument", () => {
  expect(written({ sql: "SELECT 's3cr3t'", snapshots: ["s3cr3t"] })).not.toContain("s3cr3t");
});

test("padding one argument does not push another out of the record", () => {
  const line = written({ as_of: "x".repeat(1_000_000), sql: "SELECT 1" });
  expect(line.length).toBeLessThan(17_000);
  expect(JSON.parse(line).arguments.sql).toBe("SELECT 1");
});

test.each([3000, 100_000])("arguments nested %i deep still leave a record", (depth) => {
  const sql = JSON.parse("[".repeat(depth) + "]".repeat(depth));
  expect(JSON.parse(written({ sql })).tool).toBe("run-sql");
});
