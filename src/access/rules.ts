import type { Caller } from "../caller.js";
import type { AccessConfig, Grant, Policy } from "../config/config.js";
import { isKnown } from "./identity.js";

export type Privilege = Grant["privilege"];

/** One spelling for all the ways of writing a name in other letter cases. */
export const caseless = (name: string): string => name.normalize("NFC").toUpperCase().toLowerCase();

/** The items by the `caseless` form of their names. */
export function groupedCaseless<Item>(items: Iterable<Item>, nameOf: (item: Item) => string): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  for (const item of items) {
    const key = caseless(nameOf(item));
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

/** Whether `path` is `on` or lies under it, in any letter case. */
export function covers(on: readonly string[], path: readonly string[]): boolean {
  return on.length <= path.length && on.every((part, index) => caseless(part) === caseless(path[index] ?? ""));
}

/** Whether `written`, which may leave out the start of a name, could mean this table. */
export function endsWith(table: readonly string[], written: readonly string[]): boolean {
  return written.length <= table.length && covers(written, table.slice(table.length - written.length));
}

export function coversExactly(on: readonly string[], path: readonly string[]): boolean {
  return on.every((part, index) => part === path[index]);
}

/** Rules indexed by the parts of their `on`, in any letter case, to find a table's rules without scanning all. */
export class RuleTree<Rule extends { readonly on: readonly string[] }> {
  /** Those that are on exactly this node's path. */
  readonly rules: Rule[] = [];
  readonly children = new Map<string, RuleTree<Rule>>();

  /** `first` is the first rule at or under this node. */
  private constructor(readonly first?: Rule) {}

  static of<Rule extends { readonly on: readonly string[] }>(rules: readonly Rule[]): RuleTree<Rule> {
    const root = new RuleTree(rules[0]);
    for (const rule of rules) {
      let node = root;
      for (const part of rule.on.map(caseless)) {
        const child = node.children.get(part) ?? new RuleTree(rule);
        node.children.set(part, child);
        node = child;
      }
      node.rules.push(rule);
    }
    return root;
  }

  /** The node for each prefix of `path`, shortest first, as far as the tree goes. */
  along(path: readonly string[]): RuleTree<Rule>[] {
    const child = path[0] === undefined ? undefined : this.children.get(caseless(path[0]));
    return child ? [child, ...child.along(path.slice(1))] : [];
  }

  covering(path: readonly string[]): Rule[] {
    return [this, ...this.along(path)].flatMap(({ rules }) => rules);
  }

  /** Whether any rule is on `path`, above it or under it. */
  touches(path: readonly string[]): boolean {
    const nodes = this.along(path);
    return nodes.length === path.length || [this, ...nodes].some(({ rules }) => rules.length);
  }
}

/** Undefined when there are no grants at all, so that the catalog alone decides. */
export function grantsHeld(access: AccessConfig | undefined, caller: Caller): readonly Grant[] | undefined {
  return access?.grants?.filter(({ role }) => (role === "*" ? isKnown(access, caller) : caller.roles.includes(role)));
}

export function strongest(grants: readonly Grant[]): Privilege | undefined {
  return grants.some((grant) => grant.privilege === "read") ? "read" : grants[0]?.privilege;
}

/** The policies that bind this caller, on whatever table. */
export function policiesBinding(access: AccessConfig | undefined, caller: Caller): readonly Policy[] {
  return access?.policies.filter(({ except }) => !except.some((role) => caller.roles.includes(role))) ?? [];
}
