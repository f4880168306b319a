import { sqlPath } from "../../metrics/sql-text.js";
import { expressionTemplate, render } from "../../metrics/template.js";
import { isQuery, named } from "../../model/model.js";
import { type ImportContext, LeftOut } from "../conversion.js";
import type { YamlItem } from "../documents.js";
import type { RelationshipDraft } from "../draft.js";
import { NO_ROWS, type PolicyDraft } from "../draft.js";
import { tidied } from "../imported-sql.js";
import { accessPoliciesOf, type Cube, type Member } from "./cubes.js";
import { sqlOf } from "./dimensions.js";
import { filtersSql } from "./filters.js";
import { type Grant, policiesFor } from "./policies.js";
import { parseCubeSql, referenceOf, referencesIn } from "./references.js";
import { policySchema } from "./schema.js";
import { membersOf, type View, type ViewMember } from "./views.js";

// Cube guards members and the server guards tables, so a rule on a member becomes one on the columns that it reads.
// Where the two cannot agree, the policy gives less than Cube does, or else the rule is listed.

const PASTE = "Set access.policies in lakehouse.yaml before you serve this model.";
const BY_HAND = "Set access.policies in lakehouse.yaml by hand before you serve this model.";
const WHOLE_TABLE = /^SELECT \* FROM ([\w."]+)(?: AS \S+| \w+)?(?: WHERE (?!.*\bSELECT\b).*)?$/i;

type Placed = { readonly name: string; readonly place: string };

/** What one of Cube's policies gives its groups of one cube. */
interface Allowance extends Omit<Grant, "masks"> {
  readonly full: readonly Member[];
  readonly masked: readonly Member[];
  /** Withheld even where a join or an allowed measure needs their columns. */
  readonly firm: readonly Member[];
}

export class CubeAccess {
  /** A member as SQL over its table, and the columns in that. Absent where only Cube can tell. */
  private readonly inlined = new Map<Member, { sql: string; columns: string[] } | undefined>();

  constructor(
    private readonly cubes: readonly Cube[],
    private readonly views: readonly View[],
    private readonly relationships: readonly RelationshipDraft[],
    private readonly context: ImportContext,
  ) {}

  async policies(documents: readonly YamlItem[]): Promise<PolicyDraft[]> {
    const { warnings } = this.context;
    const policies: PolicyDraft[] = [];
    for (const view of this.views.filter(({ policies }) => policies.length)) {
      warnings.leftOut("access policy of view", view, view.parts.some(({ cube }) => tableOf(cube)) ? PASTE : BY_HAND);
    }
    for (const cube of this.cubes) {
      const own = [...cube.dimensions, ...cube.measures];
      for (const member of own) await this.inline(member, cube);
      if (cube.policies.length) warnings.leftOut("access policy of", cube, tableOf(cube) ? PASTE : BY_HAND);
      const members = own.map((member) => ({ name: member.name, cube, member }));
      const direct = cube.policies.flatMap((item) => this.allowance(item, cube, members, cube));
      // A caller may use whichever view allows the most.
      const guarded = this.views.filter(
        (view) => view.policies.length && view.parts.some((part) => part.cube === cube),
      );
      const viewed = guarded.flatMap((view) =>
        view.policies.flatMap((item) => this.allowance(item, view, membersOf(view), cube)),
      );
      const inViews = own.filter((member) => guarded.flatMap(membersOf).some((each) => each.member === member));
      const masked = [...direct, ...viewed].flatMap((each) => each.masked);
      policies.push(
        ...(cube.policies.length ? this.guard(cube, own, direct, `access_policy of ${cube.name}`) : []),
        ...(guarded.length
          ? this.guard(cube, inViews, viewed, `access_policy of ${guarded.map(({ name }) => name).join(", ")}`)
          : []),
        ...this.guard(cube, own, [this.everyone(cube, own, masked)], `public and mask in ${cube.name}`),
      );
    }
    this.listUnread(documents);
    return policies;
  }

  /** What `public: false` leaves to anyone, and a `mask` for which no policy says whom it binds. */
  private everyone(cube: Cube, own: readonly Member[], maskedByPolicy: readonly Member[]): Allowance {
    const { warnings } = this.context;
    const inViews = this.views.filter((view) => view.public !== false).flatMap(membersOf);
    const shown = own.filter((member) => cube.public !== false || inViews.some((each) => each.member === member));
    const hidden = own.filter((member) => member.public === false || member.shown === false);
    const masked = own.filter(
      (member) => "mask" in member && !hidden.includes(member) && !maskedByPolicy.includes(member),
    );
    const isUsed = this.cubes.some(
      (other) => other !== cube && (tableOf(other) === tableOf(cube) || named(other.joins, cube.name)),
    );
    const advice = tableOf(cube) ? PASTE : BY_HAND;
    for (const member of own) {
      const entry = { name: `${cube.name}.${member.name}`, place: member.place };
      if ("mask" in member) warnings.leftOut("mask of", entry, `A masked column reads as NULL here. ${advice}`);
      if (hidden.includes(member)) warnings.leftOut("public: false of", entry, advice);
    }
    const isClosed = cube.public === false && !shown.length && !isUsed;
    if (cube.public === false)
      warnings.leftOut(
        "public: false of",
        cube,
        isClosed ? advice : "Views or other cubes need its table, so that stays visible.",
      );
    const full = isClosed ? own : shown.filter((member) => !hidden.includes(member) && !masked.includes(member));
    const firm = isClosed ? [] : [...masked, ...hidden.filter((member) => !this.isKey(member, cube))];
    return { roles: ["*"], rows: isClosed ? NO_ROWS : undefined, full, masked, firm };
  }

  /** Nothing for a policy that cannot be followed, so that its groups get nothing by it. */
  private allowance(item: YamlItem, owner: Placed, members: readonly ViewMember[], cube: Cube): Allowance[] {
    const { warnings } = this.context;
    return item.read("access policy", policySchema, warnings).flatMap((policy) => {
      const { role, group, groups, member_level: level, member_masking: masking, row_level } = policy;
      const roles = [role ?? [], group ?? [], groups].flat();
      const chosen = (...names: string[]) =>
        members
          .filter(({ name }) => names.some((each) => ["*", name, `${owner.name}.${name}`].includes(each)))
          .map(({ member }) => member);
      const within = ({ includes = ["*"], excludes = [] }: NonNullable<typeof level>) =>
        chosen(...includes).filter((member) => !chosen(...excludes).includes(member));
      try {
        if (policy.conditions.length) throw new LeftOut("Only Cube can test its conditions.");
        const unread = level?.excludes?.find((name) => name !== "*" && !chosen(name).length);
        if (unread) throw new LeftOut(`It excludes ${unread}, which is left out or not defined.`);
        const rows = filtersSql(row_level?.filters ?? [], (name) => {
          const found = named(members, name);
          const sql = found?.cube === cube && !("filters" in found.member) && this.inlined.get(found.member)?.sql;
          if (!sql) throw new LeftOut(`It filters by ${name}, which is not a value on each row of ${cube.name}.`);
          return sql;
        });
        const full = within(level ?? {});
        const masked = masking ? within(masking).filter((member) => !full.includes(member)) : [];
        const excluded = chosen(...(level?.excludes ?? []).filter((name) => name !== "*"));
        const firm = [
          ...excluded,
          ...cube.dimensions.filter((member) => "mask" in member || !this.isKey(member, cube)),
        ];
        return { roles, rows: row_level?.allow_all === false ? NO_ROWS : rows, full, masked, firm };
      } catch (error) {
        if (!(error instanceof LeftOut)) throw error;
        const reason = `${error.message} So it gives ${roles.join(", ")} no rows of ${cube.name} below.`;
        warnings.leftOut("access policy of", { name: owner.name, place: policy.place }, reason);
        return [];
      }
    });
  }

  private guard(
    cube: Cube,
    members: readonly Member[],
    allowances: readonly Allowance[],
    origin: string,
  ): PolicyDraft[] {
    const note = (reason: string) => this.context.warnings.differs("access to", cube, reason);
    const columnsOf = (member: Member) => this.inlined.get(member)?.columns ?? [];
    const grants = allowances.map(({ roles, rows, full, masked, firm }): Grant => {
      const masks = new Map<string, "hide" | "redact">();
      const withheld = members.filter((member) => !full.includes(member));
      const shown = full.filter((member) => members.includes(member));
      const needed = [...shown.flatMap(columnsOf), ...this.keysOf(cube)];
      const plain = shown.flatMap((member) =>
        "filters" in member
          ? []
          : columnsOf(member).filter((name) => sqlPath([name]) === this.inlined.get(member)?.sql),
      );
      for (const member of withheld) {
        const spared = firm.includes(member) && !("filters" in member) ? plain : needed;
        for (const column of columnsOf(member).filter((name) => !spared.includes(name)))
          if (masks.get(column) !== "redact") masks.set(column, masked.includes(member) ? "redact" : "hide");
      }
      const names = (list: readonly Member[]) => list.map(({ name }) => name).join(", ");
      const isTouched = (member: Member) => columnsOf(member).some((name) => masks.has(name));
      const [open, lost] = [withheld.filter((member) => !isTouched(member)), shown.filter(isTouched)];
      const who = roles.includes("*") ? "callers" : roles.join(", ");
      if (tableOf(cube) && open.length)
        note(
          `No policy withholds ${names(open)} from ${who}, since the columns are needed elsewhere or are not known.`,
        );
      if (tableOf(cube) && lost.length) note(`The columns that are kept from ${who} take ${names(lost)} with them.`);
      return { roles, rows, masks };
    });
    const table = tableOf(cube);
    const policies = policiesFor(grants, table ? note : () => {});
    if (!table && policies.length) note(`It is a query, so the ${origin} cannot be laid on a table. ${BY_HAND}`);
    return table ? policies.map((policy) => ({ origin, on: table, ...policy })) : [];
  }

  /** Rules on what could not be read, and so has no columns that are known. */
  private listUnread(documents: readonly YamlItem[]): void {
    const isRead = (item: YamlItem, read: readonly Placed[]) =>
      read.some(({ place, name }) => place === item.place && name === item.name);
    const members = this.cubes.flatMap((cube) => [...cube.dimensions, ...cube.measures]);
    const list = (item: YamlItem, name: string) => {
      const rules = [
        accessPoliciesOf(item).length > 0 && !isRead(item, this.views) && "access policy of",
        item.at("mask").value !== undefined && "mask of",
        [item.at("public").value, item.at("shown").value].includes(false) && "public: false of",
      ];
      for (const rule of rules) if (rule) this.context.warnings.leftOut(rule, { name, place: item.place }, BY_HAND);
    };
    for (const item of documents.flatMap((each) => [...each.list("cubes"), ...each.list("views")])) {
      if (!isRead(item, this.cubes)) list(item, item.name);
      for (const member of ["dimensions", "segments", "measures"].flatMap((key) => item.list(key)))
        if (!isRead(member, members)) list(member, `${item.name}.${member.name}`);
    }
  }

  private keysOf({ name, draft }: Cube): string[] {
    const joined = this.relationships.flatMap((each) =>
      each.from === name ? each.from_columns : each.to === name ? each.to_columns : [],
    );
    return [...draft.primaryKey, ...joined].map((column) => column.toLowerCase());
  }

  private isKey(member: Member, cube: Cube): boolean {
    const isPrimary = "primary_key" in member && member.primary_key;
    return Boolean(isPrimary || this.inlined.get(member)?.columns.some((name) => this.keysOf(cube).includes(name)));
  }

  private async inline(member: Member, cube: Cube): Promise<void> {
    if (this.inlined.has(member)) return;
    this.inlined.set(member, undefined);
    try {
      const parts = "filters" in member ? [member, ...member.filters] : [member.latitude, member.longitude];
      const texts = parts.flatMap((part) => (part?.sql && part.sql.trim() !== "*" ? part.sql : []));
      const written = texts.length || "filters" in member ? `[${texts.join("\n, ")}\n]` : sqlOf(member);
      const [template = []] = await parseCubeSql(written, async (sql) => [
        await expressionTemplate(sql, this.context.parser),
      ]);
      const columns: string[] = [];
      let isOwn = true;
      for (const reference of referencesIn(template, cube, this.cubes)) {
        if (reference.cube !== cube) isOwn = false;
        else if (reference.kind === "column") columns.push(reference.path[0]?.toLowerCase() ?? "");
        else {
          const input = reference.kind === "dimension" ? reference.dimension : reference.measure;
          await this.inline(input, cube);
          columns.push(...(this.inlined.get(input)?.columns ?? []));
          isOwn &&= Boolean(this.inlined.get(input)?.sql);
        }
      }
      const sql = render(template, (name) => {
        const reference = referenceOf(name, cube, this.cubes);
        if (reference.kind === "column") return sqlPath(reference.path.map((part) => part.toLowerCase()));
        return (reference.kind === "dimension" && this.inlined.get(reference.dimension)?.sql) || "";
      });
      this.inlined.set(member, { sql: !isOwn ? "" : template.length > 1 ? `(${tidied(sql)})` : sql, columns });
    } catch (error) {
      if (!(error instanceof LeftOut)) throw error;
    }
  }
}

/** The table whose columns are the cube's, if there is one. */
function tableOf({ draft: { source } }: Cube): string | undefined {
  return isQuery(source) ? WHOLE_TABLE.exec(source.replace(/\s+/g, " "))?.[1] : source;
}
