import { ColumnNames } from "../access/column-names.js";
import {
  caseless,
  coversExactly,
  grantsHeld,
  type Privilege,
  policiesBinding,
  RuleTree,
  strongest,
} from "../access/rules.js";
import { withDeclaredTags } from "../access/tags.js";
import type { Caller } from "../caller.js";
import type { AccessConfig, ColumnMask, Grant, Policy } from "../config/config.js";
import { LakehouseError } from "../errors.js";
import type { TableMetadata } from "../table/table.js";
import type { CallCoverage } from "./coverage-tracker.js";
import type { Directory, Path } from "./directory.js";

/** Masks on a namespace that one of its tables has been seen to fit. */
const fittingMasks = new WeakSet<ColumnMask>();

/** The access rules for one caller, read against what the catalogs hold now. */
export class Permissions {
  private readonly grants: RuleTree<Grant> | undefined;
  /** All that bind the caller, on whatever table. */
  readonly policies: readonly Policy[];
  private readonly policyTree: RuleTree<Policy>;
  private readonly gone = new Map<RuleTree<Policy>, Promise<Policy[]>>();
  private readonly fits = new Map<ColumnMask, Promise<boolean>>();
  private readonly tableNames = new Map<Path, Promise<ReadonlySet<string>>>();

  constructor(
    private readonly access: AccessConfig | undefined,
    private readonly caller: Caller,
    private readonly directory: Directory,
  ) {
    const grants = grantsHeld(access, caller);
    this.grants = grants && RuleTree.of(grants);
    this.policies = policiesBinding(access, caller);
    this.policyTree = RuleTree.of(this.policies);
  }

  /** For learning what a name means apart from who asks. Never for reading. */
  withoutGrants(): Permissions {
    return new Permissions(undefined, this.caller, this.directory);
  }

  /** False when no grant reaches anything at or under this path, so the catalog need not be asked. */
  mightSee(path: Path): boolean {
    return this.grants?.touches(path) ?? true;
  }

  /** A grant's letter case is forgiven only while it can mean one thing, so it never reaches a look-alike. */
  async privilegeOn(table: Path): Promise<Privilege | undefined> {
    if (!this.grants) return "read";
    const applying: Grant[] = [];
    for (const grant of this.grants.covering(table)) {
      if (coversExactly(grant.on, table) || (await this.meansOnly(grant.on, table))) applying.push(grant);
    }
    return strongest(applying);
  }

  /** Some policy on columns binds the caller, on whatever table. */
  get masksColumns(): boolean {
    return this.policies.some(({ columns, tags }) => columns.length > 0 || tags !== undefined);
  }

  /** No rule of ours keeps any row or column of the lake from the caller. */
  async readsEverything(): Promise<boolean> {
    const privileges = await Promise.all(this.directory.catalogs.map(({ name }) => this.privilegeOn([name])));
    return !this.policies.length && privileges.every((privilege) => privilege === "read");
  }

  /** Those on any of a table's names. */
  policiesOn(...names: Path[]): readonly Policy[] {
    return [...new Set(names.flatMap((name) => this.policyTree.covering(name)))];
  }

  /** The policies with masks for the columns that models and contracts tag, in the table of these names. */
  withTags(policies: readonly Policy[], names: readonly Path[]): Policy[] {
    return policies.map((policy) => withDeclaredTags(policy, names, this.access?.tags));
  }

  /** Whether another name for the table could bring a policy or a tag that this one does not. */
  hasPoliciesBeyond(table: Path): boolean {
    return this.policiesOn(table).length < this.policies.length || this.policies.some(({ tags }) => tags);
  }

