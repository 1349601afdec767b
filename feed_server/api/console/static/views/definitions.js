// A feed's definition. Each edit is previewed for one viewer, and nobody else sees it until it is applied.

import { ask, call, get } from "../api.js";
import { confirm } from "../dialogs.js";
import { button, conclusion, expected, field, fill, form, h, link, panel, prose, terms } from "../dom.js";
import { Column, PAGE } from "../feed/column.js";
import { tagsIn } from "../feed/lenses.js";
import { mistakesIn } from "../feed/mistakes.js";
import { cardTerms, markMoves, overlap } from "../feed/moves.js";
import { makeUp, orderOf } from "../feed/summary.js";
import { exists, go, noSuchAccount, viewerField } from "../feed/viewer.js";
import { plural } from "../format.js";
import { asOf, refreshOnChange } from "../freshness.js";
import { sourceName } from "../sources.js";

const PAUSE_MS = 400;
// The revision of a feed that does not exist.
const NONE = "0";
const LIVE = "the live feed";
const FIRST_FILE = 'name = "my-feed"\nsources = ["followed", "popular"]\n\n# Take away a # to try its line.\n# where = {media = ["image"]}\n# author_limit = 2\n';
const SOURCES = ["followed", "followed_tags", "tags", "newest", "popular", "discussed", "engaged_by_followed", "followed_by_followed", "conversations", "co_engaged", "engaged_authors", "engaged_tags"];
const KEYS = {
  name: "What an app gives as `feed`.",
  sources: "Where its posts come from. They are listed below.",
  tags: "The tags for the source `tags`.",
  where: 'What every post must meet, as in `{language = ["de"], tags = {not = ["ads"]}}`.',
  fields: 'The attributes of your posts that conditions may use, as in `{sport = "category", km = "number"}`.',
  "[[boost]]": "A `where`, and the `factor` that multiplies the score of the posts that meet it.",
  pinned: "The IDs of the posts that come first.",
  order: '`"ranked"`, or `"chronological"` for newest first.',
  "model, weights": "The model version that ranks it, and what each action counts for, as in `{reply = 20}`.",
  "author_limit, conversation_limit": "The most posts of one author, or of one conversation, in any 20.",
  first_stage_blend: "How much the first stage's cheap score counts beside the model's, from 0 to 2. At 0 the model's score alone sets the order.",
  recommendation_share: "The share of places, from 0 to 1, that recommendations may take. `homefeed feeds schema` lists the other keys.",
};

