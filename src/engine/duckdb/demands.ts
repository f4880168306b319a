import { anyOf, EVERY_ROW, NO_ROW } from "../../iceberg/filter.js";
import type { Demand, StandIn } from "../../sql/analyzer.js";
import { descendants, type Node, nodeAt, nodesAt, numberAt, textAt } from "../../sql/tree.js";
import { isLeakproof } from "./leakproof.js";
import { planName } from "./plan-constant.js";
import { scanFilter } from "./scan-filter.js";

/**
 * Reads the columns and filters that DuckDB's optimizer pushed down to each stand-in. Whatever is not understood counts
 * as every row or every column, so a gap here costs speed and never a row.
 */
export function demandsIn(planJson: string, standIns: readonly StandIn[], timeZone: string): Demand[] {
  const plan = parsePlan(planJson);
  if (plan?.error !== false) return standIns.map(everything);
  const operators = descendants(plan);
  const filterAbove = new Map(
    operators.filter((node) => node.type === "LOGICAL_FILTER").map((node) => [nodesAt(node, "children")[0], node]),
  );
  const scans = operators.filter((node) => node.type === "LOGICAL_GET" && planName(node) === "seq_scan");
  const tableOf = (scan: Node): string => textAt(nodeAt(scan, "function_data"), "table");
  if (!scans.every((scan) => standIns.some(({ name }) => name === tableOf(scan)))) return standIns.map(everything);

  const leakproof = nodesAt(plan, "plans").every((root) => isLeakproof(root));
  return standIns.map(({ name, fields }) => {
    const own = scans.filter((scan) => tableOf(scan) === name);
    const indexes = own.flatMap((scan) => nodesAt(scan, "column_indexes"));
    return {
      columns: new Set(indexes.flatMap((index) => fields[numberAt(index, "index") ?? -1]?.id ?? [])),
      filter: own.length ? anyOf(own.map((scan) => scanFilter(scan, filterAbove.get(scan), fields, timeZone))) : NO_ROW,
      leakproof,
    };
  });
}

function everything({ fields }: StandIn): Demand {
  return { columns: new Set(fields.map((field) => field.id)), filter: EVERY_ROW, leakproof: false };
}

/** Constants are kept as text: they can pass 2^53, and NaN is written bare. */
function parsePlan(json: string): Node | undefined {
  try {
    return JSON.parse(json.replace(/(?<=[{,]"(?:value|upper|lower)":)[-+\w.]+/g, '"$&"'));
  } catch {
    return undefined;
  }
}
