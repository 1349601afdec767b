// Experiments: the conclusion with its next step, each variant's effects, and the split check.

import { call, get } from "../api.js";
import { confirm } from "../dialogs.js";
import { badge, button, conclusion, field, h, link, note, panel, table } from "../dom.js";
import { count, duration, figure, instant, moment, percent, plural, sorted, span } from "../format.js";
import { asOf, refreshOnChange } from "../freshness.js";
import { effects, verdictOf } from "./effects.js";
import { changes, planning } from "./planning.js";

const REACH = "Every server follows within 5 s, and open sessions keep their variants.";

/** With `plan`, which may name a model version to try, it shows the form for a new one. */
export async function experimentsView({ name, plan, viewer }, context) {
  const [{ experiments }, { models }] = await Promise.all([get("experiments"), get("models")]);
  const isPlanning = plan !== undefined || (!experiments.length && name === undefined);
  const chosen = isPlanning ? null : (name ?? experiments.at(-1).name);
  const report = chosen && (await get(`experiments/${encodeURIComponent(chosen)}/report`, { historyPoints: 50 }).catch((error) => (error.status === 404 ? null : Promise.reject(error))));
  // A refresh would empty the form.
  if (!isPlanning) refreshOnChange(context, revisions(experiments), async () => revisions((await get("experiments")).experiments));
  const entry = (each) => h("a", { href: link("experiments", { name: each.name }), id: `experiment-${each.name}`, "aria-current": each.name === chosen }, h("span", each.name), standing(each));
  const list = experiments.length ? h("div.choices", experiments.toReversed().map(entry)) : note("None has run yet.");
  const missing = () => conclusion({ tone: "warn", finding: `There is no such experiment as “${chosen}”.`, next: "Choose one from the list." });
  return h(
    "div.master",
    h("div.stack", panel("Experiments", !isPlanning && h("a.button", { href: link("experiments", { plan: "" }) }, "Plan a new one"), list), report && panel("History", null, history(report.experiment))),
    h("div.stack", isPlanning ? await planning(plan, models) : report ? details(report, viewer, models, context) : missing()),
  );
}

const revisions = (experiments) => experiments.map(({ name, revision }) => `${name} ${revision}`).join();
const standing = ({ running, shipped }) => (running ? badge("running", "good") : shipped ? badge("shipped", "accent") : badge("stopped"));

function details(report, viewer, models, { signal, refresh }) {
  const { experiment } = report;
  const actions = actionsOn(report, models.find((model) => model.live).name, refresh);
  const judged = (result) => {
    const address = link("feed", { viewer, feed: experiment.feed, show: `variant/${experiment.name}/${result.name}`, beside: `variant/${experiment.name}/${experiment.control}` });
    const aside = h("div.row", badge(...verdictOf(result)), h("a.button", { href: address }, "Compare feeds"));
    return panel(`${result.name} against ${experiment.control}`, aside, h("p", result.explanation), effects(result, report.confidence, signal));
  };
  return [
    conclude(report, actions, asOf(refresh)),
    report.variants.filter((result) => result.name !== experiment.control).map(judged),
    panel("Variants", experiment.running && button("Stop the experiment…", () => actions.stop("")), variants(report, actions)),
    splitCheck(report.splitCheck),
  ];
}

function conclude({ experiment, variants: results, conclusion: finding, nextStep, splitCheck: split, simulated, sample, time }, { ship, stop }, aside) {
  const { advice, variant, text } = nextStep;
  const verdicts = results.map((result) => verdictOf(result)[1]);
  const viewers = plural(results.reduce((sum, result) => sum + result.viewers, 0), simulated ? "simulated viewer" : "viewer");
  const length = span((new Date(experiment.endTime ?? time) - new Date(experiment.startTime)) / 1000);
  const stops = experiment.variants.filter(({ stopReason }) => stopReason).map(({ name, stopReason }) => `${name} was stopped: ${stopReason}`);
  const warnings = [...stops, ...results.flatMap((result) => result.warnings)];
  const [{ name: metric, description }] = results[0].metrics;
  return conclusion({
    tone: split.passed ? (["good", "bad"].find((tone) => verdicts.includes(tone)) ?? "neutral") : "warn",
    finding,
    evidence: h(
      "div.stack",
      h("p", h("strong", experiment.name), ` ${experiment.running ? "has run" : "ran"} on the ${experiment.feed} feed for ${length}, with ${viewers}.`, sample < 1 && ` The report rests on ${percent(sample)} of the viewers.`),
      h("p", h("strong", metric), ` decides. ${description}`),
      warnings.map((warning) => h("div.notice.warn", warning)),
    ),
    next: text,
    actions: [
      advice === "ADVICE_SHIP" && button(`Ship ${variant}…`, () => ship(variant), "primary"),
      advice === "ADVICE_STOP" && button(`Stop ${variant || experiment.name}…`, () => stop(variant), "primary"),
      advice === "ADVICE_INVESTIGATE" && h("a.button", { href: link("health") }, "Open Health"),
    ],
    aside,
  });
}

