import { LakehouseError } from "../../errors.js";
import { type Dataset, includesKey } from "../model/model.js";
import { type Branch, type Group, referencesOf } from "./branch.js";
import type { Leaf } from "./formula.js";
import { type Namer, sqlName } from "./names.js";
import { pathKey } from "./paths.js";
import { type Bound, type Reference, type References, referenceKey } from "./references.js";
import type { Dimension, MetricRequest } from "./request.js";
import type { Source } from "./sources.js";
import { render } from "./template.js";
import { invalid } from "./unusable.js";

/** One of the points in the lake's history that a query reads. */
export interface Side {
  readonly suffix: string;
  sourceSql(source: Source): string;
}

/** Sorts a query's leaves into branches, and gives each leaf a column. */
export class Branches {
  private readonly byKey = new Map<string, Branch>();
  private readonly columns = new Map<string, string>();

  constructor(
    private readonly request: MetricRequest,
    private readonly dimensions: readonly Dimension[],
    private readonly references: References,
    /** The dataset that bare field names mean first. */
    private readonly preferred: Dataset | undefined,
    private readonly names: { readonly ctes: Namer; readonly columns: Namer },
  ) {}

  get all(): Branch[] {
    return [...this.byKey.values()];
  }

  /** `asked` is the metric that the leaf serves, after which new columns and branches are named. */
  async columnFor(leaf: Leaf, side: Side, asked: string): Promise<string> {
    const shift = leaf.window || leaf.offsets.length ? { window: leaf.window, offsets: leaf.offsets } : undefined;
    const { from, to } = this.request;
    const timed = shift || leaf.overTime || from || to || this.dimensions.some(({ path }) => !path);
    const time = timed ? await leaf.time() : undefined;
    if (timed && !time) {
      throw invalid(
        `The metric ${asked} has no time field, so from, to and time:… do not apply. Name a date field in by or where.`,
      );
    }
    const key = JSON.stringify([
      side.suffix,
      leaf.home.name,
      leaf.filters.map(boundKey),
      time && referenceKey(time),
      shift,
      leaf.overTime && [leaf.overTime.pick, leaf.overTime.per.map(referenceKey)],
    ]);
    const branch = this.byKey.get(key) ?? (await this.open(leaf.home, { ...leaf, time, shift }, side, asked));
    this.byKey.set(key, branch);
    const leafKey = key + boundKey({ template: leaf.aggregate.parts, references: leaf.references });
    const column =
      this.columns.get(leafKey) ??
      this.names.columns.take(...(shift ? [] : [leaf.metric.name + side.suffix]), asked + side.suffix);
    this.columns.set(leafKey, column);
    branch.leaves.set(column, leaf);
    requireUnmasked(leaf, branch);
    return column;
  }

  /** A branch with groups and no leaves lists the groups. */
  async open(
    home: Dataset,
    { filters, time, shift, overTime }: Pick<Branch, "time" | "shift" | "overTime"> & Pick<Leaf, "filters">,
    side: Side,
    purpose: string,
  ): Promise<Branch> {
    const { references, request, preferred } = this;
    const groups: Group[] = [];
    for (const { written, path, grain } of this.dimensions) {
      const reference = path ? await references.reach(home, await references.target(path, preferred)) : time;
      if (!reference) throw invalid(`${written} needs a metric, whose time field it stands for.`);
      const temporal = time !== undefined && followsFrom(reference, time);
      if (shift && time && temporal && !(grain && referenceKey(reference) === referenceKey(time))) {
        throw invalid(
          `${purpose} looks back in time, so it cannot be grouped by ${written}. Use time:day, time:month or another grain.`,
        );
      }
      groups.push({ name: sqlName(written), reference, grain, temporal });
    }
    const asked = request.where
      ? await references.conditions(request.where, home, (path) => references.target(path, preferred))
      : [];
    if (shift && time && asked.some((bound) => [...bound.references.values()].some((each) => readsTime(each, time)))) {
      throw invalid(
        `${purpose} looks back in time, and a where on its time field would cut off what it looks back at. Use from and to.`,
      );
    }
    const branch: Branch = {
      name: this.names.ctes.take(`${purpose}${side.suffix}_totals`),
      purpose,
      home: await references.fields.source(home),
      leaves: new Map(),
      groups,
      conditions: [...filters, ...asked],
      time,
      shift,
      overTime,
      sourceSql: side.sourceSql,
    };
    for (const reference of referencesOf(branch)) requireReadable(reference, purpose);
    return branch;
  }
}

function boundKey({ template, references }: Bound): string {
  return render(template, (name) => {
    const reference = references.get(name);
    return reference ? `{${referenceKey(reference)}}` : "*";
  });
}

/** The columns of the time field's dataset on which a field depends: its own, or those that lead to it, as to a calendar. */
function columnsBehind({ joins, value }: Reference, time: Reference): readonly string[] {
  if (pathKey(joins.slice(0, time.joins.length)) !== pathKey(time.joins)) return [];
  const next = joins[time.joins.length];
  return next ? next.keys.flatMap(([from]) => from.reads) : value.reads;
}

function followsFrom(reference: Reference, time: Reference): boolean {
  const columns = columnsBehind(reference, time);
  const onCalendar = time.joins.length > 0 && pathKey(reference.joins) === pathKey(time.joins) && isCalendar(time);
  return onCalendar || (columns.length > 0 && columns.every((column) => time.value.reads.includes(column)));
}

/** A dataset with one row for each time. */
const isCalendar = ({ value }: Reference): boolean => includesKey(value.source.dataset, [value.name]);

function readsTime(reference: Reference, time: Reference): boolean {
  return (
    followsFrom(reference, time) || columnsBehind(reference, time).some((column) => time.value.reads.includes(column))
  );
}

/** Two hashed keys still join. Anything redacted, or a hash set against a plain value, would give a plausible wrong number. */
function requireReadable({ joins, value }: Reference, purpose: string): void {
  const spoiled = [
    ...(value.mask === "redact" ? [value] : []),
    ...joins.flatMap(({ keys }) => keys.flatMap((pair) => (pair.every(({ mask }) => mask === "hash") ? [] : pair))),
    ...joins.flatMap(({ condition }) => [...(condition?.values.values() ?? [])].map(([, each]) => each)),
  ].find(({ mask }) => mask);
  if (spoiled) throw denied(purpose, { joins, value: spoiled });
}

/** A hash can be counted. It cannot be summed, ordered or tested against what the model expects. */
function requireUnmasked({ aggregate, references, filters, metric }: Leaf, { time }: Branch): void {
  const counted = aggregate.name === "count" && /^count\((DISTINCT )?\?\)$/.test(render(aggregate.parts, () => "?"));
  for (const reference of references.values()) requireReadable(reference, metric.name);
  const inputs = [
    ...(counted ? [] : references.values()),
    ...filters.flatMap((bound) => [...bound.references.values()]),
    ...(time ? [time] : []),
  ];
  const hashed = inputs.find(({ value }) => value.mask);
  if (hashed) throw denied(metric.name, hashed);
}

function denied(purpose: string, { value }: Reference): LakehouseError {
  return new LakehouseError(
    "DENIED",
    `${purpose} needs ${value.source.dataset.name}.${value.name}, which is masked for you.`,
  );
}
