import { z } from "zod";
import { caseless, groupedCaseless } from "../../access/rules.js";
import { messageOf } from "../../errors.js";
import type { TableName } from "../../table/names.js";
import { readTextFile } from "../../text-files/text-file.js";
import type { TableOutline } from "./discovery/profile.js";
import type { Declared } from "./discovery/relationships.js";

const text = z.string().nullish();
const Node = z.object({
  resource_type: text,
  database: text,
  schema: text,
  name: text,
  alias: text,
  identifier: text,
  description: text,
  columns: z.record(z.string(), z.object({ name: text, description: text })).nullish(),
  depends_on: z.object({ nodes: z.array(z.string()).nullish() }).nullish(),
  attached_node: text,
  column_name: text,
  test_metadata: z.object({ name: text, kwargs: z.record(z.string(), z.unknown()).nullish() }).nullish(),
});
type Node = z.infer<typeof Node>;
const ManifestFile = z.object({ nodes: z.record(z.string(), Node), sources: z.record(z.string(), Node).nullish() });

/** Nodes and sources, by their unique ids. */
export type Manifest = ReadonlyMap<string, Node>;

export function readManifest(file: string): Manifest {
  const content = readTextFile(file);
  try {
    const { nodes, sources } = ManifestFile.parse(JSON.parse(content));
    return new Map(Object.entries({ ...nodes, ...sources }));
  } catch (error) {
    const why =
      error instanceof z.ZodError ? `"${error.issues[0]?.path.join(".")}" is missing or misshapen` : messageOf(error);
    throw new Error(`${file} is not a manifest.json of dbt: ${why}. \`dbt parse\` writes one in target/.`);
  }
}

/** What a dbt project says of the lake's tables. */
export class DbtProject {
  private readonly tables = new Map<string, TableName>();
  private readonly nodes = new Map<TableName, Node>();
  private readonly references = new Set<string>();

  constructor(
    private readonly manifest: Manifest,
    lake: readonly TableName[],
  ) {
    const byName = groupedCaseless(lake, ({ parts }) => parts.slice(1).join("."));
    for (const [id, node] of manifest) {
      if (!["model", "seed", "snapshot", "source"].includes(node.resource_type ?? id.split(".")[0] ?? "")) continue;
      // dbt's name for the catalog is its engine's, so it counts only where several catalogs have the table.
      const namesakes = byName.get(caseless(`${node.schema}.${node.alias ?? node.identifier ?? node.name}`)) ?? [];
      const table = namesakes.find(
        ({ parts }) => namesakes.length === 1 || caseless(parts[0] ?? "") === caseless(node.database ?? ""),
      );
      if (!table) continue;
      this.tables.set(id, table);
      if (!this.nodes.has(table)) this.nodes.set(table, node);
    }
    for (const { test_metadata: test, attached_node, column_name, depends_on } of manifest.values()) {
      if (test?.name !== "relationships") continue;
      // A test depends on the table that it refers to, and then on its own.
      const ids = depends_on?.nodes ?? [];
      const from = attached_node ?? ids.at(-1) ?? "";
      const [many, one] = [from, ids.find((id) => id !== from) ?? from].map((id) => this.tables.get(id)?.name);
      this.references.add(referenceOf(many, column_name ?? test.kwargs?.column_name, one, test.kwargs?.field));
    }
  }

  get size(): number {
    return this.nodes.size;
  }

  /** dbt's descriptions take the place of the catalog's comments. */
  describe(outline: TableOutline): TableOutline {
    const node = this.nodes.get(outline.table);
    const docs = new Map(
      Object.entries(node?.columns ?? {}).map(([name, { description }]) => [caseless(name), description]),
    );
    const fields = outline.fields.map((field) => ({
      ...field,
      doc: docs.get(caseless(field.name))?.trim() || field.doc,
    }));
    const time = fields.find(({ id }) => id === outline.time?.id);
    return { ...outline, description: node?.description?.trim() || outline.description, fields, time };
  }

  /** The nearest tables upstream, through any views and ephemeral models. */
  parentsOf(table: TableName): TableName[] {
    const ids = new Set(this.nodes.get(table)?.depends_on?.nodes);
    for (const id of ids) {
      if (!this.tables.has(id)) for (const parent of this.manifest.get(id)?.depends_on?.nodes ?? []) ids.add(parent);
    }
    return [...new Set([...ids].flatMap((id) => this.tables.get(id) ?? []))].filter((parent) => parent !== table);
  }

  readonly declares: Declared = (from, column, to, key) =>
    this.references.size > 0 && this.references.has(referenceOf(from.table.name, column.name, to.table.name, key.name));
}

const referenceOf = (...names: unknown[]) => names.join("\0").replaceAll('"', "").toLowerCase();
