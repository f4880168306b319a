import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import type { DuckDBConnection } from "@duckdb/node-api";
import { beforeAll, expect, test } from "vitest";
import { draftedJoins, runCli } from "../../test/cli/run-cli.js";
import type { Connection } from "../../test/support/client.js";
import { temporaryFolder } from "../../test/support/warehouse.js";
import { cli, describeCorpus } from "./corpus.js";
import { comparable, serve, twinLake } from "./twin-lake.js";

interface Question {
  id: string;
  question: string;
  answer: { rows: unknown[][] };
}

const [POLICY, CLAIM, CATASTROPHE] = [
  "policy.policy_number",
  "claim.company_claim_number",
  "catastrophe.catastrophe_name",
];
const [PARTY, AGENT, HOLDER] = ["party_role", "agent", "holder"].map((dataset) => `${dataset}.party_identifier`);
const role = (code: string) => `party_role.party_role_code = '${code}'`;
const AMOUNTS = ["loss_payments", "loss_reserves", "expense_payments", "expense_reserves"];
const [PREMIUM, IS_PREMIUM] = ["policy_amount.policy_amount", "premium.policy_amount_identifier IS NOT NULL"];
const HAS_CLAIM = "claim.claim_identifier IS NOT NULL";

/** By the start of each question's id. */
const REQUESTS: Record<string, Record<string, unknown>> = {
  IQ_419b: { metrics: ["claims"], by: [POLICY] },
  IQ_6da3: { metrics: ["days_to_settle"], by: [POLICY] },
  IQ_a8f3: { metrics: ["policies"], by: [PARTY], where: role("AG") },
  IQ_2b95: { metrics: ["average_policy_size"] },
  IQ_4346: { metrics: ["premiums"], by: [POLICY] },
  IQ_f1b8: { metrics: ["claims"] },
  IQ_985f: { metrics: ["premiums"], by: [PARTY], where: role("PH") },
  IQ_5b81: { metrics: ["losses"], by: [CLAIM] },
  IQ_317e: { metrics: ["premiums"], by: [PARTY, POLICY], where: role("PH") },
  IQ_8f23: { metrics: ["policies"] },
  IQ_b2c5: { metrics: ["policies"], by: [PARTY], where: role("PH") },
  IQ_cea5: { metrics: ["claims", "average_loss"], by: [POLICY] },
  IQ_7321: { metrics: ["average_loss"], by: [POLICY] },
  IQ_1e57: { metrics: ["total_loss"], by: [POLICY, CATASTROPHE] },
  IQ_ecee: { metrics: ["total_loss"], by: [POLICY, CLAIM, CATASTROPHE] },
  IQ_d992: { metrics: ["total_loss"], by: [AGENT] },
  IQ_adff: { metrics: ["total_loss"], by: [CLAIM] },
  IQ_6f7e: { metrics: ["total_loss"], by: [POLICY] },
  IQ_3171: { metrics: ["total_loss"], by: [HOLDER, POLICY, PREMIUM, CLAIM], where: IS_PREMIUM },
  IQ_03fc: { metrics: ["loss_ratio"], by: [POLICY, AGENT] },
  IQ_923f: { metrics: ["claimed_premiums", "claims", "total_loss", "loss_ratio"], by: [POLICY] },
  IQ_fd57: { metrics: ["loss_payments"], by: [CLAIM] },
  IQ_d4c4: { metrics: ["loss_reserves"], by: [CLAIM] },
  IQ_c5c8: { metrics: ["expense_payments"], by: [CLAIM] },
  IQ_72d8: { metrics: ["expense_reserves"], by: [CLAIM] },
  IQ_b423: { metrics: ["loss_payments"], by: [AGENT, POLICY, CLAIM] },
  IQ_66ee: { metrics: ["loss_reserves"], by: [AGENT, POLICY, CLAIM] },
  IQ_205a: { metrics: ["expense_payments"], by: [AGENT, POLICY, CLAIM] },
  IQ_3930: { metrics: ["expense_reserves"], by: [AGENT, POLICY, CLAIM] },
  IQ_61de: { metrics: AMOUNTS, by: [CLAIM] },
  IQ_c92f: { metrics: AMOUNTS, by: [HOLDER, POLICY, PREMIUM, CLAIM], where: IS_PREMIUM },
  IQ_1e19: { metrics: AMOUNTS, by: [AGENT, HOLDER, POLICY, PREMIUM, CLAIM], where: IS_PREMIUM },
  IQ_3839: { metrics: AMOUNTS, by: [AGENT, HOLDER, POLICY, PREMIUM, CATASTROPHE, CLAIM], where: IS_PREMIUM },
  IQ_7bba: { metrics: ["premiums"], by: [POLICY, "coverage.effective_date", "coverage.expiration_date"] },
  IQ_612b: { by: [POLICY, HOLDER, PREMIUM], where: IS_PREMIUM },
  IQ_73a8: { by: [POLICY, PREMIUM], where: IS_PREMIUM },
  IQ_c340: { by: [POLICY, HOLDER] },
  IQ_6b6e: { by: [POLICY, AGENT] },
  IQ_0d87: { by: [POLICY, "policy.effective_date", "policy.expiration_date"] },
  IQ_aa04: { by: [CLAIM, "claim.claim_open_date", "claim.claim_close_date"] },
  IQ_d51d: { by: [CLAIM], where: "year(claim.claim_close_date) = 2019" },
  IQ_c484: { by: [POLICY, CLAIM], where: HAS_CLAIM },
  IQ_8b9d: { by: [HOLDER, POLICY, CLAIM, CATASTROPHE], where: HAS_CLAIM },
  IQ_b445: { by: [AGENT, POLICY, CLAIM, CATASTROPHE], where: HAS_CLAIM },
};

