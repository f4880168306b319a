import { z } from "zod";
import { RateLimiter } from "../async/rate-limit.js";
import { LakehouseError } from "../errors.js";
import { defineTool, READ_ONLY } from "./tool.js";

const NOTES_AN_HOUR = 30;
const limiter = new RateLimiter({ requests: NOTES_AN_HOUR, perMs: 3_600_000 });

/** It stores nothing: the note is the call's own audit record, which only `usage` reads. */
export const feedback = defineTool({
  name: "feedback",
  title: "Leave feedback",
  description: "Pass a user's correction, a wrong answer, a gap or a good query to the lake's owners.",
  input: z.object({
    kind: z.enum(["correction", "wrong-answer", "missing", "good-query"]),
    text: z.string().trim().min(1).max(2000),
    sql: z.string().max(10_000).optional(),
  }),
  annotations: { ...READ_ONLY, idempotentHint: false },
  async handle(_, { session }) {
    const waitMs = limiter.spend(session.caller.principal ?? "", 1);
    if (!waitMs) return { recorded: true };
    throw new LakehouseError(
      "LIMIT_EXCEEDED",
      `You may leave ${NOTES_AN_HOUR} notes an hour. Try again in ${Math.ceil(waitMs / 1000)} seconds.`,
    );
  },
  text: () => "Recorded for the lake's owners. Nothing changes until they edit the model.",
});
