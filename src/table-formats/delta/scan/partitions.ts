import { damaged } from "../../../file-formats/damage.js";
import { epochMicros, parseIsoDateTime } from "../../../table/calendar.js";
import type { DataType, Field, Schema, Value } from "../../../table/types.js";
import type { Json, Metadata } from "../log/actions.js";
import type { DeltaSchema } from "../schemas.js";

export interface Partition {
  readonly key: string;
  /** By field id, typed as in the schema being read. */
  readonly values: ReadonlyMap<number, Value | null>;
}

export function partitionFields({ partitionColumns }: Metadata, { fields }: Schema): Field[] {
  return (partitionColumns ?? []).map((name) => {
    const field =
      fields.find((each) => each.name === name) ??
      fields.find((each) => each.name.toLowerCase() === name.toLowerCase());
    if (!field) throw damaged("The table's schema", "it lacks a partition column");
    return field;
  });
}

/** Reads the `partitionValues` of a version's files. Files of one partition get the same object. */
export function partitionReader(fields: readonly Field[], own: DeltaSchema, read: Schema): (given: Json) => Partition {
  const columns = fields.map((field) => ({
    name: own.stored.find(({ id }) => id === field.id)?.name ?? "",
    field,
    type: read.fields.find(({ id }) => id === field.id)?.type,
  }));
  const partitions = new Map<string, Partition>();
  let last: { given: Json; partition: Partition } | undefined;
  return (given) => {
    if (last?.given === given) return last.partition;
    const texts = columns.map(({ name }) => textIn(given, name));
    const key = texts.length ? JSON.stringify(texts) : "";
    let partition = partitions.get(key);
    if (!partition) {
      const values = new Map<number, Value | null>();
      for (const [index, { field, type }] of columns.entries()) {
        const text = texts[index];
        const value = type && text ? parseValue(text, field.type.kind === "float" ? field.type : type) : null;
        if (value === undefined) throw damaged("The table's log", "a partition value does not fit its column's type");
        values.set(field.id, value);
      }
      partition = { key, values };
      partitions.set(key, partition);
    }
    last = { given, partition };
    return partition;
  };
}

/** Empty for NULL. */
function textIn(given: Json, name: string): string {
  const key = Object.hasOwn(given, name)
    ? name
    : Object.keys(given).find((each) => each.toLowerCase() === name.toLowerCase());
  const text = key === undefined ? "" : (given[key] ?? "");
  if (typeof text === "object") throw damaged("The table's log", "a partition value is not text");
  return String(text);
}

function parseValue(text: string, type: DataType): Value | undefined {
  switch (type.kind) {
    case "string":
      return text;
    case "binary":
      return Buffer.from(text);
    case "boolean":
      return /^(true|false)$/i.test(text) ? text.length === 4 : undefined;
    case "int":
    case "long": {
      const value = unscaled(text, 0);
      return value !== undefined && BigInt.asIntN(type.kind === "int" ? 32 : 64, value) === value ? value : undefined;
    }
    case "decimal": {
      const value = unscaled(text, type.scale);
      return value !== undefined && String(value).replace("-", "").length <= type.precision ? value : undefined;
    }
    case "float":
    case "double": {
      const value = Number(text.replace(/inf(inity)?$/i, "Infinity"));
      if (Number.isNaN(value) && !/^nan$/i.test(text)) return undefined;
      return type.kind === "float" ? Math.fround(value) : value;
    }
    case "date":
    case "timestamp":
    case "timestamptz": {
      // The writer's zone is not recorded, so a time without an offset is taken as UTC.
      const time = parseIsoDateTime(text);
      return time && (type.kind === "date" ? BigInt(time.day) : epochMicros(time));
    }
    default:
      return undefined;
  }
}

/** The digits of a number at this scale, unless that would round it. Java writes small decimals as `1E-7`. */
function unscaled(text: string, scale: number): bigint | undefined {
  const [, whole, fraction = "", exponent = 0] =
    /^([+-]?\d{1,80})(?:\.(\d{0,80}))?(?:e([+-]?\d\d?))?$/i.exec(text) ?? [];
  if (whole === undefined) return undefined;
  const [digits, shift] = [BigInt(whole + fraction), scale - fraction.length + Number(exponent)];
  const power = 10n ** BigInt(Math.abs(shift));
  return shift >= 0 ? digits * power : digits % power === 0n ? digits / power : undefined;
}
