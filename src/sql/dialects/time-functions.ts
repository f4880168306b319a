import { quoteText } from "../quote.js";
import { cast, localTime, unified } from "./casts.js";
import { shifted } from "./operators.js";
import { refuse } from "./refusal.js";
import type { Functions } from "./signature.js";
import {
  DATE,
  DOUBLE,
  INT,
  isTime,
  LONG,
  type Rules,
  SESSION_INSTANT,
  STRING,
  type Term,
  TIMESTAMP,
  TIMESTAMPTZ,
  text,
  textOf,
  typed,
  unless,
} from "./term.js";

/** DuckDB's function for each part that both engines name alike, in `extract` and as a function. */
const PARTS = new Map(
  Object.entries({
    year: "year",
    quarter: "quarter",
    month: "month",
    day: "day",
    hour: "hour",
    minute: "minute",
    second: "second",
    week: "week",
    weekofyear: "week",
    week_of_year: "week",
    dayofmonth: "day",
    day_of_month: "day",
    doy: "dayofyear",
    dayofyear: "dayofyear",
    day_of_year: "dayofyear",
    day_of_week: "isodow",
    dayofweek_iso: "isodow",
    yearofweek: "isoyear",
    year_of_week: "isoyear",
    yow: "isoyear",
  }),
);
const DATE_UNITS = ["year", "quarter", "month", "week", "day"];
const SECONDS = new Map(Object.entries({ week: 604_800, day: 86_400, hour: 3600, minute: 60, second: 1 }));
const SPARK_UNITS = new Map(Object.entries({ yyyy: "year", yy: "year", mm: "month", mon: "month", dd: "day" }));
const JAVA_FORMATS = new Map(
  Object.entries({
    yyyy: "%Y",
    yy: "%y",
    MMMM: "%B",
    MMM: "%b",
    MM: "%m",
    M: "%-m",
    dd: "%d",
    d: "%-d",
    EEEE: "%A",
    EEE: "%a",
    E: "%a",
    HH: "%H",
    H: "%-H",
    hh: "%I",
    h: "%-I",
    mm: "%M",
    ss: "%S",
    SSS: "%g",
    a: "%p",
  }),
);
const MYSQL_FORMATS = new Map(
  Object.entries({
    "%Y": "%Y",
    "%y": "%y",
    "%M": "%B",
    "%b": "%b",
    "%m": "%m",
    "%c": "%-m",
    "%d": "%d",
    "%e": "%-d",
    "%W": "%A",
    "%a": "%a",
    "%H": "%H",
    "%h": "%I",
    "%i": "%M",
    "%s": "%S",
    "%S": "%S",
    "%p": "%p",
    "%j": "%j",
    "%T": "%H:%M:%S",
    "%%": "%%",
  }),
);

function part(name: string, time: Term, rules: Rules): Term {
  const value = time.type.kind === (rules.isSpark ? "string" : "zoned") ? cast(time, TIMESTAMP, rules) : time;
  if (!isTime(value.type)) refuse(`${name}() of what is no date or timestamp`);
  // In UTC the instant itself will do, which lets a condition on the part prune files.
  const { sql } = rules.isUtc ? value : localTime(value, rules);
  const type = rules.isSpark ? INT : LONG;
  if (name === "dow" || name === "dayofweek")
    return typed(rules.isSpark ? `dayofweek(${sql}) + 1` : `isodow(${sql})`, type);
  if (name === "weekday") return typed(`isodow(${sql}) - 1`, type);
  return typed(`${PARTS.get(name) ?? refuse(`the date part ${name.slice(0, 20)}`)}(${sql})`, type);
}

function unitOf(term: Term, isDate: boolean): string {
  const written = textOf(term, "a unit").toLowerCase();
  const unit = SPARK_UNITS.get(written) ?? written;
  return DATE_UNITS.includes(unit) || (!isDate && SECONDS.has(unit))
    ? unit
    : refuse(`the unit ${written.slice(0, 20)} here`);
}

function truncated(unit: Term, time: Term, rules: Rules): Term {
  const name = unitOf(unit, time.type.kind === "date");
  if (time.type.kind !== "timestamptz" || rules.isUtc) return typed(`date_trunc('${name}', ${time.sql})`, time.type);
  const local = `date_trunc('${name}', ${localTime(time, rules).sql})`;
  if (!rules.isSpark) return typed(`timezone('UTC', ${local})`, time.type);
  return DATE_UNITS.includes(name) ? typed(local, time.type) : refuse(`date_trunc() to the ${name} outside UTC`);
}

