import { describe } from "vitest";
import { testCorpus } from "../test/support/cases.js";
import { temporaryFolder } from "../test/support/warehouse.js";
import { runWriter } from "./writer.js";

// Not in a hook: the cases must exist before a test can be declared for each.
const corpus = temporaryFolder();
await runWriter("spark_tables.py", [corpus, "--size", "large"]);

describe("tables that Spark has just written, with vectors over a million rows, read as Spark reads them", () => {
  testCorpus(corpus);
});
