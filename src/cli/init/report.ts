import { join, relative } from "node:path";
import { PACKAGE } from "../../package-info.js";
import { counted } from "../check/finding.js";
import { shellWord } from "../output.js";
import type { LakeDraft } from "./draft.js";
import type { WriteResult } from "./files.js";
import type { LakeSource } from "./source.js";

export interface Report {
  readonly folder: string;
  readonly source: LakeSource;
  readonly draft: LakeDraft;
  readonly outcome: WriteResult;
  readonly principal?: string;
}

export function reportText(report: Report): string {
  const { folder, source, draft, outcome } = report;
  const { datasets, keys, relationships } = draft.tally;
  const paths = (all: readonly string[]) => all.map((path) => relative(folder, path)).sort();
  const tally = [
    counted(datasets, "dataset"),
    counted(keys, "key"),
    counted(relationships, "relationship"),
    counted(draft.metrics.length, "metric"),
  ];
  const mismatch = `lakehouse.yaml was kept, and does not name the lake as this run did. See that it reaches ${source.origin}.`;
  const notes = [...(source.differs ? [mismatch] : []), ...source.notes, ...draft.notes];
  const unset = source.differs ? [] : source.variables.filter(({ name }) => !process.env[name]);

  return [
    section(`Wrote, in ${folder}:`, paths(outcome.written)),
    section("Kept as they were:", paths([...outcome.kept, ...draft.kept])),
    section("These columns look personal. Their policies are drafted, and not yet in force:", draft.personal),
    section(
      "Notes:",
      notes.map((note) => note.replace(/\s+/g, " ")),
    ),
    outcome.written.length ? `Drafted ${tally.join(", ")}.` : "There was nothing to add.",
    section(
      "No secret was written. Before the next steps, set these environment variables:",
      unset.map(({ name, holds }) => `${name}: ${holds}`),
    ),
    section("Next:", nextSteps(report)),
  ]
    .filter(Boolean)
    .join("\n\n");
}

function nextSteps({ folder, source, draft, principal }: Report): string[] {
  const config = folder === process.cwd() ? [] : ["--config", join(folder, "lakehouse.yaml")];
  const caller = source.config.access ? ["--as", principal ?? "PRINCIPAL"] : [];
  const command = (...words: string[]) => [PACKAGE.name, ...words, ...config].map(shellWord).join(" ");
  const metrics = draft.metrics.slice(0, 1);
  return [
    `1. Test it:           ${command("check", ...(principal === undefined ? [] : caller))}`,
    `2. Ask something:     ${command("call", ...(metrics.length ? ["query-metrics", JSON.stringify({ metrics })] : ["list-metrics"]), ...caller)}`,
    `3. Connect a client:  ${command("client-config", "claude-desktop", ...caller)}`,
    "4. Correct the drafted metrics, and write what your terms mean in the wiki.",
  ];
}

function section(heading: string, lines: readonly string[]): string {
  return lines.length ? [heading, ...lines.map((line) => `  ${line}`)].join("\n") : "";
}
