import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { BIN, isolatedEnv } from "../support/client.js";

export interface Run {
  readonly code: number;
  readonly stdout: string;
  readonly stderr: string;
}

/** Runs the built command in a folder, with a home of its own. */
export function runCli(cwd: string, args: readonly string[], env: Record<string, string> = {}): Promise<Run> {
  return new Promise((resolve) => {
    execFile(process.execPath, [BIN, ...args], { cwd, env: isolatedEnv(env) }, (error, stdout, stderr) =>
      resolve({ code: error ? Number(error.code ?? 1) : 0, stdout, stderr }),
    );
  });
}

/** The relationships that `init` drafted in a folder, with each dataset's table in place of its name. */
export function draftedJoins(
  folder: string,
): { from: string; to: string; from_columns: string[]; to_columns: string[] }[] {
  const models = readdirSync(join(folder, "semantic-models"))
    .filter((file) => file.endsWith(".yaml"))
    .map((file) => parse(readFileSync(join(folder, "semantic-models", file), "utf8")));
  const sources = new Map(models.flatMap(({ datasets }) => datasets).map(({ name, source }) => [name, source]));
  return models
    .flatMap(({ relationships = [] }) => relationships)
    .map((each) => ({ ...each, from: sources.get(each.from), to: sources.get(each.to) }));
}
