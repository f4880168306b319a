import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { stringify } from "yaml";
import type { Connection } from "../../test/support/client.js";
import { temporaryFolder } from "../../test/support/warehouse.js";
import { runPython } from "../writer.js";
import { DIMENSIONS, MEASURES, MODEL, TABLES } from "./bsl-model.js";
import { cli } from "./corpus.js";
import { comparable, serve, twinLake } from "./twin-lake.js";

// Boring Semantic Layer answers each request from the YAML, and the server from the import of that YAML.

function pair(title: string, model: string, dimensions: string[], measures: string[], ours = {}, theirs = {}) {
  const by = dimensions.map((name) => (name.includes(".") ? name : `${model}.${name}`));
  const metrics = measures.map((name) => name.replace(/\.count$/, "_count").replace(/.*\./, ""));
  return { title, theirs: { model, dimensions, measures, ...theirs }, ours: { metrics, by, ...ours } };
}

const REACHED = { where: "sales.id IS NOT NULL" };
const CASES = [
  ...DIMENSIONS.map((text, index) => pair(text, "orders", [`d${index}`], ["revenue", "order_count"])),
  ...MEASURES.map((text, index) => pair(text, "orders", ["d0"], [`m${index}`])),
  pair("calculated measures", "orders", ["paid"], ["net", "net_each"]),
  pair("a dimension over another, and a derived one", "orders", ["over_dimension", "placed_month"], ["fee"]),
  pair(
    "a grain and a range",
    "orders",
    ["placed"],
    ["revenue"],
    { by: ["time:month"], from: "2024-01-10", to: "2024-03-05" },
    { time_grain: "TIME_GRAIN_MONTH", time_range: { start: "2024-01-10", end: "2024-03-05" } },
  ),
  pair("a model's filter", "large", ["paid"], ["large_amount"]),
  pair("a join", "sales", ["customers.region"], ["sales.sold"]),
  pair("one model under two aliases", "sales", ["origin.city", "destination.city"], ["sales.sold"]),
  pair("a join's own join, beside shorter ones", "sales", ["cities.city"], ["sales.sold"]),
  pair("by a many side", "sales", ["lines.item"], ["sales.sold"]),
  pair("a one side's measures", "sales", ["sales.paid"], ["customers.credit", "customers.count"], REACHED),
  pair("both sides' measures", "sales", ["customers.region"], ["sales.sold", "lines.units", "lines.count"], REACHED),
  pair("a joined model alone", "customers", ["customers.region"], ["customers.credit"]),
];

let server: Connection;
let report: string;
let answers: unknown[][][];

beforeAll(async () => {
  const folder = temporaryFolder();
  writeFileSync(join(folder, "model.yml"), stringify(MODEL));
  writeFileSync(join(folder, "tables.sql"), TABLES);
  writeFileSync(join(folder, "requests.json"), JSON.stringify(CASES.map(({ theirs }) => theirs)));
  const [{ warehouse }, { stdout, stderr }] = await Promise.all([
    twinLake(TABLES),
    cli("model", "import", join(folder, "model.yml"), "--namespace", "lake.shop"),
    runPython("bsl", "semantic/bsl_rows.py", [folder]),
  ]);
  answers = JSON.parse(readFileSync(join(folder, "answers.json"), "utf8"));
  [server, report] = [await serve(warehouse, stdout), stderr];
}, 600_000);

test("nothing is left out", () => {
  expect(report).toMatch(/^Imported 6 datasets, 5 relationships, \d+ metrics\.\s*$/);
});

test.for(CASES.map((each, index) => [each.title, each.ours, index] as const))("%s", async ([, ours, index]) => {
  const { data, error } = await server.call("query-metrics", ours);
  expect(error).toBeUndefined();
  expect(answers[index].length).toBeGreaterThan(1);
  expect(comparable(data.rows).sort()).toEqual(comparable(answers[index]).sort());
});

test("a count of a list, whose elements Boring Semantic Layer counts, is refused", async () => {
  expect((await server.call("query-metrics", { metrics: ["tag_count"] })).error).toMatch(/tags is a list/);
});
