import { quoteText } from "../../../sql/quote.js";
import { sqlName } from "../../metrics/sql-text.js";
import { hasAggregate, namesIn, type SqlParser } from "../../metrics/template.js";
import { named } from "../../model/model.js";
import { LeftOut } from "../conversion.js";
import { andSql, parseExpression } from "../imported-sql.js";
import { DBT_GRAINS, type DbtDataset, declaredGrain } from "./datasets.js";
import type { EntityGraph } from "./graph.js";
import type { DbtDimension } from "./schema.js";

const TAG = /\{\{(.*?)\}\}/gs;
const CALL =
  /^(Dimension|TimeDimension|Entity)\('(\w+)'(?:,(?:time_granularity_name=)?'(\w+)')?(?:,entity_path=\[([\w',]*)\])?\)(?:\.grain\('(\w+)'\))?$/;
const METRIC = /^Metric\((?:metric_name=)?'(\w+)',(?:group_by=)?\['(\w+)'\]\)$/;
const DATE_PART = /,date_part_name='(\w+)'|\.date_part\('(\w+)'\)/;
const PARTS = new Map(
  Object.entries({ year: "year", quarter: "quarter", month: "month", day: "day", dow: "isodow", doy: "dayofyear" }),
);

/** The rows that a measure aggregates, and what `metric_time` means for them. */
export interface Facts {
  readonly factDataset: DbtDataset;
  readonly time?: DbtDimension;
}

export interface ConvertedFilter {
  readonly sql?: string;
  /** It tests the time of the facts themselves. */
  readonly onTime: boolean;
}

/** dbt's filters, which are SQL with Jinja calls for fields, as one condition that is right for all of `facts`. */
export async function filterOf(
  filters: readonly string[],
  facts: readonly Facts[],
  graph: EntityGraph,
  parser: SqlParser,
  factsOf: (metric: string) => Promise<readonly Facts[]>,
): Promise<ConvertedFilter> {
  const calls = filters.map((filter) => [...filter.matchAll(TAG)].map(([, call = ""]) => call));
  const tested = new Map<string, (facts: Facts) => { sql: string; onTime: boolean }>();
  for (const call of calls.flat()) {
    const [, metric, entity] = METRIC.exec(compacted(call)) ?? [];
    if (!metric || !entity) continue;
    const inner = await factsOf(metric);
    tested.set(call, ({ factDataset }) => ({ sql: perSql(metric, entity, inner, factDataset, graph), onTime: false }));
  }
  const fields = facts.map((each) =>
    calls.map((all) => all.map((call) => tested.get(call)?.(each) ?? fieldOf(call, each, graph))),
  );
  const [first = [], ...others] = fields;
  if (others.some((other) => other.flat().some(({ sql }, index) => sql !== first.flat()[index]?.sql))) {
    throw new LeftOut("Its filter means a different field for each of its inputs. Put a filter on each input.");
  }
  const conditions: string[] = [];
  for (const [index, filter] of filters.entries()) {
    const bare = await parseExpression(filter.replace(TAG, "(NULL)"), parser);
    const [stray] = namesIn(bare);
    if (stray) throw new LeftOut(`Its filter names ${stray.path.join(".")} without {{ Dimension(…) }}.`);
    if (hasAggregate(bare)) throw new LeftOut("Its filter holds an aggregate.");
    const pending = [...(first[index] ?? [])];
    const sql = filter.replace(TAG, () => pending.shift()?.sql ?? "").trim();
    // A comment at its end would swallow what follows.
    conditions.push(sql.includes("--") ? `${sql}\n` : sql);
  }
  return { sql: andSql([...new Set(conditions)]), onTime: fields.flat(2).some(({ onTime }) => onTime) };
}

const compacted = (call: string): string => call.replace(/\s/g, "").replaceAll('"', "'");

/**
 * `Metric(metric, [entity])`, which MetricFlow takes over all time. It joins the metric by the entity's value, and `per`
 * by a row of the entity's own dataset. So a fact whose entity has no such row is an error, and never another number.
 */
function perSql(
  metric: string,
  written: string,
  inner: readonly Facts[],
  facts: DbtDataset,
  graph: EntityGraph,
): string {
  // `order__customer` is the customer of the metric's own rows, where those are orders.
  const [entity = "", ...links] = written.split("__").reverse();
  const isOwn = ({ factDataset: { entities, model } }: Facts) =>
    links.length < 2 &&
    links.every((link) => model.primary_entity === link || named(entities, link)?.type === "primary");
  const own = named(facts.entities, entity);
  const holder = [facts, ...graph.datasets].find((dataset) => {
    const key = [dataset.draft.primaryKey, ...dataset.draft.uniqueKeys].find(({ length }) => length);
    const sides = [facts, ...inner.map(({ factDataset }) => factDataset)];
    return (
      key &&
      key.join() === named(dataset.entities, entity)?.key &&
      sides.every((side) => graph.joinsBy(side, entity, dataset))
    );
  });
  if (!own || !holder || !inner.every(isOwn))
    throw new LeftOut(
      `Its filter tests ${metric} for each ${written}, and no semantic model that both join has that as its key.`,
    );
  const value = `per(${sqlName(holder.name)}, ${sqlName(metric)}, all_time)`;
  if (holder === facts) return value;
  const isMissing = `${facts.draft.path(own.field)} IS NOT NULL AND ${holder.draft.path(named(holder.entities, entity)?.field ?? "")} IS NULL`;
  const message = `A ${entity} of ${facts.name} is not in ${holder.name}, so its ${metric} is not known.`;
  return `CASE WHEN ${isMissing} THEN error(${quoteText(message)}) ELSE ${value} END`;
}

function fieldOf(call: string, { factDataset, time }: Facts, graph: EntityGraph): { sql: string; onTime: boolean } {
  const compact = compacted(call);
  const [spelled = "", ...names] = DATE_PART.exec(compact) ?? [];
  const part = PARTS.get(names.join("").toLowerCase());
  const [, kind, written = "", given, path = "", chained] =
    CALL.exec(part ? compact.replace(spelled, "") : compact) ?? [];
  if (!kind) throw new LeftOut(`Its filter holds {{${call}}}, which is not run.`);
  const parts = [...(path.match(/\w+/g) ?? []), ...written.split("__")];
  const suffix = parts.length > 1 && DBT_GRAINS.includes(parts.at(-1) ?? "") ? parts.at(-1) : undefined;
  const isGrain = suffix && (parts.length > 2 || parts[0] === "metric_time");
  if (isGrain) parts.pop();
  const name = parts.pop() ?? "";
  const { sql, dimension } = graph.resolve(factDataset, parts, name === "metric_time" ? (time?.name ?? name) : name);
  const grain = (chained ?? given)?.toLowerCase() ?? (isGrain ? suffix : dimension && declaredGrain(dimension));
  if (grain && !DBT_GRAINS.includes(grain)) throw new LeftOut(`Its filter uses the custom grain ${grain}.`);
  if (dimension && declaredGrain(dimension) === "week" && (part || grain !== "week"))
    throw new LeftOut(`Its filter takes the ${part ?? grain} of ${name}, which is kept by week.`);
  if (part && grain !== (dimension && declaredGrain(dimension)))
    throw new LeftOut("Its filter takes both a grain and a date part.");
  return {
    sql: part ? `${part}(${sql})` : grain ? `date_trunc('${grain}', ${sql})` : sql,
    onTime: time !== undefined && dimension === time,
  };
}
