// Copies into the build every dev dependency that src/ imports, so that users install none of them.
//
// This is how the cloud SDKs ship. Their own version ranges reach releases that drop Node 20, and a lock file does not
// travel with a package, so only a copy keeps users on the versions that were tested. To ship another SDK this way,
// list it in devDependencies. Import it from a file that is itself loaded by `import()`, so that it loads only when used.
//
// DuckDB's API ships this way for speed: loading its 187 files one by one doubles the time that a worker takes to start.
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { filesIn, importsIn, packageOf } from "./imports.mjs";

const root = fileURLToPath(new URL("..", import.meta.url));
const read = (...path) => fs.readFileSync(join(...path), "utf8");
const { devDependencies } = JSON.parse(read(root, "package.json"));
const isBundled = (specifier) => Object.hasOwn(devDependencies, packageOf(specifier));
/** Native code cannot be copied, so users install it. */
const NATIVE = "@duckdb/node-bindings";

/** Rewrites the compiled files in `outDir` that import a dev dependency, and adds vendor/ for what they share. */
export async function bundle(outDir) {
  const entries = filesIn(outDir, ".js")
    .map((file) => ({ file, text: read(outDir, file) }))
    .filter(({ text }) => importsIn(text).some(({ specifier }) => isBundled(specifier)));
  if (entries.length === 0) return;

  const inputs = [entries, read(root, "package-lock.json"), read(fileURLToPath(import.meta.url))];
  const key = createHash("sha256").update(JSON.stringify(inputs)).digest("hex");
  const cache = join(root, ".cache", "bundle.json");
  let cached = fs.existsSync(cache) ? JSON.parse(read(cache)) : undefined;
  if (cached?.key !== key) {
    cached = { key, files: await generate(outDir, entries) };
    // Renamed into place, since another build may be reading it.
    fs.writeFileSync(join(outDir, "bundle.json"), JSON.stringify(cached));
    fs.renameSync(join(outDir, "bundle.json"), cache);
  }
  fs.mkdirSync(join(outDir, "vendor"));
  for (const [file, text] of cached.files) fs.writeFileSync(join(outDir, file), text);
}

async function generate(outDir, entries) {
  const { build } = await import("rolldown");
  const input = Object.fromEntries(entries.map(({ file }) => [file.replace(/\.js$/, ""), join(outDir, file)]));
  const isOurs = (id) => !/[\\/]node_modules[\\/]/.test(id.replace(outDir, ""));
  const { output } = await build({
    input,
    cwd: outDir,
    platform: "node",
    write: false,
    // Our files keep their other imports as written, so that no module of ours exists twice.
    external: (specifier, importer, isResolved) =>
      !isResolved && !!importer && (isOurs(importer) ? !isBundled(specifier) : specifier === NATIVE),
    makeAbsoluteExternalsRelative: false,
    // An SDK's ES modules let the bundler leave out the operations that we never call.
    resolve: { mainFields: ["module", "main"], conditionNames: ["module", "node", "default"] },
    // The debug comments would name folders of the machine that built it.
    experimental: { attachDebugInfo: "none" },
    onLog: (level, log, report) => log.code === "INEFFECTIVE_CHUNK_OPTIMIZATION" || report(level, log),
    output: { chunkFileNames: "vendor/[hash].js", comments: { legal: true, annotation: false, jsdoc: false } },
  });
  const modules = output.flatMap(({ moduleIds }) => moduleIds ?? []).filter((id) => !isOurs(id));
  return [...output.map(({ fileName, code }) => [fileName, code]), ["vendor/LICENSES.txt", licensesOf(modules)]];
}

export function licensesOf(modules) {
  const folders = new Set(modules.map((id) => /^.*[\\/]node_modules[\\/](@[^\\/]+[\\/])?[^\\/]+/.exec(id)[0]));
  const sections = [...folders].sort().map((folder) => {
    const { name, version, license } = JSON.parse(read(folder, "package.json"));
    const files = fs.readdirSync(folder).filter((file) => /^(licen[cs]e|notice|copying|copyright)/i.test(file));
    if (files.length === 0 && license === "MIT" && read(folder, "README.md").includes("Permission is hereby granted"))
      files.push("README.md");
    // The text of Apache-2.0 is the same for all, and is in our own LICENSE.
    if (files.length === 0 && license !== "Apache-2.0") throw new Error(`${name} has no licence file to ship with it.`);
    return [`${name} ${version} (${license})`, ...files.map((file) => read(folder, file))].join("\n\n");
  });
  return sections.join(`\n\n${"=".repeat(80)}\n\n`);
}
