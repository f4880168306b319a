import { pacer } from "../../async/pacer.js";
import type { Json } from "../../engine/engine.js";
import type { CallContext } from "../../lakehouse/lakehouse.js";
import { labelsOf } from "../../semantic/metric-labels.js";
import { invalid } from "../../semantic/metrics/model-errors.js";
import { queryMetrics } from "../../semantic/metrics/query-metrics.js";
import type { MetricRequest } from "../../semantic/metrics/request.js";
import type { Formula } from "../../semantic/metrics/resolve/formula.js";
import { sqlName, where } from "../../semantic/metrics/sql-text.js";
import { quoteText } from "../../sql/quote.js";
import { jsonBytes, leadingItems } from "../output/size.js";
import { allCells, dot, holds, type Segment, totalsOver } from "./cube.js";
import { type Decomposition, decompose } from "./decompose.js";
import { defaultFields } from "./fields.js";
import { type Figures, figuresFrom, figuresOver, type MixAndRate, mixAndRate } from "./figures.js";
import { type Comparison, type CubeReading, MAX_CELLS, readCube } from "./read-cube.js";
import { findDrivers } from "./search.js";

const MAX_CUBE_BYTES = 64_000_000;

export interface ExplainRequest
  extends Partial<Record<"period" | "from" | "to" | "compare" | "compare_as_of" | "where" | "as_of", string>> {
  readonly metric: string;
  readonly by?: readonly string[];
  readonly snapshots?: readonly string[];
}

export interface Driver extends Figures, Partial<MixAndRate> {
  readonly segment: Readonly<Record<string, Json>>;
}

export interface Explanation extends Figures {
  readonly unit?: string;
  readonly format?: string;
  readonly drivers: readonly Driver[];
  /** What lies in no driver. */
  readonly rest?: Figures;
  /** Those that were searched. */
  readonly fields: readonly string[];
  readonly snapshots: readonly string[];
  readonly snapshots_before?: readonly string[];
  readonly notices: readonly string[];
}

