import type { AuditEntry } from "../../access/audit.js";
import type { Caller } from "../../caller.js";
import { withRefusals } from "../../catalog/refusals.js";
import type { Config } from "../../config/config.js";
import { hasCode, LakehouseError } from "../../errors.js";
import { type Lakehouse, openLakehouse } from "../../lakehouse/lakehouse.js";
import { AuditedCall, type CallWork } from "../../lakehouse/run-call.js";
import { type FolderTags, TagFolders, tagFolderPaths } from "../../lakehouse/tag-folders.js";
import type { TableView } from "../../session/table-view.js";
import { didYouMean, nearest } from "../../suggest.js";
import type { TableMetadata } from "../../table/table.js";

const READS_ALL = "(reads every table)";

/**
 * The lake as whoever holds its config sees it: opened afresh with no access rules, so that no server has a way past
 * them, and with no webhook, so that a check never raises an alert.
 */
export class Operator {
  private readonly call: AuditedCall;
  private readonly lakehouse: Lakehouse;
  private readonly withoutContracts: Lakehouse;
  private readonly withRules: Lakehouse;
  /** For `stepAs`: a caller who has every grant, and is in no policy's `except`. */
  readonly boundByAll: Caller;

  /** `principal` only lends its credentials, for catalogs that are read with each caller's own. */
  constructor(
    readonly config: Config,
    private readonly principal: string | undefined,
    readonly stop: AbortSignal,
  ) {
    const principals = config.access?.principals;
    if (principal !== undefined && principals?.size && !principals.has(principal)) {
      const advice = didYouMean(nearest(principal, principals.keys()));
      throw new LakehouseError("INVALID_ARGUMENT", `--as names "${principal}", who is not a principal.${advice}`);
    }
    const caller = { roles: [], attributes: {}, credentials: principals?.get(principal ?? "")?.credentials };
    // Without `file`, which would bring the rules back.
    const open = { ...config, file: undefined, access: undefined, alerts: undefined };
    this.lakehouse = openLakehouse(open);
    this.withoutContracts = config.contracts ? openLakehouse({ ...open, contracts: undefined }) : this.lakehouse;
    const { access } = config;
    const everything = config.catalogs.map(({ name }) => ({ role: READS_ALL, on: [name], privilege: "read" as const }));
    const grants = access?.grants && [...access.grants, ...everything];
    this.withRules = access
      ? openLakehouse({ ...open, ...tagFolderPaths(config), access: { ...access, grants } })
      : this.lakehouse;
    this.boundByAll = { ...caller, principal: READS_ALL, roles: [READS_ALL] };
    this.call = new AuditedCall(this.lakehouse, { caller, client: "cli", signal: stop });
  }

  /** One step, with the time limit of one call. */
  step<T>(work: CallWork<T>): Promise<T> {
    return withCatalogReason(() => this.call.run(work));
  }

  /** For names and types, which can be tested even while a contract blocks the table. */
  stepWithoutContracts<T>(work: CallWork<T>): Promise<T> {
    return withCatalogReason(() => this.call.run(work, this.withoutContracts));
  }

  /** As a server would run it for this caller, under the access rules. */
  stepAs<T>(caller: Caller, work: CallWork<T>): Promise<T> {
    return this.call.run(work, this.withRules, caller);
  }

  /** Once no edit to them is still waiting to apply. */
  async tags(): Promise<FolderTags> {
    if (!this.config.access?.policies.some(({ tags }) => tags)) return { columns: [], held: [], faults: [] };
    const folders = new TagFolders(this.config);
    return this.step(({ session }) => folders.settled(session, session.call.signal)).finally(() => folders.close());
  }

  metadataOf(name: string): Promise<TableMetadata> {
    return this.step(async ({ session }) => {
      const metadata = metadataOf(await session.table(name));
      await metadata.readAllSchemas?.();
      return metadata;
    });
  }

  /** Writes one audit record for all the steps so far. */
  audit(command: string, args: object, outcome: AuditEntry["outcome"] = "ok"): void {
    this.call.audit({ tool: command, arguments: args, outcome }, this.principal);
  }

  async close(): Promise<void> {
    await Promise.all(
      [...new Set([this.lakehouse, this.withoutContracts, this.withRules])].map((lakehouse) => lakehouse.close()),
    );
  }
}

/** A catalog's refusal reaches a caller as a table that is missing. The operator also gets the catalog's own words. */
async function withCatalogReason<T>(step: () => Promise<T>): Promise<T> {
  const reasons = new Set<string>();
  return withRefusals(reasons, step).catch((error: unknown) => {
    const [reason] = reasons;
    if (!reason || !hasCode(error, "NOT_FOUND", "DENIED") || error.cause) throw error;
    throw new LakehouseError(error.code, error.message, { cause: `the catalog said: ${reason}` });
  });
}

export function metadataOf({ name, metadata }: TableView): TableMetadata {
  if (metadata) return metadata;
  throw new LakehouseError("DENIED", `The catalog lets this identity describe ${name}, but not read it.`);
}
