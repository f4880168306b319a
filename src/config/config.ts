import type { AttributeValue } from "../caller.js";

/** Validated settings, with defaults applied, paths absolute, sizes in bytes and durations in milliseconds. */
export interface Config {
  /** The file that the settings came from, when there is one. */
  readonly file?: string;
  /** Never empty. The first is the default. No two names differ only in letter case. */
  readonly catalogs: readonly CatalogConfig[];
  readonly semanticModels?: string;
  readonly contracts?: string;
  readonly alerts?: { readonly webhook: string };
  /** An IANA name, in its proper letter case. */
  readonly timeZone: string;
  readonly secret?: string;
  readonly limits: Limits;
  readonly cache: {
    readonly path: string;
    readonly maxBytes: number;
    /** Remote files up to this size are fetched whole, and larger ones by column. */
    readonly wholeFileBytes?: number;
    readonly resultBytes: number;
    readonly rollups: boolean;
  };
  readonly audit: { readonly path: string };
  /** Where the tables that rules have covered are recorded. Absent for the sample lake, which keeps no record. */
  readonly coverage?: { readonly path: string };
  readonly exports: { readonly path: string; readonly keepMs: number };
  readonly trino?: TrinoConfig;
  readonly http?: HttpConfig;
  readonly flight?: FlightConfig;
  /** Present whenever the file has an `access` key, even with nothing under it. */
  readonly access?: AccessConfig;
}

export interface FlightConfig {
  /** Paths of PEM files. */
  readonly tls?: { readonly cert: string; readonly key: string };
  /** A proxy in front of the server ends TLS. */
  readonly tlsProxy: boolean;
}

interface CatalogBase {
  readonly name: string;
  /** Readable beyond each table's own location: absolute local paths, or in an object store, as `s3://bucket/prefix`. */
  readonly allowPaths: readonly string[];
  /** Iceberg's own properties under their own names: `s3.*`, `adls.*`, `gcs.*`, and for REST also `token`, `header.*` and the like. */
  readonly properties: Readonly<Record<string, string>>;
}

export interface FolderCatalogConfig extends CatalogBase {
  readonly type: "folder";
  /** An absolute local path, or in an object store, as `s3://bucket/prefix`. */
  readonly warehouse: string;
}

export interface SqlCatalogConfig extends CatalogBase {
  readonly type: "sql";
  readonly database:
    | { readonly kind: "sqlite"; readonly path: string }
    | { readonly kind: "postgresql"; readonly uri: string };
  /** An absolute local path, or in an object store, as `s3://bucket/prefix`. */
  readonly warehouse?: string;
}

export interface HiveCatalogConfig extends CatalogBase {
  readonly type: "hive";
  /** Replicas of one metastore, each as `thrift://host:port`. Never empty. */
  readonly uris: readonly string[];
  readonly warehouse?: string;
}

export interface GlueCatalogConfig extends CatalogBase {
  readonly type: "glue";
  readonly warehouse?: string;
}

export interface RestCatalogConfig extends CatalogBase {
  readonly type: "rest" | "unity";
  /** For `unity`, the host: it has no API path and no final slash. */
  readonly uri: string;
  readonly warehouse?: string;
  readonly identity: "shared" | "per-user" | "token-exchange";
  readonly accessDelegation: "vended-credentials" | "remote-signing" | "none";
  readonly tokenExchange?: {
    readonly uri: string;
    /** Absent for RFC 8693. */
    readonly grant?: "token-exchange" | "on-behalf-of";
    readonly credential?: string;
    readonly audience?: string;
    readonly scope?: string;
  };
}

export type CatalogConfig =
  FolderCatalogConfig | SqlCatalogConfig | HiveCatalogConfig | GlueCatalogConfig | RestCatalogConfig;

/** Whether every caller reaches the catalog with the same credentials. */
export const hasSharedIdentity = (catalog: CatalogConfig): boolean =>
  !("identity" in catalog) || catalog.identity === "shared";

export interface Limits {
  /** At most `maxRows`. */
  readonly defaultRows: number;
  readonly maxRows: number;
  readonly maxResultBytes: number;
  readonly maxExportBytes: number;
  readonly maxScanBytes: number;
  readonly timeoutMs: number;
  readonly memoryBytes: number;
  readonly concurrency: number;
}

