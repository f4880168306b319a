import { existsSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { joinName } from "../../../table/names.js";
import { readTextFile } from "../../../text-files/text-file.js";
import { LeftOut, Warnings } from "../conversion.js";
import { filesUnder, readDocuments, type YamlItem } from "../documents.js";
import type { DbtModel } from "./schema.js";

const REF = /^(?:\{\{)?\s*ref\(\s*(?:["'][^"']+["']\s*,\s*)?["']([^"']+)["']\s*\)\s*(?:\}\})?$/;
const USE_MANIFEST = "Import semantic_manifest.json, which has its table.";

/** The table of each semantic model. A manifest states it. With YAML, it follows from the config of the model that `ref` names. */
export class TableNames {
  private readonly properties: readonly YamlItem[];
  /** The project's SQL and Python files, and its dbt_project.yml. */
  private readonly code: readonly string[];
  /** A macro or the project's file gives aliases, which only dbt can work out. */
  private readonly renamesTables: boolean;

  constructor(path: string, documents: readonly YamlItem[]) {
    const isManifest = documents.some((each) => each.at("project_configuration").value);
    const root = isManifest ? undefined : projectOf(resolve(path));
    const unlisted = new Warnings();
    const all = [...documents, ...(root ? readDocuments(root, unlisted) : [])];
    this.properties = all.flatMap((document) => document.list("models"));
    const folder = root ?? (!isManifest && statSync(path).isDirectory() && path);
    this.code = folder ? filesUnder(folder, unlisted, /\.(sql|py)$|^dbt_project\.yml$/) : [];
    this.renamesTables = this.code
      .filter((file) => /[\\/](dbt_project\.yml$|macros[\\/])/.test(file))
      .some((file) => /^\s*\+?alias\s*:|\bmacro\s+\w*generate_alias_name\b/m.test(readTextFile(file)));
  }

  of(
    { model = "", node_relation }: Pick<DbtModel, "model" | "node_relation">,
    namespace: readonly string[] | undefined,
  ): string {
    // MetricFlow's own files have a placeholder such as $source_schema for the schema.
    if (node_relation)
      return joinName([...(namespace ?? node_relation.schema_name?.match(/^[^$].*/s) ?? []), node_relation.alias]);
    const [, name] = REF.exec(model) ?? [];
    if (!name) throw new LeftOut(`Its model is not like ref('orders'). ${USE_MANIFEST}`);
    if (this.properties.some((each) => each.name === name && each.list("versions").length))
      throw new LeftOut(`Its model has versions. ${USE_MANIFEST}`);
    if (this.renamesTables) throw new LeftOut(`The project has its own rule for naming tables. ${USE_MANIFEST}`);
    return joinName([
      ...(namespace ?? [this.setting(name, "schema") ?? []].flat()),
      this.setting(name, "alias") ?? name,
    ]);
  }

  /** As in dbt, the model's own file comes before its YAML. */
  private setting(name: string, key: "alias" | "schema"): string | undefined {
    const file = this.code.find((each) => [`${name}.sql`, `${name}.py`].includes(basename(each)));
    const call = new RegExp(
      String.raw`\bconfig\s*\((?:(?!\}\})[^])*?\b${key}["']?\s*[=:]\s*(?:["'](.*?)["']\s*[,)}])?`,
    );
    const inCode = file === undefined ? null : call.exec(readTextFile(file).replace(/\{#[\s\S]*?#\}/g, ""));
    const own = this.properties.filter((each) => each.name === name);
    const value = inCode ? (inCode[1] ?? "{{") : own.map((each) => each.at("config").at(key).value).find(Boolean);
    if (value !== undefined && /[{~+"']/.test(String(value)))
      throw new LeftOut(`The ${key} of its model is computed. ${USE_MANIFEST}`);
    return value === undefined ? undefined : String(value);
  }
}

/** The nearest folder, from `path` up, that has a dbt_project.yml. */
function projectOf(path: string): string | undefined {
  if (existsSync(join(path, "dbt_project.yml"))) return path;
  return dirname(path) === path ? undefined : projectOf(dirname(path));
}
