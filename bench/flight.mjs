// All of a table's rows through Flight SQL, beside the same rows as a tool's JSON.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { median, ratio, timed } from "./measure.mjs";
import { here, pythonWithAdbc, rowsLake } from "./setup.mjs";
import { configure, MAX_ROWS, ours, peaksOf } from "./sides.mjs";

const [FEW, MANY] = [1_000_000, 10_000_000];

/** On a server of its own, since a process's peak never comes down. */
async function readAll(count) {
  const { folder, serve } = configure(rowsLake(count), { http: { auth: "none" } });
  const server = spawn(process.execPath, [...serve, "--flight", "0"], { stdio: ["ignore", "ignore", "pipe"] });
  try {
    const [line] = await once(createInterface({ input: server.stderr }), "line");
    const peer = [here("peers/adbc_peer.py"), JSON.parse(line).url, "FROM bulk.rows"];
    const { rows, ms } = JSON.parse((await promisify(execFile)(pythonWithAdbc(), peer)).stdout);
    if (rows !== count) throw new Error(`${rows} rows reached ADBC, of ${count}.`);
    const { main, worker } = peaksOf(server.pid);
    return { rate: (rows / ms) * 1000, megabytes: main + worker };
  } finally {
    server.kill();
    await once(server, "close");
    rmSync(folder, { recursive: true, force: true });
  }
}

async function jsonRate(runs) {
  const server = await ours(rowsLake(FEW));
  const times = [];
  for (let run = 0; run <= runs; run++) times.push((await timed(() => server.query("FROM bulk.rows"))).ms);
  await server.close();
  return (MAX_ROWS / median(times.slice(1))) * 1000;
}

export async function flight({ runs }) {
  const [few, many, json] = [await readAll(FEW), await readAll(MANY), await jsonRate(runs)];
  const perSecond = (rate) => `${Math.round(rate / 1000).toLocaleString("en")},000 rows a second`;
  return [
    [
      "10 million rows to ADBC, over Flight SQL",
      `\`run-sql\`: ${perSecond(json)}`,
      `${ratio(many.rate / json)} (${perSecond(many.rate)})`,
    ],
    [
      "peak memory of server + worker for them",
      "1 million rows",
      `${ratio(many.megabytes / few.megabytes)} (${many.megabytes.toFixed(0)} against ${few.megabytes.toFixed(0)} MB)`,
    ],
  ];
}
