import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { configFrom } from "../src/config/load.js";
import { readContract } from "../src/contracts/odcs/read-contract.js";
import { imported, lake, listed } from "./semantic/exchange/converting.js";
import { metricsOf, writeModels } from "./semantic/metric-lake.js";
import { temporaryFolder } from "./support/warehouse.js";

const root = fileURLToPath(new URL("..", import.meta.url));
const pages = [
  "README.md",
  "CONTRIBUTING.md",
  "SECURITY.md",
  "demo/README.md",
  "interop/README.md",
  ...readdirSync(join(root, "docs")).map((name) => `docs/${name}`),
]
  .filter((path) => path.endsWith(".md"))
  .map((path) => ({ path, text: readFileSync(join(root, path), "utf8") }));
const examples = pages.flatMap(({ path, text }) =>
  [...text.matchAll(/```yaml\n(.*?)```/gs)].map(([, yaml = ""], index) => ({
    name: `${path}, example ${index + 1}`,
    yaml,
  })),
);
const models = examples.filter(({ yaml }) => /^datasets:/m.test(yaml));
const contracts = examples.filter(({ yaml }) => /^schema:/m.test(yaml));
const foreign = examples.filter(({ yaml }) => /^ {2}measures:/m.test(yaml));
const configs = examples.filter((example) => ![...models, ...contracts, ...foreign].includes(example));

describe("an example in the docs", () => {
  test.each(configs)("is a valid config: $name", ({ yaml }) => {
    const folder = temporaryFolder();
    for (const name of ["semantic-models", "contracts", "tls"]) mkdirSync(join(folder, name));
    for (const name of ["chain.pem", "key.pem"]) writeFileSync(join(folder, "tls", name), "");
    const settings = parse(
      yaml.replace(/\$\{\w+_URL\}/g, "https://example.com").replace(/\$\{\w+\}/g, "a-value-from-the-environment"),
    );
    const catalogs = { lake: { type: "folder", warehouse: "." }, prod: { type: "rest", uri: "https://example.com" } };
    expect(configFrom({ catalogs, ...settings }, folder).catalogs.length).toBeGreaterThan(0);
  });

  test.each(models)("is a model that fits the sample lake: $name", async ({ yaml }) => {
    expect(
      await metricsOf(lake, writeModels({ "model.yaml": yaml }))
        .view()
        .problems(),
    ).toEqual([]);
  });

  test.each(foreign)("is another tool's model that is imported whole: $name", async ({ yaml }) => {
    expect(listed(await imported({ "model.yml": yaml }))).toBe("");
  });

  test.each(contracts)("is a contract with rules: $name", ({ yaml }) => {
    expect(readContract(yaml, "contract.yaml").flatMap(({ rules }) => rules).length).toBeGreaterThan(0);
  });
});

test.each(pages)("every link in $path leads to a file, and to a heading in it", ({ path, text }) => {
  const links = [...text.matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)];
  const broken = links.filter(([, file, anchor]) => {
    const target = file ? join(root, dirname(path), file) : join(root, path);
    if (!existsSync(target) || !anchor) return !existsSync(target);
    const headings = [...readFileSync(target, "utf8").matchAll(/^#+ (.*)$/gm)];
    return !headings.some(
      ([, heading = ""]) =>
        heading
          .toLowerCase()
          .replace(/[^\w\- ]/g, "")
          .replaceAll(" ", "-") === anchor,
    );
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});
