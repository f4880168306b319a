import type { Json } from "../../engine/engine.js";
import { quoteText } from "../../sql/quote.js";
import type { Driver, Explanation } from "./explain.js";

const FIGURES = ["before", "after", "change", "mix", "rate"] as const;

function conditionOf([field, value]: [string, Json]): string {
  if (value === null) return `${field} IS NULL`;
  return `${field} = ${typeof value === "string" ? quoteText(value) : JSON.stringify(value)}`;
}

const asWhere = (segment: Driver["segment"]): string => Object.entries(segment).map(conditionOf).join(" AND ");

/** A row for the whole, then one for each driver and for the rest. */
export function explanationTable(
  result: Explanation,
  labelOf = asWhere,
): { columns: { name: string; type: string }[]; rows: Json[][] } {
  const { drivers, rest } = result;
  const isRatio = drivers.some(({ mix }) => mix !== undefined);
  const figures = FIGURES.slice(0, isRatio ? 5 : 3);
  const row = (label: string, of: Omit<Driver, "segment">) => [label, ...figures.map((figure) => of[figure] ?? null)];
  return {
    columns: [{ name: "segment", type: "VARCHAR" }, ...figures.map((name) => ({ name, type: "DOUBLE" }))],
    rows: [
      row("(all)", result),
      ...drivers.map((driver) => row(labelOf(driver.segment), driver)),
      ...(rest ? [row("(the rest)", rest)] : []),
    ],
  };
}
