import type { Session } from "../../../query/session.js";
import { didYouMean, nearest } from "../../../suggest.js";
import { childrenOf, type Field } from "../../../table/types.js";
import { type Dataset, type Metric, type ModelCalendar, type ModelField, named, sameName } from "../../model/model.js";
import { ifResolves, invalid, resolveEntry, UnknownNameError } from "../model-errors.js";
import { sqlName, sqlPath } from "../sql-text.js";
import { expressionTemplate, hasAggregate, type Identifier, namesIn, perIn, render, writtenName } from "../template.js";
import { type RegularGrain, regularGrain, truncated } from "../time/grains.js";
import { type DatasetSource, openSource } from "./dataset-source.js";

const MAX_SQL_LENGTH = 50_000;

/** A value on each row of one dataset: a column, a struct's member or a formula. */
export interface ResolvedField {
  readonly source: DatasetSource;
  /** As it would be asked for, after the dataset's name. */
  readonly name: string;
  /** Over the source's own columns. */
  readonly sql: string;
  /** Set when the value is a column as it stands. */
  readonly column?: string;
  /** What it holds, where that is known without running anything. */
  readonly kind?: "date" | "timestamp" | "other";
  readonly isList?: boolean;
  /** The finest grain that it has, where the model says. */
  readonly grain?: RegularGrain;
  /** For a field with the grain `week`: its SQL before it is truncated. */
  readonly uncut?: string;
  /** The top-level columns that it reads. */
  readonly reads: readonly string[];
  /** A formula over a hashed column means nothing, and `last4` merges values, so both count as redacted. */
  readonly mask?: "hash" | "redact";
  /** The calls of `per` whose results it reads. */
  readonly pers?: readonly PerMetric[];
}

/** A metric for each row of a dataset. It is computed by a query of its own, grouped by the dataset's key. */
export interface PerMetric {
  /** Such as `per(customers, revenue)`. It also names that query's CTE. */
  readonly name: string;
  readonly metric: Metric;
  readonly source: DatasetSource;
  readonly keys: readonly ResolvedField[];
  /** The request's range does not apply to it. */
  readonly allTime: boolean;
}

/** The metric of that name, once it is known to resolve for the caller. `inModel` leaves out those written in the request. */
type FindMetric = (name: string, inModel: boolean) => Promise<Metric | undefined>;

/** For keys and times, which the queries behind `per` themselves rely on. */
export function withoutPer(value: ResolvedField): ResolvedField {
  if (value.pers?.length)
    throw invalid(`${value.name} uses per, so it cannot be a key, a join's field or a metric's time.`);
  return value;
}

/** The fields of the model's datasets, as one caller sees them during one call. */
export class Fields {
  private readonly values = new Map<ModelField, ResolvedField>();

  constructor(
    private readonly session: Session,
    private readonly calendar: ModelCalendar | undefined,
    private readonly sources: Map<Dataset, Promise<DatasetSource>>,
    private readonly findMetric: FindMetric,
  ) {}

  source(dataset: Dataset): Promise<DatasetSource> {
    const source = this.sources.get(dataset) ?? openSource(dataset, this.session);
    this.sources.set(dataset, source);
    return source;
  }

  /** A declared field wins over a column of the same name. Undefined when the dataset has neither. */
  async find(
    dataset: Dataset,
    path: readonly string[],
    chain: readonly ModelField[] = [],
  ): Promise<ResolvedField | undefined> {
    const source = await this.source(dataset);
    const [name = "", ...members] = path;
    const field = named(dataset.fields, name);
    if (!field || field === chain.at(-1))
      return columnValue(source, path) ?? (members.length ? undefined : this.per(source, name, chain.length > 0));
    const value = await this.declared(source, field, chain);
    if (!members.length) return value;
    if (value.column !== undefined) return columnValue(source, [value.column, ...members]);
    return { ...value, name: path.join("."), sql: `(${value.sql}).${sqlPath(members)}` };
  }

  async require(dataset: Dataset, path: readonly string[]): Promise<ResolvedField> {
    return (await this.find(dataset, path)) ?? this.unknown(dataset, path);
  }

