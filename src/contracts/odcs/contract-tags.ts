import type { FileTags } from "../../access/tag-record.js";
import { tagName } from "../../access/tags.js";
import type { ColumnTag } from "../../config/config.js";
import { messageOf } from "../../errors.js";
import { joinName, splitName } from "../../table/names.js";
import { isRecord } from "../../text-files/validation.js";
import { parseYaml, validate } from "../../text-files/yaml-file.js";
import { FileLocation } from "./file-location.js";
import { membersOf } from "./object-rules.js";
import { salvageTableNames } from "./salvage-table-names.js";
import { CONTRACT_YAML, odcs, physicalNameOf, resembles } from "./schema.js";

/**
 * The `classification` and `tags` of each property. A key that is a letter off counts, or its mask would be lost.
 * Throws INVALID_ARGUMENT only when the text is not YAML.
 */
export function contractTags(text: string, file: string): FileTags {
  const yaml = parseYaml(text, file, CONTRACT_YAML);
  try {
    const objects = isRecord(yaml.value) && yaml.value.kind === "DataProduct" ? [] : validate(yaml, odcs).schema;
    const root = new FileLocation(yaml);
    const tables = objects.map((object) => ({ object, table: splitName(physicalNameOf(object) ?? "") }));
    const columns = tables.flatMap(({ object, table }) =>
      membersOf(object.properties, [], root).flatMap(({ property, column }) =>
        Object.entries(property)
          .flatMap(([key, value]) => (resembles(key, "classification", 2) || resembles(key, "tags", 1) ? value : []))
          .flatMap((value) => String(value).split(","))
          .map((tag): ColumnTag => ({ subject: joinName(table), table, column, tag: tagName(tag) })),
      ),
    );
    if (root.problems.length) throw new Error(`${file}: a property needs a name.`);
    return { subjects: tables.map(({ table }) => joinName(table)), columns, faults: [] };
  } catch (error) {
    const named = salvageTableNames(text);
    const faults = (named.length ? named : [[]]).map((table) => ({ table, problem: messageOf(error) }));
    return { subjects: [], columns: [], faults };
  }
}
