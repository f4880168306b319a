import { childrenOf, type Field, type IcebergType, pathTo } from "./types.js";

/** Whether values written as `from` can be read as `to`, by the specification's promotions. Members are judged apart. */
export function canPromote(from: IcebergType, to: IcebergType): boolean {
  if (from.kind === "decimal")
    return to.kind === "decimal" && to.scale === from.scale && to.precision >= from.precision;
  if (from.kind === to.kind || from.kind === "unknown") return true;
  return ["int>long", "float>double", "date>timestamp", "date>timestamp_ns"].includes(`${from.kind}>${to.kind}`);
}

/** Whether data written under one schema can be read under another. A replaced table keeps ids but not types. */
export function readableAs(written: readonly Field[], read: readonly Field[]): boolean {
  return read.every((field) => {
    const before = pathTo(written, field.id)?.at(-1);
    return (!before || canPromote(before.type, field.type)) && readableAs(written, childrenOf(field.type));
  });
}
