// A version's latest evaluation: its order against simpler ones, and how well each action is predicted.

import { interval, scale } from "../charts.js";
import { badge, empty, h, note, panel, table } from "../dom.js";
import { chance, count, fixed, moment, plural, words } from "../format.js";

export function evaluation(model) {
  if (!model.evaluation) {
    return panel("Evaluation", null, empty("Not evaluated on this data", "Compare it with simple orders and the live version:", `homefeed evaluate ${model.name}`));
  }
  const report = JSON.parse(model.evaluation);
  return panel(
    "Evaluation",
    h("span.muted", `${plural(report.cases, "case")}, ${moment(report.since)} to ${moment(report.until)}`),
    Object.keys(report.ndcg_at_10).length > 0 && [h("h3", "Quality of the order"), orders(report)],
    Object.keys(report.auc).length > 0 && [h("h3", "Each action"), heads(report)],
    report.notes.map((text) => note(`Note: ${text}.`)),
  );
}

function orders({ version, live_version: live, ndcg_at_10: values, ndcg_at_10_interval: intervals, lead_interval: leads }) {
  const place = scale(Object.values(intervals).flat());
  const labels = { model: h("strong", version), live: `${live} (live then)` };
  const lead = ([low, high]) => (low > 0 ? badge("beats it", "good") : high < 0 ? badge("loses to it", "bad") : badge("not known"));
  const row = ([order, value]) => {
    const [low, high] = intervals[order];
    const plot = interval(place, { value, low, high, tone: order === "model" ? "accent" : "neutral" });
    return [labels[order] ?? words(order), fixed(value), plot, `${fixed(low)} to ${fixed(high)}`, leads[order] && lead(leads[order])];
  };
  return table(["Order", "NDCG@10#", "", "95% interval#", "This version#"], Object.entries(values).sort(([, a], [, b]) => b - a).map(row));
}

function heads({ auc, live_auc: liveAuc, calibration }) {
  const place = scale([0.5, 1, ...Object.values(auc)]);
  const row = ([head, value]) => {
    const rates = calibration[head] ?? {};
    const plot = interval(place, { value, low: 0.5, tone: "accent" });
    return [words(head), fixed(value), plot, fixed(liveAuc[head]), chance(rates.mean_prediction), chance(rates.true_rate), count(rates.examples)];
  };
  return table(["Action", "AUC#", "From chance to perfect", "Live's AUC#", "Predicted#", "True rate#", "Examples#"], Object.entries(auc).map(row));
}
