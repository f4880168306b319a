import { readdirSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import type { z } from "zod";
import { messageOf } from "../../errors.js";
import { readTextFile } from "../../text-files/text-file.js";
import { check, isRecord, type KeyPath } from "../../text-files/validation.js";
import { parseYaml, type YamlFile } from "../../text-files/yaml-file.js";
import type { Warnings } from "./conversion.js";

const SKIPPED = /^(\..*|node_modules|dbt_packages|target|logs|venv)$/;
const MODEL_FILE = /^(?!dbt_project\.yml$).*\.(ya?ml|[cm]?js|jinja)$|^semantic_manifest\.json$/i;
const MODEL_KEY =
  /^["']?(semantic_models?|metrics?|models|saved_quer(y|ies)|cubes|views|project_configuration|object_type|packages)["']?\s*:|\btable["']?\s*:/m;
const CUBE_KEY = /^["']?(cubes|views)["']?\s*:/m;
const ACCESS_RULE = /\b(access_?policy|mask)["']?\s*:|\brow_security\b|\b(public|shown)["']?\s*:(?!\s*true)/i;
const CUBE_CALL = /\b(cube|view|asyncModule)\s*\(/;

/** A value in a file, which knows its line. */
export class YamlItem {
  constructor(
    private readonly yaml: YamlFile,
    readonly value: unknown,
    private readonly path: KeyPath = [],
    private readonly key?: string,
  ) {}

  get place(): string {
    return this.yaml.placeOf(this.path);
  }

  get name(): string {
    return this.key ?? String(this.at("name").value ?? this.at("unique_name").value ?? "");
  }

  at(key: string): YamlItem {
    return new YamlItem(this.yaml, isRecord(this.value) ? (this.value[key] ?? undefined) : undefined, [
      ...this.path,
      key,
    ]);
  }

  /** A lone value counts as a list of one. */
  list(key: string): YamlItem[] {
    const item = this.at(key);
    if (!Array.isArray(item.value)) return item.value === undefined ? [] : [item];
    return item.value.map((value, index) => new YamlItem(this.yaml, value, [...item.path, index]));
  }

  /** The values of a mapping, each named by its key. */
  entries(): YamlItem[] {
    const entries = isRecord(this.value) ? Object.entries(this.value) : [];
    return entries.map(([key, value]) => new YamlItem(this.yaml, value, [...this.path, key], key));
  }

  /** Nothing when it does not fit the schema: it is then listed, at the line of the mistake. */
  read<T extends object>(what: string, schema: z.ZodType<T>, warnings: Warnings): (T & { place: string })[] {
    const result = check(schema, normalised(this.value));
    if (result.ok) return [{ ...result.value, place: this.place }];
    const place = this.yaml.placeOf([...this.path, ...(result.problems[0]?.path ?? [])]);
    warnings.leftOut(what, { name: this.name, place }, result.problems.map(({ message }) => message).join(" "));
    return [];
  }
}

/** A manifest writes null for every key that is not set, and Cube takes `sqlTable` for `sql_table`. */
function normalised(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(normalised);
  if (!isRecord(value)) return value;
  const set = Object.entries(value).filter(([, child]) => child !== null);
  return Object.fromEntries(
    set.map(([key, child]) => [
      key.replace(/(?<=[a-z])[A-Z]/g, (letter) => `_${letter.toLowerCase()}`),
      normalised(child),
    ]),
  );
}

/**
 * The documents of a file, or of the model files under a folder. A file that is code is listed, and never run. In a
 * folder, so is one that cannot be read.
 */
export function readDocuments(path: string, warnings: Warnings): YamlItem[] {
  const isFolder = statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false;
  const found = isFolder ? filesUnder(path, warnings, MODEL_FILE) : [path];
  // A manifest already holds all that the YAML beside it says.
  const manifests = found.filter((file) => basename(file) === "semantic_manifest.json");
  return (manifests.length ? manifests : found).flatMap((file) => {
    let text = "";
    const skip = (place: string, reason: string) => {
      const warning = ACCESS_RULE.test(text)
        ? " It holds an access policy, a mask, row security or public: false. Set access.policies by hand."
        : "";
      warnings.leftOut("file", { name: basename(file), place }, reason + warning);
      return [];
    };
    try {
      text = readTextFile(file);
      const code = codeIn(file, text);
      const line = text.slice(0, code?.offset).split("\n").length;
      if (code) return skip(`${file}:${line}`, `It is ${code.language}. Only static YAML is read.`);
      const isModel = manifests.length || (/\.ya?ml$/i.test(file) && MODEL_KEY.test(text));
      return isFolder && !isModel ? [] : documentsIn(text, file);
    } catch (error) {
      if (!isFolder) throw error;
      return skip(file, `It cannot be read. ${messageOf(error).split("\n")[0]}`);
    }
  });
}

export function filesUnder(folder: string, warnings: Warnings, wanted: RegExp): string[] {
  return readdirSync(folder, { withFileTypes: true })
    .filter(({ name }) => !SKIPPED.test(name))
    .toSorted((a, b) => (a.name < b.name ? -1 : 1))
    .flatMap((entry) => {
      const path = join(folder, entry.name);
      if (!entry.isDirectory()) return wanted.test(entry.name) ? [path] : [];
      try {
        return filesUnder(path, warnings, wanted);
      } catch (error) {
        warnings.leftOut("folder", { name: entry.name, place: path }, messageOf(error));
        return [];
      }
    });
}

function codeIn(file: string, text: string): { language: string; offset: number } | undefined {
  if (/\.[cm]?js$/i.test(file)) {
    return CUBE_CALL.test(text) ? { language: "JavaScript", offset: text.search(CUBE_CALL) } : undefined;
  }
  // dbt's filters are Jinja too, of a few forms that are translated.
  const jinja = text.search(/^(?!\s*#).*\{[{%]/m);
  const isTemplate = /\.jinja$/i.test(file) || (CUBE_KEY.test(text) && jinja >= 0);
  return isTemplate ? { language: "a Jinja template", offset: Math.max(jinja, 0) } : undefined;
}

function documentsIn(text: string, file: string): YamlItem[] {
  let firstLine = 1;
  return text.split(/^(?=---(?:\s|$))/m).map((part) => {
    const yaml = parseYaml(part, file, { firstLine, likePyYaml: { mayRepeat: () => true } });
    firstLine += part.split("\n").length - 1;
    return new YamlItem(yaml, yaml.value);
  });
}
