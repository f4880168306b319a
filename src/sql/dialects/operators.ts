import { cast, commonType, localTime, unified } from "./casts.js";
import { refuse } from "./refusal.js";
import {
  asDecimal,
  BOOLEAN,
  condition,
  type Decimal,
  DOUBLE,
  decimal,
  isFloat,
  isInteger,
  isInterval,
  isNumber,
  isTime,
  LONG,
  nameOf,
  type Rules,
  type Term,
  TIMESTAMP,
  TIMESTAMPTZ,
  typed,
} from "./term.js";

export function truth(term: Term, rules: Rules): string {
  const isTruth = term.type.kind === "boolean" || term.type.kind === "unknown";
  return isTruth ? cast(term, BOOLEAN, rules).sql : refuse(`${nameOf(term)} as a condition`);
}

/** The engines test a divisor or a text before they use it, if the SQL does. DuckDB may reorder AND and OR, but not CASE. */
export function connected(operator: string, terms: readonly Term[], rules: Rules): Term {
  const sqls = terms.map((term) => truth(term, rules));
  const inOrder = sqls.map((sql, index) => {
    if (!index || !/ (\/\/|%) |'Division by zero'| in a cast,/.test(sql)) return sql;
    const before = sqls.slice(0, index).join(` ${operator} `);
    return `CASE WHEN coalesce(${operator === "OR" ? "NOT " : ""}(${before}), true) THEN ${sql} END`;
  });
  return condition(inOrder.join(` ${operator} `));
}

/** The values in a type in which they compare as their engine compares them. */
export function comparable(terms: readonly Term[], rules: Rules): { sqls: string[]; mayBeNaN: boolean } {
  const other = terms.find(({ type }) => type.kind !== "string" && type.kind !== "unknown")?.type;
  const read = terms.map((term) => {
    if (!rules.isSpark || !other || term.literal === undefined) return term;
    // Whether Spark is in ANSI mode changes none of these. It does change how it compares a column of text to a number.
    if (term.type.kind === "string" && (isTime(other) || isInteger(other) || other.kind === "double")) {
      return cast(term, other, rules);
    }
    const isExactFloat = isInteger(term.type) && Math.abs(Number(term.literal)) < 2 ** 24;
    return isExactFloat && terms.some(({ type }) => type.kind === "float") ? cast(term, DOUBLE, rules) : term;
  });
  // Exact numbers compare exactly, however many digits that takes.
  const isExact = read.every(({ type }) => isInteger(type) || type.kind === "decimal");
  const { sqls, type } = unified(read, isExact ? { ...rules, isSpark: false } : rules, "a comparison");
  if (["struct", "list", "map", "variant", "zoned"].includes(type.kind)) {
    refuse(`a comparison of ${nameOf({ type })}`);
  }
  return { sqls, mayBeNaN: isFloat(type) && !rules.isSpark };
}

/** To Spark and DuckDB, NaN equals itself and is above every number. To Trino it is neither. */
export function compare(operator: string, left: Term, right: Term, rules: Rules): Term {
  const {
    sqls: [a, b],
    mayBeNaN,
  } = comparable([left, right], rules);
  const plain = condition(`${a} ${operator} ${b}`);
  if (!mayBeNaN || operator.startsWith("IS")) return plain;
  if (operator === "<>") return condition(`NOT ${compare("=", left, right, rules).sql}`);
  const swaps = operator === "=" ? right.literal !== undefined : operator.startsWith("<");
  const [high, low] = swaps ? [b, a] : [a, b];
  if ((swaps ? right : left).literal !== undefined) return plain;
  // The last test is false, or NULL beside a NULL.
  return condition(`${plain.sql} AND (NOT isnan(${high}) OR ${low} <> ${low})`);
}

export function arithmetic(operator: string, left: Term, right: Term, rules: Rules): Term {
  const unsupported = () => refuse(`${nameOf(left)} ${operator} ${nameOf(right)}`);
  if (operator === "+" && isTime(right.type) && !isTime(left.type)) return arithmetic(operator, right, left, rules);
  if (isTime(left.type)) return (/[+-]/.test(operator) && shifted(left, operator, right, rules)) || unsupported();
  if (operator === "*" && isInterval(right.type) && isInteger(left.type))
    return arithmetic(operator, right, left, rules);
  if (operator === "*" && isInterval(left.type) && isInteger(right.type)) {
    // Spark's product has every unit down to seconds, and so makes a timestamp of a date.
    return { ...left, sql: `(${left.sql} * ${right.sql})`, literal: rules.isSpark ? "second" : left.literal };
  }
  if (![left, right].every(({ type }) => isNumber(type) || type.kind === "unknown")) return unsupported();
  const types = [left.type, right.type];
  if (rules.isAnsi === false && /[/%]|DIV/.test(operator) && !Number(right.literal) && isNumber(right.type)) {
    // Spark's legacy mode gives NULL for a division by zero.
    right = typed(`CASE WHEN ${right.sql} <> 0 THEN ${right.sql} END`, right.type);
  }
  if (operator === "DIV") return types.every(isInteger) ? typed(`${left.sql} // ${right.sql}`, LONG) : unsupported();
  if (types.some(({ kind }) => kind === "decimal") && !types.some(isFloat)) {
    return types.every(isNumber) ? decimalArithmetic(operator, left, right, rules) : unsupported();
  }
  const type = operator === "/" && rules.isSpark ? DOUBLE : commonType(types, rules, "arithmetic");
  const [a, b] = [cast(left, type, rules).sql, cast(right, type, rules).sql];
  if (!isFloat(type) || !"/%".includes(operator)) return typed(`${a} ${operator === "/" ? "//" : operator} ${b}`, type);
  const plain = `${a} ${operator} ${b}`;
  if (Number(right.literal ?? 0) !== 0) return typed(plain, type);
  if (rules.isSpark)
    return typed(`CASE WHEN ${b} = 0 AND ${a} IS NOT NULL THEN error('Division by zero') ELSE ${plain} END`, type);
  const infinite = `${a} * CAST(CASE WHEN signbit(${b}) THEN '-inf' ELSE 'inf' END AS DOUBLE)`;
  return typed(
    `CASE WHEN ${b} = 0 THEN ${operator === "/" ? infinite : `${a} * CAST('nan' AS DOUBLE)`} ELSE ${plain} END`,
    type,
  );
}

