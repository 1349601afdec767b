// Model versions: whether one is better than the live one, the evidence, its shadow and the history.

import { call, get } from "../api.js";
import { confirm } from "../dialogs.js";
import { badge, button, conclusion, h, link, load, note, panel, prose, stat } from "../dom.js";
import { count, duration, figure, fixed, moment, percent, plural, sentence, sorted, words } from "../format.js";
import { asOf, refreshOnChange } from "../freshness.js";
import { evaluation, outcome } from "./evaluation.js";
import { schedule } from "./schedule.js";

// The server puts the key's name in its place, if there is a key.
const ACTOR = "console";
const REACH = "Every server follows within 5 s, and open sessions keep their order.";
const ACTIONS = { add: "Added", promote: "Promoted", rollback: "Rolled back to", remove: "Removed", shadow: "Put in shadow:", end_shadow: "Out of shadow:", keep: "Kept" };

export async function modelsView({ name, viewer }, context) {
  // In this order, a change between the two reads is noticed.
  const { changes } = await get("model-changes");
  const { models, rollbackTo } = await get("models");
  const scheduled = await get("training-schedule");
  refreshOnChange(context, changes[0]?.number, async () => (await get("model-changes", { limit: 1 })).changes[0]?.number);
  const live = models.find((model) => model.live).name;
  const chosen = name === undefined ? models.at(-1) : models.find((model) => model.name === name);
  const entry = (model) =>
    h("a", { href: link("models", { name: model.name }), id: `model-${model.name}`, "aria-current": model === chosen }, h("span", model.name), model.live && badge("live", "good"), model.shadow && badge("shadow", "accent"), model.fault && badge("damaged", "bad"));
  return h(
    "div.master",
    h("div.stack", panel("Versions", null, h("div.choices", models.toReversed().map(entry))), panel("History", null, history(changes))),
    h("div.stack", chosen ? details(chosen, { live, rollbackTo, viewer }, context) : conclusion({ tone: "warn", finding: `There is no such version as “${name}”.`, next: "Choose one from the list." }), schedule(scheduled, models)),
  );
}

function details(model, { live, rollbackTo, viewer }, { refresh }) {
  const { name } = model;
  if (model.fault) return conclusion({ tone: "bad", finding: `${name} is damaged.`, evidence: sentence(model.fault), next: model.live ? "Roll back, or promote another version." : "Remove it with `homefeed model remove`, and add it again.", actions: model.live && rollBack(live, rollbackTo, refresh) });
  const report = model.evaluation && JSON.parse(model.evaluation);
  const { isWinner, ...judgement } = judge(model, report, live, rollbackTo);
  const act = () => call("POST", `models/${name}/promote`, { actor: ACTOR, expectedLive: live });
  const text = `${name} will rank feeds in place of ${live}. ${REACH}`;
  const question = { title: `Promote ${name}?`, text, extra: !isWinner && h("div.notice.warn", judgement.finding), verb: "Promote", success: `${name} is live.` };
  const offers = [
    h("a.button", { href: link("feed", { viewer, show: `model/${name}`, beside: `model/${live}` }) }, "Compare feeds"),
    h("a.button", { href: link("experiments", { plan: name }) }, "Plan an experiment"),
    button("Promote…", () => confirm({ ...question, act, done: refresh }), isWinner ? "primary" : "plain"),
  ];
  return [
    conclusion({ ...judgement, aside: asOf(refresh), actions: model.live ? rollBack(live, rollbackTo, refresh) : offers }),
    report && evaluation(report, live),
    !model.live && panel("Shadow", null, model.shadow ? load(h("div.stack"), () => shadow(name)) : outOfShadow(name)),
    panel(`About ${name}`, null, facts(model)),
  ];
}

function rollBack(live, to, done) {
  const act = () => call("POST", "model-rollbacks", { actor: ACTOR, expectedLive: live, expectedRollbackTo: to });
  const question = { title: `Roll back from ${live} to ${to}?`, text: `${to} will rank feeds again, in place of ${live}. ${REACH}`, verb: "Roll back", success: `${to} is live again.` };
  return to && button(`Roll back to ${to}…`, () => confirm({ ...question, act, done }));
}

