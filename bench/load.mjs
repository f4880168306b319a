// Callers of two tenants query one HTTP server without pause while its workers are killed at random.
// Usage: npm run bench:load [-- --callers 50 --seconds 60]. Exits with 1 when a check fails.
import { randomUUID } from "node:crypto";
import { availableParallelism } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual, parseArgs } from "node:util";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { startServer } from "./load-server.mjs";

const MEAN_KILL_INTERVAL_MS = 2000;
/** How far memory in the last quarter of the run may lie above that in the third. */
const GROWTH_ALLOWED = { server: 1.1, workers: 1.25 };
/** From test/fixtures/sample-answers.json, which was worked out without this product. */
const REVENUE = { acme: "2069509.06", globex: "1908489.39" };

const allOwn = (rows, tenant) => rows.length > 0 && rows.flat().every((value) => value === tenant);
const QUERIES = [
  { sql: "SELECT tenant FROM sales.customers", isRight: allOwn },
  { sql: "SELECT DISTINCT tenant FROM sales.payments", isRight: allOwn },
  { sql: "SELECT DISTINCT tenant FROM sales.orders AT (VERSION => 'q1-close')", isRight: allOwn },
  {
    sql: "SELECT DISTINCT o.tenant, i.tenant FROM sales.orders o JOIN sales.order_items i ON i.order_id = o.id",
    isRight: allOwn,
  },
  {
    sql: "SELECT sum(total) FROM sales.orders WHERE status <> 'cancelled'",
    isRight: (rows, tenant) => isDeepStrictEqual(rows, [[REVENUE[tenant]]]),
  },
];

const { values } = parseArgs({
  options: { callers: { type: "string", default: "50" }, seconds: { type: "string", default: "60" } },
});
const callers = Array.from({ length: Number(values.callers) }, (_, index) => ({
  name: `caller-${index}`,
  tenant: index % 2 ? "acme" : "globex",
  key: randomUUID(),
  negotiation: index % 4 < 2 ? { mode: "auto" } : undefined,
}));

const server = await startServer(callers);
const start = performance.now();
const running = () => performance.now() - start < Number(values.seconds) * 1000;
const calls = [];
const memory = [];
let kills = 0;

async function keepAsking({ name, tenant, key, negotiation }) {
  const client = new Client({ name, version: "1" }, { versionNegotiation: negotiation });
  const requestInit = { headers: { authorization: `Bearer ${key}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(server.url), { requestInit }));
  while (running()) {
    const query = QUERIES[Math.floor(Math.random() * QUERIES.length)];
    // Half of the calls cannot be answered from the result cache. The comment ties a call to its audit record.
    const asked = Math.random() < 0.5 ? query.sql : `FROM (${query.sql}) WHERE random() < 2`;
    const sql = `${asked} -- ${randomUUID()}`;
    const sent = performance.now();
    const reply = await client.callTool({ name: "run-sql", arguments: { sql } }).catch((error) => error);
    const outcome = outcomeOf(reply);
    const wrong = outcome === "ok" && !query.isRight(reply.structuredContent.rows, tenant);
    calls.push({ name, sql, outcome, wrong, ms: performance.now() - sent });
  }
  await client.close();
}

function outcomeOf(reply) {
  if (reply instanceof Error) return `no reply (${reply.message})`;
  return reply.isError ? (/^[A-Z_]+(?=: )/.exec(reply.content[0].text)?.[0] ?? "no code") : "ok";
}

async function repeat(pauseMs, action) {
  for (await sleep(pauseMs()); running(); await sleep(pauseMs())) await action();
}

await Promise.all([
  ...callers.map(keepAsking),
  repeat(
    () => 2 * MEAN_KILL_INTERVAL_MS * Math.random(),
    async () => {
      if (await server.killWorker()) kills++;
    },
  ),
  repeat(
    () => 500,
    async () => memory.push(await server.memory()),
  ),
]);
const seconds = (performance.now() - start) / 1000;
const { exitCode, records } = await server.stop();

const percentile = (numbers, share) =>
  Math.round(numbers.toSorted((a, b) => a - b)[Math.floor(share * (numbers.length - 1))]);
const byQuarter = (part) =>
  [0, 1, 2, 3].map((quarter) => {
    const samples = memory.filter((_, index) => Math.floor((4 * index) / memory.length) === quarter);
    return percentile(
      samples.map((sample) => sample[part]),
      0.5,
    );
  });
const outcomes = {};
for (const { outcome } of calls) outcomes[outcome] = (outcomes[outcome] ?? 0) + 1;
const latencies = calls.map(({ ms }) => ms);
const perCaller = callers.map(({ name }) => calls.filter((call) => call.name === name).length);

console.log(
  `${callers.length} callers, ${seconds.toFixed(0)} s, ${availableParallelism()} cores, Node ${process.version}`,
);
console.log(`calls: ${calls.length} (${(calls.length / seconds).toFixed(1)}/s) ${JSON.stringify(outcomes)}`);
console.log(`calls of one caller: ${Math.min(...perCaller)} to ${Math.max(...perCaller)}; workers killed: ${kills}`);
console.log(
  `latency in ms, median / p95 / max: ${[0.5, 0.95, 1].map((share) => percentile(latencies, share)).join(" / ")}`,
);
console.log(
  `median resident MB by quarter: server ${byQuarter("server").join(" ")}; workers ${byQuarter("workers").join(" ")}\n`,
);

const asked = calls.map(({ name, sql, outcome }) => [name, sql, outcome].join());
const audited = records.map((record) => [record.principal, record.arguments.sql, record.outcome].join());
const checks = {
  "every answer holds its own tenant's rows, and no other's": !calls.some(({ wrong }) => wrong),
  "every call got an answer or a coded error": Object.keys(outcomes).every((outcome) => /^(ok|[A-Z_]+)$/.test(outcome)),
  "each killed worker cost at most one call": kills > 0 && calls.length - (outcomes.ok ?? 0) <= kills,
  "every call has one audit record, with its caller and outcome": isDeepStrictEqual(asked.sort(), audited.sort()),
  "memory levelled off": Object.entries(GROWTH_ALLOWED).every(([part, growth]) => {
    const [, , third, last] = byQuarter(part);
    return last <= third * growth;
  }),
  "the server stopped cleanly": exitCode === 0,
};
for (const [check, passed] of Object.entries(checks)) console.log(`${passed ? "ok  " : "FAIL"} ${check}`);
process.exitCode = Object.values(checks).every(Boolean) ? 0 : 1;
