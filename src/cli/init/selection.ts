import { foldName } from "../../sql/quote.js";
import { didYouMean, nearest } from "../../suggest.js";
import { joinName, splitName, type TableName, wordsOf } from "../../table/names.js";
import { listCatalogs } from "../check/catalogs.js";
import type { Operator } from "../check/operator.js";
import type { TableOutline } from "./discovery/profile.js";

const MAX_NAMES_SHOWN = 10;
const DAY_MS = 86_400_000;
/** What a table's first join adds, so that a small lookup table comes before a large one that joins nothing. */
const JOINED = 3;
const COPY = /\b(bak|bkp|bkup|backups?|copy|old|tmp|temp)\d*\b/;

export interface SelectionOptions {
  /** With or without their catalog. None means all. */
  readonly namespaces: readonly string[];
  /** Patterns of tables or namespaces, in which `*` matches any characters. */
  readonly excluded: readonly string[];
}

export interface TableSelection {
  readonly tables: readonly TableName[];
  readonly notes: readonly string[];
}

const namespaceOf = ({ parts }: TableName): string => joinName(parts.slice(0, -1));

/** The tables to consider. Throws when there are none, since a config that finds nothing would then be kept for good. */
export async function listTables(
  operator: Operator,
  { namespaces, excluded }: SelectionOptions,
): Promise<TableSelection> {
  const { inventory, findings } = await listCatalogs(operator);
  const notes = findings.filter(({ status }) => status !== "ok").map(({ message }) => message);
  if (!inventory.tables.length) {
    const advice = operator.config.catalogs.some(({ type }) => type === "folder")
      ? " A warehouse is the folder that holds <namespace>/<table>/metadata/."
      : "";
    throw new Error(`${notes.join("\n")}\nNothing was written.${advice}`);
  }

  const known = [...new Set(inventory.tables.map(namespaceOf))];
  for (const name of namespaces) {
    if (inventory.tables.some((table) => liesIn(table, name))) continue;
    const advice = didYouMean(nearest(name, known)) || ` There are tables in ${some(known)}.`;
    throw new Error(`There are no tables in the namespace "${name}".${advice}`);
  }
  const chosen = inventory.tables.filter((table) => !namespaces.length || namespaces.some((n) => liesIn(table, n)));
  const patterns = excluded.map(patternOf);
  const matches = ({ parts }: TableName, pattern: RegExp) => pattern.test(parts.join("."));
  for (const [at, pattern] of patterns.entries()) {
    if (!chosen.some((table) => matches(table, pattern))) notes.push(`--exclude ${excluded[at]} matches no table.`);
  }
  const tables = chosen.filter((table) => !patterns.some((pattern) => matches(table, pattern)));
  if (!tables.length) throw new Error("--exclude leaves no table. Nothing was written.");
  return { tables, notes };
}

/** It matches whole parts of a name, so `tmp` is a table or a namespace of that name. */
function patternOf(text: string): RegExp {
  const pieces = text.split(/\*+/).map((piece) => piece.replace(/[\\^$.+?()[\]{}|]/g, "\\$&"));
  return new RegExp(`(^|\\.)${pieces.join(".*")}(\\.|$)`, "is");
}

/** The largest, freshest and most joined first. Ten times the rows weigh as much as one join. */
export function ranked<T extends TableOutline>(tables: readonly T[], joinsOf: (table: T) => number = () => 0): T[] {
  const newest = tables.reduce((latest, { updatedMs }) => Math.max(latest, updatedMs), 0);
  const scored = tables.map((each) => {
    const idleDays = Math.floor((newest - each.updatedMs) / DAY_MS);
    const joins = joinsOf(each);
    return { each, score: Math.log10(each.rows + 1) - Math.log10(idleDays + 1) + (joins && JOINED + joins) };
  });
  return scored.sort((a, b) => b.score - a.score).map(({ each }) => each);
}

/** The tables whose names mark them as copies, and whose columns another table has too. */
export function copiesAmong(tables: readonly TableOutline[]): Set<TableOutline> {
  const isMarked = ({ table }: TableOutline) => table.parts.slice(1).some((part) => COPY.test(wordsOf(part).join(" ")));
  const shape = ({ fields }: TableOutline) => JSON.stringify(fields.map(({ name, type }) => [name, type.kind]));
  const originals = new Set(tables.filter((each) => !isMarked(each)).map(shape));
  return new Set(tables.filter((each) => isMarked(each) && originals.has(shape(each))));
}

function liesIn({ parts }: TableName, namespace: string): boolean {
  const wanted = splitName(namespace).map(foldName);
  const path = parts.slice(0, -1).map(foldName);
  return [path, path.slice(1)].some((each) => wanted.every((part, index) => part === each[index]));
}

export function some(names: readonly string[]): string {
  const more = names.length - MAX_NAMES_SHOWN;
  return names.slice(0, MAX_NAMES_SHOWN).join(", ") + (more > 0 ? ` and ${more} more` : "");
}
