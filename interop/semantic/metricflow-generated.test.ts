import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { beforeAll, expect, test } from "vitest";
import type { Connection } from "../../test/support/client.js";
import { temporaryFolder } from "../../test/support/warehouse.js";
import { runPython } from "../writer.js";
import { cli } from "./corpus.js";
import { METRICS, MODEL, tablesSql } from "./metricflow-model.js";
import { comparable, serve, twinLake } from "./twin-lake.js";

// MetricFlow writes the SQL for generated requests, and a bare DuckDB runs it. The same model, imported from its YAML
// and from its manifest, must give those values.

const SEED = Number(process.env.METRICFLOW_SEED ?? 1);

/** MetricFlow's name, and ours. */
const FIELDS = {
  sale__channel: "sales.channel",
  sale__sold__day: "sales.sold",
  buyer__region: "customers.region",
  buyer__joined__month: "customers.joined",
};
const CONDITIONS = [
  ["sale__channel", "<> 'shop'"],
  ["buyer__region", "= 'south'"],
  ["buyer__region", "IS NULL"],
  ["buyer__region", "= 'nowhere'"],
  ["buyer__joined__month", "<= '2022-02-01'"],
  ["sale__sold__day", "<= '2024-01-20'"],
] as const;

const DAY = 86_400_000;
const MONTHS: Record<string, number> = { month: 1, quarter: 3, year: 12 };

/** MetricFlow widens a range to whole periods, so only those are asked for. Day 0 is a Monday. */
function periodStart(grain: string, day: number): number {
  const date = new Date(Date.UTC(2023, 0, 2 + day));
  const months = MONTHS[grain];
  if (grain === "cycle") return date.getTime() - ((date.getTime() - Date.UTC(2000, 0, 3)) % (28 * DAY));
  if (!months) return date.getTime() - (grain === "week" ? (day % 7) * DAY : 0);
  return Date.UTC(date.getUTCFullYear(), date.getUTCMonth() - (date.getUTCMonth() % months));
}

function rangeOf(grain: string, start: number | undefined, length: number): { from?: string; to?: string } {
  const first = periodStart(grain, start ?? 0);
  const later = [1, 7, 31, 92, 366].map((days) => periodStart(grain, (start ?? 400) + length + days));
  const [from, to] = [first, (later.find((time) => time > first) ?? first) - DAY].map((time) =>
    new Date(time).toISOString().slice(0, 10),
  );
  return { from: start === undefined ? undefined : from, to };
}

const isConversion = (metric: string) => metric.startsWith("converted");
/** A conversion is grouped and filtered by its visits. */
const ofVisits = <T>(request: T): T =>
  JSON.parse(
    JSON.stringify(request)
      .replace(/\bsale(?=__|s\.)/g, "visit")
      .replaceAll("sold", "seen"),
  );

