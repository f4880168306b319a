import fc from "fast-check";
import { expect, test } from "vitest";
import { openLake } from "../support/lake.js";
import { SAMPLE_WAREHOUSE } from "../support/sample-lake.js";
import { metricsOf, relationship } from "./metric-lake.js";

// The oracle below evaluates each fact on its own, by walking rows in memory. It shares no code with the compiler.

type Cell = number | null;
type Row = { id: number; tag: Cell; n: Cell; p: Cell; q: Cell };
/** The many side, its foreign key, and the one side. */
type Edge = readonly [number, "p" | "q", number];

const SHAPES: Record<string, readonly Edge[]> = {
  star: [
    [0, "p", 1],
    [0, "q", 2],
    [3, "p", 1],
  ],
  chain: [
    [0, "p", 1],
    [1, "p", 2],
    [2, "p", 3],
  ],
  bridge: [
    [1, "p", 0],
    [1, "q", 2],
    [2, "p", 3],
  ],
};
const AGGREGATES: Record<string, (values: number[]) => Cell> = {
  "sum(%)": (values) => (values.length ? values.reduce((a, b) => a + b) : null),
  "avg(%)": (values) => (values.length ? values.reduce((a, b) => a + b) / values.length : null),
  "max(%)": (values) => (values.length ? Math.max(...values) : null),
  "count(%)": (values) => values.length,
  "count(DISTINCT %)": (values) => new Set(values).size,
};
const TESTS: Record<string, (tag: Cell) => boolean> = {
  "= 1": (tag) => tag === 1,
  "<> 1": (tag) => tag !== null && tag !== 1,
  "IS NULL": (tag) => tag === null,
};

const cell = (max: number) => fc.option(fc.integer({ min: 1, max }), { freq: 6 });
const table = fc
  .array(fc.record({ tag: cell(2), n: cell(9), p: cell(4), q: cell(4) }), { minLength: 1, maxLength: 5, size: "max" })
  .map((rows): Row[] => rows.map((row, index) => ({ id: index + 1, ...row })));
const which = fc.integer({ min: 0, max: 3 });
const condition = fc.array(fc.tuple(which, fc.constantFrom(...Object.keys(TESTS))), { minLength: 1, maxLength: 2 });
type Condition = readonly (readonly [number, string])[];

const scenario = fc.record({
  shape: fc.constantFrom(...Object.keys(SHAPES)),
  tables: fc.tuple(table, table, table, table),
  keyed: fc.boolean(),
  metrics: fc.array(
    fc.record({
      home: which,
      aggregate: fc.constantFrom(...Object.keys(AGGREGATES)),
      filter: fc.option(condition, { freq: 2 }),
    }),
    { minLength: 1, maxLength: 3 },
  ),
  by: fc.uniqueArray(which, { maxLength: 2 }),
  where: fc.option(condition, { freq: 2 }),
  /** One table's `tag` or `n` gives way to a metric for each of its rows. */
  per: fc.option(
    fc.record({
      of: which,
      column: fc.constantFrom("tag" as const, "n" as const),
      home: which,
      aggregate: fc.constantFrom("count(%)", "sum(%)"),
    }),
    { freq: 2 },
  ),
  /** A share of the first metric, written in the request, within this many of the groups. */
  share: fc.option(fc.integer({ min: 0, max: 1 }), { freq: 2 }),
  top: fc.boolean(),
  totals: fc.boolean(),
});

/** Every way to pick one related row of each table for a fact; a table with no related row gives undefined. */
function pickings(
  edges: readonly Edge[],
  tables: Row[][],
  at: number,
  row: Row | undefined,
  from = -1,
): Map<number, Row | undefined>[] {
  let found = [new Map([[at, row]])];
  for (const [many, key, one] of edges) {
    const next = many === at ? one : one === at ? many : from;
    if (next === from) continue;
    const related = (tables[next] ?? []).filter(
      (other) => row && (many === at ? row[key] === other.id : other[key] === row.id),
    );
    const below = (related.length ? related : [undefined]).flatMap((other) => pickings(edges, tables, next, other, at));
    found = found.flatMap((picked) => below.map((more) => new Map([...picked, ...more])));
  }
  return found;
}

type Picking = Map<number, Row | undefined>;
const meets = (picked: Picking, terms: Condition) =>
  terms.some(([t, check]) => TESTS[check]?.(picked.get(t)?.tag ?? null));

/** A picking lacks a row only for want of one: another of the same groups must not supply it. */
function disproves(other: Picking, picked: Picking, by: readonly number[], conditions: readonly Condition[]): boolean {
  if (by.some((t) => picked.get(t) && picked.get(t)?.tag !== other.get(t)?.tag)) return false;
  if (by.some((t) => !picked.get(t) && other.get(t)) && conditions.every((terms) => meets(other, terms))) return true;
  const filled = new Map([...picked].map(([t, row]) => [t, row ?? other.get(t)]));
  const settled = conditions.filter((terms) => terms.every(([t]) => picked.get(t)));
  return settled.every((terms) => meets(other, terms)) && !conditions.every((terms) => meets(filled, terms));
}

type Metric = { home: number; aggregate: string; filter: Condition | null };

