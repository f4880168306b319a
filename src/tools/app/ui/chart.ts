import { columnsFor, type PlotRequest, type Plotted } from "../../chart/plot-of.js";
import type { ChartColumn } from "../../chart/values.js";
import type { Answer } from "./answer.js";
import { exactText, formatted } from "./cells.js";
import { facts, html, svg } from "./dom.js";
import { draw, type Spot } from "./marks.js";

const STEPS: Readonly<Record<string, number>> = {
  ArrowRight: 1,
  ArrowDown: 1,
  ArrowLeft: -1,
  ArrowUp: -1,
  Home: -Infinity,
  End: Infinity,
};

/** A plot that fills its width, with a tooltip for the point that the pointer or the arrow keys are on. */
export function chartOf(
  answer: Answer,
  chart: Plotted & { readonly request: PlotRequest },
  timeZone: string,
): HTMLElement {
  const { plot, rows, request, notices } = chart;
  const { x, y, color } = columnsFor(answer, request);
  const rowOf = new Map(plot.points.map((point, index) => [point, rows[index]]));
  const percent = /%/.test(y.format?.replace(/"[^"]*"|\\./g, "") ?? "");
  const label = `${plot.title}. A ${plot.type} chart: the arrow keys read its values.`;
  const [picture, marker] = [svg("svg", { "aria-hidden": "true" }), svg("circle", { r: 5, class: "marker" })];
  const tooltip = html("div", { class: "tooltip", role: "tooltip", "aria-live": "polite" });
  const frame = html(
    "div",
    { class: "frame", role: "application", "aria-label": label, tabindex: 0 },
    picture,
    tooltip,
  );
  const legend = html("ul", { class: "legend" });
  const [upward, across] = [html("span"), html("span")];
  const amount = `${plot.yTitle}${y.unit ? ` (${y.unit})` : ""}`;
  const place = plot.type === "heatmap" ? `${plot.x.title} across, ${plot.series?.title} down` : plot.x.title;
  let [spots, active, drawnWidth]: [Spot[], Spot | undefined, number] = [[], undefined, 0];

  function render(): void {
    const width = frame.clientWidth;
    if (!width || width === drawnWidth) return;
    drawnWidth = width;
    const drawing = draw(plot, { width, timeZone, percent });
    spots = drawing.spots
      .filter(({ point }) => rowOf.get(point) !== undefined)
      .sort(({ point: a }, { point: b }) => a.x - b.x || a.series - b.series);
    [upward.textContent, across.textContent] = drawing.sideways ? [plot.x.title, amount] : [amount, place];
    picture.setAttribute("height", String(drawing.height));
    picture.replaceChildren(...drawing.shapes, marker);
    legend.replaceChildren(...drawing.legend.map(([fill, text]) => html("li", { style: `--swatch:${fill}` }, text)));
    select(undefined);
  }

  function select(spot: Spot | undefined): void {
    if (spot && spot === active) return;
    active?.shape?.classList.remove("active");
    spot?.shape?.classList.add("active");
    active = spot;
    marker.style.display = spot && !spot.shape ? "" : "none";
    const row = spot && rowOf.get(spot.point);
    tooltip.replaceChildren();
    if (!spot || row === undefined) return;
    const entry = (column: ChartColumn) => {
      const value = column.values[row] ?? null;
      const [shown, exact] = [formatted(value, column), exactText(value)];
      const isRounded = shown.replaceAll(",", "") !== exact.replaceAll(",", "");
      const unit = column.unit && !shown.endsWith(column.unit) && ` ${column.unit}`;
      return [
        column.title,
        html("span", {}, shown.slice(0, 200), unit, isRounded && html("small", {}, exact)),
      ] as const;
    };
    tooltip.append(facts([x, ...(color && color.name !== x.name ? [color] : []), y].map(entry)));
    const [left, top] = spot.at;
    const { offsetWidth, offsetHeight } = tooltip;
    const above = top - offsetHeight - 12;
    marker.style.translate = `${left}px ${top}px`;
    tooltip.style.left = `${Math.max(0, Math.min(drawnWidth - offsetWidth, left - offsetWidth / 2))}px`;
    tooltip.style.top = `${above < 0 ? top + 14 : above}px`;
  }

  function point({ target, clientX, clientY }: PointerEvent): void {
    const { left, top } = frame.getBoundingClientRect();
    const distance = ({ at }: Spot) => Math.hypot(at[0] + left - clientX, at[1] + top - clientY);
    const nearest = () => spots.reduce((best, spot) => (distance(spot) < distance(best) ? spot : best));
    // An empty cell or the space around a pie must not borrow a neighbour's value.
    const isTiled = plot.type === "heatmap" || plot.type === "pie";
    select(spots.find(({ shape }) => shape === target) ?? (isTiled ? undefined : nearest()));
  }

  frame.addEventListener("pointermove", point);
  frame.addEventListener("pointerdown", point);
  frame.addEventListener("pointerleave", ({ pointerType }) => pointerType === "touch" || select(undefined));
  frame.addEventListener("blur", () => select(undefined));
  frame.addEventListener("keydown", (event) => {
    if (event.key === "Escape") select(undefined);
    const step = STEPS[event.key];
    if (!step) return;
    event.preventDefault();
    select(spots[Math.max(0, Math.min(spots.length - 1, (active ? spots.indexOf(active) : -1) + step))]);
  });
  // Drawing changes the frame's height, which an observer may not do while it runs.
  new ResizeObserver(() => setTimeout(render)).observe(frame);

  const unsaid = notices.filter((notice) => !answer.notices.includes(notice));
  const caption = html("figcaption", {}, across, ...unsaid.map((notice) => html("p", {}, notice)));
  return html("figure", {}, html("div", { class: "key" }, upward, legend), frame, caption);
}
