import { effectiveMasks, stronger, visibleFields } from "../../access/masks.js";
import type { Mask, Policy } from "../../config/config.js";
import { aboutTable, hasCode, LakehouseError } from "../../errors.js";
import type { Binding } from "../../sql/analyzer.js";
import { sqlType, withSqlNames } from "../../sql/column-types.js";
import { Untranslatable } from "../../sql/dialects/refusal.js";
import { inline } from "../../sql/inline.js";
import { parseQuery, printQuery, printRewritten } from "../../sql/parse.js";
import { hasOpenPivot } from "../../sql/pivot.js";
import { foldName, quoteName, quoteText } from "../../sql/quote.js";
import { rewriteReferences, standInName } from "../../sql/rewrite.js";
import { readsClock } from "../../sql/row-filter.js";
import { scopedNodes, tableReferences } from "../../sql/scope.js";
import { cloneNode, type Node } from "../../sql/tree.js";
import { joinName } from "../../table/names.js";
import type { Point, SourceVersion, ViewDefinition } from "../../table/table.js";
import { childrenOf, type Field } from "../../table/types.js";
import type { SessionContext } from "../context.js";
import { tableAtPoint } from "../contract-gate.js";
import type { Path } from "../directory.js";
import type { GovernedTable } from "../governed-table.js";
import { rowFilterOf } from "../policy-filters.js";
import { type RowPolicy, rowPolicyFor } from "../row-policy.js";
import { entryFor, versionAt, versionWhen, type When } from "../versions.js";
import { guarded, selectAll } from "./guard.js";
import { type Input, inheritedMasks, notUnderPolicy, partlyMasked } from "./lineage.js";
import { fullNames } from "./table-names.js";

const MAX_DEPTH = 16;
const MAX_REFERENCES = 200;
/** In the order in which a view's representations are tried. */
const DIALECTS = ["duckdb", "spark", "trino"] as const;

/** Where in history a view's tables are read. `at` is from an AT clause, and wins. */
export interface ViewWhen extends When {
  readonly at?: Point;
}

/** A view as one caller may read it. */
export interface OpenedView {
  readonly declared: GovernedTable;
  /** With the masks and types that its columns inherit from its tables. */
  readonly table: GovernedTable;
  /** Gives the columns that the caller may see. It names only tables, in full. */
  readonly sql: string;
  readonly rowPolicy?: RowPolicy;
  /** Its own definition, and all the tables and views under it. */
  readonly sources: readonly SourceVersion[];
  /** All the views under it. */
  readonly nested: readonly OpenedView[];
}

/** A table or view that a view names. */
interface Source extends Input {
  readonly table: GovernedTable;
  /** What follows FROM, if the table's name will not do. */
  readonly from?: string;
  readonly versions: readonly SourceVersion[];
  readonly view?: OpenedView;
}

/** What the views under one reference share. */
interface Opening {
  readonly when: ViewWhen;
  readonly context: SessionContext;
  /** The views that lead here, outermost first. */
  readonly chain: readonly string[];
  readonly count: { references: number };
}

/**
 * Turns a view into SQL over its tables, for this caller. Those tables are then resolved like any that the caller names,
 * so nothing here decides which of their rows or values are visible.
 */
export function openView(view: GovernedTable, when: ViewWhen, context: SessionContext): Promise<OpenedView> {
  return open(view, { when, context, chain: [], count: { references: 0 } });
}

async function open(view: GovernedTable, outer: Opening): Promise<OpenedView> {
  const opening = { ...outer, chain: [...outer.chain, view.name] };
  if (outer.chain.includes(view.name)) {
    const circle = opening.chain.slice(outer.chain.indexOf(view.name)).join(" reads ");
    throw new LakehouseError("INVALID_SQL", `Views form a circle: ${circle}. Their owner must mend one.`);
  }
  if (outer.chain.length >= MAX_DEPTH) {
    throw new LakehouseError("LIMIT_EXCEEDED", `${outer.chain[0]} has views nested more than ${MAX_DEPTH} deep.`);
  }
  const { analyzer, signal } = outer.context;
  const { query, references, sources } = await aboutTable(view.name, () => bodyOf(view, opening));
  const { fields, masks, cast } = await aboutTable(view.name, () => columnsOf(view, query, sources, outer.context));

  const replacements = references.map((reference, index) => {
    const { table, from, fields, masks } = sources[index] as Source; // There is one for each reference.
    const stays = !from && joinName(reference.path) === table.name && ![...masks.values()].includes("hide");
    const sql = stays ? undefined : selectAll(from ?? sqlPath(table.parts), fields, masks);
    return { ...reference, parts: table.parts, unlisted: [], sql };
  });
  await inline(query, replacements, analyzer, signal);

  const schema = { ...view.metadata.currentSchema, fields };
  const metadata = { ...view.metadata, currentSchema: schema, schemas: [schema] };
  const merged = new Map(view.masks);
  for (const [id, mask] of masks) merged.set(id, stronger(merged.get(id), mask));
  const table = { ...view, metadata, masks: merged };
  const policies = await applicable(view, fields, masks, sources, outer.context);
  const rowPolicy = await rowPolicyFor({ ...table, policies }, [{ schema }], outer.context);
  const own = effectiveMasks(new Map([...view.masks, ...[...merged].filter(([, mask]) => mask === "hide")]), fields);
  if (!visibleFields(fields, own).length) {
    throw new LakehouseError("DENIED", `${view.name} has no column that you may see.`);
  }
  const typed = cast(await printQuery(query, analyzer, signal));
  const from = `(${typed}) AS ${quoteName(view.parts.at(-1) ?? "")}`;
  const nested = sources.flatMap((source) => source.view ?? []).flatMap((each) => [each, ...each.nested]);
  const definition = { name: view.name, fingerprint: metadata.fingerprint(undefined), readsClock: readsClock(query) };
  return {
    declared: view,
    table,
    sql: view.policies.length ? guarded(from, withSqlNames(fields), own, masks, rowPolicy?.condition.sql) : typed,
    rowPolicy,
    sources: [...sources.flatMap(({ versions }) => versions), definition],
    nested,
  };
}

