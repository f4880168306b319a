import { createHash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { functionName, isCall } from "../sql/allow-list.js";
import { RANDOM_FUNCTIONS } from "../sql/functions.js";
import { descendants, type Node } from "../sql/tree.js";
import type { Page, PlannedQuery, Relation, Rows } from "./engine.js";
import { jsonBytes } from "./row-size.js";

/** Rows take a few times more room in memory than as JSON. */
const HEAP_FACTOR = 4;

/**
 * Rows of earlier queries. A planned query has been authorised afresh, and its key holds all that decides its rows: the
 * SQL, each table's snapshot and schema, and the policy as it binds this caller. So an entry never needs to expire.
 */
export class ResultCache {
  /** Callers' queries only, not the probes that plan them. */
  hits = 0;
  private readonly entries: LRUCache<string, Rows> | undefined;

  constructor(maxBytes: number) {
    if (maxBytes < 1) return;
    this.entries = new LRUCache({
      maxSize: Math.ceil(maxBytes),
      sizeCalculation: ({ rows }) => 200 + HEAP_FACTOR * jsonBytes(rows),
    });
  }

  async rows(engine: string, query: PlannedQuery, page: Page, run: () => Promise<Rows>): Promise<Rows> {
    if (!this.entries || isRandom(query.statement.query)) return run();
    const { rows, wasKept } = await this.lookUp(engine, query, page, run);
    if (wasKept) this.hits++;
    return rows;
  }

  /** A probe is never random. */
  async probeRows(query: PlannedQuery, page: Page, run: () => Promise<Rows>): Promise<Rows> {
    return (await this.lookUp("probe", query, page, run)).rows;
  }

  private async lookUp(engine: string, query: PlannedQuery, page: Page, run: () => Promise<Rows>) {
    const { statement, relations, variables, hashSecret, nowMs } = query;
    if (!this.entries || nowMs !== undefined) return { rows: await run(), wasKept: false };
    const key = createHash("sha256")
      .update(
        JSON.stringify([engine, statement.sql, page, [...variables], hashSecret, relations.map(identityOf)], spellOut),
      )
      .digest("base64");
    const known = this.entries.get(key);
    const rows = known ?? (await run());
    if (!known) this.entries.set(key, rows);
    return { rows, wasKept: known !== undefined };
  }
}

export const isRandom = (query: Node): boolean =>
  descendants(query).some((node) => node.sample || (isCall(node) && RANDOM_FUNCTIONS.has(functionName(node))));

function identityOf(relation: Relation): unknown {
  const { table, metadata, source, version, snapshotBefore, fields, masks, rowCondition } = relation;
  const rows = [metadata.fingerprint(version.snapshot), source.contentKey, snapshotBefore];
  const part =
    relation.partial && relation.tasks.map(({ file, rowGroups }) => [file.path, rowGroups?.map(({ index }) => index)]);
  return [
    table,
    rows,
    // A probe reads only what its query's filter leaves, and its own SQL may not say so.
    relation.filter,
    relation.derivedFilter,
    relation.rowLimit,
    part,
    version.schema,
    source.nameMapping,
    fields,
    [...masks],
    rowCondition,
  ];
}

/** Defaults in a schema can be bigints, NaN or infinite, which JSON would refuse or confuse. */
function spellOut(_key: string, value: unknown): unknown {
  return typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value))
    ? { exact: `${value}` }
    : value;
}
