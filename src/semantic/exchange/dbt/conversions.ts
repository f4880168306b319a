import { sqlName } from "../../metrics/sql-text.js";
import { named } from "../../model/model.js";
import { LeftOut } from "../conversion.js";
import { DatasetDraft, freeName, type RelationshipDraft, spanOf } from "../draft.js";
import { DBT_GRAINS, type DbtDataset, declaredGrain, keyOf } from "./datasets.js";
import type { Facts } from "./filters.js";
import type { EntityGraph } from "./graph.js";
import type { ConversionParams } from "./schema.js";

// A conversion, such as a purchase, counts toward the latest base event, such as a visit, among those that pass the
// request's filters and range. So the match cannot be made beforehand in a dataset's SQL. The purchases become a dataset
// whose only relationship is to every visit that could have led to them, and `attribution: last` chooses among those.

export interface ConversionEvents {
  readonly dataset: DbtDataset;
  readonly relationship: RelationshipDraft;
  /** True of an event that has a base event. */
  readonly isMatched: string;
}

export class Conversions {
  private readonly byKey = new Map<string, ConversionEvents>();

  constructor(private readonly graph: EntityGraph) {}

  get all(): ConversionEvents[] {
    return [...this.byKey.values()];
  }

  /** Metrics that match events in the same way share a dataset. */
  eventsOf(
    base: Facts,
    conversion: Facts,
    { entity, window, constant_properties }: ConversionParams,
  ): ConversionEvents {
    const pairs = [{ base_property: entity, conversion_property: entity }, ...constant_properties];
    const span = window && spanOf(window);
    const key = JSON.stringify([
      [base, conversion].map((each) => [each.factDataset.name, each.time?.name]),
      pairs,
      span,
    ]);
    const known = this.byKey.get(key);
    if (known) return known;

    const { factDataset: from } = conversion;
    const { factDataset: to } = base;
    const taken = [
      ...this.graph.datasets,
      ...this.graph.relationships,
      ...this.all.flatMap((each) => [each.dataset, each.relationship]),
    ];
    const name = freeName(`${from.name}_after_${to.name}`, taken);
    const description = `The rows of ${from.name}, for conversion metrics. Group those by the fields of ${to.name}.`;
    const dataset = { ...from, name, draft: new DatasetDraft(name, from.draft.source, { description }) };
    // A key that is a formula names its dataset.
    const prefix = `${sqlName(from.name)}.`;
    for (const field of from.draft.fields) {
      const isKey = field.expression?.startsWith(prefix);
      dataset.draft.fields.push(
        isKey ? { ...field, expression: sqlName(name) + field.expression?.slice(prefix.length - 1) } : field,
      );
    }
    const [earlier, later] = timesOf(base, { ...conversion, factDataset: dataset });
    const relationship = {
      name: freeName(`${name}_to_${to.name}`, taken),
      from: name,
      to: to.name,
      from_columns: pairs.map((pair) => keyIn(dataset, pair.conversion_property)),
      to_columns: pairs.map((pair) => keyIn(to, pair.base_property)),
      condition: `${earlier} <= ${later}${span ? ` AND ${earlier} > ${later} - INTERVAL ${span}` : ""}`,
    };
    const events = { dataset, relationship, isMatched: `${to.draft.path(base.time?.name ?? "")} IS NOT NULL` };
    this.byKey.set(key, events);
    return events;
  }
}

function keyIn(dataset: DbtDataset, name: string): string {
  const dimension = named(dataset.dimensions, name);
  const key = named(dataset.entities, name)?.key ?? (dimension && keyOf(dataset, dimension));
  if (!key)
    throw new LeftOut(`It matches events by ${name}, which is no entity or dimension of ${dataset.model.name}.`);
  return key;
}

/** MetricFlow compares the two times at the longer of their grains. */
function timesOf(...sides: readonly Facts[]): string[] {
  const grains = sides.map(({ time }) => (time && declaredGrain(time)) ?? "");
  const grain = DBT_GRAINS.findLast((each) => grains.includes(each));
  return sides.map(({ factDataset, time }, index) => {
    if (!time) throw new LeftOut(`It matches events in time, and ${factDataset.model.name} has no agg_time_dimension.`);
    const sql = factDataset.draft.path(time.name);
    if (grains[index] === grain) return sql;
    if (grains[index] === "week") throw new LeftOut(`It takes the ${grain} of ${time.name}, which is kept by week.`);
    return `date_trunc('${grain}', ${sql})`;
  });
}
