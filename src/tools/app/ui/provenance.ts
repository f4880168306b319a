import { formatBytes } from "../../../units.js";
import type { Definition } from "../view.js";
import type { Answer } from "./answer.js";
import { type Child, facts, html } from "./dom.js";
import type { Arguments } from "./host.js";

/** The definitions, the request, the SQL and the snapshots behind an answer. */
export function provenanceOf(answer: Answer, args: Arguments, definitions: readonly Definition[]): HTMLElement {
  const { sql, snapshots, snapshots_before: before = [], scan } = answer;
  const section = (title: string, ...content: Child[]) => html("section", {}, html("h2", {}, title), ...content);
  const code = (text: string) => html("code", {}, text);
  const asked = Object.entries(args)
    .filter(([name, value]) => name !== "sql" && value !== null)
    .map(([name, value]) => [name, code([value].flat().join(", "))] as const);
  const versionOf = (suffix: string) => (entry: string) => {
    const at = entry.lastIndexOf("@");
    return [entry.slice(0, at) + suffix, code(entry.slice(at + 1))] as const;
  };
  const versions = [...snapshots.map(versionOf("")), ...before.map(versionOf(" (before)"))];
  const cost =
    scan?.bytes !== undefined && `Read ${scan.files_read} of ${scan.files_total} files, ${formatBytes(scan.bytes)}.`;
  return html(
    "details",
    {},
    html("summary", {}, "How this was made"),
    ...definitions.map((metric) =>
      section(
        `Metric ${metric.name}`,
        metric.description && html("p", {}, metric.description),
        facts(metric.facts.map(([label, value]) => [label, /^(Expression|Filter)$/.test(label) ? code(value) : value])),
      ),
    ),
    asked.length > 0 && section("Request", facts(asked)),
    sql && section("SQL", html("pre", { tabindex: 0 }, sql)),
    versions.length > 0 && section("Snapshots", facts(versions), cost && html("p", { class: "muted" }, cost)),
  );
}
