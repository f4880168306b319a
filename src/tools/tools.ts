import { chart } from "./chart.js";
import { checkHealth } from "./check-health.js";
import { describe } from "./describe.js";
import { exportResult } from "./export.js";
import { fetchDocument } from "./fetch.js";
import { getWiki } from "./get-wiki.js";
import { listMetrics } from "./list-metrics.js";
import { listTables } from "./list-tables.js";
import { profile } from "./profile.js";
import { queryMetrics } from "./query-metrics.js";
import { runSql } from "./run-sql.js";
import { search } from "./search.js";
import { timeTravel } from "./time-travel.js";
import type { Tool } from "./tool.js";

/** In the order that an agent needs them. */
export const TOOLS: readonly Tool[] = [
  getWiki,
  listTables,
  describe,
  listMetrics,
  queryMetrics,
  runSql,
  profile,
  timeTravel,
  checkHealth,
  chart,
  exportResult,
  search,
  fetchDocument,
];
