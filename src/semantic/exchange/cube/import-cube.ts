import type { ImportContext } from "../conversion.js";
import type { YamlItem } from "../documents.js";
import { type ModelDraft, modelOf } from "../draft.js";
import { CubeAccess } from "./access.js";
import { readCubes } from "./cubes.js";
import { draftDimensions } from "./dimensions.js";
import { draftJoinPaths, JoinGraph } from "./join-paths.js";
import { declaredJoinsOf } from "./joins.js";
import { CubeMeasures } from "./measures.js";
import { readViews } from "./views.js";

export async function importCube(documents: readonly YamlItem[], context: ImportContext): Promise<ModelDraft> {
  const cubes = await readCubes(documents, context);
  for (const cube of cubes) await draftDimensions(cube, cubes, context);
  const graph = new JoinGraph(await declaredJoinsOf(documents, cubes, context));
  const relationships = [...new Set(graph.joins.flatMap(({ relationship }) => relationship ?? []))];
  const joined = { datasets: cubes.map(({ draft }) => draft), relationships, metrics: [] };
  const views = readViews(documents, cubes, context.warnings);
  draftJoinPaths(cubes, views, graph, modelOf(joined));
  const metrics = await new CubeMeasures(cubes, graph, modelOf(joined), context).drafts(views);
  const policies = await new CubeAccess(cubes, views, relationships, context).policies(documents);
  return { ...joined, metrics, policies };
}
