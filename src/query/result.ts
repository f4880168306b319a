import type { Limits } from "../config/config.js";
import type { Json, Page, Rows } from "../engine/engine.js";
import { jsonBytes } from "../engine/row-size.js";
import { LakehouseError } from "../errors.js";
import { tableNotices } from "../session/table-view.js";
import { entryFor } from "../session/versions.js";
import { formatVersion, isCurrent, type TableVersion } from "../table/table.js";
import { formatBytes } from "../units.js";
import type { QueryRequest } from "./context.js";
import { type PlannedScan, sum } from "./cost.js";
import type { Prepared } from "./plan.js";
import type { TableScan } from "./resolve.js";

/** Left free for what is added once the rows are known: notices of limits, a wiki's cautions, a cursor. */
const RESERVED_BYTES = 1200;
const MIN_ROW_BYTES = 64;

export interface QueryResult {
  /** Only a metric's column has a unit or a format. */
  readonly columns: readonly {
    readonly name: string;
    readonly type: string;
    readonly unit?: string;
    readonly format?: string;
  }[];
  readonly rows: readonly (readonly Json[])[];
  readonly truncated: boolean;
  readonly snapshots: readonly string[];
  /** The counts are left out for a caller whom a policy binds. */
  readonly scan: {
    readonly engine: string;
    readonly files_total?: number;
    readonly files_read?: number;
    readonly bytes?: number;
    /** Data files whose rollups were read in their place. */
    readonly files_rolled_up?: number;
  };
  readonly notices: readonly string[];
  /** With `offset`: where the next page starts, if there is one. */
  readonly nextOffset?: number;
  /** With `changes`: both ends as snapshot ids. */
  readonly range?: { readonly since: string; readonly as_of: string };
}

