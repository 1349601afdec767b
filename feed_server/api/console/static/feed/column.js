// One feed session, which grows as it is scrolled.

import { get } from "../api.js";
import { badge, button, empty, expected, failure, fill, h, loading } from "../dom.js";
import { plural, precise, sorted, words } from "../format.js";
import { card } from "./card.js";
import { fieldsOf, titleOf } from "./lenses.js";
import { showWhy } from "./why.js";

const PAGE = 40;

export class Column {
  /** By post ID: its place from 1, and its card. */
  posts = new Map();
  /** The response that began the session. */
  first = null;
  #cursor = "";
  #busy = false;
  #caughtUp = false;
  #options;
  #facts = h("div.row");
  #pill = h("div.pill", { "aria-live": "polite" });
  #list = h("div.cards", { onkeydown: stepThrough });
  #end = h("div.end");

  /** `asked` names a feed other than home. `changed` follows each page, `restart` the pill, and `actions` gives an item's buttons. */
  constructor(options) {
    this.#options = options;
    this.title = titleOf(options.lens);
    const header = h("header", h("h2", this.title), this.#facts);
    this.element = h("section.panel.column", { "aria-label": this.title }, header, this.#pill, this.#list, this.#end);
    const nearEnd = new IntersectionObserver(([seen]) => seen.isIntersecting && this.#cursor && this.more(), { rootMargin: "600px" });
    nearEnd.observe(this.#end);
    options.signal.addEventListener("abort", () => nearEnd.disconnect());
  }

  get isWhole() {
    return this.first !== null && !this.#cursor;
  }

  async more() {
    if (this.#busy) return;
    this.#busy = true;
    fill(this.#end, loading());
    const { viewer, asked, lens, changed } = this.#options;
    try {
      this.#add(await get("inspection/feed", { viewerId: viewer, ...asked, limit: PAGE, cursor: this.#cursor, ...fieldsOf(lens) }));
      changed?.();
    } catch (error) {
      fill(this.#end, failure(expected(error), () => this.more()));
    }
    this.#busy = false;
  }

  announce(newPosts) {
    const text = newPosts ? plural(newPosts, "new post") : "";
    if (text !== this.#pill.textContent) fill(this.#pill, text && button(text, this.#options.restart, "primary"));
  }

  #add(response) {
    const { page } = response;
    if (!this.first || page.sessionRestarted) {
      this.first = response;
      this.#caughtUp = false;
      this.posts.clear();
      fill(this.#list, page.sessionRestarted && h("p.divider", "The session had expired, so this is a new one"));
    }
    const isRanked = page.servedOrder === "FEED_ORDER_RANKED";
    fill(this.#facts, facts(page, isRanked, this.title));
    for (const item of page.items) {
      if (isRanked && item.seen && !this.#caughtUp) {
        this.#caughtUp = true;
        this.#list.append(h("p.divider", "All caught up"));
      }
      this.#list.append(this.#card(item));
    }
    this.#cursor = page.nextCursor;
    const nothing = empty("This feed is empty", "Check the viewer's ID. A feed fills once the accounts that they follow have posted.");
    const end = this.posts.size ? h("p.divider", "End of the feed") : nothing;
    fill(this.#end, this.#cursor ? button("Show more", () => this.more()) : end);
  }

  #card(item) {
    const { viewer, asked, lens, actions } = this.#options;
    const [place, moved] = [this.posts.size + 1, h("span.moved")];
    const explain = () => showWhy(viewer, lens, { ...asked, postId: item.post.postId }, item.parent);
    const score = item.score !== 0 && h("span", { title: "The model's score" }, `score ${precise(item.score)}`);
    const element = card(item, {
      corner: [moved, h("span.place", place)],
      actions: [actions ? actions(item) : score, button("Why?", explain, "quiet.why")],
    });
    element.addEventListener("click", ({ target }) => target.closest("button, video") || String(getSelection()) || explain());
    this.posts.set(item.post.postId, { place, element, moved });
    return element;
  }
}

function facts(page, isRanked, title) {
  const order = isRanked ? `model: ${page.modelVersion}` : "Newest first";
  return [
    ![order, page.modelVersion].includes(title) && badge(order, "accent"),
    title === titleOf("served") && sorted(page.assignments).map(([name, variant]) => badge(`${name}: ${variant}`)),
    page.degradations.map((name) => badge(words(name, "DEGRADATION_"), "warn")),
  ];
}

/** The arrow keys go from post to post. */
function stepThrough(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || !event.target.matches("button")) return;
  const all = [...event.currentTarget.querySelectorAll(".why")];
  all[all.indexOf(event.target.closest(".card").querySelector(".why")) + step]?.focus();
  event.preventDefault();
}
