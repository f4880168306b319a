import type { QueryResult } from "../../query/result.js";

/** Its key in a result's `_meta`, which hosts pass to the app and keep from the model. */
export const VIEW_KEY = "lakehouse-mcp/view";

export interface Definition {
  readonly name: string;
  readonly description?: string;
  readonly facts: readonly (readonly [label: string, value: string])[];
}

/** What the app shows beyond the structured result. It must also work without. */
export interface AppView {
  readonly timeZone: string;
  readonly definitions: readonly Definition[];
  /** Every row of a chart, where the structured result lists only the first. */
  readonly whole?: QueryResult;
}
