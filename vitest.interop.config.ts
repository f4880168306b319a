import { defineConfig } from "vitest/config";
import { longestFirst } from "./test/support/longest-first.js";

const settings = {
  // Each file may start a JVM or a database.
  maxWorkers: 2,
  testTimeout: 600_000,
  hookTimeout: 900_000,
  env: { AWS_EC2_METADATA_DISABLED: "true" },
};

// Its two JVMs can fail their first requests on cores that are busy.
const ALONE = ["interop/unity.test.ts"];

const LONGEST = [
  "spark",
  "trino/trino",
  "views",
  "store-corpus",
  "messy-lake",
  "metastores",
  "semantic/metricflow-generated",
  "semantic/metricflow",
  "package",
  "export",
  "s3",
  "public-corpus",
];

export default defineConfig({
  test: {
    sequence: { sequencer: longestFirst(LONGEST.map((name) => `interop/${name}.test.ts`)) },
    projects: [
      { test: { ...settings, name: "in pairs", include: ["interop/**/*.test.ts"], exclude: ALONE } },
      { test: { ...settings, name: "alone", include: ALONE, sequence: { groupOrder: 1 } } },
    ],
  },
});
