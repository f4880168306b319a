import { readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { filesIn, importsIn, packageOf } from "../../scripts/imports.mjs";

const root = fileURLToPath(new URL("../..", import.meta.url));
const read = (...path: string[]) => readFileSync(join(root, ...path), "utf8");

const { dependencies, devDependencies } = JSON.parse(read("package.json"));
const locked: [string, { version: string; dev?: boolean; hasInstallScript?: boolean; resolved?: string }][] =
  Object.entries(JSON.parse(read("package-lock.json")).packages);
const shipped = locked.filter(([folder, { dev }]) => folder !== "" && !dev);

test("nothing that users install runs a script", () => {
  expect(shipped.filter(([, { hasInstallScript }]) => hasInstallScript)).toEqual([]);
});

test("users install the DuckDB binding that the bundled API was made for", () => {
  const api = JSON.parse(read("node_modules/@duckdb/node-api/package.json"));
  expect(dependencies).toMatchObject(api.dependencies);
});

test("the lock file names no registry", () => {
  expect(locked.filter(([, { resolved }]) => resolved)).toEqual([]);
});

const REQUIRE = /(?<!\.)\b(?:require|createRequire\(import\.meta\.url\))(?:\.resolve)?\("([^"]+)"\)/g;

function packagesUsedIn(folder: string, extension: string): string[] {
  const specifiers = filesIn(join(root, folder), extension).flatMap((file) => {
    const text = read(folder, file);
    return [...importsIn(text).map(({ specifier }) => specifier), ...[...text.matchAll(REQUIRE)].map(([, id]) => id)];
  });
  return [...new Set(specifiers.filter((id) => !/^[.#]/.test(id) && !isBuiltin(id)).map(packageOf))].sort();
}

test("the dependencies are exactly what the build imports, so no bundled SDK is among them", () => {
  expect(packagesUsedIn("dist", ".js")).toEqual(Object.keys(dependencies).sort());
});

test("every dev dependency is imported, or is the linter or the types of something imported", () => {
  const used = ["src", "test", "interop", "scripts"].flatMap((folder) =>
    [".ts", ".mjs"].flatMap((extension) => packagesUsedIn(folder, extension)),
  );
  const needed = ["@biomejs/biome", "@types/node", ...used, ...used.map((name) => `@types/${name}`)];
  expect(Object.keys(devDependencies).filter((name) => !needed.includes(name))).toEqual([]);
});

// The SDK's own ranges float to releases that drop Node 20, and the lock file does not travel with the package.
test("the AWS SDK ships as a bundle with its licences, and users install no part of it", () => {
  expect(shipped.filter(([folder]) => /@(aws|smithy)/.test(folder))).toEqual([]);
  const licenses = read("dist/vendor/LICENSES.txt");
  expect(licenses).toContain(`@aws-sdk/client-s3 ${devDependencies["@aws-sdk/client-s3"]} (Apache-2.0)`);
  expect(licenses).toContain("TERMS AND CONDITIONS FOR USE, REPRODUCTION, AND DISTRIBUTION");
});