/** The segments that account for a metric's change. All its SQL comes from the metric compiler, and runs as the caller. */
export async function explain(context: CallContext, args: ExplainRequest): Promise<Explanation> {
  const { session, model, limits } = context;
  const visible = await model.require(args.metric);
  const { name } = visible.metric;
  const metric = await decompose(name, visible.formula, session);
  const { compile, ...comparison } = comparisonOf(context, args, name);

  const when = { asOf: args.as_of, snapshots: args.snapshots };
  const chosen = args.by?.length ? undefined : await defaultFields(model, visible, Boolean(metric.denominator), when);
  let fields = chosen?.fields ?? args.by ?? [];
  const skipped = chosen?.skipped ?? [];
  if (!fields.length) throw invalid(`${name} has no field that sorts its rows into segments. Name some in by.`);
  // The metric itself is compiled first, so that mistakes and notices are in its own terms.
  let compiled = await compile(fields);
  const typeOf = (column: string) => compiled.columns.find((each) => each.name === column)?.type ?? "";
  if (!/INT$|INTEGER|DECIMAL|DOUBLE|FLOAT/.test(typeOf(name))) throw invalid(`${name} is not a number.`);
  let reading = await readCube(metric, fields, comparison);
  /** Searches only these of the default fields, if that leaves any. */
  const narrowTo = async (kept: readonly string[]): Promise<boolean> => {
    if (!chosen || !kept.length || kept.length === fields.length) return false;
    skipped.push(...fields.filter((field) => !kept.includes(field)));
    fields = kept;
    compiled = await compile(fields);
    reading = await readCube(metric, fields, comparison);
    return true;
  };
  await narrowTo(fields.filter((_, field) => !reading.fields[field]?.marksSide));

  const mayOverlap = metric.parts.some(
    ({ aggregate, overTime }) => overTime || !aggregate.plain || aggregate.name.startsWith("approx"),
  );
  let addsUp = !(mayOverlap || /\bJOIN\b/.test(compiled.sql)) || (await cellsAddUp(metric, reading, comparison));
  // Revenue for each buyer cannot be split by the channel of an order, but can by the country of a buyer.
  if (!addsUp && metric.parts.length > 1 && (await narrowTo(fields.filter((field) => chosen?.related.has(field)))))
    addsUp = await cellsAddUp(metric, reading, comparison);
  if (!addsUp && metric.parts.length > 1) {
    throw invalid(
      `${name} cannot be split by ${fields.join(", ")}: something that it counts lies in several segments. Name fields in by that it has one value of, or explain its parts.`,
    );
  }
  const { cube, result } = reading;
  const isEmpty = ([0, 1] as const).map((side) =>
    metric.denominator
      ? !dot(metric.denominator, totalsOver(cube, allCells(cube), side))
      : !cube.parts.some(({ total }) => total[side].some(Boolean)),
  );
  const segments = isEmpty.some(Boolean) ? [] : await findDrivers(cube, pacer(session.call.signal));
  const { whole, drivers, rest } =
    addsUp && !isEmpty.every(Boolean)
      ? fromCells(metric, reading, segments)
      : await fromQueries(name, fields, reading, segments, { ...comparison, compile });

  const labelled = drivers.map(({ segment, figures }) => ({
    segment: Object.fromEntries(
      segment.map(([field, code]) => {
        const name = fields[field] ?? "";
        return [name, typed(reading.fields[field]?.values[code - 1] ?? null, typeOf(name))];
      }),
    ),
    ...figures,
  }));
  const overlap = allCells(cube).some((cell) => drivers.filter(({ segment }) => holds(cube, segment, cell)).length > 1);
  const notices = [
    isEmpty.some(Boolean)
      ? `${name} has nothing ${isEmpty[0] ? (isEmpty[1] ? "to compare" : "before") : "after"}, so no segment stands out.`
      : !drivers.length &&
        "No segment stands out: the change is spread evenly over these fields, or differs among them no more than by chance.",
    drivers.length &&
      metric.denominator &&
      "before, after and change are each segment's own ratio. mix and rate are what it added to the change of the whole: by its weight, and by its own ratio.",
    overlap && "Some drivers share rows, so their changes do not add up.",
    !addsUp &&
      drivers.length &&
      `${name} does not add up over segments, so a driver's change is not its part of the whole change.`,
    reading.isCondensed &&
      `The fields have over ${MAX_CELLS} combinations, so only the values that moved most were searched. Fewer fields in by search more of them.`,
    skipped.length && `Not searched, unless named in by: ${leadingItems(skipped, 400).join(", ")}.`,
    ...compiled.notices,
    ...result.notices,
  ].filter((notice) => typeof notice === "string");
  const { unit, format } = labelsOf(visible.metric, model.model);
  const { snapshots, snapshots_before } = compiled;
  const reply = {
    ...whole,
    ...(unit && { unit }),
    ...(format && { format }),
    drivers: labelled,
    ...(rest && { rest }),
    fields,
    snapshots,
    ...(snapshots_before && { snapshots_before }),
    notices: [...new Set(notices)],
  };
  if (jsonBytes(reply) <= limits.maxResultBytes) return reply;
  const cut = { ...reply, drivers: [], notices: [...reply.notices, "Some drivers do not fit limits.max-result-size."] };
  return { ...cut, drivers: leadingItems(labelled, limits.maxResultBytes - jsonBytes(cut)) };
}

/** As a result would give it. */
function typed(text: string | null, type: string): Json {
  if (text === null) return null;
  if (type === "BOOLEAN") return text === "true";
  const isExact = /^(DOUBLE|FLOAT)$/.test(type) ? Number.isFinite : Number.isSafeInteger;
  return /^(DOUBLE|FLOAT)$|INT$|INTEGER$/.test(type) && isExact(Number(text)) ? Number(text) : text;
}

