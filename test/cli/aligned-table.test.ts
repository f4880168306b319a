import { expect, test } from "vitest";
import { alignedTable } from "../../src/cli/aligned-table.js";

const name = { name: "name", type: "VARCHAR" };

test("text lines up on the left and numbers on the right, wide letters included", () => {
  const rows = [
    ["東京", "1.50"],
    [null, "100.00"],
  ];
  expect(alignedTable({ columns: [name, { name: "n", type: "DECIMAL(9,2)" }], rows }).split("\n")).toEqual([
    "name       n",
    "────  ──────",
    "東京    1.50",
    "NULL  100.00",
  ]);
});

test("data cannot send a terminal escape sequence or break a row", () => {
  const table = alignedTable({ columns: [name], rows: [["\u001b[2J\r\n\u009b\u202e"]] });
  expect(table.split("\n")[2]).toBe("\\u001b[2J\\u000d\\n\\u009b\\u202e");
});
