import type { AvroValue } from "../formats/avro-decoder.js";
import { damaged } from "../formats/damage.js";
import {
  ALWAYS,
  boundsOf,
  compileFilter,
  type Extent,
  extentMightMatch,
  extentOf,
  isFloating,
  type MightMatch,
} from "./extent.js";
import type { Filter } from "./filter.js";
import { fieldById } from "./history.js";
import type { StoredPartition } from "./manifest.js";
import type { FieldSummary } from "./manifest-list.js";
import { project } from "./projection.js";
import { partitionValue } from "./stored-value.js";
import type { PartitionField, PartitionSpec, TableMetadata } from "./table.js";
import { parseTransform, resultType, type Transform } from "./transforms.js";
import { type IcebergType, pathTo, type Schema, type Value } from "./types.js";

/** What the files of one partition have in common. */
export interface Partition {
  readonly key: string;
  readonly identityValues: ReadonlyMap<number, Value | null>;
}

/** One partition spec, bound to the schema and the filter of one scan. */
export interface Partitioning {
  readonly unpartitioned: boolean;
  manifestMightMatch(summaries: readonly FieldSummary[] | undefined): boolean;
  /** Undefined when no row in the partition can match the filter. */
  select(stored: StoredPartition): Partition | undefined;
}

interface BoundField extends PartitionField {
  readonly position: number;
  /** Absent when the transform or the source column is unknown. */
  readonly known?: { readonly transform: Transform; readonly source: IcebergType; readonly result: IcebergType };
}

/** The extent of a partition field, where there is one to be had. */
type Extents = (field: BoundField, type: IcebergType) => Extent | undefined;

export function bindPartitioning(
  metadata: TableMetadata,
  schema: Schema,
  spec: PartitionSpec,
  filter: Filter,
): Partitioning {
  const fields = spec.fields
    .map((field, position): BoundField => {
      const transform = parseTransform(field.transform);
      const source = (pathTo(schema.fields, field.sourceId) ?? fieldById(metadata, field.sourceId))?.at(-1)?.type;
      const known = transform && source && { transform, source, result: resultType(transform, source) };
      return { ...field, position, known };
    })
    .filter((field) => field.transform !== "void");
  const mightMatch = partitionFilter(
    fields.filter((field) => !hashChanged(metadata, field)),
    filter,
  );

  function storedValue({ fieldIds, values }: StoredPartition, field: BoundField): AvroValue {
    const byId = fieldIds.indexOf(field.fieldId);
    const value = values[byId === -1 && values.length === spec.fields.length ? field.position : byId];
    if (value === undefined) throw damaged("A manifest", "its partitions do not fit their spec");
    return value;
  }

  return {
    unpartitioned: fields.length === 0,

    manifestMightMatch: (summaries) =>
      summaries?.length !== spec.fields.length ||
      mightMatch((field, type) => summaryExtent(summaries[field.position] ?? {}, type)),

    select(stored) {
      const extents: Extents = (field, type) => {
        const value = partitionValue(storedValue(stored, field), type);
        return value === undefined ? undefined : extentOf(value);
      };
      if (!mightMatch(extents)) return undefined;

      const identityValues = new Map<number, Value | null>();
      const parts = fields.map((field) => {
        const raw = storedValue(stored, field);
        const value = field.known && partitionValue(raw, field.known.result);
        if (field.known?.transform.kind === "identity") {
          if (value === undefined) throw damaged("A manifest", "a partition value does not fit its column's type");
          identityValues.set(field.sourceId, value);
        }
        return keyPart(value === undefined ? raw : value);
      });
      return { key: `${spec.id}:${parts.join()}`, identityValues };
    },
  };
}

/** A date and the timestamp that it was promoted to fall in different buckets. */
function hashChanged(metadata: TableMetadata, { known, sourceId }: BoundField): boolean {
  if (known?.transform.kind !== "bucket" || !known.source.kind.startsWith("timestamp")) return false;
  return metadata.schemas.some((schema) => pathTo(schema.fields, sourceId)?.at(-1)?.type.kind === "date");
}

function partitionFilter(fields: readonly BoundField[], filter: Filter): MightMatch<Extents> {
  return compileFilter<Extents>(filter, (predicate) => {
    const tests = fields.flatMap((field) => {
      const { known } = field;
      if (!known || field.sourceId !== predicate.fieldId) return [];
      const test = compileFilter(project(predicate, known.transform, known.source), extentMightMatch);
      return (extents: Extents) => {
        const extent = extents(field, known.result);
        return !extent || test(extent);
      };
    });
    return tests.length === 0 ? ALWAYS : (extents) => tests.every((test) => test(extents));
  });
}

function summaryExtent(summary: FieldSummary, type: IcebergType): Extent {
  return {
    mayHaveNull: summary.containsNull !== false,
    mayHaveNaN: isFloating(type) && summary.containsNaN !== false,
    // Missing bounds ought to mean that every value is null, but may also mean a writer that left them out.
    mayHaveValue: true,
    ...boundsOf(type, summary.lowerBound, summary.upperBound),
  };
}

function keyPart(value: Value | AvroValue): string {
  if (typeof value === "string") return JSON.stringify(value);
  if (value instanceof Uint8Array) return `x${Buffer.from(value).toString("hex")}`;
  return Object.is(value, -0) ? "-0" : String(value);
}
