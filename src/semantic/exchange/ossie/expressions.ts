import { callOf, type Formula, type Measure, measuresOf } from "../../metrics/resolve/formula.js";
import { pathKey } from "../../metrics/resolve/join-paths.js";
import { type BoundExpression, fieldsOf } from "../../metrics/resolve/resolver.js";
import { sqlName } from "../../metrics/sql-text.js";
import { render } from "../../metrics/template.js";
import type { Dataset } from "../../model/model.js";
import { LeftOut } from "../conversion.js";
import { codeOf, outsideQuotes, tidied } from "../imported-sql.js";

/** A metric as one expression. `everyRow` names a field that is set on each row of a dataset, to count them by. */
export function foldMetric(formula: Formula, everyRow: (dataset: Dataset) => string): string {
  return ansi(formula.map((part) => (typeof part === "string" ? part : foldMeasure(part, everyRow))).join(""));
}

function foldMeasure(measure: Measure, everyRow: (dataset: Dataset) => string): string {
  if (measure.window) throw new LeftOut("Ossie has no windows.");
  if (measure.offsets.length) throw new LeftOut("Ossie has no offsets.");
  if (measure.whole) throw new LeftOut("Ossie has no shares.");
  if ([measure, ...measure.filters].flatMap(fieldsOf).some(({ value }) => value.pers?.length))
    throw new LeftOut("Ossie cannot use a metric as a field.");
  if (measure.overTime) throw new LeftOut("Ossie has no semi-additive metrics.");
  if (measure.attributed) throw new LeftOut("Ossie has no attribution.");
  if (measure.filters.flatMap(fieldsOf).some(({ joins }) => joins.some(({ unique }) => !unique))) {
    throw new LeftOut("Its filter tests a dataset that may have several rows for each fact.");
  }
  const row = () => `${sqlName(measure.factDataset.name)}.${sqlName(everyRow(measure.factDataset))}`;
  const sqlOf = ({ template, references }: BoundExpression): string =>
    render(template, (name) => {
      const value = references.get(name)?.value;
      if (!value) return row();
      const { dataset, columns } = value.source;
      const isWhole = [...dataset.fields, ...columns].some((each) => each.name === value.name);
      return `${sqlName(dataset.name)}.${isWhole ? sqlName(value.name) : value.name.split(".").map(sqlName).join(".")}`;
    });
  const call = sqlOf(callOf(measure)).replace(/^count_star\(\)/, () => `count(${row()})`);
  if (!measure.filters.length) return call;
  const condition = [...new Set(measure.filters.map(sqlOf))].join(" AND ");
  return codeOf(call).includes(" FILTER (WHERE ")
    ? `${call.slice(0, -1)} AND ${condition})`
    : `${call} FILTER (WHERE ${condition})`;
}

/** Whose rows each aggregate runs over, and along which joins. Ossie names a field by its dataset alone, so these can move. */
export function routesOf(formula: Formula): string {
  return JSON.stringify(
    measuresOf(formula).map((measure) => {
      const joined = [measure, ...measure.filters].flatMap(fieldsOf).filter(({ joins }) => joins.length);
      return [
        measure.factDataset.name,
        [...new Set(joined.map(({ joins, value }) => `${pathKey(joins)}:${value.name}`))].sort(),
      ];
    }),
  );
}

const STANDARD = new Set(
  `abs avg cast ceil ceiling char_length coalesce count dense_rank exp extract first_value floor lag last_value lead ln
  lower max min mod nullif position power rank row_number sqrt stddev_pop stddev_samp substring sum trim upper var_pop
  var_samp decimal`.split(/\s+/),
);

/** SQL as DuckDB prints it, in the standard's spelling. There `/` cuts a quotient of integers, so it is given a float. */
export function ansi(sql: string): string {
  return outsideQuotes(tidied(sql), (code) =>
    code
      .replace(/(?<! \* 1e0) \/ /g, " * 1e0 / ")
      .replaceAll(" != ", " <> ")
      .replaceAll(" !~~ ", " NOT LIKE ")
      .replaceAll(" ~~ ", " LIKE "),
  );
}

/** The functions and operators in it that another engine may lack or read differently. */
export function beyondAnsi(sql: string): string[] {
  const code = codeOf(sql);
  const functions = [...code.matchAll(/(\w+)\(/g)].map(([, name = ""]) => name.toLowerCase());
  return [
    ...new Set([
      ...functions.filter((name) => !STANDARD.has(name)),
      ...(code.match(/\/\/|!?~~\*|->>?|\*\*|\^/g) ?? []),
    ]),
  ];
}

export const dialects = (expression: string) => ({ dialects: [{ dialect: "ANSI_SQL", expression }] });
