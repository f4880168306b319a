import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { column, writeTable } from "../../engine/disk-table.js";
import { temporaryFolder } from "../../support/warehouse.js";

const DAY_MS = 86_400_000;

export interface DailyLoad {
  readonly rows: number;
  /** Of `amount`. */
  readonly nulls?: number;
  readonly operation?: string;
}

export const STEADY: readonly DailyLoad[] = Array.from({ length: 6 }, () => ({ rows: 100 }));

interface Shape {
  /** Of the last load. */
  readonly ageDays?: number;
  /** Puts the last load on this branch, and not on main. */
  readonly branch?: string;
}

/** Writes `test.<name>` (id, tenant, amount), with one append a day. Load N is snapshot N. */
export async function writeLoads(warehouse: string, name: string, loads: readonly DailyLoad[], shape: Shape = {}) {
  await writeTable(warehouse, name, {
    fields: [column(1, "id", "long"), column(2, "tenant", "string"), column(3, "amount", "long")],
    commits: loads.map(({ rows, nulls = 0 }, day) => ({
      files: [
        {
          rows: `SELECT ${day} * 100000 + i AS id, 'acme' AS tenant, if(i < ${nulls}, NULL, i) AS amount FROM range(${rows}) t(i)`,
          statistics: { 3: { values: rows, nulls } },
          with: { record_count: rows },
        },
      ],
    })),
  });
  const file = join(warehouse, "test", name, "metadata", "v1.metadata.json");
  const metadata = JSON.parse(readFileSync(file, "utf8"));
  for (const [day, { rows, operation = "append" }] of loads.entries()) {
    Object.assign(metadata.snapshots[day], {
      "timestamp-ms": Date.now() - (loads.length - 1 - day + (shape.ageDays ?? 0)) * DAY_MS,
      summary: { operation, "added-records": `${rows}` },
    });
  }
  if (shape.branch) {
    metadata["current-snapshot-id"] = loads.length - 1;
    metadata.refs = { [shape.branch]: { type: "branch", "snapshot-id": loads.length } };
  }
  writeFileSync(file, JSON.stringify(metadata));
}

/** A new folder with these files; what is not text is written as JSON, which is YAML too. */
export function folderOf(files: Record<string, string | object>): string {
  const folder = temporaryFolder();
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), typeof content === "string" ? content : JSON.stringify(content, null, 2));
  }
  return folder;
}

/** A contract that one column of a table is never NULL. */
export function requiring(table: string, name: string, onFailure: string, more: object = {}) {
  return {
    apiVersion: "v3.1.0",
    kind: "DataContract",
    id: table,
    version: "1.0.0",
    status: "active",
    team: { members: [{ username: "billing@example.com", role: "owner" }] },
    customProperties: [{ property: "onFailure", value: onFailure }],
    schema: [{ name: table, properties: [{ name, required: true }], ...more }],
  };
}
