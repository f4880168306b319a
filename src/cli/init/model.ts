import { joinName } from "../../config/names.js";
import { yamlText } from "./files.js";
import { measures, wordsOf } from "./guesses.js";
import { plainName } from "./model-names.js";
import type { Link } from "./relationships.js";
import type { Survey } from "./survey.js";

const HEADER = `Drafted by \`lakehouse-mcp init\`, and yours to edit. The key and relationships were checked against the data.
The time field and metrics are guesses from names: rename them, add filters, and delete those that mean nothing.`;

export interface Naming {
  datasetOf(table: Survey): string;
  unique(wanted: string): string;
}

export interface TableModel {
  readonly text: string;
  readonly relationships: number;
  readonly metrics: readonly string[];
}

/** One table's part of the model: its dataset, the relationships that start there, and its metrics. */
export function tableModel(survey: Survey, links: readonly Link[], { datasetOf, unique }: Naming): TableModel {
  const { table, fields, key, time, description } = survey;
  const name = datasetOf(survey);
  const dataset = {
    name,
    source: table.name,
    description,
    primary_key: orNothing(key.map((field) => field.name)),
    time: time && joinName([time.name]),
    fields: orNothing(fields.filter(({ doc }) => doc).map(({ name, doc }) => ({ name, description: doc }))),
  };
  const relationships = links.map(({ column, to, key }) => ({
    name: unique(plainName(name, plainName(column.name).replace(/_(id|key)$/, ""))),
    from: name,
    to: datasetOf(to),
    from_columns: [column.name],
    to_columns: [key.name],
  }));

  const hasCurrencies = fields.some((field) => wordsOf(field.name).includes("currency"));
  const sums = measures(table, fields)
    .filter((field) => !key.includes(field) && !links.some(({ column }) => column === field))
    .map((field) => ({
      wanted: plainName(name, wordsOf(field.name).includes("total") ? "" : "total", field.name),
      description: `The sum of ${field.name} over every row of ${name}${hasCurrencies ? ", whatever its currency" : ""}.`,
      expression: `sum(${name}.${joinName([field.name])})`,
    }));
  const count = {
    wanted: `${name}_count`,
    description: `The number of rows in ${name}.`,
    expression: `count(${name}.*)`,
  };
  const metrics = [count, ...sums].map(({ wanted, ...metric }) => ({ name: unique(wanted), ...metric }));

  return {
    text: yamlText({ datasets: [dataset], relationships: orNothing(relationships), metrics }, HEADER),
    relationships: relationships.length,
    metrics: metrics.map((metric) => metric.name),
  };
}

const orNothing = <T>(list: readonly T[]) => (list.length ? list : undefined);
