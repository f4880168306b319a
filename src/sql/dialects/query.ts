import type { Field } from "../../table/types.js";
import { quoteName } from "../quote.js";
import { cast, commonType, unified } from "./casts.js";
import {
  byPosition,
  type Column,
  filterSql,
  find,
  isAggregate,
  isQualifiedBy,
  orderSql,
  type Relation,
  type Scope,
  sameName,
  translate,
} from "./expression.js";
import { compare } from "./operators.js";
import { refuse } from "./refusal.js";
import type { Alias, Body, Cte, Expression, From, Query, Select, SortKey } from "./syntax.js";
import { nameOf, type Rules, type Term, type Type } from "./term.js";

/** A table that a view names. */
export interface SourceTable {
  readonly sql: string;
  readonly fields: readonly Field[];
}

type Levels = Scope["levels"];
const GROUPINGS = ["rollup", "cube", "grouping sets", "row"];

/** Resolves every name itself and gives DuckDB only generated ones, since each engine has its own rules of scope. */
export class QueryTranslator {
  private names = 0;
  private readonly ctes = new Map<Cte, Relation>();

  constructor(
    private readonly tables: readonly SourceTable[],
    private readonly rules: Rules,
  ) {}

  query({ ctes, body, order, limit, offset }: Query, outer: Levels): Relation {
    const definitions = ctes.map((cte) => {
      const { sql, columns } = this.query(cte.query, outer);
      const name = `w${this.names++}`;
      this.ctes.set(cte, { sql: name, columns: renamed(columns, cte) });
      return `${name} AS (${sql})`;
    });
    const { sql, columns } =
      body.kind === "select" ? this.select(body, order, outer) : this.sorted(this.body(body, outer), order);
    const cut = `${limit ? ` LIMIT ${limit}` : ""}${offset ? ` OFFSET ${offset}` : ""}`;
    return { sql: `${ctes.length ? `WITH ${definitions.join(", ")} ` : ""}${sql}${cut}`, columns };
  }

  private scope(levels: Levels, more?: Partial<Scope>): Scope {
    return { rules: this.rules, levels, subquery: (query, outer) => this.query(query, outer), ...more };
  }

  private body(body: Body, outer: Levels): Relation {
    if (body.kind === "select") return this.select(body, [], outer);
    if (body.kind === "query") return this.query(body, outer);
    if (body.kind === "values") {
      const rows = body.rows.map((row) => row.map((value) => translate(value, this.scope(outer))));
      const types = this.sharedTypes(rows, "VALUES");
      const list = rows.map((row) => `(${this.converted(row, types).join(", ")})`);
      const columns = types.map((type, index) => ({ name: `col${index + 1}`, sql: `c${index}`, type }));
      return {
        sql: `SELECT * FROM (VALUES ${list.join(", ")}) AS v(${columns.map(({ sql }) => sql).join(", ")})`,
        columns,
      };
    }
    const sides = [body.left, body.right].map((side) => this.body(side, outer));
    const types = this.sharedTypes(
      sides.map(({ columns }) => columns),
      body.operator.toUpperCase(),
    );
    const [left, right] = sides.map(({ sql, columns }) => {
      const values = this.converted(columns, types);
      return values.every((value, index) => value === `c${index}`) ? sql : `SELECT ${selectList(values)} FROM (${sql})`;
    });
    const columns = types.map((type, index) => ({
      name: sides[0]?.columns[index]?.name ?? "",
      sql: `c${index}`,
      type,
    }));
    return { sql: `(${left}) ${body.operator} (${right})`, columns };
  }

  private sharedTypes(rows: readonly (readonly Term[])[], what: string): Type[] {
    const [first = []] = rows;
    if (rows.some(({ length }) => length !== first.length)) refuse(`${what} with different numbers of columns`);
    return first.map((_, index) =>
      commonType(
        rows.flatMap((row) => row[index]?.type ?? []),
        this.rules,
        what,
      ),
    );
  }

  private converted(row: readonly Term[], types: readonly Type[]): string[] {
    return row.map((term, index) => cast(term, types[index] ?? term.type, this.rules).sql);
  }

