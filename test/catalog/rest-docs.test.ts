import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { configFrom } from "../../src/config/load.js";

const page = readFileSync(new URL("../../docs/catalogs.md", import.meta.url), "utf8");
const examples = [...page.matchAll(/```yaml\n(.*?)```/gs)].map(([, yaml = ""]) => yaml.replace(/\$\{\w+\}/g, "value"));

test.each(examples)("example %# on the catalogs page is a valid config", (yaml) => {
  expect(() => configFrom(parse(yaml), "/")).not.toThrow();
});
