import type { Clock } from "../../../table/instant.js";
import { MONTH_NAMES, type Span } from "../../model/model.js";
import { invalid } from "../model-errors.js";
import type { Calendar } from "../resolve/calendar.js";
import {
  DAY,
  type Day,
  dateOf,
  dayOf,
  firstDay,
  MONTH,
  periodNumber,
  plainGrain,
  type TableGrain,
  type TimeGrain,
} from "./grains.js";

/** The dates that a period means, both included. */
export interface NamedPeriod {
  readonly from: string;
  readonly to: string;
  /** How far back the period before it lies. For `year to date` that is a year. */
  readonly length?: Span<TimeGrain>;
  /** The grains that it is written in. A range such as `FY2026-P2 to FY2026-Q3` has one for each end. */
  readonly grains: readonly TimeGrain[];
}

interface Days {
  readonly first: Day;
  readonly next: Day;
  readonly length?: Span<TimeGrain>;
}

const FORMS =
  "Write it like 2026, 2026-Q2, 2026-05, 2026-05-10, FY2026, FY2026-Q1, yesterday, last 7 days, last month, " +
  "this fiscal year or year to date, or give from and to.";
const NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split(" ");
const SHORT_FORMS = new Map(
  Object.entries({
    today: "this day",
    yesterday: "last day",
    tomorrow: "next day",
    wtd: "week to date",
    mtd: "month to date",
    qtd: "quarter to date",
    ytd: "year to date",
    fqtd: "fiscal quarter to date",
    fytd: "fiscal year to date",
    "fiscal qtd": "fiscal quarter to date",
    "fiscal ytd": "fiscal year to date",
  }),
);
/** The grains that the letter in `FY2026-Q1` can stand for. */
const FISCAL_PARTS: Readonly<Record<string, readonly string[]>> = {
  h: ["fiscal_quarter"],
  q: ["fiscal_quarter"],
  p: ["fiscal_period", "fiscal_month"],
  m: ["fiscal_month", "fiscal_period"],
  w: ["fiscal_week"],
};

/** The dates of a period such as `2026-Q2` or `last 7 days`. `last` counts whole periods, and so leaves out today's. */
export async function resolvePeriod(written: string, calendar: Calendar, clock: Clock): Promise<NamedPeriod> {
  const today = dayOf(new Date(clock.nowMs).toLocaleDateString("sv", { timeZone: clock.timeZone }));
  const text = plainWords(written);
  const one = (part: string) => daysOf(SHORT_FORMS.get(part) ?? part, calendar, today);
  const [, start, end = "today"] =
    /^(?:from )?(.+?)(?: to | through | until | ?\.\. ?)(?!date$)(.+)$/.exec(text) ?? /^since (.+)$/.exec(text) ?? [];
  const [first, last] = start ? [await one(start), await one(end)] : [await one(text)];
  if (!first || (start && !last)) throw invalid(`"${written}" is no period. ${FORMS}`);
  const [from, to] = [first.first, (last ?? first).next - 1];
  if (!isDay(from) || !isDay(to)) throw invalid(`"${written}" lies outside the years 1 to 9999.`);
  if (from > to) throw invalid(`"${written}" ends before it starts.`);
  const grains = [first, last].flatMap((end) => end?.length?.unit ?? []);
  return { from: dateOf(from), to: dateOf(to), length: last ? undefined : first.length, grains };
}

export const isDay = (day: Day): boolean => day >= dayOf("0001-01-01") && day <= dayOf("9999-12-31");

/** In lower case, with single spaces between words, and numbers as digits. */
export const plainWords = (written: string): string =>
  written
    .toLowerCase()
    .replace(/[\s_,]+|(?<=[a-z])-(?=[a-z])/g, " ")
    .replace(/[a-z]+/g, (word) => (NUMBERS.includes(word) ? String(NUMBERS.indexOf(word)) : word))
    .trim()
    .replace(/^the /, "");

async function daysOf(text: string, calendar: Calendar, today: Day): Promise<Days | undefined> {
  return (await relative(text, calendar, today)) ?? (await fiscal(text, calendar)) ?? absolute(text, calendar, today);
}

