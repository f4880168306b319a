import { quoteName } from "../../sql/quote.js";
import { isRecord } from "../../text-files/validation.js";
import { type Dataset, isQuery, type Metric, type Model, sameName } from "./model.js";

// Ossie's converters put what the format has no key for into `custom_extensions`, and leave the expression without it.
// Most of that is labels and formats. Vendors share no schema, so an extension that changes numbers is recognised by the words in its keys.

export type Level = "model" | "dataset" | "field" | "relationship" | "metric";

/** What an entry's extensions do to its numbers. */
export interface Effects {
  /** A condition on rows, as SQL. */
  readonly filter?: string;
  /** The dataset that a model's filter reads, where the extension says. */
  readonly fact?: string;
  /** Why the entry cannot be used, as a sentence. */
  readonly refusal?: string;
}

const key = (...names: string[]) => new RegExp(`(^|[._])(${names.join("|")})$`);

const FILTERS = key("(filters?|where|having|predicates?|conditions?)(_(sql|expr|expression|clause|context))?");
const SEMI_ADDITIVE = key("(non|semi)_?additive\\w*");
const CALCULATIONS: Partial<Record<Level, RegExp>> = {
  dataset: key("groupings"),
  field: key("window", "groups", "bin_boundaries", "level_of_detail", "dimension_via"),
  metric: key(
    "(window|rolling|cumulative|offset|pop|period_over_period|fill_nulls)(_\\w+)?",
    "time_shift|to_date|obml_grain|obml_total|(group|reduce|partition)_by|level_of_detail|percentile",
    "distinct_key|custom_primary_key_sql|nulls_as_zeros?|multiplier|scale_factor|using_relationships",
  ),
};
/** Values of a key such as `type`. */
const KINDS: Partial<Record<Level, RegExp>> = {
  relationship: /inner|full|right|cross|as_?of|range/i,
  metric: /cumulative|conversion|running|rolling|window|period|previous|percent_of|additive/i,
};
/** Definitions that a converter keeps only for converting back. No entry here is made from them. */
const UNUSED = key(
  "extra_(dimensions|measures|files|joins|relationships)|\\w*unconverted\\w*|native_document",
  "segments|pre_aggregations|materialization|meta|format|dq|drill\\w*",
  "view_extras\\.filters",
);
/** Cube's converter has written a measure's filters into its expression, and Snowflake's are there to be chosen by name. */
const HARMLESS = /^(CUBE metric |SNOWFLAKE (dataset |model tables\.))filters$/;

const OWN_VENDOR = "LAKEHOUSE_MCP";

const extensionsOf = (entry: unknown) => [isRecord(entry) ? entry.custom_extensions : []].flat().filter(isRecord);
const vendorOf = ({ vendor_name }: Record<string, unknown>) => String(vendor_name ?? "vendor").toUpperCase();

/** `custom_extensions` for keys of ours that Ossie lacks, if any is set. Other tools ignore them, so none may change a number. */
export function ownExtension(keys: object): object[] | undefined {
  const data = JSON.stringify(keys);
  return data === "{}" ? undefined : [{ vendor_name: OWN_VENDOR, data }];
}

/** An entry with the keys that `ownExtension` wrote. One that cannot be read stays a key, which no schema knows. */
export function withOwnKeys(entry: unknown): unknown {
  const own = extensionsOf(entry).filter((extension) => vendorOf(extension) === OWN_VENDOR);
  const keys = own
    .map(({ data }) => dataOf(data, () => undefined))
    .map((data) => (isRecord(data) ? data : { [OWN_VENDOR]: true }));
  return own.length ? Object.assign({}, ...keys, entry) : entry;
}

