import { named } from "../model/model.js";
import { type Formula, leavesOf } from "./formula.js";
import { pathName, shortestPaths } from "./paths.js";
import type { References } from "./references.js";
import { usable } from "./unusable.js";

/** Past this many, a dataset's fields are given as `dataset.*`. */
const MAX_DIMENSIONS = 60;

/** What a metric can be grouped by without a fact falling into two groups. */
export async function dimensionsOf(formula: Formula, references: References): Promise<string[]> {
  const homes = [...new Set(leavesOf(formula).map(({ home }) => home))];
  const timed = await usable(Promise.all(leavesOf(formula).map((leaf) => leaf.time())));
  const [first, ...others] = homes.map((home) => shortestPaths(references.model, home, true));
  const names = timed?.every(Boolean) ? ["time"] : [];
  for (const [dataset, paths] of first ?? []) {
    const theirs = others.map((reachable) => reachable.get(dataset) ?? []);
    if (theirs.some((each) => each.length !== 1)) continue;
    for (const path of paths) {
      const open = await usable(references.joins([path, ...theirs.flat()].flat()));
      const fields = open ? await references.fields.all(dataset) : [];
      // A relationship that shares a dataset's name is told from it by the dataset that it starts at.
      const start = named(references.model.datasets, path[0]?.relationship.name ?? "") ? `${path[0]?.from.name}.` : "";
      const prefix = paths.length > 1 ? start + pathName(path) : dataset.name;
      const usableNames = fields.filter(({ mask }) => mask !== "redact").map(({ name }) => `${prefix}.${name}`);
      names.push(
        ...(names.length + usableNames.length > MAX_DIMENSIONS && usableNames.length ? [`${prefix}.*`] : usableNames),
      );
    }
  }
  return names;
}