function periods(number: number, unit: TimeGrain, count = 1): Days {
  return { first: firstDay(number, unit), next: firstDay(number + count, unit), length: { count, unit } };
}

async function relative(text: string, calendar: Calendar, today: Day): Promise<Days | undefined> {
  const {
    word,
    digits = "1",
    name,
  } = [
    /^(?:this |current )?(?<name>.+) (?<word>to date|so far)$/,
    /^(?<word>this|current) (?<name>.+)$/,
    /^(?<word>last|previous|prior|past|trailing|next) (?:(?<digits>[1-9]\d{0,5}) )?(?:(?:full|whole|complete) )?(?<name>.+)$/,
    /^(?<digits>[1-9]\d{0,5}) (?<name>.+) (?<word>ago)$/,
  ].reduce<Partial<Record<string, string>> | undefined>((found, form) => found ?? form.exec(text)?.groups, undefined) ??
  {};
  if (!name || isMonthName(name)) return undefined;
  const [, earlier] = /^(?:last|previous|prior) (.+)$/.exec(name) ?? [];
  if (earlier) throw ambiguous(text, [`since last ${earlier}`, `${earlier} to date, with compare`]);
  const unit = await calendar.require(name.replace(/^calendar /, "").replace(/^fy$/, "fiscal year"), text);
  if (unit.unit === "hour") throw invalid("A period is made of whole days. For hours, test the time field in where.");
  const [now, count] = [periodNumber(today, unit), Number(digits)];
  // This also refuses a today that lies outside a calendar table.
  const current = periods(now, unit);
  if (word === "to date" || word === "so far") return { ...current, next: today + 1 };
  if (word === "this" || word === "current") return current;
  return word === "next" ? periods(now + 1, unit, count) : periods(now - count, unit, word === "ago" ? 1 : count);
}

/** `FY2026`, `FY26 Q1`, `Q1 FY2026` or `fiscal 2026`. */
async function fiscal(text: string, calendar: Calendar): Promise<Days | undefined> {
  const form = /^(?:fy|fiscal(?: year)?)[ -]?(\d\d|\d{4})(?:[ -]?([hqpmw])(\d\d?))?$/;
  const [, digits, letter, place] = form.exec(text.replace(/^([hqpmw]\d\d?)[ -]?(?:of )?(f.+)$/, "$2 $1")) ?? [];
  if (!digits) return undefined;
  const [year, grain] = [fullYear(digits), await calendar.require("fiscal_year", text)];
  const whole = periods(fiscalYearNumber(year, grain, calendar.namesYearsByEnd), grain);
  if (!letter) return whole;
  const names = FISCAL_PARTS[letter] ?? [];
  let unit: TimeGrain | undefined = grain.unit && "pm".includes(letter) ? MONTH : undefined;
  for (const name of names) unit ??= await calendar.find(name);
  unit ??= await calendar.require(names[0] ?? "", text);
  if (!grain.unit && lacksItsStart(whole, grain))
    throw invalid(`The calendar starts within FY${year}, so its parts cannot be counted. Give from and to.`);
  const count = letter === "h" ? 2 : 1;
  const part = periods(periodNumber(whole.first, unit) + (Number(place) - 1) * count, unit, count);
  if (part.first < whole.first || part.first >= whole.next)
    throw invalid(`FY${year} has no ${letter.toUpperCase()}${place}.`);
  return part;
}

/** 52 weeks. */
const SHORTEST_YEAR_DAYS = 364;

/** Whether it is a calendar table's first year, and the table starts after it did. */
const lacksItsStart = ({ first, next }: Days, { starts }: TableGrain): boolean =>
  first === starts[0] && starts.length > 2 && next - first < SHORTEST_YEAR_DAYS;

const fullYear = (digits: string): number => Number(digits) + (digits.length === 2 ? 2000 : 0);

