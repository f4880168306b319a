import { CoverageStore, identityOf } from "../access/coverage-store.js";
import { endsWith } from "../access/rules.js";
import { loadConfig } from "../config/load.js";
import { TagFolders } from "../lakehouse/tag-folders.js";
import { joinName } from "../table/names.js";
import { listCatalogs } from "./check/catalogs.js";
import { identified, targetsOf } from "./check/coverage.js";
import { explained } from "./check/finding.js";
import { Operator } from "./check/operator.js";
import type { LakeFlags } from "./lake.js";
import { print } from "./output.js";

/** Frees a table from tags that only the record has or, if it has none, from the rules of its other names. */
export async function release({ as, ...source }: LakeFlags, written: string): Promise<void> {
  const config = loadConfig(source);
  if (!config.coverage) throw new Error("The sample lake keeps no record of covered tables.");
  const store = new CoverageStore(config.coverage.path);
  // Without `coverage`, since a damaged entry would refuse the very table that is to be released.
  const operator = new Operator({ ...config, coverage: undefined }, as, new AbortController().signal);
  try {
    const { name, parts } = await operator.step(({ session }) => session.table(written));
    const [table] = await identified(operator, [{ name, parts }]);
    if (!table) throw new Error(`${name} could not be loaded. Try again.`);
    const others = await store.otherNames(table, parts).catch(() => undefined);
    const isHere = (tag: { table: readonly string[] }) => endsWith(parts, tag.table);
    const folders = new TagFolders(config);
    const { held } = await operator.step(({ session }) => folders.settled(session, session.call.signal));
    const tags = held.filter(isHere).map(({ column, tag }) => `${tag} on ${column.join(".")}`);
    if (tags.length) {
      operator.audit("release", { table: name, tags });
      await folders.forget(isHere);
      return print(`${name} no longer has the tags that no file declares: ${tags.join(", ")}.`);
    }
    if (others?.length === 0) return print(`${name} takes no other name's rules, so there is nothing to release.`);

    const { inventory } = await listCatalogs(operator);
    const rest = inventory.tables.filter((each) => each.name !== name);
    const loaded = await identified(operator, rest);
    // A link or a copy must keep its rules, and one may hide in a catalog that did not answer.
    const alone =
      inventory.catalogs.length === config.catalogs.length &&
      loaded.every((each) => identityOf(each) !== identityOf(table));
    const from = others?.map(joinName);
    operator.audit("release", { table: name, from });
    await (alone ? store.forget(table) : store.release(table, parts));
    if (targetsOf(config)?.covers(parts)) await store.add(table, parts);
    print(
      `${name} no longer takes the policies and contracts of ${from?.join(" and ") ?? "its other names"}. ` +
        "Those on its own name still apply.",
    );
  } catch (error) {
    throw new Error(explained(error));
  } finally {
    await operator.close();
  }
}
