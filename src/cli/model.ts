import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { configFrom } from "../config/load.js";
import { DuckDbEngine } from "../engine/duckdb/engine.js";
import type { Conversion, ConversionWarning } from "../semantic/exchange/conversion.js";
import { type ImportOptions, importModel } from "../semantic/exchange/import.js";
import { exportOssie } from "../semantic/exchange/ossie/export-ossie.js";
import type { SqlParser } from "../semantic/metrics/template.js";
import { type LakeFlags, withLake } from "./lake.js";
import { print } from "./output.js";

const HEADINGS: Record<ConversionWarning["kind"], string> = {
  "left-out": "Left out",
  differs: "Carried over with a difference",
};
const PASTE = `Policies to paste under access: in lakehouse.yaml. The source's groups are roles here, and each "on" must start with
its catalog, as --namespace gives it. They bind a table in every tool, and leave visible the columns that no member names.`;

export async function modelImport(
  path: string,
  { output, ...options }: ImportOptions & { output?: string },
): Promise<void> {
  requireNew(output);
  // The engine only parses SQL here, so it takes the default limits, and the catalog is never opened.
  const engine = new DuckDbEngine(configFrom({ catalogs: { lake: { type: "folder", warehouse: "." } } }, "."));
  const parser: SqlParser = { analyze: (work) => work(engine, new AbortController().signal) };
  try {
    deliver("Imported", await importModel(path, parser, options), output);
  } finally {
    await engine.close();
  }
}

export async function modelExport(flags: LakeFlags, { output }: { output?: string }): Promise<void> {
  requireNew(output);
  await withLake(flags, async ({ lakehouse, caller, stop }) => {
    const { model } = await lakehouse.enter({ caller, signal: stop, progress() {} });
    deliver("Exported", await exportOssie(model), output);
  });
}

function requireNew(output: string | undefined): void {
  if (output !== undefined && existsSync(output)) throw new Error(`${output} exists already. Name a new file.`);
}

function deliver(verb: string, { yaml, counts, warnings, policies }: Conversion, output: string | undefined): void {
  if (output === undefined) print(yaml.replace(/\n$/, ""));
  else {
    mkdirSync(dirname(output), { recursive: true });
    writeFileSync(output, yaml, { flag: "wx" });
  }
  const tally = Object.entries(counts).map(([kind, count]) => `${count} ${count === 1 ? kind.slice(0, -1) : kind}`);
  const sections = Object.entries(HEADINGS).flatMap(([kind, heading]) => {
    const lines = warnings
      .filter((loss) => loss.kind === kind)
      .map(({ place, subject, reason }) => `  ${place}: ${subject}: ${reason}`);
    return lines.length ? ["", `${heading}:`, ...lines] : [];
  });
  if (policies) sections.push("", PASTE, "", policies.trimEnd().replace(/^/gm, "  "));
  print([`${verb} ${tally.join(", ")}${output ? ` to ${output}` : ""}.`, ...sections].join("\n"), process.stderr);
}
