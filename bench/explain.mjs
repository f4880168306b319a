import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { interleaved, millis, ratio, requireSame } from "./measure.mjs";
import { HOME, salesLake } from "./setup.mjs";
import { ours } from "./sides.mjs";

const FIELDS = ["country", "channel", "category", "plan", "device", "tenant"].map((name) => `sales.${name}`);
const MODEL = {
  datasets: [{ name: "sales", source: "shop.sales", time: "day" }],
  metrics: [{ name: "revenue", expression: "sum(sales.amount)" }],
};

/** `explain-change` against one query that groups the same rows by the same fields. */
export async function explain({ runs }) {
  const [warehouse, models] = [salesLake(12_000_000), join(HOME, "sales-model")];
  mkdirSync(models, { recursive: true });
  writeFileSync(join(models, "sales.yaml"), JSON.stringify(MODEL));
  const server = await ours(warehouse, { "semantic-models": models });
  const years = { period: "2026", compare: "1 year" };
  const { explained, grouped } = await interleaved(
    {
      explained: () => server.tool("explain-change", { metric: "revenue", ...years }),
      grouped: () => server.tool("query-metrics", { metrics: ["revenue"], by: FIELDS, max_rows: 10, ...years }),
    },
    runs,
  );
  await server.close();
  const found = explained.value.drivers.map(({ segment }) => Object.values(segment).sort());
  requireSame("drivers", [[found.join(" ")]], [["channel2,country7"]]);
  const times = `${ratio(explained.ms / grouped.ms)} (${millis(explained.ms)} against ${millis(grouped.ms)})`;
  return [["`explain-change` on 12 million rows and six fields", "one `query-metrics` by those fields", times]];
}
