import { isNumeric, isTemporal } from "../../chart/values.js";
import type { Answer } from "./answer.js";
import { type Column, exactText, formatted, sortedBy } from "./cells.js";
import { button, html } from "./dom.js";

const PAGE_ROWS = 100;
/** Longer text wraps before it pushes other columns out of sight. */
const LONG_TEXT = 24;

type Row = Answer["rows"][number];

const count = (number: number) => number.toLocaleString("en-US");
const kindOf = ({ type }: Column) => (isNumeric(type) ? "number" : isTemporal(type) ? "time" : "text");

/** A header sorts up, then down, then back to the query's order. Only one page of rows is in the document. */
export function tableOf({ columns, rows, totals, truncated }: Answer): HTMLElement {
  let [sorted, first, exact] = [rows, 0, false];

  const headers = columns.map((column, index) => {
    // A long name wraps between its words.
    const words = column.name.split(/(?<=[._:])/).flatMap((word) => [word, html("wbr")]);
    const label = html("span", {}, ...words, column.unit && html("small", {}, column.unit));
    const title = `${column.name}: ${column.type}`;
    return html(
      "th",
      { scope: "col", class: kindOf(column) },
      button(() => sort(index, column), { title }, label),
    );
  });
  function sort(index: number, column: Column): void {
    const current = headers[index]?.ariaSort;
    const order = !current ? "ascending" : current === "ascending" && "descending";
    for (const [place, header] of headers.entries()) header.ariaSort = (place === index && order) || null;
    sorted = order ? sortedBy(rows, index, column, order === "descending") : rows;
    show(0);
  }

  function rowOf(row: Row, label?: string): HTMLElement {
    const cells = columns.map((column, index) => {
      const [value, kind] = [row[index] ?? null, kindOf(column)];
      if (value === null && label && (index === 0 || kind !== "number")) return html("td", {}, index === 0 && label);
      const [whole, shown] = [exactText(value), exact ? exactText(value) : formatted(value, column)];
      return html(
        "td",
        { class: value === null ? `${kind} null` : kind, title: shown === whole ? undefined : whole },
        html("div", { class: shown.length > LONG_TEXT ? "long" : undefined }, shown),
      );
    });
    return html("tr", {}, ...cells);
  }

  const [body, foot] = [html("tbody"), html("tfoot")];
  const table = html("table", {}, html("thead", {}, html("tr", {}, ...headers)), body, foot);
  const scroller = html("div", { class: "scroller", role: "region", "aria-label": "Rows", tabindex: 0 }, table);
  const status = html("span", { role: "status" });
  const previous = button(() => show(first - PAGE_ROWS), {}, "Previous");
  const next = button(() => show(first + PAGE_ROWS), {}, "Next");
  const paged = rows.length > PAGE_ROWS;

  function show(from: number): void {
    if (from < 0 || from >= rows.length) return;
    first = from;
    const page = sorted.slice(first, first + PAGE_ROWS);
    body.replaceChildren(...page.map((row) => rowOf(row)));
    if (totals) foot.replaceChildren(rowOf(totals, "Total"));
    const range = paged ? `${count(first + 1)}–${count(first + page.length)} of ` : "";
    const cut = truncated ? ". The result was cut, so sorting covers only these." : "";
    status.textContent = `${range}${count(rows.length)} ${rows.length === 1 ? "row" : "rows"}${cut}`;
    // Not `disabled`, which would take the keyboard's focus away.
    previous.ariaDisabled = String(first === 0);
    next.ariaDisabled = String(first + PAGE_ROWS >= rows.length);
    scroller.scrollTop = 0;
  }
  const exactly = button(toggleExact, { "aria-pressed": "false" }, "Exact values");
  function toggleExact(): void {
    exact = !exact;
    exactly.ariaPressed = String(exact);
    show(first);
  }

  show(0);
  if (!rows.length) return html("div", {}, scroller, html("p", { class: "message" }, "No rows"));
  const controls = [columns.some(({ format }) => format) && exactly, paged && previous, paged && next];
  return html("div", {}, scroller, html("div", { class: "bar" }, status, ...controls));
}
