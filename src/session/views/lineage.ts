import type { Mask } from "../../config/config.js";
import { LakehouseError } from "../../errors.js";
import type { Binding, Origin } from "../../sql/analyzer.js";
import { sqlType, withSqlNames } from "../../sql/column-types.js";
import { Untranslatable } from "../../sql/dialects/refusal.js";
import { printRewritten } from "../../sql/parse.js";
import { quoteName } from "../../sql/quote.js";
import { rewriteReferences, standInName } from "../../sql/rewrite.js";
import { scopedNodes, tableReferences } from "../../sql/scope.js";
import { cloneNode, type Node } from "../../sql/tree.js";
import { childrenOf, type Field } from "../../table/types.js";
import type { SessionContext } from "../context.js";
import type { GovernedTable } from "../governed-table.js";
import { refused } from "./body.js";
import type { Input, Source } from "./source.js";

/** Binds the view's query by itself, which also proves that it needs no name from around it. */
export async function columnsOf(view: GovernedTable, query: Node, sources: readonly Source[], context: SessionContext) {
  const { analyzer, signal } = context;
  const copy = cloneNode(query);
  const scoped = scopedNodes(copy);
  const restore = rewriteReferences(
    scoped,
    tableReferences(scoped).map((each, index) => ({ ...each, parts: sources[index]?.table.parts ?? [], unlisted: [] })),
  );
  const { sql } = await printRewritten(copy, analyzer, signal);
  const standIns = sources.map(({ fields }, index) => ({ name: standInName(index), fields }));
  const isMasked = sources.some(({ masks }) => masks.size);
  const bind = async (text: string): Promise<Binding> => {
    const binding = await analyzer.bind({ sql: text, standIns }, signal);
    if (!("failure" in binding)) return binding;
    const refusal = new Untranslatable("does not fit its tables", restore(binding.failure).split("\n")[0]);
    throw isMasked ? notUnderPolicy(new Error(binding.failure)) : await refused(refusal, context);
  };

  const declared = view.metadata.currentSchema.fields;
  const { columns } = await bind(sql);
  const hasMoved = ({ name }: Field, at: number) => ![-1, at].includes(columns.findIndex((each) => each.name === name));
  const hasStar = scoped.some(({ node }) => node.class === "STAR");
  if (columns.length !== declared.length || (hasStar && declared.some(hasMoved))) {
    throw await refused(
      new Untranslatable("no longer gives the view's columns, so its owner must create it again"),
      context,
    );
  }
  const named = (body: string) => `(${body}) AS body(${declared.map((_, index) => `c${index}`).join(", ")})`;
  const { inherited, forRows } = await inheritedMasks(declared.length, sources, (some) =>
    bind(`SELECT ${some.map((index) => `c${index}`).join(", ") || "1"} FROM ${named(sql)}`),
  );

  const masks = new Map<number, Mask>();
  const hasTextMask = sources.some((each) => [...each.masks.values()].some((mask) => !/hide|redact/.test(mask)));
  const fields = declared.map((field, index): Field => {
    const mask = inherited[index]?.mask;
    const isText = columns[index]?.type === "VARCHAR";
    // The declared type of a nested column would name the members that are hidden.
    if (inherited[index]?.hasMaskedMember && childrenOf(field.type).length && !(isText && mask))
      masks.set(field.id, "hide");
    else if (mask && (isText || mask === "hide" || mask === "redact")) masks.set(field.id, mask);
    // A mask has made text of it.
    return hasTextMask && isText ? { ...field, type: { kind: "string" } } : field;
  });
  const list = withSqlNames(fields).flatMap(({ id, name, type }, index) =>
    masks.get(id) === "hide" ? [] : `CAST(c${index} AS ${sqlType(type)}) AS ${quoteName(name)}`,
  );
  const altered = new Set(declared.flatMap(({ id }, index) => (inherited[index]?.altered.length ? id : [])));
  /** Of the sources' altered columns, all that the view's rows and these columns of it need. */
  const needsOf = (ids: ReadonlySet<number>): Origin[] => [
    ...forRows,
    ...declared.flatMap(({ id }, index) => (ids.has(id) && inherited[index]?.altered) || []),
  ];
  return { fields, masks, altered, needsOf, cast: (body: string) => `SELECT ${list.join(", ")} FROM ${named(body)}` };
}

/** How the masks on its inputs bear on one of a view's columns. */
interface Inherited {
  /** The one mask of all that it is made of. */
  readonly mask?: Mask;
  /** Something that it is made of has a mask on a member. */
  readonly hasMaskedMember?: boolean;
  /** What it is made of that is masked, so that its values may not be the true ones. */
  readonly altered: readonly Origin[];
}

/** `select` binds a query for some of the view's columns, by position. */
async function inheritedMasks(
  count: number,
  inputs: readonly Input[],
  select: (columns: readonly number[]) => Promise<Binding>,
): Promise<{ inherited: Inherited[]; forRows: Origin[] }> {
  const all = Array.from({ length: count }, (_, index) => index);
  if (inputs.every(({ altered }) => !altered.size)) return { inherited: all.map(() => ({ altered: [] })), forRows: [] };
  const maskOf = ({ standIn, fieldId }: Origin) => inputs[standIn]?.masks.get(fieldId);
  const isAltered = ({ standIn, fieldId }: Origin) => inputs[standIn]?.altered.has(fieldId);
  const needsOf = ({ demands }: Binding): Origin[] =>
    demands.flatMap(({ columns }, standIn) => [...columns].map((fieldId) => ({ standIn, fieldId })));
  const needsHidden = (binding: Binding) => needsOf(binding).some((origin) => maskOf(origin) === "hide");
  const forRows = await select([]);
  if (needsHidden(forRows)) throw notUnderPolicy();

  // What a column needs is more than its origins: the condition of its subquery, for one. So some are bound alone.
  const inherited = async (columns: readonly number[]): Promise<Inherited[]> => {
    const binding = await select(columns);
    const [needs, origins, isHidden] = [needsOf(binding), binding.origins(), needsHidden(binding)];
    const own = needs.filter(({ standIn, fieldId }) => !forRows.demands[standIn]?.columns.has(fieldId));
    if (columns.length > 1 && (origins ? own : needs).some(isAltered)) {
      const half = columns.length >> 1;
      return [...(await inherited(columns.slice(0, half))), ...(await inherited(columns.slice(half)))];
    }
    return columns.map((_, at): Inherited => {
      if (isHidden) return { mask: "hide", altered: needs.filter(isAltered) };
      const from = origins?.[at] ?? needs;
      const masks = new Set(from.map(maskOf));
      const mask = masks.size === 1 ? [...masks][0] : undefined;
      const hasMaskedMember = from.some(({ standIn, fieldId }) => inputs[standIn]?.partlyMasked.has(fieldId));
      return { mask, hasMaskedMember, altered: [...from, ...own].filter(isAltered) };
    });
  };
  return { inherited: await inherited(all), forRows: needsOf(forRows).filter(isAltered) };
}

const notUnderPolicy = (cause?: unknown): LakehouseError =>
  new LakehouseError(
    "DENIED",
    "The view cannot be computed from the columns that you may see. Query the tables that you can read.",
    { cause },
  );
