import { expect, test } from "vitest";
import { z } from "zod";
import { asOf, maxRows, snapshots, sql } from "../../src/arguments/common.js";
import { portableSchema } from "../../src/arguments/input-schema.js";
import { parseArguments } from "../../src/arguments/parse.js";

const input = z.object({ sql, max_rows: maxRows, as_of: asOf, snapshots, dry_run: z.boolean().optional() });
const parse = (args: unknown) => parseArguments(args, input, portableSchema(input));

test.each([
  ["a number sent as text", { max_rows: "5" }, { max_rows: 5 }],
  ["a boolean sent as text", { dry_run: "false" }, { dry_run: false }],
  ["a list sent as text", { snapshots: '["t@1", "u@2"]' }, { snapshots: ["t@1", "u@2"] }],
  ["one item in place of a list", { snapshots: "t@1" }, { snapshots: ["t@1"] }],
  ["null for an optional", { as_of: null, max_rows: null }, {}],
  ["an empty string for an optional", { as_of: "", max_rows: "", snapshots: "", dry_run: "" }, {}],
  ["a snapshot id that is a safe integer", { as_of: 42 }, { as_of: "42" }],
  ["text that looks like JSON, untouched", { as_of: "8402895171717918700" }, { as_of: "8402895171717918700" }],
])("accepts %s", (_, given, expected) => {
  expect(parse({ sql: "q", ...given })).toEqual({ sql: "q", ...expected });
});

test.each([
  [{ asof: "v1" }, 'There is no argument "asof". Did you mean "as_of"?'],
  [{ constructor: 1 }, 'There is no argument "constructor". The arguments are: sql, max_rows'],
  [{ sql: null }, '"sql" is required.'],
  [{ sql: "" }, '"sql" must not be empty.'],
  [{ as_of: 2 ** 62 }, "Send a snapshot id as a string"],
  [{ snapshots: "[8402895171717918700]" }, "Send a snapshot id as a string"],
  [{ snapshots: ["t@1", true] }, 'Item 2 of "snapshots" must be a string.'],
  [{ snapshots: '["t@1"' }, '"snapshots" must be a list.'],
  [{ max_rows: 0 }, '"max_rows" must be at least 1.'],
  [{ max_rows: 1.5 }, '"max_rows" must be a whole number.'],
  [{ dry_run: "yes" }, '"dry_run" must be true or false.'],
])("refuses %j", (given, message) => {
  expect(() => parse({ sql: "q", ...given })).toThrow(
    expect.objectContaining({ code: "INVALID_ARGUMENT", message: expect.stringContaining(message) }),
  );
});

test.each([[[]], ["SELECT 1"], [null]])("refuses %j in place of an object", (args) => {
  expect(() => parse(args)).toThrow("must be a JSON object");
});
