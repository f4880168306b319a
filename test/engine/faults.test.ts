import { expect, test } from "vitest";
import { configFrom } from "../../src/config/load.js";
import { errorFor } from "../../src/engine/duckdb/faults.js";
import { temporaryFolder } from "../support/warehouse.js";

const { limits } = configFrom({ catalogs: { lake: { type: "folder", warehouse: "." } } }, temporaryFolder());

test.each(["Invalid Input", "Out of Range", "Conversion", "INTERNAL"])(
  "a fault of type %s that prints the hash key shows it to neither the caller nor the log",
  (type) => {
    const error = errorFor({ type, message: "Failed in f(sha256(('the key'::BLOB || encode(email))))" }, limits);
    expect(`${error.message} ${error.cause}`).not.toContain("the key");
  },
);

test("a full disk is told from a value that reads like one", () => {
  const message = "Could not write file: No space left on device";
  expect(errorFor({ type: "IO", message }, limits).code).toBe("UNAVAILABLE");
  expect(errorFor({ type: "Invalid Input", message }, limits).code).toBe("QUERY_FAILED");
});
