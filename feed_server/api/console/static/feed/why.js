// Why a post is in a feed, or is not: how far it got, and what its score is made of.

import { get } from "../api.js";
import { bars } from "../charts.js";
import { drawer } from "../dialogs.js";
import { h, load, note } from "../dom.js";
import { chance, figure, precise, signed, span, words } from "../format.js";
import { card, recommended } from "./card.js";
import { fieldsOf } from "./lenses.js";

const CHRONOLOGICAL_STAGES = ["STAGE_VISIBILITY", "STAGE_SOURCES", "STAGE_FILTERS"];
const RANKED_STAGES = [...CHRONOLOGICAL_STAGES, "STAGE_CHEAP_SCORE", "STAGE_RANKING", "STAGE_MIXING"];
const SOURCES = { SOURCE_FOLLOWED: "From a followed account", SOURCE_OWN: "The viewer's own", SOURCE_TAG: "By one of its tags", SOURCE_PINNED: "Pinned" };

/** `name` holds the `postId` or the `postExternalId`, and any `feed` and `tags`. `parent` is the post that it replies to, if known. */
export function showWhy(viewer, lens, name, parent) {
  const content = load(h("div.stack"), async () => {
    const { trace, why, post } = await get("inspection/post", { viewerId: viewer, ...name, ...fieldsOf(lens) });
    const byTime = lens === "newest" || trace.rule === "chronological";
    return [
      post && card({ post, parent }, { actions: h("span.id", `ID ${post.postId}`) }),
      outcome(trace, why, byTime ? CHRONOLOGICAL_STAGES : RANKED_STAGES),
      why && byTime && note("This feed goes by time alone, so the score below plays no part in it."),
      why && score(why.explanation),
    ];
  });
  drawer("Why this post?", content);
}

function outcome({ shown, stage, rule, cause, position }, why, stages) {
  const stop = stages.includes(stage) ? stages.indexOf(stage) : stages.length;
  const decided = stage === "STAGE_MIXING" ? "reordered" : "stopped";
  const step = (name, index) => h(`li.${index < stop ? "passed" : index === stop ? decided : "unreached"}`, words(name, "STAGE_"));
  const source = why?.source === "SOURCE_RECOMMENDED" ? recommended(why.recommendationReason) : SOURCES[why?.source];
  const verdict = !shown ? "Not in the feed" : position ? `In the feed, at place ${position} of a new session` : "In the feed, further down";
  return [
    h(`div.notice.${shown ? "good" : "warn"}`, h("p", h("strong", `${verdict}. `), source && `${source}. `, `${cause[0].toUpperCase()}${cause.slice(1)}.`)),
    h("ol.steps", { "aria-label": "Stages" }, stages.map(step)),
    rule && h("p.muted", "Rule: ", h("code", rule)),
  ];
}

function score({ modelVersion, score: total, baseScore, heads, features, featuresMissing }) {
  const toned = (value) => ({ value, text: signed(value), tone: value < 0 ? "bad" : "good" });
  const head = ({ name, prediction, weight }) => {
    const predicted = prediction >= 0 && prediction <= 1 ? chance(prediction) : figure(prediction);
    return { label: words(name), detail: `${predicted} × weight ${figure(weight)}`, ...toned(prediction * weight) };
  };
  const feature = ({ name, value, effect }) => {
    const label = words(name.replace(/^request__|_seconds$/g, "").replace(/(_stats)?__/, ": "));
    const reading = value === undefined ? "unknown" : name.endsWith("_seconds") ? span(value) : figure(value);
    return { label: h("span", { title: name }, label), detail: reading, ...toned(effect) };
  };
  return [
    h("p", h("strong.large", precise(total)), " is its score from ", h("strong", modelVersion)),
    featuresMissing && h("div.notice.warn", "Some features could not be read."),
    h("h3", "Predicted actions"),
    bars(heads.map(head)),
    h("h3", "What moved the score most"),
    bars(features.map(feature)),
    note(`Each bar is a move from the base score of ${figure(baseScore)}, as of now.`),
  ];
}
