// Why a post is in a feed, or is not: how far it got, which rules moved it, and what its score is made of.

import { ask } from "../api.js";
import { bars } from "../charts.js";
import { drawer } from "../dialogs.js";
import { conclusion, h, load, note, terms } from "../dom.js";
import { chance, figure, precise, sentence, timeOfDay, words } from "../format.js";
import { card, recommended } from "./card.js";
import { inWords } from "./features.js";
import { fieldsOf, titleOf } from "./lenses.js";
import { exists, noSuchAccount } from "./viewer.js";

// Each has its name, what it does, and what to do about a post that it stopped. A feed by time has only the first three.
const STAGES = Object.entries({
  STAGE_VISIBILITY: ["Visibility", "May the viewer see it?", "No setting of a feed or model can show it while that is so."],
  STAGE_SOURCES: ["Sources", "Did a source propose it?", "To have it proposed, let the viewer follow its author or tag, or use a feed with other sources."],
  STAGE_FILTERS: ["Filters", "Does it suit viewer and feed?", "Change what this filter goes by: the viewer's preferences, or the feed's conditions."],
  STAGE_CHEAP_SCORE: ["First stage", "Is its cheap score high enough?", "To let the model score more posts, raise `ranked_candidates`, or `recommendation_share` for more recommendations."],
  STAGE_RANKING: ["Ranking", "Did the model score it?", "See on Health why the ranker gives no answer."],
  STAGE_MIXING: ["Mixing", "Do the rules leave it in place?", "You can try other settings of the rules in an experiment, or in a feed's definition."],
});
export const MIXING_RULES = {
  pinned: ["Pinned posts", "The posts that a feed pins come first."],
  boost: ["Boost", "The feed multiplies the scores of the posts that meet a condition. The score below is the one before that."],
  first_stage_blend: ["The cheap score counts too", "Posts are ordered by the model's score times a factor, which grows with their cheap score. The score below is the one before that."],
  seen_last: ["Seen posts last", "Posts that the viewer has seen come after all unseen ones."],
  refresh: ["Something new on refresh", "Posts that were served a short while ago move down."],
  show_less: ["Show less", "Accounts that the viewer asked to see less of move down."],
  own_post: ["The viewer's own posts", "They come first while they are new, and afterwards last among the unseen."],
  conversation_limit: ["Limit per conversation", "A page has only a few posts of one conversation."],
  recommendation_share: ["Share of recommendations", "They take only some of the places while fresh followed posts are left."],
  fresh_hours: ["Fresh followed posts first", "An older followed post competes with recommendations by its score."],
  author_spread: ["Authors kept apart", "An author has only a few posts in a row."],
  author_limit: ["Limit per author", "A page has only a few posts from one author, reposter or group."],
  exploration: ["A chance for new posts", "Some places go to new posts that are drawn by lot."],
};
const CHEAP_SCORE = "A quick estimate from a post's age, its engagement and the viewer's ties. The first stage uses it to choose the posts that the model scores.";
const UNSCORED = ["STAGE_SOURCES", "STAGE_FILTERS", "STAGE_CHEAP_SCORE", "STAGE_RANKING"];
const SOURCES = { SOURCE_FOLLOWED: "It comes from a followed account", SOURCE_OWN: "It is the viewer's own", SOURCE_TAG: "It is here by one of its tags" };

/**
 * `asked` names the feed, and the post by `postId` or `postExternalId`. `parent` is the post that it replies to, if known.
 * With `checksViewer`, an unknown viewer is refused, and not taken for a new account.
 */
export function showWhy({ viewer, lens, asked, parent, checksViewer = false }) {
  const content = load(h("div.stack"), async () => {
    if (checksViewer && !(await exists(viewer))) return noSuchAccount(viewer);
    const { trace, why, post, mixingRules } = await ask("InspectService/InspectPost", { viewerId: viewer, ...asked, ...fieldsOf(lens) });
    const byTime = lens === "newest" || trace.rule === "chronological";
    const feed = asked.toml ? "The definition in the editor" : `The feed ${asked.feed ?? "home"}`;
    return [
      conclude(viewer, trace, why),
      note(`${feed}, ${titleOf(lens).replace(/^(As|Newest) /, (word) => word.toLowerCase())}, if it were opened at ${timeOfDay(Date.now())}.`),
      post && card({ post, parent }, { actions: h("span.id", `ID ${post.postId}`) }),
      steps(trace, mixingRules.length > 0, byTime ? STAGES.slice(0, 3) : STAGES),
      !byTime && trace.stage !== "STAGE_VISIBILITY" && terms({ "Cheap score": CHEAP_SCORE }),
      rules(trace, mixingRules, byTime),
      why && byTime && note("This feed goes by time alone, so the score below plays no part in it."),
      why && !byTime && UNSCORED.includes(trace.stage) && trace.rule !== "refill" && note("It was not ranked in this feed. Below is the score that the model would give it."),
      why && score(why.explanation),
    ];
  });
  drawer("Why this post?", content);
}

