import { join } from "node:path";
import { describe, test } from "vitest";
import { testChanges, testCorpus } from "../test/support/cases.js";

const root = process.env.LAKEHOUSE_CORPUS;

describe("tables from other readers' test suites give those suites' results", () => {
  if (root) {
    describe("Iceberg", () => testCorpus(join(root, "iceberg-public")));
    describe("Delta", () => testCorpus(join(root, "delta-public")));
    describe("Delta, between two versions", () => testChanges(join(root, "delta-public")));
  } else {
    const reason = "skipped: set LAKEHOUSE_CORPUS to the folder that holds iceberg-public and delta-public";
    console.warn(`The public corpus is ${reason}`);
    test.skip(reason);
  }
});
