import type { Call } from "../../caller.js";
import type { TrinoConfig } from "../../config/config.js";
import type { ClusterEngine, Json, Page, PlannedQuery, Rows } from "../engine.js";
import { fitRow, jsonBytes } from "../row-size.js";
import { statementRows } from "./client.js";
import { unavailable } from "./failures.js";
import { printStatement, type TrinoTarget } from "./print/statement.js";
import { Unportable } from "./print/term.js";
import { exactValue } from "./values.js";

/** Trino, for one call: its queries bear the caller's name, and report their progress to that caller. */
export class TrinoEngine implements ClusterEngine {
  readonly name = "trino";
  private readonly target: TrinoTarget;

  constructor(
    private readonly config: TrinoConfig,
    timeZone: string,
    private readonly call: Omit<Call, "signal">,
  ) {
    this.target = { catalogs: config.catalogs, timeZone };
  }

  obstacleIn(query: PlannedQuery): string | undefined {
    try {
      printStatement(query, this.target, 1);
      return undefined;
    } catch (error) {
      if (error instanceof Unportable) return error.message;
      throw error;
    }
  }

  async run(query: PlannedQuery, page: Page, signal: AbortSignal): Promise<Rows> {
    if (page.stableOrder || page.offset) throw new TypeError("Trino gives no stable order to page by");
    const rows: Json[][] = [];
    const shortened = new Set<number>();
    const done = (cutBy?: Rows["cutBy"]): Rows => ({ rows, cutBy, shortened: [...shortened].sort((a, b) => a - b) });
    let room = page.maxBytes;
    for await (const exact of this.read(query, page.maxRows + 1, this.target.timeZone, signal)) {
      if (rows.length === page.maxRows) return done("rows");
      const row = fitRow(exact, page.maxBytes);
      room -= jsonBytes(row) + 1;
      if (room < 0) return done("bytes");
      rows.push(row);
      for (const [column, cell] of row.entries()) if (cell !== exact[column]) shortened.add(column);
    }
    return done();
  }

  /** Instants are in UTC, since the text of a zone's early offsets would lose their seconds. */
  allRows(query: PlannedQuery, signal: AbortSignal): AsyncIterable<readonly Json[]> {
    return this.read(query, undefined, "UTC", signal);
  }

  private async *read(
    query: PlannedQuery,
    cap: number | undefined,
    zone: string,
    signal: AbortSignal,
  ): AsyncGenerator<Json[]> {
    const { sql, types } = printStatement(query, this.target, cap);
    for await (const cells of statementRows(sql, this.config, { ...this.call, signal })) {
      if (cells.length !== types.length) throw unavailable("sent a row of the wrong length");
      yield types.map((type, column) => exactValue(cells[column], type, zone));
    }
  }
}
