import { defineConfig } from "vitest/config";
import { longestFirst } from "./test/support/longest-first.js";

const LONGEST = [
  "access/non-interference",
  "corpus",
  "query/pruning",
  "query/read-less",
  "cli/init",
  "access/large-twins",
  "tools/explain-change",
  "access/non-interference-flight",
  "cli/governance",
  "cli/commands",
];

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    sequence: { sequencer: longestFirst(LONGEST.map((name) => `test/${name}.test.ts`)) },
    // Many tests start a server and its engine processes. On two cores, the third worker runs while another waits.
    maxWorkers: 3,
    // Only to end a test that hangs: no test asserts speed.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    env: { AWS_EC2_METADATA_DISABLED: "true" },
  },
});
