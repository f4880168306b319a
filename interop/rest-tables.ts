import { runWriter } from "./writer.js";

export interface SmallTable {
  readonly name: readonly string[];
  readonly rows: readonly object[];
  readonly location?: string;
}

export const ORDERS: SmallTable = {
  name: ["sales", "orders"],
  rows: [
    { id: 1, person: 10, total: 25 },
    { id: 2, person: 11, total: 75 },
  ],
};

export const PEOPLE: SmallTable = {
  name: ["hr", "people"],
  rows: [
    { id: 10, team: "north" },
    { id: 11, team: "south" },
  ],
};

export const RETURNS: SmallTable = { name: ["sales", "eu", "returns"], rows: [{ id: 2 }] };

/** Has PyIceberg create or append to each table, through the catalog that `properties` describe. */
export function writeTables(properties: object, tables: readonly SmallTable[]): Promise<void> {
  return runWriter("rest_tables.py", [JSON.stringify(properties), JSON.stringify(tables)]);
}

/** The body of a createView request. */
export function viewNamed(name: string, namespace: readonly string[]): object {
  const representations = [{ type: "sql", sql: "SELECT 1 AS id", dialect: "spark" }];
  const version = { "version-id": 1, "timestamp-ms": 0, "schema-id": 0, summary: {}, representations };
  return {
    name,
    schema: { type: "struct", "schema-id": 0, fields: [{ id: 1, name: "id", type: "int", required: false }] },
    "view-version": { ...version, "default-namespace": namespace },
    properties: {},
  };
}
