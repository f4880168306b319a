import { isDeepStrictEqual } from "node:util";
import type { z } from "zod";
import { didYouMean, nearest } from "../../suggest.js";
import { check, isRecord, type KeyPath } from "../../text-files/validation.js";
import { parseYaml, type YamlFile } from "../../text-files/yaml-file.js";
import { allOf, effectsOf, filteredSource, type Level, withFilter, withOwnKeys } from "./extensions.js";
import {
  type Dataset,
  type Entry,
  FISCAL_GRAINS,
  GRAINS,
  grainCalled,
  type Metric,
  type Model,
  type ModelCalendar,
  type ModelField,
  named,
  type Relationship,
  unitsOf,
} from "./model.js";
import {
  calendarSchema,
  datasetSchema,
  fieldSchema,
  metricSchema,
  modelSchema,
  relationshipSchema,
  verifiedQuerySchema,
} from "./schema.js";

/** One file's part of the model. Throws INVALID_ARGUMENT only when the text is not YAML. */
export function readModel(source: string, file: string): Model {
  const { yaml, models } = modelsIn(source, file);
  return concatenate(models.map(({ value, at }) => new Reader(yaml).model(withOwnKeys(value), at)));
}

export function modelsIn(source: string, file: string): { yaml: YamlFile; models: { value: unknown; at: KeyPath }[] } {
  const yaml = parseYaml(source, file, {
    likePyYaml: { mayRepeat: (key) => /^(description|label|synonyms|ai_context)$/.test(key) },
  });
  const root = yaml.value ?? {};
  // Earlier Ossie wraps a list of models; since September 2026 one model sits at the root.
  const wrapped = isRecord(root) ? root.semantic_model : undefined;
  const inner = Array.isArray(wrapped) ? wrapped.map((value, index) => ({ value, at: ["semantic_model", index] })) : [];
  if (isRecord(wrapped)) inner.push({ value: wrapped, at: ["semantic_model"] });
  return { yaml, models: [{ value: root, at: [] }, ...inner] };
}

/** All files as one model. A name used twice disables both entries, since either could be the one that was meant. */
export function combineModels(parts: readonly Model[]): Model {
  const whole = concatenate(parts);
  const problems = [...whole.problems];
  const broken = <T extends Entry>(entry: T, cause: string): T => {
    const problem = `${entry.place}: ${cause}`;
    problems.push(problem);
    return { ...entry, problem: entry.problem ?? problem };
  };
  const distinct = <T extends Entry>(entries: readonly T[], kind: string): T[] => {
    const first = new Map<string, T>();
    for (const entry of entries) {
      const earlier = first.get(entry.name.toLowerCase());
      const twice = earlier && broken(entry, `${kind} "${entry.name}" is already defined at ${earlier.place}.`);
      first.set(entry.name.toLowerCase(), earlier ? { ...earlier, problem: twice?.problem } : entry);
    }
    return [...first.values()];
  };

  const datasets = distinct(whole.datasets, "dataset").map((written) => {
    const each = { ...written, fields: distinct(written.fields, "field") };
    const [unknown] = (each.joinPaths ?? []).flatMap(({ name, paths }) =>
      named(whole.datasets, name) ? paths.flat().filter((step) => !named(whole.relationships, step)) : name,
    );
    return unknown === undefined
      ? each
      : broken(each, `the join_paths of "${each.name}" name "${unknown}", which is not defined.`);
  });
  const relationships = distinct(whole.relationships, "relationship").map((each) => {
    const unknown = [each.from, each.to].find((name) => !named(datasets, name));
    if (unknown === undefined || each.problem) return each;
    const suggestion = didYouMean(
      nearest(
        unknown,
        datasets.map(({ name }) => name),
      ),
    );
    return broken(each, `relationship "${each.name}" names no dataset "${unknown}".${suggestion}`);
  });
  const { calendar } = whole;
  const units = [
    ...GRAINS,
    ...(calendar?.fiscalYearStarts ? FISCAL_GRAINS : []),
    ...(calendar?.table?.grains.keys() ?? []),
  ];
  const metrics = distinct(whole.metrics, "metric").map((each) => {
    const unknown = unitsOf(each.window, each.offset ? [each.offset] : []).find((unit) => !grainCalled(unit, units));
    if (unknown === undefined) return each;
    if (calendar?.problem) return { ...each, problem: each.problem ?? calendar.problem };
    const advice = `The units are ${units.join(", ")}. A calendar can add others.`;
    return broken(each, `metric "${each.name}" counts in "${unknown}", which is no unit. ${advice}`);
  });
  return { ...whole, datasets, relationships, metrics, problems };
}

