import { hasCode, LakehouseError } from "../../errors.js";
import { Untranslatable } from "../../sql/dialects/refusal.js";
import { parseQuery } from "../../sql/parse.js";
import { hasOpenPivot } from "../../sql/pivot.js";
import { scopedNodes, tableReferences } from "../../sql/scope.js";
import { joinName } from "../../table/names.js";
import type { ViewDefinition } from "../../table/table.js";
import type { SessionContext } from "../context.js";
import type { Path } from "../directory.js";
import type { GovernedTable } from "../governed-table.js";
import { usesReservedName } from "./guard.js";
import { type Source, sqlPath } from "./source.js";
import { fullNames } from "./table-names.js";

/** In the order in which a view's representations are tried. */
const DIALECTS = ["duckdb", "spark", "trino"] as const;

/** The view's query in DuckDB's SQL, checked as a caller's is, with a source for each of its references. */
export async function bodyOf(view: GovernedTable, sourceAt: (path: Path) => Promise<Source>, context: SessionContext) {
  const { analyzer, signal, clock, directory } = context;
  const definition = view.metadata.view as ViewDefinition; // Only views are opened.
  const known = new Map<string, Source>();
  const sourcesOf = async (written: readonly Path[], dialect: string): Promise<Source[]> => {
    const sources: Source[] = [];
    for (const path of fullNames(written, view.parts, definition, dialect, directory)) {
      const source = known.get(joinName(path)) ?? (await sourceAt(path));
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
    if (usesReservedName(query, view.metadata.currentSchema.fields))
      throw new Untranslatable("has a column with a reserved name");
    const paths = references.map(({ path }) => path);
    const sources =
      dialect === "duckdb" ? await sourcesOf(paths, dialect) : paths.flatMap((path) => known.get(joinName(path)) ?? []);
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
  throw await refused(refusal, context);
}

/** What it quotes of the SQL may be the name of a hidden column, or of a table without a grant. */
export async function refused(
  { message, quoted }: Untranslatable,
  { permissions }: SessionContext,
): Promise<LakehouseError> {
  const detail = quoted && (await permissions.readsEverything()) ? ` (${quoted.slice(0, 300).replace(/\.$/, "")})` : "";
  return new LakehouseError("UNSUPPORTED", `The view's SQL ${message}${detail}. Query its tables instead.`, {
    cause: quoted && new Error(quoted),
  });
}
