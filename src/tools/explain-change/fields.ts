import { hasCode } from "../../errors.js";
import { ifResolves, ifRuns } from "../../semantic/metrics/model-errors.js";
import { type DatasetSource, tableAt } from "../../semantic/metrics/resolve/dataset-source.js";
import type { ResolvedField } from "../../semantic/metrics/resolve/fields.js";
import { measuresOf } from "../../semantic/metrics/resolve/formula.js";
import { fieldsOf, type Resolver } from "../../semantic/metrics/resolve/resolver.js";
import { sqlName } from "../../semantic/metrics/sql-text.js";
import { includesKey, named, sameName } from "../../semantic/model/model.js";
import type { ModelView, VisibleMetric } from "../../semantic/model-view.js";
import type { When } from "../../session/versions.js";
import { joinName, splitName } from "../../table/names.js";

const MAX_FIELDS = 12;
const SAMPLE_ROWS = 20_000;
const LABEL_TYPES = /^(VARCHAR|BOOLEAN|UUID|ENUM|U?(TINYINT|SMALLINT|INTEGER|BIGINT))/;

interface Candidate {
  readonly name: string;
  readonly value: ResolvedField;
  readonly type: string;
  /** Its values among the first rows of its dataset. */
  readonly distinct: number;
  readonly isUnique: boolean;
}

/**
 * The fields to search when the caller names none: those that label the metric's rows and that the caller sees unmasked.
 * `skipped` are those that might have served, had they had fewer values or the metric fewer fields. `related` are those of
 * other datasets than the facts'.
 */
export async function defaultFields(
  view: ModelView,
  metric: VisibleMetric,
  isRatio: boolean,
  when: When,
): Promise<{ fields: string[]; skipped: string[]; related: ReadonlySet<string> }> {
  const { resolver, model } = view;
  const bySource = new Map<DatasetSource, Map<string, ResolvedField>>();
  for (const [name, value] of await groupableFields(view, metric)) {
    if (value.mask || value.pers?.length || value.kind === "date" || value.kind === "timestamp") continue;
    const { dataset } = value.source;
    if (value.column !== undefined && includesKey(dataset, [value.column])) continue;
    bySource.set(value.source, (bySource.get(value.source) ?? new Map()).set(name, value));
  }
  const candidates: Candidate[] = [];
  for (const [source, fields] of bySource) candidates.push(...(await sampled(source, fields, when, resolver)));

  // To say that revenue fell in large orders, or that the rate of refunds rose in refunded ones, explains nothing.
  const measures = measuresOf(metric.formula);
  const filtered = measures.map(({ filters }) => filters.flatMap(fieldsOf).map(({ value }) => value));
  const isShared = (field: ResolvedField) => filtered.every((each) => each.some(({ sql }) => sql === field.sql));
  const inputs = [
    ...measures
      .filter(({ aggregate }) => isRatio || aggregate.name !== "count")
      .flatMap(fieldsOf)
      .map(({ value }) => value),
    ...filtered.flat().filter((field) => isRatio && !isShared(field)),
  ];
  const isOutcome = ({ value, type }: Candidate) =>
    inputs.some((input) => {
      if (input.source !== value.source) return false;
      if (input.sql === value.sql) return isRatio || type !== "VARCHAR";
      if (value.column === undefined) return input.column !== undefined && value.reads.includes(input.column);
      return type.includes("INT") && input.reads.includes(value.column);
    });
  const isReference = ({ value }: Candidate) =>
    model.relationships.some(({ from, to, fromColumns }) => {
      const isSeen = [...bySource.keys()].some(({ dataset }) => sameName(dataset.name, to));
      return (
        isSeen && sameName(from, value.source.dataset.name) && fromColumns.some((each) => sameName(each, value.name))
      );
    });

  // A fact's id marks no segment. Of a customer's name, email and phone, the first will do.
  const isFact = ({ value }: Candidate) => metric.factDatasets.includes(value.source.dataset);
  const labels = candidates
    .filter((each) => LABEL_TYPES.test(each.type) && !isOutcome(each))
    .filter(
      (each, _, all) =>
        isFact(each) ||
        !each.isUnique ||
        each === all.find(({ isUnique, value }) => isUnique && value.source === each.value.source),
    )
    // Of two fields that mark the same rows the first is named, so that name goes before the customer's id.
    .sort((a, b) => Number(isReference(a)) - Number(isReference(b)) || a.distinct - b.distinct);
  const fields = labels.filter((each) => !(each.isUnique && isFact(each))).slice(0, MAX_FIELDS);
  const namesOf = (some: readonly Candidate[]) => some.map(({ name }) => name);
  return {
    fields: namesOf(fields),
    skipped: namesOf(labels.filter((each) => !fields.includes(each))),
    related: new Set(namesOf(fields.filter((each) => !isFact(each)))),
  };
}

async function groupableFields(view: ModelView, metric: VisibleMetric): Promise<[string, ResolvedField][]> {
  const { resolver, model } = view;
  const found: [string, ResolvedField][] = [];
  for (const dimension of await view.dimensionsOf(metric)) {
    const [, prefix = "", own = ""] = /^(.*?)\.(.*)$/s.exec(dimension) ?? [];
    const dataset = named(model.datasets, prefix);
    for (const value of dataset ? await resolver.fields.all(dataset) : []) {
      if (own === "*" || own === value.name) found.push([joinName([prefix, value.name]), value]);
    }
    // One of several paths to a dataset is named by its relationships.
    const isPath = /^\w+(\.\w+)+$/.test(dimension) && (!dataset || own.includes("."));
    const match = isPath && (await ifResolves(resolver.match(splitName(dimension))));
    if (match) found.push([dimension, match.value]);
  }
  return found;
}

/** A formula's type is known only to the engine, and nothing declares that a column is an id. */
async function sampled(
  source: DatasetSource,
  fields: ReadonlyMap<string, ResolvedField>,
  when: When,
  { session }: Resolver,
): Promise<Candidate[]> {
  const tables = new Map<string, string>();
  for (const table of source.tables) tables.set(table.name, (await tableAt(table, when, false)).sql);
  const from = `${source.sql(({ name }) => tables.get(name) ?? "")} AS ${sqlName(source.dataset.name)}`;
  const measure = async (some: readonly (readonly [string, ResolvedField])[]): Promise<Candidate[] | undefined> => {
    const values = some.map(([, { sql }], at) => `${sql} AS f${at}`);
    const facts = some.map((_, at) => `typeof(any_value(f${at})), count(f${at}), count(DISTINCT hash(f${at}))`);
    const sql = `SELECT ${facts.join(", ")} FROM (SELECT ${values.join(", ")} FROM ${from} LIMIT ${SAMPLE_ROWS})`;
    const request = { sql, ...when, refuseRedacted: true, maxBytes: 1_000_000 };
    const result = await ifRuns(session.aside().query(request).catch(unlessDenied));
    const row = result?.rows[0];
    return (
      row &&
      some.map(([name, value], at) => {
        const [type, count, distinct] = row.slice(3 * at);
        const isUnique = Number(count) >= 20 && Number(distinct) > 0.9 * Number(count);
        return { name, value, type: String(type), distinct: Number(distinct), isUnique };
      })
    );
  };
  const whole = await measure([...fields]);
  if (whole) return whole;
  // A field that cannot be read must not take the others with it.
  const readable: Candidate[] = [];
  for (const field of fields) readable.push(...((await measure([field])) ?? []));
  return readable;
}

function unlessDenied(error: unknown): undefined {
  if (!hasCode(error, "DENIED")) throw error;
  return undefined;
}