const sometimes = <T>(values: readonly T[]) => fc.option(fc.constantFrom(...values), { freq: 2, nil: undefined });
const shapes = fc.record({
  other: sometimes(METRICS.filter((name) => !isConversion(name))),
  grain: fc.constantFrom("day", "day", "week", "month", "month", "quarter", "year", "cycle", undefined),
  group: sometimes(["sale__channel", "buyer__region", "buyer__joined__month"] as const),
  condition: sometimes(CONDITIONS),
  start: fc.option(fc.nat(450), { freq: 3, nil: undefined }),
  length: fc.nat(200),
});
const REQUESTS = fc.sample(fc.noBias(shapes), { seed: SEED, numRuns: 5 * METRICS.length }).map((shape, index) => {
  const { other, grain, group, start, length } = shape;
  const first = METRICS[index % METRICS.length] ?? "";
  const metrics = [...new Set([first, (!isConversion(first) && other) || []].flat())];
  const has = (pattern: RegExp) => metrics.some((name) => pattern.test(name));
  // Under an offset, MetricFlow works out a formula apart for each value that passes a filter, and never adds them up.
  const condition =
    has(/^(share|nested|rest|twice)_a/) && shape.condition?.[1].startsWith("<=") ? undefined : shape.condition;
  const hasSpine = has(/^dense/);
  // With a range and no grain, MetricFlow widens to the week of `sent`, and its SQL for a running total may not run.
  // Every customer joined before any range starts.
  const { from, to } =
    (!grain && has(/^(total|sent)/)) || has(/^(rare|big)_buyers/)
      ? {}
      : rangeOf(grain ?? "month", hasSpine ? (start ?? 0) : start, length);
  // Its start date would cut off what a window under an offset looks back at. Its filter on the time does not. With a
  // custom grain or offset_to_grain it fails on either date.
  const filtersBoth = grain === "cycle" || (grain && has(/_start$|^since/));
  const time = `{{ TimeDimension('metric_time', '${grain}') }}`;
  const since = from && grain && (filtersBoth || has(/^(window|mtd|twice)_ago/)) && `${time} >= '${from}'`;
  const until = to && filtersBoth && `${time} <= '${to}'`;
  const theirs = {
    metrics,
    by: [grain && `metric_time__${grain}`, group].filter(Boolean),
    where: [condition && `{{ Dimension('${condition[0]}') }} ${condition[1]}`, since, until].filter(Boolean),
    from: since ? undefined : from,
    to: until ? undefined : to,
  };
  const by = [grain && `time:${grain}`, group && FIELDS[group]].filter(Boolean);
  const range = since ? { period: `${from} to ${to}` } : { from, to };
  const ours = { metrics, by, where: condition && `${FIELDS[condition[0]]} ${condition[1]}`, ...range };
  // Only MetricFlow shows empty periods under a condition on the time, and only we do beside a window or an offset.
  const addsFilledRows =
    (hasSpine && condition?.[0] === "sale__sold__day") || (metrics.length > 1 && has(/^(dense|filled|filled_count)$/));
  const pair = isConversion(first) ? ofVisits({ theirs, ours }) : { theirs, ours };
  return { title: JSON.stringify(pair.ours), index, ...pair, hasSpine, addsFilledRows, group };
});

let twins: Awaited<ReturnType<typeof twinLake>>;
let servers: Connection[];
let answers: { sql?: string }[];
const counts = { answered: 0, refused: 0 };

beforeAll(async () => {
  const folder = temporaryFolder();
  writeFileSync(join(folder, "model.yaml"), MODEL);
  writeFileSync(join(folder, "requests.json"), JSON.stringify(REQUESTS.map(({ theirs }) => theirs)));
  [twins] = await Promise.all([
    twinLake(tablesSql(SEED)),
    runPython("metricflow", "semantic/metricflow_sql.py", [folder]),
  ]);
  answers = JSON.parse(readFileSync(join(folder, "answers.json"), "utf8"));
  const imports = await Promise.all(
    ["model.yaml", "semantic_manifest.json"].map((file) => cli("model", "import", join(folder, file))),
  );
  servers = await Promise.all(imports.map(({ stdout }) => serve(twins.warehouse, stdout)));
}, 600_000);

test.for(REQUESTS.map((request) => [request.title, request] as const))(
  "%s",
  async ([, { index, theirs, ours, hasSpine, addsFilledRows, group }], { skip }) => {
    const sql = answers[index]?.sql;
    if (!sql) return skip("MetricFlow refuses it");
    const { data, error } = await servers[index % 2].call("query-metrics", ours);
    counts[error ? "refused" : "answered"]++;
    if (error) return expect(error).toMatch(/^INVALID_ARGUMENT: .*looks back/);

    const result = (await twins.reference.runAndReadAll(sql)).getRowObjectsJson();
    const expected = result.map((row) => [...theirs.by, ...theirs.metrics].map((name) => row[`${name}`]));
    const groups = ours.by.length;
    const isBlank = (value: unknown) => value === null || (addsFilledRows && [0, -1].includes(Number(value)));
    // A row with no value is the same as no row. MetricFlow also shows an empty period as another field's NULL group.
    const shown = (row: readonly unknown[]) =>
      hasSpine && group && row[groups - 1] === null
        ? row.map((value, at) => (at < groups || Number(value) ? value : null))
        : row;
    const valued = (rows: readonly unknown[][]) =>
      comparable(rows.map(shown).filter((row) => !row.slice(groups).every(isBlank))).sort();
    expect(valued(data.rows)).toEqual(valued(expected));
  },
);

test("few of the requests that MetricFlow answers are refused", () => {
  expect(counts.answered).toBeGreaterThan(REQUESTS.length * 0.6);
  expect(counts.refused).toBeLessThan(counts.answered * 0.25);
});
