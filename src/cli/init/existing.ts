import type { Dataset } from "../../semantic/model/model.js";
import { WikiFolder } from "../../semantic/wiki-folder.js";
import type { Operator } from "../check/operator.js";

/** What the folder says already, under whatever file names. Tables go by their full names. */
export interface Existing {
  readonly datasets: ReadonlyMap<string, Dataset>;
  /** Of every entry in the model, since a name used twice is a mistake. */
  readonly names: readonly string[];
  readonly pages: ReadonlySet<string>;
  readonly hasOverview: boolean;
  readonly contracts: ReadonlySet<string>;
}

export function findExisting(operator: Operator): Promise<Existing> {
  const pages = new WikiFolder(operator.config.semanticModels).pages();
  return operator.step(async ({ session, model, contracts }) => {
    const { datasets, relationships, metrics } = model.model;
    const described = await Promise.all(pages.flatMap(({ tables }) => tables).map((name) => session.find(name)));
    const modelled = (await model.datasets()).flatMap(({ dataset, isTable, tables: [table] }) =>
      isTable && table ? [[table.name, dataset] as const] : [],
    );
    return {
      datasets: new Map(modelled),
      names: [...datasets, ...relationships, ...metrics].map(({ name }) => name),
      pages: new Set(described.flatMap((table) => table?.name ?? [])),
      hasOverview: pages.some(({ path }) => /^(index|readme|overview)$/i.test(path)),
      contracts: new Set((await contracts.tables()).map(({ name }) => name)),
    };
  });
}
