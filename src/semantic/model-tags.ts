import type { FileTags } from "../access/tag-record.js";
import { tagName } from "../access/tags.js";
import type { ColumnTag, TagFault } from "../config/config.js";
import { hasCode, LakehouseError } from "../errors.js";
import { functionName, isCall } from "../sql/allow-list.js";
import { parseQuery } from "../sql/parse.js";
import { columnPath } from "../sql/row-filter.js";
import { scopedNodes, tableReferences } from "../sql/scope.js";
import { descendants, listAt, type Node, nodesAt, pathOf, textAt } from "../sql/tree.js";
import { splitName } from "../table/names.js";
import { expressionTemplate, namesIn, type SqlParser } from "./metrics/template.js";
import { type Dataset, isQuery, type Model, type ModelField, named, sameName } from "./model/model.js";

type Path = readonly string[];
type Column = Pick<ColumnTag, "table" | "column" | "inferred">;

/** The columns behind each tagged field of one file's model. A mistake that could hide a tag is a fault. */
export async function modelTags(model: Model, parser: SqlParser): Promise<FileTags> {
  const apart = [...model.metrics, ...model.relationships, ...model.datasets.flatMap(({ fields }) => fields)];
  const faults: TagFault[] = model.problems
    .filter((problem) => !apart.some((entry) => entry.problem?.includes(problem)))
    .map((problem) => ({ table: [], problem }));
  const columns: ColumnTag[] = [];
  for (const dataset of model.datasets) {
    for (const field of dataset.fields.filter(({ tags, problem }) => tags?.length || problem)) {
      let tables: Path[] = [[]];
      try {
        const query = isQuery(dataset.source)
          ? (await parser.analyze((...engine) => parseQuery(dataset.source, ...engine))).query
          : undefined;
        tables = query ? tableReferences(scopedNodes(query)).map(({ path }) => path) : [splitName(dataset.source)];
        const inputs = await inputsOf(field, dataset, parser, new Set());
        const sources = inputs.flatMap((input) =>
          query ? sourcesOf(input.column, query) : { ...input, table: splitName(dataset.source) },
        );
        const subject = subjectOf(dataset);
        for (const tag of field.tags ?? [])
          columns.push(...sources.map((each) => ({ ...each, subject, tag: tagName(tag) })));
      } catch (error) {
        if (!hasCode(error, "INVALID_ARGUMENT", "INVALID_SQL", "NOT_ALLOWED", "LIMIT_EXCEEDED")) throw error;
        const problem = field.problem ?? `${field.place}: field "${field.name}": ${error.message}`;
        faults.push(...tables.map((table) => ({ table, problem })));
      }
    }
  }
  return { subjects: model.datasets.map(subjectOf), columns, faults };
}

const subjectOf = ({ name, source }: Dataset): string => (isQuery(source) ? `dataset ${name}` : source).toLowerCase();

/** What a field reads, through other fields too. Without the table, a name could be a column or a field, so it is both. */
async function inputsOf(
  field: ModelField,
  dataset: Dataset,
  parser: SqlParser,
  seen: Set<ModelField>,
): Promise<Omit<Column, "table">[]> {
  if (field.problem) throw new LakehouseError("INVALID_ARGUMENT", field.problem);
  if (field.expression === undefined) return [{ column: [field.name] }];
  seen.add(field);
  const inputs: Omit<Column, "table">[] = [];
  for (const { path } of namesIn(await expressionTemplate(field.expression, parser))) {
    const isQualified = path.length > 1 && sameName(path[0] ?? "", dataset.name);
    const column = isQualified ? path.slice(1) : path;
    const other = named(dataset.fields, column[0] ?? "");
    inputs.push(
      { column, ...(other && { inferred: true }) },
      ...(isQualified ? [{ column: path, inferred: true }] : []),
    );
    if (other?.expression !== undefined && !seen.has(other))
      inputs.push(...(await inputsOf(other, dataset, parser, seen)));
  }
  return inputs;
}