/** Without a `name` it opens the first of the user's feeds, and with an empty one a new feed. */
export async function definitionsView({ viewer, name, anyway }, { community, signal, refresh }) {
  const names = await ownFeeds();
  name ??= names[0] ?? "";
  const [live, isKnown] = await Promise.all([liveFile(name, names), viewer === anyway || exists(viewer)]);
  refreshOnChange({ signal, refresh }, live.revision, async () => (await liveFile(name, await ownFeeds())).revision);

  // A draft lasts as long as the tab. It remembers the revision that it was made from, which is the one that it may replace.
  const key = `homefeed-draft/${name}`;
  if (name && !names.includes(name) && !sessionStorage.getItem(key)) {
    const actions = h("a.button", { href: link("definitions", { viewer }) }, "Open Definitions");
    return conclusion({ tone: "warn", finding: `There is no definition named “${name}”.`, evidence: "The built-in feeds have none.", next: "Choose another, or begin a new one.", actions });
  }
  const draft = JSON.parse(sessionStorage.getItem(key)) ?? live;
  const keep = () => (file.value === live.toml ? sessionStorage.removeItem(key) : sessionStorage.setItem(key, JSON.stringify({ toml: file.value, revision: draft.revision })));
  const discard = () => {
    sessionStorage.removeItem(key);
    refresh();
  };

  const file = h("textarea.id", { id: "file", rows: 12, spellcheck: "false", autocapitalize: "off" }, draft.toml);
  const tags = h("input", { autocomplete: "off", placeholder: "hiking, alps" });
  const tagsField = field("Tags that the request names, if any", tags);
  const [head, shown] = [h("div.head", { "aria-live": "polite" }), h("div.preview")];
  let [edits, timer] = [0];

  async function previewOf(toml) {
    const asked = { toml, tags: tagsField.hidden ? [] : tagsIn(tags.value) };
    const { firstPage, hasMore, name: defined } = await ask("inspection/preview", { viewerId: viewer, limit: PAGE, ...asked });
    const column = new Column({ viewer, asked, lens: "served", title: toml === file.value ? "Preview" : LIVE });
    column.add(firstPage, hasMore);
    return { column, defined };
  }

  /** Gives the parts of the conclusion, and the column if there is one. */
  async function judge(toml) {
    if (toml !== live.toml && draft.revision !== live.revision) return { parts: overtaken() };
    try {
      const { column, defined } = await previewOf(toml);
      const replaces = defined === name && live.revision !== NONE;
      // The live file may not take this request's tags, and is then not compared.
      const before = replaces && toml !== live.toml && (await previewOf(live.toml).catch(() => ({}))).column;
      if (before) markMoves(column, before);
      const { page } = column.first;
      const evidence = `For ${viewer} it is ${column.posts.size ? orderOf(page) : "empty, as no post meets it"}. ${makeUp(page)} ${before ? overlap(column, before) : ""}`;
      const parts = decide(toml, defined, replaces);
      return { column, parts: { tone: column.posts.size && !page.degradations.length ? "accent" : "warn", evidence, aside: asOf(preview), ...parts } };
    } catch (error) {
      return { parts: error.status === 400 ? mistaken(toml, error.said) : { tone: "bad", finding: "There is no preview.", evidence: expected(error).message, actions: button("Try again", preview) } };
    }
  }

  function decide(toml, defined, replaces) {
    if (replaces && toml === live.toml) {
      const inspect = h("a.button", { href: link("feed", { viewer, feed: name }) }, "Inspect it");
      return { finding: `This is the live definition of ${name}.`, next: "Edit it, and the preview follows. Nothing changes until you apply it.", actions: inspect };
    }
    if (!replaces && names.includes(defined)) {
      const open = h("a.button", { href: link("definitions", { viewer, name: defined }) }, `Open ${defined}`);
      return { tone: "warn", finding: `There is a feed named ${defined} already.`, next: "Give this one another name, or edit that one.", actions: open };
    }
    const question = replaces
      ? { title: `Replace revision ${short(live.revision)} of ${name}?`, text: "Every viewer gets it within 5 s, from their next session. If the feed has changed since that revision, nothing is applied." }
      : { title: `Create the feed ${defined}?`, text: "Apps can ask for it within 5 s. No other feed changes." };
    const act = () => call("POST", "feeds", { toml, expectedRevision: replaces ? live.revision : NONE });
    const done = () => {
      sessionStorage.removeItem(key);
      go(link("definitions", { viewer, name: defined, ...(anyway && { anyway }) }), refresh);
    };
    return {
      finding: replaces ? `This change to ${name} can be applied.` : `The new feed ${defined} can be applied.`,
      next: "Check the preview, for other viewers too, and apply it.",
      actions: [toml !== live.toml && button("Discard edits", discard), button("Apply…", () => confirm({ ...question, verb: "Apply", success: `${defined} is live.`, act, done }), "primary")],
    };
  }

  function mistaken(toml, said) {
    const mistakes = mistakesIn(toml, said);
    const line = mistakes.find((each) => each.line)?.line;
    return {
      tone: "bad",
      finding: `This definition has ${plural(mistakes.length, "mistake")}.`,
      evidence: h("ul", mistakes.map(({ text }) => h("li", prose(text)))),
      next: "Correct it to see the preview. Nothing has been applied.",
      actions: [toml !== live.toml && button("Discard edits", discard), line > 0 && button(`Go to line ${line}`, () => selectLine(file, line))],
    };
  }

  function overtaken() {
    const isGone = live.revision === NONE;
    const goOn = () => {
      draft.revision = live.revision;
      keep();
      preview();
    };
    return {
      tone: "warn",
      finding: `Somebody has ${isGone ? "removed" : "changed"} ${name} since you began to edit it.`,
      evidence: !isGone && [h("p", `Revision ${short(live.revision)} is live, and says:`), h("pre.id", live.toml)],
      next: "Take what you need from it into your text and keep that, or discard your edits.",
      actions: [button("Discard edits", discard), button("Keep my text", goOn)],
    };
  }

  async function preview() {
    const asked = (edits += 1);
    tagsField.hidden = !/["']tags["']/.test(file.value);
    const { parts, column } = await judge(file.value);
    if (asked !== edits) return;
    fill(head, conclusion(parts));
    fill(shown, column && [panel("How to read it", null, terms(cardTerms(file.value !== live.toml && live.revision !== NONE && LIVE))), column.element]);
    head.inert = shown.inert = false;
  }

  // Until the preview has caught up, what is shown is of an earlier text, so it is dimmed and can't be applied.
  file.oninput = tags.oninput = () => {
    keep();
    if (!isKnown) return;
    [edits, head.inert, shown.inert] = [edits + 1, true, true];
    clearTimeout(timer);
    timer = setTimeout(() => signal.aborted || preview(), PAUSE_MS);
  };

  const who = viewerField("Preview for", viewer, community);
  const option = (value, label) => h("option", { value, selected: value === name }, label);
  const choose = () => go(link("definitions", { viewer: who.value(), name: which.value }), refresh);
  const which = h("select", { id: "name", onchange: choose }, [...new Set([...names, name])].filter(Boolean).map((each) => option(each, each)), option("", "A new feed"));
  const choice = form("form.row.bottom", choose, field("Feed", which), who.element, h("button.plain", { id: "switch" }, "Switch"));
  const revision = h("span.muted", live.revision === NONE ? "Not applied yet" : `Live text: revision ${short(live.revision)}`);
  if (isKnown) await preview();
  else fill(head, noSuchAccount(viewer, link("definitions", { viewer, name, anyway: viewer })));
  return h("div.defining", head, h("div.stack.editor", panel("Definition", revision, choice, field("Its file, in TOML", file), tagsField, help())), shown);
}

const ownFeeds = async () => (await get("feeds")).feeds.filter((feed) => !feed.builtIn).map((feed) => feed.name);
const liveFile = async (name, names) => (names.includes(name) ? get(`feeds/${encodeURIComponent(name)}`) : { toml: FIRST_FILE, revision: NONE });
const short = (revision) => BigInt(revision).toString(16).slice(0, 7);

function help() {
  const explained = (entries) => terms(Object.fromEntries(entries.map(([term, meaning]) => [term, prose(meaning)])));
  const sources = SOURCES.map((name) => [name, name === "tags" ? "Posts with the tags that the file or the request names" : sourceName(name)]);
  return h("details", h("summary", "What a definition can say"), h("div.stack", explained(Object.entries(KEYS)), h("h3", "Sources"), explained(sources)));
}

function selectLine(file, line) {
  const lines = file.value.split("\n");
  const end = lines.slice(0, line).join("\n").length;
  file.focus();
  file.setSelectionRange(end - lines[line - 1].length, end);
}
