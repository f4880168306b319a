import type { CallContext } from "../../lakehouse/lakehouse.js";
import type { DatasetSource } from "../../semantic/metrics/resolve/dataset-source.js";
import type { ResolvedField } from "../../semantic/metrics/resolve/fields.js";
import { sqlName, sqlPath } from "../../semantic/metrics/sql-text.js";
import { render } from "../../semantic/metrics/template.js";
import { type Dataset, includesKey, isQuery, named, sameName } from "../../semantic/model/model.js";
import { datasetsOf, metricsOf, queriesOf, relationshipsOf, visibleNotes } from "../../semantic/model-lookup.js";
import type { VisibleField, VisibleRelationship } from "../../semantic/model-view.js";
import { distinctProse } from "../../semantic/prose.js";
import type { ColumnFacts, TableFacts, TableView } from "../../session/table-view.js";
import { metricSummary } from "../knowledge/articles.js";
import { abridged } from "../output/size.js";

const MAX_QUERIES = 10;
const MAX_METRIC_BYTES = 300;

interface Meaning {
  readonly description?: string;
  readonly synonyms?: readonly string[];
}

export type DescribedColumn = ColumnFacts & Meaning;

/** A field of the model that is no column: SQL must spell out its expression. */
export interface FormulaField extends Meaning {
  readonly name: string;
  readonly expression: string;
}

/** A table's columns, with all that the model says of it. */
export interface ModelledTable extends Meaning {
  readonly columns: readonly DescribedColumn[];
  readonly key: readonly string[];
  readonly fields: readonly FormulaField[];
  readonly joins: readonly TableJoin[];
  readonly metrics: readonly { readonly name: string; readonly description?: string }[];
  readonly verified_queries: readonly { readonly question: string; readonly sql: string }[];
  /** The descriptions of the model files that define its datasets. */
  readonly notes: readonly string[];
  readonly notices: readonly string[];
}

export async function modelledTable(
  { model }: CallContext,
  table: TableView,
  facts: TableFacts,
  asOf: string | undefined,
): Promise<ModelledTable> {
  const visible = await datasetsOf(model, table);
  const datasets = visible.map(({ dataset }) => dataset);
  const fields = visible.flatMap((each) => each.fields);
  const today = asOf !== undefined && visible.length ? await namesToday(table, asOf) : undefined;
  const ownNotes = model.model.notes.filter((note) => note.datasets.some((name) => named(datasets, name)));
  const declaredKey = datasets
    .map(({ primaryKey }) => primaryKey.map((name) => named(facts.columns, name)?.name))
    .find((key): key is string[] => key.length > 0 && key.every((name) => name !== undefined));
  const formulas = fields.flatMap(({ name, column, expression, ...words }) =>
    column !== undefined && named([{ name: column }], name)
      ? []
      : { name, expression: expression ?? column ?? name, ...meaningOf([words]) },
  );
  const renamed = [...(today ?? [])].flatMap(([then, now]) => (now && now !== then ? `${now} was ${then}` : []));

  return {
    ...meaningOf(datasets),
    columns: facts.columns.map((column) => {
      const name = today ? today.get(column.name) : column.name;
      const own = fields.filter((field) => name !== undefined && field.column === name);
      return { ...column, ...meaningOf([...own, { description: column.description, synonyms: [] }]) };
    }),
    key: facts.key.length ? facts.key : (declaredKey ?? []),
    fields: formulas,
    joins: (await relationshipsOf(model, datasets)).map((each) => joinFrom(datasets, each)),
    metrics: (await metricsOf(model, datasets)).map(({ metric }) => {
      const summary = metricSummary(metric);
      return { name: metric.name, ...(summary && { description: abridged(summary, MAX_METRIC_BYTES) }) };
    }),
    verified_queries: (await queriesOf(model, table, MAX_QUERIES)).map(({ question, sql }) => ({
      question,
      sql: sql.trim(),
    })),
    notes: (await visibleNotes(model, ownNotes)).map(({ description }) => description),
    notices: renamed.length
      ? [abridged(`Formulas, joins and queries use today's column names. At this point, ${renamed.join(", ")}.`, 400)]
      : [],
  };
}

/** The model names columns as they are today. Matching by field id keeps its words on the right one through renames. */
async function namesToday(table: TableView, asOf: string): Promise<Map<string, string | undefined>> {
  const now = new Map((await table.shape()).fields.map(({ id, name }) => [id, name]));
  return new Map((await table.shape({ asOf })).fields.map(({ id, name }) => [name, now.get(id)]));
}

function meaningOf(entries: readonly Pick<VisibleField, "description" | "synonyms">[]): Meaning {
  const description = distinctProse(entries.map((entry) => entry.description));
  const synonyms = [...new Set(entries.flatMap((entry) => entry.synonyms))];
  return { ...(description && { description }), ...(synonyms.length > 0 && { synonyms }) };
}

export interface TableJoin {
  readonly name: string;
  /** The other side: a table, or a query in parentheses. */
  readonly table: string;
  readonly on: string;
  /** From the described table to the other. */
  readonly cardinality: "many-to-one" | "one-to-many" | "one-to-one";
  /** What the names in `on` stand for, where they are not the tables' own. */
  readonly aliases?: Readonly<Record<string, string>>;
  readonly description?: string;
}

/** A relationship as SQL, seen from one of these datasets. */
function joinFrom(datasets: readonly Dataset[], { relationship, join }: VisibleRelationship): TableJoin {
  const { sources, keys, condition } = join;
  const alias = { from: join.from.name, to: join.from === join.to ? relationship.name : join.to.name };
  const sql = (side: "from" | "to", value: ResolvedField): string =>
    value.column === undefined
      ? value.sql.replaceAll(`${sqlName(value.source.dataset.name)}.`, () => `${sqlName(alias[side])}.`)
      : sqlPath([alias[side], value.column]);
  const tests = keys.map(([from, to]) => `${sql("from", from)} = ${sql("to", to)}`);
  if (condition) {
    const text = render(condition.template, (name) => {
      const value = condition.values.get(name);
      return value ? sql(...value) : sqlPath(name.path);
    });
    tests.push(`(${text})`);
  }
  const aliases = (["from", "to"] as const)
    .filter((side) => !goesBy(sources[side], alias[side]))
    .map((side) => [alias[side], sourceSql(sources[side])]);
  const isMany = datasets.includes(join.from);
  const oneToOne = join.unique && includesKey(join.from, relationship.fromColumns);
  return {
    name: relationship.name,
    table: sourceSql(isMany ? sources.to : sources.from),
    on: tests.join(" AND "),
    cardinality: oneToOne ? "one-to-one" : isMany ? "many-to-one" : "one-to-many",
    ...(aliases.length > 0 && { aliases: Object.fromEntries(aliases) }),
    ...(relationship.description && { description: relationship.description }),
  };
}

function goesBy({ dataset, tables }: DatasetSource, alias: string): boolean {
  return !isQuery(dataset.source) && sameName(tables[0]?.parts.at(-1) ?? "", alias);
}

function sourceSql(source: DatasetSource): string {
  return source.sql(({ name }) => name);
}
