import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { combineModels, readModel } from "../../src/semantic/model/read-model.js";
import { cli, describeCorpus } from "./corpus.js";
import { comparable, serve, twinLake } from "./twin-lake.js";

describeCorpus("public dbt and Cube models", (corpus) => {
  const features = readdirSync(join(corpus, "cube/features")).map((name) => `cube/features/${name}`);

  test.each(["cube/sales", ...features])("%s imports as a model with no mistake", async (path) => {
    const model = combineModels([readModel((await cli("model", "import", join(corpus, path))).stdout, path)]);
    expect(model.problems).toEqual([]);
    expect(model.metrics.length).toBeGreaterThan(0);
  });

  test("the dbt tutorial imports whole, and a filter two joins away gives what SQL gives", async () => {
    const tutorial = join(corpus, "dbt/tutorial");
    const tables = ["transactions", "customers", "countries"].map(
      (name) => `CREATE TABLE tutorial.${name} AS FROM read_csv('${tutorial}/seeds/${name}_seed.csv', header = true)`,
    );
    const { reference, warehouse } = await twinLake(["CREATE SCHEMA tutorial", ...tables].join(";"));
    const { stdout, stderr } = await cli("model", "import", tutorial, "--namespace", "lake.tutorial");
    const server = await serve(warehouse, stdout);
    const expected = await reference.runAndReadAll(
      `SELECT sum(transaction_amount_usd) FROM tutorial.transactions
       JOIN tutorial.customers USING (id_customer) JOIN tutorial.countries USING (country) WHERE region = 'NA'`,
    );

    expect(stderr).toContain("Imported 3 datasets, 2 relationships, 13 metrics.");
    expect((await server.call<{ metrics: unknown[] }>("list-metrics")).data.metrics).toHaveLength(13);
    const { data } = await server.call("query-metrics", { metrics: ["transaction_usd_na"] });
    expect(comparable(data.rows)).toEqual(comparable(expected.getRowsJson()));
  });
});
