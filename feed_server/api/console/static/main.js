// Shows the view that the address names. A view is an async function of its parameters that gives its content.

import { forgetKey, get, hasKey } from "./api.js";
import { badge, button, expected, failure, fill, h, link, loading } from "./dom.js";
import { themeButton } from "./theme.js";
import { experimentsView } from "./views/experiments.js";
import { feedView } from "./views/feed.js";
import { healthView } from "./views/health.js";
import { keyView } from "./views/key.js";
import { modelsView } from "./views/models.js";
import { tryView } from "./views/try.js";

const VIEWS = new Map([
  ["feed", { title: "Feed", make: feedView, hasViewer: true }],
  ["try", { title: "Try it", make: tryView, hasViewer: true, onlyGenerated: true }],
  ["models", { title: "Models", make: modelsView }],
  ["experiments", { title: "Experiments", make: experimentsView }],
  ["health", { title: "Health", make: healthView }],
]);
const UNKNOWN = { accountIds: [], generated: false };

const main = document.querySelector("main");
let shown = new AbortController();
let community = UNKNOWN;
let viewer = "";

async function show() {
  shown.abort();
  const { signal } = (shown = new AbortController());
  const [, asked, query] = location.hash.match(/^#\/(\w*)\??(.*)/) ?? [];
  const name = VIEWS.has(asked) ? asked : "feed";
  const view = VIEWS.get(name);
  const parameters = Object.fromEntries(new URLSearchParams(query));
  const focused = document.activeElement.id;
  viewer = parameters.viewer ?? viewer;
  document.title = `${view.title} · homefeed`;
  document.querySelector("dialog")?.close();
  fill(main, loading());
  let content;
  try {
    // Health must open while the store is down, and this call reads the store.
    const learning = community.accountIds.length || get("inspection/community").then((found) => (community = found));
    await (name === "health" ? Promise.resolve(learning).catch(() => {}) : learning);
    viewer ||= community.accountIds[0] ?? "";
    content = await view.make({ ...parameters, viewer }, { community, signal, refresh: show });
  } catch (error) {
    content = [401, 403].includes(error.status) ? keyView(error, show) : failure(expected(error), show);
  }
  if (signal.aborted) return;
  showTop(name);
  fill(main, h("h1.unseen", view.title), content);
  (main.querySelector("[autofocus]") ?? document.getElementById(focused) ?? main).focus({ preventScroll: true });
}

function showTop(current) {
  const tab = ([name, view]) => {
    const href = link(name, view.hasViewer && viewer ? { viewer } : {});
    return h("a", { href, "aria-current": name === current && "page" }, view.title);
  };
  fill(document.querySelector("nav"), [...VIEWS].filter(([, view]) => community.generated || !view.onlyGenerated).map(tab));
  const generated = community.generated && badge("Generated data", "warn");
  fill(document.getElementById("session"), generated, hasKey() && button("Forget key", leave, "quiet"), themeButton);
}

function leave() {
  forgetKey();
  community = UNKNOWN;
  show();
}

addEventListener("hashchange", show);
show();
