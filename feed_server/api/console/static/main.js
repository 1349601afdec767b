// Shows the view that the address names. A view is an async function of its parameters that gives its content.

import { forgetKey, get, hasKey } from "./api.js";
import { badge, button, expected, failure, fill, h, link, loading, PATIENCE_MS, update } from "./dom.js";
import { markCurrent, markOld } from "./freshness.js";
import { themeButton } from "./theme.js";
import { definitionsView } from "./views/definitions.js";
import { experimentsView } from "./views/experiments.js";
import { featuresView } from "./views/features.js";
import { feedView } from "./views/feed.js";
import { healthView } from "./views/health.js";
import { askForKeyAgain, keyView } from "./views/key.js";
import { modelsView } from "./views/models.js";
import { tryView } from "./views/try.js";

const VIEWS = new Map([
  ["feed", { title: "Feed", make: feedView, hasViewer: true }],
  ["try", { title: "Try it", make: tryView, hasViewer: true, onlyGenerated: true }],
  ["definitions", { title: "Definitions", make: definitionsView, hasViewer: true }],
  ["models", { title: "Models", make: modelsView }],
  ["features", { title: "Features", make: featuresView }],
  ["experiments", { title: "Experiments", make: experimentsView }],
  ["health", { title: "Health", make: healthView }],
]);
const UNKNOWN = { accountIds: [], generated: false };

const main = document.querySelector("main");
let shown = new AbortController();
let community = UNKNOWN;
let viewer = "";
// The address whose view is on the page, or null while there is none.
let address = null;

async function show() {
  shown.abort();
  const { signal } = (shown = new AbortController());
  const [, asked, query] = location.hash.match(/^#\/(\w*)\??(.*)/) ?? [];
  const name = VIEWS.has(asked) ? asked : "feed";
  const view = VIEWS.get(name);
  const parameters = Object.fromEntries(new URLSearchParams(query));
  const focused = document.activeElement.id;
  viewer = parameters.viewer?.trim() ?? viewer;
  document.title = `${view.title} · homefeed`;
  document.querySelector("dialog")?.close();
  showTop(name);
  // A refresh leaves the view in place until the new one is ready, so that the page keeps its scroll.
  const [isRefresh, began] = [address === location.hash, Date.now()];
  if (!isRefresh) {
    fill(main, loading());
    markCurrent();
  }
  const overdue = setTimeout(() => isRefresh && !signal.aborted && markOld(began), PATIENCE_MS);
  [address, main.ariaBusy] = [null, "true"];
  let [content, isShown] = [];
  try {
    const learning = learnCommunity().then(() => signal.aborted || showTop(name));
    // Health must open while the store is down, and that call reads the store.
    if (name === "health") learning.catch(() => {});
    else await learning;
    content = await view.make({ ...parameters, viewer }, { community, signal, refresh: show });
    isShown = true;
  } catch (error) {
    content = [401, 403].includes(error.status) ? keyView(error, show) : failure(expected(error), show);
  }
  clearTimeout(overdue);
  if (signal.aborted) return;
  [address, main.ariaBusy] = [isShown ? location.hash : null, null];
  markCurrent();
  fill(main, h("h1.unseen", view.title), content);
  (main.querySelector("[autofocus]") ?? document.getElementById(focused) ?? main).focus({ preventScroll: true });
}

async function learnCommunity() {
  if (!community.accountIds.length) community = await get("inspection/community");
  viewer ||= community.accountIds[0] ?? "";
}

function showTop(current) {
  const tab = ([name, view]) => {
    const href = link(name, view.hasViewer && viewer ? { viewer } : {});
    return h("a", { href, "aria-current": name === current && "page" }, view.title);
  };
  update(document.querySelector("nav"), [...VIEWS].filter(([, view]) => community.generated || !view.onlyGenerated).map(tab));
  const generated = community.generated && badge("Generated data", "warn");
  fill(document.getElementById("session"), generated, hasKey() && button("Forget key", leave, "quiet"), themeButton);
}

function leave() {
  forgetKey();
  community = UNKNOWN;
  show();
}

addEventListener("hashchange", show);
addEventListener("signed-out", ({ detail }) => address !== null && askForKeyAgain(detail));
show();
