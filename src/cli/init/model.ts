import { hasCode } from "../../errors.js";
import { foldName } from "../../sql/quote.js";
import { joinName, type TableName, wordsOf } from "../../table/names.js";
import type { Field } from "../../table/types.js";
import type { Operator } from "../check/operator.js";
import { isInRowCurrency, measures } from "./discovery/guesses.js";
import type { DraftedTable } from "./discovery/profile.js";
import type { ForeignKey } from "./discovery/relationships.js";
import { yamlText } from "./files.js";

const HEADER = `Drafted by \`lakehouse-mcp init\`, and yours to edit. The keys and relationships were checked against the data.
The time field and metrics are guesses from names: rename them, add filters, and delete those that mean nothing.`;
const SAMPLED = "The table passes limits.max-scan, so its relationships were checked on only a sample of its rows.";

export interface Naming {
  datasetOf(table: TableName): string;
  unique(wanted: string): string;
}

export interface TableModel {
  readonly text: string;
  readonly relationships: number;
  readonly metrics: readonly string[];
}

/** A table with the foreign keys that start there. */
export interface LinkedTable extends DraftedTable {
  readonly links: readonly ForeignKey[];
}

/** One table's part of the model: its dataset, the relationships that start there, and its metrics. */
export function tableModel(
  profile: LinkedTable,
  all: readonly LinkedTable[],
  { datasetOf, unique }: Naming,
  note: (sentence: string) => void,
): TableModel {
  const { table, fields, time, description, links } = profile;
  const [key = []] = profile.keys;
  const name = datasetOf(table);
  const namesOf = (some: readonly Field[]) => some.map((field) => field.name);
  const referred = all.flatMap((each) => each.links).filter(({ to }) => to.table === table);
  const otherKeys = referred.filter((link) => !key.length || !key.every((part) => link.key.includes(part)));
  const dataset = {
    name,
    source: table.name,
    description,
    primary_key: orNothing(namesOf(key)),
    unique_keys: orNothing([...new Map(otherKeys.map(({ key }) => [namesOf(key).join("\0"), namesOf(key)])).values()]),
    time: time && joinName([time.name]),
    fields: orNothing(fields.filter(({ doc }) => doc).map(({ name, doc }) => ({ name, description: doc }))),
  };
  const relationships = links.map(({ columns, to, key }) => ({
    name: unique(
      plainName(
        name,
        columns.length > 1 ? datasetOf(to.table) : plainName(...namesOf(columns)).replace(/_(id|key)$/, ""),
      ),
    ),
    from: name,
    to: datasetOf(to.table),
    from_columns: namesOf(columns),
    to_columns: namesOf(key),
  }));

  const summable = measures(table, fields).filter(
    (field) => !key.includes(field) && !links.some(({ columns }) => columns.includes(field)),
  );
  // Amounts are in the currency that the table's own column names, or else a related table's, as an order's lines are.
  const reached = new Set([profile]);
  for (const { currency, links } of reached) {
    if (!currency) for (const other of all) if (links.some(({ to }) => to.table === other.table)) reached.add(other);
  }
  const priced = [...reached].filter(({ currency }) => currency);
  const mixed = priced.find(({ currency }) => !currency?.isSingle);
  const money = summable.filter(isInRowCurrency);
  if (mixed && money.length) {
    const by = mixed.currency?.fields.map((field) => `${mixed.table.name}.${field.name}`).join(", ");
    const left = money.map((field) => field.name).join(", ");
    note(
      `Did not sum ${left} of ${table.name}: ${by} may differ between rows. Write a metric that converts, or has a filter on one currency.`,
    );
  }
  const currencies = priced.flatMap(
    (each) => each.currency?.fields.map((field) => `${datasetOf(each.table)}.${joinName([field.name])}`) ?? [],
  );
  const sums = summable
    .filter((field) => !mixed || !money.includes(field))
    .map((field) => {
      const value = `${name}.${joinName([field.name])}`;
      // There is one currency today. Should a second arrive, a total across both is NULL.
      const guards = (money.includes(field) ? currencies : []).map(
        (currency) => `count(DISTINCT ${currency}) FILTER (WHERE ${value} IS NOT NULL) < 2`,
      );
      return {
        wanted: plainName(name, wordsOf(field.name).includes("total") ? "" : "total", field.name),
        description: `The sum of ${field.name} over every row of ${name}${guards.length ? ", or NULL across currencies" : ""}.`,
        expression: guards.length ? `CASE WHEN ${guards.join(" AND ")} THEN sum(${value}) END` : `sum(${value})`,
      };
    });
  const count = {
    wanted: `${name}_count`,
    description: `The number of rows in ${name}.`,
    expression: `count(${name}.*)`,
  };
  const metrics = [count, ...sums].map(({ wanted, ...metric }) => ({
    name: unique(wanted),
    ...metric,
    status: "draft",
  }));

  return {
    text: yamlText(
      { datasets: [dataset], relationships: orNothing(relationships), metrics },
      links.some(({ sampled }) => sampled) ? `${HEADER}\n${SAMPLED}` : HEADER,
    ),
    relationships: relationships.length,
    metrics: metrics.map((metric) => metric.name),
  };
}

const orNothing = <T>(list: readonly T[]) => (list.length ? list : undefined);

/** A name that SQL can take without quotes, keywords apart. */
export function plainName(...texts: readonly string[]): string {
  const words = texts.flatMap((text) => wordsOf(text.normalize("NFKD").replace(/\p{M}/gu, "")));
  return (words.join("_") || "unnamed").replace(/^(?=\d)/, "t_");
}

/** Gives out names that no entry of the model has yet. */
export function uniqueNames(existing: Iterable<string>): (wanted: string) => string {
  const taken = new Set([...existing].map(foldName));
  return (wanted) => {
    let name = wanted;
    for (let n = 2; taken.has(name); n++) name = `${wanted}_${n}`;
    taken.add(name);
    return name;
  };
}

/** The table's own name where that is clear, and otherwise with its namespace before it. */
export async function datasetName(table: TableName, competing: readonly string[], operator: Operator): Promise<string> {
  const name = plainName(...table.parts.slice(-1));
  // In a request, `time` means each metric's own time field.
  const isClear = name !== "time" && !competing.includes(name) && !(await isKeyword(name, operator));
  return isClear ? name : plainName(...table.parts.slice(1));
}

/** Asks DuckDB's parser, since a keyword list of our own would fall behind. */
function isKeyword(name: string, operator: Operator): Promise<boolean> {
  const sql = `SELECT ${name}.x FROM (SELECT 1 AS x) AS ${name}`;
  return operator
    .stepWithoutContracts(({ session }) => session.query({ sql, dryRun: true }))
    .then(
      () => false,
      (error) => hasCode(error, "INVALID_SQL"),
    );
}
