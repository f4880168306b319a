import type { Session } from "../../../query/session.js";
import { didYouMean, nearest } from "../../../suggest.js";
import { childrenOf, type Field } from "../../../table/types.js";
import { type Dataset, type ModelCalendar, type ModelField, named, sameName } from "../../model/model.js";
import { ifResolves, invalid, resolveEntry, UnknownNameError } from "../model-errors.js";
import { sqlName, sqlPath } from "../sql-text.js";
import { expressionTemplate, hasAggregate, type Identifier, namesIn, render } from "../template.js";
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
}

/** The fields of the model's datasets, as one caller sees them during one call. */
export class Fields {
  private readonly sources = new Map<Dataset, Promise<DatasetSource>>();
  private readonly values = new Map<ModelField, ResolvedField>();

  constructor(
    private readonly session: Session,
    private readonly calendar: ModelCalendar | undefined,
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
    if (!field || field === chain.at(-1)) return columnValue(source, path);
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
    return columnValue(await this.source(dataset), [name]) ?? this.require(dataset, [name]);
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
    const near = nearestEntries(path[0] ?? "", await this.withSynonyms(dataset)).map(
      (name) => `${dataset.name}.${name}`,
    );
    throw new UnknownNameError([dataset.name, ...path].join("."), didYouMean(near));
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
    const names = [...source.columns, ...dataset.fields.filter((field) => !chain.includes(field))].map(
      ({ name }) => name,
    );
    const elsewhere = path.length > 1 && !qualified ? " A field can use only its own dataset." : "";
    throw new UnknownNameError(path.join("."), didYouMean(nearest(path.at(-1) ?? "", names)) || elsewhere);
  }
}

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
