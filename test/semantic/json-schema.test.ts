import { readFileSync } from "node:fs";
import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { testSchema } from "../../src/semantic/model/model-tests.js";
import { readModel } from "../../src/semantic/model/read-model.js";
import * as loader from "../../src/semantic/model/schema.js";

const read = (path: string) => readFileSync(new URL(`../../${path}`, import.meta.url), "utf8");
const schema = JSON.parse(read("schemas/semantic-model.json"));
const accepts = new Ajv({ allowUnionTypes: true }).compile(schema);

test("the sample model passes, and the schema is published", () => {
  expect(accepts(parse(read("semantic-models/shop.yaml"))), JSON.stringify(accepts.errors)).toBe(true);
  expect(JSON.parse(read("package.json")).files).toContain("schemas");
});

test.each([
  ["model", loader.modelSchema],
  ["calendar", loader.calendarSchema],
  ["dataset", loader.datasetSchema],
  ["field", loader.fieldSchema],
  ["relationship", loader.relationshipSchema],
  ["metric", loader.metricSchema],
  ["verifiedQuery", loader.verifiedQuerySchema],
  ["test", testSchema],
])("a %s has the loader's keys, each with a description", (name, { shape }) => {
  const { properties } = name === "model" ? schema : schema.definitions[name];
  expect(Object.keys(properties).sort()).toEqual(Object.keys(shape).sort());
  for (const key of Object.keys(shape).filter((each) => each !== "ai_context")) {
    expect(properties[key].description, key).toBeTruthy();
  }
});

const metric = (keys: object) => ({ metrics: [{ name: "m", expression: "sum(a.x)", ...keys }] });
const dataset = (keys: object) => ({ datasets: [{ name: "a", source: "s.a", ...keys }] });

test.each([
  [true, metric({ window: "3 Months", offset: "1 year", fill: 0 })],
  [true, metric({ window: "all", synonyms: "one" })],
  [true, metric({ window: { to_date: "year" } })],
  [true, metric({ over_time: "last", per: ["a.id"], ai_context: { instructions: "Mind.", examples: [] } })],
  [
    true,
    {
      version: "0.1.1",
      semantic_model: [metric({ expression: { dialects: [{ dialect: "ANSI_SQL", expression: "1" }] } })],
    },
  ],
  [
    true,
    dataset({
      primary_key: "id",
      unique_keys: [["a", "b"]],
      fields: ["x", { name: "t", dimension: { is_time: true } }],
    }),
  ],
  [true, { "x-shared": { fill: 0 }, ...metric({}) }],
  [false, metric({ "x-filter": "x" })],
  [false, metric({ filtre: "x" })],
  [false, metric({ window: "three months" })],
  [true, { calendar: { fiscal_year_starts: 2, week_starts: "Sunday" }, ...metric({ to_date: "fiscal_year" }) }],
  [false, { calendar: { fiscal_year_starts: 13 } }],
  [false, { calendar: { dataset: "dates", date: "day" } }],
  [false, metric({ offset: "0 days" })],
  [false, metric({ window: "all", to_date: "year" })],
  [false, metric({ per: ["a.id"] })],
  [false, metric({ expression: undefined })],
  [false, dataset({ source: undefined })],
  [false, dataset({ fields: [{ name: "x", formula: "1" }] })],
  [false, { relationships: [{ name: "r", from: "a", to: "b" }] }],
  [false, { verified_queries: [{ question: "Why?" }] }],
])("the schema and the loader both say %s to %j", (valid, model) => {
  const text = JSON.stringify(model);
  expect([accepts(JSON.parse(text)), readModel(text, "model.yaml").problems.length === 0]).toEqual([valid, valid]);
});
