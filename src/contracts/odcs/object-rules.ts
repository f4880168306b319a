import {
  type Check,
  COMPARISON_WORDS,
  type ColumnPath,
  type Operator,
  pathName,
  pathNames,
  type Rule,
  type ValueTest,
} from "../contract.js";
import type { FileLocation } from "./file-location.js";
import { PROPERTY_PLACEHOLDER, qualityRules, withPattern } from "./quality-rules.js";
import { relationshipRules } from "./relationship-rules.js";
import { type LogicalTypeOptions, type Property, physicalNameOf, type SchemaObject } from "./schema.js";

const MAX_VALUES_SHOWN = 8;

interface PropertyEntry {
  readonly property: Property;
  readonly column: ColumnPath;
  readonly location: FileLocation;
}

/** Every rule that one entry of `schema` states, at any depth. */
export function objectRules(object: SchemaObject, objects: readonly SchemaObject[], location: FileLocation): Rule[] {
  const columns = membersOf(object.properties, [], location);
  const key = columns.filter(({ property }) => property.primaryKey);
  const keyColumns = key.map(({ column }) => column);
  return [
    ...key.slice(0, 1).map(
      (first): Rule => ({
        label: `${pathNames(keyColumns)} is the primary key`,
        check: { kind: "key", columns: keyColumns },
        formulas: key.flatMap((each) => formulasOf(each) ?? []),
        place: first.location.at("primaryKey").place,
      }),
    ),
    ...columns.flatMap((each) => columnRules(each, object, objects)),
    ...object.quality.flatMap((each, i) => qualityRules(each, object, undefined, location.at("quality", i))),
    ...object.relationships.flatMap((each, i) =>
      relationshipRules(each, { objects, object }, location.at("relationships", i)),
    ),
  ];
}

function columnRules(
  { property, column, location }: PropertyEntry,
  object: SchemaObject,
  objects: readonly SchemaObject[],
): Rule[] {
  const rules = [
    ...propertyRules({ property, column, location }),
    ...optionRules(property.logicalTypeOptions ?? {}, column, location.at("logicalTypeOptions")),
    ...property.quality.flatMap((each, i) => qualityRules(each, object, column, location.at("quality", i))),
    ...property.relationships.flatMap((each, i) =>
      relationshipRules(each, { objects, object, column }, location.at("relationships", i)),
    ),
  ];
  const formulas = formulasOf({ property, column, location });
  if (!formulas) return rules;
  return rules.map((rule) => {
    const { check } = rule;
    // A query that does not ask for the column runs without it.
    if (check.kind === "sql" && !PROPERTY_PLACEHOLDER.test(check.query))
      return { ...rule, check: { ...check, column: undefined } };
    return check.kind === "rows" ? rule : { ...rule, formulas };
  });
}

/** A measure, or a dimension with a formula, belongs to a view of the table, which need not store it. */
function formulasOf({ property: { semanticType, transformLogic }, column }: PropertyEntry): ColumnPath[] | undefined {
  const role = semanticType?.toLowerCase();
  return role === "measure" || (role === "dimension" && transformLogic) ? [column] : undefined;
}

export function membersOf(properties: readonly Property[], parent: ColumnPath, owner: FileLocation): PropertyEntry[] {
  return properties.flatMap((property, index) => {
    const location = owner.at("properties", index);
    const name = physicalNameOf(property);
    return name === undefined ? location.mistake("needs a name.") : withMembers(property, [...parent, name], location);
  });
}

function withMembers(property: Property | undefined, column: ColumnPath, location: FileLocation): PropertyEntry[] {
  if (!property) return [];
  return [
    { property, column, location },
    ...membersOf(property.properties, column, location),
    ...withMembers(property.items, [...column, "element"], location.at("items")),
    ...withMembers(property.map?.key, [...column, "key"], location.at("map", "key")),
    ...withMembers(property.map?.value, [...column, "value"], location.at("map", "value")),
  ];
}

function propertyRules({ property, column, location }: PropertyEntry): Rule[] {
  const { logicalType: logical, physicalType: physical, required, unique, enum: values } = property;
  const rules: Rule[] = [];
  const add = (key: string, says: string, check: Check) =>
    rules.push({ label: `${pathName(column)} ${says}`, check, place: location.at(key).place });

  const type = physical ?? logical;
  if (type) add("name", `must exist, as ${type}`, { kind: "type", column, logical, physical });
  else add("name", "must exist", { kind: "present", column });
  if (required) add("required", "is required", { kind: "values", column, test: { kind: "null" } });
  if (unique) add("unique", "must be unique", { kind: "duplicates", columns: [column] });
  if (values?.length) {
    const shown = values.length > MAX_VALUES_SHOWN ? `${values.length} listed values` : values.map(String).join(", ");
    add("enum", `must be one of ${shown}`, { kind: "values", column, test: { kind: "invalid", values } });
  }
  return rules;
}

const SIZES = [
  ["minLength", ">=", "characters"],
  ["maxLength", "<=", "characters"],
  ["minItems", ">=", "items"],
  ["maxItems", "<=", "items"],
  ["minProperties", ">=", "properties"],
  ["maxProperties", "<=", "properties"],
] as const;

const BOUNDS = [
  ["minimum", ">=", "exclusiveMinimum", ">"],
  ["maximum", "<=", "exclusiveMaximum", "<"],
] as const;

/** The rules in a property's `logicalTypeOptions`. */
function optionRules(options: LogicalTypeOptions, column: ColumnPath, location: FileLocation): Rule[] {
  const name = pathName(column);
  const rules: Rule[] = [];
  const add = (key: string, demand: string, test: ValueTest) =>
    rules.push({
      label: `${name} must ${demand}`,
      check: { kind: "values", column, test },
      place: location.at(key).place,
    });
  const { multipleOf, uniqueItems, pattern, format, defaultTimezone: timeZone, required = [] } = options;
  const addBound = (key: string, mustBe: Operator, value: string | number) =>
    add(key, `be ${COMPARISON_WORDS[mustBe]} ${value}`, { kind: "bound", mustBe, value, format, timeZone });

  for (const [key, mustBe, things] of SIZES) {
    const value = options[key];
    if (value !== undefined)
      add(key, `have ${COMPARISON_WORDS[mustBe]} ${value} ${things}`, { kind: "size", mustBe, value });
  }
  for (const [key, loosely, exclusiveKey, strictly] of BOUNDS) {
    const [value, exclusive] = [options[key], options[exclusiveKey]];
    if (value !== undefined) addBound(key, exclusive === true ? strictly : loosely, value);
    if (exclusive !== undefined && typeof exclusive !== "boolean") addBound(exclusiveKey, strictly, exclusive);
  }

  if (multipleOf) add("multipleOf", `be a multiple of ${multipleOf}`, { kind: "multiple", of: multipleOf });
  if (uniqueItems) add("uniqueItems", "not repeat an item", { kind: "repeated-items" });
  if (pattern !== undefined) {
    const here = location.at("pattern");
    const check = withPattern(pattern, { kind: "values", column, test: { kind: "invalid", pattern } }, here);
    rules.push({ label: `${name} must match ${pattern}`, check, place: here.place });
  }
  if (format !== undefined) {
    const check = { kind: "not-run", why: "formats are not checked" } as const;
    rules.push({ label: `${name} has the format ${format}`, check, place: location.at("format").place });
  }
  for (const member of required) {
    rules.push({
      label: `${name}.${member} is required`,
      check: { kind: "values", column: [...column, member], test: { kind: "null" } },
      place: location.at("required").place,
    });
  }
  return rules;
}
