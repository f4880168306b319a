import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { QueryResult } from "../../src/query/result.js";
import { type Connection, connect, type Reply, writeConfig } from "./client.js";
import { expectedValue } from "./recorded-value.js";
import { unpackCorpus } from "./warehouse.js";

/** A query and its recorded answer, as test/fixtures/README.md describes. */
export interface Case {
  readonly id: string;
  readonly table: string;
  readonly metadata?: string;
  readonly sql: string;
  readonly at?: Readonly<Record<string, string>>;
  readonly columns: readonly string[];
  readonly types?: readonly string[];
  readonly rows: readonly (readonly (string | null)[])[];
  readonly may_refuse?: string;
}

/** Cases that one warehouse can serve, because they agree on each table's metadata file. */
interface Round {
  readonly metadata: Map<string, string>;
  readonly cases: Case[];
}

export function readCases(corpus: string): Case[] {
  return JSON.parse(readFileSync(join(corpus, "cases.json"), "utf8"));
}

/** Declares one test for each case of a corpus folder. Each goes through the built server's run-sql, over stdio. */
export function testCorpus(corpus: string): void {
  for (const [index, round] of intoRounds(readCases(corpus)).entries()) {
    describe(`warehouse ${index + 1}`, () => {
      let server: Connection;
      beforeAll(async () => {
        server = await serve(unpackCorpus(corpus, round.metadata.values()));
      });
      afterAll(() => server?.close());
      for (const recorded of round.cases) test(recorded.id, () => check(server, recorded));
    });
  }
}

/** Declares one test for each range in a corpus folder's changes.json, through the time-travel tool. */
export function testChanges(corpus: string): void {
  let server: Connection;
  beforeAll(async () => {
    server = await serve(unpackCorpus(corpus, []));
  });
  afterAll(() => server?.close());
  for (const { id, table, since, as_of, sql, ...recorded } of JSON.parse(
    readFileSync(join(corpus, "changes.json"), "utf8"),
  )) {
    test(id, async () =>
      expectAnswer(await server.call("time-travel", { table, since, as_of, sql, max_rows: 1000 }), {
        sql,
        ...recorded,
      }),
    );
  }
}

function intoRounds(cases: readonly Case[]): Round[] {
  const rounds: Round[] = [];
  for (const recorded of cases) {
    const { table, metadata } = recorded;
    const fitting = rounds.find((round) => !round.metadata.has(table) || round.metadata.get(table) === metadata);
    const round: Round = fitting ?? { metadata: new Map(), cases: [] };
    if (!fitting) rounds.push(round);
    if (metadata) round.metadata.set(table, metadata);
    round.cases.push(recorded);
  }
  return rounds;
}

function serve(warehouse: string): Promise<Connection> {
  const config = writeConfig({
    catalogs: { lake: { type: "folder", warehouse } },
    limits: { "max-result-size": "5MB" },
  });
  // Far from UTC and not a whole hour, so that any use of the host's zone shows.
  return connect(["--config", config], { TZ: "Asia/Kathmandu" });
}

async function check(server: Connection, recorded: Case): Promise<void> {
  const [as_of] = Object.values(recorded.at ?? {});
  expectAnswer(await server.call("run-sql", { sql: recorded.sql, as_of, max_rows: 10_000 }), recorded);
}

function expectAnswer({ data, error }: Reply<QueryResult>, recorded: Case): void {
  if (recorded.may_refuse && error?.startsWith("UNSUPPORTED")) return;
  expect(error, recorded.sql).toBeUndefined();

  const { columns, rows, truncated } = data;
  const names = columns.map((column) => column.name);
  const types = columns.map((column) => column.type);
  expect(truncated).toBe(false);
  expect(names).toHaveLength(recorded.columns.length);
  // Engines name computed columns differently, so only a table's own names are compared.
  if (/^select \*/i.test(recorded.sql)) expect(names).toEqual(recorded.columns);
  if (recorded.types) expect(types.map(unquoted)).toEqual(recorded.types.map(unquoted));
  const expected = recorded.rows.map((row) => row.map((cell, i) => expectedValue(cell, types[i] ?? "")));
  expect(rows, recorded.sql).toEqual(expected);
}

/** Which field names DuckDB quotes depends on its version's keywords. */
function unquoted(type: string): string {
  return type.replaceAll('"', "");
}
