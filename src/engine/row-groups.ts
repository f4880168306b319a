import type { ParquetNode } from "../file-formats/parquet/footer.js";
import { type ChunkStatistics, leavesOf, type StoredBound, statisticsOf } from "../file-formats/parquet/statistics.js";
import { floorDivide, MICROS_PER_DAY } from "../table/calendar.js";
import { type Extent, extentOf, isFloating } from "../table/extent.js";
import type { DataFile, MappedField, RowGroup } from "../table/scan-task.js";
import { type Field, type PrimitiveType, pathTo, type Value } from "../table/types.js";
import { holds } from "./duckdb/scan/primitives.js";
import { indexByName } from "./duckdb/scan/projection.js";
import type { Relation } from "./engine.js";
import { withFieldIds } from "./stored-fields.js";

type Measure = (rows: number, chunks: readonly ChunkStatistics[]) => Extent;
type Mapping = readonly MappedField[] | undefined;

const NANOS: Readonly<Record<string, bigint>> = {
  DATE: MICROS_PER_DAY * 1000n,
  MILLIS: 1_000_000n,
  MICROS: 1000n,
  NANOS: 1n,
};
/** From the year 1 to the year 9999. Further out lie DuckDB's infinities, which no unit converts. */
const [FIRST_NANO, LAST_NANO] = [-62_135_596_800n * 10n ** 9n, 253_402_300_800n * 10n ** 9n];

/** A data file's row groups, from its footer. Undefined for a file that is best read whole. */
export async function rowGroupsOf(
  { source, version }: Pick<Relation, "source" | "version">,
  file: DataFile,
): Promise<readonly RowGroup[] | undefined> {
  const footer = await source.files.footer(file);
  const statistics = footer && statisticsOf(footer);
  if (!statistics) return undefined;
  const { groups } = statistics;
  const columns = file.storedFields ? withFieldIds(statistics.columns, file.storedFields) : statistics.columns;
  const mapping = source.nameMapping;
  const columnOfLeaf = columns.flatMap((column, index) => leavesOf(column).map(() => index));
  const measures = new Map<number, Measure | undefined>();
  return groups.map(({ rows, chunks }, index) => ({
    index,
    recordCount: rows,
    extentOf(id) {
      if (!measures.has(id))
        measures.set(id, measureOf(pathTo(version.schema.fields, id) ?? [], columns, mapping, file));
      return measures.get(id)?.(rows, chunks);
    },
    bytesOf(ids) {
      const read = new Set([...ids].map((id) => indexOf(id, columns, mapping, file)));
      return chunks.reduce((sum, { bytes }, leaf) => (read.has(columnOfLeaf[leaf] ?? -1) ? sum + bytes : sum), 0);
    },
  }));
}

/** In the order that `projectColumn` looks: by id, then a partition value, then by name. -1 when no node is read. */
function indexOf(id: number, nodes: readonly ParquetNode[], mapping: Mapping, file: DataFile): number {
  const index = nodes.findIndex(({ fieldId }) => fieldId === id);
  if (index >= 0 || file.identityValues.has(id)) return index;
  return indexByName(
    { nodes, mapping },
    mapping?.find(({ fieldId }) => fieldId === id),
  );
}

