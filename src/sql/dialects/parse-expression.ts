import { refuse, Untranslatable } from "./refusal.js";
import { type Call, call, type Expression, literal, type Query, type SortKey, type Window } from "./syntax.js";
import { condition, decimal, NULL, numberLiteral, type Rules, type Type, textLiteral } from "./term.js";
import { Cursor, tokenize } from "./tokens.js";

const MAX_DEPTH = 200;
const COMPARISONS = {
  "=": "=",
  "==": "=",
  "<>": "<>",
  "!=": "<>",
  "<": "<",
  "<=": "<=",
  ">": ">",
  ">=": ">=",
  "<=>": "SAME",
};
const TYPES = new Map<string, Type>(
  Object.entries({
    boolean: "boolean",
    tinyint: "byte",
    byte: "byte",
    smallint: "short",
    short: "short",
    int: "int",
    integer: "int",
    bigint: "long",
    long: "long",
    real: "float",
    float: "float",
    double: "double",
    date: "date",
    string: "string",
    varchar: "string",
    timestamp_ntz: "timestamp",
    timestamp_ltz: "timestamptz",
  } as const).map(([name, kind]) => [name, { kind }]),
);
const UNITS = ["year", "month", "week", "day", "hour", "minute", "second"];
const ANY_UNIT = new RegExp(`^(milli|micro|nano)?(${UNITS.join("|")})s?$`, "i");
const CLOCKS = ["current_date", "current_timestamp", "localtimestamp"];
/** In Spark, their first of three arguments is a bare unit. */
const TAKES_UNIT = /^(timestampadd|dateadd|date_add|timestampdiff|datediff|date_diff)$/;

/** The expressions of Spark and Trino, by recursive descent from the loosest operator to the tightest. */
export abstract class ExpressionParser extends Cursor {
  private depth = 0;

  constructor(
    sql: string,
    protected readonly rules: Rules,
  ) {
    super(tokenize(sql, rules.dialect), rules.dialect);
  }

  abstract query(): Query;

  /** Whether the parenthesis that comes next holds a query, and not just something that starts with one. */
  protected seesQuery(ahead = 0): boolean {
    if (!this.sees("(", ahead)) return false;
    if (["select", "with", "values"].some((word) => this.sees(word, ahead + 1))) return true;
    if (ahead > MAX_DEPTH || !this.seesQuery(ahead + 1)) return false;
    let after = ahead + 2;
    for (let open = 1; open && this.peek(after).kind !== "end"; after++) {
      open += Number(this.sees("(", after)) - Number(this.sees(")", after));
    }
    return [")", "union", "intersect", "except", "minus", "order", "limit"].some((word) => this.sees(word, after));
  }

  protected nested<Inner>(inner: () => Inner): Inner {
    if (++this.depth > MAX_DEPTH) throw new Untranslatable("is nested too deeply");
    const found = inner();
    this.depth--;
    return found;
  }

  expression(): Expression {
    return this.nested(() => this.chain(["or"], () => this.chain(["and"], () => this.negation())));
  }

  private chain(operators: readonly string[], operand: () => Expression): Expression {
    let left = operand();
    for (let operator = this.take(...operators); operator; operator = this.take(...operators)) {
      left = call(operator.toUpperCase(), left, operand());
    }
    return left;
  }

  private negation(): Expression {
    return this.take("not", "!")
      ? call(
          "NOT",
          this.nested(() => this.negation()),
        )
      : this.predicate();
  }

  private predicate(): Expression {
    let value = this.sum();
    for (const [written, operator] of Object.entries(COMPARISONS)) {
      if (!this.take(written)) continue;
      value = call(operator, value, this.sum());
      break;
    }
    const isNegated = this.take("is not", "is", "not")?.endsWith("not");
    const is = this.sees("is", -1) || this.sees("is not", -2);
    const test = is ? this.isTest(value) : this.test(value);
    if (!test) return isNegated ? this.fail() : value;
    return isNegated ? call("NOT", test) : test;
  }

  private isTest(value: Expression): Expression {
    const what = this.need("null", "unknown", "true", "false", "distinct from");
    if (what === "null" || what === "unknown") return call("isnull", value);
    if (what === "distinct from") return call("DISTINCT", value, this.sum());
    return call("SAME", value, literal(condition(what)));
  }

  private test(value: Expression): Expression | undefined {
    const operator = this.take("between", "in", "like", ...(this.rules.isSpark ? ["ilike", "rlike", "regexp"] : []));
    if (operator === "between") {
      const low = this.sum();
      this.need("and");
      return call("AND", call(">=", value, low), call("<=", value, this.sum()));
    }
    if (operator === "in") {
      if (this.seesQuery()) return { kind: "subquery", query: this.parenthesized(() => this.query()), test: value };
      return call("IN", value, ...this.parenthesized(() => this.expressions()));
    }
    return operator ? call(operator, value, this.sum(), ...(this.take("escape") ? [this.primary()] : [])) : undefined;
  }

