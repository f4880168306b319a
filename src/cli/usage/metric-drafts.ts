import { hasCode, LakehouseError } from "../../errors.js";
import type { CallContext } from "../../lakehouse/lakehouse.js";
import type { Session } from "../../query/session.js";
import { sqlName, UniqueNames } from "../../semantic/metrics/sql-text.js";
import { conditionTemplates, expressionTemplate, namesIn } from "../../semantic/metrics/template.js";
import { type Dataset, isQuery, type Metric, type Model, named } from "../../semantic/model/model.js";
import { combineModels, readModel } from "../../semantic/model/read-model.js";
import { ModelView } from "../../semantic/model-view.js";
import { splitName } from "../../table/names.js";
import { queryMetrics } from "../../tools/query-metrics.js";
import { quoted } from "../output.js";
import { type Aggregate, aggregatesIn, spelt } from "./aggregates.js";

const MIN_REPEATS = 2;
const MAX_DRAFTS = 20;

export interface QueryShape {
  /** In full. */
  readonly tables: readonly string[];
  readonly count: number;
  readonly principals: readonly string[];
  readonly examples: readonly string[];
}

export interface MissingMetric {
  readonly table: string;
  readonly count: number;
  readonly principals: readonly string[];
  /** One of the queries. */
  readonly sql: string;
  /** A model file, as YAML. Absent if the aggregate does not compile as a metric. */
  readonly draft?: string;
}

interface Group extends Aggregate {
  readonly count: number;
  readonly principals: readonly string[];
  readonly sql: string;
}

/** The aggregates that raw SQL keeps computing and no metric defines, the most frequent first. */
export async function missingMetrics(shapes: readonly QueryShape[], context: CallContext): Promise<MissingMetric[]> {
  const { model } = context.model;
  const names = new UniqueNames([...model.metrics, ...model.datasets].map(({ name }) => name));
  const missing: MissingMetric[] = [];
  for (const group of await repeatedAggregates(shapes, context.session)) {
    if (missing.length === MAX_DRAFTS) break;
    const { table, count, principals, sql } = group;
    const dataset = await datasetFor(group, model.datasets, context.session);
    if (dataset && (await isDefined(group, dataset, model.metrics, context.session))) continue;
    const draft = draftOf(group, dataset, names);
    missing.push({ table, count, principals, sql, ...((await compiles(draft, model, context)) && { draft }) });
  }
  return missing;
}

/** An aggregate keeps the conditions that all of its queries share. */
async function repeatedAggregates(shapes: readonly QueryShape[], session: Session): Promise<Group[]> {
  const groups = new Map<string, Group>();
  for (const { tables, count, principals, examples } of shapes) {
    const counted = new Set<string>();
    for (const sql of examples) {
      for (const aggregate of await aggregatesIn(sql, tables, session).catch(unlessUnfit([]))) {
        const key = `${aggregate.table} ${spelt(aggregate.expression, "t")}`;
        const known = groups.get(key) ?? { ...aggregate, count: 0, principals: [], sql };
        const own = new Set(aggregate.conditions.map((each) => spelt(each, "t")));
        groups.set(key, {
          ...known,
          alias: known.alias || aggregate.alias,
          conditions: known.conditions.filter((each) => own.has(spelt(each, "t"))),
          count: known.count + (counted.has(key) ? 0 : count),
          principals: [...new Set([...known.principals, ...principals])].sort(),
        });
        counted.add(key);
      }
    }
  }
  return [...groups.values()].filter(({ count }) => count >= MIN_REPEATS).sort((a, b) => b.count - a.count);
}

/** One on the table as it stands, where no formula has taken the name of a column that is needed. */
async function datasetFor({ table, expression, conditions }: Group, datasets: readonly Dataset[], session: Session) {
  const columns = [expression, ...conditions].flatMap(namesIn).map(({ path: [name = ""] }) => name);
  for (const { name, source, fields, problem } of datasets) {
    const isShadowed = columns.some(
      (column) => (named(fields, column)?.expression ?? column).toLowerCase() !== column.toLowerCase(),
    );
    if (!problem && !isShadowed && !isQuery(source) && (await session.find(source))?.name === table) return name;
  }
  return undefined;
}

/** Whether a metric has this aggregate, and no filter that the queries lack. */
async function isDefined(
  group: Group,
  dataset: string,
  metrics: readonly Metric[],
  session: Session,
): Promise<boolean> {
  const conditions = group.conditions.map((each) => spelt(each, dataset));
  for (const { expression, filter, window, offset, problem } of metrics) {
    if (problem || window || offset) continue;
    const own = await expressionTemplate(expression, session).catch(unlessUnfit([]));
    if (spelt(own, dataset) !== spelt(group.expression, dataset)) continue;
    const filters = filter ? await conditionTemplates(filter, session).catch(unlessUnfit([])) : [];
    if (filters.every((each) => conditions.includes(spelt(each, dataset)))) return true;
  }
  return false;
}

/** Its names differ from the model's and from every other draft's, so any of them can be pasted, in any order. */
function draftOf(
  { table, expression, conditions, alias, count }: Group,
  known: string | undefined,
  names: UniqueNames,
): string {
  const word = (text: string) =>
    text
      .toLowerCase()
      .replace(/[^a-z\d]+/g, "_")
      .replace(/^[_\d]+|_$/g, "")
      .slice(0, 50);
  const free = (...wishes: string[]) =>
    names.take(...wishes.map(word).filter((wish) => wish.length > 2 && sqlName(wish) === wish));
  const last = splitName(table).at(-1) ?? "";
  const dataset = known ?? free(last, `${last}_rows`, "dataset");
  const sql = spelt(expression, dataset);
  const filter = conditions.map((each) => spelt(each, dataset)).join(" AND ");
  return [
    ...(known ? [] : ["datasets:", `  - { name: ${quoted(dataset)}, source: ${quoted(table)} }`]),
    "metrics:",
    `  - name: ${quoted(free(alias, sql, "metric"))}`,
    `    description: Drafted from ${count} queries. Say what it means.`,
    "    status: draft",
    `    expression: ${quoted(sql)}`,
    ...(filter ? [`    filter: ${quoted(filter)}`] : []),
    "",
  ].join("\n");
}

async function compiles(draft: string, model: Model, context: CallContext): Promise<boolean> {
  const part = readModel(draft, "draft.yaml");
  const view = new ModelView(combineModels([model, part]), context.session);
  const args = { metrics: part.metrics.map(({ name }) => name), dry_run: true };
  return queryMetrics.answer(args, { ...context, model: view }).then(() => true, unlessUnfit(false));
}

/** For what callers wrote, and for tables that have changed or gone since. */
const unlessUnfit =
  <T>(fallback: T) =>
  (error: unknown): T => {
    if (!(error instanceof LakehouseError) || hasCode(error, "TIMEOUT", "INTERNAL")) throw error;
    return fallback;
  };
