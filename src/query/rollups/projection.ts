import { foldName } from "../../sql/quote.js";
import { descendants, listAt, type Node, nodeAt, nodesAt, nodesIn, textAt, textsAt } from "../../sql/tree.js";
import { type Column, type Columns, givesRows, isAggregate, namesOf, type SelectScope } from "./select-scope.js";
import { castType } from "./whole-days.js";

/** A view, CTE or subquery between the table and the aggregate. It filters, joins and works out columns, row by row. */
export interface Projection {
  readonly columns: Columns;
  /** Leaves it, in place, with only the columns that have been required, and these measures. */
  passOn(measures: readonly Node[]): void;
}

export function isProjection(select: Node): boolean {
  const items = nodesAt(select, "select_list").flatMap(descendants);
  return (
    select.aggregate_handling === "STANDARD_HANDLING" &&
    ["modifiers", "group_expressions", "having", "qualify"].every((clause) => !nodesIn(select[clause]).length) &&
    !listAt(select, "group_sets").length &&
    !items.some((node) => node.class === "WINDOW" || isAggregate(node) || givesRows(node))
  );
}

/** `renames` are the lists that name its columns by position, outermost first. Undefined when a name is in doubt. */
export function projectionOf(
  scope: SelectScope,
  renames: readonly (readonly [Node, string])[],
): Projection | undefined {
  const { select } = scope;
  const items = nodesAt(select, "select_list");
  const lists = renames.map(([node, key]) => textsAt(node, key).map(foldName)).filter((list) => list.length);
  const [star, ...moreStars] = items.flatMap(descendants).filter((node) => node.class === "STAR");
  if (moreStars.length || (star && !(items.includes(star) && takesAllOf(star, scope) && !lists.length)))
    return undefined;
  if (lists.some((list) => list.length !== items.length)) return undefined;

  const required = new Set(star ? [star] : []);
  const columns = new Map(star ? scope.columns : []);
  const outputs = new Map<string, Column>();
  for (const [index, item] of items.entries()) {
    if (item === star) continue;
    const alias = foldName(textAt(item, "alias"));
    const name = lists[0]?.[index] ?? (alias || namesOf(item).at(-1));
    if (name === undefined || columns.has(name) || outputs.has(alias)) return undefined;
    const column = columnFor(item, scope, () => required.add(item));
    columns.set(name, column);
    if (alias) outputs.set(alias, column);
  }
  scope.outputs = outputs;
  for (const node of nodesIn([select.from_table ?? null, select.where_clause ?? null])) scope.visit(node);

  const isKept = (_: unknown, index: number) => required.has(items[index] ?? {});
  return {
    columns,
    passOn(measures) {
      for (const [node, key] of renames) node[key] = listAt(node, key).filter(isKept);
      select.select_list = [...items.filter(isKept), ...(star ? [] : measures)];
    },
  };
}

/** Whether a star gives the source's columns as they are, and no others. */
function takesAllOf(star: Node, { select, alias }: SelectScope): boolean {
  const relation = foldName(textAt(star, "relation_name"));
  const isPlain = ["exclude_list", "qualified_exclude_list", "replace_list", "rename_list"].every(
    (key) => !listAt(star, key).length,
  );
  const isAlone = nodeAt(select, "from_table")?.type !== "JOIN";
  return isPlain && !star.columns && !star.expr && !star.alias && (relation ? relation === alias : isAlone);
}

function columnFor(item: Node, scope: SelectScope, keep: () => void): Column {
  const instant = instantIn(item, scope);
  let formula: { readonly value?: Node } | undefined;
  let isRequired = false;
  return {
    time: instant?.time,
    formula() {
      formula ??= { value: scope.formulaOf(item) };
      return formula.value;
    },
    require(byDay) {
      keep();
      if (byDay && instant) instant.column.require(true);
      else if (!isRequired) {
        isRequired = true;
        scope.visit(item);
      }
    },
  };
}

/** The timestamp that an item passes on, as it is or in local time. */
function instantIn(item: Node, scope: SelectScope): { column: Column; time: Column["time"] } | undefined {
  const type = castType(item);
  const column = scope.columnOf(type ? nodeAt(item, "child") : item);
  if (!column?.time) return undefined;
  if (type === "TIMESTAMP") return { column, time: "timestamp" };
  const isSame = !type || (column.time === "timestamptz" && /^TIMESTAMP(TZ| WITH TIME ZONE)$/.test(type));
  return isSame ? { column, time: column.time } : undefined;
}
