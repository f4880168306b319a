import { functionName, isCall } from "../../sql/allow-list.js";
import { AGGREGATE_FUNCTIONS, AGGREGATE_MACROS } from "../../sql/functions.js";
import { foldName } from "../../sql/quote.js";
import { isNotRowLocal, readsClock } from "../../sql/row-filter.js";
import {
  childNodes,
  cloneNode,
  descendants,
  listAt,
  type Node,
  nodeAt,
  nodesIn,
  pathOf,
  replaceNode,
  textAt,
  textsAt,
} from "../../sql/tree.js";
import { readsOnlyDayOf } from "./whole-days.js";

/** Each view over a view can double the size of a formula. */
const MAX_FORMULA_NODES = 2000;
const GIVES_ROWS = /^(unnest|unlist|generate_subscripts|regexp_split_to_table)$/;
/** They read a variable, or the names of their operands. */
const READS_NAMES = /^(getvariable|alias|struct_(pack|insert|update)|union_value)$/;
/** The clauses in which a name means a column of the SELECT's own FROM, if there is one. */
const SEES_FROM = /^(select_list|where_clause|group_expressions)$/;

/** A column of the table, or of a subquery over it. */
export interface Column {
  /** Given for a timestamp that lies in the same local day as one of the table's. */
  readonly time?: "timestamp" | "timestamptz";
  /** Its value in terms of the table's columns, by their ids. Undefined unless one row of the table alone gives it. */
  formula(): Node | undefined;
  /** Makes keys of the columns that it is worked out from. With `byDay`, only its day is needed. */
  require(byDay: boolean): void;
}
export type Columns = ReadonlyMap<string, Column>;

export const isAggregate = (node: Node): boolean =>
  node.class === "FUNCTION" &&
  (AGGREGATE_FUNCTIONS.has(functionName(node)) || AGGREGATE_MACROS.has(functionName(node)));

export const givesRows = (node: Node): boolean => isCall(node) && GIVES_ROWS.test(functionName(node));

export const readsNames = (node: Node): boolean => isCall(node) && READS_NAMES.test(functionName(node));

export const namesOf = (node: Node | undefined): string[] => textsAt(node, "column_names").map(foldName);

export const isChained = (call: Node): boolean => !/^(main)?$/.test(pathOf(call).slice(0, -1).join());

/** The tables of a FROM clause whose rows are never replaced by NULLs. */
export function preserved(from: Node | undefined): Node[] {
  if (from?.type !== "JOIN") return from ? [from] : [];
  const type = /^(REGULAR|CROSS)$/.test(textAt(from, "ref_type")) ? textAt(from, "join_type") : "";
  const sides = type === "INNER" ? ["left", "right"] : /^(LEFT|SEMI|ANTI)$/.test(type) ? ["left"] : [];
  return sides.flatMap((side) => preserved(nodeAt(from, side)));
}

/**
 * How one SELECT reads the `source` in its FROM clause that a rollup stands in for. Any name that could mean one of that
 * source's columns requires it.
 */
export class SelectScope {
  /** False once the SELECT has been seen to read the source in a way that cannot be followed. */
  fits: boolean;
  readonly alias: string;
  /** The SELECT's own results, which its expressions can name too. */
  outputs: Columns = new Map();
  private readonly shared: readonly string[];

  constructor(
    readonly select: Node,
    private readonly source: Node,
    readonly columns: Columns,
    /** The names of each stand-in's columns. */
    private readonly standIns: ReadonlyMap<string, readonly string[]>,
  ) {
    this.alias = foldName(textAt(source, "alias"));
    const inner = new Set(descendants(source));
    const from = descendants(nodeAt(select, "from_table") ?? {}).filter((node) => !inner.has(node));
    this.shared = from.flatMap((node) => textsAt(node, "using_columns")).map(foldName);
    const aliases = from.flatMap((node) => (!node.class && foldName(textAt(node, "alias"))) || []);
    const isRenamed = from.some((node) => node.type === "JOIN" && textAt(node, "alias"));
    this.fits = !aliases.includes(this.alias) && !isRenamed;
    for (const name of this.shared) columns.get(name)?.require(false);
  }

  /** Requires what an expression reads. `take` may claim a part of it first. `inner` names are a subquery's own. */
  visit(node: Node, take?: (node: Node, inner?: readonly string[]) => boolean, inner?: readonly string[]): void {
    if (node === this.source || take?.(node, inner)) return;
    const day = readsOnlyDayOf(node);
    const time = day && this.columnOf(day.time);
    // `x.f()` reads x, and a star or a position may read any column.
    const isOurStar = node.class === "STAR" && (!inner || textAt(node, "relation_name") || node.expr);
    if (isOurStar || node.class === "POSITIONAL_REFERENCE" || (isCall(node) && isChained(node))) {
      this.fits = false;
    } else if (day && time?.time) {
      time.require(true);
      for (const other of day.others) this.visit(other, take, inner);
    } else if (node.class === "COLUMN_REF") {
      const written = namesOf(node);
      if (written.length === 1 && inner?.includes(written.join())) return;
      const [name = "", ...members] = this.unqualified(node);
      const isWholeRow = name === this.alias && !members.length && !this.columns.has(name);
      if (isWholeRow || name.startsWith("unnamed_subquery")) this.fits = false;
      (this.columns.get(name) ?? this.outputs.get(name))?.require(false);
      // `alias.x` names the SELECT's own result x.
      if (written[0] === "alias") this.outputs.get(written[1] ?? "")?.require(false);
    } else if (node.type === "SELECT_NODE") {
      const tables = preserved(nodeAt(node, "from_table")).filter((each) => !listAt(each, "column_name_alias").length);
      const own = [...(inner ?? []), ...tables.flatMap((table) => this.standIns.get(pathOf(table).join()) ?? [])];
      for (const [clause, value] of Object.entries(node))
        for (const child of nodesIn(value)) this.visit(child, take, SEES_FROM.test(clause) ? own : inner);
    } else for (const child of childNodes(node)) this.visit(child, take, inner);
  }

  /** The column that a reference surely means. */
  columnOf(node: Node | undefined): Column | undefined {
    const [name, ...members] = this.unqualified(node);
    return name === undefined || members.length || this.shared.includes(name) ? undefined : this.columns.get(name);
  }

  /** An expression in terms of the table's columns, if one row of the table alone gives its value, today and tomorrow. */
  formulaOf(expression: Node): Node | undefined {
    if (readsClock(expression)) return undefined;
    const copy: Node = { ...cloneNode(expression), alias: "" };
    for (const node of descendants(copy)) {
      const isForeign =
        isNotRowLocal(node) ||
        isAggregate(node) ||
        givesRows(node) ||
        // A stored value forgets its collation.
        node.class === "COLLATE" ||
        node.class === "LAMBDA" ||
        readsNames(node) ||
        (isCall(node) && isChained(node));
      if (isForeign) return undefined;
      delete node.query_location;
      delete node.query_location_length;
      if (node.class !== "COLUMN_REF") continue;
      const formula = this.columnOf(node)?.formula();
      // Written into an expression, a constant can give it another type than a column of the same value does.
      if (!formula || (node !== copy && !descendants(formula).some((part) => part.class === "COLUMN_REF")))
        return undefined;
      replaceNode(node, formula);
    }
    return descendants(copy).length <= MAX_FORMULA_NODES ? copy : undefined;
  }

  /** A table's name comes before a column's of the same spelling, if a column of that table follows it. */
  private unqualified(node: Node | undefined): string[] {
    const names = namesOf(node);
    return names[0] === this.alias && this.columns.has(names[1] ?? "") ? names.slice(1) : names;
  }
}
