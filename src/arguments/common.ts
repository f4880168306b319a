import { z } from "zod";

/** Arguments that mean the same in every tool that takes them. Descriptions are short: every conversation pays tokens for them. */

const shortText = z.string().max(2000);

export const table = shortText.min(1).describe("[catalog.]namespace.table, or a bare name if unique");

export const sql = z.string().min(1);

export const point = shortText.min(1).optional();

export const asOf = point.describe("Branch, tag, snapshot id, ISO date or time, 'yesterday' or '3 hours ago'");

export const snapshots = z
  .array(shortText.min(1))
  .max(1000)
  .optional()
  .describe("An earlier result's snapshots, to read the same data again");

export const maxRows = z.int().min(1).optional();

export const pattern = shortText.optional().describe("Substring of a name, description or synonym");

export const cursor = z.string().max(100_000).optional().describe("next_cursor of the previous page");
