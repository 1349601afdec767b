// Model versions: which is live, how each was judged, the shadow, the features and the history.

import { call, get } from "../api.js";
import { bars } from "../charts.js";
import { confirm } from "../dialogs.js";
import { badge, button, empty, h, link, load, note, panel, stat, table } from "../dom.js";
import { count, duration, figure, fixed, moment, percent, plural, sorted, span, words } from "../format.js";
import { evaluation } from "./evaluation.js";

// The server puts the key's name in its place, if there is a key.
const ACTOR = { actor: "console" };

export async function modelsView({ name, viewer }, { refresh }) {
  const [{ models }, { changes }] = await Promise.all([get("models"), get("model-changes")]);
  const live = models.find((model) => model.live);
  const chosen = models.find((model) => model.name === name) ?? models.at(-1);
  const ask = (title, text, verb, path) => () => confirm({ title, text, verb, act: () => call("POST", path, ACTOR), done: refresh });
  const reach = "Every server follows within 5 s, and open sessions keep their order.";
  const promote = ask(`Promote ${chosen.name}?`, `It will rank feeds in place of ${live.name}. ${reach}`, "Promote", `models/${chosen.name}/promote`);
  const rollBack = ask(`Roll back from ${live.name}?`, `The version that was live before it will rank feeds again. ${reach}`, "Roll back", "model-rollbacks");
  const compare = h("a.button", { href: link("feed", { viewer, show: `model/${chosen.name}`, beside: `model/${live.name}` }) }, "Compare feeds");
  const actions = chosen.live ? changes.length > 0 && button("Roll back…", rollBack) : [compare, button("Promote…", promote, "primary")];

  const entry = (model) =>
    h("a", { href: link("models", { name: model.name }), id: `model-${model.name}`, "aria-current": model === chosen }, h("span", model.name), model.live && badge("live", "good"), model.shadow && badge("shadow", "accent"), model.fault && badge("damaged", "bad"));
  return h(
    "div.master",
    h("div.stack", panel("Versions", null, h("div.choices", models.toReversed().map(entry))), panel("History", null, history(changes))),
    h(
      "div.stack",
      panel(chosen.name, h("div.row", actions), chosen.fault ? h("div.notice.bad", chosen.fault) : facts(chosen)),
      evaluation(chosen),
      panel("Shadow", null, models.some((model) => model.shadow) ? load(h("div.stack"), shadow) : empty("No version is in shadow", "A shadow scores real sessions beside the live version, and nobody sees its order.", "homefeed model shadow NAME")),
      panel("Feature health", h("span.muted", "most often missing first"), load(h("div"), () => features(chosen))),
    ),
  );
}

function facts(model) {
  const { cases, source } = JSON.parse(model.facts || "{}");
  const weights = sorted(model.weights).map(([head, weight]) => `${head} × ${figure(weight)}`);
  return h(
    "dl.stats",
    stat("Predicts", plural(weights.length, "action"), weights.join(", ")),
    stat("Reads", plural(Object.keys(model.features).length, "feature")),
    stat("Learned from", cases ? plural(cases, "case") : "Unknown", [source, model.trainedUntil && `until ${moment(model.trainedUntil)}`].filter(Boolean).join(", ")),
  );
}

async function shadow() {
  const report = await get("shadow");
  return [
    h(
      "dl.stats",
      stat("Top 10 shared", percent(report.top10Overlap)),
      stat("Rank correlation", fixed(report.rankCorrelation)),
      stat("Scoring time", duration(report.latencyP50Ms), `median; p99 ${duration(report.latencyP99Ms)}`),
      stat("Sessions", count(report.sessions), `${count(report.failed)} failed, ${count(report.dropped)} dropped`),
    ),
    note(`${report.name} scores ${percent(report.sample)} of ranked sessions beside ${report.live}.`),
  ];
}

async function features(model) {
  const known = new Map((await get("status", { includeFeatures: true })).features.map((each) => [each.name, each]));
  const read = Object.keys(model.features).sort().map((name) => known.get(name) ?? { name, description: "Not among the features listed now." });
  const row = ({ name, description, ageSeconds, shareMissing }) => [
    [h("span.id", name), h("small", description)],
    shareMissing === undefined ? h("span.muted", "No sample") : bars([{ value: shareMissing, text: percent(shareMissing), tone: "neutral" }], 1),
    span(ageSeconds),
  ];
  read.sort((a, b) => (b.shareMissing ?? -1) - (a.shareMissing ?? -1));
  return h("div.long", { tabindex: 0, role: "group", "aria-label": "Features" }, table(["Feature", "Missing", "Age#"], read.map(row)));
}

function history(changes) {
  const entry = ({ action, name, actor, time }) => h("li", `${words(action)}: `, h("strong", name), h("small", `${moment(time)} · ${actor}`));
  return changes.length ? h("ul.log", changes.map(entry)) : note("Nothing has been added or promoted yet.");
}
