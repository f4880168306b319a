import { Document, isMap, isScalar, isSeq, visit } from "yaml";
import { isRecord } from "../../text-files/validation.js";
import { sqlName, sqlPath } from "../metrics/sql-text.js";
import {
  GRAINS,
  type Grain,
  type Metric,
  type MetricLabels,
  type Model,
  named,
  type PeriodValue,
  STATUSES,
  sameName,
} from "../model/model.js";
import { combineModels, readModel } from "../model/read-model.js";
import { LeftOut } from "./conversion.js";

// The model that an importer builds, with the keys that its YAML will have.

export interface Documentation {
  readonly description?: string;
  readonly synonyms?: readonly string[];
}

export interface FieldDraft extends Documentation {
  readonly name: string;
  readonly expression?: string;
  readonly grain?: Grain;
}

export interface RelationshipDraft {
  readonly name: string;
  readonly from: string;
  readonly to: string;
  readonly from_columns: readonly string[];
  readonly to_columns: readonly string[];
  readonly condition?: string;
}

export interface MetricDraft extends Documentation, MetricLabels {
  readonly name: string;
  readonly expression: string;
  readonly filter?: string;
  readonly time?: string;
  readonly window?: string;
  readonly to_date?: Grain;
  readonly period_value?: PeriodValue;
  readonly offset?: string;
  readonly every_period?: true;
  readonly fill?: number;
  readonly attribution?: "last";
  readonly over_time?: "first" | "last";
  readonly conventions?: Metric["conventions"];
  readonly per?: readonly string[];
}

export interface CalendarDraft {
  readonly dataset: string;
  readonly date: string;
  readonly grains: Readonly<Record<string, string>>;
}

export interface ModelDraft {
  readonly calendar?: CalendarDraft;
  readonly datasets: readonly DatasetDraft[];
  readonly relationships: readonly RelationshipDraft[];
  readonly metrics: readonly MetricDraft[];
  /** The source's access rules, for the config. */
  readonly policies?: readonly PolicyDraft[];
}

export const NO_ROWS = "false";

export interface PolicyRule {
  readonly rows?: string;
  readonly columns?: Readonly<Record<string, string>>;
  readonly except?: readonly string[];
}

export interface PolicyDraft extends PolicyRule {
  /** What it stands for in the source. */
  readonly origin: string;
  readonly on: string;
}

export class DatasetDraft {
  readonly fields: FieldDraft[] = [];
  readonly uniqueKeys: string[][] = [];
  readonly joinPaths = new Map<string, string[]>();
  primaryKey: string[] = [];
  /** The name of a field, or the path to another dataset's. */
  time?: string | readonly string[];
  private readonly added = new Map<string, string>();

  constructor(
    readonly name: string,
    readonly source: string,
    private readonly documentation: Documentation,
  ) {}

  path(field: string): string {
    return sqlPath([this.name, field]);
  }

  /** A field that is this column. In a metric `dataset.name` is the field, so one that bears the name hides the column. */
  column(name: string): string {
    const field = named(this.fields, name);
    return (field?.expression ?? field?.grain) ? this.formula(`${name}_column`, sqlName(name)) : name;
  }

  /** A field for SQL that the source gives no name of its own. */
  formula(wish: string, expression: string): string {
    const known = this.added.get(expression);
    if (known) return known;
    const name = freeName(wish, this.fields);
    this.fields.push({ name, expression });
    this.added.set(expression, name);
    return name;
  }

  addUniqueKey(columns: readonly string[]): void {
    if (!this.uniqueKeys.some((key) => key.join() === columns.join())) this.uniqueKeys.push([...columns]);
  }

  toJSON(): object {
    const { name, source, documentation, primaryKey, uniqueKeys, time, fields } = this;
    return {
      name,
      source,
      ...documentation,
      primary_key: filled(primaryKey),
      unique_keys: filled(uniqueKeys),
      time: time && sqlPath([time].flat()),
      join_paths: this.joinPaths.size ? Object.fromEntries(this.joinPaths) : undefined,
      fields: filled(fields),
    };
  }
}

export const filled = <T>(list: readonly T[]): readonly T[] | undefined => (list.length ? list : undefined);

export function freeName(wish: string, taken: readonly { readonly name: string }[]): string {
  let name = wish;
  for (let n = 2; named(taken, name); n++) name = `${wish}_${n}`;
  return name;
}

/** A label that only restates the name is no synonym, and `{{ doc(…) }}` is no description. */
export function documentationOf(
  name: string,
  label: string | undefined,
  ...sentences: (string | undefined)[]
): Documentation {
  const restates = (text: string) => sameName(text.replaceAll(" ", "_"), name);
  const prose = sentences.flatMap((text) => text?.trim() || []).filter((text) => !restates(text) && !/\{\{/.test(text));
  const ended = prose.map((text, index) => (index < prose.length - 1 ? text.replace(/\w$/, "$&.") : text));
  return {
    description: ended.join(" ").replace(/\s+/g, " ") || undefined,
    synonyms: label && !restates(label) ? [label] : undefined,
  };
}

/** From a tool's free-form metadata, the first that has each key. A `format` such as `currency_eur` is no spreadsheet's. */
export function labelsFrom(...metadata: unknown[]): MetricLabels {
  const [unit, format, owner, status] = ["unit", "format", "owner", "status"].map((key) =>
    metadata
      .map((each) => (isRecord(each) ? each[key] : undefined))
      .find((value): value is string => typeof value === "string" && /^\S.{0,99}$/.test(value)),
  );
  return {
    unit,
    format: format && /^[^a-z1-9]*[#0][^a-z1-9]*$/.test(format.replace(/"[^"]*"/g, "")) ? format : undefined,
    owner,
    status: STATUSES.find((each) => each === status?.toLowerCase()),
  };
}

export function grainOf(written: string): Grain {
  const grain = GRAINS.find((each) => each === written.trim().toLowerCase().replace(/s$/, ""));
  if (!grain) throw new LeftOut(`"${written}" is no grain here. The grains are ${GRAINS.join(", ")}.`);
  return grain;
}

export function spanOf(written: string): string {
  const [, count, unit] = /^\s*([1-9]\d{0,4})\s+(\w+)\s*$/.exec(written) ?? [];
  if (!unit) throw new LeftOut(`"${written}" is not a span such as "7 days".`);
  return `${count} ${grainOf(unit)}${count === "1" ? "" : "s"}`;
}

/** The draft as the compiler will see it. */
export const modelOf = (draft: ModelDraft): Model => combineModels([readModel(yamlOf(draft), "the imported model")]);

export function yamlOf({ calendar, datasets, relationships, metrics }: ModelDraft): string {
  const value = { calendar, datasets, relationships: filled(relationships), metrics: filled(metrics) };
  return printed(new Document(value, { aliasDuplicateObjects: false }));
}

export function policiesYaml(policies: readonly PolicyDraft[]): string {
  const document = new Document(
    { policies: policies.map(({ origin, ...policy }) => policy) },
    { aliasDuplicateObjects: false },
  );
  const list = document.get("policies");
  for (const [at, item] of (isSeq(list) ? list.items : []).entries()) {
    const origin = policies[at]?.origin;
    if (isMap(item) && origin !== policies[at - 1]?.origin) item.commentBefore = ` ${origin}`;
  }
  return printed(document);
}

function printed(document: Document): string {
  visit(document, {
    Seq(_, list) {
      list.flow = list.items.every(isScalar);
    },
  });
  return document.toString({ lineWidth: 0, flowCollectionPadding: false });
}
