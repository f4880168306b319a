import type { Parser } from "../metrics/template.js";
import type { Losses } from "./losses.js";

/** What every importer is given. */
export interface ImportContext {
  readonly parser: Parser;
  readonly losses: Losses;
  /** Where the tables live, in place of what the source says. */
  readonly namespace?: readonly string[];
}
