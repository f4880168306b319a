// The things that are compared. Each has `query(sql)`, which gives rows, and `close()`. All use every core.
import { spawn } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { DuckDBInstance } from "@duckdb/node-api";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { HOME, here, motherduck, python, pythonWithExtensions } from "./setup.mjs";

export const MAX_ROWS = 20_000;
const PATIENT = { timeout: 3_600_000 };

export async function mcpClient(command, args) {
  const transport = new StdioClientTransport({ command, args, stderr: "ignore" });
  const client = new Client({ name: "bench", version: "1" });
  await client.connect(transport);
  const call = async (name, args) => {
    const reply = await client.callTool({ name, arguments: args }, PATIENT);
    if (reply.isError) throw new Error(reply.content[0].text);
    return reply;
  };
  return { client, call, pid: transport.pid, close: () => client.close() };
}

/** A new folder with a config, and the arguments that serve it. Rollups and the caches of queries and results are off unless `settings.cache` says otherwise. */
export function configure(warehouse, settings) {
  const folder = mkdtempSync(join(HOME, "run-"));
  const config = {
    catalogs: { lake: { type: "folder", warehouse } },
    audit: { path: "./audit.jsonl" },
    exports: { path: "./exports" },
    ...settings,
    cache: { path: "./cache", results: 0, rollups: false, ...settings.cache },
    limits: { "max-rows": MAX_ROWS, "max-result-size": "8MB", timeout: "1h", ...settings.limits },
  };
  writeFileSync(join(folder, "lakehouse.yaml"), JSON.stringify(config));
  return { folder, serve: [here("../dist/cli/main.js"), "serve", "--config", join(folder, "lakehouse.yaml")] };
}

/** This server, through a real client. */
export async function ours(warehouse, settings = {}, flags = []) {
  const { folder, serve } = configure(warehouse, settings);
  const server = await mcpClient(process.execPath, [...serve, ...flags]);
  const tool = async (name, args) => (await server.call(name, args)).structuredContent;
  return {
    ...server,
    folder,
    tool,
    query: async (sql) => (await tool("run-sql", { sql, max_rows: MAX_ROWS })).rows,
    close: () => server.close().finally(() => rmSync(folder, { recursive: true, force: true })),
  };
}

/** One long-lived instance in this process, with no protocol and no planning. */
export async function bare(setup) {
  const instance = await DuckDBInstance.create(":memory:", {
    autoinstall_known_extensions: "false",
    autoload_known_extensions: "false",
  });
  const connection = await instance.connect();
  await connection.run(setup);
  return {
    query: async (sql) => (await connection.runAndReadAll(sql)).getRowsJson(),
    close: () => instance.closeSync(),
  };
}

export async function motherduckServer(setup) {
  const limits = ["--max-rows", `${MAX_ROWS}`, "--max-chars", "8000000"];
  const offline = "SET autoinstall_known_extensions = false; SET autoload_known_extensions = false;";
  const server = await mcpClient(motherduck(), [
    "--db-path",
    ":memory:",
    "--read-write",
    ...limits,
    "--init-sql",
    offline + setup,
  ]);
  return {
    ...server,
    query: async (sql) => JSON.parse((await server.call("execute_query", { sql })).content[0].text).rows,
  };
}

/** A Python program that answers one JSON request a line. */
function peer(program, script, ...args) {
  const child = spawn(program, [here(`peers/${script}`), ...args], { stdio: ["pipe", "pipe", "inherit"] });
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const ask = async (request) => {
    child.stdin.write(`${JSON.stringify(request)}\n`);
    return JSON.parse((await lines.next()).value);
  };
  return { ask, query: async (sql) => (await ask({ sql })).answer, close: () => child.stdin.end() };
}

export function pyiceberg(warehouse, { whole = false } = {}) {
  const side = peer(python(), "pyiceberg_peer.py", warehouse, `${availableParallelism()}`);
  return { ...side, query: async (sql) => (await side.ask({ sql, whole })).answer };
}

export const icebergExtension = (address) => peer(pythonWithExtensions(), "iceberg_extension.py", address);

/** The most memory that a process has held, in MB. Linux only. */
export function peakMemory(pid) {
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024;
}

const workersOf = (pid) => readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean);

/** Those of a server and of its largest worker. */
export function peaksOf(pid) {
  return { main: peakMemory(pid), worker: Math.max(...workersOf(pid).map(peakMemory)) };
}

/** The CPU time that a server and its workers have used so far. Linux counts it in ticks of 10 ms. */
export function cpuMsOf(pid) {
  const ticks = [pid, ...workersOf(pid)].flatMap((each) =>
    readFileSync(`/proc/${each}/stat`, "utf8").split(") ").at(-1).split(" ").slice(11, 15),
  );
  return 10 * ticks.reduce((sum, count) => sum + Number(count), 0);
}
