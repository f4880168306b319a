import type { CallToolResult } from "@modelcontextprotocol/server";
import { LakehouseError } from "../../../errors.js";
import { type PlotRequest, plotOf } from "../../chart/plot-of.js";
import { type AppView, VIEW_KEY } from "../view.js";
import { type Answer, answerOf, requestedChart, suggestedCharts } from "./answer.js";
import { exactText, formatted } from "./cells.js";
import { chartOf } from "./chart.js";
import { button, type Child, facts, html } from "./dom.js";
import { type Arguments, type Call, connect } from "./host.js";
import { provenanceOf } from "./provenance.js";
import { tableOf } from "./table.js";

connect((call) =>
  document.querySelector("main")?.replaceChildren(...pageOf(call).filter((part) => part instanceof Node)),
);

function pageOf({ args, result, cancelled }: Call): Child[] {
  if (!result) return [html("p", { class: "message", role: "status" }, cancelled ? "Cancelled" : "Running…")];
  if (result.isError || !result.structuredContent) return [textOf(result)];
  // Both come from our own server, whose types these are.
  const view = result._meta?.[VIEW_KEY] as AppView | undefined;
  const answer = answerOf(view?.whole ?? (result.structuredContent as Parameters<typeof answerOf>[0]), args);
  const { headline, notices, rows } = answer;
  const figures = headline?.map(([column, value]) => {
    const figure = html(
      "span",
      { title: exactText(value) },
      formatted(value, column),
      " ",
      html("small", {}, column.unit),
    );
    return [column.name, figure] as const;
  });
  const [header, content] = contentOf(answer, args, result, view?.timeZone);
  const isDryRun = String(args.dry_run) === "true";
  return [
    header,
    figures && facts(figures, { class: "headline" }),
    notices.length > 0 &&
      html("ul", { class: "notices", "aria-label": "Notices" }, ...notices.map((notice) => html("li", {}, notice))),
    isDryRun
      ? html("p", { class: "message" }, "A dry run, so no rows were read")
      : (!headline || rows.length > 0) && content,
    provenanceOf(answer, args, view?.definitions ?? []),
  ];
}

function textOf({ content, isError }: CallToolResult): HTMLElement {
  const text = content.flatMap((block) => (block.type === "text" ? block.text : [])).join("\n");
  if (!isError) return html("pre", { tabindex: 0 }, text);
  const [, code, message] = /^(?:([A-Z_]+): )?(.*)$/s.exec(text) ?? [];
  const title = html("h1", {}, "No result ", code && html("code", {}, code));
  return html("div", { class: "error", role: "alert" }, title, html("p", {}, message));
}

/** The table, and a chart where one can be drawn, with the header that switches between them. */
function contentOf(
  answer: Answer,
  args: Arguments,
  { content }: CallToolResult,
  serverZone?: string,
): [Child, HTMLElement] {
  const timeZone = serverZone ?? Intl.DateTimeFormat().resolvedOptions().timeZone;
  const requested = requestedChart(args);
  // A chart of some of the rows could mislead. The server's picture has them all.
  const requests = answer.truncated ? [] : requested ? [requested] : suggestedCharts(answer, args);
  const charts = requests.flatMap((request) => drawable(answer, request, timeZone));
  const image = content.find((block) => block.type === "image");
  const picture = image && html("img", { alt: "The chart", src: `data:image/png;base64,${image.data}` });
  const table = tableOf(answer);
  const panel = html("div", {}, table);
  const heading = html("h1", {}, answer.title);
  const measure = html(
    "select",
    { "aria-label": "Measure" },
    ...charts.map(({ request }) => html("option", {}, request.y)),
  );
  const tabs = [button(() => show(true), {}, "Chart"), button(() => show(false), {}, "Table")];

  function show(asChart: boolean): void {
    const chart = charts[measure.selectedIndex];
    for (const [index, tab] of tabs.entries()) tab.ariaPressed = String(asChart === (index === 0));
    measure.hidden = !asChart || charts.length < 2;
    heading.textContent = answer.title ?? (asChart || requested ? chart?.plot.title : titleOf(charts)) ?? "";
    const drawn = asChart && (chart ? chartOf(answer, chart, timeZone) : picture);
    panel.replaceChildren(drawn || table);
  }
  if (!charts.length && !picture) return [answer.title && html("header", {}, heading), panel];
  measure.addEventListener("change", () => show(true));
  show(Boolean(requested ?? picture));
  return [
    html(
      "header",
      {},
      heading,
      measure,
      html("div", { class: "switch", role: "group", "aria-label": "View" }, ...tabs),
    ),
    panel,
  ];
}

function titleOf([first, ...others]: readonly { readonly request: PlotRequest }[]): string | undefined {
  if (!first) return undefined;
  const { x, y, color } = first.request;
  return `${y}${others.length ? ` and ${others.length} more` : ""} by ${x}${color ? ` and ${color}` : ""}`;
}

/** Nothing where `chart` would refuse, as it does for repeated groups or too many. */
function drawable(answer: Answer, request: PlotRequest, timeZone: string) {
  try {
    return [{ request, ...plotOf(answer, request, timeZone) }];
  } catch (error) {
    if (error instanceof LakehouseError) return [];
    throw error;
  }
}
