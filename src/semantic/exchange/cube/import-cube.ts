import type { ImportContext } from "../context.js";
import type { Item } from "../documents.js";
import { type Draft, modelOf } from "../draft.js";
import { readCubes } from "./cubes.js";
import { draftDimensions } from "./dimensions.js";
import { relationshipsOf } from "./joins.js";
import { CubeMeasures } from "./measures.js";

export async function importCube(documents: readonly Item[], context: ImportContext): Promise<Draft> {
  const cubes = await readCubes(documents, context);
  for (const cube of cubes) await draftDimensions(cube, cubes, context);
  const joined = {
    datasets: cubes.map(({ draft }) => draft),
    relationships: await relationshipsOf(cubes, context),
    metrics: [],
  };
  const metrics = await new CubeMeasures(cubes, modelOf(joined), context).drafts();
  for (const view of documents.flatMap((document) => document.list("views"))) {
    context.losses.leftOut("view", view, "Its members are imported under their cubes' names.");
  }
  return { ...joined, metrics };
}