  /** For keys, where a column wins over a declared field of the same name. */
  async columnFirst(dataset: Dataset, name: string): Promise<ResolvedField> {
    return columnValue(await this.source(dataset), [name]) ?? withoutPer(await this.require(dataset, [name]));
  }

  /** Every field that the caller can use: the source's columns in order, then the formulas. */
  async all(dataset: Dataset): Promise<ResolvedField[]> {
    const { columns } = await this.source(dataset);
    const names = [...columns, ...dataset.fields.filter(({ name }) => !named(columns, name))];
    const values: ResolvedField[] = [];
    for (const { name } of names) {
      const value = await ifResolves(this.find(dataset, [name]));
      if (value) values.push(value);
    }
    return values;
  }

  async withSynonyms(dataset: Dataset): Promise<WithSynonyms[]> {
    return (await this.all(dataset)).map(({ name }) => ({
      name,
      synonyms: named(dataset.fields, name)?.synonyms ?? [],
    }));
  }

  async unknown(dataset: Dataset, path: readonly string[]): Promise<never> {
    if (perIn(path.at(-1) ?? "")) throw unknownPer([dataset.name, ...path]);
    const near = nearestEntries(path[0] ?? "", await this.withSynonyms(dataset)).map(
      (name) => `${dataset.name}.${name}`,
    );
    throw new UnknownNameError([dataset.name, ...path].join("."), didYouMean(near));
  }

  private async per(source: DatasetSource, name: string, inModel: boolean): Promise<ResolvedField | undefined> {
    const { dataset } = source;
    const asked = perIn(name);
    const metric = asked && (await this.findMetric(asked.metric, inModel));
    if (!metric) return undefined;
    const keys: ResolvedField[] = [];
    const key = [dataset.primaryKey, ...dataset.uniqueKeys].find(({ length }) => length) ?? [];
    for (const part of key) {
      const value = await ifResolves(resolveEntry("dataset", dataset, () => this.columnFirst(dataset, part)));
      if (value) keys.push(value);
    }
    if (!key.length || keys.length < key.length)
      throw invalid(`per needs a primary_key to tell the rows of ${dataset.name} apart, and there is none.`);
    const own = `per(${metric.name}${asked.allTime ? ", all_time" : ""})`;
    const per = { name: writtenName([dataset.name, own]), metric, source, keys, allTime: asked.allTime };
    return {
      source,
      name: own,
      sql: sqlPath([per.name, "value"]),
      reads: keys.flatMap(({ reads }) => reads),
      pers: [per],
    };
  }

  private async declared(
    source: DatasetSource,
    field: ModelField,
    chain: readonly ModelField[],
  ): Promise<ResolvedField> {
    const known = this.values.get(field);
    if (known) return known;
    const exact = await resolveEntry("field", field, async (): Promise<ResolvedField> => {
      if (chain.includes(field))
        throw invalid(`It depends on itself: ${[...chain, field].map(({ name }) => name).join(" → ")}.`);
      const template = await expressionTemplate(field.expression ?? sqlName(field.name), this.session);
      if (hasAggregate(template)) throw invalid("A field is a value on each row. An aggregate belongs in a metric.");
      const inputs = new Map<Identifier, ResolvedField>();
      for (const name of namesIn(template)) inputs.set(name, await this.input(source, name.path, [...chain, field]));
      const [only] = inputs.values();
      if (only && template.length === 1) return { ...only, name: field.name };
      const sql = render(template, (name) => inputs.get(name)?.sql ?? "");
      if (sql.length > MAX_SQL_LENGTH) throw invalid("Its formula is too large once the fields in it are written out.");
      const values = [...inputs.values()];
      const reads = [...new Set(values.flatMap((input) => input.reads))];
      return {
        source,
        name: field.name,
        sql,
        reads,
        pers: values.flatMap(({ pers = [] }) => pers),
        ...(values.some(({ mask }) => mask) && { mask: "redact" as const }),
      };
    });
    const value = field.grain && !exact.mask ? cutTo(exact, regularGrain(field.grain, this.calendar)) : exact;
    this.values.set(field, value);
    return value;
  }

