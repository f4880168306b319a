import { splitName } from "../../table/names.js";
import { invalid } from "../metrics/model-errors.js";
import type { SqlParser } from "../metrics/template.js";
import { importBsl, isBsl } from "./bsl/import-bsl.js";
import { type Conversion, type ImportContext, Warnings } from "./conversion.js";
import { importCube } from "./cube/import-cube.js";
import { importDbt } from "./dbt/import-dbt.js";
import { dialectOf, translateDivisions } from "./dialect.js";
import { readDocuments, type YamlItem } from "./documents.js";
import { type ModelDraft, policiesYaml, yamlOf } from "./draft.js";
import { importSml } from "./sml/import-sml.js";

export interface ImportOptions {
  /** Replaces the database and schema of every table. */
  readonly namespace?: string;
  readonly dialect?: string;
}

interface Format {
  readonly name: string;
  /** Its expressions are in the dialect of a warehouse. */
  readonly holdsSql: boolean;
  wrote(document: YamlItem): boolean;
  convert(documents: readonly YamlItem[], context: ImportContext, path: string): Promise<ModelDraft>;
}

const having =
  (...keys: string[]) =>
  (document: YamlItem) =>
    keys.some((key) => document.list(key).length);

const DBT: Format = {
  name: "dbt",
  holdsSql: true,
  wrote: having("semantic_models", "semantic_model"),
  convert: importDbt,
};
const FORMATS: readonly Format[] = [
  { name: "Cube", holdsSql: true, wrote: having("cubes"), convert: importCube },
  DBT,
  { name: "SML", holdsSql: true, wrote: having("object_type"), convert: importSml },
  { name: "Boring Semantic Layer", holdsSql: false, wrote: isBsl, convert: importBsl },
];

/** Another tool's model, from a file or a folder. */
export async function importModel(path: string, parser: SqlParser, options: ImportOptions = {}): Promise<Conversion> {
  const warnings = new Warnings();
  const namespace = options.namespace === undefined ? undefined : splitName(options.namespace);
  const context = { parser, warnings, namespace, dialect: dialectOf(path, options.dialect) };
  let documents = readDocuments(path, warnings);
  const ossie = documents.filter((each) =>
    [each, ...each.list("semantic_model")].some((part) => part.list("datasets").length),
  );
  const advice = "is an Ossie model, which loads as it is. Put it in semantic-models/.";
  if (ossie.length && ossie.length === documents.length) throw invalid(`${ossie[0]?.place}: this ${advice}`);
  for (const each of ossie) warnings.leftOut("model", each, `It ${advice}`);
  documents = documents.filter((each) => !ossie.includes(each));
  const found = FORMATS.flatMap((format) => {
    const first = documents.find(format.wrote);
    return first ? { format, whose: `${first.place} is ${format.name}'s` } : [];
  });
  if (found.length > 1) throw invalid(`${found.map(({ whose }) => whose).join(" and ")}. Import one at a time.`);

  const format = found[0]?.format ?? DBT;
  if (format.holdsSql) for (const document of documents) translateDivisions(document, context);
  const draft = await format.convert(documents, context, path);
  if (!draft.datasets.length) {
    const causes = warnings.all.map(({ place, subject, reason }) => `\n${place}: ${subject}: ${reason}`);
    const hint = " Give a semantic_manifest.json, or the YAML of dbt, Cube, Boring Semantic Layer or SML.";
    throw invalid(`${path}: no dataset can be imported from here.${causes.join("") || hint}`);
  }
  const { datasets, relationships, metrics } = draft;
  return {
    yaml: yamlOf(draft),
    counts: { datasets: datasets.length, relationships: relationships.length, metrics: metrics.length },
    warnings: warnings.all,
    policies: draft.policies?.length ? policiesYaml(draft.policies) : undefined,
  };
}
