// Builds the page's parts. A string only ever becomes a text node, so nothing that users wrote is read as markup.

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `h("a.quiet", { href, onclick }, ...children)`. The attributes are optional, and absent children are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.entries(value).forEach((pair) => element.style.setProperty(...pair));
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...present(children));
  return element;
}

export const button = (label, onclick, kind = "plain") => h(`button.${kind}`, { type: "button", onclick }, label);
export const badge = (text, tone = "neutral") => h(`span.badge.${tone}`, text);
export const note = (...text) => h("p.note", text);
export const field = (label, control) => h("label.field", h("span", label), control);
export const loading = () => h("p.loading", { role: "status" }, "Loading…");

export function form(selector, submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return h(selector, { onsubmit }, children);
}

export const panel = (title, aside, ...body) =>
  h("section.panel", { "aria-label": title }, h("header", h("h2", title), aside), h("div.body", body));

export const stat = (label, value, detail) => h("div.stat", h("dt", label), h("dd", h("strong", value), detail && h("small", detail)));

export const empty = (title, advice, command) =>
  h("div.empty", h("strong", title), h("p", advice), command && h("code", command));

export const failure = (error, retry) =>
  h("div.notice.bad", { role: "alert" }, h("span", error.message), retry && button("Try again", retry));

/** Fills `element` with what `make` gives, or with why it could not. */
export function load(element, make) {
  const attempt = async () => {
    fill(element, loading());
    try {
      fill(element, await make());
    } catch (error) {
      fill(element, failure(expected(error), attempt));
    }
  };
  attempt();
  return element;
}

/** A refusal is for the user to read. Anything else is a fault of ours, and goes to the browser's log as well. */
export function expected(error) {
  if (error.status === undefined) reportError(error);
  return error;
}

/** A heading that ends in `#` is of a column of numbers. */
export function table(headings, rows) {
  const cell = (tag, column, content) => h(headings[column].endsWith("#") ? `${tag}.number` : tag, content);
  const head = h("tr", headings.map((heading, column) => cell("th", column, heading.replace(/#$/, ""))));
  const body = rows.map((row) => h("tr", row.map((content, column) => cell("td", column, content))));
  return h("div.scroll", h("table", h("thead", head), h("tbody", body)));
}

export const link = (view, parameters = {}) => `#/${view}?${new URLSearchParams(parameters)}`;
