// The feed inspector: one viewer's feed beside another order of it. It only peeks.

import { get } from "../api.js";
import { conclusion, field, fill, form, h, link, panel, terms } from "../dom.js";
import { Column } from "../feed/column.js";
import { funnel } from "../feed/funnel.js";
import { feedFields, lensChooser, postName } from "../feed/lenses.js";
import { cardTerms, markMoves, overlap } from "../feed/moves.js";
import { followNews } from "../feed/news.js";
import { isRanked, makeUp, orderOf } from "../feed/summary.js";
import { switcher } from "../feed/switcher.js";
import { exists, go, noSuchAccount, viewerField } from "../feed/viewer.js";
import { showWhy } from "../feed/why.js";
import { sorted } from "../format.js";
import { asOf } from "../freshness.js";

/** `anyway` is an unknown ID that is to be taken for a new account. */
export async function feedView(parameters, { community, signal, refresh }) {
  const { viewer, feed = "home", tags = "", about = "", show = "served", anyway } = parameters;
  const [{ chooser, live }, { feeds }, isKnown] = await Promise.all([lensChooser(feed), get("feeds"), viewer === anyway || exists(viewer)]);
  const isOwn = feeds.some(({ name, builtIn }) => name === feed && !builtIn);
  const takesTags = feed === "tag" || feeds.some(({ name, sources }) => name === feed && sources.includes("tags"));
  const asked = feedFields(feed, takesTags ? tags : "", about);
  const lacking = !isKnown ? noSuchAccount(viewer, link("feed", { ...parameters, anyway: viewer })) : lackingInput(feed, asked.tags, about);

  const [head, figures, columns] = [h("div"), h("div.stack"), []];
  const open = (lens) => {
    columns.push(new Column({ viewer, asked, lens, signal, changed, restart: refresh }));
    return columns.at(-1).more();
  };
  if (!lacking) await open(show);
  // Unless another order is asked for, it is one that differs.
  const beside = parameters.beside ?? (columns[0]?.first && !isRanked(columns[0].first.page) ? `model/${live}` : "newest");
  if (!lacking && beside !== "none") await open(beside);

  function changed() {
    const [main, other] = columns;
    if (main.first && other?.first) [[main, other], [other, main]].forEach((pair) => markMoves(...pair));
    fill(figures, main.first && funnel(main.first));
    const edit = isOwn && h("a.button", { href: link("definitions", { viewer, name: feed }) }, "Edit its definition");
    fill(head, conclusion({ ...conclude(viewer, feed, main, other), aside: asOf(refresh, main.time), actions: edit }));
  }

  const who = viewerField("Viewer", viewer, community);
  const names = new Set([...feeds.map(({ name }) => name), feed]);
  const which = h("select", { id: "feed" }, [...names].map((name) => h("option", { value: name, selected: name === feed }, name)));
  const named = h("input", { id: "tags", value: tags, autocomplete: "off", placeholder: "hiking, alps" });
  const like = h("input", { id: "about", value: about, autocomplete: "off", placeholder: "Its ID or external ID" });
  const [left, right] = [chooser("show", show), chooser("beside", beside, ["none"])];
  const apply = () => {
    const isChosen = parameters.beside || right.value !== beside;
    const chosen = { viewer: who.value(), feed: which.value, tags: named.value, about: like.value.trim(), show: left.value, beside: isChosen && right.value, anyway };
    go(link("feed", Object.entries(chosen).filter(([, value]) => value)), refresh);
  };
  which.onchange = left.onchange = right.onchange = apply;
  const inputs = [takesTags && field("Tags", named), feed === "similar" && field("Like this post", like)];
  const choice = form("form.row.bottom", apply, who.element, field("Feed", which), inputs, field("Order", left), field("Beside", right), h("button.primary", { id: "inspect" }, "Inspect"));
  if (lacking) return h("div.stack", lacking, h("div.toolbar", choice));

  const explain = (post) => {
    const fields = feedFields(feed, takesTags ? named.value : "", like.value.trim());
    if (choice.reportValidity()) showWhy({ viewer: who.value(), lens: show, asked: { ...fields, ...post }, checksViewer: who.value() !== anyway });
  };
  const [main, other] = columns;
  const meanings = { "As served": "What the viewer would get now, in any experiment that they are in.", ...cardTerms(other && "the other column") };
  const side = h("aside.stack", h("div.wide", panel("How to read it", null, terms(meanings))), figures, main.first && followNews(viewer, main, signal, asked));
  return h(
    "div.stack",
    head,
    h("div.toolbar", choice, lookUp(explain)),
    h(other ? "div.inspector" : "div.inspector.single", switcher([...columns.map((each) => [each.title, each.element]), ["Funnel", side]], meanings), columns.map((each) => each.element), side),
  );
}

function lackingInput(feed, tags, about) {
  if (feed === "tag" && !tags.length) return conclusion({ finding: "This feed needs a tag.", evidence: "It has the posts with any of the tags that you name.", next: "Name one or more, with commas between them." });
  if (feed === "similar" && !about) {
    return conclusion({ finding: "This feed needs a post.", evidence: "It has the posts that the same people engaged with, and then those with the same tags.", next: "Paste a post's ID. “Why?” on any post shows it." });
  }
}

function conclude(viewer, feed, main, other) {
  const subject = `The ${feed} feed of ${viewer}`;
  if (!main.first) return { tone: "bad", finding: `${subject} can't be shown.`, evidence: main.error.message, next: "Change what you asked for, or refresh." };
  const { page } = main.first;
  const isDegraded = page.degradations.length > 0;
  const variants = sorted(page.assignments).map(([name, variant]) => `The viewer has the variant ${variant} of the experiment ${name}.`);
  const next = main.posts.size ? "Choose “Why?” on a post, or paste the ID of one that you miss." : "Paste the ID of a post that you expected here.";
  return {
    tone: isDegraded || !main.posts.size ? "warn" : "accent",
    finding: `${subject} is ${main.posts.size ? orderOf(page) : "empty"}.`,
    evidence: [makeUp(page), other?.first && overlap(main, other), ...variants].filter(Boolean).join(" "),
    next: isDegraded ? "Refresh, and if it stays so, see Health." : next,
  };
}

function lookUp(explain) {
  const id = h("input", { required: true, autocomplete: "off", placeholder: "Paste its ID", pattern: ".*\\S.*" });
  const kind = h("select", h("option", { value: "postId" }, "ID"), h("option", { value: "postExternalId" }, "External ID"));
  // The choice follows what is typed, and can be overruled.
  id.oninput = () => (kind.value = postName(id.value, "postId", "postExternalId"));
  return form("form.row.bottom", () => explain({ [kind.value]: id.value.trim() }), field("Missing a post?", id), field("Kind", kind), h("button.plain", "Find out why"));
}