function added(rules: Rules, unit: Term, amount: Term, time: Term): Term {
  const name = unitOf(unit, time.type.kind === "date");
  const by = `to_${name}s(CAST(${amount.sql} AS INTEGER))`;
  // Both engines add days and longer units by the calendar.
  const kind = DATE_UNITS.includes(name) ? "months" : "duration";
  return shifted(time, "+", { sql: by, type: { kind }, literal: name }, rules) ?? time;
}

/** Whole units that have passed, where DuckDB's `date_diff` counts boundaries. */
function difference(rules: Rules, unit: Term, ...times: Term[]): Term {
  const { sqls, type } = unified(times, rules, "a difference");
  const name = unitOf(unit, type.kind === "date" && !rules.isSpark);
  const [from, to] = sqls.map((sql) => cast({ sql, type }, TIMESTAMP, rules).sql);
  const seconds = SECONDS.get(name);
  // Trino counts in milliseconds.
  const ticks = (sql = "") => (rules.isSpark ? `epoch_us(${sql})` : `epoch_us(date_trunc('millisecond', ${sql}))`);
  if (seconds) return typed(`(${ticks(to)} - ${ticks(from)}) // ${seconds * 1e6}`, LONG);
  if (!rules.isSpark)
    return typed(`date_sub('${name}', date_trunc('millisecond', ${from}), date_trunc('millisecond', ${to}))`, LONG);
  // As Java counts: a last day that is not whole is dropped, and a month is whole once its day is reached.
  const days = `CAST((${ticks(to)} - ${ticks(from)}) // 86400000000 AS INTEGER)`;
  const place = (day = "") => `((year(${day}) * 12 + month(${day})) * 32 + day(${day}))`;
  const months = name === "year" ? 12 : name === "quarter" ? 3 : 1;
  return typed(`(${place(`CAST(${from} AS DATE) + ${days}`)} - ${place(from)}) // ${32 * months}`, LONG);
}

function patternOf(format: Term, isJava: boolean): string {
  const pieces = isJava ? /'[^']+'|([A-Za-z])\1*|['[\]{}#%]/g : /%.?/g;
  const pattern = textOf(format, "a format").replace(pieces, (piece) => {
    if (/^'[^%]+'$/.test(piece)) return piece.slice(1, -1);
    return (isJava ? JAVA_FORMATS : MYSQL_FORMATS).get(piece) ?? refuse(`the date format ${piece.slice(0, 10)}`);
  });
  if (format.literal?.includes("''")) refuse("a quote in a date format");
  return quoteText(pattern);
}

function formatted(time: Term, format: Term, rules: Rules, isJava: boolean): Term {
  // Trino first rounds to milliseconds, which can carry into the next day.
  const rounding = rules.isSpark ? "" : " + to_microseconds(500)";
  return text(`strftime(${cast(time, TIMESTAMP, rules).sql}${rounding}, ${patternOf(format, isJava)})`);
}

/** Parses only text that the format would write. */
function parsed(value: Term, format: Term, isJava: boolean): Term {
  const known = isJava ? /^(yyyy|MM|dd|HH|mm|ss|[-/.: ]|'T')+$/ : /^(%[YmdHis]|[-/.: T])+$/;
  if (!known.test(textOf(format, "a format")) || !/y/i.test(format.literal ?? ""))
    refuse("this format for parsing a date");
  const pattern = patternOf(format, isJava);
  const time = `try_strptime(${value.sql}, ${pattern})`;
  return typed(
    unless(
      `strftime(${time}, ${pattern}) IS DISTINCT FROM ${value.sql}`,
      "text that does not fit its date format",
      time,
    ),
    TIMESTAMP,
  );
}

function inZone(time: Term, zone: Term): string {
  const name = textOf(zone, "a time zone");
  if (time.type.kind !== "timestamptz" || !/^(UTC|[A-Z][a-z]+\/[\w/-]+)$/.test(name))
    refuse("this change of time zone");
  return `timezone(${quoteText(name)}, ${time.sql})`;
}

function now(rules: Rules): Term {
  return typed("now()", rules.isSpark || rules.isUtc ? TIMESTAMPTZ : SESSION_INSTANT);
}

const fromSpark = (type: Term["type"]) => (rules: Rules, value: Term, format?: Term) =>
  cast(format && value.type.kind === "string" ? parsed(value, format, true) : value, type, rules);

