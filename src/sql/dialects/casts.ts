import { quoteText } from "../quote.js";
import { refuse } from "./refusal.js";
import {
  asDecimal,
  DOUBLE,
  decimal,
  INTEGERS,
  isFloat,
  isInteger,
  isNumber,
  isTime,
  matches,
  nameOf,
  type Rules,
  SESSION_INSTANT,
  sameType,
  type Term,
  TIMESTAMP,
  type Type,
  typed,
  typeSql,
  UNKNOWN,
  unless,
} from "./term.js";

const DAY = String.raw`\d{4}-\d\d-\d\d`;
const CLOCK = String.raw`([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,6})?)?`;
const NUMERAL = String.raw`[+-]?(\d+\.?\d*|\.\d+)`;
/** Some digit beside a character that is not plain ASCII, which Java may take for a digit or for space. */
const EXOTIC = String.raw`[^\P{Nd}0-9]|\d.*[^ -~]|[^ -~].*\d`;

/**
 * Engines disagree at the edges of what they parse. Text that is `valid` is read alike by all. Other text is read by none,
 * unless it is `doubtful`.
 */
function formsOf(type: Type, { isSpark }: Rules): { valid: string; doubtful: string } | undefined {
  if (isInteger(type)) return { valid: String.raw`[+-]?\d+`, doubtful: String.raw`${EXOTIC}|^ *[+-]?\d+ *$` };
  if (type.kind === "decimal")
    return { valid: NUMERAL, doubtful: String.raw`${EXOTIC}|^ *${NUMERAL}([eE][+-]?\d+)? *$` };
  if (isFloat(type)) {
    const valid = String.raw`${NUMERAL}([eE][+-]?\d)?`;
    return { valid, doubtful: String.raw`(?i)${EXOTIC}|^[^!-~]*[+-]?(nan|inf|0x)|^ *${NUMERAL}(e[+-]?\d+)?[df]? *$` };
  }
  if (type.kind === "boolean") {
    const words = isSpark ? "true|false|t|f|1|0|yes|no|y|n" : "true|false|t|f|1|0";
    return { valid: `(?i)${words}`, doubtful: `(?i)^[^!-~]*(${words})[^!-~]*$` };
  }
  const doubtful = String.raw`(?i)^[^!-~]*([+-]?\d{4,7}([^\d/.]|$)|[+-]?\d+-\d+-\d+|t?\d+:|epoch|now|today|tomorrow|yesterday)`;
  // Spark takes the date from the start of a timestamp.
  const time = type.kind === "date" && !isSpark ? "" : `(${isSpark ? "[ T]" : " "}${CLOCK})?`;
  return isTime(type) ? { valid: DAY + time, doubtful } : undefined;
}

function fromText(value: Term, type: Type, isTry: boolean, rules: Rules): Term {
  const { valid, doubtful } = formsOf(type, rules) ?? refuse(`a cast of text to ${nameOf({ type })}`);
  const cast = (sql: string) => `${isTry ? "TRY_CAST" : "CAST"}(${sql} AS ${typeSql(type)})`;
  const isValid = new RegExp(`^(${valid.replace("(?i)", "")})$`, "i").test(value.literal ?? "");
  const zoned = new RegExp(`^${DAY}[ T]${CLOCK} ?(Z|UTC|[+-]\\d\\d:\\d\\d)$`).exec(value.literal ?? "");
  if (type.kind === "timestamptz") {
    // Trino keeps a value's own zone, and all of ours are in UTC.
    if (zoned && (rules.isSpark || /(Z|UTC|00:00)$/.test(zoned[0]))) {
      const local = zoned[0].replace(/ ?(Z|UTC|[+-]\d\d:\d\d)$/, "").replace(/[ T]\d\d:\d\d$/, "$&:00");
      return typed(quoteText(local + (/[+-]\d\d:\d\d$/.exec(zoned[0])?.[0] ?? "+00")), type);
    }
    if (!rules.isUtc && !(rules.isSpark && isValid)) refuse("a cast of text to a timestamp outside UTC");
  }
  if (isValid) return { sql: cast(value.sql), type };
  if (value.literal !== undefined && !isTry) refuse(`this form of ${nameOf({ type })} literal`, value.literal);
  // Trino skips spaces only around some numbers.
  const trimmed = rules.isSpark || isInteger(type) || isFloat(type) ? `trim(${value.sql}, ' ')` : value.sql;
  // Spark's legacy mode gives NULL where its ANSI mode fails, except that it cuts the fraction off a whole number.
  const isLenient = isTry || rules.isAnsi === false;
  const unclear = !isTry && isInteger(type) ? String.raw`${doubtful}|^ *[+-]?\d*\.\d* *$` : doubtful;
  const isDoubtful = isLenient ? matches(value.sql, unclear) : `${value.sql} IS NOT NULL`;
  const what = `text that is no plain ${nameOf({ type })} in a cast`;
  const sql = `CASE WHEN regexp_full_match(${trimmed}, ${quoteText(valid)}) THEN ${cast(trimmed)} ELSE ${unless(isDoubtful, what, "NULL")} END`;
  return { sql, type };
}