  /** `||` binds as tightly as `+` in Spark, and less so in Trino. */
  private sum(): Expression {
    const product = () => this.chain(["*", "/", "%", ...(this.rules.isSpark ? ["div"] : [])], () => this.signed());
    return this.rules.isSpark
      ? this.chain(["+", "-", "||"], product)
      : this.chain(["||"], () => this.chain(["+", "-"], product));
  }

  private signed(): Expression {
    const sign = this.take("-", "+");
    if (sign === "-" && this.peek().kind === "number") {
      return this.postfixes(literal(numberLiteral(`-${this.next().text}`, this.rules)));
    }
    if (sign)
      return call(
        sign === "-" ? "NEGATE" : "PLUS",
        this.nested(() => this.signed()),
      );
    return this.postfixes(this.primary());
  }

  private postfixes(value: Expression): Expression {
    if (this.take("at time zone")) return call("at_timezone", value, this.primary());
    const postfix = this.take(".", "[", "::");
    if (postfix === ".") return this.postfixes(call("MEMBER", value, literal(textLiteral(this.name()))));
    if (postfix === "::") return this.postfixes({ kind: "cast", value, ...this.type() });
    if (!postfix) return value;
    const index = this.expression();
    this.need("]");
    return this.postfixes(call("SUBSCRIPT", value, index));
  }

  protected expressions(): Expression[] {
    return this.list(() => this.expression());
  }

  private primary(): Expression {
    const { kind, text } = this.peek();
    if (kind === "number") return literal(numberLiteral(this.next().text, this.rules));
    if (kind === "string") {
      let value = this.next().text;
      while (this.rules.isSpark && this.peek().kind === "string") value += this.next().text;
      return literal(textLiteral(value));
    }
    if (this.seesQuery()) return { kind: "subquery", query: this.parenthesized(() => this.query()) };
    if (this.sees("(")) {
      const [first, ...rest] = this.parenthesized(() => this.expressions());
      return first && !rest.length ? first : call("row", ...(first ? [first] : []), ...rest);
    }
    if (this.take("null")) return literal(NULL);
    if (this.take("true", "false")) return literal(condition(text));
    if (this.take("case")) return this.cases();
    if (this.take("exists")) return { kind: "subquery", query: this.parenthesized(() => this.query()), test: "exists" };
    if (this.take("array [")) {
      const items = this.expressions();
      this.need("]");
      return call("array", ...items);
    }
    const isLiteral = kind === "word" && this.peek(1).kind === "string";
    if (this.sees("interval") && (isLiteral || this.peek(1).kind === "number" || this.sees("-", 1)))
      return this.interval();
    if (isLiteral) return this.typedLiteral();
    if (this.seesKeyword() && !(this.sees("(", 1) && /^(left|right|like|ilike|rlike|regexp|any|some)$/i.test(text)))
      this.fail();
    if (this.sees("(", 1)) return this.functionCall();
    const clock = this.take(...CLOCKS);
    if (clock) return call("CLOCK", literal(textLiteral(clock)));
    const path = [this.name()];
    while (this.take(".")) {
      if (this.take("*")) return { kind: "star", path };
      path.push(this.name());
    }
    return this.sees("(") ? refuse("a function of a catalog", path.join(".")) : { kind: "name", path };
  }

  private typedLiteral(): Expression {
    const { text } = this.peek(1);
    if (this.take("decimal")) {
      this.next();
      if (!/^-?(\d+\.?\d*|\.\d+)$/.test(text)) refuse("this form of DECIMAL literal");
      return literal(numberLiteral(`${text}bd`, { ...this.rules, isSpark: true }));
    }
    const { type } = this.type();
    this.next();
    const isZoned = type.kind === "timestamp" && !this.rules.isSpark && /:\d\d(\.\d+)? *[A-Za-z+-]/.test(text);
    return { kind: "cast", value: literal(textLiteral(text)), type: isZoned ? { kind: "timestamptz" } : type };
  }

  private interval(): Expression {
    this.need("interval");
    const sign = this.take("-") ?? "";
    const [amount = "", inText, ...rest] = this.next().text.trim().split(/\s+/);
    const unit = (inText ?? this.name()).toLowerCase().replace(/s$/, "");
    // To Spark, the sign in `INTERVAL 1 YEAR -2 MONTHS` belongs to a second amount.
    const isSigned = (this.sees("-") || this.sees("+")) && this.seesAmount(1) && this.peek(2).kind === "word";
    const hasNextUnit = isSigned && ANY_UNIT.test(this.peek(2).text);
    const goesOn = this.sees("to") || this.seesAmount(0) || hasNextUnit;
    if (!/^-?\d{1,9}$/.test(sign + amount) || !UNITS.includes(unit) || rest.length || goesOn) {
      refuse("an interval that is not a whole number of one unit");
    }
    const kind = unit === "year" || unit === "month" ? "months" : "duration";
    return literal({
      sql: `to_${unit}s(${Number(sign + amount)})`,
      type: { kind },
      literal: unit === "week" ? "day" : unit,
    });
  }

  private seesAmount(ahead: number): boolean {
    return ["number", "string"].includes(this.peek(ahead).kind);
  }

