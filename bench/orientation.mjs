// Usage: node bench/orientation.mjs [DIST]. An agent's first calls on 5,000 empty tables of 20 columns, with a model of
// 500 datasets and 2,000 metrics. Each tool gets a new server in this process, and is called cold and then warm.
import { randomUUID } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { Client, InMemoryTransport } from "@modelcontextprotocol/client";

const { openLakehouse } = await import(pathToFileURL(resolve(process.argv[2] ?? "dist", "index.js")).href);
const CALLS = [["get-wiki"], ["list-tables"], ["list-metrics"], ["search", { query: "churn 4999" }]];
const range = (length) => Array.from({ length }, (_, index) => index);

const folder = mkdtempSync(join(tmpdir(), "lakehouse-bench-"));
for (const n of range(5000)) {
  const location = join(folder, `warehouse/ns${n % 10}/t${n}`);
  const names = ["id", "parent", "amount", `churn_${n}`, ...range(16).map((at) => `column_${at}`)];
  const metadata = {
    "format-version": 1,
    "table-uuid": randomUUID(),
    location,
    "last-updated-ms": 0,
    "last-column-id": names.length,
    schema: { type: "struct", fields: names.map((name, at) => ({ id: at + 1, name, required: false, type: "long" })) },
    "partition-spec": [],
  };
  mkdirSync(join(location, "metadata"), { recursive: true });
  writeFileSync(join(location, "metadata/v1.metadata.json"), JSON.stringify(metadata));
}
const model = {
  datasets: range(500).map((n) => ({ name: `t${n}`, source: `ns${n % 10}.t${n}`, primary_key: ["id"] })),
  relationships: range(450).map((n) => ({
    name: `r${n}`,
    from: `t${n + 50}`,
    to: `t${n % 50}`,
    from_columns: ["parent"],
    to_columns: ["id"],
  })),
  metrics: range(2000).map((n) => ({
    name: `m${n}`,
    description: `Total number ${n}`,
    expression: `sum(t${n % 500}.amount) * ${n}`,
  })),
};
mkdirSync(join(folder, "models"));
writeFileSync(join(folder, "models/model.yaml"), JSON.stringify(model, null, 1));

const cpuMs = () => (process.cpuUsage().user + process.cpuUsage().system) / 1000;

console.log("| Call | Size | Cold, ms | of CPU | Warm, ms | of CPU |\n|---|---|---|---|---|---|");
for (const [name, args = {}] of CALLS) {
  const lakehouse = openLakehouse({
    catalogs: { lake: { type: "folder", warehouse: join(folder, "warehouse") } },
    "semantic-models": join(folder, "models"),
    audit: { path: join(folder, "audit.jsonl") },
    cache: { path: join(folder, "cache") },
    exports: { path: join(folder, "exports") },
    limits: { timeout: "300s" },
  });
  const [near, far] = InMemoryTransport.createLinkedPair();
  const client = new Client({ name: "bench", version: "1" });
  await lakehouse.createServer({}).connect(far);
  await client.connect(near);
  const times = [];
  let reply;
  for (const _ of range(2)) {
    const [wall, cpu] = [performance.now(), cpuMs()];
    reply = await client.callTool({ name, arguments: args }, { timeout: 600_000 });
    times.push(performance.now() - wall, cpuMs() - cpu);
  }
  if (reply.isError) throw new Error(reply.content[0].text);
  console.log(
    `| ${name} | ${JSON.stringify(reply.structuredContent).length} B | ${times.map(Math.round).join(" | ")} |`,
  );
  await client.close();
  await lakehouse.close();
}
rmSync(folder, { recursive: true });
