// An agent's first calls on 5,000 empty tables of 20 columns, with a model of 500 datasets and 2,000 metrics. Each tool
// gets a new server, with no access rules and then under policies on the whole lake.
import { randomUUID } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { median, millis, timed } from "./measure.mjs";
import { once } from "./setup.mjs";
import { cpuMsOf, ours } from "./sides.mjs";

const CALLS = [["get-wiki"], ["list-tables"], ["list-metrics"], ["search", { query: "churn 4999" }]];
const range = (length) => Array.from({ length }, (_, index) => index);

const ACCESS = {
  principals: { ana: { attributes: { tenant: "1" } } },
  policies: [
    { on: "lake", rows: "tenant = principal('tenant')", "if-present": true },
    { on: "lake", columns: { "*email*": "hide" }, tags: { pii: "redact" } },
  ],
};

function writeLake(folder) {
  for (const n of range(5000)) {
    const location = join(folder, `warehouse/ns${n % 10}/t${n}`);
    const names = ["id", "parent", "tenant", "email", "amount", `churn_${n}`, ...range(14).map((at) => `column_${at}`)];
    const fields = names.map((name, at) => ({ id: at + 1, name, required: false, type: "long" }));
    const metadata = {
      "format-version": 1,
      "table-uuid": randomUUID(),
      location,
      "last-updated-ms": 0,
      "last-column-id": names.length,
      schema: { type: "struct", fields },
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
}

/** The first call's CPU time includes the server's start, whose work in the background it may have to wait for. */
async function measure(server, name, args, runs) {
  const calls = [];
  let spent = 0;
  for (const _ of range(runs + 1)) {
    const { value, ms } = await timed(() => server.call(name, args));
    const total = cpuMsOf(server.pid);
    calls.push({ reply: value, ms, cpuMs: total - spent });
    spent = total;
  }
  const [first, ...warm] = calls;
  const { structuredContent, content } = first.reply;
  const found = warm.at(-1).reply.structuredContent.results?.[0]?.id;
  if (name === "search" && found !== "column:lake.ns9.t4999.churn_4999") throw new Error(`search found ${found}.`);
  const bytes = Math.max(
    ...[JSON.stringify(structuredContent), content[0].text].map((text) => Buffer.byteLength(text)),
  );
  const times = (some) =>
    `${millis(median(some.map(({ ms }) => ms)))} (${millis(median(some.map(({ cpuMs }) => cpuMs)))} of CPU)`;
  return `${bytes} bytes; first ${times([first])}, then ${times(warm)}`;
}

export async function orientation({ runs }) {
  const folder = once("orientation", writeLake);
  const rows = [];
  for (const access of [undefined, ACCESS]) {
    for (const [name, args = {}] of CALLS) {
      const settings = { "semantic-models": join(folder, "models"), access };
      const server = await ours(join(folder, "warehouse"), settings, access ? ["--as", "ana"] : []);
      const measured = await measure(server, name, args, runs).finally(server.close);
      rows.push([`${name} on 5,000 tables and 2,000 metrics${access ? ", under policies" : ""}`, "", measured]);
    }
  }
  return rows;
}