/** The columns of tables that may feed a column of a query. It follows names alone, so it may find too many. */
function sourcesOf([name = ""]: Path, query: Node): Column[] {
  const nodes = descendants(query);
  if (nodes.some(hidesNames)) {
    throw untraceable(
      "set operations, PIVOT, lists of column aliases, positions, or * with COLUMNS, RENAME or REPLACE",
    );
  }
  if (nodes.some((node) => spreadsMembers(node, nodes))) throw untraceable("a struct that is spread into columns");
  const references = tableReferences(scopedNodes(query));
  const itemsCalled = (selects: readonly Node[], wanted: Path) =>
    selects
      .flatMap((select) => nodesAt(select, "select_list"))
      .filter((item) =>
        wanted.some((part) => sameName(part, textAt(item, "alias") || (columnPath(item).at(-1) ?? ""))),
      );

  const top = itemsCalled([query], [name]);
  const paths: Path[] = top.length ? [] : [[name]];
  const items = new Set(top.length ? top : itemsCalled(nodes, [name]));
  for (const item of items) {
    for (const node of descendants(item)) {
      const path = columnPath(node);
      const isRow = path.length === 1 && nodes.some((each) => isRelationCalled(each, path[0] ?? ""));
      if (node.class === "STAR" || isRow) throw untraceable("a whole row as a value");
      if (!path.length) continue;
      paths.push(path);
      const isOfTable = path.length > 1 && references.some((each) => isRelationCalled(each.node, path[0] ?? ""));
      const isOnlyOfTable = isOfTable && nodes.filter((each) => isRelationCalled(each, path[0] ?? "")).length === 1;
      if (!isOnlyOfTable) for (const inner of itemsCalled(nodes, path)) items.add(inner);
    }
  }
  return paths.flatMap((path) => {
    const isQualified = path.length > 1 && nodes.some((node) => isRelationCalled(node, path[0] ?? ""));
    const others = nodes.filter((node) => isQualified && isRelationCalled(node, path[0] ?? ""));
    const owners = references.filter(({ node }) => others.includes(node));
    const isExact = owners.length > 0 && owners.length === others.length;
    // Any part but a table's alias may be the column: `lake.sales.people.address.street` has five.
    const columns = isQualified ? [path.slice(1)] : path.map((_, start) => path.slice(start));
    return (isExact ? owners : references).flatMap(({ path: table }) =>
      columns.map((column) => ({ table, column, inferred: true })),
    );
  });
}

const isRelationCalled = (node: Node, name: string): boolean =>
  !node.class &&
  (node.type === "BASE_TABLE" || node.type === "SUBQUERY") &&
  sameName(textAt(node, "alias") || (pathOf(node).at(-1) ?? ""), name);

function hidesNames(node: Node): boolean {
  const kinds = [
    "SET_OPERATION_NODE",
    "RECURSIVE_CTE_NODE",
    "PIVOT",
    "POSITIONAL_REFERENCE",
    "TABLE_FUNCTION",
    "EXPRESSION_LIST",
  ];
  const lists = ["column_name_alias", "aliases", "rename_list", "replace_list"];
  return kinds.includes(textAt(node, "type")) || node.columns === true || lists.some((key) => listAt(node, key).length);
}

/** `address.*` and `unnest(address)` make columns whose names the query does not hold. */
function spreadsMembers(node: Node, all: readonly Node[]): boolean {
  if (isCall(node)) return ["unnest", "unlist"].includes(functionName(node)) && !textAt(node, "alias");
  const qualifier = node.class === "STAR" && textAt(node, "relation_name");
  return Boolean(qualifier && !all.some((each) => isRelationCalled(each, qualifier)));
}

const untraceable = (what: string) =>
  new LakehouseError(
    "INVALID_ARGUMENT",
    `its tags cannot be traced to columns through ${what}. Put them on a dataset whose source is the table.`,
  );
