import { hasCode } from "../../errors.js";
import type { Branch } from "./branch.js";
import { concluding, counted, explained, type Findings, failed, warning } from "./finding.js";
import type { Operator } from "./operator.js";

/** Runs each for real, since a cast or a division fails only on data. */
export async function* checkVerifiedQueries(operator: Operator, branch: Branch | undefined): Findings {
  const queries = await operator.step(async ({ model }) => model.model.verifiedQueries);
  let ran = 0;
  async function* findings(): Findings {
    for (const { sql, place, question } of queries) {
      try {
        await operator.step(({ session }) => session.query({ sql, snapshots: branch?.snapshots }));
        ran++;
      } catch (error) {
        const message = `${place}: "${question}" does not run. ${explained(error)}`;
        // The contract has a line of its own.
        yield hasCode(error, "CONTRACT_BLOCKED") ? warning(message) : failed(message, "Correct its sql, or remove it.");
      }
    }
  }
  yield* concluding(findings(), () =>
    queries.length ? `${counted(ran, "verified query", "verified queries")} ran` : "none",
  );
}
