import { createHash } from "node:crypto";
import { existsSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Document, isScalar, Schema, visit } from "yaml";
import { z } from "zod";
import type { TableName } from "../../table/names.js";
import { readYamlFile, validate } from "../../text-files/yaml-file.js";
import { printable } from "../output.js";

const MAX_STEM = 120;
const MAX_FLOW_ITEMS = 5;
/** Plain words that PyYAML, and so most tools for contracts, would not read as text: `no`, `2026-01-01`, `1:30`, `<<`. */
const NOT_TEXT = [/^=$/, ...new Schema({ schema: "yaml-1.1" }).tags.flatMap(({ test }) => test ?? [])];

export interface DraftFile {
  readonly path: string;
  readonly text: string;
}

export interface WriteResult {
  readonly written: readonly string[];
  readonly kept: readonly string[];
}

/** `comment` is written as it is, so text from a catalog must go in `value`, where it is quoted. */
export function yamlText(value: unknown, comment: string): string {
  const document = new Document(value, { aliasDuplicateObjects: false });
  document.commentBefore = comment.replace(/^/gm, " ");
  visit(document, {
    Scalar(place, scalar) {
      const text = scalar.value;
      if (typeof text !== "string" || (place === "key" && text === "on")) return;
      const isPlain = printable(text) === text && !text.includes("\t") && !NOT_TEXT.some((form) => form.test(text));
      if (!isPlain) scalar.type = "QUOTE_DOUBLE";
    },
    Seq(_, list) {
      list.flow = list.items.length <= MAX_FLOW_ITEMS && list.items.every((item) => isScalar(item));
    },
  });
  // Without block scalars, no line of a value can look like the end of front matter.
  const style = { lineWidth: 0, blockQuote: false, doubleQuotedAsJSON: true, flowCollectionPadding: false };
  return printable(document.toString(style));
}

/** A table's file name: the same in every run, and unique even where file names ignore letter case. */
export function fileStem({ name, parts }: TableName): string {
  const plain = parts.map((part) => part.toLowerCase().replace(/[^a-z0-9_]+/g, "_"));
  const stem = plain.join(".").slice(0, MAX_STEM);
  const isExact = plain.every((part, index) => part === parts[index]) && stem.length < MAX_STEM;
  return isExact ? stem : `${stem}-${createHash("sha256").update(name).digest("hex").slice(0, 8)}`;
}

/** Creates each file exclusively, so that neither a link nor another run's file is ever overwritten. */
export function writeNew(files: readonly DraftFile[]): WriteResult {
  const written: string[] = [];
  const kept: string[] = [];
  for (const { path, text } of files) {
    mkdirSync(dirname(path), { recursive: true });
    try {
      writeFileSync(path, text, { flag: "wx" });
      written.push(path);
    } catch (error) {
      if (!(error instanceof Error && "code" in error && error.code === "EEXIST")) throw error;
      kept.push(path);
    }
  }
  return { written, kept };
}

const LEDGER = ".drafted.yaml";
const LEDGER_HEADER = `The tables that \`lakehouse-mcp init\` has drafted, so that a draft which you delete stays deleted.
Take a table out to have it drafted again.`;
const names = z
  .array(z.string())
  .nullish()
  .transform((list) => list ?? []);
const Ledger = z.preprocess((value) => value ?? {}, z.object({ tables: names, policies: names }));
export type Ledger = z.infer<typeof Ledger>;

export function readLedger(folder: string): Ledger {
  const path = join(folder, LEDGER);
  return existsSync(path) ? validate(readYamlFile(path), Ledger) : Ledger.parse({});
}

export function writeLedger(folder: string, ledger: Ledger): void {
  const path = join(folder, LEDGER);
  // A rename replaces a link and does not follow it, and leaves no half of a file.
  writeFileSync(`${path}.${process.pid}`, yamlText(ledger, LEDGER_HEADER), { flag: "wx" });
  renameSync(`${path}.${process.pid}`, path);
}