/** Each request names the revision that the report shows, and the `live` version, so it is refused if either has changed since. */
function actionsOn({ experiment, conclusion: finding, nextStep, time }, live, done) {
  const { name, control, running } = experiment;
  const send = (what, fields) => call("POST", `experiments/${encodeURIComponent(name)}/${what}`, { ...fields, expectedRevision: experiment.revision });

  function ship(variant) {
    const { settings, stopReason } = experiment.variants.find((each) => each.name === variant);
    const promoted = promotedBy(experiment, JSON.parse(settings)) ?? live;
    const promotion = promoted === live ? "" : ` That promotes ${promoted} in place of ${live}, in every feed that names no model of its own.`;
    const text = `Every viewer of the ${experiment.feed} feed will get ${variant} (${changes(settings)})${running ? ", and the experiment will end" : ""}.${promotion} ${REACH}`;
    const isAdvised = nextStep.advice === "ADVICE_SHIP" && nextStep.variant === variant;
    const extra = [stopReason && h("div.notice.bad", `${variant} was stopped: ${stopReason}`), h(isAdvised ? "div.notice.good" : "div.notice.warn", `As of ${instant(experiment.endTime ?? time)}: ${finding}`)];
    confirm({ title: `Ship the variant ${variant} of ${name}?`, text, extra, verb: "Ship", act: () => send("ship", { variant, force: Boolean(stopReason), expectedLive: live }), success: `${variant} is the default.`, done });
  }

  function stop(variant) {
    const isLast = experiment.variants.every((each) => [control, variant].includes(each.name) || each.stopReason);
    const text = `${variant && !isLast ? "Its viewers will get the default, and the other variants go on" : "The experiment will end, and every viewer will get the default"}. The results stay, but it can't be started again.`;
    const reason = h("input", { autocomplete: "off" });
    const act = () => send("stop", { variant, reason: reason.value.trim() });
    confirm({ title: `Stop ${variant && `${variant} of `}${name}?`, text, extra: field("Reason, for the history", reason), verb: "Stop", act, success: `${variant || name} has stopped.`, done });
  }

  return { ship, stop };
}

/** The version that goes live when a variant with these settings is shipped, if any does. */
function promotedBy({ feed, variants: all, shipped }, { model, weights }) {
  if (feed !== "home") return undefined;
  if (weights) return "a version with these weights";
  const undoesWeights = all.some(({ name, settings }) => name === shipped && JSON.parse(settings).weights);
  return model ?? (undoesWeights ? "the version that was live before" : undefined);
}

function variants({ experiment, variants: results }, { ship, stop }) {
  const row = ({ name, percent: share, settings, stopReason }, index) => [
    [h("strong", name), " ", name === experiment.shipped && badge("shipped", "accent"), h("small", changes(settings)), stopReason && h("small", `Stopped: ${stopReason}`)],
    percent(share / 100),
    count(results[index].viewers),
    count(results[index].sessions),
    duration(results[index].sessions ? results[index].latencyP99Ms : undefined),
    h("div.row.end", experiment.running && !stopReason && name !== experiment.control && button("Stop…", () => stop(name)), name !== experiment.shipped && button("Ship…", () => ship(name))),
  ];
  return [
    table(["Variant", "Share#", "Viewers#", "Sessions#", "Page p99#", ""], experiment.variants.map(row)),
    note("A session begins when a viewer opens or refreshes the feed. 99 of 100 pages were faster than the p99. To ship a variant is to give it to everyone."),
  ];
}

function splitCheck({ passed, pValue, periods }) {
  const rows = periods.flatMap(({ startTime, viewers, expectedShares }) => {
    const total = Object.values(viewers).reduce((sum, many) => sum + many, 0);
    return sorted(expectedShares).map(([name, share]) => {
      const many = viewers[name] ?? 0;
      return [name, moment(startTime), count(many), percent(total ? many / total : undefined), percent(share)];
    });
  });
  const meaning = passed ? "Each variant got its share of the viewers, give or take chance, so they can be compared." : "The variants did not get their shares of viewers. Some exposures were lost, so no verdict is given.";
  return panel("Split check", passed ? badge("passed", "good") : badge("failed", "bad"), note(`${meaning} Its p-value is ${figure(pValue)}, and below 0.001 it fails.`), table(["Variant", "Since", "Viewers#", "Share#", "Expected#"], rows));
}

function history({ startTime, marks }) {
  const entry = ({ time, text }) => h("li", text, h("small", moment(time)));
  return h("ul.log", [{ time: startTime, text: "Started" }, ...marks].reverse().map(entry));
}
