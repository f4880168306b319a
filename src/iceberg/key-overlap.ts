import { type Extent, extentsMightMeet } from "./extent.js";
import { columnExtent, type MeasuredFile } from "./file-pruning.js";
import type { MappedField } from "./table.js";
import type { Schema } from "./types.js";

/** Given an equality-delete file, tests whether a data file might hold one of its keys. */
export type KeyOverlap = (deletes: MeasuredFile) => (data: MeasuredFile) => boolean;

/**
 * Only key columns count: the others in a delete file need not resemble the rows that it deletes. The query's filter
 * plays no part, since a deleted row must stay hidden even where the filter would drop it later.
 */
export function keyOverlap(schema: Schema, nameMapping?: readonly MappedField[]): KeyOverlap {
  // Each data file meets many deletes, so its statistics are decoded once.
  const columns = new Map<number, ((file: MeasuredFile) => Extent) | undefined>();
  const columnFor = (id: number) => {
    if (!columns.has(id)) {
      const measure = columnExtent(id, schema, nameMapping);
      columns.set(id, measure && remembered(measure));
    }
    return columns.get(id);
  };

  return (deletes) => {
    const keys = (deletes.file.equalityIds ?? []).flatMap((id) => {
      const measure = columnFor(id);
      return measure ? [{ measure, deleted: measure(deletes) }] : [];
    });
    return (data) => keys.every(({ measure, deleted }) => extentsMightMeet(deleted, measure(data)));
  };
}

function remembered(measure: (file: MeasuredFile) => Extent): (file: MeasuredFile) => Extent {
  const known = new Map<MeasuredFile, Extent>();
  return (file) => {
    let extent = known.get(file);
    if (!extent) {
      extent = measure(file);
      known.set(file, extent);
    }
    return extent;
  };
}
