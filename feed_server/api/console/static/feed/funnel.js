// From sources to page: what each stage left, and how long it took.

import { bars } from "../charts.js";
import { h, note, panel } from "../dom.js";
import { count, duration, plural } from "../format.js";
import { sourceName } from "../sources.js";

const STAGES = {
  gather: ["Gathered", "from all sources"],
  filter: ["After filters", "such as mutes"],
  cheap_score: ["First stage", "by a cheap score"],
  rank: ["Ranked", "by the model"],
  mix: ["In the session", "with the unranked"],
  page: ["First page"],
};

export function funnel({ stages, sources }) {
  const total = stages.reduce((sum, stage) => sum + stage.durationMs, 0);
  const shown = stages.filter((stage) => stage.name in STAGES);
  const most = Math.max(...shown.map((stage) => stage.count));
  const row = (many, label, detail) => ({ label, detail, value: many, text: count(many) });
  return panel(
    "Funnel",
    h("span.muted", `${duration(total)} in all`),
    h("h3", "Posts left after each stage"),
    bars(shown.map((stage) => ({ ...row(stage.count, ...STAGES[stage.name]), extra: duration(stage.durationMs) }))),
    sources.length > 0 && [
      h("h3", "Posts that each source proposed"),
      h("div.sources", bars(sources.map((source) => ({ ...row(source.count, sourceName(source.name)), tone: "neutral" })), most)),
    ],
    note(`The viewer follows ${plural(stages.find((stage) => stage.name === "viewer").count, "account")}.`),
  );
}