/** A date or time, moved by an interval or by Spark's whole days. */
export function shifted(time: Term, sign: string, by: Term, rules: Rules): Term | undefined {
  const isDate = time.type.kind === "date";
  if (isDate && rules.isSpark && isInteger(by.type))
    return typed(`${time.sql} ${sign} CAST(${by.sql} AS INTEGER)`, time.type);
  if (!isInterval(by.type)) return undefined;
  if (isDate && by.type.kind === "duration" && by.literal !== "day") {
    return rules.isSpark ? shifted(cast(time, TIMESTAMPTZ, rules), sign, by, rules) : undefined;
  }
  if (time.type.kind !== "timestamptz" || rules.isUtc) return typed(`${time.sql} ${sign} ${by.sql}`, time.type);
  // Trino's days have 24 hours. Spark's are those of the calendar, even within a number of hours.
  if (!rules.isSpark && by.type.kind === "duration") {
    return typed(`timezone('UTC', timezone('UTC', ${time.sql}) ${sign} ${by.sql})`, time.type);
  }
  if (by.type.kind === "duration" && by.literal !== "day") refuse("arithmetic with hours or less, outside UTC");
  const local = typed(`${localTime(time, rules).sql} ${sign} ${by.sql}`, TIMESTAMP);
  return rules.isSpark ? cast(local, time.type, rules) : typed(`timezone('UTC', ${local.sql})`, time.type);
}

function decimalArithmetic(operator: string, left: Term, right: Term, rules: Rules): Term {
  // Spark gives a whole number that is written out only the digits that it needs.
  const typeOf = ({ type, literal }: Term): Decimal =>
    rules.isSpark && literal && isInteger(type) && type.kind !== "byte"
      ? decimal(`${BigInt(literal)}`.replace("-", "").length, 0)
      : asDecimal(type, rules);
  const [a, b] = [typeOf(left), typeOf(right)];
  const [wholeA, wholeB] = [a.precision - a.scale, b.precision - b.scale];
  let scale = Math.max(a.scale, b.scale);
  let whole = operator === "%" ? Math.min(wholeA, wholeB) : Math.max(wholeA, wholeB) + 1;
  if (operator === "*") [whole, scale] = [wholeA + wholeB + Number(rules.isSpark), a.scale + b.scale];
  const exactScale = scale;
  if (operator === "/") {
    if (rules.isSpark) scale = Math.max(6, a.scale + b.precision + 1);
    whole = wholeA + b.scale;
  }
  if (rules.hasNewDecimals && (operator === "/" || (whole + scale > 38 && scale > 6))) {
    refuse("a decimal quotient, or a result of over 38 digits, from Trino 477 or later");
  }
  if (rules.isSpark && whole + scale > 38) scale = Math.max(38 - whole, Math.min(scale, 6));
  if (Math.max(scale, exactScale) > 37) refuse("decimal arithmetic with over 37 digits after the point");
  const type = decimal(whole + scale, scale);
  if (operator === "/") return quotient(left, right, type);
  // DuckDB keeps the result of short decimals short, and would overflow.
  const wide = (term: Term, own: Decimal) =>
    typed(term.sql, decimal(whole + exactScale > 18 ? 38 : own.precision, own.scale)).sql;
  return typed(`${wide(left, a)} ${operator} ${wide(right, b)}`, type);
}

const scaleOf = ({ type }: Term): number => (type.kind === "decimal" ? type.scale : 0);

/** An exact number's digits, without the point. */
export const unscaled = (term: Term): string =>
  `CAST(${scaleOf(term) ? `replace(CAST(${term.sql} AS VARCHAR), '.', '')` : term.sql} AS HUGEINT)`;

/** DuckDB divides decimals as doubles. This divides whole numbers to one more digit, which the last cast rounds half up. */
export function quotient(dividend: Term, divisor: Term, type: Decimal): Term {
  const shift = type.scale + 1 - scaleOf(dividend) + scaleOf(divisor);
  if (Math.abs(shift) > 37) refuse("a decimal quotient of over 38 digits");
  const times = (digits: number) => (digits > 0 ? ` * CAST('1${"0".repeat(digits)}' AS HUGEINT)` : "");
  const digits = `(${unscaled(dividend)}${times(shift)}) // (${unscaled(divisor)}${times(-shift)})`;
  const unit = typed(`'0.${"0".repeat(type.scale)}1'`, decimal(38, type.scale + 1));
  return typed(`CAST(${digits} AS DECIMAL(38,0)) * ${unit.sql}`, type);
}
