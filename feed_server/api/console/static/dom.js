// Builds the page's parts. A string only ever becomes a text node, so nothing that users wrote is read as markup.

import { timeOfDay } from "./format.js";

/** After this long without an answer, the user is told. */
export const PATIENCE_MS = 9000;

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

/** As `fill`, but leaves what has not changed, so that a redrawn table keeps its scroll. The old parts keep their handlers. */
export function update(element, ...children) {
  const [olds, news] = [[...element.childNodes], [...h("div", children).childNodes]];
  if (olds.length !== news.length) return fill(element, news);
  olds.forEach((old, index) => {
    const fresh = news[index];
    if (old.cloneNode().isEqualNode(fresh.cloneNode())) old instanceof Element && update(old, [...fresh.childNodes]);
    else old.replaceWith(fresh);
  });
  return element;
}

/** Text in which `backticks` mark commands and names. */
export const prose = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", part) : part));

export const button = (label, onclick, kind = "plain") => h(`button.${kind}`, { type: "button", onclick }, label);
export const badge = (text, tone = "neutral") => h(`span.badge.${tone}`, text);
export const note = (...text) => h("p.note", text);
export const field = (label, control) => h("label.field", h("span", label), control);

export function loading(text = "Loading…") {
  const [element, asked] = [h("p.loading", { role: "status" }, text), Date.now()];
  setTimeout(() => element.append(` The server was asked at ${timeOfDay(asked)}, and has not answered yet.`), PATIENCE_MS);
  return element;
}

/** While `submit` is at work, the form can't be sent again. */
export function form(selector, submit, ...children) {
  const element = h(selector, { onsubmit }, children);
  async function onsubmit(event) {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await submit();
    } finally {
      element.ariaBusy = null;
    }
  }
  return element;
}

/** What a view opens with: its `finding` in a sentence, the `evidence` for it, and the `next` step with its `actions`. */
export const conclusion = ({ tone = "neutral", finding, evidence, next, actions, aside }) =>
  h(
    `section.conclusion.${tone}`,
    { "aria-label": "Conclusion" },
    h("header", h("h2", finding), aside),
    h("div.evidence", typeof evidence === "string" ? prose(evidence) : evidence),
    h("footer", next && h("p", h("strong", "Next: "), prose(next)), actions),
  );

/** Buttons of which one is pressed. `choose` is given its label, and the first at once. */
export function toggles(labels, choose) {
  const press = (chosen) => {
    buttons.forEach((each, index) => each.setAttribute("aria-pressed", labels[index] === chosen));
    choose(chosen);
  };
  const buttons = labels.map((label) => button(label, () => press(label), "quiet"));
  press(labels[0]);
  return h("div.row", buttons);
}

/** Says what each term means, next to where it is used. */
export const terms = (meanings) => h("dl.terms", Object.entries(meanings).map(([term, meaning]) => h("div", h("dt", term), h("dd", meaning))));

export const panel = (title, aside, ...body) =>
  h("section.panel", { "aria-label": title }, h("header", h("h2", title), aside), h("div.body", body));

export const stat = (label, value, detail) => h("div.stat", h("dt", label), h("dd", h("strong", value), detail && h("small", detail)));

export const empty = (title, advice, command) =>
  h("div.empty", h("strong", title), h("p", advice), command && h("code", command));

export const failure = (error, retry) =>
  h("div.notice.bad", { role: "alert" }, h("p", prose(error.message)), retry && button("Try again", retry));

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

/** A heading that ends in `#` is of a column of numbers. On a phone each row is a block, whose cells repeat their headings. */
export function table(headings, rows) {
  const labels = headings.map((heading) => heading.replace(/#$/, ""));
  const cell = (tag, column, content) => h(headings[column].endsWith("#") ? `${tag}.number` : tag, { "data-label": labels[column] }, content);
  const head = h("tr", labels.map((label, column) => cell("th", column, label)));
  const body = rows.map((row) => h("tr", row.map((content, column) => cell("td", column, content))));
  return h("div.scroll", h("table", h("thead", head), h("tbody", body)));
}

export const link = (view, parameters = {}) => `#/${view}?${new URLSearchParams(parameters)}`;
