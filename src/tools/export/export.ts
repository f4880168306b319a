import type { ExportFormat } from "../../engine/engine.js";
import { LakehouseError } from "../../errors.js";
import type { Exports, Locate } from "../../exports/export-folder.js";
import type { CallContext } from "../../lakehouse/lakehouse.js";
import type { ExportResult } from "../../query/export.js";
import type { Session } from "../../query/session.js";
import type { When } from "../../session/versions.js";
import { parseCallerQuery } from "../../sql/parse.js";
import { scopedNodes, tableReferences } from "../../sql/scope.js";
import { joinName } from "../../table/names.js";
import { isTemporal, isZoned } from "../chart/values.js";
import { jsonBytes, leadingItems } from "../output/size.js";
import { withFanOutCheck } from "../run-sql/fan-out/check.js";

const CSV_NOTICE = "In CSV, text that a spreadsheet would run as a formula (=, +, -, @) has an apostrophe before it.";

export interface ExportArguments extends When {
  readonly sql: string;
  readonly format: ExportFormat;
  readonly since?: string;
}

export type Export = Awaited<ReturnType<Locate>> &
  ExportResult & { readonly bytes: number; readonly expires_at: string };

export async function exportRows(
  context: Pick<CallContext, "session" | "model" | "timeZone">,
  exports: Exports,
  { format, since, ...request }: ExportArguments,
  maxBytes: number,
): Promise<Export> {
  const { session } = context;
  const locate = exports.locator();
  const changes = since === undefined ? undefined : { table: await onlyTable(session, request.sql), since };
  const query = { ...request, changes };
  const { file, rows, columns, notices, ...facts } = await withFanOutCheck(context, query, maxBytes, async () => {
    const { file, written } = await exports.folder.add(session.call, format, (path, signal) =>
      session.export({ ...query, file: { format, path }, signal }),
    );
    return { file, ...written };
  });
  const hasText = format === "csv" && columns.some(({ type }) => type === "VARCHAR");
  const hasZones = format === "xlsx" && columns.some(({ type }) => isTemporal(type) && isZoned(type));
  const zoneNotice = `A cell has no time zone, so times are as the clocks showed them in ${context.timeZone}.`;
  const reply = {
    ...(await locate(file)),
    rows,
    bytes: file.bytes,
    expires_at: new Date(file.expiresAtMs).toISOString(),
    columns,
    ...facts,
    notices: [...notices, ...(hasText ? [CSV_NOTICE] : []), ...(hasZones ? [zoneNotice] : [])],
  };
  if (jsonBytes(reply) <= maxBytes) return reply;
  const cut = [...reply.notices, `The file has ${columns.length} columns, more than can be listed here.`];
  const room = maxBytes - jsonBytes({ ...reply, columns: [], notices: cut });
  return { ...reply, columns: leadingItems(columns, room), notices: cut };
}

/** With several tables, nothing says whose changes are meant, and a join of changes is not the change of a join. */
async function onlyTable(session: Session, sql: string): Promise<string> {
  const { query } = await session.analyze((analyzer, signal) => parseCallerQuery(sql, analyzer, signal));
  const names = new Set<string>();
  for (const written of new Set(tableReferences(scopedNodes(query)).map(({ path }) => joinName(path)))) {
    if (names.size < 2) names.add((await session.table(written)).name);
  }
  const [name, other] = names;
  if (name !== undefined && other === undefined) return name;
  const reads = other === undefined ? "none" : `both ${name} and ${other}`;
  throw new LakehouseError(
    "INVALID_ARGUMENT",
    `With since, the SQL must read exactly one table, whose changes it then sees. This reads ${reads}.`,
  );
}
