// Acts as an account of a generated community, and shows how its feed answers.

import { call } from "../api.js";
import { button, conclusion, field, fill, form, h, link, panel, terms } from "../dom.js";
import { Actor } from "../feed/actor.js";
import { Column } from "../feed/column.js";
import { cardTerms, markMoves, overlap } from "../feed/moves.js";
import { followNews } from "../feed/news.js";
import { makeUp } from "../feed/summary.js";
import { switcher } from "../feed/switcher.js";
import { exists, go, noSuchAccount, viewerField } from "../feed/viewer.js";
import { asOf } from "../freshness.js";
import { toast, toastFailure } from "../toasts.js";

const BEFORE = "the feed before";

export async function tryView({ viewer }, { community, signal, refresh }) {
  if (!community.generated) {
    return conclusion({ finding: "Only for generated data.", evidence: "This view acts as an account, which would change real data.", next: "Run `homefeed demo`, and try it there." });
  }
  const who = viewerField("Act as", viewer, community);
  const toolbar = h("div.toolbar", form("form.row.bottom", () => go(link("try", { viewer: who.value() }), refresh), who.element, h("button.plain", { id: "switch" }, "Switch")));
  // A write would create the account.
  if (!(await exists(viewer))) return h("div.stack.trying", noSuchAccount(viewer), toolbar);

  const [head, place, removed, trends] = [h("div"), h("div", { tabindex: -1 }), h("div"), h("div")];
  const actor = new Actor(viewer, act);
  let [column, session, isActing] = [null, new AbortController(), false];
  signal.addEventListener("abort", () => session.abort());

  /** Shows a new session, as far down as the old one was read, with the same place at the same height of the window. */
  async function rank(outcome) {
    session.abort();
    const own = (session = new AbortController()).signal;
    const before = column && { title: BEFORE, posts: column.posts, isWhole: column.isWhole };
    const changed = () => before && markMoves(next, before);
    const next = new Column({ viewer, lens: "served", signal: own, restart: refresh, changed, actionsFor: (items) => actor.actionsFor(items) });
    do await next.more();
    while (next.posts.size < before?.posts.size && !next.isWhole && !next.error && !own.aborted);
    const list = await actor.blocksAndHides();
    if (own.aborted || signal.aborted) return;

    const cards = [...(before?.posts.values() ?? [])];
    const focused = cards.find(({ element }) => element.contains(document.activeElement));
    const anchor = place.getBoundingClientRect().top < 0 && (focused ?? cards.find(({ element }) => element.getBoundingClientRect().top > 0));
    const top = anchor && anchor.element.getBoundingClientRect().top;
    fill(place, (column = next).element);
    fill(removed, list);
    fill(trends, next.first && followNews(viewer, next, own));
    fill(head, conclusion({ ...conclude(viewer, next, before, outcome), aside: asOf(() => rank()) }));
    const cardAt = ({ place }) => [...next.posts.values()].slice(0, place).at(-1)?.element;
    if (anchor && cardAt(anchor)) scrollBy(0, cardAt(anchor).getBoundingClientRect().top - top);
    if (focused) (cardAt(focused)?.querySelector(".why") ?? place).focus({ preventScroll: true });
  }

  /** `change` gives its outcome: the `text` that says what it did, and any `offer` of a label and a further change. */
  async function act(change) {
    if (isActing) return;
    [isActing, place.ariaBusy] = [true, "true"];
    try {
      const outcome = await change();
      await rank(outcome);
      const [label, further] = outcome.offer ?? [];
      if (!signal.aborted) toast(outcome.text, { action: further && [label, () => act(further)] });
    } catch (error) {
      toastFailure(error);
    }
    [isActing, place.ariaBusy] = [false, null];
  }

  // A text keeps its key until it is edited, so sending it again after a lost answer makes no second post.
  let idempotencyKey;
  const text = h("textarea", { rows: 2, required: true, placeholder: "Write something", oninput: () => (idempotencyKey = crypto.getRandomValues(new Uint32Array(4)).join()) });
  async function post() {
    const { post: made } = await call("POST", "posts", { authorId: viewer, text: text.value, idempotencyKey });
    text.value = "";
    return { text: "Posted.", offer: ["Undo", () => actor.remove(made)] };
  }

  await rank();
  const feed = h("div.stack", form("form.panel.composer", () => act(post), field(`New post by ${viewer}`, text), h("button.primary", "Post")), place);
  const { Score, ...meanings } = cardTerms(BEFORE);
  const side = h("aside.stack", removed, h("div.wide", panel("How to read it", null, terms(meanings))), trends);
  return h("div.stack.trying", head, toolbar, h("div.inspector.single", switcher([["Feed", feed], ["Blocked and hidden", side]], meanings), feed, side));
}

function conclude(viewer, column, before, outcome) {
  if (!column.first) return { tone: "bad", finding: `The feed of ${viewer} can't be shown.`, evidence: column.error.message };
  return {
    tone: column.first.page.degradations.length ? "warn" : "accent",
    finding: outcome?.text ?? `You are acting as ${viewer}, whose home feed this is.`,
    evidence: `${outcome ? `You are acting as ${viewer}. ` : ""}${makeUp(column.first.page)} ${before ? overlap(column, before) : ""}`,
    next: "Post, like, hide, follow or block. The feed is ranked again after each, and arrows show what moved.",
  };
}
