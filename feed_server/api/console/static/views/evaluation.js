// A version's latest evaluation: the feeds that it would have served, and the model alone.

import { bars, interval, scale } from "../charts.js";
import { badge, fill, h, note, panel, stat, table, terms, toggles } from "../dom.js";
import { chance, count, figure, fixed, moment, percent, plural, words } from "../format.js";
import { sourceName } from "../sources.js";

const ORDERS = {
  newest_first: ["Newest first", "All public posts, by time"],
  hot: ["Hot", "All public posts, by engagement over age"],
  chronological: ["Chronological", "This feed's own posts, by time"],
  cheap_score: ["First stage alone", "The cheap score that picks the model's candidates"],
};
const STAGES = {
  sources: "No source proposed it",
  filters: "A filter removed it",
  first_stage: "Not among those passed to the model",
  ranking: "The model's own score put it below 20",
  mixing: "A rule for variety, or the blend with the cheap score, moved it down",
};
const NDCG = "How near the top the post that the viewer then engaged with stood: 1 for first place, 0.29 for tenth, and 0 below that.";
const INTERVAL = "Where the true figure lies, with 95% confidence. A version is called better only if the whole interval of its lead is above zero.";

const STANDINGS = { better: "good", worse: "bad" };
const standingOf = ([low, high]) => (low > 0 ? "better" : high < 0 ? "worse" : "unsure");

/** How a version did against the one that was live then or, if that was itself, against newest first. Null if nothing was ordered. */
export function outcome(report) {
  const order = report.live_version === report.version ? "newest_first" : "live";
  const feeds = Object.entries(report.served ?? {});
  const [feed, figures] = feeds[0] ?? [null, report];
  if (!figures.lead_interval[order]) return null;
  const rival = order === "live" ? report.live_version : "newest first";
  // A version goes live in all feeds, so a loss in any of them counts.
  const [worseIn] = (order === "live" && feeds.slice(1).find(([, each]) => standingOf(each.lead_interval.live) === "worse")) || [];
  const basis = feed ? `In the ${feed} feed, over ${plural(report.judged_engagements, "engagement")}` : `Over ${plural(report.ranked_cases, "case")}`;
  const scores = `${fixed(figures.ndcg_at_10.model)} against ${fixed(figures.ndcg_at_10[order])}`;
  const ahead = Object.keys(ORDERS).filter((each) => each !== order && figures.lead_interval[each]?.[1] < 0);
  const caveat = ahead.length ? ` It did worse than a simpler order: ${ahead.map((each) => ORDERS[each][0].toLowerCase()).join(", ")}.` : "";
  const [stage, lost] = Object.entries(figures.lost_at ?? {}).sort(([, a], [, b]) => b - a)[0] ?? [];
  const loss = lost > 0 ? ` The stage that lost most is “${words(stage)}”, which kept ${percent(lost)} of those posts off the first page.` : "";
  const evidence = `${basis} up to ${moment(report.until)}, it scored ${scores} for how near the top it put the posts that viewers engaged with (NDCG@10).${loss}${caveat}`;
  return { standing: standingOf(figures.lead_interval[order]), rival, feed, worseIn, evidence };
}

export function evaluation(report, live) {
  const period = h("span.muted", `${moment(report.since)} to ${moment(report.until)}`);
  const hasOrders = Object.keys(report.ndcg_at_10).length > 0;
  const isServed = Object.keys(report.served ?? {}).length > 0;
  return [
    isServed && served(report, live),
    panel(
      "The model alone",
      period,
      note(`A case is a set of posts that one viewer had before them. There are ${count(report.cases)}, and ${count(report.ranked_cases)} of them have an order to judge.`),
      isServed && note("The feeds above decide. A model can order such a small set well, and still choose badly among all of a feed's candidates."),
      hasOrders && [orders(report, report, live), terms({ "NDCG@10": "How near the top of each case its engaged posts stood, from 0 to 1." })],
      Object.keys(report.auc).length > 0 && heads(report),
      report.notes.map((text) => note(`Note: ${text}.`)),
    ),
  ];
}

