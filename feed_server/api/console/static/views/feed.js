// The feed inspector: one viewer's feed beside another order of it. It only peeks.

import { get } from "../api.js";
import { empty, field, fill, form, h, link, panel } from "../dom.js";
import { Column } from "../feed/column.js";
import { funnel } from "../feed/funnel.js";
import { feedFields, lensChooser } from "../feed/lenses.js";
import { markMoves, overlap } from "../feed/moves.js";
import { followNews } from "../feed/news.js";
import { go, viewerField } from "../feed/viewer.js";
import { showWhy } from "../feed/why.js";

export async function feedView({ viewer, feed = "home", tags = "", show = "served", beside = "newest" }, { community, signal, refresh }) {
  const [chooser, { feeds }] = await Promise.all([lensChooser(feed), get("feeds")]);
  const which = h("select", { id: "feed" }, feeds.map(({ name }) => h("option", { value: name, selected: name === feed }, name)));
  const named = h("input", { id: "tags", value: tags, autocomplete: "off", placeholder: "hiking, alps" });
  const asked = feedFields(feed, tags);
  const [who, left, right] = [viewerField("Viewer", viewer, community), chooser("show", show), chooser("beside", beside, ["none"])];
  const apply = () => go(link("feed", { viewer: who.input.value, feed: which.value, tags: named.value, show: left.value, beside: right.value }), refresh);
  which.onchange = left.onchange = right.onchange = apply;
  const choice = form("form.row.bottom", apply, who.element, field("Feed", which), feed === "tag" && field("Tags", named), field("Order", left), field("Beside", right), h("button.primary", { id: "inspect" }, "Inspect"));
  if (!viewer) {
    const command = "homefeed import --follows follows.csv --posts posts.csv";
    return [h("div.toolbar", choice), empty("There are no accounts yet", "Import a community, or post and follow through the API.", command)];
  }
  if (feed === "tag" && !asked.tags.length) return [h("div.toolbar", choice), empty("Name a tag", "This feed has the posts with any of the tags that you name.")];

  const summary = h("div.stack");
  const lenses = beside === "none" ? [show] : [show, beside];
  const columns = lenses.map((lens) => new Column({ viewer, asked, lens, signal, changed, restart: refresh }));
  const [main, other] = columns;

  function changed() {
    const compares = main.posts.size > 0 && other?.first;
    if (compares) markMoves(main, other);
    if (compares) markMoves(other, main);
    fill(summary, compares && panel("What moved", null, overlap(main, other)), main.first && funnel(main.first));
  }

  await Promise.all(columns.map((column) => column.more()));
  const side = h("aside.stack", summary, followNews(viewer, main, signal, asked));
  return [
    h("div.toolbar", choice, lookUp(viewer, show, asked)),
    h(other ? "div.inspector" : "div.inspector.single", switcher([...columns.map((each) => [each.title, each.element]), ["Funnel", side]]), columns.map((each) => each.element), side),
  ];
}

function lookUp(viewer, lens, asked) {
  const id = h("input", { required: true, autocomplete: "off", placeholder: "Paste its ID", pattern: ".*\\S.*" });
  const kind = h("select", h("option", { value: "postId" }, "ID"), h("option", { value: "postExternalId" }, "External ID"));
  // Our IDs are long numbers. The choice follows what is typed, and can be overruled.
  id.oninput = () => (kind.value = /^\s*\d{15,19}\s*$/.test(id.value) ? "postId" : "postExternalId");
  const explain = () => showWhy(viewer, lens, { ...asked, [kind.value]: id.value.trim() });
  return form("form.row.bottom", explain, field("Missing a post?", id), field("Kind", kind), h("button.plain", "Find out why"));
}

/** A narrow screen shows one part at a time. */
function switcher(parts) {
  const choose = (chosen) =>
    parts.forEach(([, part], index) => {
      part.classList.toggle("put-away", index !== chosen);
      tabs[index].setAttribute("aria-pressed", index === chosen);
    });
  const tabs = parts.map(([title], index) => h("button.plain", { type: "button", onclick: () => choose(index) }, title));
  choose(0);
  return h("div.switcher", tabs);
}
