import { labelsOf } from "../../semantic/metric-labels.js";
import type { Metric, Model, Span, Window } from "../../semantic/model/model.js";
import type {
  ModelView,
  VisibleDataset,
  VisibleField,
  VisibleMetric,
  VisibleQuery,
} from "../../semantic/model-view.js";
import type { VisiblePage } from "../../semantic/wiki.js";
import type { TableName } from "../../table/names.js";
import { meaning, oneLine, sqlBlock } from "../output/text.js";

/** Markdown on one thing. */
export interface Article {
  readonly title: string;
  readonly text: string;
}

export function pageArticle({ title, markdown, tables, caution }: VisiblePage): Article {
  return { title, text: paragraphs([markdown, caution && `Caution: ${caution}`, tableLine(tables)]) };
}

/** A metric's description for a list, where a deprecated one must not pass for current. */
export function metricSummary({ status, description }: Metric): string | undefined {
  return status ? `[${status}] ${description ?? ""}`.trim() : description;
}

/** A definition, as labels and their values. */
export function metricFacts(metric: Metric, model: Model): [string, string][] {
  const { synonyms, expression, filter, time, window, offset, fill, overTime, per } = metric;
  const { status, owner, unit, format } = labelsOf(metric, model);
  return Object.entries({
    Status: status,
    Owner: owner,
    Unit: unit,
    Format: format,
    "Also called": synonyms.join(", "),
    Expression: expression,
    Filter: filter,
    "Dated by": time,
    Window: window && windowText(window),
    "Value of a longer period": metric.periodValue && `the ${metric.periodValue} of its daily values`,
    Offset: offset && (offset.count ? `${spanText(offset)} earlier` : `the start of the ${offset.unit}`),
    "In place of NULL": fill?.toString(),
    "Over time": overTime && `the ${overTime} value${per.length ? ` per ${per.join(", ")}` : ""}, not a sum`,
    Attribution: metric.attribution && "each row counts once, at the last of its times",
  }).filter((fact): fact is [string, string] => Boolean(fact[1]));
}

export async function metricArticle(model: ModelView, visible: VisibleMetric): Promise<Article> {
  const { name, description } = visible.metric;
  const facts = [
    ...metricFacts(visible.metric, model.model),
    ["Dimensions", (await model.dimensionsOf(visible)).join(", ")],
  ].flatMap(([label, value]) => (value ? oneLine(`- ${label}: ${value}`) : []));
  const usage = `Compute it with query-metrics: ${JSON.stringify({ metrics: [name] })}`;
  return {
    title: name,
    text: paragraphs([`# Metric: ${name}`, description, facts.join("\n"), usage, tableLine(visible.tables)]),
  };
}

export function queryArticle({ question, description, sql, tables }: VisibleQuery): Article {
  const heading = `# Verified query: ${oneLine(question)}`;
  return { title: question, text: paragraphs([heading, description, sqlBlock(sql), tableLine(tables)]) };
}

/** For a dataset that is a query, and so has no table to describe. */
export function datasetArticle({ dataset, fields, tables }: VisibleDataset): Article {
  const lines = fields.map((field) => oneLine(`- ${field.name}${meaning(field)}`)).join("\n");
  const heading = `# Dataset: ${dataset.name}`;
  return {
    title: dataset.name,
    text: paragraphs([heading, dataset.description, sqlBlock(dataset.source), lines, tableLine(tables)]),
  };
}

export function fieldArticle({ dataset, tables }: VisibleDataset, field: VisibleField): Article {
  const title = `${dataset.name}.${field.name}`;
  const also = field.synonyms.length ? `Also called: ${field.synonyms.join(", ")}` : undefined;
  const sql = `In SQL: ${field.expression ?? field.column ?? field.name}`;
  return { title, text: paragraphs([`# Field: ${title}`, field.description, also, sql, tableLine(tables)]) };
}

export function paragraphs(blocks: readonly (string | undefined)[]): string {
  return blocks.filter(Boolean).join("\n\n");
}

function tableLine(tables: readonly TableName[]): string | undefined {
  return tables.length
    ? `Tables: ${tables
        .map(({ name }) => name)
        .sort()
        .join(", ")}`
    : undefined;
}

function spanText({ count, unit }: Span): string {
  return `${count} ${unit}${count === 1 ? "" : "s"}`;
}

function windowText(window: Window): string {
  switch (window.kind) {
    case "all":
      return "all time, to the end of each period";
    case "span":
      return `the ${spanText(window.span)} to the end of each period`;
    case "to-date":
      return `${window.grain} to date`;
  }
}
