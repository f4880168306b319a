export type AttributeValue = string | number | boolean | readonly (string | number | boolean)[];

/** Who asks, as the transport established it. The access rules add the roles and attributes that they hold. */
export interface Caller {
  /** Absent for the local user of a lake that has no access rules. */
  readonly principal?: string;
  /** True when a token or key proved the name, which makes the caller known even if no access rule lists it. */
  readonly verified?: boolean;
  readonly roles: readonly string[];
  readonly attributes: Readonly<Record<string, AttributeValue>>;
  /** The caller's own bearer token. It goes only to a token-exchange endpoint, never to a catalog or a log. */
  readonly token?: string;
  /** The principal's own credential for each catalog, from the access rules. */
  readonly credentials?: Readonly<Record<string, string>>;
}

/** One call on behalf of one caller. */
export interface Call {
  readonly caller: Caller;
  /** Aborts when the caller cancels or the deadline passes. Its reason is the error to throw. */
  readonly signal: AbortSignal;
  /** Tells a waiting client that slow work is moving. */
  progress(message: string): void;
}
