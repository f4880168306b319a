import { bestPaths, pathKey } from "../../metrics/resolve/join-paths.js";
import { sqlPath } from "../../metrics/sql-text.js";
import { type Model, named, sameName } from "../../model/model.js";
import { LeftOut, type Warnings } from "../conversion.js";
import { freeName, modelOf, type RelationshipDraft } from "../draft.js";
import { type DbtDataset, keyOf } from "./datasets.js";
import type { DbtDimension } from "./schema.js";

interface EntityJoin {
  readonly entity: string;
  readonly from: DbtDataset;
  readonly to: DbtDataset;
  readonly relationship: RelationshipDraft;
}

const ON_PARTITIONS = "also joins the two ends of that path on a partition that the model between them lacks.";

function skipsPartition([first, second]: readonly EntityJoin[]): boolean {
  const isPartition = ({ dimensions }: DbtDataset, name: string) => named(dimensions, name)?.is_partition;
  return Boolean(
    first &&
      second?.to.dimensions.some(
        ({ name, is_partition }) => is_partition && isPartition(first.from, name) && !isPartition(first.to, name),
      ),
  );
}

/** The joins that MetricFlow infers: from any entity to where the entity of that name is primary or unique. */
export class EntityGraph {
  private readonly links: EntityJoin[] = [];
  private readonly model: Model;

  constructor(
    readonly datasets: readonly DbtDataset[],
    warnings: Warnings,
  ) {
    for (const to of datasets) {
      for (const entity of to.entities) {
        if (entity.type === "foreign") continue;
        if (entity.type === "natural" || to.model.dimensions.some((each) => each.type_params?.validity_params)) {
          const reason =
            "dbt joins it by each metric's time. Write a relationship with a condition on its validity dates.";
          warnings.leftOut("joins to", { name: `${to.name}.${entity.name}`, place: to.model.place }, reason);
          continue;
        }
        for (const from of datasets) if (from !== to) this.link(from, to, entity);
      }
    }
    for (const first of this.links) {
      for (const second of this.links.filter(({ from, to }) => from === first.to && to !== first.from)) {
        const { from } = first;
        const { to } = second;
        const isDirect = this.links.some((link) => link.from === from && link.to === to);
        if (isDirect || !skipsPartition([first, second]) || from.draft.joinPaths.has(to.name)) continue;
        from.draft.joinPaths.set(to.name, []);
        warnings.leftOut(
          "joins from",
          { name: `${from.name} to ${to.name}`, place: from.model.place },
          `dbt ${ON_PARTITIONS}`,
        );
      }
    }
    this.model = modelOf({
      datasets: datasets.map(({ draft }) => draft),
      relationships: this.relationships,
      metrics: [],
    });
  }

  get relationships(): RelationshipDraft[] {
    return this.links.map(({ relationship }) => relationship);
  }

  /** The dimension or entity that dbt calls `entities[0]__entities[1]__name`, as a metric over `factDataset` must name it. */
  resolve(
    factDataset: DbtDataset,
    entities: readonly string[],
    name: string,
  ): { sql: string; dimension?: DbtDimension } {
    const holds = ({ dimensions, entities }: DbtDataset) => named([...dimensions, ...entities], name) !== undefined;
    const [first, ...rest] = entities;
    const own = [...factDataset.entities, { name: factDataset.model.primary_entity ?? "" }];
    const isLocal = first === undefined || (!rest.length && named(own, first) && holds(factDataset));
    const paths = (isLocal ? [[]] : this.walks(factDataset, entities)).filter((path) =>
      holds(path.at(-1)?.to ?? factDataset),
    );
    const [path] = paths;
    const written = [...entities, name].join("__");
    if (!path) throw new LeftOut(`Its filter names ${written}, which cannot be reached from ${factDataset.name}.`);
    if (paths.length > 1) throw new LeftOut(`Its filter names ${written}, which more than one join leads to.`);
    if (skipsPartition(path)) throw new LeftOut(`Its filter names ${written}, and dbt ${ON_PARTITIONS}`);

    const end = path.at(-1)?.to ?? factDataset;
    const dimension = named(end.dimensions, name);
    const field = dimension?.name ?? named(end.entities, name)?.field ?? name;
    const spelt = path.map(({ relationship }) => relationship.name);
    return { sql: sqlPath([...(this.isDefault(factDataset, end, spelt) ? [end.name] : spelt), field]), dimension };
  }

  /** Whether the two are one, or the compiler goes from one to the other by this entity unasked. */
  joinsBy(from: DbtDataset, entity: string, to: DbtDataset): boolean {
    const [link] = this.walks(from, [entity])
      .flat()
      .filter((each) => each.to === to);
    return from === to || (link !== undefined && this.isDefault(from, to, [link.relationship.name]));
  }

  private walks(from: DbtDataset, [entity, ...rest]: readonly string[]): EntityJoin[][] {
    if (entity === undefined) return [[]];
    return this.links
      .filter((link) => link.from === from && sameName(link.entity, entity))
      .flatMap((link) => this.walks(link.to, rest).map((path) => [link, ...path]));
  }

  /** Whether the compiler takes these relationships unasked. */
  private isDefault(from: DbtDataset, to: DbtDataset, relationships: readonly string[]): boolean {
    const [start, end] = [from, to].map(({ name }) => named(this.model.datasets, name));
    const [only, ...ties] = start && end ? bestPaths(this.model, start, end) : [];
    return only !== undefined && !ties.length && pathKey(only) === relationships.map((name) => `>${name}`).join("");
  }

  private link(from: DbtDataset, to: DbtDataset, entity: DbtDataset["entities"][number]): void {
    const foreign = named(from.entities, entity.name);
    if (!foreign) return;
    const partitions = to.dimensions.flatMap((theirs) => {
      const ours = named(from.dimensions, theirs.name);
      return theirs.is_partition && ours?.is_partition ? { from: keyOf(from, ours), to: keyOf(to, theirs) } : [];
    });
    const relationship = {
      name: freeName(`${from.name}_to_${to.name}`, [...this.datasets, ...this.relationships]),
      from: from.name,
      to: to.name,
      from_columns: [foreign.key, ...partitions.map((each) => each.from)],
      to_columns: [entity.key, ...partitions.map((each) => each.to)],
    };
    this.links.push({ entity: entity.name, from, to, relationship });
  }
}
