import { suggestedMask } from "../../access/personal-columns.js";
import { caseless, groupedCaseless } from "../../access/rules.js";
import { quoteName } from "../../sql/quote.js";
import { joinName, type TableName, wordsOf } from "../../table/names.js";
import type { DataType } from "../../table/types.js";
import type { DraftedTable, TableProfile } from "./discovery/profile.js";
import { fileStem, yamlText } from "./files.js";
import { literal } from "./settings.js";

const HEADER = `Drafted by \`lakehouse-mcp init\`, and yours to edit. Every rule held on that day.
With onFailure: warn, answers from a table that breaks one carry a notice. pin serves the last good snapshot; block refuses.`;

/** A type that the standard has no word for is only required to exist. */
const LOGICAL_TYPES: Partial<Record<DataType["kind"], string>> = {
  boolean: "boolean",
  int: "integer",
  long: "integer",
  float: "number",
  double: "number",
  decimal: "number",
  date: "date",
  time: "time",
  timestamp: "timestamp",
  timestamptz: "timestamp",
  timestamp_ns: "timestamp",
  timestamptz_ns: "timestamp",
  string: "string",
  uuid: "string",
  struct: "object",
  map: "object",
  list: "array",
};

/** In the Open Data Contract Standard. */
export function contractText({ table, description, fields, keys: [key = []], required }: DraftedTable): string {
  const properties = fields.map((field) => ({
    name: field.name,
    description: field.doc || undefined,
    logicalType: LOGICAL_TYPES[field.type.kind],
    ...(key.includes(field) && { primaryKey: true, primaryKeyPosition: key.indexOf(field) + 1 }),
    ...(required.has(field) && { required: true }),
  }));
  const contract = {
    apiVersion: "v3.1.0",
    kind: "DataContract",
    id: fileStem(table),
    name: table.name,
    version: "1.0.0",
    status: "active",
    customProperties: [{ property: "onFailure", value: "warn" }],
    schema: [{ name: table.parts.at(-1), physicalName: table.name, description, properties }],
  };
  return yamlText(contract, HEADER);
}

const LINEAGE_HEADER = `Drafted by \`lakehouse-mcp init\` from dbt's manifest. Only those who may see all of its tables are shown it.`;

export function lineageText(table: TableName, parents: readonly TableName[]): string {
  const front = { title: `Lineage of ${table.name}`, tables: [table, ...parents].map(({ name }) => name) };
  const body = `dbt builds ${table.name} from ${parents.map(({ name }) => name).join(", ")}.`;
  return `---\n${yamlText(front, LINEAGE_HEADER)}---\n\n${body.replace(/\s+/g, " ").replace(/[\\`*[\]<>]/g, "\\$&")}\n`;
}

const POLICIES_HEADER = `Drafted by \`lakehouse-mcp init\`, for the columns that look personal.
Review them. They protect nothing unless they are in lakehouse.yaml, where a hash needs \`secret\` too.`;

export function policiesText(tables: readonly Pick<TableProfile, "table" | "personal">[]): string {
  const masks = new Map<string, Map<string, string>>();
  const spellings = groupedCaseless(
    tables.flatMap(({ personal }) => personal),
    ({ path }) => wordsOf(path.join(" ")).join(""),
  );
  for (const { table, personal } of tables) {
    for (const { path, kind, isEvident } of personal) {
      // On the namespace, a mask also covers tomorrow's copy of the table.
      const on = literal(joinName(isEvident ? table.parts.slice(0, -1) : table.parts));
      // Without quotes, `first_name` would be taken for a misspelling of another table's `firstname`.
      const hasTwin = spellings
        .get(wordsOf(path.join(" ")).join(""))
        ?.some((other) => caseless(joinName(other.path)) !== caseless(joinName(path)));
      const name = literal(hasTwin ? path.map(quoteName).join(".") : joinName(path));
      masks.set(on, (masks.get(on) ?? new Map()).set(name, suggestedMask(kind)));
    }
  }
  const policies = [...masks].map(([on, columns]) => ({ on, columns, except: ["admin"] }));
  return yamlText({ access: { policies } }, POLICIES_HEADER);
}
