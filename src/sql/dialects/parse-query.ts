import { ExpressionParser } from "./parse-expression.js";
import { refuse } from "./refusal.js";
import {
  type Alias,
  type Body,
  type Cte,
  call,
  type Expression,
  type From,
  literal,
  type Query,
  type Select,
} from "./syntax.js";
import { condition } from "./term.js";

const JOINS = {
  join: "INNER",
  "inner join": "INNER",
  "cross join": "CROSS",
  "left join": "LEFT",
  "left outer join": "LEFT",
  "right join": "RIGHT",
  "right outer join": "RIGHT",
  "full join": "FULL",
  "full outer join": "FULL",
  "left semi join": "SEMI",
  "semi join": "SEMI",
  "left anti join": "ANTI",
  "anti join": "ANTI",
} as const;

/** The queries of Spark and Trino. Whatever it does not know is left unread, and so refused. */
export class QueryParser extends ExpressionParser {
  /** Each reference to a table, as it was written. */
  readonly tables: string[][] = [];
  hasStar = false;
  private ctes: readonly Cte[] = [];

  statement(): Query {
    const query = this.query();
    this.take(";");
    return this.peek().kind === "end" ? query : this.fail();
  }

  query(): Query {
    return this.nested(() => {
      const outer = this.ctes;
      if (this.sees("with recursive")) refuse("WITH RECURSIVE");
      const ctes = this.take("with") ? this.list(() => this.cte()) : [];
      const intersection = () => this.setOperations(["intersect"], () => this.operand());
      const body = this.setOperations(["union", "except", "minus"], intersection);
      const order = this.orderBy();
      let offset = this.rules.isSpark ? undefined : this.offset();
      const limit = this.limit();
      offset ??= this.offset();
      this.ctes = outer;
      return { kind: "query", ctes, body, order, limit, offset };
    });
  }

  private offset(): string | undefined {
    const count = this.take("offset") && this.count();
    if (count) this.take("rows", "row");
    return count;
  }

  private limit(): string | undefined {
    if (this.take("limit")) return this.take("all") ? undefined : this.count();
    if (!this.take("fetch first", "fetch next")) return undefined;
    const count = this.peek().kind === "number" ? this.count() : "1";
    this.need("rows", "row");
    this.need("only");
    return count;
  }

  private cte(): Cte {
    const alias = this.name();
    const columns = this.names();
    this.take("as");
    const cte = { alias, columns, query: this.parenthesized(() => this.query()) };
    this.ctes = [...this.ctes, cte];
    return cte;
  }

  private names(): string[] | undefined {
    return this.sees("(") && !this.seesQuery() ? this.parenthesized(() => this.list(() => this.name())) : undefined;
  }

  private setOperations(operators: readonly string[], operand: () => Body): Body {
    let left = operand();
    for (let word = this.take(...operators); word; word = this.take(...operators)) {
      const operator = `${word === "minus" ? "except" : word}${this.take("all", "distinct") === "all" ? " all" : ""}`;
      left = { kind: "set", operator, left, right: operand() };
    }
    return left;
  }

  private operand(): Body {
    if (this.sees("(")) return this.parenthesized(() => this.query());
    if (!this.take("values")) return this.select();
    return {
      kind: "values",
      rows: this.expressions().map((row) => (row.kind === "call" && row.name === "row" ? row.args : [row])),
    };
  }

  private select(): Select {
    this.need("select");
    const distinct = this.take("distinct", "all") === "distinct";
    const items = this.list(() => this.item());
    const from = this.take("from") && this.from();
    const where = this.take("where") && this.expression();
    const groups = this.take("group by") && this.groups();
    const having = this.take("having") && this.expression();
    const named = () => [this.name().toLowerCase(), this.need("as") && this.window()] as const;
    const windows = new Map(this.take("window") && this.list(named));
    return { kind: "select", distinct, items, from, where, groups, having, windows };
  }

