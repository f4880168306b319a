import { chart } from "./chart/tool.js";
import { checkHealth } from "./check-health/tool.js";
import { describe } from "./describe/tool.js";
import { explainChange } from "./explain-change/tool.js";
import { exportResult } from "./export/tool.js";
import { feedback } from "./feedback.js";
import { fetchDocument } from "./fetch/tool.js";
import { getWiki } from "./get-wiki/tool.js";
import { listMetrics } from "./list-metrics/tool.js";
import { listTables } from "./list-tables/tool.js";
import { profile } from "./profile/tool.js";
import { queryMetrics } from "./query-metrics.js";
import { runSql } from "./run-sql/tool.js";
import { search } from "./search/tool.js";
import { timeTravel } from "./time-travel/tool.js";
import type { Tool } from "./tool.js";

/** In the order that an agent needs them. */
export const TOOLS: readonly Tool[] = [
  getWiki,
  listTables,
  describe,
  listMetrics,
  queryMetrics,
  explainChange,
  runSql,
  profile,
  timeTravel,
  checkHealth,
  chart,
  exportResult,
  search,
  fetchDocument,
  feedback,
];
