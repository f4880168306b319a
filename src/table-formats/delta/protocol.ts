import { LakehouseError } from "../../errors.js";
import type { Definition } from "./log/delta-log.js";

const MAX_READER_VERSION = 3;
/** Writer features ask nothing of a reader. A preview's files are the same as those of the finished feature. */
const READER_FEATURES =
  /^(columnMapping|deletionVectors|timestampNtz|v2Checkpoint|vacuumProtocolCheck|(typeWidening|variantType|variantShredding)(-preview)?)$/;

/** A name from the log, made safe to show. */
export const shown = (name: string): string => name.replace(/[^\w(),. -]/g, "?").slice(0, 60);

/** UNSUPPORTED when reading the table as we do could give other rows than its writers meant. */
export function requireSupported({ protocol, metadata }: Definition): void {
  const refuse = (message: string) => new LakehouseError("UNSUPPORTED", message);
  const { minReaderVersion: version, readerFeatures } = protocol;
  if (version < 1 || version > MAX_READER_VERSION) {
    throw refuse(`Delta reader version ${version} is not supported. Versions 1 to ${MAX_READER_VERSION} are.`);
  }
  const unknown = readerFeatures?.filter((feature) => !READER_FEATURES.test(feature)) ?? [];
  if (unknown.length) {
    const names = unknown.slice(0, 10).map(shown).join(", ");
    const why = /catalog(Managed|Owned)/.test(names) ? " Only its catalog knows its latest commits." : "";
    throw refuse(`The table needs a Delta reader feature that is not supported: ${names}.${why}`);
  }
  const format = metadata.format?.provider ?? "parquet";
  if (format.toLowerCase() !== "parquet") throw refuse(`Data files in the format ${shown(format)} cannot be read.`);
}

/** Only with column mapping can a column be renamed. */
export function allowsMapping({ protocol }: Definition): boolean {
  return protocol.minReaderVersion === 2 || protocol.readerFeatures?.includes("columnMapping") === true;
}

export function mappingMode(definition: Definition): "none" | "name" | "id" {
  const setting = allowsMapping(definition) && definition.metadata.configuration?.["delta.columnMapping.mode"];
  const mode = String(setting || "none").toLowerCase();
  if (mode === "none" || mode === "name" || mode === "id") return mode;
  throw new LakehouseError("UNSUPPORTED", `The column mapping mode ${shown(mode)} is not supported.`);
}

/** The first version whose time is recorded in its commit. The times of those before it are their files'. */
export function firstInCommitTimestamp({ metadata: { configuration } }: Definition): number {
  if (String(configuration?.["delta.enableInCommitTimestamps"]).toLowerCase() !== "true") return Infinity;
  return Number(configuration?.["delta.inCommitTimestampEnablementVersion"]) || 0;
}
