import type { z } from "zod";
import { LakehouseError } from "../errors.js";
import { didYouMean, nearest } from "../suggest.js";
import type { ArgumentSchema, InputSchema } from "./input-schema.js";

const EXPECTED: Readonly<Record<string, string>> = {
  string: "a string",
  int: "a whole number",
  number: "a number",
  boolean: "true or false",
  array: "a list",
};

/** Checks a call's arguments, after undoing what clients are known to do to them. Throws INVALID_ARGUMENT. */
export function parseArguments<Input extends z.ZodObject>(
  args: unknown,
  input: Input,
  { properties, required = [] }: InputSchema,
): z.output<Input> {
  if (typeof args !== "object" || args === null || Array.isArray(args)) {
    throw invalid("The arguments must be a JSON object.");
  }
  const schemas = new Map(Object.entries(properties));
  const given: Record<string, unknown> = {};
  for (const [name, value] of Object.entries(args)) {
    const schema = schemas.get(name);
    // Ignoring a misspelt `as_of` would answer a different question from the one asked.
    if (!schema) throw unknownArgument(name, [...schemas.keys()]);
    // Models and form-like clients fill every argument, and send "" for those that they do not mean.
    if (value === "" && !required.includes(name)) continue;
    if (value !== null && value !== undefined) given[name] = restore(name, value, schema);
  }

  const parsed = input.safeParse(given, { error: complaint });
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues.slice(0, 3).map(({ path: [name, index], message }) => {
    return `${typeof index === "number" ? `Item ${index + 1} of ` : ""}"${String(name)}" ${message}.`;
  });
  throw invalid(problems.join(" "));
}

/** Models send lists, numbers and booleans as JSON text, and ids as numbers. */
function restore(name: string, value: unknown, schema: ArgumentSchema): unknown {
  if (schema.type === "string") return typeof value === "number" ? digitsOf(name, value) : value;
  const decoded = typeof value === "string" ? decode(value) : value;
  const { items } = schema;
  if (!items) return decoded;
  if (Array.isArray(decoded)) return decoded.map((item) => restore(name, item, items));
  return typeof value === "string" && !value.trimStart().startsWith("[") ? [value] : value;
}

function digitsOf(name: string, value: number): string | number {
  if (Math.abs(value) > Number.MAX_SAFE_INTEGER) {
    throw invalid(
      `"${name}" arrived as a number too large to keep its digits. Send a snapshot id as a string, in quotes.`,
    );
  }
  return Number.isInteger(value) ? String(value) : value;
}

function decode(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

function complaint(issue: z.core.$ZodRawIssue): string {
  if (issue.input === undefined) return "is required";
  switch (issue.code) {
    case "invalid_type":
      return `must be ${EXPECTED[issue.expected] ?? issue.expected}`;
    case "invalid_value":
      return `must be one of ${issue.values.join(", ")}`;
    case "too_small":
      return typeof issue.input === "number" ? `must be at least ${issue.minimum}` : "must not be empty";
    case "too_big":
      if (typeof issue.input === "number") return `must be at most ${issue.maximum}`;
      return `must have at most ${issue.maximum} ${Array.isArray(issue.input) ? "items" : "characters"}`;
    default:
      return "is not valid";
  }
}

function unknownArgument(name: string, known: readonly string[]): LakehouseError {
  const hint = didYouMean(nearest(name, known, 1));
  return invalid(`There is no argument "${name.slice(0, 100)}".${hint} The arguments are: ${known.join(", ")}.`);
}

function invalid(message: string): LakehouseError {
  return new LakehouseError("INVALID_ARGUMENT", message);
}
