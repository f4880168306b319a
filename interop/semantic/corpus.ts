import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, test } from "vitest";
import { BIN, isolatedEnv } from "../../test/support/client.js";

/** Runs `tests` with the folder of public semantic models, or says why it does not. */
export function describeCorpus(title: string, tests: (corpus: string) => void): void {
  const root = process.env.LAKEHOUSE_CORPUS;
  describe(title, () => {
    if (root) return tests(join(root, "semantic"));
    const reason = "skipped: set LAKEHOUSE_CORPUS to the folder that holds semantic";
    console.warn(`"${title}" is ${reason}`);
    test.skip(reason);
  });
}

export function cli(...args: string[]): Promise<{ stdout: string; stderr: string }> {
  return promisify(execFile)(process.execPath, [BIN, ...args], { env: isolatedEnv() });
}
