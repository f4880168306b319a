import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { absolutePath } from "../config/locations.js";
import { Operator } from "./check/operator.js";
import { readManifest } from "./init/dbt-manifest.js";
import { type DraftOptions, draftLake, type LakeDraft } from "./init/draft.js";
import { readLedger, writeLedger, writeNew } from "./init/files.js";
import { reportText } from "./init/report.js";
import { listTables, type SelectionOptions } from "./init/selection.js";
import { type LakeSource, sourceFor } from "./init/source.js";
import { type LakeFlags, stopSignal } from "./lake.js";
import { print, printable } from "./output.js";

export interface InitOptions {
  readonly pyiceberg?: string;
  readonly namespace?: readonly string[];
  readonly exclude?: readonly string[];
  readonly dbtManifest?: string;
  readonly maxTables: string;
}

/** Nothing is written until the whole draft is ready, so a run that fails or is stopped leaves no half of one. */
export async function init({ as, ...flags }: LakeFlags, into: string, options: InitOptions): Promise<void> {
  // The server's log would repeat the report's lines as JSON.
  process.env.LAKEHOUSE_LOG_LEVEL ??= "error";
  if (!/^[1-9]\d*$/.test(options.maxTables)) throw new Error("--max-tables must be a whole number above 0.");
  const folder = absolutePath(into, process.cwd());
  if (existsSync(folder) && !statSync(folder).isDirectory()) throw new Error(`${folder} is not a folder.`);

  const stop = stopSignal();
  const choice = {
    namespaces: options.namespace ?? [],
    excluded: options.exclude ?? [],
    maxTables: Number(options.maxTables),
    manifest: options.dbtManifest === undefined ? undefined : readManifest(options.dbtManifest),
    drafted: readLedger(folder),
    folder,
  };
  const { source, draft } = await draftFrom(sourceFor(flags, options.pyiceberg, folder), choice, as, stop);

  const config = { path: join(folder, "lakehouse.yaml"), text: source.text };
  const outcome = writeNew([config, ...draft.files]);
  writeLedger(folder, draft.drafted);
  print(printable(reportText({ folder, source, draft, outcome, principal: as })));
}

async function draftFrom(
  source: LakeSource,
  choice: SelectionOptions & DraftOptions,
  principal: string | undefined,
  stop: AbortSignal,
): Promise<{ source: LakeSource; draft: LakeDraft }> {
  const progress = (line: string) => print(printable(line), process.stderr);
  const { config, folders, fallback } = source;
  const present = (path: string) => (existsSync(path) ? path : undefined);
  // With what the folder holds already, so that the draft can fit itself around that.
  const operator = new Operator(
    { ...config, semanticModels: present(folders.models), contracts: present(folders.contracts) },
    principal,
    stop,
  );
  try {
    progress(`Listing the tables of ${source.origin}`);
    const selection = await listTables(operator, choice).catch((error) => {
      if (!fallback || stop.aborted) throw error;
    });
    if (!selection) return await draftFrom(fallback ?? source, choice, principal, stop);

    const draft = await draftLake(operator, selection, folders, choice, progress);
    stop.throwIfAborted();
    operator.audit("init", { namespaces: choice.namespaces });
    return { source, draft };
  } catch (error) {
    throw stop.aborted ? new Error("Interrupted. Nothing was written.") : error;
  } finally {
    await operator.close();
  }
}
