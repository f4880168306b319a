import { describe } from "vitest";
import { testCorpus } from "./support/cases.js";
import { fixtureFolder } from "./support/warehouse.js";

describe("tables written by Trino and PyIceberg read as their writers read them", () => {
  testCorpus(fixtureFolder("iceberg-written"));
});

describe("Delta tables written by Spark read as Spark reads them", () => {
  testCorpus(fixtureFolder("delta-written"));
});

describe("tables written by Spark read as Spark reads them", () => {
  testCorpus(fixtureFolder("spark-written"));
});
