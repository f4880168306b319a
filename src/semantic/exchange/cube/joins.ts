import { conditionTemplates, render, type Template } from "../../metrics/template.js";
import { named } from "../../model/model.js";
import type { ImportContext } from "../context.js";
import { freeName, type RelationshipDraft } from "../draft.js";
import { LeftOut } from "../losses.js";
import { allOf, tidied } from "../sql-text.js";
import type { Cube } from "./cubes.js";
import { keyOf } from "./dimensions.js";
import { parseCubeSql, type Reference, referenceOf, referencesIn, rowSql } from "./references.js";
import type { CubeJoin } from "./schema.js";

type Unnamed = Omit<RelationshipDraft, "name">;

export async function relationshipsOf(cubes: readonly Cube[], context: ImportContext): Promise<RelationshipDraft[]> {
  const drafts: RelationshipDraft[] = [];
  const seen = new Set<string>();
  for (const cube of cubes) {
    for (const join of cube.joins) {
      const entry = { name: `${cube.name}.${join.name}`, place: join.place };
      const draft = await context.losses.attempt("join", entry, () => relationshipOf(join, cube, cubes, context));
      // Cube's joins go one way, so both cubes may declare the same one.
      if (!draft || seen.has(JSON.stringify(draft))) continue;
      seen.add(JSON.stringify(draft));
      drafts.push({ name: freeName(`${draft.from}_to_${draft.to}`, [...cubes, ...drafts]), ...draft });
    }
  }
  return drafts;
}

async function relationshipOf(
  join: CubeJoin,
  own: Cube,
  cubes: readonly Cube[],
  { parser }: ImportContext,
): Promise<Unnamed> {
  const other = named(cubes, join.name);
  if (!other) throw new LeftOut(`The cube ${join.name} is left out or not defined.`);
  if (other === own) throw new LeftOut("It joins a cube to itself.");
  const [many, one] = ["one_to_many", "has_many"].includes(join.relationship) ? [other, own] : [own, other];
  const keys: [string, string][] = [];
  const conditions: string[] = [];
  for (const template of await parseCubeSql(join.sql, (sql) => conditionTemplates(sql, parser))) {
    const references = referencesIn(template, own, cubes);
    if (references.some(({ cube }) => cube !== many && cube !== one)) throw new LeftOut("It uses a third cube.");
    const [foreign, key] = [many, one].map((side) => keyIn(references.find(({ cube }) => cube === side)));
    if (isEquality(template) && foreign && key) keys.push([foreign, key]);
    else conditions.push(tidied(render(template, (name) => rowSql(referenceOf(name, own, cubes)))));
  }
  return {
    from: many.name,
    to: one.name,
    from_columns: keys.map(([foreign]) => foreign),
    to_columns: keys.map(([, key]) => key),
    condition: allOf(conditions),
  };
}

const isEquality = (template: Template): boolean => tidied(render(template, () => "?")) === "? = ?";

function keyIn(reference: Reference | undefined): string | undefined {
  if (reference?.kind === "column") return reference.path.length === 1 ? reference.path[0] : undefined;
  const field = reference?.kind === "dimension" && named(reference.cube.draft.fields, reference.dimension.name);
  return field ? keyOf(reference.cube, field.name) : undefined;
}