/** Each group's value of each metric, by the JSON of its tags. */
function evaluate(edges: readonly Edge[], tables: Row[][], metrics: Metric[], by: number[], where: Condition | null) {
  const groups = new Map<string, Set<Row>[]>(by.length ? [] : [["[]", metrics.map(() => new Set())]]);
  for (const [m, { home, filter }] of metrics.entries()) {
    for (const fact of tables[home] ?? []) {
      const all = pickings(edges, tables, home, fact);
      const conditions = [filter, where].flatMap((terms) => (terms ? [terms] : []));
      for (const picked of all) {
        const tag = (t: number) => picked.get(t)?.tag ?? null;
        if (!conditions.every((terms) => meets(picked, terms))) continue;
        if (all.some((other) => disproves(other, picked, by, conditions))) continue;
        const key = JSON.stringify(by.map(tag));
        groups.set(key, groups.get(key) ?? metrics.map(() => new Set()));
        groups.get(key)?.[m]?.add(fact);
      }
    }
  }
  return new Map(
    [...groups].map(([key, facts]) => [key, metrics.map(({ aggregate }, m) => valueOver(facts[m] ?? [], aggregate))]),
  );
}

const valueOver = (facts: Iterable<Row>, aggregate: string): Cell =>
  AGGREGATES[aggregate]?.([...facts].flatMap(({ n }) => n ?? [])) ?? null;

const lake = openLake(SAMPLE_WAREHOUSE);

test("metrics over random star, chain and bridge schemas equal a plain evaluation in memory", {
  timeout: 600_000,
}, async () => {
  const property = fc.asyncProperty(scenario, async ({ shape, tables: stored, metrics, by, where, per, ...rest }) => {
    const edges = SHAPES[shape] ?? [];
    const field = (t: number, column: string) =>
      per?.of === t && per.column === column ? `per(t${t}, inner_metric)` : `t${t}.${column}`;
    const sql = (terms: Condition) => terms.map(([t, check]) => `${field(t, "tag")} ${check}`).join(" OR ");
    const model = {
      datasets: stored.map((rows, t) => ({
        name: `t${t}`,
        source: `SELECT COLUMNS(*)::INTEGER FROM (VALUES ${rows.map((r) => `(${[r.id, r.tag, r.n, r.p, r.q].map(String)})`)}) AS t(id, tag, n, p, q)`,
        primary_key: rest.keyed || per?.of === t ? ["id"] : [],
      })),
      relationships: edges.map(([many, key, one], index) => relationship(`r${index}`, `t${many}.${key}`, `t${one}.id`)),
      metrics: [
        ...metrics.map(({ home, aggregate, filter }, m) => ({
          name: `m${m}`,
          expression: aggregate.replace("%", field(home, "n")),
          filter: filter ? sql(filter) : undefined,
        })),
        ...(per ? [{ name: "inner_metric", expression: per.aggregate.replace("%", `t${per.home}.n`) }] : []),
      ],
    };
    const tables = stored.map((rows, t) =>
      rows.map((row) => {
        if (per?.of !== t) return row;
        const isRelated = (fact: Row) =>
          pickings(edges, stored, per.home, fact).some((picked) => picked.get(t) === row);
        return { ...row, [per.column]: valueOver(stored[per.home]?.filter(isRelated) ?? [], per.aggregate) };
      }),
    );

    const within = by.slice(0, rest.share ?? 0);
    const rowsBy = (groups: number[]): Cell[][] => {
      const kept = groups.slice(0, within.length);
      const wholes = evaluate(edges, tables, metrics.slice(0, 1), kept, where);
      return [...evaluate(edges, tables, metrics, groups, where)].map(([key, values]) => {
        const tags = JSON.parse(key);
        const [[part = null], [whole] = []] = [values, wholes.get(JSON.stringify(tags.slice(0, kept.length)))];
        return [...tags, ...values, ...(rest.share === null ? [] : [part !== null && whole ? part / whole : null])];
      });
    };
    const all = rowsBy(by);
    const first = (row: Cell[]) => row[by.length] ?? -1;
    const isTop = (row: Cell[]) =>
      !all.some((other) => within.every((_, at) => other[at] === row[at]) && first(other) > first(row));

    const fields = within.map((t) => field(t, "tag"));
    const share = rest.share === null ? [] : [`part = share(${["m0", ...fields]})`];
    const { rows, totals } = await metricsOf(lake, model).query([...metrics.map((_, m) => `m${m}`), ...share], {
      by: by.map((t) => field(t, "tag")),
      where: where ? sql(where) : undefined,
      having: rest.top
        ? `rank() OVER (${fields.map((name) => `PARTITION BY ${name}`)} ORDER BY m0 DESC) = 1`
        : undefined,
      totals: rest.totals,
    });
    const sorted = (some: readonly unknown[]) => some.map((row) => JSON.stringify(row)).sort();
    expect(sorted(rows)).toEqual(sorted(rest.top ? all.filter(isTop) : all));
    expect(totals).toEqual(rest.totals ? [...by.map(() => null), ...(rowsBy([])[0] ?? [])] : undefined);
  });
  await fc.assert(property, {
    seed: 20261225,
    numRuns: 10 * Number(process.env.PROPERTY_RUNS ?? 4),
    endOnFailure: true,
  });
});
