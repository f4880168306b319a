import { execFileSync } from "node:child_process";
import { coldPlan } from "./many-files.mjs";
import { geometricMean, interleaved, median, millis, ratio, requireSame } from "./measure.mjs";
import { deltaLake, here, pythonWithDelta, tpchLake } from "./setup.mjs";
import { ours } from "./sides.mjs";
import { QUERIES } from "./tpch.mjs";

const PLANS = [
  ["100,000 files, by partition", "logs.events", "day = 50"],
  ["100,000 files, by statistics", "logs.events", "id >= 5000000 AND id < 5100000"],
  ["10,000 commits", "logs.commits", "day = 50"],
];

export async function delta(options) {
  return [await besideIceberg(options), ...(await planning(options))];
}

async function besideIceberg({ runs, only }) {
  const sides = { delta: await ours(deltaLake()), iceberg: await ours(tpchLake(1)) };
  const results = [];
  try {
    for (const [index, sql] of QUERIES.entries()) {
      if (only && !only.includes(index + 1)) continue;
      const work = Object.entries(sides).map(([name, side]) => [name, () => side.query(sql)]);
      const { delta, iceberg } = await interleaved(Object.fromEntries(work), runs);
      requireSame(`Q${index + 1}`, delta.value, iceberg.value);
      results.push([delta.ms, iceberg.ms]);
    }
  } finally {
    for (const side of Object.values(sides)) await side.close();
  }
  const [own, other] = [0, 1].map((side) => geometricMean(results.map((times) => times[side])));
  return [
    "TPC-H on Delta",
    "the same files as Iceberg tables",
    `${ratio(own / other)} (${millis(own)} against ${millis(other)})`,
  ];
}

async function planning({ runs }) {
  const rows = [];
  for (const [label, table, condition] of PLANS) {
    const times = [];
    for (let run = 0; run < runs; run++) {
      const { value, ms } = await coldPlan(deltaLake(), `SELECT sum(amount) FROM ${table} WHERE ${condition}`);
      const peer = JSON.parse(
        execFileSync(pythonWithDelta(), [here("peers/delta_rs.py"), deltaLake(), table, condition]),
      );
      requireSame("files planned", [[value.scan.files_read]], [[peer.files]]);
      times.push([ms, peer.ms]);
    }
    const [own, other] = [0, 1].map((side) => median(times.map((pair) => pair[side])));
    rows.push([
      `planning a Delta table of ${label}, cold`,
      "delta-rs",
      `${ratio(own / other)} (${millis(own)} against ${millis(other)})`,
    ]);
  }
  return rows;
}