function comparisonOf({ session, model, contracts }: CallContext, args: ExplainRequest, name: string) {
  const { period, from, to, snapshots, as_of: asOf, compare_as_of: compareAsOf } = args;
  if (!compareAsOf && !period && !(from && to)) throw invalid("Give period, or from and to, or compare_as_of.");
  const compare = args.compare || (compareAsOf ? undefined : "previous period");
  const request = { period, from, to, where: args.where?.trim() || undefined, asOf, snapshots, compare, compareAsOf };
  const compile = (by: readonly string[], more: Partial<MetricRequest> = {}) =>
    queryMetrics(
      session,
      model,
      { ...request, metrics: [name], by, orderBy: [], asTable: { ownPoint: false }, ...more },
      (...key) => contracts.duplicatesOf(...key),
    );
  return {
    compile,
    async sqlOf(parts: ReadonlyMap<string, Formula>, by: readonly string[]) {
      const { sql } = await compile(by, { metrics: [...parts.keys()], parts, dryRun: true });
      return sql.replace(/\nORDER BY [^\n]* NULLS LAST$/, "");
    },
    run: (sql: string) => session.query({ sql, asOf, snapshots, maxBytes: MAX_CUBE_BYTES, floatSums: true }),
  };
}

/** A distinct count may, and so may a fact that a join puts in several groups. Only the data can tell. */
async function cellsAddUp(
  { parts }: Decomposition,
  { cube }: CubeReading,
  { sqlOf, run }: Comparison,
): Promise<boolean> {
  const { rows } = await run(await sqlOf(new Map(parts.map((part, at) => [`part_${at}`, [part]])), []));
  return ([0, 1] as const).every((side) =>
    totalsOver(cube, allCells(cube), side).every((sum, at) => {
      const total = Number(rows[0]?.[3 * at + 1 - side]);
      return Math.abs(sum - total) <= 1e-10 * Math.max(1, Math.abs(total));
    }),
  );
}

interface Breakdown {
  readonly whole: Figures;
  readonly drivers: readonly { readonly segment: Segment; readonly figures: Omit<Driver, "segment"> }[];
  readonly rest?: Figures;
}

function fromCells(metric: Decomposition, { cube }: CubeReading, segments: readonly Segment[]): Breakdown {
  const all = allCells(cube);
  const rest = all.filter((cell) => !segments.some((segment) => holds(cube, segment, cell)));
  const drivers = segments.map((segment) => {
    const cells = all.filter((cell) => holds(cube, segment, cell));
    return { segment, figures: { ...figuresOver(cube, cells, metric), ...mixAndRate(cube, cells, rest) } };
  });
  const whole = figuresOver(cube, all, metric);
  return { whole, drivers, rest: drivers.length && rest.length ? figuresOver(cube, rest, metric) : undefined };
}

/** Where cells do not add up, they only point to segments, and the metric is computed afresh for each. */
async function fromQueries(
  name: string,
  fields: readonly string[],
  reading: CubeReading,
  segments: readonly Segment[],
  { compile, run }: Pick<ReturnType<typeof comparisonOf>, "compile" | "run">,
): Promise<Breakdown> {
  const figuresOf = async (segment: Segment) => {
    const by = segment.map(([field]) => fields[field] ?? "");
    const tests = segment.map(([field, code], at) => {
      const text = reading.fields[field]?.values[code - 1];
      return `CAST(${sqlName(by[at] ?? "")} AS VARCHAR) ${typeof text === "string" ? `= ${quoteText(text)}` : "IS NULL"}`;
    });
    const { sql } = await compile(by, { dryRun: true });
    const { rows } = await run(`SELECT ${sqlName(`${name}_before`)}, ${sqlName(name)} FROM (${sql}) ${where(tests)}`);
    // With a value on neither side, as past the end of the data, 0 would be made up.
    const [before = null, after = null] = rows[0] ?? [];
    const missing = before === null && after === null ? Number.NaN : 0;
    return figuresFrom(Number(before ?? missing), Number(after ?? missing));
  };
  const drivers = [];
  for (const segment of segments) drivers.push({ segment, figures: await figuresOf(segment) });
  return { whole: await figuresOf([]), drivers: drivers.filter(({ figures }) => figures.change) };
}
