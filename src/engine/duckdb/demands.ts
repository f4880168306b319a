import { allOf, anyOf, type Comparison, EVERY_ROW, type Filter, NO_ROW } from "../../iceberg/filter.js";
import type { Field } from "../../iceberg/types.js";
import type { Demand, StandIn } from "../../sql/analyzer.js";
import { descendants, listAt, type Node, nodeAt, nodesAt, numberAt, textAt, textsAt } from "../../sql/tree.js";
import { isLeakproof } from "./leakproof.js";
import { constantFor, hasTypeOf } from "./plan-constant.js";

const COMPARISONS: Readonly<Record<string, Comparison>> = {
  COMPARE_EQUAL: "=",
  COMPARE_NOTEQUAL: "!=",
  COMPARE_LESSTHAN: "<",
  COMPARE_LESSTHANOREQUALTO: "<=",
  COMPARE_GREATERTHAN: ">",
  COMPARE_GREATERTHANOREQUALTO: ">=",
};

/**
 * Reads the columns and filters that DuckDB's optimizer pushed down to each stand-in. Whatever is not understood counts
 * as every row or every column, so a gap here costs speed and never a row.
 */
export function demandsIn(planJson: string, standIns: readonly StandIn[]): Demand[] {
  const plan = parsePlan(planJson);
  if (plan?.error !== false) return standIns.map(everything);
  const operators = descendants(plan);
  const filterAbove = new Map(
    operators.filter((node) => node.type === "LOGICAL_FILTER").map((node) => [nodesAt(node, "children")[0], node]),
  );
  const scans = operators.filter((node) => node.type === "LOGICAL_GET" && lastName(node) === "seq_scan");
  const tableOf = (scan: Node): string => textAt(nodeAt(scan, "function_data"), "table");
  if (!scans.every((scan) => standIns.some(({ name }) => name === tableOf(scan)))) return standIns.map(everything);

  const leakproof = nodesAt(plan, "plans").every((root) => isLeakproof(root));
  return standIns.map(({ name, fields }) => {
    const own = scans.filter((scan) => tableOf(scan) === name);
    const indexes = own.flatMap((scan) => nodesAt(scan, "column_indexes"));
    return {
      columns: new Set(indexes.flatMap((index) => fields[numberAt(index, "index") ?? -1]?.id ?? [])),
      filter: own.length ? anyOf(own.map((scan) => scanFilter(scan, filterAbove.get(scan), fields))) : NO_ROW,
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

function lastName(node: Node | undefined): string | undefined {
  return textsAt(nodeAt(node, "qname"), "path").at(-1);
}

function scanFilter(scan: Node, above: Node | undefined, fields: readonly Field[]): Filter {
  const read = nodesAt(scan, "column_indexes").map((index) => fieldAt(index, fields));
  const projection = listAt(scan, "projection_ids");
  const output = projection.length ? projection.map((id) => read[Number(id)]) : read;
  return allOf([
    ...nodesAt(nodeAt(scan, "table_filters"), "filters").map((entry) =>
      columnFilter(nodeAt(entry, "value"), read[numberAt(entry, "key") ?? -1]),
    ),
    ...nodesAt(above, "expressions").map((expression) => condition(expression, output)),
  ]);
}

/** The field that a scan's column stands for, which is a struct's member when the scan extracts one. */
function fieldAt(index: Node, fields: readonly Field[]): Field | undefined {
  const field = index.has_index === true ? fields[numberAt(index, "index") ?? -1] : undefined;
  if (!field) return undefined;
  if (index.index_type === "PUSHDOWN_EXTRACT") {
    const [member, ...others] = nodesAt(index, "child_indexes");
    return member && !others.length && field.type.kind === "struct" ? fieldAt(member, field.type.fields) : undefined;
  }
  const type = nodeAt(index, "type");
  return field.type.kind === "struct" || type?.id === "INVALID" || hasTypeOf(type, field) ? field : undefined;
}

function memberOf(field: Field | undefined, name: string): Field | undefined {
  return field?.type.kind === "struct" ? field.type.fields.find((member) => member.name === name) : undefined;
}

function columnFilter(node: Node | undefined, field: Field | undefined): Filter {
  const parts = (): Filter[] => nodesAt(node, "child_filters").map((child) => columnFilter(child, field));
  switch (node?.filter_type) {
    case "LEGACY_CONJUNCTION_AND":
      return allOf(parts());
    case "LEGACY_CONJUNCTION_OR":
      return parts().length ? anyOf(parts()) : EVERY_ROW;
    case "LEGACY_OPTIONAL_FILTER":
      return columnFilter(nodeAt(node, "child_filter"), field);
    case "LEGACY_STRUCT_EXTRACT":
      return columnFilter(nodeAt(node, "child_filter"), memberOf(field, textAt(node, "child_name")));
    case "LEGACY_IS_NULL":
      return nullTest("is-null", field);
    case "LEGACY_IS_NOT_NULL":
      return nullTest("not-null", field);
    case "LEGACY_CONSTANT_COMPARISON":
      return comparison(field, COMPARISONS[textAt(node, "comparison_type")], nodeAt(node, "constant"));
    case "LEGACY_IN_FILTER":
      return membership(field, nodesAt(node, "values"));
    case "EXPRESSION_FILTER":
      return condition(nodeAt(node, "expr"), [field]);
    default:
      return EVERY_ROW;
  }
}

function condition(node: Node | undefined, columns: readonly (Field | undefined)[]): Filter {
  const children = nodesAt(node, "children");
  const [first, ...rest] = children;
  const field = operand(first, columns);
  const constants = rest.map((child) => (child.type === "VALUE_CONSTANT" ? nodeAt(child, "value") : undefined));
  switch (node?.type) {
    case "CONJUNCTION_AND":
      return allOf(children.map((child) => condition(child, columns)));
    case "CONJUNCTION_OR":
      return children.length ? anyOf(children.map((child) => condition(child, columns))) : EVERY_ROW;
    case "OPERATOR_IS_NULL":
      return nullTest("is-null", field);
    case "OPERATOR_IS_NOT_NULL":
      return nullTest("not-null", field);
    case "COMPARE_IN":
      return membership(field, constants);
    case "COMPARE_BETWEEN": {
      const ends = nodeAt(node, "function_data");
      return allOf([
        comparison(field, ends?.lower_inclusive === false ? ">" : ">=", constants[0]),
        comparison(field, ends?.upper_inclusive === false ? "<" : "<=", constants[1]),
      ]);
    }
    case "BOUND_REF": {
      const flag = operand(node, columns);
      return flag?.type.kind === "boolean" ? { kind: "compare", fieldId: flag.id, op: "=", value: true } : EVERY_ROW;
    }
    default: {
      const op = COMPARISONS[textAt(node, "type")];
      if (lastName(first) !== "year") return comparison(field, op, constants[0]);
      return yearRange(operand(nodesAt(first, "children")[0], columns), op, Number(constants[0]?.value));
    }
  }
}

function operand(node: Node | undefined, columns: readonly (Field | undefined)[]): Field | undefined {
  if (node?.type === "BOUND_REF") {
    const field = columns[numberAt(node, "index") ?? -1];
    return field && (field.type.kind === "struct" || hasTypeOf(nodeAt(node, "return_type"), field)) ? field : undefined;
  }
  if (lastName(node) !== "struct_extract") return undefined;
  const [struct, name] = nodesAt(node, "children");
  return memberOf(operand(struct, columns), textAt(nodeAt(name, "value"), "value"));
}

function nullTest(kind: "is-null" | "not-null", field: Field | undefined): Filter {
  const primitive = field && !["struct", "list", "map", "variant", "geometry", "geography"].includes(field.type.kind);
  return primitive ? { kind, fieldId: field.id } : EVERY_ROW;
}

function comparison(field: Field | undefined, op: Comparison | undefined, constant: Node | undefined): Filter {
  const value = field && constantFor(constant, field);
  return field && op && value !== undefined ? { kind: "compare", fieldId: field.id, op, value } : EVERY_ROW;
}

function membership(field: Field | undefined, constants: readonly (Node | undefined)[]): Filter {
  if (!field || !constants.length) return EVERY_ROW;
  const values = constants.flatMap((constant) => constantFor(constant, field) ?? []);
  return values.length === constants.length ? { kind: "in", fieldId: field.id, values } : EVERY_ROW;
}

/** DuckDB turns `year(x)` into a range except for zoned timestamps. A day's slack covers every time zone. */
function yearRange(field: Field | undefined, op: Comparison | undefined, year: number): Filter {
  if (field?.type.kind !== "timestamptz" || !op || op === "!=" || !(year > 1600 && year < 9999)) return EVERY_ROW;
  const bound = (side: Comparison, ms: number): Filter => ({
    kind: "compare",
    fieldId: field.id,
    op: side,
    value: BigInt(ms) * 1000n,
  });
  const from = bound(">=", Date.UTC(op === ">" ? year + 1 : year, 0, 0));
  const until = bound("<", Date.UTC(op === "<" ? year : year + 1, 0, 2));
  return op === "=" ? allOf([from, until]) : op.startsWith(">") ? from : until;
}