describeCorpus("the ACME insurance benchmark", (corpus) => {
  const suite = join(corpus, "bench/acme");
  const file: Question[] | { questions: Question[] } = JSON.parse(readFileSync(join(suite, "questions.json"), "utf8"));
  const questions = Array.isArray(file) ? file : file.questions;
  const answerTo = (id: string) =>
    comparable(questions.find((each) => each.id.startsWith(id))?.answer.rows ?? []).sort();
  let warehouse: string;
  let reference: DuckDBConnection;
  let server: Connection;

  beforeAll(async () => {
    const tables = readdirSync(join(suite, "data")).map(
      (name) =>
        `CREATE TABLE acme.${basename(name, ".csv").toLowerCase()} AS FROM read_csv('${join(suite, "data", name)}', header = true)`,
    );
    ({ warehouse, reference } = await twinLake(["CREATE SCHEMA acme", ...tables].join(";")));
    server = await serve(warehouse, readFileSync(new URL("acme.yaml", import.meta.url), "utf8"));
  });

  async function ask(connection: Connection, request?: Record<string, unknown>) {
    const { data, error } = await connection.call("query-metrics", request);
    return error ?? comparable(data.rows).sort();
  }

  test("it has 44 questions", () => expect(questions).toHaveLength(44));

  test.each(questions)("$question", async ({ id }) => {
    expect(await ask(server, REQUESTS[id.slice(0, 7)])).toEqual(answerTo(id));
  });

  test("init finds at least 13 of the 14 declared foreign keys that have values", async () => {
    const declared: string[] = [];
    const ddl = readFileSync(join(suite, "ACME_small.ddl"), "utf8").toLowerCase();
    const tables = (await reference.runAndReadAll("SHOW TABLES FROM acme")).getRows().flat();
    for (const definition of ddl.split("create table ").slice(1)) {
      const [from] = definition.split(/\s/);
      // Of a key with a date and an identifier, the identifier is unique alone.
      for (const [, column, to] of definition.matchAll(/foreign key \((?:\w+,)?(\w+)\) references (\w+)/g)) {
        if (to === from || !tables.includes(to ?? "")) continue;
        const values = await reference.runAndReadAll(`FROM acme.${from} WHERE ${column} IS NOT NULL`);
        if (values.currentRowCount) declared.push(`${from}.${column} > ${to}`);
      }
    }
    const folder = temporaryFolder();
    const { code, stderr } = await runCli(folder, ["init", "--warehouse", warehouse]);
    expect(code, stderr).toBe(0);
    const bare = (table: string) => table.replace("lake.acme.", "");
    const found = draftedJoins(folder).flatMap(({ from, to, from_columns }) =>
      from_columns.map((column) => `${bare(from)}.${column.toLowerCase()} > ${bare(to)}`),
    );
    const missed = declared.filter((key) => !found.includes(key));
    console.log({ declared: declared.length, missed, others: found.filter((key) => !declared.includes(key)) });
    expect(declared).toHaveLength(14);
    expect(missed.length, missed.join("\n")).toBeLessThanOrEqual(1);
  });

  test("dbt's own model of it imports, and gives the same answers", async () => {
    const { stdout } = await cli("model", "import", join(suite, "dbt_semantics"), "--namespace", "acme");
    const imported = await serve(warehouse, stdout);
    const premiums = { metrics: ["total_policy_amount"], by: [POLICY], where: "premium.has_premium = 1" };
    const losses = { metrics: ["total_loss_amount"], by: ["claim.company_claim_number"] };
    expect(await ask(imported, { metrics: ["claims"] })).toEqual(answerTo("IQ_f1b8"));
    expect(await ask(imported, { metrics: ["number_of_policies"] })).toEqual(answerTo("IQ_8f23"));
    expect(await ask(imported, premiums)).toEqual(answerTo("IQ_4346"));
    expect(await ask(imported, losses)).toEqual(answerTo("IQ_5b81"));
  });
});
