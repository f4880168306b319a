import { descendants, type Node, type NodeValue } from "../../../sql/tree.js";
import { refuse } from "./term.js";

/** Each key of the syntax tree that the printer follows, refuses, or knows to leave the rows unchanged. */
const KNOWN = new Set(
  `class type alias literal kind text column_names child children left right input lower upper try_cast type_expr
  type_name qualified_name path case_checks when_expr then_expr else_expr
  function_name arguments name expression is_operator distinct filter order_bys orders null_order export_state
  partitions start end start_expr end_expr filter_expr ignore_nulls has_ignore_nulls exclude_clause arg_orders
  subquery subquery_type comparison_type node relation_name exclude_list columns
  select_list from_table where_clause group_expressions group_sets aggregate_handling having qualify
  modifiers limit offset limit_type cte_map map key value aliases materialized query_node setop_type setop_all
  table_name column_name_alias join_type ref_type condition using_columns is_implicit nearest_count nearest_order_type`.split(
    /\s+/,
  ),
);

const isSet = (value: NodeValue | undefined): boolean => (Array.isArray(value) ? value.length > 0 : Boolean(value));

/** The printer reads the tree by key, so it would pass over a clause that a later DuckDB adds, and change the answer. */
export function requireKnownSyntax(query: Node): void {
  for (const [key, value] of descendants(query).flatMap((node) => Object.entries(node))) {
    if (isSet(value) && !KNOWN.has(key) && !key.startsWith("query_location")) refuse(`its ${key.replaceAll("_", " ")}`);
  }
}
