import { millis, ratio, timed } from "./measure.mjs";
import { rowsLake } from "./setup.mjs";
import { ours, peaksOf } from "./sides.mjs";

const [FEW, MANY] = [1_000_000, 10_000_000];

/** On a server of its own, since a process's peak never comes down. */
async function exportAll(count, format) {
  const server = await ours(rowsLake(count));
  try {
    const { value, ms } = await timed(() => server.tool("export", { sql: "FROM bulk.rows", format }));
    if (value.rows !== count) throw new Error(`${format}: ${value.rows} rows were exported, of ${count}.`);
    return { ...peaksOf(server.pid), ms, bytes: value.bytes };
  } finally {
    await server.close();
  }
}

export async function exportMemory() {
  const lines = [];
  for (const format of ["arrow", "parquet", "csv"]) {
    const [few, many] = [await exportAll(FEW, format), await exportAll(MANY, format)];
    const growth = (many.main + many.worker) / (few.main + few.worker);
    const peaks = ({ main, worker }) => `${main.toFixed(0)} + ${worker.toFixed(0)} MB`;
    lines.push([
      `peak memory of server + worker, exporting 10 million rows as ${format}`,
      "1 million rows",
      `${ratio(growth)} (${peaks(many)} against ${peaks(few)}; ${(many.bytes / 1e6).toFixed(0)} MB written in ${millis(many.ms)})`,
    ]);
  }
  return lines;
}