/** The view's query in DuckDB's SQL, checked as a caller's is, with a source for each of its references. */
async function bodyOf(view: GovernedTable, opening: Opening) {
  const { analyzer, signal, clock, directory } = opening.context;
  const definition = view.metadata.view as ViewDefinition; // Only views are opened.
  const known = new Map<string, Source>();
  const sourcesOf = async (written: readonly Path[], dialect: string): Promise<Source[]> => {
    const sources: Source[] = [];
    for (const path of fullNames(
      written,
      view.parts,
      definition,
      dialect,
      (name) => directory.catalogNamed(name)?.name,
    )) {
      const source = known.get(joinName(path)) ?? (await sourceAt(path, opening));
      known.set(joinName(path), source).set(source.table.name, source);
      sources.push(source);
    }
    return sources;
  };

  const read = async (dialect: (typeof DIALECTS)[number], text: string) => {
    let sql = text;
    if (dialect !== "duckdb") {
      const { parseView } = await import("../../sql/dialects/translate.js");
      const parsed = parseView(text, dialect, definition.engineVersion, clock.timeZone);
      const tables = (await sourcesOf(parsed.tables, dialect)).map(({ table, fields }) => ({
        sql: sqlPath(table.parts),
        fields,
      }));
      const isMasked = [...known.values()].some(({ masks }) => masks.size);
      sql = parsed.translate(tables, {
        fields: view.metadata.currentSchema.fields,
        names: definition.queryColumns,
        isMasked,
      });
    }
    const { query } = await parseQuery(sql, analyzer, signal).catch((error: unknown) => {
      if (!hasCode(error, "INVALID_SQL", "NOT_ALLOWED")) throw error;
      throw new Untranslatable("is not a query that may run here", error.message);
    });
    const scoped = scopedNodes(query);
    const references = tableReferences(scoped);
    if (references.some(({ at }) => at)) throw new Untranslatable("uses AT (…), which is not supported");
    if (hasOpenPivot(scoped)) throw new Untranslatable("uses PIVOT without IN (…), which is not supported");
    const paths = references.map(({ path }) => path);
    const sources =
      dialect === "duckdb" ? await sourcesOf(paths, dialect) : paths.flatMap((path) => known.get(joinName(path)) ?? []);
    opening.count.references += sources.length;
    if (Math.max(opening.count.references, sources.flatMap((each) => each.versions).length) > MAX_REFERENCES) {
      throw new LakehouseError("LIMIT_EXCEEDED", `${opening.chain[0]} reads tables more than ${MAX_REFERENCES} times.`);
    }
    return { query, references, sources };
  };

  let refusal: Untranslatable | undefined;
  for (const dialect of DIALECTS) {
    const found = definition.representations.find((each) => each.dialect.toLowerCase() === dialect);
    try {
      if (found) return await read(dialect, found.sql);
    } catch (error) {
      if (!(error instanceof Untranslatable)) throw error;
      refusal ??= error;
    }
  }
  const dialects = definition.representations.map(({ dialect }) => dialect.slice(0, 40)).join(" and ") || "no dialect";
  refusal ??= new Untranslatable(`is in ${dialects}, and only Spark's, Trino's and DuckDB's can be read`);
  throw refused(refusal, opening.context);
}

/** What it quotes of the SQL may be the name of a hidden column. */
function refused({ message, quoted }: Untranslatable, { permissions }: SessionContext): LakehouseError {
  const detail = quoted && !permissions.policies.length ? ` (${quoted.slice(0, 300).replace(/\.$/, "")})` : "";
  return new LakehouseError("UNSUPPORTED", `The view's SQL ${message}${detail}. Query its tables instead.`, {
    cause: quoted && new Error(quoted),
  });
}

