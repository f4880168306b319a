import { quoteText } from "../../../sql/quote.js";
import { joinName } from "../../../table/names.js";
import { namesIn, queryTemplate } from "../../metrics/template.js";
import { isQuery, named } from "../../model/model.js";
import { type ImportContext, LeftOut } from "../conversion.js";
import type { YamlItem } from "../documents.js";
import { NO_ROWS, type PolicyDraft } from "../draft.js";
import { columnSql, identifier, isSecurity, type Repository } from "./repository.js";

// SML looks up a caller's keys in a table, and joins carry the restriction to the facts. A policy reads one table alone, so
// the keys become an attribute of the caller, and a table that holds no key gives no rows. The files are read as they
// stand, so that a mistake elsewhere in one cannot lose its rule.

/** A dataset that a rule restricts, with the column that holds the rule's key if it has one. */
interface Secured {
  readonly dataset: string;
  readonly column?: string;
}

const textAt = (item: YamlItem, ...keys: string[]): string =>
  String(keys.reduce((each, key) => each.at(key), item).value ?? "");

function originOf(relationship: YamlItem): Secured {
  const [column, ...others] = relationship.at("from").list("join_columns");
  return {
    dataset: textAt(relationship, "from", "dataset"),
    column: column && !others.length ? String(column.value) : undefined,
  };
}

export async function draftPolicies(repository: Repository, context: ImportContext): Promise<PolicyDraft[]> {
  const { warnings } = context;
  const owners = [...repository.objects("model"), ...repository.objects("dimension")];
  const policies: PolicyDraft[] = [];
  for (const link of owners.flatMap((owner) => owner.list("relationships")).filter(isSecurity)) {
    const name = textAt(link, "to", "row_security");
    const rule = named(repository.objects("row_security"), name);
    const entry = { name, place: link.place };
    const attribute = identifier((rule && textAt(rule, "filter_key_column")) || name);
    const secured = securedBy(originOf(link), repository);
    // The table of who may see what is no part of the model either.
    if (rule) secured.push({ dataset: textAt(rule, "dataset") });
    const closed: string[] = [];
    for (const { dataset, column } of secured) {
      await warnings.attempt("row security", entry, async () => {
        const found = named(repository.datasets, dataset);
        if (!found)
          throw new LeftOut(`It restricts the dataset ${dataset}, which is left out. Set access.policies by hand.`);
        const { source, columns, calculated } = found;
        const isPlain = column && !isQuery(source) && (!named(columns, column)?.sql || named(calculated, column));
        const rows = isPlain
          ? `list_contains(principal(${quoteText(attribute)}), ${columnSql(found, column)})`
          : NO_ROWS;
        const tables = isQuery(source)
          ? namesIn(await queryTemplate(source, context.parser)).map(({ path }) => joinName(path))
          : [source];
        if (rows === NO_ROWS) closed.push(...tables);
        for (const on of tables)
          if (!policies.some((each) => each.on === on && each.rows === rows))
            policies.push({ origin: `row security ${name}`, on, rows });
      });
    }
    const lookup = rule
      ? `${textAt(rule, "dataset")} gives their ${textAt(rule, "id_type") || "user"}`
      : "they may see";
    const denial = closed.length
      ? ` A policy cannot follow a join, so no rows are given of ${[...new Set(closed)].join(", ")}.`
      : "";
    warnings.differs(
      "row security",
      entry,
      `Give each caller the attribute ${attribute}: the list of the keys that ${lookup}.${denial}`,
    );
  }
  return policies;
}

/** The dataset that the rule is joined to, and all whose relationships lead to it. */
function securedBy(start: Secured, { objects }: Repository): Secured[] {
  const dimensions = objects("dimension");
  const links = [...objects("model"), ...dimensions].flatMap((owner) =>
    owner
      .list("relationships")
      .filter((each) => !isSecurity(each))
      .map((relationship) => {
        const name = textAt(relationship, "to", "dimension") || owner.name;
        const levels = dimensions
          .filter((each) => named([each], name))
          .flatMap((each) => each.list("level_attributes"));
        const level = named(levels, textAt(relationship, "to", "level"));
        const keys = level?.list("key_columns").map(({ value }) => value);
        // Where the level is not known, it may be any of its dimension's.
        return {
          from: originOf(relationship),
          keys,
          datasets: (level ? [level] : levels).map((each) => ({ name: textAt(each, "dataset") })),
        };
      }),
  );
  const secured = [start];
  for (const { dataset, column } of secured) {
    for (const { from, keys } of links.filter(({ datasets }) => named(datasets, dataset))) {
      const next: Secured = column && keys?.join() === column ? from : { dataset: from.dataset };
      if (
        from.dataset !== dataset &&
        !secured.some((each) => each.dataset === next.dataset && each.column === next.column)
      )
        secured.push(next);
    }
  }
  return secured;
}
