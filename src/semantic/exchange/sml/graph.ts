import { bestPaths, MAX_TIES, pathName } from "../../metrics/resolve/join-paths.js";
import { sqlName } from "../../metrics/sql-text.js";
import { named, sameName } from "../../model/model.js";
import { LeftOut, type Warnings } from "../conversion.js";
import { DatasetDraft, documentationOf, freeName, modelOf, type RelationshipDraft } from "../draft.js";
import { columnSql, type Dataset, type Dimension, identifier, type Repository, relationshipsOf } from "./repository.js";
import type { SmlAttribute, SmlRelationship } from "./schema.js";

// Each role of a dimension, such as the date of sale and the date of shipping, becomes datasets of its own. So all the
// facts that have a role can be grouped by the same fields.

const NO_ROLE = "{0}";

/** A dataset of the imported model. */
export class Node {
  readonly attributes = new Set<SmlAttribute>();
  readonly dimensions = new Set<Dimension>();
  readonly draft: DatasetDraft;
  /** The one whose members its rows are. */
  owner?: Dimension;

  constructor(
    readonly name: string,
    readonly dataset: Dataset,
    description: string | undefined,
  ) {
    this.draft = new DatasetDraft(name, dataset.source, documentationOf(name, undefined, description));
  }

  /** The field for a column, which may be a calculated one. */
  column(name: string): string {
    const sql = columnSql(this.dataset, name);
    if (sql === sqlName(name)) return name;
    // In a key, a column that the formula reads would win over a field of the same name.
    const words = (sql.match(/\w+/g) ?? []).map((word) => ({ name: word }));
    return this.draft.formula(
      freeName(identifier(name), [...this.dataset.columns.filter((each) => !each.sql), ...words]),
      sql,
    );
  }

  /** The field that holds the date of a time dimension's days, if it has one. */
  date(): string | undefined {
    const days = [...this.attributes].filter(({ time_unit }) => time_unit === "day");
    const columns = days.flatMap(({ key_columns, name_column = "" }) => [name_column, ...key_columns]);
    const typed = columns.find((column) => this.isDate(column));
    if (typed) return this.column(typed);
    // A date is often declared as a string. One in another form than this is an error, and is not guessed at.
    const text = columns.find((column) => /date$/i.test(column));
    const sql = text && `CAST(strptime(CAST(${columnSql(this.dataset, text)} AS VARCHAR), '%Y-%m-%d') AS DATE)`;
    return sql && this.draft.formula("as_date", sql);
  }

  isDate(column: string): boolean {
    return /^date/i.test(named(this.dataset.columns, column)?.data_type ?? "");
  }
}

export interface Edge {
  readonly from: Node;
  readonly to: Node;
  readonly relationship: RelationshipDraft;
  /** SML's names for it. A fact has one relationship for each hierarchy that it joins. */
  readonly names: string[];
  /** It is a model's, and so is followed only from the facts themselves. */
  readonly isFromFacts: boolean;
}

export class DimensionGraph {
  readonly edges: Edge[] = [];
  private readonly byKey = new Map<string, Node>();
  private readonly added = new Set<string>();

  constructor(
    private readonly repository: Repository,
    private readonly warnings: Warnings,
  ) {}

  get nodes(): Node[] {
    return [...new Set(this.byKey.values())];
  }

  async build(): Promise<void> {
    const { repository, warnings } = this;
    for (const relationship of repository.objects("model").flatMap((model) => relationshipsOf(model, warnings))) {
      await warnings.attempt("relationship", relationship, () =>
        this.link(this.facts(relationship.from.dataset), relationship, NO_ROLE, []),
      );
    }
    const isUsed = (dimension: Dimension) => this.nodes.some(({ dimensions }) => dimensions.has(dimension));
    for (const dimension of repository.dimensions) if (!isUsed(dimension)) await this.add(dimension, NO_ROLE, []);
  }

  /** The dataset on which metrics run. */
  facts(dataset: string): Node {
    return this.node(dataset, NO_ROLE);
  }

  /** The paths that SML has from a dataset's facts to each dataset of a dimension. */
  reach(facts: Node): Map<Node, Edge[][]> {
    const found = new Map<Node, Edge[][]>();
    const walk = (node: Node, path: Edge[]): void => {
      const paths = found.get(node) ?? [];
      if (paths.length >= MAX_TIES) return;
      found.set(node, [...paths, path]);
      for (const edge of this.edges) {
        const isNew = edge.to !== facts && !path.some(({ to }) => to === edge.to);
        if (edge.from === node && isNew && !(edge.isFromFacts && path.length)) walk(edge.to, [...path, edge]);
      }
    };
    walk(facts, []);
    return found;
  }

  /** Here a relationship leads both ways, so a metric would reach another fact's dimensions. This keeps it to SML's paths. */
  pinPaths(allFacts: readonly Node[]): void {
    const relationships = this.edges.map(({ relationship }) => relationship);
    const model = modelOf({ datasets: this.nodes.map(({ draft }) => draft), relationships, metrics: [] });
    for (const facts of allFacts) {
      const reached = [...this.reach(facts)];
      const from = named(model.datasets, facts.name);
      for (const to of model.datasets) {
        const [, paths = []] = reached.find(([{ name }]) => name === to.name) ?? [];
        const spelled = paths.map((path) => path.map(({ relationship }) => relationship.name).join(".")).sort();
        if (from && bestPaths(model, from, to).map(pathName).sort().join() !== spelled.join())
          facts.draft.joinPaths.set(to.name, spelled);
      }
    }
  }