async function sourceAt(path: Path, opening: Opening): Promise<Source> {
  const { context, when } = opening;
  const table = await context.table(path).catch((error: unknown) => {
    if (!hasCode(error, "NOT_FOUND")) throw error;
  });
  // A name that is not found in its own catalog is also tried in the first one.
  if (table?.parts.length !== path.length) {
    const message = "The view reads a table that does not exist, or that you may not see. It needs a grant on each.";
    throw new LakehouseError("DENIED", message, { cause: new Error(`it reads ${joinName(path)}`) });
  }
  if (table.metadata.view) {
    const view = await open(table, opening);
    const input = inputOf(view.table, view.table.metadata.currentSchema.fields);
    return { ...input, table, from: `(${view.sql})`, versions: view.sources, view };
  }
  let asked = await (when.at ? versionAt(table, when.at, context) : versionWhen(table, when, context));
  const pin = when.at && asked.snapshot?.id;
  if (pin) asked = await versionAt(table, { kind: "version", text: pin }, context);
  const version = await context.gate.versionFor(tableAtPoint(table, asked));
  const { name, parts, metadata } = table;
  const { snapshot } = version;
  return {
    ...inputOf(table, version.schema.fields),
    table,
    from: pin && `${sqlPath(parts)} AT (VERSION => ${quoteText(pin)})`,
    versions: [
      {
        name,
        entry: entryFor(table, version),
        fingerprint: metadata.fingerprint(snapshot),
        committedMs: snapshot?.timestampMs,
      },
    ],
  };
}

function inputOf(table: GovernedTable, stored: readonly Field[]): Input {
  const masks = effectiveMasks(table.masks, stored);
  const visible = new Map(withSqlNames(visibleFields(stored, masks)).map((field) => [field.id, field]));
  const fields = stored.map((field) => visible.get(field.id) ?? field);
  return { fields, masks, partlyMasked: partlyMasked(stored, masks) };
}

/** Binds the view's query by itself, which also proves that it needs no name from around it. */
async function columnsOf(view: GovernedTable, query: Node, sources: readonly Source[], context: SessionContext) {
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
    throw isMasked ? notUnderPolicy(new Error(binding.failure)) : refused(refusal, context);
  };

  const declared = view.metadata.currentSchema.fields;
  const { columns } = await bind(sql);
  if (columns.length !== declared.length) {
    throw refused(new Untranslatable("no longer gives the view's columns, so its owner must create it again"), context);
  }
  const named = (body: string) => `(${body}) AS body(${declared.map((_, index) => `c${index}`).join(", ")})`;
  const inherited = await inheritedMasks(declared.length, sources, (some) =>
    bind(`SELECT ${some.map((index) => `c${index}`).join(", ") || "1"} FROM ${named(sql)}`),
  );

  const masks = new Map<number, Mask>();
  const hasTextMask = sources.some((each) => [...each.masks.values()].some((mask) => !/hide|redact/.test(mask)));
  const fields = declared.map((field, index): Field => {
    const mask = inherited[index];
    const isText = columns[index]?.type === "VARCHAR";
    // The declared type of a nested column would name the members that are hidden.
    if (mask === "partly" && childrenOf(field.type).length) masks.set(field.id, "hide");
    else if (mask && mask !== "partly" && (isText || mask === "hide" || mask === "redact")) masks.set(field.id, mask);
    // A mask has made text of it.
    return hasTextMask && isText ? { ...field, type: { kind: "string" } } : field;
  });
  const list = withSqlNames(fields).flatMap(({ id, name, type }, index) =>
    masks.get(id) === "hide" ? [] : `CAST(c${index} AS ${sqlType(type)}) AS ${quoteName(name)}`,
  );
  return { fields, masks, cast: (body: string) => `SELECT ${list.join(", ")} FROM ${named(body)}` };
}

/**
 * The view's policies whose row filters can be applied to it. A filter cannot judge a value that comes masked from a table,
 * and need not if the same policy has filtered all of the tables.
 */
async function applicable(
  view: GovernedTable,
  fields: readonly Field[],
  inherited: Input["masks"],
  sources: readonly Source[],
  { analyzer, signal }: SessionContext,
): Promise<Policy[]> {
  const masked = fields.filter(({ id }) => inherited.has(id)).map(({ name }) => foldName(name));
  const policies: Policy[] = [];
  for (const policy of view.policies) {
    // `rowPolicyFor` reports a filter that is not valid.
    const filter = await rowFilterOf(policy, analyzer, signal).catch(() => undefined);
    if (!filter?.names.some((name) => masked.includes(name))) policies.push(policy);
    else if (
      !sources.every(({ table }) =>
        table.policies.some(({ source, rows }) => source === policy.source && rows === policy.rows),
      )
    ) {
      throw new LakehouseError(
        "DENIED",
        `${view.name}: Its row filter needs a column that is masked in its tables. Tell the lake's operator.`,
      );
    }
  }
  return policies;
}

const sqlPath = (parts: Path): string => parts.map(quoteName).join(".");
