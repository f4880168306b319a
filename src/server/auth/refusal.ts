import type { ErrorCode } from "../../errors.js";

/** Each way to turn a request away outside MCP. The names are OAuth's, where it has one. */
const KINDS = {
  missing_token: { status: 401, outcome: "DENIED" },
  invalid_token: { status: 401, outcome: "DENIED" },
  insufficient_scope: { status: 403, outcome: "DENIED" },
  forbidden_host: { status: 403, outcome: "DENIED" },
  forbidden_origin: { status: 403, outcome: "DENIED" },
  missing_claim: { status: 403, outcome: "DENIED" },
  missing_role: { status: 403, outcome: "DENIED" },
  sign_in_failed: { status: 403, outcome: "DENIED" },
  access_changed: { status: 403, outcome: "DENIED" },
  not_found: { status: 404, outcome: "NOT_FOUND" },
  too_many_requests: { status: 429, outcome: "LIMIT_EXCEEDED" },
  temporarily_unavailable: { status: 503, outcome: "UNAVAILABLE" },
} as const satisfies Record<string, { status: number; outcome: ErrorCode }>;

export interface RefusalDetail {
  /** Only a name that a token or key has proved. */
  readonly principal?: string;
  readonly retryAfterMs?: number;
}

/** Its message goes into a header, the reply and the audit log, so it is plain ASCII and quotes nothing from the request. */
export class Refusal extends Error {
  override readonly name = "Refusal";
  readonly status: number;
  readonly outcome: ErrorCode;

  constructor(
    readonly kind: keyof typeof KINDS,
    message: string,
    readonly detail: RefusalDetail = {},
  ) {
    super(message);
    this.status = KINDS[kind].status;
    this.outcome = KINDS[kind].outcome;
  }
}
