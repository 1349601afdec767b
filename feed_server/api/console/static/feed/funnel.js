// From sources to page: what each stage left, and how long it took.

import { bars } from "../charts.js";
import { h, note, panel } from "../dom.js";
import { count, duration, plural, words } from "../format.js";

// A source that is not listed here is shown by its name.
const SOURCES = { followed: "Followed accounts", caller: "Named by the app", engaged_by_followed: "They engaged with", followed_by_followed: "They follow" };
const STAGES = { gather: "Gathered", filter: "After filters", cheap_score: "Shortlisted", rank: "Ranked", mix: "In the session", page: "First page" };

export function funnel({ stages, sources }) {
  const total = stages.reduce((sum, stage) => sum + stage.durationMs, 0);
  const shown = stages.filter((stage) => stage.name in STAGES);
  const most = Math.max(...shown.map((stage) => stage.count));
  const row = (label, many) => ({ label, value: many, text: count(many) });
  const source = ({ name, count: many }) => row(SOURCES[name] ?? words(name), many);
  return panel(
    "Funnel",
    h("span.muted", `${duration(total)} in all`),
    sources.length > 0 && [h("h3", "Sources"), bars(sources.map((each) => ({ ...source(each), tone: "neutral" })), most)],
    h("h3", "Stages"),
    bars(shown.map((stage) => ({ ...row(STAGES[stage.name], stage.count), extra: duration(stage.durationMs) }))),
    note(`The viewer follows ${plural(stages.find((stage) => stage.name === "viewer").count, "account")}.`),
  );
}
