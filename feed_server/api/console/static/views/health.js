// Health: what needs attention, lag and latency against their limits, queues and dead letters. It keeps itself up to date.

import { call, get } from "../api.js";
import { bars } from "../charts.js";
import { confirm } from "../dialogs.js";
import { badge, button, conclusion, h, load, note, panel, prose, stat, table, terms, update } from "../dom.js";
import { degradation } from "../feed/summary.js";
import { count, duration, figure, percent, plural, sentence, sorted, span, timeOfDay, words } from "../format.js";
import { poll } from "../freshness.js";
import { lastDay } from "./last_day.js";

// A process reports every 2 s.
const SILENT_SECONDS = 8;
const LATE_SHARE = 0.01;
const UNKNOWN = "Unknown";
const CONSUMERS = {
  deduplication: "Drops repeated events",
  features: "Turns events into features",
  feature_rows: "Stores the features",
  archive: "Keeps events for training and experiments",
  upkeep: "Trends, warming and guardrails",
};

export async function healthView(_, { signal, refresh }) {
  const first = await get("status");
  const [opening, figures, details, letters] = [h("div", { role: "status" }), h("dl.stats"), h("div.grid"), h("div.stack")];
  const charts = lastDay(first, signal);
  let dead;

  function show(status) {
    update(opening, conclude(status));
    update(figures, headline(status));
    update(details, latencies(status), fallbacks(status), queues(status), activityLog(status), processes(status));
    charts.add(status);
    if (dead !== (dead = status.storeUp ? status.deadLetters : null)) load(letters, () => deadLetters(dead, refresh));
  }

  const lost = (time) => {
    const evidence = `Its last answer came at ${timeOfDay(time)}.`;
    update(opening, conclusion({ tone: "warn", finding: "It is not known how the server is doing.", evidence, next: "See that it is running. This page keeps trying." }));
  };
  show(first);
  poll(signal, 2, () => get("status").then(show), lost);
  return h("div.stack.page", opening, h("div.panel", h("div.body", figures)), charts.element, details, panel("Dead letters", null, letters));
}

const isSilent = ({ silentSeconds }) => silentSeconds >= SILENT_SECONDS;

function conclude(status) {
  const problems = [...status.problems, ...status.processes.filter(isSilent).map(({ name }) => `The process ${name} has stopped reporting.`)];
  if (!problems.length) {
    const pages = status.pageLatency.count > 0 ? "Pages are served in time" : "No page has been asked for lately";
    const evidence = `${pages}, delivery keeps up, and the store, Redis and ${logName(status, "the activity log")} answer.`;
    return conclusion({ tone: "good", finding: "All is well.", evidence, next: "Nothing needs doing." });
  }
  const list = problems.length > 1 && h("ul", problems.map((problem) => h("li", prose(problem))));
  return conclusion({ tone: "bad", finding: list ? `${problems.length} things need attention.` : prose(problems[0]), evidence: [list, note(`Shares and counts of pages and calls are of the last ${span(status.windowSeconds)}.`)], next: nextStep(status) });
}

function nextStep(status) {
  if (!status.storeUp) return "Bring the store back. The server reconnects by itself, and its log says what failed.";
  if (!status.redisUp) return "Bring Redis back. No post is lost meanwhile, and it refills by itself.";
  if (!status.activityLogUp) return `Bring ${logName(status, "the activity log")} back. Likes and posts wait for it in the store.`;
  if (status.deadLetters > 0) return "Read the causes under Dead letters, mend them, and retry the posts there.";
  if (status.rankingLatency.shareLate > LATE_SHARE) return "Ranking is slow. If that began with a promotion, roll it back under Models. Otherwise see that a ranker is running, and has CPU to spare.";
  if (status.pageLatency.shareLate > LATE_SHARE) return "See whether the servers are short of CPU, or Redis of memory. The metric `homefeed_stage_seconds` names the slow stage.";
  if (status.queueLagSeconds * 1000 > status.deliveryLatency.deadlineMs) return "See under Processes that a worker is running, and add workers if the queues keep growing.";
  if (status.problems.some((problem) => problem.startsWith("The consumer group"))) return "After a large import this passes by itself. Otherwise search the workers' logs for `background work failed`, or add workers.";
  return "Read the server's log for the cause. The runbook in the manual has the steps for each problem.";
}

const logName = ({ usesKafka }, otherwise) => (usesKafka ? "Kafka" : otherwise);

function headline(status) {
  const { count: timed, p99Ms, deadlineMs } = status.pageLatency;
  return [
    stat("Fan-out lag", duration(status.queueLagSeconds * 1000), `the longest that a post is waiting to reach feeds; ${duration(status.deliveryLatency.deadlineMs)} is promised`),
    stat("Page p99", duration(timed > 0 ? p99Ms : undefined), `99 of 100 pages were faster; ${duration(deadlineMs)} is allowed`),
    stat("Pages a second", figure(status.pagesPerSecond), `${status.redisUp ? "on all servers" : "on this server alone"}, over the last ${span(status.windowSeconds)}`),
    stat("Degraded pages", percent(timed > 0 ? status.degradedPages / timed : undefined), `${count(status.degradedPages)} of ${count(timed)} did without a part, such as ranking`),
    stat("Live model", status.modelVersion || UNKNOWN, "the version that ranks feeds"),
  ];
}