function served(report, live) {
  const body = h("div.stack");
  const show = (name) => {
    const feed = report.served[name];
    const meanings = { "NDCG@10": NDCG, "In top 20, In top 100": "The share of those posts that stood so high, or recall.", "95% interval": INTERVAL };
    fill(body, orders(feed, report, live), terms(meanings), h("div.grid.apart", losses(feed), sources(feed)), spread(feed));
  };
  const sample = report.judged_engagements < report.engagements ? ` of the ${count(report.engagements)}` : "";
  const method = `An engagement is a like, reply, repost or click. For ${count(report.judged_engagements)}${sample} engagements, the viewer's feed was made as it would have been just before, ${moment(report.since)} to ${moment(report.until)}.`;
  return panel("The feeds that it would have served", toggles(Object.keys(report.served), show), note(method), body);
}

/** `figures` are a served feed's, or the model's alone. */
function orders(figures, { version, live_version: rival }, live) {
  const { ndcg_at_10: values, ndcg_at_10_interval: intervals, lead_interval: leads, recall_at_20: top20, recall_at_100: top100 } = figures;
  const place = scale(Object.values(intervals).flat());
  const labels = { ...ORDERS, model: [h("strong", version), "This version"], live: [rival, rival === live ? "The live version" : "Live then, but no longer"] };
  const lead = (standing) => badge(standing in STANDINGS ? `${version} is ${standing}` : "too close to tell", STANDINGS[standing]);
  const row = ([order, value]) => {
    const [[low, high], [label, meaning]] = [intervals[order], labels[order] ?? [words(order)]];
    const plot = interval(place, { value, low, high, tone: order === "model" ? "accent" : "neutral" });
    const recalls = top20 ? [percent(top20[order]), percent(top100[order])] : [];
    return [[label, h("small", meaning)], fixed(value), [plot, h("small.centred", `${fixed(low)} to ${fixed(high)}`)], ...recalls, leads[order] && lead(standingOf(leads[order]))];
  };
  const rows = Object.entries(values).filter(([order]) => order !== "live" || rival !== version).sort(([, a], [, b]) => b - a);
  return table(["Order", "NDCG@10#", "95% interval", ...(top20 ? ["In top 20#", "In top 100#"] : []), "Against this order#"], rows.map(row));
}

function losses({ lost_at: lost, recall_at_20: top20 }) {
  const row = ([stage, value]) => ({ label: words(stage), detail: STAGES[stage], value, text: percent(value), tone: "warn" });
  const shown = { label: "Not lost", detail: "It was on the first page", value: top20.model, text: percent(top20.model), tone: "good" };
  return h("div.stack", h("h3", "Where posts were lost", h("small", "The share of the engaged posts that each stage kept off the first page.")), bars([...Object.entries(lost).map(row), shown]));
}

function sources({ sources: all }) {
  const rows = Object.entries(all).filter(([, { found }]) => found > 0).sort(([, a], [, b]) => b.alone - a.alone || b.found - a.found);
  const idle = Object.keys(all).filter((name) => !all[name].found).map(sourceName);
  return h(
    "div.stack",
    h("h3", "What each source adds", h("small", "The share of the engaged posts that it proposed, and that no other source did.")),
    h("div.short", table(["Source", "Found#", "It alone#"], rows.map(([name, { found, alone }]) => [sourceName(name), percent(found), percent(alone)]))),
    idle.length > 0 && note(`These found none: ${idle.join("; ")}.`),
  );
}

function spread({ spread: { authors_on_a_page: authors, authors_shown: shown, pages_differ: differ }, top_20_surviving: surviving }) {
  return h(
    "dl.stats.apart",
    stat("Authors on a page", figure(authors), "among its 20 posts"),
    stat("Authors shown", percent(shown), "of the active ones, on any page"),
    stat("Pages differ", percent(differ), "of a page is not on another viewer's"),
    stat("Passed to the model", `${figure(surviving)} of 20`, "of its best-scored posts get through the first stage. About half is usual if the cheap score counts in the order too."),
  );
}

function heads({ auc, live_auc: liveAuc, live_version: rival, version, calibration }) {
  const compares = rival !== version;
  const row = ([head, value]) => {
    const rates = calibration[head] ?? {};
    return [words(head), fixed(value), ...(compares ? [fixed(liveAuc[head])] : []), chance(rates.mean_prediction), chance(rates.true_rate), count(rates.examples)];
  };
  return [
    table(["Action", "AUC#", ...(compares ? [`AUC of ${rival}#`] : []), "Predicted#", "True rate#", "Examples#"], Object.entries(auc).map(row)),
    terms({
      AUC: "How often a post that got the action is scored above one that didn't. 0.5 is a guess, and 1 is perfect.",
      "Predicted, True rate": "How often the model expected the action, and how often it came. They should be close.",
    }),
  ];
}
