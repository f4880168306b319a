import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { queryMetrics } from "../../src/semantic/metrics/query-metrics.js";
import type { MetricRequest } from "../../src/semantic/metrics/request.js";
import { ModelFolder } from "../../src/semantic/model/model-folder.js";
import { ModelView } from "../../src/semantic/model-view.js";
import { errorOf, type openLake } from "../support/lake.js";
import { temporaryFolder } from "../support/warehouse.js";

type Caller = Pick<ReturnType<typeof openLake>, "session">;

/** A dataset whose rows are written out, such as `dataset("orders", "id, total", "(1, 100)")`. Its first column is its key. */
export function dataset(name: string, columns: string, rows: string, more: object = {}) {
  return {
    name,
    source: `SELECT * FROM (VALUES ${rows}) AS t(${columns})`,
    primary_key: [columns.split(",")[0]],
    ...more,
  };
}

export function relationship(name: string, from: string, to: string, more: object = {}) {
  const [[many, foreign], [one, key]] = [from.split("."), to.split(".")] as [string[], string[]];
  return { name, from: many, to: one, from_columns: [foreign], to_columns: [key], ...more };
}

/** The weeks of each period of a 4-5-4 calendar, from 30 January 2022. Its 2023 has a 53rd week. */
export const RETAIL_WEEKS = Array.from({ length: 36 }, (_, index) => (index % 3 === 1 || index === 23 ? 5 : 4));
export const RETAIL_DATES = {
  name: "dates",
  source: `SELECT DATE '2022-01-30' + CAST(row_number() OVER (ORDER BY p, d) - 1 AS INTEGER) AS day,
    p % 12 + 1 AS period, p // 3 AS quarter, 2022 + p // 12 AS fy
    FROM range(36) AS periods(p), range(35) AS days(d) WHERE d < 7 * [${RETAIL_WEEKS}][p + 1]`,
};
export const RETAIL_CALENDAR = {
  week_starts: "sunday",
  dataset: "dates",
  date: "day",
  grains: { fiscal_period: "period", fiscal_quarter: "quarter", fiscal_year: "fy" },
};

export function writeModels(files: Record<string, string | Buffer | object>, folder = temporaryFolder()): string {
  for (const [name, content] of Object.entries(files)) {
    const isText = typeof content === "string" || Buffer.isBuffer(content);
    writeFileSync(join(folder, name), isText ? content : JSON.stringify(content, null, 1));
  }
  return folder;
}

/** Asks a model for metrics. `model` is a folder, or the content of one file. */
export function metricsOf(caller: Caller, model: string | object) {
  const folder = new ModelFolder(typeof model === "string" ? model : writeModels({ "model.yaml": model }));
  const view = () => new ModelView(folder.current(), caller.session());
  const query = async (metrics: string[], request: Partial<MetricRequest> = {}) => {
    const session = caller.session();
    return queryMetrics(session, new ModelView(folder.current(), session), {
      metrics,
      by: [],
      orderBy: [],
      maxRows: 1000,
      ...request,
    });
  };
  return {
    view,
    verbatim: query,
    /** Without the notice of the time zone, which every result by time has. */
    async query(metrics: string[], request?: Partial<MetricRequest>) {
      const result = await query(metrics, request);
      return { ...result, notices: result.notices.filter((notice) => !notice.startsWith("Times are grouped")) };
    },
    rows: async (metrics: string[], request?: Partial<MetricRequest>) => (await query(metrics, request)).rows,
    error: (metrics: string[], request?: Partial<MetricRequest>) => errorOf(query(metrics, request)),
  };
}
