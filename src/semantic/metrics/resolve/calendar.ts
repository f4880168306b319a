import type { When } from "../../../session/versions.js";
import { FISCAL_GRAINS, GRAINS, grainCalled, named, PART_NAMES } from "../../model/model.js";
import { ifResolves, invalid, resolveEntry } from "../model-errors.js";
import { type NamedQuery, sqlName, sqlPath } from "../sql-text.js";
import { dateOf, dayOf, nestsIn, regularGrain, type TableGrain, type TimeGrain, usualDays } from "../time/grains.js";
import { type DatasetSource, tableAt } from "./dataset-source.js";
import { type ResolvedField, withoutPer } from "./fields.js";
import type { Resolver } from "./resolver.js";

const MAX_CALENDAR_BYTES = 4_000_000;
/** A grain with shorter periods is a week of some kind, and years do not all have the same number of those. */
const MIN_MONTH_DAYS = 14;

interface CalendarTable {
  readonly source: DatasetSource;
  readonly date: ResolvedField;
  readonly keys: ReadonlyMap<string, ResolvedField>;
}

/** The fields of the model's calendar table, if it has one. No row is read. */
export async function calendarTable({ model, fields }: Resolver): Promise<CalendarTable | undefined> {
  const { calendar } = model;
  if (!calendar) return undefined;
  return resolveEntry("calendar", { ...calendar, name: calendar.table?.dataset ?? "" }, async () => {
    if (!calendar.table) return undefined;
    const dataset = named(model.datasets, calendar.table.dataset);
    if (!dataset) throw invalid(`There is no dataset "${calendar.table.dataset}".`);
    const field = async (name: string) => {
      const value = withoutPer(await fields.require(dataset, [name]));
      if (value.mask) throw invalid(`${dataset.name}.${name} is masked.`);
      return value;
    };
    const keys = new Map<string, ResolvedField>();
    for (const [grain, name] of calendar.table.grains) keys.set(grain, await field(name));
    return { source: await fields.source(dataset), date: await field(calendar.table.date), keys };
  });
}

/** The grains that one caller can use in one request. A calendar table is read when one of its grains is first needed. */
export class Calendar {
  private table?: Promise<ReadonlyMap<string, TableGrain>>;
  private readonly queries = new Map<string, NamedQuery>();
  private readonly used = new Set<string>();
  /** The calendar table, once it has been read. */
  readonly sources: DatasetSource[] = [];

  constructor(
    private readonly resolver: Resolver,
    private readonly when: When & { readonly asTable?: { readonly ownPoint: boolean } },
  ) {}

  get namesYearsByEnd(): boolean {
    return this.resolver.model.calendar?.fiscalYearNamedBy === "end";
  }

  /** The CTEs that the SQL of the grains in use refers to. */
  get ctes(): NamedQuery[] {
    return [...this.queries].flatMap(([name, query]) => (this.used.has(name) ? query : []));
  }

  /** A calendar table that the caller may not see is the same as none. */
  async names(): Promise<string[]> {
    const { calendar } = this.resolver.model;
    const work = calendarTable(this.resolver);
    const table = await (this.resolver.showsMistakes ? work : ifResolves(work));
    return [...GRAINS, ...(calendar?.fiscalYearStarts ? FISCAL_GRAINS : []), ...(table?.keys.keys() ?? [])];
  }

  /** `written` may be a plural, with spaces for underscores. */
  async find(written: string): Promise<TimeGrain | undefined> {
    const { calendar } = this.resolver.model;
    const unit = grainCalled(written, GRAINS);
    if (unit) return regularGrain(unit, calendar);
    const name = grainCalled(written, await this.names());
    if (!name) return undefined;
    if (calendar?.fiscalYearStarts && grainCalled(name, FISCAL_GRAINS))
      return { name, unit: name === "fiscal_year" ? "year" : "quarter", shift: calendar.fiscalYearStarts - 1 };
    this.table ??= this.readTable();
    const grain = (await this.table).get(name);
    this.used.add(name).add(grain?.parts?.unit.name ?? name);
    return grain;
  }

