import { z } from "zod";

/** The part of JSON Schema that every client accepts. One keyword that a client rejects can hide all the tools. */
export type ArgumentSchema = {
  readonly type: "string" | "integer" | "number" | "boolean" | "array";
  readonly description?: string;
  readonly enum?: readonly unknown[];
  readonly minimum?: number;
  readonly items?: ArgumentSchema;
};

export type InputSchema = {
  readonly type: "object";
  readonly properties: Readonly<Record<string, ArgumentSchema>>;
  readonly required?: readonly string[];
};

/** What `tools/list` publishes. The zod schema may be stricter, and is what arguments are checked against. */
export function portableSchema(input: z.ZodObject): InputSchema {
  const { properties = {}, required } = z.toJSONSchema(input, { io: "input" });
  return {
    type: "object",
    properties: Object.fromEntries(Object.entries(properties).map(([name, schema]) => [name, portable(name, schema)])),
    ...(required?.length ? { required } : {}),
  };
}

function portable(name: string, schema: z.core.JSONSchema.JSONSchema["items"]): ArgumentSchema {
  if (typeof schema === "object" && !Array.isArray(schema)) {
    const { type, description, minimum } = schema;
    const described = description === undefined ? {} : { description };
    if (type === "array") return { type, items: portable(name, schema.items), ...described };
    if (type === "string") return { type, ...(schema.enum && { enum: schema.enum }), ...described };
    if (type === "integer" || type === "number")
      return { type, ...(minimum !== undefined && { minimum }), ...described };
    if (type === "boolean") return { type, ...described };
  }
  throw new Error(`The argument "${name}" must be a string, a number, a boolean or a list of one of these.`);
}
