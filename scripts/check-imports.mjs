// Checks the imports of src/, those of types included.   node scripts/check-imports.mjs [SOURCE_FOLDER]
// None may reach a layer above its own or form a circle, and only catalog/ may import table-formats/.
import { readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { fileURLToPath } from "node:url";
import { filesIn, importsIn } from "./imports.mjs";

/** From the top down. Names on one line may import each other. */
const LAYERS = [
  ["cli", "index"],
  ["server"],
  ["tools"],
  ["lakehouse"],
  ["exports"],
  ["contracts"],
  ["semantic"],
  ["query"],
  ["session"],
  ["engine"],
  ["access"],
  ["sql"],
  ["catalog"],
  ["table-formats"],
  ["storage"],
  ["file-formats"],
  ["arguments"],
  ["config"],
  ["text-files"],
  ["table"],
  ["network"],
  ["async", "caller", "errors", "log", "package-info", "process-owner", "suggest", "units"],
];

const source = process.argv[2] ?? fileURLToPath(new URL("../src", import.meta.url));
const partOf = (path) => path.split("/")[0].replace(/\.ts$/, "");
const depthOf = (path) => LAYERS.findIndex((layer) => layer.includes(partOf(path)));

const importsByFile = new Map(filesIn(source, ".ts").map((file) => [file, relativeImportsOf(file)]));

function relativeImportsOf(file) {
  return importsIn(readFileSync(join(source, file), "utf8"))
    .filter(({ specifier }) => specifier.startsWith("."))
    .map(({ specifier, line }) => ({
      target: posix.join(posix.dirname(file), specifier).replace(/\.js$/, ".ts"),
      line,
    }));
}

function layerFaults([file, imports]) {
  const part = partOf(file);
  if (depthOf(file) === -1) return [`src/${file}: "${part}" has no layer. Add it to scripts/check-imports.mjs.`];
  return imports.flatMap(({ target, line }) => {
    const refusal = `src/${file}:${line}: ${part} may not import ${target}`;
    if (depthOf(target) < depthOf(file)) return [`${refusal}, which is not in a layer below it.`];
    if (partOf(target) === "table-formats" && part !== "catalog" && part !== "table-formats") {
      return [`${refusal}. Only catalog/ knows the table formats: use table/ instead.`];
    }
    return [];
  });
}

/** A depth-first search, which reports each import that leads back to a file on the path to it. */
function circles() {
  const found = new Set();
  const visited = new Set();
  function visit(file, path) {
    if (path.includes(file)) {
      const circle = [...path.slice(path.indexOf(file)), file];
      found.add(`src/${file}: these imports form a circle: ${circle.join(" -> ")}`);
    }
    if (visited.has(file)) return;
    visited.add(file);
    for (const { target } of importsByFile.get(file) ?? []) visit(target, [...path, file]);
  }
  for (const file of importsByFile.keys()) visit(file, []);
  return found;
}

const faults = [...[...importsByFile].flatMap(layerFaults), ...circles()];
for (const fault of faults) console.error(fault);
process.exitCode = faults.length ? 1 : 0;