/** An explicit cast. It fails on overflow, where Spark's legacy mode would give NULL or wrap around. */
export function cast(value: Term, type: Type, rules: Rules, isTry = false): Term {
  const { sql, type: from } = value;
  const to = (inner: string): Term => ({ sql: `${isTry ? "TRY_CAST" : "CAST"}(${inner} AS ${typeSql(type)})`, type });
  if (sameType(from, type)) return value;
  if (from.kind === "unknown") return typed("NULL", type);
  if (from.kind === "string") return fromText(value, type, isTry, rules);
  if (isNumber(from) && isInteger(type)) {
    return to(isInteger(from) ? sql : `${rules.isSpark ? "trunc" : "round"}(${sql})`);
  }
  if (isNumber(from) && isNumber(type) && !(from.kind === "float" && type.kind === "decimal")) {
    // Java goes by a double's shortest digits. DuckDB rounds twice on the way from a long decimal.
    if (from.kind === "double" && type.kind === "decimal") return to(`CAST(${sql} AS VARCHAR)`);
    const isLong = from.kind === "decimal" && isFloat(type) && from.precision > (type.kind === "float" ? 7 : 15);
    return to(isLong ? `CAST(${sql} AS VARCHAR)` : sql);
  }
  if ((from.kind === "boolean" && isNumber(type)) || (isInteger(from) && type.kind === "boolean")) return to(sql);
  if (from.kind === "zoned" && (type.kind === "date" || type.kind === "timestamp")) return to(sql);
  if (isTime(from) && isTime(type)) {
    if (from.kind === "timestamptz") return to(localTime(value, rules).sql);
    if (type.kind !== "timestamptz" || rules.isUtc) return to(sql);
    // Java and DuckDB choose differently in the hour that a change of clocks repeats.
    const hourEarlier = `CAST(${sql} - to_hours(1) AS TIMESTAMPTZ) + to_hours(2)`;
    const isRepeated = `${hourEarlier} < CAST(${sql} + to_hours(1) AS TIMESTAMPTZ)`;
    const instant =
      from.kind === "date" ? to(sql).sql : unless(isRepeated, "a time at a change of clocks", to(sql).sql);
    return { sql: instant, type: rules.isSpark ? type : SESSION_INSTANT };
  }
  if (type.kind === "string") {
    if (isInteger(from) || ["boolean", "date", "uuid"].includes(from.kind)) return to(sql);
    // Spark's legacy mode writes smaller numbers with an exponent.
    if (from.kind === "decimal" && (from.scale <= 6 || !rules.isSpark))
      return to(typed(sql, decimal(38, from.scale)).sql);
    if (from.kind === "double" && rules.isSpark) {
      const hasExponent = `${sql} <> 0 AND abs(${sql}) NOT BETWEEN 1e-3 AND 9999999`;
      return { sql: unless(hasExponent, "a very large or small DOUBLE in a cast to text", to(sql).sql), type };
    }
    if (isTime(from) && rules.isSpark) return to(localTime(value, rules).sql);
  }
  return refuse(`a cast of ${nameOf(value)} to ${nameOf({ type })}`);
}

/** What a clock shows at an instant: in the session's zone for Spark, and for Trino in UTC, where it puts Iceberg's values. */
export function localTime(value: Term, rules: Rules): Term {
  if (value.type.kind !== "timestamptz") return value;
  if (value.type === SESSION_INSTANT) refuse("the local time of an instant that is from no table, outside UTC");
  return typed(rules.isSpark || rules.isUtc ? value.sql : `timezone('UTC', ${value.sql})`, TIMESTAMP);
}

/** The type that holds both. Undefined where there is none, or where it depends on a mode of Spark's that is unknown. */
function wider(a: Type, b: Type, rules: Rules): Type | undefined {
  const isMixed = b === SESSION_INSTANT || (a.kind !== b.kind && [a.kind, b.kind].includes("timestamptz"));
  if (isTime(a) && isTime(b) && isMixed && !rules.isSpark && !rules.isUtc) return SESSION_INSTANT;
  if (sameType(a, b) || b.kind === "unknown") return a;
  if (a.kind === "unknown") return b;
  if (isTime(a) && isTime(b)) return a.kind === "timestamptz" || b.kind === "date" ? a : b;
  if (!isNumber(a) || !isNumber(b)) return undefined;
  if (isInteger(a) && isInteger(b)) return INTEGERS.indexOf(a.kind) > INTEGERS.indexOf(b.kind) ? a : b;
  if (a.kind === "double" || b.kind === "double") return DOUBLE;
  if (isFloat(a) || isFloat(b)) {
    if (!rules.isSpark) return { kind: "float" };
    if (a.kind === "decimal" || b.kind === "decimal" || rules.isAnsi) return DOUBLE;
    return rules.isAnsi === false ? { kind: "float" } : undefined;
  }
  const [x, y] = [asDecimal(a, rules), asDecimal(b, rules)];
  const [whole, scale] = [Math.max(x.precision - x.scale, y.precision - y.scale), Math.max(x.scale, y.scale)];
  // Spark 4 then gives up digits after the point, where Spark 3 kept them.
  return rules.isSpark && whole + scale > 38 ? undefined : decimal(whole + scale, scale);
}

export function commonType(types: readonly Type[], rules: Rules, what: string): Type {
  return types.reduce(
    (a, b) => wider(a, b, rules) ?? refuse(`${what} of ${nameOf({ type: a })} and ${nameOf({ type: b })}`),
    UNKNOWN,
  );
}

/** The values in the type that they share, as the branches of a CASE must be. */
export function unified(terms: readonly Term[], rules: Rules, what: string): { sqls: string[]; type: Type } {
  const type = commonType(
    terms.map((term) => term.type),
    rules,
    what,
  );
  return { sqls: terms.map((term) => cast(term, type, rules).sql), type };
}