/** A calendar table's own keys name its years, where they are like 2026 or FY26. */
function fiscalYearNumber(year: number, grain: TimeGrain, byEnd: boolean): number {
  if (grain.unit) return byEnd && grain.shift ? year - 1 : year;
  const names = grain.labels.map((label, index) => {
    const [, digits] = /^\D*(\d{4}|(?<=fy ?)\d\d)$/i.exec(label) ?? [];
    // A year that starts on 29 December is still the next one's.
    const day = byEnd ? firstDay(index + 1, grain) - 8 : firstDay(index, grain) + 7;
    return digits ? fullYear(digits) : Number(dateOf(day).slice(0, 4));
  });
  if (!names.includes(year)) throw invalid(`The calendar has no FY${year}. It has FY${names[0]} to FY${names.at(-1)}.`);
  return names.lastIndexOf(year);
}

const monthIn = (word: string): number =>
  word.length < 3 ? -1 : MONTH_NAMES.findIndex((name) => name.startsWith(word));
const isMonthName = (word: string): boolean => monthIn(word) >= 0 || /^[qh][1-4]$/.test(word);

async function absolute(written: string, calendar: Calendar, today: Day): Promise<Days | undefined> {
  const text = written
    .replace(/^(?:cy ?|calendar (?:year )?)/, "")
    .replace(/^([a-z]+|[qh]\d)[ -]?(?:of )?(\d{4})$/, "$2-$1");
  const [, digits, rest = ""] = /^(\d{4})(?:[ /-]|(?=[a-z])|$)(.*)$/.exec(text) ?? [];
  if (!digits) return refuseAmbiguous(text, calendar, today);
  const year = Number(digits);
  if (!rest) return periods(year, plainGrain("year"));
  if (/^q[1-4]$/.test(rest)) return periods(year * 4 + Number(rest[1]) - 1, plainGrain("quarter"));
  if (/^h[12]$/.test(rest)) return periods(year * 12 + (Number(rest[1]) - 1) * 6, MONTH, 6);
  const month = /^\d\d?$/.test(rest) ? Number(rest) - 1 : monthIn(rest);
  if (month >= 0 && month < 12) return periods(year * 12 + month, MONTH);
  const date = `${digits}-${rest.replace("/", "-")}`;
  if (/^\d\d[/-]\d\d$/.test(rest) && new Date(date).toJSON()?.startsWith(date)) return periods(dayOf(date), DAY);
  if (!/^w\d\d?$/.test(rest)) return undefined;

  // By ISO 8601, a year's first week is the one with 4 January, and a week belongs to the year of its Thursday.
  const week = periods(
    periodNumber(dayOf(`${digits}-01-04`), plainGrain("week")) + Number(rest.slice(1)) - 1,
    plainGrain("week"),
  );
  if (!isDay(week.first) || !dateOf(week.first + 3).startsWith(digits)) return undefined;
  const own = await calendar.require("week");
  const ours = periods(periodNumber(week.first + 3, own), own);
  if (ours.first === week.first) return week;
  throw ambiguous(
    written,
    [week, ours].map(({ first, next }) => `${dateOf(first)} to ${dateOf(next - 1)}`),
  );
}

/** A month or quarter with no year, and a date whose day and month could be either way round. */
async function refuseAmbiguous(text: string, calendar: Calendar, today: Day): Promise<undefined> {
  const [, one = "", other = "", year] = /^(\d\d?)[./-](\d\d?)[./-](\d{4}|\d\d)$/.exec(text) ?? [];
  if (year) {
    const [a, b] = [one, other].map((part) => part.padStart(2, "0"));
    const dates = [`${a}-${b}`, `${b}-${a}`].map((date) => `${fullYear(year)}-${date}`).filter((date) => dayOf(date));
    if (dates.length) throw ambiguous(text, [...new Set(dates)]);
  }
  const name = text.replace(/^(this|last|previous|next|fiscal) /, "");
  if (!isMonthName(name)) return undefined;
  const now = Number(dateOf(today).slice(0, 4));
  const part = monthIn(name) < 0 ? name.toUpperCase() : String(monthIn(name) + 1).padStart(2, "0");
  const choices = [now, now - 1].map((each) => `${each}-${part}`);
  const isFiscal = monthIn(name) < 0 && (await calendar.names()).includes("fiscal_quarter");
  throw ambiguous(text, [...choices, ...(isFiscal ? choices.map((choice) => `FY${choice}`) : [])]);
}

const ambiguous = (text: string, choices: readonly string[]): Error =>
  invalid(`The period "${text}" is ambiguous. Write ${choices.join(" or ")}.`);