export interface TrinoConfig {
  readonly uri: string;
  readonly user: string;
  /** At most one of these two, and only with https or a loopback address. */
  readonly password?: string;
  readonly token?: string;
  /** Trino's name for each of our catalogs that it can read. */
  readonly catalogs: ReadonlyMap<string, string>;
  readonly aboveBytes: number;
}

export interface HttpConfig {
  readonly publicUrl?: string;
  /** Absent when the file does not say; empty for an explicit `none`. */
  readonly auth?: readonly ("oidc" | "api-key")[];
  readonly issuer?: string;
  readonly audience?: string;
  readonly scopes: readonly string[];
  /** This server's own registration at the issuer, with which it signs in a person who opens an export's link. */
  readonly client?: { readonly id: string; readonly secret?: string };
  /** As a browser writes them in `Origin`. */
  readonly allowedOrigins: readonly string[];
  readonly claims: {
    readonly principal: string;
    readonly roles?: string;
    /** The claim that gives each attribute. */
    readonly attributes: ReadonlyMap<string, string>;
  };
  /** For each caller. The whole allowance may be spent at once, and comes back evenly over the period. */
  readonly rateLimit: { readonly requests: number; readonly perMs: number };
  /** The role that may read `/metrics`. */
  readonly metricsRole: string;
}

export interface AccessConfig {
  readonly principals: ReadonlyMap<string, Principal>;
  /** Absent: the catalog decides what is visible. Empty: nothing is. */
  readonly grants?: readonly Grant[];
  readonly policies: readonly Policy[];
  /** From the models and contracts. Given with each call, if a policy masks by tag. */
  readonly tags?: DeclaredTags;
  /** After an edit: those who are refused because their entry has a mistake, or may be only half saved. */
  readonly suspended?: ReadonlyMap<string, "broken" | "changing">;
  /** After an edit: the file cannot be read, so every call is refused. */
  readonly unreadable?: boolean;
}

/** Its records have no prototype, so that `constructor` or `__proto__` is a name like any other. */
export interface Principal {
  readonly roles: readonly string[];
  readonly attributes: Readonly<Record<string, AttributeValue>>;
  /** Lower-case hex. */
  readonly apiKeySha256?: string;
  /** By catalog name. */
  readonly credentials: Readonly<Record<string, string>>;
}

export interface Grant {
  readonly role: string;
  /** The catalog as `catalogs` spells it, then any namespaces and table as they were written. */
  readonly on: readonly string[];
  readonly privilege: "read" | "describe";
}

/** Weakest first. */
export const MASKS = ["last4", "hash", "redact", "hide"] as const;
export type Mask = (typeof MASKS)[number];
/** The masks of columns that a caller knows of. */
export type ShownMask = Exclude<Mask, "hide">;

export interface ColumnMask {
  /** `*` in it stands for any characters. */
  readonly path: readonly string[];
  readonly mask: Mask;
  /** Written in double quotes, so its punctuation is part of a name. */
  readonly quoted?: boolean;
  /** It comes from a tag, whose column the table may lack. */
  readonly tagged?: "named" | "inferred";
}

export interface ColumnTag {
  /** The table or query whose description holds the tag. */
  readonly subject: string;
  /** As written, so it may be only the end of a name. */
  readonly table: readonly string[];
  readonly column: readonly string[];
  readonly tag: string;
  /** It is one of several things that a name in SQL could mean. */
  readonly inferred?: boolean;
}

/** A mistake that may hide tags of the tables whose names end in `table`. */
export interface TagFault {
  readonly table: readonly string[];
  readonly problem: string;
}

export interface DeclaredTags {
  readonly columns: readonly ColumnTag[];
  readonly faults: readonly TagFault[];
}

export interface Policy {
  /** A catalog, namespace or table, in the same form as a grant's `on`. */
  readonly on: readonly string[];
  readonly rows?: string;
  /** It skips a table that never had any column of `rows`, and masks that name no column. */
  readonly ifPresent?: boolean;
  /** The operator vouches that the policies on what this covers go by today's column names. */
  readonly currentNames?: boolean;
  readonly columns: readonly ColumnMask[];
  /** Never empty. */
  readonly tags?: readonly { readonly tag: string; readonly mask: Mask }[];
  /** Roles that the policy does not bind. */
  readonly except: readonly string[];
  /** An edit left a mistake in this policy, so every table that it covers is refused. */
  readonly broken?: boolean;
  /** `file:line`, for the operator. */
  readonly source: string;
}
