export type Child = Node | string | false | undefined;
type Attributes = Readonly<Record<string, string | number | undefined>>;

/** The only way that the app makes elements. A string becomes a text node, so no value is ever read as markup. */
function filled<E extends Element>(element: E, attributes: Attributes, children: readonly Child[]): E {
  for (const [name, value] of Object.entries(attributes))
    if (value !== undefined) element.setAttribute(name, String(value));
  for (const child of children) if (child) element.append(child);
  return element;
}

export function html<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...children: Child[]
) {
  return filled(document.createElement(tag), attributes, children);
}

export function svg<Tag extends keyof SVGElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...children: Child[]
) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function button(onClick: () => void, attributes: Attributes, ...children: Child[]): HTMLButtonElement {
  const element = html("button", { type: "button", ...attributes }, ...children);
  element.addEventListener("click", onClick);
  return element;
}

/** Labels and their values. */
export function facts(entries: readonly (readonly [string, Child])[], attributes: Attributes = {}): HTMLElement {
  return html(
    "dl",
    attributes,
    ...entries.map(([label, value]) => html("div", {}, html("dt", {}, label), html("dd", {}, value))),
  );
}