  private type(): { type: Type; size?: number } {
    const name = this.name().toLowerCase();
    const isKnown = TYPES.has(name) || /^(dec|decimal|numeric|timestamp)$/.test(name);
    if (!isKnown) refuse(`the type ${name.toUpperCase().slice(0, 40)}`);
    if (name === "double") this.take("precision");
    const [size, scale = 0] = this.sees("(") ? this.parenthesized(() => this.list(() => Number(this.count()))) : [];
    const { isSpark } = this.rules;
    if (name === "timestamp") {
      const zone = this.take("with time zone", "without time zone");
      const isZoned = zone ? zone === "with time zone" : isSpark;
      return { type: { kind: isZoned ? "timestamptz" : "timestamp" }, size: size ?? (isSpark ? 6 : 3) };
    }
    const type = TYPES.get(name);
    return type ? { type, size } : { type: decimal(size ?? (isSpark ? 10 : 38), scale) };
  }

  protected count(): string {
    return this.peek().kind === "number" && /^\d+$/.test(this.peek().text) ? this.next().text : this.fail();
  }

  /** Each condition is followed by its value, and the last argument is that of ELSE. */
  private cases(): Expression {
    const subject = this.sees("when") ? undefined : this.expression();
    const args: Expression[] = [];
    while (this.take("when")) {
      const when = this.expression();
      this.need("then");
      args.push(subject ? call("=", subject, when) : when, this.expression());
    }
    args.push(this.take("else") ? this.expression() : literal(NULL));
    this.need("end");
    return call("CASE", ...args);
  }

  private functionCall(): Expression {
    const name = this.name().toLowerCase();
    const head = this.parenthesized(() => this.specialForm(name) ?? this.arguments(name));
    if (head.kind !== "call") return head;
    const order = this.take("within group") ? this.parenthesized(() => this.orderBy()) : head.order;
    const filter = this.take("filter ( where") && this.expression();
    if (filter) this.need(")");
    const ignoresNulls = this.take("ignore nulls", "respect nulls") === "ignore nulls";
    const over =
      this.take("over") && (this.sees("(") ? this.window() : { base: this.name(), partition: [], order: [] });
    return { ...head, order, filter, ignoresNulls, over };
  }

  private specialForm(name: string): Expression | undefined {
    if (name === "cast" || name === "try_cast") {
      const value = this.expression();
      this.need("as");
      return { kind: "cast", value, ...this.type(), isTry: name === "try_cast" };
    }
    if (name === "extract" && this.sees("from", 1)) {
      const part = literal(textLiteral(this.next().text));
      this.need("from");
      return call("date_part", part, this.expression());
    }
    if (name === "position") {
      const sought = this.sum();
      this.need("in", ",");
      return call("instr", this.sum(), sought);
    }
    if (name !== "trim") return undefined;
    const side = this.take("both", "leading", "trailing");
    const trim = side === "leading" ? "LTRIM" : side === "trailing" ? "RTRIM" : "TRIM";
    if (this.take("from")) return call(trim, this.expression());
    const first = this.expression();
    if (this.take("from")) return call(trim, this.expression(), first);
    return call(trim, first, ...(!this.rules.isSpark && this.take(",") ? [this.expression()] : []));
  }

  private arguments(name: string): Call {
    if (this.sees(")") || (name === "count" && this.take("*"))) return call(name);
    const distinct = this.take("distinct", "all") === "distinct";
    const args = this.expressions();
    if (/^substr(ing)?$/.test(name))
      for (const word of ["from", "for"]) if (this.take(word)) args.push(this.expression());
    const [first] = args;
    if (this.rules.isSpark && TAKES_UNIT.test(name) && args.length === 3 && first?.kind === "name") {
      return call(
        /add/.test(name) ? "timestampadd" : "timestampdiff",
        literal(textLiteral(first.path.join("."))),
        ...args.slice(1),
      );
    }
    if (name === "listagg") this.take("on overflow error");
    return { ...call(name, ...args), distinct, order: this.orderBy() };
  }

  protected window(): Window {
    return this.parenthesized(() => {
      const base = [")", "partition", "order", "rows", "range", "groups"].some((word) => this.sees(word))
        ? undefined
        : this.name();
      const partition = this.take("partition by") ? this.expressions() : [];
      const order = this.orderBy();
      const unit = this.take("rows", "range", "groups");
      const bound = () => {
        const fixed = this.take("unbounded preceding", "unbounded following", "current row");
        return fixed ? { sql: fixed } : { offset: this.sum(), sql: this.need("preceding", "following") };
      };
      const bounds = unit && (this.take("between") ? this.list(bound, "and") : [bound(), { sql: "current row" }]);
      return { base, partition, order, frame: unit && bounds && { unit, bounds } };
    });
  }

  /** To Spark NULL is the smallest value. Trino puts it last either way. */
  protected orderBy(): SortKey[] {
    if (!this.take("order by")) return [];
    return this.list(() => {
      const value = this.expression();
      const descending = this.take("asc", "desc") === "desc";
      const nulls = this.take("nulls first", "nulls last");
      return { value, descending, nullsFirst: nulls ? nulls === "nulls first" : this.rules.isSpark && !descending };
    });
  }
}
