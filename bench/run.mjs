// Usage: npm run bench [-- SUITE… --runs 3 --queries 1,6 --no-peers]. Prints a Markdown table, and exits with 1 if
// any two sides' answers differ.
import { cpus, totalmem } from "node:os";
import { parseArgs } from "node:util";
import { delta } from "./delta.mjs";
import { explain } from "./explain.mjs";
import { exportMemory } from "./export.mjs";
import { flight } from "./flight.mjs";
import { manyFiles } from "./many-files.mjs";
import { orientation } from "./orientation.mjs";
import { overhead } from "./overhead.mjs";
import { remote } from "./remote.mjs";
import { rollups } from "./rollups.mjs";
import { scale } from "./scale.mjs";
import { tpch } from "./tpch.mjs";
import { usage } from "./usage.mjs";

const SUITES = {
  tpch,
  delta,
  files: manyFiles,
  orientation,
  overhead,
  remote,
  rollups,
  export: exportMemory,
  explain,
  flight,
  scale,
  usage,
};
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { runs: { type: "string", default: "3" }, queries: { type: "string" }, "no-peers": { type: "boolean" } },
});
const names = positionals.length ? positionals : ["tpch", "files", "overhead", "remote", "rollups"];
const unknown = names.find((name) => !SUITES[name]);
if (unknown) throw new Error(`There is no suite "${unknown}". They are ${Object.keys(SUITES).join(", ")}.`);
const options = { runs: Number(values.runs), only: values.queries?.split(",").map(Number), peers: !values["no-peers"] };

console.log(
  `${cpus().length} cores of ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.versions.node}\n`,
);
console.log("| Work | Against | Measured |\n|---|---|---|");
for (const name of names) {
  for (const row of await SUITES[name](options)) console.log(`| ${row.join(" | ")} |`);
}
