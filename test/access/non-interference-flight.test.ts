import fc from "fast-check";
import { expect, test } from "vitest";
import { FlightInfo, GetTables } from "../../src/server/flight/messages.js";
import { flightClient, statement } from "../support/flight.js";
import { startHttpServer } from "../support/http-server.js";
import runSql from "./calls/tools/run-sql.js";
import { table, word } from "./calls/words.js";
import { twinConfig } from "./twin-lakes.js";

const SEED = Number(process.env.LAKEHOUSE_TEST_SEED ?? 2026);
const RUNS = 10 * Number(process.env.PROPERTY_RUNS ?? 4);

const servers = await Promise.all(
  (["left", "right"] as const).map((side) => startHttpServer(twinConfig(side), { args: ["--flight", "0"] })),
);

const about = (name: string, wanted = {}) => ({ name: `CommandGet${name}`, body: GetTables.encode(wanted) });
const named = table.map((name) => ({ schema: name.split(".").at(-2), table: name.split(".").at(-1) }));
const COMMANDS = {
  queries: fc.sample(runSql.arguments, { seed: SEED, numRuns: RUNS }).map(({ sql }) => statement(sql)),
  metadata: [
    ...["Catalogs", "DbSchemas", "TableTypes"].map((name) => about(name)),
    about("Tables", { includeSchema: true }),
    ...fc.sample(
      fc.oneof(
        named.map((wanted) => about("Tables", { ...wanted, includeSchema: true })),
        named.map((wanted) => about("PrimaryKeys", wanted)),
        word.map((text) => about("Tables", { table: `%${text}%` })),
      ),
      { seed: SEED, numRuns: RUNS / 2 },
    ),
  ],
};

/** From each lake, every byte of the schema and the stream, or the error. */
function asker(key: string) {
  const clients = servers.map(({ url }) => flightClient(url, key));
  return (command) =>
    Promise.all(
      clients.map(async (client) => {
        try {
          const flight = await client.info(command);
          return Buffer.concat([FlightInfo.decode(flight).schema, await client.ipc(flight)]).toString("latin1");
        } catch (error) {
          return `refused ${error.message}`;
        }
      }),
    );
}

test.each(Object.entries(COMMANDS))(
  "Flight SQL's %s tell a restricted caller nothing that depends on what is hidden",
  { timeout: 240_000 },
  async (_, commands) => {
    const [restricted, unrestricted] = [asker("ana"), asker("root")];
    let [answered, differs] = [0, false];
    for (const command of commands) {
      const [left, right] = await restricted(command);
      expect(right, command.body.toString()).toEqual(left);
      expect(left).not.toMatch(/INTERNAL: |UNAVAILABLE: |TIMEOUT: |sha256\(/);
      if (!left.startsWith("refused")) answered++;
      differs ||= new Set(await unrestricted(command)).size > 1;
    }
    // Two servers that refused everything, or held the same, would agree too.
    expect(answered).toBeGreaterThan(commands.length / 4);
    expect(differs).toBe(true);
  },
);
