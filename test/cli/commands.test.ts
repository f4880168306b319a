import { spawn } from "node:child_process";
import { once } from "node:events";
import { isAbsolute } from "node:path";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { BIN, isolatedEnv, writeConfig } from "../support/client.js";
import { SAMPLE_ANSWERS, SAMPLE_WAREHOUSE, sampleConfig } from "../support/sample-lake.js";
import { temporaryFolder } from "../support/warehouse.js";

function start(args: readonly string[]) {
  const options = { env: isolatedEnv(), cwd: temporaryFolder() };
  return spawn(process.execPath, [BIN, ...args], { ...options, stdio: ["ignore", "pipe", "pipe"] });
}

async function run(...args: string[]) {
  const child = start(args);
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "exit")]);
  return { stdout, stderr, code };
}

test("sql prints the text form when piped", async () => {
  expect(await run("sql", "SELECT 1 AS a, NULL::INT AS b", "--demo")).toEqual({
    stdout: "a,b\n1,\n# 1 row; types: INTEGER, INTEGER\n",
    stderr: "",
    code: 0,
  });
});

test("a query may start with a comment", async () => {
  expect((await run("--demo", "sql", "-- one\nSELECT 1 AS a")).stdout).toMatch(/^a\n1\n/);
});

test("call --json prints the structured result", async () => {
  const { stdout } = await run("--warehouse", SAMPLE_WAREHOUSE, "call", "describe", '{"table":"orders"}', "--json");
  expect(JSON.parse(stdout).name).toBe("lake.sales.orders");
});

test("--as names the caller, before or after the command", async () => {
  const access = { principals: { ana: {} }, grants: [{ role: "*", on: "lake.supply.products", privilege: "read" }] };
  const config = sampleConfig({ access });
  const before = await run("--as", "ana", "--config", config, "call", "list-tables");
  expect(before.stdout).toMatch(/^lake\.supply\.products.*\n$/);
  expect(await run("call", "list-tables", "--config", config, "--as", "ana")).toEqual(before);
});

test.each([
  [["--demo", "sql", "DROP TABLE sales.orders"], /^NOT_ALLOWED: /],
  [["--demo", "call", "run_sql"], /Did you mean "run-sql"/],
  [["--demo", "call", "describe", "{table"], /must be a JSON object/],
  [["--demo", "serv"], /Did you mean "serve"/],
  [["--demo", "--warehouse", "x"], /Give only one/],
  [["call", "list-tables"], /no lakehouse\.yaml/],
  [["demo", "--warehouse", "x"], /sample lake only/],
  [
    ["--config", writeConfig({ catalogs: { a: { type: "folder", warehouse: "." } }, limts: {} })],
    /\.yaml:\d+: .*limits/,
  ],
])("%j fails with one line", async (args, message) => {
  const { stdout, stderr, code } = await run(...args);
  expect({ stdout, code }).toEqual({ stdout: "", code: 1 });
  expect(stderr).toMatch(message);
  expect(stderr.trimEnd()).not.toContain("\n");
});

test("--version prints the version", async () => {
  expect((await run("--version")).stdout).toMatch(/^\d+\.\d+\.\d+.*\n$/);
});

test("a reader that stops listening is no failure", async () => {
  const child = start(["--demo", "call", "get-wiki"]);
  child.stdout.destroy();
  expect(await Promise.all([text(child.stderr), once(child, "exit")])).toEqual(["", [0, null]]);
});

test("demo prints right answers, then a config with absolute paths", async () => {
  const { stdout, stderr, code } = await run("demo");
  expect({ stderr, code }).toEqual({ stderr: "", code: 0 });
  const asked = SAMPLE_ANSWERS.filter(({ question }) => stdout.includes(question));
  expect(asked).toHaveLength(2);
  for (const value of asked.flatMap(({ rows }) => rows.flat())) expect(stdout).toContain(value);
  expect(stdout).toMatch(/orders.status = 'placed' +0 /);
  expect(stdout).toContain((1862321.62 - 1867537.06).toFixed(2));

  const { command, args } = JSON.parse(/^\{$[\s\S]*^\}$/m.exec(stdout)?.[0] ?? "").mcpServers["lakehouse-mcp"];
  expect(isAbsolute(command)).toBe(true);
  expect(args).toEqual([BIN, "serve", "--demo"]);
});