export function effectsOf(entry: unknown, level: Level): Effects {
  const filters: string[] = [];
  let fact: string | undefined;
  for (const extension of extensionsOf(entry)) {
    const vendor = vendorOf(extension);
    if (vendor === OWN_VENDOR) continue;
    for (const [path, value] of settingsIn(dataOf(extension.data, keysIn), "")) {
      if (path === "source_dataset") fact = String(value);
      if (!changesNumbers(path, value, level) || HARMLESS.test(`${vendor} ${level} ${path}`)) continue;
      // Dialects disagree on what these characters mean, and braces are a template's.
      const isSql = path === "filter" && typeof value === "string" && !/["`\\{]/.test(value);
      if (isSql && level !== "field" && level !== "relationship") filters.push(value);
      else {
        const refusal = `Its ${vendor} extension sets "${path}", which can change a number and is not applied here.`;
        return { refusal: `${refusal} Write it in the model's own keys, and remove it from the extension.` };
      }
    }
  }
  return { filter: allOf(...filters), fact };
}

function dataOf(data: unknown, ifNotJson: (text: string) => unknown): unknown {
  try {
    return typeof data === "string" ? JSON.parse(data) : data;
  } catch {
    return ifNotJson(String(data));
  }
}

/** What is not JSON can still show its keys. */
const keysIn = (text: string) =>
  Object.fromEntries([...text.matchAll(/(\w+)["']?\s*[:=]/g)].map(([, name]) => [name, [text]]));

/** Every key that has a value, at any depth, as a dotted path in snake case. */
function settingsIn(data: unknown, above: string): [path: string, value: unknown][] {
  if (Array.isArray(data)) return data.flatMap((each) => settingsIn(each, above));
  return Object.entries(isRecord(data) ? data : {}).flatMap(([name, value]): [string, unknown][] => {
    const path = above + name.replace(/(?<=[a-z])(?=[A-Z])|-/g, "_").toLowerCase();
    const isEmpty = value === null || value === "" || (typeof value === "object" && !Object.keys(value).length);
    return isEmpty || UNUSED.test(path) ? [] : [[path, value], ...settingsIn(value, `${path}.`)];
  });
}

function changesNumbers(path: string, value: unknown, level: Level): boolean {
  if (FILTERS.test(path)) return typeof value !== "boolean";
  if (level === "relationship" && /^(is_)?(enabled|active)$/.test(path)) return value === false;
  if (/(^|[._])type$/.test(path) && KINDS[level]?.test(String(value))) return true;
  return Boolean(value) && [SEMI_ADDITIVE, CALCULATIONS[level]].some((pattern) => pattern?.test(path));
}

/** Each condition is followed by a line break, since it may end in a comment. */
export function allOf(...conditions: (string | undefined)[]): string | undefined {
  const given = conditions.filter((each) => each !== undefined);
  return given.length > 1 ? given.map((each) => `(${each}\n)`).join(" AND ") : given[0];
}

export const filteredSource = (source: string, name: string, filter: string): string =>
  `SELECT * FROM ${isQuery(source) ? `(${source}\n)` : source} AS ${quoteName(name)} WHERE (${filter}\n)`;

/**
 * A model's filter, as in a Databricks metric view, is over the columns of the one dataset that the others are joined to,
 * and binds every metric. Undefined when there is no such dataset.
 */
export function withFilter(
  model: Model,
  filter: string,
  factName: string | undefined,
  place: string,
): Model | undefined {
  const [fact, ...rivals] = model.datasets.filter(({ name }) =>
    factName ? sameName(name, factName) : !model.relationships.some(({ to }) => sameName(to, name)),
  );
  if (!fact || rivals.length) return undefined;
  const own = quoteName(fact.name);
  const sql = filter.replace(/('[^']*')|(?<![\w.])source\./gi, (_, text?: string) => text ?? `${own}.`);
  const qualifiers = [...sql.replace(/'[^']*'/g, "").matchAll(/(\w+)\./g)].map(([, name = ""]) => name);
  const isJoined = model.datasets.some((each) => each !== fact && qualifiers.some((name) => sameName(name, each.name)));
  // As a field of that dataset, its bare names cannot be taken for the columns of another that a metric runs over.
  const field = { name: "model_filter", expression: sql, synonyms: [], place, isTime: false };
  const withField = (each: Dataset) =>
    each === fact && !isJoined ? { ...each, fields: [...each.fields, field] } : each;
  const filtered = (metric: Metric) => ({
    ...metric,
    filter: allOf(metric.filter, isJoined ? sql : `${own}.${field.name}`),
  });
  return { ...model, datasets: model.datasets.map(withField), metrics: model.metrics.map(filtered) };
}
