import { distance } from "fastest-levenshtein";
import type { ColumnMask } from "../config/config.js";
import { withSqlNames } from "../sql/column-types.js";
import type { TableMetadata } from "../table/table.js";
import { childrenOf, type Field } from "../table/types.js";
import { caseless } from "./rules.js";
import { tagName, tagsInComment } from "./tags.js";

export interface MaskMatch {
  readonly ids: readonly number[];
  /** For the operator: why the mask cannot be applied, although it seems to be meant for this table. */
  readonly problem?: string;
}

interface Member {
  readonly id: number;
  /** In its `caseless` form. */
  readonly name: string;
  /** `content` is a list's element or a map's value, which a path may skip. A map's `key` must be written out. */
  readonly role: "named" | "content" | "key";
}

const ROOT = -1;
/** Punctuation that suggests SQL, a JSON path, a LIKE pattern or a regular expression rather than a name. */
const SYNTAX = /[[\]{}()<>%?^$|,;:'`\\/+]/;

/** Finds the fields that a mask names. Past names of a field count too, so renaming it does not lift its mask. */
export class ColumnNames {
  /** By the parent's id. */
  private readonly members = new Map<number, Map<string, Member>>();
  private readonly current: ReadonlyMap<number, Field>;
  /** Every comment with a bracket that a field has had, and that field's id. */
  private readonly comments = new Map<string, Set<number>>();

  constructor(
    private readonly table: readonly string[],
    { schemas, currentSchema }: Pick<TableMetadata, "schemas" | "currentSchema">,
  ) {
    this.current = new Map(flatten(currentSchema.fields).map((field) => [field.id, field]));
    const add = (parent: number, fields: readonly Field[], kind = "struct"): void => {
      if (!fields.length) return;
      const members = this.members.get(parent) ?? new Map<string, Member>();
      this.members.set(parent, members);
      for (const [index, { id, name, type, doc }] of fields.entries()) {
        if (doc?.includes("[")) this.comments.set(doc, (this.comments.get(doc) ?? new Set<number>()).add(id));
        const role = kind === "struct" ? "named" : kind === "map" && index === 0 ? "key" : "content";
        if (!members.has(`${id} ${name}`)) members.set(`${id} ${name}`, { id, name: caseless(name), role });
        add(id, childrenOf(type), type.kind);
      }
    };
    for (const { fields } of [...schemas, currentSchema]) add(ROOT, fields);
    add(ROOT, withSqlNames(currentSchema.fields));
  }

  get dropped(): number[] {
    return this.all().flatMap(({ id }) => (this.current.has(id) ? [] : id));
  }

  /** Whether a top-level column has, or ever had, this name. */
  everHad(column: string): boolean {
    return [...(this.members.get(ROOT)?.values() ?? [])].some(({ name }) => name === caseless(column));
  }

  /** The fields whose comments have, or ever had, this tag. */
  commented(tag: string): number[] {
    return [...this.comments].flatMap(([doc, ids]) => (tagsInComment(doc).includes(tagName(tag)) ? [...ids] : []));
  }

  match(column: ColumnMask): MaskMatch {
    const { path, quoted } = column;
    if (column.tagged) return this.matchTagged(column);
    const written = path.join(".");
    const parts = path.map(caseless);
    const spellings = [parts, ...this.withoutTable(parts)];
    if (!spellings.some((spelling) => this.idsOf(spelling).length)) spellings.push(["*", ...parts]);
    const ids = spellings.flatMap((spelling) => this.idsOf(spelling));
    const isLiveName = !written.includes("*") && ids.some((id) => this.current.has(id));
    const opaque = isLiveName ? undefined : spellings.flatMap((spelling) => this.opaqueFieldsOn(spelling))[0];
    if (opaque) {
      const problem = `the mask ${written} leads into ${opaque.name}, which can be masked only as a whole`;
      return { ids, problem };
    }
    if (ids.length || quoted) return { ids };
    const words = (SYNTAX.test(written) && caseless(written).match(/[\p{L}\p{N}_]{2,}/gu)) || [];
    const seemsMeant = (name: string) =>
      words.some((word) => name.includes(word)) || unspaced(name) === unspaced(caseless(written));
    const meant = this.all().find(({ name, role }) => role === "named" && seemsMeant(name));
    const advice =
      "Write the column's name, with * for any characters. To mean only the name as written, double-quote it";
    return { ids, problem: meant && `the mask ${written} names no column, but seems to mean ${meant.name}. ${advice}` };
  }

  /** For a mask that names nothing here: the name that one slip of the keyboard would have turned into it. */
  nearMiss(column: ColumnMask): string | undefined {
    const fits = (path: readonly string[]) => this.match({ ...column, path }).ids.length > 0;
    if (column.quoted || column.tagged || fits(column.path)) return undefined;
    const names = this.all().flatMap(({ name, role }) => (role === "named" ? name : []));
    const mended = column.path.flatMap((part, at) =>
      names.filter((name) => isTypo(caseless(part), name)).map((name) => column.path.with(at, name)),
    );
    return mended.find(fits)?.join(".");
  }

  /** A tag on a part of a value that has no such member, as in JSON text, covers the whole value. */
  private matchTagged({ path, mask, tagged }: ColumnMask): MaskMatch {
    const starts = path.map((_, cut) => this.idsOf(path.slice(0, path.length - cut).map(caseless)));
    const ids = starts.find(({ length }) => length) ?? [];
    if (ids.length || tagged === "inferred") return { ids };
    const meant = this.nearMiss({ path, mask });
    // A contract may name a member as `address.street`.
    const loose = this.match({ path, mask });
    return meant ? { ids, problem: `a tag is on ${path.join(".")}, which seems to mean ${meant}` } : loose;
  }

  private all(): Member[] {
    return [...this.members.values()].flatMap((members) => [...members.values()]);
  }

  /** `people.email` and `hr.people.email` both mean `email` in the table hr.people. */
  private withoutTable(parts: readonly string[]): string[][] {
    return this.table.flatMap((_, start) => {
      const tail = this.table.slice(start);
      const fits =
        tail.length < parts.length && tail.every((name, at) => pattern(parts[at] ?? "").test(caseless(name)));
      return fits ? [parts.slice(tail.length)] : [];
    });
  }

  /** The outermost fields whose dotted names fit. `element`, `key` and `value` count only where the path spells them. */
  private idsOf(parts: readonly string[]): number[] {
    const wanted = pattern(parts.join("."));
    const under = (parent: number, prefix: string): number[] =>
      [...(this.members.get(parent)?.values() ?? [])].flatMap(({ id, name, role }) => {
        const isSpelt = role === "named" || parts.includes(name);
        if (isSpelt && wanted.test(prefix + name)) return [id];
        return [...(isSpelt ? under(id, `${prefix}${name}.`) : []), ...(role === "content" ? under(id, prefix) : [])];
      });
    return under(ROOT, "");
  }

  /**
   * Current fields whose value the path tries to enter, such as text, a variant or a map's entries. In `payload.email`,
   * that is `payload` if it is JSON text. A part of such a value cannot be masked.
   */
  private opaqueFieldsOn(parts: readonly string[]): Field[] {
    const isOpaque = ({ type }: Field, step: string): boolean => {
      const content = childrenOf(type).at(-1);
      if (type.kind === "struct" || childrenOf(type).some(({ name }) => name === step)) return false;
      if (type.kind !== "map") return !content || isOpaque(content, step);
      // In a map of structs, the step may name a member of the structs, which can be masked.
      return !flatten([type.value]).some(
        ({ type }) => type.kind === "struct" && type.fields.some(({ name }) => pattern(step).test(caseless(name))),
      );
    };
    return parts.flatMap((step, end) => {
      // `*.email` means every struct member called email. It does not try to enter the other columns.
      if (end === 0 || parts[end - 1] === "*") return [];
      const fields = this.idsOf(parts.slice(0, end)).flatMap((id) => this.current.get(id) ?? []);
      return fields.filter((field) => isOpaque(field, step));
    });
  }
}

export function flatten(fields: readonly Field[]): Field[] {
  return fields.flatMap((field) => [field, ...flatten(childrenOf(field.type))]);
}

/** One letter is wrong, or two are swapped. Short names that differ in a letter, as `dob` and `job` do, are two words. */
function isTypo(written: string, name: string): boolean {
  const letters = (word: string) => [...new Set(word)].sort().join("");
  const edits = distance(written, name);
  return (edits === 1 && name.length > 3) || (edits <= 2 && letters(written) === letters(name));
}

const unspaced = (name: string): string => name.replace(/[\s_-]/g, "");

function pattern(name: string): RegExp {
  return new RegExp(`^${name.replace(/[$()+.?[\\\]^{|}]/g, "\\$&").replace(/\*+/g, ".*")}$`, "s");
}