  /** In a formula a bare name is a column if there is one, as it is in SQL, and `dataset.name` is the field. */
  private async input(
    source: DatasetSource,
    path: readonly string[],
    chain: readonly ModelField[],
  ): Promise<ResolvedField> {
    const { dataset } = source;
    const qualified = path.length > 1 && sameName(path[0] ?? "", dataset.name);
    const value =
      (qualified ? await this.find(dataset, path.slice(1), chain) : undefined) ??
      columnValue(source, path) ??
      (await this.find(dataset, path, chain));
    if (value) return value;
    if (qualified && perIn(path.at(-1) ?? "")) throw unknownPer(path);
    const names = [...source.columns, ...dataset.fields.filter((field) => !chain.includes(field))].map(
      ({ name }) => name,
    );
    const elsewhere = path.length > 1 && !qualified ? " A field can use only its own dataset." : "";
    throw new UnknownNameError(writtenName(path), didYouMean(nearest(path.at(-1) ?? "", names)) || elsewhere);
  }
}

export const unknownPer = (path: readonly string[]): UnknownNameError =>
  new UnknownNameError(
    writtenName(path),
    " per takes the names of a dataset and of a metric, as list-metrics shows them.",
  );

function cutTo(value: ResolvedField, grain: RegularGrain): ResolvedField {
  if (value.kind === "date" && grain.unit === "day") return { ...value, grain };
  const kind = grain.unit === "hour" ? "timestamp" : "date";
  const uncut = grain.unit === "week" ? value.sql : undefined;
  return { ...value, sql: truncated(value.sql, grain), column: undefined, kind, grain, uncut };
}

function columnValue(source: DatasetSource, [name = "", ...members]: readonly string[]): ResolvedField | undefined {
  const column = named(source.columns, name);
  if (!column) return undefined;
  const line: Field[] = "id" in column ? [column] : [];
  for (const member of members) {
    const type = line.at(-1)?.type;
    if (!type || type.kind === "variant" || type.kind === "map") break;
    const field = type.kind === "struct" && named(type.fields, member);
    if (!field) return undefined;
    line.push(field);
  }
  const below = (field: Field): Field[] => childrenOf(field.type).flatMap((child) => [child, ...below(child)]);
  const masks = [...line, ...line.slice(-1).flatMap(below)].flatMap(({ id }) => source.masks.get(id) ?? []);
  return {
    source,
    name: [column.name, ...members].join("."),
    sql: sqlPath([source.dataset.name, column.name, ...members]),
    column: members.length ? undefined : column.name,
    kind: members.length ? undefined : kindOf(typeof column.type === "string" ? column.type : column.type.kind),
    isList: typeof column.type === "string" ? column.type.endsWith("]") : line.at(-1)?.type.kind === "list",
    reads: [column.name],
    mask: masks.some((mask) => mask !== "hash") ? "redact" : masks.length ? "hash" : undefined,
  };
}

/** From Iceberg's name for a type, or DuckDB's. */
function kindOf(type: string): ResolvedField["kind"] {
  if (/^date$/i.test(type)) return "date";
  return /^timestamp/i.test(type) ? "timestamp" : "other";
}

export interface WithSynonyms {
  readonly name: string;
  readonly synonyms: readonly string[];
}

const spaced = (word: string): string => word.replace(/[_-]/g, " ");

/** The names of the entries that `wanted` most likely means, as a misspelling or as a synonym. */
export function nearestEntries(wanted: string, entries: readonly WithSynonyms[]): string[] {
  const wordsOf = ({ name, synonyms }: WithSynonyms) => [name, ...synonyms].map(spaced);
  const words = nearest(spaced(wanted), entries.flatMap(wordsOf));
  const names = words.flatMap((word) =>
    entries.filter((entry) => wordsOf(entry).includes(word)).map(({ name }) => name),
  );
  return [...new Set(names)].slice(0, 3);
}
