// A new experiment: a form writes its file, the server says what it would take, and then it can be started.

import { call, get } from "../api.js";
import { confirm } from "../dialogs.js";
import { button, conclusion, expected, field, fill, form, h, link, loading, note, panel, prose } from "../dom.js";
import { count, listed, percent, plural, sorted, words } from "../format.js";

// Each is a line of the file. Their values can be changed there.
const CHANGES = {
  'order = "chronological"': "Newest first",
  "recommendation_share = 0.5": "Up to half recommendations",
  "author_limit = 2": "At most 2 posts of an author on a page",
  "exploration_share = 0.2": "A fifth of recommendations for new posts",
};
const METRICS = ["like_per_viewer", "reply_per_viewer", "click_per_viewer", "dwell_seconds_per_viewer", "like_per_impression", "sessions_per_viewer", "next_day_return", "hide_rate"];

// JSON's strings and lists of them are TOML's too.
const quoted = JSON.stringify;

/** `version` is the model version to try, if any. */
export async function planning(version, models) {
  const { feeds } = await get("feeds");
  const select = (options, chosen) => h("select", options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)));
  const input = (attributes) => h("input", { autocomplete: "off", ...attributes });
  // The version that was asked for is offered whatever has become of it, so that no other is tried under its name.
  const names = new Set([...models.filter((model) => !model.live && !model.fault).map(({ name }) => name), version].filter(Boolean));
  const versions = [...names].map((name) => [`model = ${quoted(name)}`, `The model ${name}`]);
  const controls = {
    name: input({ required: true, value: version ? `try-${version}` : "", pattern: "[A-Za-z0-9][A-Za-z0-9_.\\-]{0,63}", title: "Letters, digits, dots, dashes and underscores" }),
    feed: select(feeds.map(({ name }) => [name, name]), "home"),
    change: select([...versions.toReversed(), ...Object.entries(CHANGES)], `model = ${quoted(version)}`),
    share: input({ type: "number", required: true, value: 50, min: 0.01, max: 50, step: 0.01 }),
    metric: select(METRICS.map((name) => [name, words(name)])),
    days: input({ type: "number", required: true, value: 7, min: 0, max: 365 }),
    key: input({ placeholder: "platform" }),
    values: input({ placeholder: "ios, android" }),
  };
  const file = h("textarea.id", { rows: 13, required: true, spellcheck: "false" }, fileOf(controls));
  const effect = input({ type: "number", required: true, value: 5, min: 0.1, step: 0.1 });
  const reach = input({ type: "number", placeholder: 100, min: 0.1, max: 100, step: "any" });
  const variation = input({ type: "number", placeholder: "From the history", min: 0.01, step: "any" });
  const fields = h(
    "fieldset.grid",
    { oninput: () => (file.value = fileOf(controls)) },
    field("Name", controls.name),
    field("Feed", controls.feed),
    field("What the variant changes", controls.change),
    field("Viewers on each side, in %", controls.share),
    field("The metric that decides", controls.metric),
    field("Least days before a verdict", controls.days),
    field("Break down by context key (optional)", controls.key),
    field("Its values", controls.values),
  );
  // The form can't show all that a file can say, and would overwrite it.
  file.oninput = () => (fields.disabled = true);

  const result = h("div.plan", { "aria-live": "polite" });
  let edits = 0;
  const reset = () => {
    edits += 1;
    const evidence = "An experiment gives a variant to some viewers, and compares what they do with a control group. Nothing starts until you confirm it.";
    fill(result, conclusion({ finding: "Plan an experiment, to see how many viewers and days it will take.", evidence }));
  };

  async function plan() {
    const [toml, asked] = [file.value, edits];
    fill(result, loading());
    const refused = (error) => ({ tone: "bad", finding: "This experiment can't be planned.", evidence: expected(error).message });
    const found = await call("POST", "experiments/plan", { toml, lift: effect.value / 100, reach: reach.value / 100, variation: Number(variation.value) }).then((answer) => planned(answer, toml), refused);
    if (asked === edits) fill(result, conclusion(found)).scrollIntoView({ block: "nearest" });
  }

  reset();
  const last = [
    h("div.grid", field("Smallest change worth finding, in %", effect), field("Reach: active accounts that read this feed, in %", reach), field("Variation: the metric's standard deviation over its mean", variation)),
    h("div.row", h("button.primary", "Plan")),
  ];
  const editor = form("form.stack", plan, fields, field("Its file", file), note(prose("Edit the file for more variants, other settings or guardrails. `homefeed experiment apply` takes the same file.")), last);
  editor.addEventListener("input", reset);
  return [result, panel("New experiment", null, editor)];
}

function fileOf({ name, feed, change, share, metric, days, key, values }) {
  const segments = values.value.split(",").map((value) => value.trim()).filter(Boolean);
  const breakdown = key.value.trim() && `breakdowns = {${quoted(key.value.trim())} = ${quoted(segments)}}\n`;
  const head = `name = ${quoted(name.value)}\nfeed = ${quoted(feed.value)}\nprimary_metric = ${quoted(metric.value)}\nmin_days = ${Number(days.value)}\n${breakdown}`;
  return `${head}\n[variants.control]\npercent = ${Number(share.value)}\n\n[variants.new]\npercent = ${Number(share.value)}\n${change.value}\n`;
}

/** What a variant's `settings`, which are JSON, do. */
export function changes(settings) {
  const setting = ([name, value]) => `${name.replaceAll("_", " ")}: ${typeof value === "object" ? sorted(value).map((pair) => pair.join(" × ")).join(", ") : value}`;
  return sorted(JSON.parse(settings)).map(setting).join("; ") || "no change";
}

/** The parts of the conclusion. Its button starts the very text that was planned. */
function planned({ experiment, explanation, viewers, days, lift, rehearsedDays }, toml) {
  const { name, feed, variants } = experiment;
  const isTooLong = days === undefined && viewers !== undefined && rehearsedDays >= 1;
  const needs = listed([viewers !== undefined && `about ${count(viewers)} viewers`, days !== undefined && plural(Math.ceil(days), "day"), isTooLong && "over a year"].filter(Boolean));
  const shares = listed(variants.map((variant) => `${percent(variant.percent / 100)} will get ${variant.name} (${changes(variant.settings)})`));
  const question = { title: `Start ${name}?`, text: `Of the viewers of the ${feed} feed, ${shares}. What a variant does can't be edited afterwards.`, verb: "Start", success: `${name} is running.` };
  const act = () => call("POST", "experiments", { toml, expectedRevision: 0 });
  return {
    tone: days === undefined ? "warn" : "accent",
    finding: needs ? `${name} will take ${needs} to find a change of ${percent(lift)}.` : `It is not known how long ${name} will take.`,
    evidence: explanation,
    next: isTooLong ? "Look for a larger change, or give it more of the viewers, and plan again." : "Start it, or change it below and plan again.",
    actions: button("Start…", () => confirm({ ...question, act, done: () => (location.hash = link("experiments", { name })) }), isTooLong ? "plain" : "primary"),
  };
}
