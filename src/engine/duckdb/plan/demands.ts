import type { Binding, Demand, StandIn } from "../../../sql/analyzer.js";
import { NO_SHORTCUTS } from "../../../sql/shortcuts.js";
import { descendants, type Node, nodesAt, numberAt } from "../../../sql/tree.js";
import { anyOf, EVERY_ROW, NO_ROW } from "../../../table/filter.js";
import { isTableScan, standInOf } from "./fallible.js";
import { originsIn } from "./origins.js";
import { scanFilter } from "./scan-filter.js";
import { shortcutsIn } from "./shortcuts.js";
import { traitsOf, UNKNOWN_PLAN } from "./traits.js";

/**
 * Reads the columns and filters that DuckDB's optimizer pushed down to each stand-in. Whatever is not understood counts
 * as every row or every column, so a gap here costs speed and never a row.
 */
export function demandsIn(planJson: string, standIns: readonly StandIn[], timeZone: string): Omit<Binding, "columns"> {
  const plan = parsePlan(planJson);
  const unknown = {
    demands: standIns.map(everything),
    traits: UNKNOWN_PLAN,
    shortcuts: () => NO_SHORTCUTS,
    origins: () => undefined,
  };
  if (plan?.error !== false) return unknown;
  const operators = descendants(plan);
  const filterAbove = new Map(
    operators.filter((node) => node.type === "LOGICAL_FILTER").map((node) => [nodesAt(node, "children")[0], node]),
  );
  const scans = operators.filter(isTableScan);
  if (!scans.every((scan) => standIns.some(({ name }) => name === standInOf(scan)))) return unknown;

  const demands = standIns.map(({ name, fields }) => {
    const own = scans.filter((scan) => standInOf(scan) === name);
    const indexes = own.flatMap((scan) => nodesAt(scan, "column_indexes"));
    return {
      columns: new Set(indexes.flatMap((index) => fields[numberAt(index, "index") ?? -1]?.id ?? [])),
      filter: own.length ? anyOf(own.map((scan) => scanFilter(scan, filterAbove.get(scan), fields, timeZone))) : NO_ROW,
    };
  });
  const roots = nodesAt(plan, "plans");
  return {
    demands,
    traits: traitsOf(roots),
    shortcuts: () => (roots[0] ? shortcutsIn(roots[0], standIns) : NO_SHORTCUTS),
    origins: () => roots[0] && originsIn(roots[0], standIns),
  };
}

function everything({ fields }: StandIn): Demand {
  return { columns: new Set(fields.map((field) => field.id)), filter: EVERY_ROW };
}

/** Constants are kept as text: they can pass 2^53, and NaN is written bare. */
function parsePlan(json: string): Node | undefined {
  try {
    return JSON.parse(json.replace(/(?<=[{,]"(?:value|upper|lower)":)[-+\w.]+/g, '"$&"'));
  } catch {
    return undefined;
  }
}
