import { join } from "node:path";
import { describe, test } from "vitest";
import { testCorpus } from "../test/support/cases.js";

const root = process.env.LAKEHOUSE_CORPUS;

describe("tables from other readers' test suites give those suites' results", () => {
  if (root) testCorpus(join(root, "iceberg-public"));
  else {
    const reason = "skipped: set LAKEHOUSE_CORPUS to the folder that holds iceberg-public";
    console.warn(`The public corpus is ${reason}`);
    test.skip(reason);
  }
});
