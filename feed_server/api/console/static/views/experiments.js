// Experiments: the verdict, each effect with its interval over time, and the split check.

import { get } from "../api.js";
import { badge, button, empty, h, link, note, panel, table } from "../dom.js";
import { count, duration, figure, moment, percent, sorted, words } from "../format.js";
import { effects } from "./effects.js";

const VERDICTS = { VERDICT_BETTER: ["better", "good"], VERDICT_WORSE: ["worse", "bad"], VERDICT_NOT_KNOWN: ["not known", "neutral"] };

export async function experimentsView({ name, viewer }, { signal, refresh }) {
  const { experiments } = await get("experiments");
  if (!experiments.length) return empty("No experiment has run yet", "Declare its variants in a TOML file, and start it:", "homefeed experiment apply FILE");
  const report = await get(`experiments/${encodeURIComponent(name ?? experiments.at(-1).name)}/report`, { historyPoints: 50 });
  const { experiment } = report;
  const entry = (each) =>
    h("a", { href: link("experiments", { name: each.name }), id: `experiment-${each.name}`, "aria-current": each.name === experiment.name }, h("span", each.name), standing(each));
  const compare = (variant) =>
    h("a.button", { href: link("feed", { viewer, show: `variant/${experiment.name}/${variant}`, beside: `variant/${experiment.name}/${experiment.control}` }) }, "Compare feeds");
  const judged = (result) => {
    const [verdict, tone] = VERDICTS[result.verdict] ?? VERDICTS.VERDICT_NOT_KNOWN;
    const aside = h("div.row", badge(verdict, tone), compare(result.name));
    return panel(`${result.name} against ${experiment.control}`, aside, h(`div.notice.${tone}`, result.explanation), effects(result, report.confidence, signal));
  };
  return h(
    "div.master",
    h("div.stack", panel("Experiments", null, h("div.choices", experiments.toReversed().map(entry))), panel("History", null, history(experiment))),
    h(
      "div.stack",
      panel(experiment.name, h("div.row", report.simulated && badge("Simulated viewers", "warn"), button("Refresh", refresh)), variants(report)),
      report.variants.filter((result) => result.name !== experiment.control).map(judged),
      splitCheck(report.splitCheck),
    ),
  );
}

const standing = ({ running, shipped }) => (running ? badge("running", "good") : shipped ? badge("shipped", "accent") : badge("stopped"));

function variants({ experiment, variants: results, sample }) {
  const setting = ([name, value]) => `${words(name)}: ${typeof value === "object" ? sorted(value).map((pair) => pair.join(" × ")).join(", ") : value}`;
  const row = ({ name, percent: share, settings }, index) => [
    h("strong", name),
    sorted(JSON.parse(settings || "{}")).map(setting).join("; ") || h("span.muted", "Nothing"),
    percent(share / 100),
    count(results[index].viewers),
    count(results[index].sessions),
    duration(results[index].sessions ? results[index].latencyP99Ms : undefined),
  ];
  return [
    table(["Variant", "Changes", "Share#", "Viewers#", "Sessions#", "Page p99#"], experiment.variants.map(row)),
    experiment.variants.map(({ name, stopReason }) => stopReason && h("div.notice.warn", `${name} was stopped: ${stopReason}`)),
    sample < 1 && note(`This report rests on ${percent(sample)} of the viewers.`),
  ];
}

function splitCheck({ passed, pValue, periods }) {
  const rows = periods.flatMap(({ startTime, viewers, expectedShares }) => {
    const total = Object.values(viewers).reduce((sum, many) => sum + many, 0);
    return sorted(expectedShares).map(([name, share], index) => {
      const many = viewers[name] ?? 0;
      return [index === 0 && moment(startTime), name, count(many), percent(total ? many / total : undefined), percent(share)];
    });
  });
  return panel(
    "Split check",
    h("div.row", h("span.muted", `p = ${figure(pValue)}`), passed ? badge("passed", "good") : badge("failed", "bad")),
    !passed && h("div.notice.bad", "The variants did not get their shares of viewers. Some exposures were lost, so no verdict is given."),
    table(["Since", "Variant", "Viewers#", "Share#", "Expected#"], rows),
  );
}

function history({ startTime, marks }) {
  const entry = ({ time, text }) => h("li", text, h("small", moment(time)));
  return h("ul.log", [{ time: startTime, text: "Started" }, ...marks].reverse().map(entry));
}
