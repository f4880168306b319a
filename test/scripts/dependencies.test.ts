import { readFileSync } from "node:fs";
import { expect, test } from "vitest";

const read = (name: string) => JSON.parse(readFileSync(new URL(`../../${name}`, import.meta.url), "utf8"));

const declared: Record<string, string> = read("package.json").dependencies;
const locked: [string, { version: string; dev?: boolean; hasInstallScript?: boolean; resolved?: string }][] =
  Object.entries(read("package-lock.json").packages);
const shipped = locked.filter(([folder, { dev }]) => folder !== "" && !dev);

test("nothing that users install runs a script", () => {
  expect(shipped.filter(([, { hasInstallScript }]) => hasInstallScript)).toEqual([]);
});

test("the lock file names no registry", () => {
  expect(locked.filter(([, { resolved }]) => resolved)).toEqual([]);
});

// The SDK's own ranges float to releases that drop Node 20, and the lock file does not travel with the package.
test("every package of the AWS SDK is pinned", () => {
  const sdk = shipped.filter(([folder]) => /@(aws|smithy)/.test(folder));
  const versions = Object.fromEntries(
    sdk.map(([folder, { version }]) => [folder.replace("node_modules/", ""), version]),
  );
  expect(declared).toMatchObject(versions);
});
