import { descendants, nodesAt } from "../../sql/tree.js";
import type { PlannedQuery } from "../engine.js";
import type { ExportJob } from "./worker/protocol.js";

/** What decides how a worker writes a query's file. */
export function exportTraits({ statement, relations }: PlannedQuery): Pick<ExportJob, "gathers" | "filtered"> {
  const filtered = relations.some(({ rowCondition }) => rowCondition !== undefined);
  const gathers = descendants(statement.query).some(
    (node) =>
      node.aggregate_handling === "FORCE_AGGREGATES" ||
      nodesAt(node, "group_expressions").length > 0 ||
      nodesAt(node, "modifiers").some(({ type }) => type === "ORDER_MODIFIER"),
  );
  return { gathers, filtered };
}