/** Undefined for what is not one ordered value on each row, and for what the engine would refuse to read. */
function measureOf(
  path: readonly Field[],
  columns: readonly ParquetNode[],
  names: Mapping,
  file: DataFile,
): Measure | undefined {
  const field = path.at(-1);
  const parents = path.slice(0, -1);
  if (!field || parents.some(({ type }) => type.kind !== "struct")) return undefined;
  const { type } = field;
  if (type.kind === "struct" || type.kind === "list" || type.kind === "map") return undefined;
  if (/^(unknown|variant|geo)/.test(type.kind)) return undefined;
  // Writers differ on whether a NULL struct counts as a NULL in each of its members.
  const mayLackParent = parents.some(({ required }) => !required);

  let [nodes, mapping, leaf] = [columns, names, 0];
  for (const step of path) {
    if (!names && nodes.every(({ fieldId }) => fieldId === undefined)) return undefined;
    const index = indexOf(step.id, nodes, mapping, file);
    const node = nodes[index];
    if (!node) {
      const value = file.identityValues.has(step.id) ? file.identityValues.get(step.id) : step.initialDefault;
      if (value === undefined || value === null) return constant(null, false);
      return typeof value === "object" && "kind" in value ? undefined : constant(value, mayLackParent);
    }
    const { physical = "" } = node;
    if (physical.endsWith(":UNKNOWN")) return constant(null, false);
    if (step === field ? !holds(physical, type) : node.kind !== "struct") return undefined;
    leaf += nodes.slice(0, index).flatMap(leavesOf).length;
    if (step === field) {
      // Parquet's bounds leave NaN out without a word, but the table's metadata may have counted it.
      const mayHaveNaN = isFloating(type) && file.extentOf(field.id)?.mayHaveNaN !== false;
      return stored(leaf, type, physical, mayLackParent, mayHaveNaN);
    }
    [nodes, mapping] = [node.children, mapping?.find(({ fieldId }) => fieldId === step.id)?.fields];
  }
  return undefined;
}

function constant(value: Value | null, orNull: boolean): Measure {
  const extent = extentOf(value);
  return (rows) =>
    orNull || !rows
      ? { ...extent, mayHaveNull: true, exact: false }
      : { ...extent, nullCount: value === null ? rows : 0 };
}

function stored(
  leaf: number,
  type: PrimitiveType,
  physical: string,
  mayLackParent: boolean,
  mayHaveNaN: boolean,
): Measure {
  return (rows, chunks) => {
    const { nulls = rows ? undefined : 0, bounds = [] } = chunks[leaf] ?? {};
    if (nulls === rows) return { ...extentOf(null), mayHaveNull: rows > 0, nullCount: rows };
    const [lower, upper] = bounds.map((bound, end) => asRead(bound, end === 1, type, physical));
    return {
      mayHaveNull: nulls !== 0 || mayLackParent,
      mayHaveNaN,
      mayHaveValue: true,
      lower,
      upper,
      // Without a count of NULLs, the bounds could be a writer's placeholders for no value at all.
      exact: typeof lower === "bigint" && typeof upper === "bigint" && nulls !== undefined && !mayLackParent,
      nullCount: mayLackParent ? undefined : nulls,
    };
  };
}

/** Follows `readPrimitive`. Each conversion keeps the order of values, so a bound stays one. */
function asRead(bound: StoredBound, isUpper: boolean, { kind }: PrimitiveType, physical: string) {
  if (typeof bound === "number") return kind === "float" ? Math.fround(bound) : bound;
  if (typeof bound === "object") {
    // A cast between a UUID and its text changes the bytes.
    if (kind === "uuid") return bound.length === 16 && /\(16\)($|:UUID)/.test(physical) ? bound : undefined;
    if (physical.endsWith(":UUID")) return undefined;
    // No text holds the byte FF, so this covers a bound that was cut short without being rounded up.
    return kind === "string" && isUpper ? Buffer.concat([bound, Buffer.of(0xff)]) : bound;
  }
  if (kind !== "date" && !kind.startsWith("time")) return bound;
  const unit = NANOS[/DATE|MILLIS|MICROS|NANOS/.exec(physical)?.[0] ?? ""];
  if (!unit || physical.endsWith("TIME(NANOS,utc)")) return undefined;
  const nanos = bound * unit;
  if (nanos < FIRST_NANO || nanos >= LAST_NANO) return undefined;
  if (kind === "date") return bound;
  if (!kind.endsWith("_ns") && unit !== 1n) return nanos / 1000n;
  if (nanos <= 1n - 2n ** 63n || nanos >= 2n ** 63n - 1n) return undefined;
  return kind.endsWith("_ns") ? nanos : floorDivide(nanos, 1000n);
}