function concatenate(parts: readonly Model[]): Model {
  const [calendar, ...others] = parts.flatMap((part) => part.calendar ?? []);
  const rival = others.find((other) => !isDeepStrictEqual({ ...other, place: calendar?.place }, calendar));
  const problem = rival && `${rival.place}: another calendar is already defined at ${calendar?.place}.`;
  return {
    calendar: calendar && problem ? { place: calendar.place, weekStarts: 1, problem } : calendar,
    notes: parts.flatMap((part) => part.notes),
    datasets: parts.flatMap((part) => part.datasets),
    relationships: parts.flatMap((part) => part.relationships),
    metrics: parts.flatMap((part) => part.metrics),
    verifiedQueries: parts.flatMap((part) => part.verifiedQueries),
    problems: [...parts.flatMap((part) => part.problems), ...(problem ? [problem] : [])],
  };
}

type Words = Pick<z.output<typeof fieldSchema>, "description" | "label" | "synonyms" | "ai_context">;

class Reader {
  private readonly problems: string[] = [];

  constructor(private readonly yaml: YamlFile) {}

  model(value: unknown, at: KeyPath): Model {
    // As in other YAML formats, a key that starts with `x-` is only a place for anchors.
    const own = isRecord(value)
      ? Object.fromEntries(Object.entries(value).filter(([key]) => !key.startsWith("x-")))
      : value;
    const top = this.checked(modelSchema, own, at).value;
    const each = <T>(key: string, read: (item: unknown, at: KeyPath) => T): T[] =>
      itemsOf(value, key, at).map((item) => read(...item));
    const datasets = each("datasets", (item, path) => this.dataset(item, path));
    const description = top && descriptionOf(top);
    const model = {
      notes: description ? [{ name: top.name, description, datasets: datasets.map(({ name }) => name) }] : [],
      calendar: isRecord(value) && value.calendar ? this.calendar(value.calendar, [...at, "calendar"]) : undefined,
      datasets,
      relationships: each("relationships", (item, path) => this.relationship(item, path)),
      metrics: each("metrics", (item, path) => this.metric(item, path)),
      verifiedQueries: each("verified_queries", (item, path) => {
        const query = this.checked(verifiedQuerySchema, item, path).value;
        if (!query) return [];
        return {
          question: query.question,
          sql: query.sql,
          description: query.description ?? undefined,
          place: this.yaml.placeOf(path),
        };
      }).flat(),
      problems: this.problems,
    };
    const { filter, fact, refusal } = effectsOf(value, "model");
    if (!filter && !refusal) return model;
    const filtered = filter && withFilter(model, filter, fact, this.yaml.placeOf([...at, "custom_extensions"]));
    if (filtered) return filtered;
    const cause = refusal ?? "Its extension has a filter, and no one dataset that the others are joined to.";
    const problem = this.refused("the model's metrics", cause, at);
    return { ...model, metrics: model.metrics.map((metric) => ({ ...metric, problem })) };
  }

  private calendar(item: unknown, at: KeyPath): ModelCalendar {
    const { value, problem } = this.checked(calendarSchema, item, at);
    const { dataset, date, grains } = value ?? {};
    return {
      place: this.yaml.placeOf(at),
      problem,
      weekStarts: value?.week_starts ?? 1,
      fiscalYearStarts: value?.fiscal_year_starts,
      fiscalYearNamedBy: value?.fiscal_year_named_by,
      table: dataset && date && grains ? { dataset, date, grains } : undefined,
    };
  }

