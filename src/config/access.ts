import { z } from "zod";
import { messageOf } from "../errors.js";
import { splitName } from "../table/names.js";
import { dependent, type KeyPath, listOf, named, refuse, section, text, yesOrNo } from "../text-files/validation.js";
import { configuredCatalog } from "./catalogs.js";
import { type AccessConfig, type Grant, MASKS, type Policy, type Principal } from "./config.js";

export interface AccessContext {
  readonly catalogs: readonly string[];
  readonly hasSecret: boolean;
  placeOf(path: KeyPath): string;
}

const scalar = z.union([z.string(), z.number(), z.boolean()]);
const attribute = z.union([scalar, z.array(scalar)], "must be text, a number, true or false, or a list of those.");

const dottedName = text.transform((name, context) => {
  try {
    return splitName(name);
  } catch (error) {
    return refuse(context, `is malformed: ${messageOf(error)}`);
  }
});

const column = dependent((name) => dottedName.transform(() => String(name)));

/** Schemas for single entries, so that a reload can validate each grant, principal and policy by itself. */
export function entrySchemas(catalogs: readonly string[], hasSecret: boolean) {
  const on = dottedName.transform(([catalog = "", ...below], context) => [
    configuredCatalog(catalog, catalogs, context),
    ...below,
  ]);
  const grant: z.ZodType<Grant> = z.strictObject({ role: text, on, privilege: z.enum(["read", "describe"]) });
  return { on, column, grant, principal: principal(catalogs), policy: policy(on, hasSecret) };
}

export function accessSchema({ catalogs, hasSecret, placeOf }: AccessContext): z.ZodType<AccessConfig> {
  const entry = entrySchemas(catalogs, hasSecret);
  return section({
    principals: principals(entry.principal),
    // `grants:` with every line commented out grants nothing; it must not open the lake.
    grants: listOf(entry.grant).optional(),
    policies: listOf(entry.policy).default([]),
  }).transform((access) => ({
    ...access,
    policies: access.policies.map((rule, index) => ({ ...rule, source: placeOf(["access", "policies", index]) })),
  }));
}

function principal(catalogs: readonly string[]): z.ZodType<Principal> {
  const catalog = z.string().transform((name, context) => configuredCatalog(name, catalogs, context));
  const sha256 = text.refine(
    (hex) => /^[0-9a-f]{64}$/i.test(hex),
    "must be the key's SHA-256 as 64 hex digits, not the key itself.",
  );
  return section({
    roles: listOf(text).default([]),
    attributes: named(attribute),
    "api-key-sha256": sha256.optional(),
    credentials: named(text, catalog),
  }).transform(
    (settings): Principal => ({
      roles: settings.roles,
      attributes: withoutPrototype(settings.attributes),
      apiKeySha256: settings["api-key-sha256"]?.toLowerCase(),
      credentials: withoutPrototype(settings.credentials),
    }),
  );
}

function principals(entry: z.ZodType<Principal>): z.ZodType<ReadonlyMap<string, Principal>> {
  return named(entry).transform((all, context) => {
    const owners = new Map<string, string>();
    for (const [name, { apiKeySha256 }] of all) {
      if (apiKeySha256 === undefined) continue;
      const owner = owners.get(apiKeySha256);
      if (owner === undefined) owners.set(apiKeySha256, name);
      else refuse(context, `is also the key of "${owner}". Give each principal its own.`, [name, "api-key-sha256"]);
    }
    return all;
  });
}

function policy(on: z.ZodType<string[]>, hasSecret: boolean): z.ZodType<Omit<Policy, "source">> {
  const mask = z
    .enum(MASKS)
    .refine((kind) => kind !== "hash" || hasSecret, `is a keyed hash, so the top-level key "secret" must be set.`);
  const rows = z.preprocess((value) => (typeof value === "boolean" ? String(value) : value), text);

  return z
    .strictObject({
      on,
      rows: rows.refine((filter) => filter.trim() !== "", "cannot be blank.").optional(),
      "if-present": yesOrNo.optional(),
      "current-names": yesOrNo.optional(),
      columns: named(mask, column),
      tags: named(mask, z.string().regex(/^[^[\],*]+$/, "must be one tag, without brackets, commas or *.")),
      except: listOf(text).default([]),
    })
    .transform(({ "if-present": ifPresent, "current-names": currentNames, tags, ...settings }, context) => {
      if (settings.rows === undefined && !settings.columns.size && !tags.size && !currentNames) {
        return refuse(context, 'restricts nothing. Give it "rows", "columns" or "tags".');
      }
      const columns = [...settings.columns].map(([name, mask]) => ({
        path: splitName(name),
        mask,
        ...(name.includes('"') && { quoted: true }),
      }));
      return {
        ...settings,
        columns,
        ...(ifPresent && { ifPresent }),
        ...(currentNames && { currentNames }),
        ...(tags.size > 0 && { tags: [...tags].map(([tag, mask]) => ({ tag, mask })) }),
      };
    });
}

function withoutPrototype<T>(entries: ReadonlyMap<string, T>): Record<string, T> {
  return Object.setPrototypeOf(Object.fromEntries(entries), null);
}
