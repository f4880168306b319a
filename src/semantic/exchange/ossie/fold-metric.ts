import { type Formula, type Leaf, leavesOf } from "../../metrics/formula.js";
import { sqlName } from "../../metrics/names.js";
import { pathKey } from "../../metrics/paths.js";
import type { Bound, Reference } from "../../metrics/references.js";
import { render } from "../../metrics/template.js";
import type { Dataset } from "../../model/model.js";
import { LeftOut } from "../losses.js";
import { codeOf } from "../sql-text.js";
import { ansi } from "./ansi.js";

/** A metric as one expression. `everyRow` names a field that is set on each row of a dataset, to count them by. */
export function foldMetric(formula: Formula, everyRow: (dataset: Dataset) => string): string {
  return ansi(formula.map((part) => (typeof part === "string" ? part : foldLeaf(part, everyRow))).join(""));
}

function foldLeaf(leaf: Leaf, everyRow: (dataset: Dataset) => string): string {
  if (leaf.window) throw new LeftOut("Ossie has no windows.");
  if (leaf.offsets.length) throw new LeftOut("Ossie has no offsets.");
  if (leaf.overTime) throw new LeftOut("Ossie has no semi-additive metrics.");
  if (leaf.filters.flatMap(referencesOf).some(({ joins }) => joins.some(({ unique }) => !unique))) {
    throw new LeftOut("Its filter tests a dataset that may have several rows for each fact.");
  }
  const row = () => `${sqlName(leaf.home.name)}.${sqlName(everyRow(leaf.home))}`;
  const sqlOf = ({ template, references }: Bound): string =>
    render(template, (name) => {
      const value = references.get(name)?.value;
      if (!value) return row();
      const { dataset, columns } = value.source;
      const isWhole = [...dataset.fields, ...columns].some((each) => each.name === value.name);
      return `${sqlName(dataset.name)}.${isWhole ? sqlName(value.name) : value.name.split(".").map(sqlName).join(".")}`;
    });
  const call = sqlOf({ template: leaf.aggregate.parts, references: leaf.references }).replace(
    /^count_star\(\)/,
    () => `count(${row()})`,
  );
  if (!leaf.filters.length) return call;
  const condition = [...new Set(leaf.filters.map(sqlOf))].join(" AND ");
  return codeOf(call).includes(" FILTER (WHERE ")
    ? `${call.slice(0, -1)} AND ${condition})`
    : `${call} FILTER (WHERE ${condition})`;
}

const referencesOf = ({ references }: Pick<Bound, "references">): Reference[] => [...references.values()];

/** Whose rows each aggregate runs over, and along which joins. Ossie names a field by its dataset alone, so these can move. */
export function routesOf(formula: Formula): string {
  return JSON.stringify(
    leavesOf(formula).map((leaf) => {
      const joined = [leaf, ...leaf.filters].flatMap(referencesOf).filter(({ joins }) => joins.length);
      return [leaf.home.name, [...new Set(joined.map(({ joins, value }) => `${pathKey(joins)}:${value.name}`))].sort()];
    }),
  );
}