  /** `within` is the text that holds the grain's name, for the message. */
  async require(written: string, within = written): Promise<TimeGrain> {
    const grain = await this.find(written);
    if (grain) return grain;
    const names = await this.names();
    const cause =
      /^\s*fiscal/i.test(written) && names.length === GRAINS.length ? " The model has no fiscal calendar." : "";
    throw invalid(
      `"${written}"${within === written ? "" : ` in "${within}"`} is no grain.${cause} The grains are ${names.join(", ")}. ` +
        `by also takes ${PART_NAMES.join(", ")}.`,
    );
  }

  private async readTable(): Promise<Map<string, TableGrain>> {
    const table = await calendarTable(this.resolver);
    if (!table) return new Map();
    const { source, date, keys } = table;
    this.sources.push(source);
    const then = new Map<string, string>();
    for (const each of source.tables)
      then.set(each.name, (await tableAt(each, this.when, this.when.asTable?.ownPoint ?? false)).sql);
    const rows = `${source.sql(({ name, parts }) => then.get(name) ?? sqlPath(parts))} AS ${sqlName(source.dataset.name)}`;
    for (const [name, key] of keys)
      this.queries.set(name, { name: `calendar_of_${name}s`, lines: periodsSql(rows, date, key) });
    const grains = await Promise.all([...this.queries].map(([name, query]) => this.readGrain(name, query)));
    return new Map(grains.map((grain) => [grain.name, { ...grain, parts: partsOf(grain, grains) }]));
  }

  private async readGrain(name: string, query: NamedQuery): Promise<TableGrain> {
    const columns = ["CAST(first_day AS DATE)", "CAST(next_day AS DATE)", "label"].map(
      (column) => `list(CAST(${column} AS VARCHAR) ORDER BY period_number)`,
    );
    const { asOf, snapshots } = this.when;
    const sql = `SELECT ${columns.join(", ")} FROM (${query.lines.join("\n")})`;
    const { rows, truncated } = await this.resolver.session
      .aside()
      .query({ sql, asOf, snapshots, maxBytes: MAX_CALENDAR_BYTES, refuseRedacted: true });
    const [firsts = [], nexts = [], labels = []] = (rows[0] ?? []).map((list) =>
      Array.isArray(list) ? list.map(String) : [],
    );
    if (truncated || !labels.length) throw invalid(`The calendar has ${truncated ? "too many" : "no"} ${name}s.`);
    const starts = [...firsts, ...nexts.slice(-1)].map(dayOf);
    const broken = nexts.map(dayOf).findIndex((next, index) => next !== starts[index + 1]);
    if (broken >= 0) {
      const day = Math.min(dayOf(nexts[broken] ?? ""), starts[broken + 1] ?? 0);
      throw invalid(`The calendar must give each day one ${name}, and does not for ${dateOf(day)}.`);
    }
    return { name, cte: query.name, starts, labels };
  }
}

/** A period is a run of days with the same key, so the key may be a number that starts again each year. */
function periodsSql(rows: string, date: ResolvedField, key: ResolvedField): string[] {
  const day = `CAST(CAST(${date.sql} AS DATE) AS TIMESTAMP)`;
  return [
    "SELECT period_number, min(day) AS first_day, max(day) + INTERVAL '1 day' AS next_day, min(label) AS label",
    "FROM (SELECT day, label, count(CASE WHEN label IS DISTINCT FROM previous THEN 1 END) OVER (ORDER BY day, label) AS period_number",
    "  FROM (SELECT day, label, lag(label) OVER (ORDER BY day, label) AS previous",
    `    FROM (SELECT DISTINCT ${day} AS day, ${key.sql} AS label FROM ${rows})`,
    "    WHERE day IS NOT NULL AND label IS NOT NULL))",
    "GROUP BY 1",
  ];
}

/** The shortest grain of which every whole period of this one holds the same number. The table may cut its first and last. */
function partsOf(grain: TableGrain, all: readonly TableGrain[]): TableGrain["parts"] {
  for (const unit of all.toSorted((a, b) => usualDays(a) - usualDays(b))) {
    if (unit === grain || usualDays(unit) < MIN_MONTH_DAYS || !nestsIn(unit, grain)) continue;
    const places = grain.starts.map((day) => unit.starts.indexOf(day));
    const counts = places.slice(1).map((place, index) => place - (places[index] ?? 0));
    const count = Math.max(...counts);
    if (!places.includes(-1) && counts.slice(1, -1).every((each) => each === count)) return { count, unit };
  }
  return undefined;
}