  private item(): Select["items"][number] {
    const value: Expression = this.take("*") ? { kind: "star", path: [] } : this.expression();
    if (value.kind !== "star") return { value, alias: this.alias() };
    this.hasStar = true;
    const hasExcept = this.rules.isSpark && this.sees("except (") && !this.seesQuery(1) && this.take("except");
    return { value: { ...value, except: hasExcept ? this.names() : undefined } };
  }

  private groups(): Select["groups"] {
    if (this.rules.isSpark && this.take("all")) return "all";
    const set = (): Expression => (this.take("( )") ? call("row") : this.expression());
    const groups = this.list(() =>
      this.take("grouping sets") ? call("grouping sets", ...this.parenthesized(() => this.list(set))) : set(),
    );
    const suffix = this.take("with rollup", "with cube");
    return suffix ? [call(suffix.slice("with ".length), ...groups)] : groups;
  }

  private from(): From {
    let from = this.joins(this.relation());
    // The engines disagree on whether a comma binds as tightly as JOIN, which matters only to some joins.
    while (this.take(",")) from = this.joins({ kind: "join", type: "CROSS", left: from, right: this.relation() }, true);
    while (this.take("lateral view")) {
      const isOuter = this.take("outer");
      const generator = this.name().toLowerCase();
      if (!/^explode(_outer)?$/.test(generator)) refuse(`LATERAL VIEW ${generator}()`);
      const value = this.parenthesized(() => this.expression());
      const alias = this.sees("as") ? undefined : this.name();
      const right: From = { kind: "unnest", value, alias, columns: [this.alias() ?? "col"] };
      const type = isOuter || generator !== "explode" ? "LEFT" : "INNER";
      from = { kind: "join", type, left: from, right, on: literal(condition("true")) };
    }
    return from;
  }

  private joins(left: From, followsComma = false): From {
    const [, type] = Object.entries(JOINS).find(([words]) => this.take(words)) ?? [];
    if (!type) return left;
    const right = this.relation();
    const on = this.take("on") && this.expression();
    const using = !on && this.take("using") ? this.names() : undefined;
    if (followsComma && (using || type === "RIGHT" || type === "FULL"))
      refuse("USING, RIGHT JOIN or FULL JOIN after a comma");
    return this.joins({ kind: "join", type, left, right, on, using }, followsComma);
  }

  private relation(): From {
    if (this.seesQuery()) return { kind: "query", query: this.parenthesized(() => this.query()), ...this.aliases() };
    if (this.sees("values")) {
      const query: Query = { kind: "query", ctes: [], body: this.operand(), order: [] };
      return { kind: "query", query, ...this.aliases() };
    }
    if (this.sees("(")) {
      const inner = this.parenthesized(() => this.nested(() => this.joins(this.relation())));
      const aliases = this.aliases();
      if (!aliases.alias) return inner;
      return inner.kind === "join" || inner.columns ? refuse("an alias for a join") : { ...inner, ...aliases };
    }
    if (!this.rules.isSpark && this.sees("unnest (") && this.take("unnest")) {
      return { kind: "unnest", value: this.parenthesized(() => this.expression()), ...this.aliases() };
    }
    if (this.seesKeyword() && !this.sees(".", 1)) this.fail();
    const path = this.path();
    if (this.sees("(")) refuse(`the table function ${path.at(-1)?.slice(0, 40)}()`);
    if (this.sees("as of", 1)) refuse("AS OF");
    const cte = path.length === 1 && this.ctes.findLast(({ alias }) => alias.toLowerCase() === path[0]?.toLowerCase());
    if (cte) return { kind: "cte", cte, ...this.aliases() };
    const written = this.rules.isSpark ? path : path.map((name) => name.toLowerCase());
    return { kind: "table", path, index: this.tables.push(written) - 1, ...this.aliases() };
  }

  private aliases(): Alias {
    const alias = this.alias();
    return alias === undefined ? {} : { alias, columns: this.names() };
  }
}
