import type { DatasetSource } from "../resolve/dataset-source.js";
import type { PerMetric, ResolvedField } from "../resolve/fields.js";
import { pathKey } from "../resolve/join-paths.js";
import { type BoundExpression, boundSql, type FieldReference, type Join } from "../resolve/resolver.js";
import { sqlName, UniqueNames } from "../sql-text.js";
import { render } from "../template.js";
import type { TableGrain } from "../time/grains.js";

/** The CTE of a `per` has these for its dataset's key, and then `value`. */
export const perKey = (index: number): string => `per_key_${index + 1}`;

/** One use of a dataset in a FROM clause. */
interface JoinedDataset {
  readonly source: DatasetSource;
  readonly alias: string;
  readonly names: UniqueNames;
  /** The name of each value that is used, by its SQL. */
  readonly used: Map<string, string>;
  readonly pers: Map<string, PerMetric>;
  hasFormula: boolean;
  on?: string;
}

/** A FROM clause that grows as fields are asked of it. Fields with the same path share one row of their dataset. */
export class JoinTree {
  private readonly aliases = new UniqueNames();
  private readonly instances = new Map<string, JoinedDataset>();
  private readonly root: JoinedDataset;
  private readonly calendars = new Map<string, { readonly alias: string; readonly join: string }>();
  /** The name of the column that `numberRows` adds. */
  readonly rowNumber: string;
  private numbered?: readonly string[];

  constructor(
    root: DatasetSource,
    private readonly sourceSql: (source: DatasetSource) => string,
    private readonly perColumn = "value",
  ) {
    this.root = this.add("", root, [root.dataset.name]);
    this.rowNumber = this.root.names.take("fact_row");
  }

  sql({ joins, value }: FieldReference): string {
    return this.valueSql(this.instanceAt(joins, value.source), value);
  }

  bound(bound: BoundExpression): string {
    return boundSql(bound, (reference) => this.sql(reference));
  }

  /** The first day of the calendar table's period that holds a time. A join by day is far quicker than one by range. */
  periodOf(reference: FieldReference, { name, cte }: TableGrain): string {
    const day = `CAST(${this.sql(reference)} AS DATE)`;
    const alias = this.calendars.get(cte + day)?.alias ?? this.aliases.take(name);
    const days = "unnest(generate_series(first_day, next_day - INTERVAL '1 day', INTERVAL '1 day'))";
    const join = `LEFT JOIN (SELECT first_day, ${days} AS day FROM ${cte}) AS ${alias} ON CAST(${alias}.day AS DATE) = ${day}`;
    this.calendars.set(cte + day, { alias, join });
    return `CAST(${alias}.first_day AS DATE)`;
  }

  /** A number for each fact that meets `conditions`, which must be on the fact dataset alone. Call `from` next. */
  numberRows(conditions: readonly string[]): string {
    this.numbered = conditions;
    return `${this.root.alias}.${this.rowNumber}`;
  }

  /** Left joins, so that a fact with no match stays, under NULL. */
  from(): string[] {
    const datasets = [...this.instances.values()].map((instance) => {
      const rows = `${this.rowsOf(instance)} AS ${instance.alias}`;
      if (instance.on) return `LEFT JOIN ${rows} ON ${instance.on}`;
      const conditions = this.numbered;
      if (!conditions) return `FROM ${rows}`;
      const columns = [`row_number() OVER () AS ${this.rowNumber}`, ...new Set(instance.used.values())].join(", ");
      const where = conditions.length ? ` WHERE ${conditions.join(" AND ")}` : "";
      return `FROM (SELECT ${columns} FROM ${rows}${where}) AS ${instance.alias}`;
    });
    return [...datasets, ...[...this.calendars.values()].map(({ join }) => join)];
  }

  /** Formulas are worked out before the join: after it, `coalesce(region, 'none')` would give a value to a missing row. */
  private rowsOf({ source, used, pers, hasFormula }: JoinedDataset): string {
    if (!hasFormula) return this.sourceSql(source);
    const columns = [...used].map(([sql, name]) => `${sql} AS ${name}`);
    const joins = [...pers.values()].map(({ name, keys }) => {
      const [cte, own] = [sqlName(name), keys.map((_, index) => perKey(index))];
      const on = keys.map(({ sql }, index) => `${cte}.${own[index]} = ${sql}`).join(" AND ");
      return ` LEFT JOIN (SELECT ${own.join(", ")}, ${this.perColumn} AS value FROM ${cte}) AS ${cte} ON ${on}`;
    });
    return `(SELECT ${columns.join(", ")} FROM ${this.sourceSql(source)} AS ${sqlName(source.dataset.name)}${joins.join("")})`;
  }

  private valueSql(instance: JoinedDataset, { sql, column, name, pers = [] }: ResolvedField): string {
    for (const per of pers) instance.pers.set(per.name, per);
    const output = instance.used.get(sql) ?? (column === undefined ? instance.names.take(name) : sqlName(column));
    instance.used.set(sql, output);
    instance.hasFormula ||= column === undefined;
    return `${instance.alias}.${output}`;
  }

  private instanceAt(joins: readonly Join[], source: DatasetSource): JoinedDataset {
    const join = joins.at(-1);
    const known = this.instances.get(pathKey(joins));
    if (known || !join) return known ?? this.root;
    const parent = this.instanceAt(joins.slice(0, -1), join.sources.from);
    const instance = this.add(pathKey(joins), source, [source.dataset.name, join.relationship.name]);
    const sides = { from: parent, to: instance };
    const equalities = join.keys.map(([from, to]) => `${this.valueSql(instance, to)} = ${this.valueSql(parent, from)}`);
    const { condition } = join;
    const extra =
      condition &&
      render(condition.template, (name) => {
        const [side, value] = condition.values.get(name) ?? [];
        return side && value ? this.valueSql(sides[side], value) : "";
      });
    instance.on = [...equalities, ...(extra ? [extra] : [])].join(" AND ");
    return instance;
  }

  private add(key: string, source: DatasetSource, wishes: readonly string[]): JoinedDataset {
    const names = new UniqueNames(source.columns.map(({ name }) => name));
    const instance = {
      source,
      alias: this.aliases.take(...wishes),
      names,
      used: new Map(),
      pers: new Map(),
      hasFormula: false,
    };
    this.instances.set(key, instance);
    return instance;
  }
}