const during = ({ windowSeconds }) => h("span.muted", `last ${span(windowSeconds)}`);

function latencies(status) {
  const row = ([name, meaning, { count: timed, p50Ms, p99Ms, deadlineMs, shareLate }]) => {
    const known = (value) => (timed > 0 ? value : undefined);
    const late = shareLate > LATE_SHARE ? badge(percent(shareLate), "bad") : percent(known(shareLate));
    return [[name, h("small", meaning)], count(timed), duration(known(p50Ms)), duration(known(p99Ms)), duration(deadlineMs), late];
  };
  const steps = [
    ["Page", "From request to answer", status.pageLatency],
    ["Ranking", "Features and model", status.rankingLatency],
    ["Delivery", "A post, to its last follower", status.deliveryLatency],
  ];
  return panel("Against the deadlines", during(status), table(["Step", "Count#", "Median#", "p99#", "Deadline#", "Late#"], steps.map(row)));
}

function fallbacks(status) {
  const rows = sorted(status.degradations).map(([name, many]) => ({ label: words(name), detail: sentence(degradation(name.toUpperCase())), value: Number(many), text: count(many), tone: "warn" }));
  return panel("Why pages were degraded", during(status), rows.length ? bars(rows) : note(`None in ${plural(status.pageLatency.count, "page")}.`));
}

const pairs = (rows) => h("ul.pairs", rows.map(([name, meaning, value]) => h("li", h("span", name, h("small", meaning)), h("span.number", value))));

function queues({ storeUp, unfinishedChanges, queuedJobs, dropped }) {
  const jobs = (size, authors) => [`${words(size)} fan-outs`, `Waiting posts of authors with ${authors} followers`, size in queuedJobs ? count(queuedJobs[size]) : UNKNOWN];
  const losses = sorted(dropped).filter(([, many]) => many > 0);
  return panel(
    "Queues",
    null,
    pairs([
      ["Unfinished changes", "Writes that are stored, and not yet in every feed and cache", storeUp ? count(unfinishedChanges) : UNKNOWN],
      jobs("small", "under 2,000"),
      jobs("large", "more"),
      ...losses.map(([name, many]) => [`${words(name)} dropped`, "Ever, under overload or in an outage", count(many)]),
    ]),
  );
}

function activityLog(status) {
  const lost = [["Records set aside", "They could not be read", status.recordsSetAside], ["Records expired", "Kafka deleted them unread", status.recordsExpired]];
  return panel(
    `${logName(status, "Activity log")} lag`,
    h("span.muted", "records that each consumer has yet to handle"),
    !status.activityLogUp && note("It does not answer, so its lag is unknown."),
    pairs([
      ...sorted(status.activityLag).map(([group, many]) => [words(group), CONSUMERS[group], count(many)]),
      ...(status.usesKafka && status.storeUp ? [["Unsent events", "How long the oldest has waited in the store for Kafka", span(status.unsentEventsSeconds)]] : []),
      ...lost.filter(([, , many]) => many > 0).map(([name, meaning, many]) => [name, meaning, count(many)]),
    ]),
  );
}

function processes(status) {
  const part = (name, isUp) => badge(`${name} ${isUp ? "up" : "down"}`, isUp ? "good" : "bad");
  const row = (each) => [each.name, each.roles.join(", "), span(each.uptimeSeconds), isSilent(each) ? badge(`${span(each.silentSeconds)} ago`, "bad") : "just now"];
  return panel(
    "Processes",
    h("div.row", part("Store", status.storeUp), part("Redis", status.redisUp), part(logName(status, "Activity log"), status.activityLogUp)),
    table(["Host and process ID", "Roles", "Up for#", "Last report#"], status.processes.map(row)),
    !status.redisUp && note("Other processes report through Redis, so they may be missing here."),
    terms({ Roles: "A server answers calls, a worker delivers posts and updates features, and a ranker runs the model." }),
  );
}

/** `many` is null while the store is down. */
async function deadLetters(many, done) {
  if (many === null) return note("Unknown, because the store does not answer.");
  const { deadLetters: oldest, total } = many > 0 ? await get("dead-letters", { limit: 200 }) : { deadLetters: [] };
  if (!oldest.length) return note("None. A dead letter is a post whose delivery to feeds keeps failing.");
  const posts = plural(oldest.length, "post");
  const act = () => call("POST", "dead-letters/retry", { postIds: oldest.map(({ postId }) => postId) });
  const question = { title: `Deliver ${posts} again?`, text: "Mend the cause first, or delivery will fail again.", verb: "Retry", success: `Queued ${posts} again.` };
  const rest = total > oldest.length ? ` These are the oldest of ${count(total)}, and \`homefeed dead-letters retry\` retries them all.` : "";
  return [
    h("div.row", button(`Retry ${posts}…`, () => confirm({ ...question, act, done })), note(prose(`Their delivery to feeds keeps failing. Readers fetch them meanwhile, so nobody misses them.${rest}`))),
    h("div.long", table(["Post", "Author", "Cause"], oldest.map(({ postId, authorId, cause }) => [h("span.id", postId), authorId, cause]))),
  ];
}
