import { describe } from "vitest";
import { testCorpus } from "../test/support/cases.js";
import { temporaryFolder } from "../test/support/warehouse.js";
import { runPython } from "./writer.js";

// Not in a hook: the cases must exist before a test can be declared for each.
const corpus = temporaryFolder();
await runPython("delta", "writers/delta_rs_tables.py", [corpus, process.env.DELTA_SEED ?? "1"]);

describe("tables that delta-rs has just written give DuckDB's answers over the same rows", () => {
  testCorpus(corpus);
});