  private dataset(item: unknown, at: KeyPath): Dataset {
    const { entry, value, filter } = this.entry("dataset", datasetSchema, item, at);
    return {
      ...entry,
      source: value && filter ? filteredSource(value.source, entry.name, filter) : (value?.source ?? ""),
      primaryKey: value?.primary_key ?? [],
      uniqueKeys: value?.unique_keys ?? [],
      time: value?.time,
      joinPaths:
        value?.join_paths &&
        Object.entries(value.join_paths).map(([name, paths]) => ({
          name,
          paths: paths.map((path) => path.split(".")),
        })),
      fields: itemsOf(item, "fields", at).map(([field, path]) =>
        this.field(typeof field === "string" ? { name: field } : field, path),
      ),
    };
  }

  private field(item: unknown, at: KeyPath): ModelField {
    const { entry, value } = this.entry("field", fieldSchema, item, at);
    return {
      ...entry,
      expression: value?.expression,
      grain: value?.grain,
      tags: value?.tags,
      isTime: value?.dimension?.is_time ?? false,
    };
  }

  private relationship(item: unknown, at: KeyPath): Relationship {
    const { entry, value } = this.entry("relationship", relationshipSchema, item, at);
    return {
      ...entry,
      from: textOf(item, "from"),
      to: textOf(item, "to"),
      fromColumns: value?.from_columns ?? [],
      toColumns: value?.to_columns ?? [],
      condition: value?.condition,
    };
  }

  private metric(item: unknown, at: KeyPath): Metric {
    const { entry, value, filter: extended } = this.entry("metric", metricSchema, item, at);
    const {
      expression = "",
      filter,
      time,
      offset,
      fill,
      over_time,
      per = [],
      unit,
      format,
      owner,
      status,
    } = value ?? {};
    return {
      ...entry,
      expression,
      filter: allOf(filter, extended),
      time,
      window: value?.window ?? value?.to_date,
      periodValue: value?.period_value,
      offset,
      everyPeriod: value?.every_period,
      conventions: value?.conventions,
      fill,
      attribution: value?.attribution,
      overTime: over_time,
      per,
      unit,
      format,
      owner,
      status,
    };
  }

  private entry<T extends Words>(
    level: Level,
    schema: z.ZodType<T>,
    item: unknown,
    at: KeyPath,
  ): { entry: Entry; value?: T; filter?: string } {
    const { value, problem } = this.checked(schema, withOwnKeys(item), at);
    const { filter, refusal } = effectsOf(item, level);
    const place = this.yaml.placeOf(at);
    const synonyms = value
      ? [...value.synonyms, ...value.ai_context.synonyms, ...(value.label ? [value.label] : [])]
      : [];
    return {
      entry: {
        name: textOf(item, "name") || place,
        description: value && descriptionOf(value),
        synonyms,
        place,
        problem: problem ?? (refusal && this.refused(`${level} "${textOf(item, "name")}"`, refusal, at)),
      },
      value,
      filter,
    };
  }

  private refused(subject: string, cause: string, at: KeyPath): string {
    const problem = `${this.yaml.placeOf([...at, "custom_extensions"])}: ${subject} cannot be used. ${cause}`;
    this.problems.push(problem);
    return problem;
  }

  private checked<T>(schema: z.ZodType<T>, item: unknown, at: KeyPath): { value?: T; problem?: string } {
    const result = check(schema, item);
    if (result.ok) return { value: result.value };
    const lines = result.problems.map(({ path, message }) => `${this.yaml.placeOf([...at, ...path])}: ${message}`);
    this.problems.push(...lines);
    return { problem: lines.join(" ") };
  }
}

function descriptionOf({ description, ai_context }: Words): string | undefined {
  const sentences = [description, ai_context.instructions].flatMap((part) => part?.trim() || []);
  return (
    sentences.map((part, index) => (index < sentences.length - 1 ? part.replace(/\w$/, "$&.") : part)).join(" ") ||
    undefined
  );
}

function itemsOf(value: unknown, key: string, at: KeyPath): [unknown, KeyPath][] {
  const items = isRecord(value) ? value[key] : undefined;
  return Array.isArray(items) ? items.map((item, index) => [item, [...at, key, index]]) : [];
}

function textOf(value: unknown, key: string): string {
  const text = isRecord(value) ? value[key] : undefined;
  return typeof text === "string" || typeof text === "number" ? String(text) : "";
}