  private sorted(relation: Relation, order: readonly SortKey[]): Relation {
    const { sql, columns } = this.aliased(`(${relation.sql})`, relation.columns, {});
    const keys = orderSql(order, this.scope([columns]), columns);
    return { ...relation, sql: `SELECT ${selectList(columns.map((each) => each.sql))} FROM ${sql}${keys}` };
  }

  private select(select: Select, order: readonly SortKey[], outer: Levels): Relation {
    const { rules } = this;
    const from = select.from && this.from(select.from, outer);
    const own = from?.columns ?? [];
    const inputs = [own, ...outer];
    const scope = (...levels: Levels) => this.scope([...levels, ...outer], { inputs, windows: select.windows });

    const items: (Column & { readonly value?: Expression })[] = [];
    const aliased: Column[] = [];
    for (const { value, alias } of select.items) {
      if (value.kind === "star")
        items.push(...starred(value, own, rules).map(({ sql, type, name }) => ({ sql, type, name })));
      else {
        // Spark lets an item use an earlier one's alias, where no column has that name.
        const { sql, type } = translate(value, rules.isSpark ? scope(own, aliased) : scope(own));
        const name = alias ?? (value.kind === "name" ? value.path.at(-1) : undefined) ?? "";
        items.push({ sql, type, name, value });
        if (alias !== undefined) aliased.push({ sql, type, name });
      }
    }

    const keys: string[] = [];
    const key = ({ sql }: Term): string => {
      keys.push(sql);
      return sql;
    };
    const group = (value: Expression, isNested = false): string => {
      if (value.kind === "call" && GROUPINGS.includes(value.name)) {
        return `${value.name === "row" ? "" : value.name}(${value.args.map((each) => group(each, true)).join(", ")})`;
      }
      return key(
        (!isNested || rules.isSpark ? byPosition(value, items) : undefined) ??
          translate(value, rules.isSpark ? scope(own, aliased) : scope(own)),
      );
    };
    const groups =
      select.groups === "all"
        ? items.filter(({ value }) => !value || !this.aggregates(value)).map(key)
        : select.groups?.map((each) => group(each));

    const conditions: string[] = [];
    if (select.having) {
      // Versions of Spark disagree on a name that is both an alias and a grouped column.
      const grouped = own.filter(({ sql }) => keys.includes(sql));
      const levels = rules.isSpark ? [[...grouped, ...aliased], own] : [own];
      conditions.push(filterSql(select.having, scope(...levels)));
    }
    // Over no rows, Spark gives no grand total.
    if (rules.isSpark && groups?.some((sql) => /^(rollup|cube|grouping sets)\(/.test(sql)))
      conditions.push("count(*) > 0");

    const sql = [
      `SELECT ${select.distinct ? "DISTINCT " : ""}${selectList(items.map((item) => item.sql))}`,
      from && ` FROM ${from.sql}`,
      select.where && ` WHERE ${filterSql(select.where, scope(own))}`,
      groups?.length ? ` GROUP BY ${groups.join(", ")}` : "",
      conditions.length ? ` HAVING ${conditions.join(" AND ")}` : "",
      orderSql(order, scope(items, own), items),
    ];
    return { sql: sql.join(""), columns: items.map(({ name, type }, index) => ({ name, type, sql: `c${index}` })) };
  }

  /** For GROUP BY ALL, which groups by the items that hold no aggregate. */
  private aggregates(value: Expression): boolean {
    if (value.kind === "cast") return this.aggregates(value.value);
    if (value.kind === "subquery" || (value.kind === "call" && value.over))
      refuse("GROUP BY ALL with a subquery or a window");
    return (
      value.kind === "call" && (isAggregate(value, this.rules) || value.args.some((each) => this.aggregates(each)))
    );
  }

  private aliased(source: string, columns: readonly Column[], names: Alias, path?: readonly string[]): Relation {
    const name = `t${this.names++}`;
    // In a subquery, DuckDB would take the outer `t0.id` for a member of an inner table's column `t0`.
    if (this.tables.some(({ fields }) => fields.some((field) => sameName(field.name, name))))
      return this.aliased(source, columns, names, path);
    const qualifier = names.alias === undefined ? path : [names.alias];
    return {
      sql: `${source} AS ${name}`,
      columns: renamed(columns, names).map((column) => ({ ...column, sql: `${name}.${column.sql}`, qualifier })),
    };
  }

  /** `before` are the columns to the left, which an array to unnest may use. */
  private from(from: From, outer: Levels, before: readonly Column[] = []): Relation {
    switch (from.kind) {
      case "table": {
        const { sql = "", fields = [] } = this.tables[from.index] ?? {};
        return this.aliased(
          sql,
          fields.map(({ name, type }) => ({ name, type, sql: quoteName(name) })),
          from,
          from.path,
        );
      }
      case "cte": {
        const { sql = "", columns = [] } = this.ctes.get(from.cte) ?? {};
        return this.aliased(sql, columns, from, [from.cte.alias]);
      }
      case "query": {
        const { sql, columns } = this.query(from.query, outer);
        return this.aliased(`(${sql})`, columns, from);
      }
      case "unnest": {
        const { sql, type } = translate(from.value, this.scope([before, ...outer]));
        // Trino makes a column of each member of a struct.
        if (type.kind !== "list" || (type.element.type.kind === "struct" && !this.rules.isSpark)) {
          return refuse(`unnesting ${type.kind === "list" ? "rows" : nameOf({ type })}`);
        }
        return this.aliased(`(SELECT unnest(${sql}) AS c0)`, [{ name: "", sql: "c0", type: type.element.type }], from);
      }
      case "join":
        return this.join(from, outer);
    }
  }

  private join({ type, on, using, ...sides }: From & { kind: "join" }, outer: Levels): Relation {
    const { rules } = this;
    const left = this.from(sides.left, outer);
    const right = this.from(sides.right, outer, left.columns);
    let columns = [...left.columns, ...right.columns];
    const conditions = on ? [filterSql(on, this.scope([columns, ...outer]))] : [];
    const merged = (using ?? []).map((name): Column => {
      const [a, b] = [left, right].map((side) => find([name], [side.columns]));
      if (!a || !b) return refuse("USING a column that one side lacks", name);
      conditions.push(compare("=", a, b, rules).sql);
      const { sqls, type: shared } = unified([a, b], rules, "USING");
      if (type === "FULL") return { name, sql: `coalesce(${sqls.join(", ")})`, type: shared };
      const side = Number(type === "RIGHT");
      return { name, ...(rules.isSpark ? (side ? b : a) : { sql: sqls[side] ?? "", type: shared }) };
    });
    if (type === "SEMI" || type === "ANTI") columns = [...left.columns];
    columns = columns.map((each) =>
      using?.some((name) => sameName(name, each.name)) ? { ...each, isMerged: true } : each,
    );
    const other = sides.right.kind === "join" ? `(${right.sql})` : right.sql;
    const joined =
      type === "CROSS" && !conditions.length
        ? `CROSS JOIN ${other}`
        : `${type === "CROSS" ? "INNER" : type} JOIN ${other} ON ${conditions.join(" AND ") || "true"}`;
    return { sql: `${left.sql} ${joined}`, columns: [...merged, ...columns] };
  }
}

const selectList = (values: readonly string[]): string => values.map((sql, index) => `${sql} AS c${index}`).join(", ");

function renamed(columns: readonly Column[], names: Alias): readonly Column[] {
  if (names.columns && names.columns.length !== columns.length) refuse("a list of column aliases of the wrong length");
  return columns.map((column, index) => ({ ...column, name: names.columns?.[index] ?? column.name }));
}

function starred(
  { path, except = [] }: Expression & { kind: "star" },
  columns: readonly Column[],
  { isSpark }: Rules,
): Column[] {
  // Of the columns of USING, `t.*` has none in Trino. Spark lists them first.
  const all = columns.filter(
    (each) => (!path.length || isQualifiedBy(each, path)) && (!each.isMerged || (isSpark && path.length)),
  );
  if (!all.length) refuse("* of a struct");

  if (all.some((each, index) => each.isMerged && index > 0)) refuse("table.* after USING");
  return all.filter(({ name }) => !except.some((each) => sameName(each, name)));
}