function conclude(viewer, { shown, stage, cause, position }, why) {
  const source = why?.source === "SOURCE_RECOMMENDED" ? recommended(why.recommendationReason) : SOURCES[why?.source];
  const where = !shown ? "not in" : position ? `at place ${position} in` : "far down in";
  if (cause === "there is no such post") return conclusion({ tone: "warn", finding: "There is no such post.", next: "Check the ID, and under Kind whether it is homefeed's own or an external one." });
  return conclusion({
    tone: shown ? "good" : "warn",
    finding: `It is ${where} the feed of ${viewer}.`,
    evidence: [source, cause].filter(Boolean).map(sentence).join(" "),
    next: (!shown || stage !== "STAGE_SOURCES") && STAGES.find(([name]) => name === stage)?.[1][2],
  });
}

function steps({ stage }, wasMoved, stages) {
  const stop = stages.findIndex(([name]) => name === stage && name !== "STAGE_MIXING");
  const stateOf = (name, index) => {
    if (name === "STAGE_MIXING" && wasMoved) return "reordered";
    return stop < 0 || index < stop ? "passed" : index === stop ? "stopped" : "unreached";
  };
  return h("ol.steps", { "aria-label": "Stages" }, stages.map(([name, [title, question]], index) => h(`li.${stateOf(name, index)}`, title, h("small", question))));
}

function rules({ shown, rule }, mixingRules, byTime) {
  const named = (name) => {
    const [title, meaning] = MIXING_RULES[name] ?? [words(name), ""];
    return h("p", h("strong", `Mixing rule: ${title} `), h("code", name), h("small", meaning));
  };
  if (mixingRules.length) return mixingRules.map(named);
  return rule && !byTime ? h("p.muted", "Decided by ", h("code", rule)) : shown && !byTime && h("p.muted", "No mixing rule moved it.");
}

function score({ modelVersion, score: total, baseScore, heads, features, featuresMissing }) {
  // All figures have the same last digit, and the remainder is taken after rounding, so that they add up as they are written.
  const largest = Math.max(...[total, baseScore, ...features.map(({ effect }) => effect)].map(Math.abs)) || 1;
  const digits = Math.min(Math.max(2 - Math.floor(Math.log10(largest)), 0), 12);
  const rounded = (value) => Number(value.toFixed(digits));
  const written = (value, plus = "") => `${rounded(value) < 0 ? "−" : plus}${Math.abs(rounded(value)).toFixed(digits)}`;
  const move = (value) => ({ value, text: written(value, "+"), tone: value < 0 ? "bad" : "good" });
  const remainder = features.reduce((left, { effect }) => left - rounded(effect), rounded(total) - rounded(baseScore));
  const parts = heads.map(({ prediction, weight }) => rounded(prediction * weight));
  // The largest action takes up what rounding leaves over.
  const sizes = parts.map(Math.abs);
  parts[sizes.indexOf(Math.max(...sizes))] += parts.reduce((left, part) => left - part, rounded(total));
  const head = ({ name, prediction, weight }, index) => {
    const predicted = prediction >= 0 && prediction <= 1 ? `a chance of ${chance(prediction)}` : `a prediction of ${figure(prediction)}`;
    return { label: words(name), detail: `${predicted} × a weight of ${figure(weight)}`, ...move(parts[index]) };
  };
  const feature = (each) => {
    const { label, detail } = inWords(each);
    return { label: h("span", { title: each.name }, label), detail, ...move(each.effect) };
  };
  return [
    h("p", h("strong.large", precise(total)), " is its score from ", h("strong", modelVersion), ". Posts are ordered by it, and then moved by the mixing rules."),
    featuresMissing && h("div.notice.warn", "Some features could not be read, so the model scored it without them."),
    h("h3", "What the model expects the viewer to do", h("small", "The score is the sum of these.")),
    bars(heads.map(head)),
    h("h3", "What moved the score", h("small", "From a typical post's score, these add up to this post's.")),
    bars([
      { label: "A typical post's score", value: baseScore, text: written(baseScore), tone: "neutral" },
      ...features.map(feature),
      { label: "All other features together", ...move(remainder) },
      { label: h("strong", "This post's score"), value: total, text: written(total) },
    ]),
    terms({ Feature: "One fact that the model reads about the post, its author or the viewer.", Engagement: "A like, reply, repost or click." }),
  ];
}
