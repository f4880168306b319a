import { type Node, nodeAt, replaceNode, textConstant } from "../../sql/tree.js";
import { type Definition, type Measure, reference, scaleOf } from "./definition.js";
import type { Match, Merge } from "./match.js";

const integer = (text: string): Node => ({ ...textConstant(text), literal: { kind: "INTEGER", text } });

function cast(child: Node, name: string): Node {
  const type = {
    class: "TYPE",
    type: "TYPE",
    alias: "",
    type_name: name,
    children: [],
    qualified_name: { path: [name] },
  };
  return { class: "CAST", type: "OPERATOR_CAST", alias: "", child, try_cast: false, type_expr: type };
}

function call(
  name: string,
  operands: readonly Node[],
  filter: Node | null = null,
  names: readonly string[] = [],
): Node {
  return {
    class: "FUNCTION",
    type: "FUNCTION",
    alias: "",
    function_name: name,
    qualified_name: { path: [name] },
    arguments: operands.map((expression, index) => ({ name: names[index] ?? "", expression })),
    filter,
    order_bys: { type: "ORDER_MODIFIER", orders: [] },
  };
}

/** Makes the query read a rollup's rows in place of the table's, in place. */
export function rewrite({ merges, projections, measures }: Match, definition: Definition): void {
  for (const projection of projections) projection.passOn(measures.map(({ name }) => reference(name)));
  for (const merge of merges) rewriteCall(merge, definition);
}

/** Turns an aggregate of facts into one of a rollup's rows, with the same value and type. */
function rewriteCall({ call: original, kind, measures, isFiltered }: Merge, definition: Definition): void {
  const filter = (!isFiltered && nodeAt(original, "filter")) || null;
  const over = (name: string, measure: Measure | undefined) => call(name, [reference(measure?.name ?? "")], filter);
  const counted = (type: string) =>
    cast(
      {
        class: "OPERATOR",
        type: "OPERATOR_COALESCE",
        alias: "",
        children: [over("sum", measures.at(-1)), integer("0")],
      },
      type,
    );

  /** DuckDB divides in extended precision, so its own average is handed the sum and the count. */
  function average(): Node {
    const type = definition.measures.find(({ name }) => name === measures[0]?.name)?.operandType ?? "";
    const total = over("sum", measures[0]);
    // By way of text, since a decimal times ten to its scale may not fit a decimal.
    const unscaled = call("replace", [cast(total, "VARCHAR"), textConstant("."), textConstant("")]);
    const digits = cast(scaleOf(type) ? unscaled : total, "HUGEINT");
    const value = { class: "OPERATOR", type: "OPERATOR_COALESCE", alias: "", children: [digits, integer("0")] };
    const state = call("struct_pack", [counted("UBIGINT"), value], null, ["count", "value"]);
    return call("finalize", [
      call("to_aggregate_state", [state, textConstant("avg"), call("list_value", [textConstant(type)])]),
    ]);
  }

  const merged = kind === "avg" ? average() : kind === "count" ? counted("BIGINT") : over(kind, measures[0]);
  replaceNode(original, { ...merged, alias: original.alias });
}