/** The parts of the conclusion, and whether the version is known to beat the one that is live now. */
function judge({ name, live: isLive }, report, live, rollbackTo) {
  const [subject, evaluate] = [isLive ? `${name} is live, and` : name, `\`homefeed evaluate ${name}\``];
  const found = report && outcome(report);
  if (!found) return { finding: `${subject} has not been evaluated on this data.`, next: `Compare it with simple orders${isLive ? "" : ` and with ${live}`}: ${evaluate}` };
  const { standing, rival, feed, worseIn, evidence } = found;
  const did = { better: "did better than", worse: "did worse than", unsure: "was not surely better or worse than" }[standing];
  const finding = `${subject} ${did} ${rival}${worseIn && standing !== "worse" ? ` in ${feed}, but did worse in ${worseIn}` : ""}`;
  const tone = standing === "worse" ? "bad" : worseIn ? "warn" : standing === "better" ? "good" : "neutral";
  if (isLive && rival === rollbackTo && (standing === "worse" || worseIn)) return { tone, finding: `${finding}.`, evidence, next: `Roll back to ${rival}, unless an experiment has shown otherwise.` };
  if (isLive) return { tone, finding: `${finding}.`, evidence, next: tone === "good" ? "Nothing needs doing." : "Train a version on your own history with `homefeed train`, and evaluate it." };
  if (report.live_version !== live) return { tone: "warn", finding: `${finding}, but has not been compared with ${live}, which is live now.`, evidence, next: `Evaluate it again: ${evaluate}` };
  const next = { good: "Promote it, or confirm its lead on real viewers with an experiment.", neutral: `Keep ${live}, or let an experiment decide.` }[tone] ?? `Keep ${live}.`;
  return { tone, finding: `${finding}.`, evidence, next, isWinner: tone === "good" };
}

function facts(model) {
  const { cases, source } = JSON.parse(model.facts || "{}");
  const weights = sorted(model.weights).map(([head, weight]) => `${head} × ${figure(weight)}`);
  return h(
    "dl.stats",
    stat("Predicts", plural(weights.length, "action"), `Its score adds them up as ${weights.join(", ")}`),
    stat("Reads", plural(Object.keys(model.features).length, "feature"), h("a.link", { href: link("features", { version: model.name }) }, "See whether any is stale")),
    stat("Learned from", cases ? plural(cases, "case") : "Unknown", [source, model.trainedUntil && `until ${moment(model.trainedUntil)}`].filter(Boolean).join(", ")),
  );
}

const SHADOW = "A version in shadow scores real sessions beside the live one, and nobody sees its order.";
const outOfShadow = (name) => h("p", prose(`${name} is not in shadow. ${SHADOW} To begin: \`homefeed model shadow ${name}\``));

async function shadow(name) {
  const report = await get("shadow");
  if (report.name !== name) return outOfShadow(name);
  return [
    note(`${SHADOW} ${name} scores ${percent(report.sample)} of the sessions that ${report.live} ranks.`),
    h(
      "dl.stats",
      stat("Top 10 shared", percent(report.top10Overlap), `of the top ten of ${report.live} are in its own`),
      stat("Rank correlation", fixed(report.rankCorrelation), "1 is the same order, and 0 an unrelated one"),
      stat("Scoring time", duration(report.latencyP50Ms), `as a median; 99 of 100 took under ${duration(report.latencyP99Ms)}`),
      stat("Sessions", count(report.sessions), `${count(report.failed)} failed, and ${count(report.dropped)} were left out under load`),
    ),
  ];
}

function history(changes) {
  const entry = ({ action, name, actor, time, reason }) => h("li", { title: reason }, `${ACTIONS[action] ?? words(action)} `, h("strong", name), h("small", `${moment(time)} · ${actor}`));
  return changes.length ? h("ul.log", changes.map(entry)) : note("Nothing has been added or promoted yet.");
}