export const TIME_FUNCTIONS: Functions = {
  ...Object.fromEntries(
    [...PARTS.keys(), "dow", "dayofweek", "weekday"].map((name) => [
      name,
      ["a", (rules: Rules, time: Term) => part(name, time, rules)],
    ]),
  ),
  "date_part spark:datepart": [
    "sa",
    (rules, name, time) => {
      const written = textOf(name, "a date part").toLowerCase();
      return rules.isSpark && written === "second" ? refuse("extract(SECOND)") : part(written, time, rules);
    },
  ],
  "current_date spark:curdate": ["", () => typed("today()", DATE)],
  "current_timestamp now": ["", now],
  localtimestamp: ["", () => typed("now()", TIMESTAMP)],
  date: ["a", (rules, value) => cast(value, DATE, rules)],
  "spark:to_date": ["a?s", fromSpark(DATE)],
  "spark:to_timestamp spark:timestamp": ["a?s", fromSpark(TIMESTAMPTZ)],
  "trino:date_parse": ["ss", (_, value, format) => parsed(value, format, false)],
  "trino:from_iso8601_date": ["s", (rules, value) => cast(value, DATE, rules)],
  "trino:to_iso8601": [
    "t",
    (rules, date) => (date.type.kind === "date" ? cast(date, STRING, rules) : refuse("to_iso8601() of a timestamp")),
  ],
  "spark:make_date": ["iii", (_, ...parts) => typed(`make_date(${parts.map(({ sql }) => sql).join(", ")})`, DATE)],
  "spark:date_add spark:dateadd": ["di", (_, date, days) => typed(`${date.sql} + CAST(${days.sql} AS INTEGER)`, DATE)],
  "spark:date_sub": ["di", (_, date, days) => typed(`${date.sql} - CAST(${days.sql} AS INTEGER)`, DATE)],
  "spark:datediff spark:date_diff": ["dd", (_, end, start) => typed(`${end.sql} - ${start.sql}`, INT)],
  "spark:add_months": [
    "di",
    (_, date, months) => typed(`${date.sql} + to_months(CAST(${months.sql} AS INTEGER))`, DATE),
  ],
  "spark:months_between": [
    "tt",
    (_, end, start) => {
      if (end.type.kind !== "date" || start.type.kind !== "date") refuse("months_between() of timestamps");
      const [a, b] = [end.sql, start.sql];
      const days = `CASE WHEN ${a} = last_day(${a}) AND ${b} = last_day(${b}) THEN 0 ELSE day(${a}) - day(${b}) END`;
      return typed(`round(date_diff('month', ${b}, ${a}) + CAST(${days} AS DOUBLE) / 31, 8)`, DOUBLE);
    },
  ],
  "spark:last_day trino:last_day_of_month": ["d", (_, date) => typed(`last_day(${date.sql})`, DATE)],
  "spark:trunc": [
    "ds",
    (rules, date, unit) =>
      /^d/i.test(unit.literal ?? "") ? refuse("trunc() to the day") : truncated(unit, date, rules),
  ],
  date_trunc: [
    "st",
    (rules, unit, time) => truncated(unit, rules.isSpark ? cast(time, TIMESTAMPTZ, rules) : time, rules),
  ],
  "trino:at_timezone": ["ts", (_, time, zone) => ({ sql: inZone(time, zone), type: { kind: "zoned" } })],
  "spark:from_utc_timestamp": [
    "ts",
    (rules, time, zone) =>
      rules.isUtc ? typed(inZone(time, zone), TIMESTAMPTZ) : refuse("from_utc_timestamp() outside UTC"),
  ],
  "trino:date_add": ["sit", added],
  "spark:timestampadd": [
    "sit",
    (rules, unit, n, time) => added(rules, unit, n, time.type.kind === "date" ? cast(time, TIMESTAMPTZ, rules) : time),
  ],
  "trino:date_diff spark:timestampdiff": ["stt", difference],
  date_format: [
    "ls",
    (rules, time, format) =>
      formatted(rules.isSpark ? cast(time, TIMESTAMPTZ, rules) : time, format, rules, rules.isSpark),
  ],
  "trino:format_datetime": ["ls", (rules, time, format) => formatted(time, format, rules, true)],
  "spark:unix_timestamp": [
    "t",
    (rules, time) => typed(`epoch_us(${cast(time, TIMESTAMPTZ, rules).sql}) // 1000000`, LONG),
  ],
  "spark:from_unixtime": [
    "i",
    (_, seconds) => text(`strftime(CAST(to_timestamp(${seconds.sql}) AS TIMESTAMP), '%Y-%m-%d %H:%M:%S')`),
  ],
};
