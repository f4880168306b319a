type Properties = Readonly<Record<string, string>>;

/** What a catalog says about reaching one table's files. */
export interface StorageAccess {
  readonly config: Properties;
  readonly credentials: readonly { readonly prefix: string; readonly config: Properties }[];
}

export interface Vended {
  /** Empty for keys that came in `config`. */
  readonly prefix: string;
  readonly properties: Properties;
  readonly expiresAtMs?: number;
}

/** The S3 keys for a path: those with the longest matching prefix, else those in `config`. */
export function vendedFor({ config, credentials }: StorageAccess, path: string): Vended | undefined {
  const [best] = [...credentials, { prefix: "", config }]
    .filter((each) => hasKeys(each.config) && underOneScheme(path).startsWith(underOneScheme(each.prefix)))
    .sort((a, b) => underOneScheme(b.prefix).length - underOneScheme(a.prefix).length);
  if (!best) return undefined;
  // A session token belongs to its own keys.
  const { "s3.session-token": _, ...general } = config;
  return { prefix: best.prefix, properties: { ...general, ...best.config }, expiresAtMs: expiryOf(best.config) };
}

/** Until when every key in the reply is known to work. Temporary keys that state no expiry may fail at any time. */
export function goodUntilMs({ config, credentials }: StorageAccess): number {
  const keys = [config, ...credentials.map((each) => each.config)].filter(hasKeys);
  return Math.min(...keys.map((each) => expiryOf(each) ?? (each["s3.session-token"] ? 0 : Number.POSITIVE_INFINITY)));
}

export function hasAnyKeys({ config, credentials }: StorageAccess): boolean {
  return hasKeys(config) || credentials.some((each) => hasKeys(each.config));
}

function hasKeys(config: Properties): boolean {
  return Boolean(config["s3.access-key-id"] && config["s3.secret-access-key"]);
}

function expiryOf(config: Properties): number | undefined {
  return Number(config["s3.session-token-expires-at-ms"] ?? config["expiration-time"]) || undefined;
}

function underOneScheme(location: string): string {
  return location.replace(/^s3[an]?:/i, "s3:");
}