  private node(name: string, role: string, dimension?: Dimension): Node {
    const dataset = named(this.repository.datasets, name);
    if (!dataset) throw new LeftOut(`Its dataset ${name} is left out or not defined.`);
    const owner = dimension?.isDegenerate ? undefined : dimension;
    const key = JSON.stringify([dataset.name, role, owner?.name]);
    const known = this.byKey.get(key);
    if (known) return known;
    // The first dimension on a table shares its dataset with that table's metrics. Another needs a copy.
    const first = owner && this.node(name, role);
    const wish = identifier(role.replace(NO_ROLE, () => (first?.owner ? (owner?.name ?? name) : name)));
    const taken = [...this.nodes, ...this.edges.map(({ relationship }) => relationship)];
    const node = first && !first.owner ? first : new Node(freeName(wish, taken), dataset, dataset.description);
    node.owner ??= owner;
    this.byKey.set(key, node);
    return node;
  }

  /** `within` are the dimensions that lead to this one. */
  private async add(dimension: Dimension, role: string, within: readonly Dimension[]): Promise<void> {
    const key = JSON.stringify([dimension.name, role]);
    if (this.added.has(key)) return;
    this.added.add(key);
    for (const attribute of dimension.attributes) {
      await this.warnings.attempt("attribute", attribute, () => {
        for (const { dataset, name_column, key_columns } of attribute.shared_degenerate_columns ?? [attribute]) {
          if (!dataset || !name_column) throw new LeftOut("It needs dataset and name_column.");
          const node = this.node(dataset, role, dimension);
          node.dimensions.add(dimension);
          draftAttribute(node, { ...attribute, name_column, key_columns }, dimension, role);
          node.attributes.add(attribute);
        }
      });
    }
    for (const relationship of dimension.relationships) {
      await this.warnings.attempt("relationship", { ...relationship, name: relationship.name || dimension.name }, () =>
        this.link(this.node(relationship.from.dataset, role, dimension), relationship, role, [...within, dimension]),
      );
    }
  }

  private async link(from: Node, written: SmlRelationship, outer: string, within: readonly Dimension[]): Promise<void> {
    const own = within.at(-1);
    const dimension = written.to.dimension ? named(this.repository.dimensions, written.to.dimension) : own;
    const level = named(dimension?.levels ?? [], written.to.level);
    if (!dimension || !level?.dataset) throw new LeftOut(`Its level ${written.to.level} is left out or not defined.`);
    if (dimension !== own && within.includes(dimension)) throw new LeftOut(`It leads back to ${dimension.name}.`);
    if (written.from.join_columns.length !== level.key_columns.length)
      throw new LeftOut(`Its join_columns must be as many as the key_columns of ${level.name}.`);
    if (written.role_play && (dimension === own || !written.role_play.includes(NO_ROLE)))
      throw new LeftOut("Its role_play must hold {0}, and lead to another dimension.");
    const role = outer.replace(NO_ROLE, () => written.role_play ?? NO_ROLE);
    const to = this.node(level.dataset, role, dimension);
    await this.add(dimension, role, within);
    const from_columns = written.from.join_columns.map((column) => from.column(column));
    const to_columns = level.key_columns.map((column) => to.column(column));
    if (from === to && sameName(from_columns.join(), to_columns.join())) return;
    if (from === to) throw new LeftOut("It joins a dataset to itself with no role_play.");

    const sides = { from: from.name, to: to.name, from_columns, to_columns };
    const twin = this.edges.find(
      ({ relationship: { name, ...other } }) => JSON.stringify(other) === JSON.stringify(sides),
    );
    if (twin) return void twin.names.push(written.name);
    const isLeaf = dimension.hierarchies.some((levels) => levels.at(-1) === level.name);
    if (!written.m2m && (level.is_unique_key ?? isLeaf)) to.draft.addUniqueKey(to_columns);
    const name = freeName(`${from.name}_to_${to.name}`, [
      ...this.nodes,
      ...this.edges.map((edge) => edge.relationship),
    ]);
    this.edges.push({ from, to, relationship: { name, ...sides }, names: [written.name], isFromFacts: !own });
  }
}

/** The field shows the attribute's name column. Its description keeps the hierarchy, and the key that tells members apart. */
function draftAttribute(
  node: Node,
  attribute: SmlAttribute & { name_column: string },
  dimension: Dimension,
  role: string,
): void {
  const { draft, dataset } = node;
  const { name_column: column, key_columns: keys } = attribute;
  const sql = columnSql(dataset, column);
  const wish = identifier(attribute.name);
  const others = dataset.columns.filter((each) => !each.sql && !sameName(each.name, column));
  const name = freeName(wish, [...draft.fields, ...others]);
  const levels = dimension.hierarchies.find((each) => each.length > 1 && each.includes(attribute.name));
  const mayRepeat = !attribute.contains_unique_names && keys.some((key) => key !== column);
  const label = role.replace(NO_ROLE, () => attribute.label ?? attribute.name);
  const documentation = documentationOf(
    name,
    label,
    attribute.description,
    levels && `A level of ${levels.map(identifier).join(" > ")}.`,
    mayRepeat
      ? `Group by ${keys.map((key) => node.column(key)).join(" and ")} too, to keep apart members of one name.`
      : undefined,
  );
  const free = freeName(name, draft.fields);
  draft.fields.push({ name: free, expression: sameName(sql, sqlName(free)) ? undefined : sql, ...documentation });
}
