import { readdirSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { type Connection, connect } from "../support/client.js";
import type { Arguments, Calls } from "./calls/calls.js";
import { table, word } from "./calls/words.js";
import { type Side, twinConfig } from "./twin-lakes.js";

const SEED = Number(process.env.LAKEHOUSE_TEST_SEED ?? 2026);
const MAX_PAGES = 4;
const GENERATED = readdirSync(new URL("calls/tools", import.meta.url)).map((file) => file.replace(/\.ts$/, ""));

const open = (side: Side, principal: string) => connect(["--config", twinConfig(side), "--as", principal]);
const twins = (principal: string) => Promise.all([open("left", principal), open("right", principal)]);
const [restricted, unrestricted] = await Promise.all([twins("ana"), twins("root")]);

/** Everything that the server says to a call, and to the calls that follow its cursor. */
async function replies({ client }: Connection, name: string, first: Arguments, calls: Calls): Promise<string[]> {
  const pages: string[] = [];
  let cursor: unknown;
  do {
    const reply = await client.callTool({ name, arguments: { ...first, cursor } });
    const json = JSON.stringify(reply);
    pages.push(calls.steady?.(json) ?? json);
    cursor = Object(reply.structuredContent).next_cursor;
  } while (cursor !== undefined && pages.length < MAX_PAGES);
  return pages;
}

test("every tool has a generator of arguments in calls/tools", async () => {
  const { tools } = await restricted[0].client.listTools();
  expect(GENERATED.toSorted()).toEqual(tools.map(({ name }) => name).toSorted());
});

test("the tools and instructions of two lakes are the same", async () => {
  const [left, right] = await Promise.all(
    restricted.map(async ({ client }) => [client.getInstructions(), await client.listTools()]),
  );
  expect(left).toEqual(right);
});

describe.each(GENERATED)("%s", async (name) => {
  const calls: Calls = (await import(`./calls/tools/${name}.ts`)).default;
  const samples = fc.sample(calls.arguments, { seed: SEED, numRuns: calls.count });
  const ask = (lakes: readonly Connection[], args: Arguments) =>
    Promise.all(lakes.map((lake) => replies(lake, name, args, calls)));

  test("tells a restricted caller nothing that depends on what is hidden", { timeout: 240_000 }, async () => {
    let answered = 0;
    for (const args of samples) {
      const [left, right] = await ask(restricted, args);
      expect(right, JSON.stringify(args)).toEqual(left);
      expect(left?.join(), JSON.stringify(args)).not.toMatch(/INTERNAL: |UNAVAILABLE: |TIMEOUT: |sha256\(/);
      if (!left?.[0]?.includes('"isError":true')) answered++;
    }
    // Two servers that refused everything would agree too.
    expect(answered).toBeGreaterThan(samples.length / 4);
  });

  test.skipIf(calls.ignoresLake)("shows an unrestricted caller that the lakes differ", async () => {
    for (const args of samples) {
      const [left, right] = await ask(unrestricted, args);
      if (left?.join() !== right?.join()) return;
    }
    expect.fail("No generated call reaches anything that differs between the lakes.");
  });
});

describe("resources and completion", () => {
  const sample = <T>(arbitrary: fc.Arbitrary<T>) => fc.sample(arbitrary, { seed: SEED, numRuns: 25 });
  const uris = [...sample(table).map((name) => `table/${name}`), ...sample(word).map((name) => `wiki/${name}`)];
  const templates = { table: "lakehouse://table/{table}", page: "lakehouse://wiki/{+page}" };

  async function everything({ client }: Connection): Promise<unknown[]> {
    const said: unknown[] = [await client.listResources(), await client.listResourceTemplates()];
    for (const uri of uris) said.push(await client.readResource({ uri: `lakehouse://${uri}` }).catch(String));
    for (const [name, uri] of Object.entries(templates)) {
      for (const value of ["", ...sample(word)]) {
        said.push(await client.complete({ ref: { type: "ref/resource", uri }, argument: { name, value } }));
      }
    }
    return said;
  }

  test("tell a restricted caller nothing that depends on what is hidden", { timeout: 120_000 }, async () => {
    const [left, right] = await Promise.all(restricted.map(everything));
    expect(right).toEqual(left);
    expect(JSON.stringify(left)).toContain("One a sale.");
  });

  test("show an unrestricted caller that the lakes differ", async () => {
    const [left, right] = await Promise.all(unrestricted.map(({ client }) => client.listResources()));
    expect(right).not.toEqual(left);
  });
});