/** All of a result but its rows. */
export function emptyResult(
  { query, scans, cost, restore, notices = [] }: Prepared,
  request: QueryRequest,
  engine: string,
): QueryResult {
  // Replay gives a table's first entry to its references that have no AT of their own.
  const plainFirst = scans.toSorted((a, b) => Number(Boolean(a.reference.at)) - Number(Boolean(b.reference.at)));
  const rolledUp = sum(scans.map(({ relation }) => relation.rollup?.files.length ?? 0));
  const counts = {
    files_total: cost.filesTotal,
    files_read: cost.filesRead,
    bytes: cost.bytes,
    ...(rolledUp > 0 && { files_rolled_up: rolledUp }),
  };
  const changes = scans.find(({ since }) => since);
  if (request.changes && !changes) {
    throw new LakehouseError(
      "INVALID_ARGUMENT",
      `The SQL must read ${request.changes.table}, without AT, to see its changes.`,
    );
  }
  return {
    // Only a column that is named after a subquery's text can hold a name of ours.
    columns: query.columns.map(({ name, type }) => ({
      name: /\(SELECT .* FROM /s.test(name) ? restore(name) : name,
      type,
    })),
    rows: [],
    truncated: false,
    snapshots: [...new Set(plainFirst.map(({ table, version }) => entryFor(table, version)))],
    scan: { engine, ...(!scans.some(({ table }) => table.restricted) && counts) },
    notices: [...new Set([...notices, ...contractNotices(scans), ...scans.flatMap(noticesFor)])],
    ...(changes?.since && { range: { since: idOf(changes.since), as_of: idOf(changes.version) } }),
  };
}

const idOf = (version: TableVersion): string => version.snapshot?.id ?? formatVersion(version);

function noticesFor({ table, version, backward, masks, relation }: PlannedScan): string[] {
  const shown = version.schema.fields.filter(({ id }) => masks.get(id) !== "hide");
  const clashing = (name: string): boolean =>
    shown.filter((each) => each.name.toLowerCase() === name.toLowerCase()).length > 1;
  const used = version.schema.fields.filter(({ id, name }) => relation.columns.has(id) || clashing(name));
  return [
    ...tableNotices(table, used, masks),
    ...(backward ? ["since is later than as_of, so these changes lead backward in time."] : []),
  ];
}

export const maxRowsOf = (request: QueryRequest, limits: Limits): number =>
  Math.min(request.maxRows ?? limits.defaultRows, limits.maxRows);

export function pageFor(result: QueryResult, request: QueryRequest, limits: Limits): Page {
  const reserved = Math.min(RESERVED_BYTES, Math.max(limits.maxResultBytes / 4, 250));
  const room = request.maxBytes ?? limits.maxResultBytes;
  const maxBytes = Math.floor(room - jsonBytes(result) - reserved - (request.reservedBytes ?? 0));
  if (maxBytes < MIN_ROW_BYTES) {
    throw new LakehouseError(
      "LIMIT_EXCEEDED",
      `The result's columns alone fill limits.max-result-size (${formatBytes(limits.maxResultBytes)}). Select fewer columns.`,
    );
  }
  return {
    maxRows: maxRowsOf(request, limits),
    maxBytes,
    offset: request.offset ?? 0,
    stableOrder: request.offset !== undefined,
  };
}

export function withRows(
  result: QueryResult,
  { rows, cutBy, shortened }: Rows,
  request: QueryRequest,
  limits: Limits,
): QueryResult {
  const size = `limits.max-result-size (${formatBytes(limits.maxResultBytes)})`;
  const notices = [...result.notices];
  const nextOffset = cutBy && rows.length && request.offset !== undefined ? request.offset + rows.length : undefined;
  if (nextOffset) {
    notices.push(
      `More rows exist: ${cutBy === "bytes" ? size : "max_rows"} ended this page. Pass next_cursor for the next.`,
    );
  } else if (cutBy === "bytes") {
    notices.push(
      `More rows exist: ${size} cut the result at ${rows.length}. Select fewer columns, filter or aggregate.`,
    );
  } else if (cutBy === "rows" && rows.length === limits.maxRows) {
    notices.push(
      `More rows exist: limits.max-rows cut the result at ${rows.length}, the most that max_rows can be. Filter or aggregate.`,
    );
  } else if (cutBy === "rows") {
    const limit = request.maxRows === undefined ? "the default max_rows" : "max_rows";
    notices.push(
      `More rows exist: ${limit} cut the result at ${rows.length}. Raise it (up to ${limits.maxRows}), filter or aggregate.`,
    );
  }
  if (shortened.length) {
    const names = shortened.slice(0, 5).map((index) => result.columns[index]?.name.slice(0, 40));
    notices.push(
      `Values too large for ${size} were cut, and end in "…", in ${names.join(", ")}${shortened.length > 5 ? " and more" : ""}.`,
    );
  }
  return {
    ...result,
    rows,
    truncated: cutBy !== undefined || shortened.length > 0,
    notices,
    ...(nextOffset && { nextOffset }),
  };
}

/** What its contract said of each table, and that a held-back table and a current one no longer fit together. */
function contractNotices(scans: readonly TableScan[]): string[] {
  const isHeld = ({ decisions }: TableScan) => decisions[0]?.action === "hold-back";
  const readsCurrent = ({ table, version }: TableScan) => isCurrent(table.metadata, version);
  const namesOf = (some: readonly TableScan[]) => [...new Set(some.map(({ table }) => table.name))];
  const held = namesOf(scans.filter((scan) => isHeld(scan) && !readsCurrent(scan)));
  const current = namesOf(scans.filter(readsCurrent)).filter((name) => !held.includes(name));
  const notices = scans.flatMap(({ decisions }) => decisions.flatMap((decision) => decision.notices));
  if (!held.length || !current.length) return notices;
  return [
    ...notices,
    `This query joins held-back data (${held.join(", ")}) to current data (${current.join(", ")}), so recent rows may lack their match.`,
  ];
}
