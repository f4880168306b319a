import { bestPaths, pathName, searchPaths } from "../../metrics/resolve/join-paths.js";
import { named, sameName } from "../../model/model.js";
import type { Warnings } from "../conversion.js";
import { freeName, modelOf, type RelationshipDraft } from "../draft.js";
import { codeOf, FILLS_NULL } from "../imported-sql.js";
import { type BslModel, readEntries } from "./models.js";
import { joinSchema } from "./schema.js";

/** A join under an alias becomes the relationship of that name, so `origin.city` names the same field as before. */
export function draftJoins(models: readonly BslModel[], warnings: Warnings): RelationshipDraft[] {
  const declared = models.flatMap((from) =>
    readEntries("join", from.item.at("joins"), joinSchema, warnings).flatMap((join) => {
      const to = models.find(({ name }) => name === join.model);
      if (!to) warnings.leftOut("join", join, `Its model ${join.model} is left out or not defined.`);
      return to ? { ...join, from, to } : [];
    }),
  );
  const relationships: RelationshipDraft[] = [];
  const joins = declared.map((join) => {
    const { name: alias, from, to } = join;
    const left = { model: from, column: join.left_on };
    const right = { model: to, column: join.right_on };
    const [many, one] = join.type === "one" ? [left, right] : [right, left];
    // The left side of a `many` join may repeat its key too.
    if (join.type === "one") to.draft.addUniqueKey([join.right_on]);
    const sides = { from: many.model.name, to: one.model.name, from_columns: [many.column], to_columns: [one.column] };
    const isAliased = alias !== to.name || from === to;
    const twin = relationships.find(({ name, ...other }) => JSON.stringify(other) === JSON.stringify(sides));
    const isFree = !named(models, alias) && !declared.some((other) => other !== join && sameName(other.name, alias));
    const wish = isFree ? alias : isAliased ? `${from.name}_${alias}` : `${sides.from}_to_${sides.to}`;
    const relationship = (!isAliased && twin) || { name: freeName(wish, [...models, ...relationships]), ...sides };
    if (relationship !== twin) relationships.push(relationship);
    if (isAliased && !isFree)
      warnings.differs("join", join, `Its name is also used elsewhere, so its fields are ${relationship.name}.….`);
    return { from, to, isAliased, name: relationship.name };
  });

  // `customers.region` means the join that has no alias, even where an aliased one is as short.
  const model = modelOf({ datasets: models.map(({ draft }) => draft), relationships, metrics: [] });
  const plain = joins.filter(({ isAliased }) => !isAliased);
  for (const root of models) {
    for (const [end, paths] of searchPaths(plain, root)) {
      const [from, to] = [root, end].map(({ name }) => named(model.datasets, name));
      const spelled = paths.map((path) => path.map(({ name }) => name).join(".")).sort();
      if (from && to && bestPaths(model, from, to).map(pathName).sort().join() !== spelled.join())
        root.draft.joinPaths.set(end.name, spelled);
    }
  }
  for (const { name, item, draft } of new Set(joins.map(({ to }) => to))) {
    for (const field of draft.fields.filter(({ expression = "" }) => FILLS_NULL.test(codeOf(expression)))) {
      const entry = { name: `${name}.${field.name}`, place: item.at("dimensions").at(field.name).place };
      const reason = `A row that joins no row of ${name} is in its NULL group here, and not under its value for NULL.`;
      warnings.differs("dimension", entry, reason);
    }
  }
  return relationships;
}
