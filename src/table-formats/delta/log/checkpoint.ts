import { mapConcurrently } from "../../../async/concurrency.js";
import type { Pause } from "../../../async/pacer.js";
import { damaged } from "../../../file-formats/damage.js";
import type { Leaf, ParquetColumns } from "../../../file-formats/parquet/columns.js";
import { type Actions, addAction, type FileAction, fileAction, type Json, noActions, parseActions } from "./actions.js";
import { type DeltaFolder, logPath } from "./listing.js";

const PARTS_AT_ONCE = 8;
const MAPS = new Set(["add.partitionValues", "metaData.configuration"]);
const LISTS = new Set(["metaData.partitionColumns", "protocol.readerFeatures"]);
/** The fields that are read of each action. A checkpoint's removes are only for the writers' own clean-up. */
const DEFINITION = /^(protocol\.(minReaderV|readerF)|metaData\.(?!format\.options|name|createdTime))/;
const FILES = /^(sidecar\.path$|add\.(path|size|modificationTime|stats|partitionValues|deletionVector)(\.|$))/;
const PARSED_STATS = /^add\.stats_parsed\.(numRecords|tightBounds|minValues|maxValues|nullCount)/;

/** A checkpoint of any kind. Its name does not say whether it has sidecars, so each is asked. */
export class Checkpoint {
  readonly #what: string;
  readonly #opened = new Map<string, Promise<ParquetColumns | Actions>>();

  constructor(
    private readonly folder: DeltaFolder,
    private readonly parts: { readonly version: number; readonly names: readonly string[] },
    private readonly pause: Pause,
  ) {
    this.#what = `The checkpoint of version ${parts.version}`;
  }

  /** The protocol and the metadata, without reading the list of files. */
  async definition(): Promise<Required<Pick<Actions, "protocol" | "metadata">>> {
    const parts = await this.#readAll(this.parts.names, DEFINITION);
    const protocol = parts.find((part) => part.protocol)?.protocol;
    const metadata = parts.find((part) => part.metadata)?.metadata;
    if (!protocol || !metadata) throw damaged(this.#what, "it lacks the table's protocol or metadata");
    return { protocol, metadata };
  }

  async files(): Promise<FileAction[]> {
    const parts = await this.#readAll(this.parts.names, FILES);
    // Sidecars always lie in the table's own folder for them, whatever prefix they were recorded with.
    const names = parts.flatMap(({ sidecars }) => sidecars.map((path) => `_sidecars/${path.replace(/^.*\//s, "")}`));
    const sidecars = await this.#readAll(names, FILES);
    return [...parts, ...sidecars].flatMap(({ files }) => files).filter(({ adds }) => adds);
  }

  #readAll(names: readonly string[], wanted: RegExp): Promise<Actions[]> {
    return mapConcurrently(names, { concurrency: PARTS_AT_ONCE }, async (name) => {
      const opening = this.#opened.get(name) ?? this.#open(name);
      this.#opened.set(name, opening);
      const file = await opening;
      return "rowGroups" in file ? this.#actionsIn(file, wanted) : file;
    });
  }

