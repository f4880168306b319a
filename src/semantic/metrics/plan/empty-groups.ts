import { includesKey, named, sameName } from "../../model/model.js";
import { ifResolves } from "../model-errors.js";
import { pathKey, stepAlong } from "../resolve/join-paths.js";
import {
  type BoundExpression,
  boundSql,
  type FieldReference,
  fieldsOf,
  type Join,
  type Resolver,
  referenceKey,
} from "../resolve/resolver.js";
import { followsFrom, isTime } from "../resolve/time-field.js";
import { select, sqlName, type UniqueNames, where } from "../sql-text.js";
import { DAY, finestGrain, labelSql } from "../time/grains.js";
import { type DateRange, periodsSql } from "../time/periods.js";
import type { Aggregation, Group } from "./aggregation.js";

/** Every group that a fact could fall in, for a `having` that keeps those with none. */
export interface AllGroups {
  /** Each lists the values of some of the groups. */
  readonly lists: readonly Aggregation[];
  /** Their combinations: a query with the groups, by name. */
  readonly sql: string;
}

/**
 * Fields that the facts reach by one relationship are listed together from their own rows, as are the facts' own
 * fields, and a time is listed period by period. `facts` has the request's groups and `where`, and no measures.
 */
export async function allGroups(
  facts: Aggregation,
  range: DateRange,
  resolver: Resolver,
  ctes: UniqueNames,
): Promise<AllGroups> {
  const timeline = timelineOf(facts);
  const fields = facts.groups.filter((group) => !timeline.includes(group));
  const sideOf = ({ joins: [first] }: FieldReference) => (first?.forward ? pathKey([first]) : "");
  const ownFields = fields.flatMap(({ reference }) => (reference.joins.length ? [] : reference.value.name));
  const byFact = includesKey(facts.factSource.dataset, ownFields);

  const moved = new Map<string, FieldReference>();
  for (const { reference } of byFact ? [] : fields) {
    const alone = fields.filter((other) => sideOf(other.reference) === sideOf(reference)).length === 1;
    const key = (alone || !reference.joins.length) && (await keyBehind(reference, resolver));
    if (key) moved.set(referenceKey(reference), key);
  }
  const far = (reference: FieldReference) => moved.get(referenceKey(reference)) ?? reference;
  const sides = new Map<string, Group[]>();
  for (const group of fields) {
    const side = byFact ? "" : sideOf(far(group.reference));
    sides.set(side, [...(sides.get(side) ?? []), { ...group, reference: far(group.reference) }]);
  }
  const lists = [...sides].map(([side, groups]) => ({ groups, path: side ? sharedPath(groups) : [] }));

  // A condition on a listed field narrows the list. One on the facts only decides which facts count, and is skipped here.
  const listOf = (reference: FieldReference) =>
    lists.find(({ groups, path }) =>
      path.length
        ? startsWith(far(reference), path)
        : groups.some((group) => referenceKey(group.reference) === referenceKey(reference)) ||
          (byFact && !timeline.length),
    );
  const [axis] = timeline;
  const onAxis = (reference: FieldReference) => axis && isTime(reference, axis.reference);
  const ownConditions = new Map(lists.map((list) => [list, [] as BoundExpression[]]));
  const sharedConditions: string[] = [];
  for (const bound of facts.conditions) {
    const used = fieldsOf(bound);
    if (!used.every((each) => onAxis(each) || listOf(each))) continue;
    const [only, ...others] = new Set(used.map((each) => (onAxis(each) ? undefined : listOf(each))));
    if (only && !others.length) {
      ownConditions.get(only)?.push(bound);
      continue;
    }
    const columnOf = (reference: FieldReference): string => {
      if (onAxis(reference)) return "period";
      const name = ctes.take("tested");
      listOf(reference)?.groups.push({ name, reference: far(reference), temporal: false });
      return name;
    };
    sharedConditions.push(boundSql(bound, columnOf));
  }

  const aggregations = lists.map((list): Aggregation => {
    const { groups, path } = list;
    const rooted = (reference: FieldReference) => ({
      ...far(reference),
      joins: far(reference).joins.slice(path.length),
    });
    const keys = path.at(-1)?.keys.map(([, value]) => ({ joins: path, value })) ?? [];
    const { time } = facts;
    const own =
      time &&
      groups.some(({ temporal }) => temporal) &&
      [time, ...keys].find((each) => startsWith(each, path) && isTime(each, time));
    const factSource = path.at(-1)?.sources.to ?? facts.factSource;
    return {
      ...facts,
      name: ctes.take(`all_${factSource.dataset.name}`),
      factSource,
      groups: groups.map((group) => ({ ...group, reference: rooted(group.reference) })),
      conditions: (ownConditions.get(list) ?? []).map(({ template, references }) => ({
        template,
        references: new Map([...references].map(([name, reference]) => [name, rooted(reference)])),
      })),
      time: own ? rooted(own) : undefined,
    };
  });
  const from = aggregations.map(({ name }) => name);
  if (axis) {
    const grain = finestGrain([DAY, ...timeline.flatMap((group) => group.grain ?? group.part?.grain ?? [])]);
    const name = ctes.take("all_times");
    aggregations.push({
      ...facts,
      name,
      groups: [{ ...axis, name: sqlName("time"), grain, part: undefined }],
      conditions: [],
    });
    const times = `SELECT CAST("time" AS TIMESTAMP) FROM ${name}`;
    from.push(`(SELECT period FROM (${periodsSql(grain, axis.temporal ? range : {}, times).join(" ")}))`);
  }
  const columns = facts.groups.map((group) =>
    timeline.includes(group) ? `${labelSql("period", group)} AS ${group.name}` : group.name,
  );
  return {
    lists: aggregations,
    sql: [select(columns, "DISTINCT "), `FROM ${from.join(", ")}`, ...where(sharedConditions)].join(" "),
  };
}

/** The groups that are periods of one of the facts' times, unless another group follows from that time too. */
function timelineOf({ groups }: Aggregation): Group[] {
  const isPeriod = ({ grain, part, reference }: Group) => grain || part || reference.value.kind === "date";
  const axis = groups.find((group) => isPeriod(group) && (group.temporal || !group.reference.joins.length));
  const tied = groups.filter(({ reference }) => axis && followsFrom(reference, axis.reference));
  return axis && tied.every((group) => isPeriod(group) && isTime(group.reference, axis.reference)) ? tied : [];
}

/** The key that a foreign key points to. Listing `customers.id` for `orders.customer_id` finds customers with no orders too. */
async function keyBehind({ joins, value }: FieldReference, resolver: Resolver): Promise<FieldReference | undefined> {
  const { model } = resolver;
  const [only, ...others] = model.relationships.filter(
    ({ from, fromColumns: [column = "", ...more] }) =>
      named([value.source.dataset], from) && !more.length && sameName(column, value.column ?? value.name),
  );
  const step = only && !others.length && stepAlong(model, only, true);
  const [join] = (step && (await ifResolves(resolver.joins([step])))) || [];
  const key = join?.keys[0]?.[1];
  return join && key && key.mask === value.mask ? { joins: [...joins, join], value: key } : undefined;
}

/** The many-to-one joins that all of the groups start with. */
function sharedPath(groups: readonly Group[]): Join[] {
  const path: Join[] = [];
  for (const join of groups[0]?.reference.joins ?? []) {
    if (!join.forward || !groups.every(({ reference }) => startsWith(reference, [...path, join]))) break;
    path.push(join);
  }
  return path;
}

const startsWith = ({ joins }: FieldReference, path: readonly Join[]): boolean =>
  pathKey(joins.slice(0, path.length)) === pathKey(path);
