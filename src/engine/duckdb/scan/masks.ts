import { createHmac } from "node:crypto";
import { hasMask } from "../../../access/masks.js";
import type { Mask } from "../../../config/config.js";
import { sqlType, withSqlNames } from "../../../sql/column-types.js";
import { quoteName, quoteText } from "../../../sql/quote.js";
import { childrenOf, type Field } from "../../../table/types.js";

/** HMAC's two padded keys. They are variables because a key written into the SQL shows up in DuckDB's errors. */
export function hashKeyVariables(secret: string): [string, Uint8Array][] {
  const key = Buffer.alloc(64);
  createHmac("sha256", secret).update("hash mask").digest().copy(key);
  return [
    ["hash_inner", key.map((byte) => byte ^ 0x36)],
    ["hash_outer", key.map((byte) => byte ^ 0x5c)],
  ];
}

/** SQL for a field's value as the caller may see it. */
export function masked(value: string, field: Field, masks: ReadonlyMap<number, Mask>, depth = 0): string {
  const mask = masks.get(field.id);
  if (mask === "redact" || mask === "hide") return `CAST(NULL AS ${sqlType(field.type)})`;
  if (mask === "last4") return lastFour(`CAST(${value} AS VARCHAR)`);
  const visible = childrenOf(field.type).some((child) => hasMask(child, masks))
    ? rebuilt(value, field, masks, depth)
    : value;
  return mask === "hash" ? keyedHash(visible, field) : visible;
}

function rebuilt(value: string, { type }: Field, masks: ReadonlyMap<number, Mask>, depth: number): string {
  const item = `m${depth}`;
  const inner = (sql: string, field: Field): string => masked(sql, field, masks, depth + 1);
  if (type.kind === "list") return `list_transform(${value}, lambda ${item}: ${inner(item, type.element)})`;
  if (type.kind === "map") {
    const entry = `{key: ${inner(`${item}.key`, type.key)}, value: ${inner(`${item}.value`, type.value)}}`;
    return `map_from_entries(list_transform(map_entries(${value}), lambda ${item}: ${entry}))`;
  }
  const stored = new Map(withSqlNames(childrenOf(type)).map((member) => [member.id, member.name]));
  const members = withSqlNames(childrenOf(type).filter((member) => masks.get(member.id) !== "hide")).map(
    (member) =>
      `${quoteName(member.name)} := ${inner(`struct_extract(${value}, ${quoteText(stored.get(member.id) ?? "")})`, member)}`,
  );
  return `CASE WHEN ${value} IS NOT NULL THEN struct_pack(${members.join(", ")}) END`;
}

/** A value of four characters or fewer, such as a PIN, would be shown whole. */
const lastFour = (text: string): string =>
  `CASE WHEN length(${text}) > 4 THEN right(${text}, 4) WHEN ${text} IS NOT NULL THEN '****' END`;

/** HMAC-SHA-256 of the value's text. `||` keeps NULL as NULL, and adding 0 makes -0.0 hash like the 0 that it equals. */
function keyedHash(value: string, { type }: Field): string {
  const plain = type.kind === "float" || type.kind === "double" ? `(${value} + 0)` : value;
  const inner = `sha256(getvariable('hash_inner') || encode(CAST(${plain} AS VARCHAR)))`;
  return `sha256(getvariable('hash_outer') || unhex(${inner}))`;
}
