import { expect, test } from "vitest";
import { jsonBytes } from "../../src/analysis/size.js";
import { describeTable } from "../../src/analysis/table-description.js";
import type { Session } from "../../src/query/session.js";
import { Wiki } from "../../src/semantic/wiki.js";

const MAX_BYTES = 10_000;

function describeWide(count: number) {
  const caller = { roles: [], attributes: {} };
  const columns = Array.from({ length: count }, (_, i) => ({
    name: `c${i}`,
    type: "DATE",
    description: "é".repeat(200),
  }));
  const unused = () => Promise.reject(new Error("not needed here"));
  const session: Session = {
    caller,
    call: { caller, signal: new AbortController().signal, progress() {} },
    trail: { tables: new Set(), snapshots: new Set(), policies: new Set() },
    table: async () => ({
      name: "lake.a.wide",
      parts: ["lake", "a", "wide"],
      facts: async () => ({ columns, key: [], partitioning: [], notices: [] }),
      history: () => ({ entries: [], notices: [] }),
    }),
    tables: unused,
    find: unused,
    query: unused,
  };
  return describeTable(session, new Wiki([], session), { table: "wide" }, MAX_BYTES);
}

test("a wide table has its descriptions shortened first", async () => {
  const table = await describeWide(50);
  expect(jsonBytes(table)).toBeLessThanOrEqual(MAX_BYTES);
  expect(table.columns.map(({ description }) => description?.at(-1))).toEqual(Array(50).fill("…"));
});

test("a wider one keeps every column and loses its descriptions", async () => {
  const table = await describeWide(200);
  expect(jsonBytes(table)).toBeLessThanOrEqual(MAX_BYTES);
  expect(table.columns).toHaveLength(200);
  expect(table.notices).toEqual([expect.stringContaining("Column descriptions")]);
});

test("when even the names do not fit, a notice says how to find the rest", async () => {
  const table = await describeWide(5000);
  expect(jsonBytes(table)).toBeLessThanOrEqual(MAX_BYTES);
  expect(table.notices.at(-1)).toMatch(/Not all 5000 columns.*DESCRIBE lake\.a\.wide/);
});