  /**
   * A policy whose target is gone may be protecting nothing: the table could be any other near it, under a new name or the
   * right spelling. So it closes the nearest namespace above it that still exists. But a caller with no grant on
   * the target must not learn that it is gone, and need not if it is on record, since the policy then follows it.
   */
  async requireOpen(table: Path, coverage?: CallCoverage): Promise<void> {
    for (const [index, node] of this.policyTree.along(table).entries()) {
      const own = caseless(table[index + 1] ?? "");
      if (node.children.size === Number(node.children.has(own))) continue;
      const gone = this.gone.get(node) ?? this.goneUnder(node, index + 1, coverage);
      this.gone.set(node, gone);
      const policy = (await gone).find(({ on }) => caseless(on[index + 1] ?? "") !== own);
      if (!policy) continue;
      throw new LakehouseError(
        "DENIED",
        "Its namespace is closed, because a policy there names something that no longer exists. Tell the lake's operator.",
        { cause: new Error(`${policy.source}: no table or namespace ${policy.on.join(".")}`) },
      );
    }
  }

  /**
   * A mask on a namespace, like a filter with `if-present`, skips the tables that lack its column, so a misspelt one would
   * protect nothing. It counts as misspelt where it nearly names a column, and no table there has one that it does name.
   */
  async requireSpelt(
    what: "mask" | "filter",
    policies: readonly Policy[],
    table: Path,
    metadata: TableMetadata,
  ): Promise<void> {
    let names: ColumnNames | undefined;
    for (const { on, columns, source } of policies) {
      for (const column of columns.filter((each) => !fittingMasks.has(each))) {
        names ??= new ColumnNames(table, metadata);
        const meant = names.nearMiss(column);
        if (!meant) continue;
        const fits = this.fits.get(column) ?? this.fitsSomeTable(column, on);
        this.fits.set(column, fits);
        if (await fits) continue;
        const message = `A policy has a ${what} that cannot be applied to this table. Tell the lake's operator.`;
        const detail = `no table has ${column.path.join(".")}. Write ${meant}${what === "mask" ? ", or double-quote the name if it is right" : ""}`;
        throw new LakehouseError("DENIED", message, { cause: new Error(`${source}: ${detail}`) });
      }
    }
  }

  /** Whether any table under `on` has this last name, in any letter case. */
  async coversTableCalled(on: Path, name: string): Promise<boolean> {
    const names =
      this.tableNames.get(on) ??
      this.tablesUnder(on).then((paths) => new Set(paths.map((path) => caseless(path.at(-1) ?? ""))));
    this.tableNames.set(on, names);
    return (await names).has(caseless(name));
  }

  private async tablesUnder(on: Path): Promise<Path[]> {
    const { namespaces } = await this.directory.spellings(on);
    return (await Promise.all(namespaces.map((each) => this.directory.walk(each, () => true)))).flat();
  }

  private async fitsSomeTable(column: ColumnMask, on: Path): Promise<boolean> {
    for (const path of await this.tablesUnder(on)) {
      await this.directory.pause();
      const table = await this.directory.load(path).catch(() => undefined);
      if (!table || !new ColumnNames(path, table).match(column).ids.length) continue;
      fittingMasks.add(column);
      return true;
    }
    return false;
  }

  /** A policy for each name directly under this node, `depth` names down, that the catalog lacks. */
  private async goneUnder(node: RuleTree<Policy>, depth: number, coverage?: CallCoverage): Promise<Policy[]> {
    const gone: Policy[] = [];
    for (const { first } of node.children.values()) {
      await this.directory.pause();
      const target = first?.on.slice(0, depth + 1) ?? [];
      if (!first || (await this.exists(target))) continue;
      if (this.mightSee(target) || !(await coverage?.hasRecorded(target))) gone.push(first);
    }
    return gone;
  }

  private async meansOnly(written: Path, table: Path): Promise<boolean> {
    const { tables, namespaces } = await this.directory.spellings(written);
    const meanings = [...tables, ...namespaces];
    return meanings.length > 0 && meanings.every((path) => coversExactly(path, table));
  }

  private async exists(path: Path): Promise<boolean> {
    const { tables, namespaces, complete } = await this.directory.spellings(path);
    if (tables.length || complete) return tables.length + namespaces.length > 0;
    return this.directory.mayExist(path);
  }
}