  async #open(name: string): Promise<ParquetColumns | Actions> {
    const { files } = this.folder;
    const path = logPath(this.folder, name);
    if (name.endsWith(".json")) return parseActions(await files.read(path), this.#what, this.pause);
    const [status, { ParquetColumns }] = await Promise.all([
      this.folder.status(name),
      import("../../../file-formats/parquet/columns.js"),
    ]);
    if (!status) throw damaged(this.#what, "one of its files is missing", path);
    return ParquetColumns.open(this.#what, status.size, (range) => files.read(path, range));
  }

  async #actionsIn(file: ParquetColumns, wanted: RegExp): Promise<Actions> {
    const actions = noActions();
    for (const group of file.rowGroups) {
      const read = (fields: RegExp) => file.leaves(group, (path) => fields.test(path.join(".")));
      const leaves = await read(wanted);
      const valuesOf = (name: string) => leaves.find(({ path }) => path.join(".") === name)?.values;
      const stats = valuesOf("add.stats");
      if (valuesOf("add.path")?.some((path, row) => path !== null && !stats?.[row])) {
        leaves.push(...(await read(PARSED_STATS)));
      }
      const [adds, others] = [true, false].map((isAdd) => leaves.filter(({ path }) => (path[0] === "add") === isAdd));
      const [addAt, otherAt] = [addAssembler(adds ?? []), assembler(others ?? [])];
      for (let row = 0; row < (leaves[0]?.values.length ?? 0); row++) {
        const [add, other] = [addAt(row), otherAt(row)];
        if (add) actions.files.push(fileAction(add, true, this.#what));
        if (other) addAction(actions, other, this.#what);
        const paused = this.pause();
        if (paused) await paused;
      }
    }
    return actions;
  }
}

type ValueAt = (row: number) => unknown;

/** Nearly every row is an `add`, and an object of one fixed shape is built several times as fast. */
function addAssembler(leaves: readonly Leaf[]): (row: number) => Json | undefined {
  const member = (name: string) =>
    valueAt(
      leaves.filter(({ path }) => path[1] === name),
      1,
    );
  const [pathAt, sizeAt, timeAt] = [member("path"), member("size"), member("modificationTime")];
  const [partitionAt, vectorAt] = [member("partitionValues"), member("deletionVector")];
  const [statsAt, parsedAt] = [member("stats"), member("stats_parsed")];
  return (row) =>
    pathAt(row) == null && sizeAt(row) == null
      ? undefined
      : {
          path: pathAt(row),
          size: sizeAt(row),
          modificationTime: timeAt(row),
          partitionValues: partitionAt(row),
          deletionVector: vectorAt(row),
          stats: statsAt(row) || parsedAt(row),
        };
}

/** Gives a row of these leaves the shape that it has in a commit. */
function assembler(leaves: readonly Leaf[], depth = 0): (row: number) => Json | undefined {
  const names = [...new Set(leaves.flatMap(({ path }) => path[depth] ?? []))].filter((name) => name !== "__proto__");
  const members = names.map((name) => ({
    name,
    at: valueAt(
      leaves.filter(({ path }) => path[depth] === name),
      depth,
    ),
  }));
  return (row) => {
    let struct: Record<string, unknown> | undefined;
    for (const { name, at } of members) {
      const value = at(row);
      if (value === null || value === undefined) continue;
      struct ??= {};
      struct[name] = value;
    }
    return struct;
  };
}

/** Of the one field, this many names down, that these leaves make up. */
function valueAt(leaves: readonly Leaf[], depth: number): ValueAt {
  const [first, second] = leaves;
  if (!first) return () => undefined;
  const place = first.path.slice(0, depth + 1).join(".");
  if (MAPS.has(place)) return mapAt(first, second);
  return LISTS.has(place) || first.path.length === depth + 1
    ? (row) => first.values[row]
    : assembler(leaves, depth + 1);
}

/** Neighbours with equal maps share one object, since many files are in one partition. */
function mapAt(keyLeaf: Leaf, valueLeaf: Leaf | undefined): ValueAt {
  let last: { keys: unknown[]; values: unknown[]; map: Json } | undefined;
  const same = (a: unknown[], b: unknown[]) => a.length === b.length && a.every((item, at) => item === b[at]);
  return (row) => {
    const [keys, given] = [keyLeaf.values[row], valueLeaf?.values[row]];
    if (!Array.isArray(keys)) return undefined;
    const values = Array.isArray(given) ? given : [];
    if (last && same(last.values, values) && same(last.keys, keys)) return last.map;
    const map = Object.fromEntries(keys.map((key, at) => [key, values[at] ?? null]));
    last = { keys, values, map };
    return map;
  };
}
