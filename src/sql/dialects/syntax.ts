import type { Term, Type } from "./term.js";

/** Operators and other syntax are calls too, under a symbol or an upper-case name. A function's name is in lower case. */
export interface Call {
  readonly kind: "call";
  readonly name: string;
  readonly args: readonly Expression[];
  readonly distinct?: boolean;
  readonly order?: readonly SortKey[];
  readonly filter?: Expression;
  readonly ignoresNulls?: boolean;
  readonly over?: Window;
}

export type Expression =
  | Call
  | { readonly kind: "literal"; readonly term: Term }
  | { readonly kind: "name"; readonly path: readonly string[] }
  | { readonly kind: "star"; readonly path: readonly string[]; readonly except?: readonly string[] }
  /** `size` is the length of a VARCHAR, or the digits of a timestamp's seconds. */
  | {
      readonly kind: "cast";
      readonly value: Expression;
      readonly type: Type;
      readonly size?: number;
      readonly isTry?: boolean;
    }
  | { readonly kind: "subquery"; readonly query: Query; readonly test?: "exists" | Expression };

export interface SortKey {
  readonly value: Expression;
  readonly descending: boolean;
  readonly nullsFirst: boolean;
}

export interface Window {
  /** The name of a window that this one adds to. */
  readonly base?: string;
  readonly partition: readonly Expression[];
  readonly order: readonly SortKey[];
  readonly frame?: {
    readonly unit: string;
    readonly bounds: readonly { readonly offset?: Expression; readonly sql: string }[];
  };
}

export interface Alias {
  readonly alias?: string;
  readonly columns?: readonly string[];
}

export type From =
  /** `index` counts the view's references to tables. */
  | (Alias & { readonly kind: "table"; readonly path: readonly string[]; readonly index: number })
  | (Alias & { readonly kind: "cte"; readonly cte: Cte })
  | (Alias & { readonly kind: "query"; readonly query: Query })
  | (Alias & { readonly kind: "unnest"; readonly value: Expression })
  | {
      readonly kind: "join";
      readonly type: "CROSS" | "INNER" | "LEFT" | "RIGHT" | "FULL" | "SEMI" | "ANTI";
      readonly left: From;
      readonly right: From;
      readonly on?: Expression;
      readonly using?: readonly string[];
    };

export interface Cte extends Alias {
  readonly alias: string;
  readonly query: Query;
}

export interface Select {
  readonly kind: "select";
  readonly distinct: boolean;
  readonly items: readonly { readonly value: Expression; readonly alias?: string }[];
  readonly from?: From;
  readonly where?: Expression;
  /** ROLLUP, CUBE, GROUPING SETS and each set in those are calls. */
  readonly groups?: readonly Expression[] | "all";
  readonly having?: Expression;
  readonly windows: ReadonlyMap<string, Window>;
}

export type Body =
  | Select
  | Query
  | { readonly kind: "values"; readonly rows: readonly (readonly Expression[])[] }
  | { readonly kind: "set"; readonly operator: string; readonly left: Body; readonly right: Body };

export interface Query {
  readonly kind: "query";
  readonly ctes: readonly Cte[];
  readonly body: Body;
  readonly order: readonly SortKey[];
  readonly limit?: string;
  readonly offset?: string;
}

export const call = (name: string, ...args: Expression[]): Call => ({ kind: "call", name, args });
export const literal = (term: Term): Expression => ({ kind: "literal", term });
