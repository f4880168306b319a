import { mapConcurrently } from "../../async/concurrency.js";
import { hasCode, LakehouseError } from "../../errors.js";
import { log } from "../../log.js";
import type { Session } from "../../query/session.js";
import type { TableName } from "../../table/names.js";
import type { ContractView } from "../contract-view.js";
import { healthOf, type TableHealth, worstFirst } from "./table-health.js";

const PARALLEL_TABLES = 8;
/** A call keeps the metadata of every table that it has loaded. */
const MAX_TABLES = 5000;

export interface Survey {
  /** Worst first. */
  readonly tables: readonly TableHealth[];
  readonly notices: readonly string[];
}

/** The health of as many visible tables as can be checked before `timeUp`, those with a contract first. */
export async function surveyLake(session: Session, contracts: ContractView, timeUp: Promise<unknown>): Promise<Survey> {
  // This needs every namespace of a slow catalog, so the tables do not wait for it.
  const reporting = Promise.race([
    contracts.reportProblems(),
    timeUp.then(() => ["The contracts could not be searched for mistakes within one call. `check` does that."]),
  ]);
  reporting.catch(() => undefined);
  const [listing, withContract] = await Promise.all([session.tables(), contracts.tables({ whole: false })]);
  const hasContract = new Set(withContract.map(({ name }) => name));
  const all = [...withContract, ...listing.tables.filter(({ name }) => !hasContract.has(name))];
  const moment = { nowMs: Date.now(), signal: session.call.signal };

  async function check({ name }: TableName): Promise<TableHealth> {
    try {
      return await healthOf(await session.table(name), contracts, moment);
    } catch (error) {
      moment.signal.throwIfAborted();
      // A table that is not supported is not damage, and a lake of many would bury the tables that are in trouble.
      if (hasCode(error, "UNSUPPORTED") && !hasContract.has(name)) {
        return { name, status: "no-contract", signals: [], notices: [error.message] };
      }
      // A contract that cannot be checked is never reported as passing.
      const status = hasContract.has(name) ? "blocked" : "no-contract";
      return { name, status, error: reasonOf(error, name), signals: [], notices: [] };
    }
  }

  const checked = new Map<string, TableHealth>();
  let stopped = false;
  const checking = mapConcurrently(all.slice(0, MAX_TABLES), { concurrency: PARALLEL_TABLES }, async (table) => {
    if (!stopped) checked.set(table.name, await check(table));
  });
  await Promise.race([checking, timeUp]);
  stopped = true;

  const missed = all.filter(({ name }) => !checked.has(name));
  const examples = missed.slice(0, 3).map(({ name }) => name);
  const incomplete =
    `${missed.length} of ${all.length} tables could not be checked within one call, such as ${examples.join(", ")}. ` +
    "Nothing is known of them: ask for one with table.";
  return {
    tables: [...checked.values()].sort(worstFirst),
    notices: [...listing.notices, ...(await reporting), ...(missed.length ? [incomplete] : [])],
  };
}

function reasonOf(error: unknown, table: string): string {
  if (error instanceof LakehouseError) return `${error.code}: ${error.message}`;
  log().error({ table, err: error }, "A table's health could not be checked");
  return "INTERNAL: This is a bug in the server. Its log has the details.";
}
