// Health's charts: the samples that the server has kept for a day, followed by those that this page has seen.

import { get } from "../api.js";
import { timeChart } from "../charts.js";
import { expected, h, note, panel, toggles, update } from "../dom.js";
import { count, duration, figure, listed, span, timeOfDay } from "../format.js";

const RANGES = { "Last day": 86_400, "Last hour": 3600, "Last 5 min": 300 };
// In seconds. The server keeps a sample a minute, and this page sees one every 2 s.
const KEPT_GAP = 75;
const SEEN_GAP = 15;
const SEEN_FOR = 600;
const RELOAD_AFTER = 300;
const GAPS_NAMED = 3;

export function lastDay({ pageLatency, deliveryLatency, usesKafka }, signal) {
  const chart = (title, meaning, options) => {
    const { element, draw } = timeChart({ title, leastSeconds: 60, height: 150, signal, ...options });
    const show = (points, gaps) => draw([points.map(({ time }) => time), ...options.lines.map(({ read }) => points.map((point) => (point.isGap ? null : (read(point) ?? null))))], gaps);
    return { show, element: h("div.stack", h("h3", title, h("small", meaning)), element) };
  };
  const line = (label, tone, read) => ({ label, tone, read });
  const charts = [
    chart("Page latency", `The dashed line is the deadline of ${duration(pageLatency.deadlineMs)}.`, {
      rule: pageLatency.deadlineMs,
      format: duration,
      lines: [line("Median", "accent", (point) => point.pageP50Ms), line("p99", "warn", (point) => point.pageP99Ms)],
    }),
    chart("Fan-out lag", `The dashed line is the promised ${duration(deliveryLatency.deadlineMs)}.`, {
      rule: deliveryLatency.deadlineMs,
      format: duration,
      lines: [line("Oldest waiting", "accent", (point) => point.queueLagSeconds * 1000), line("Delivery p99", "warn", (point) => point.deliveryP99Ms)],
    }),
    chart("Traffic", "Pages a second, on all servers.", { format: figure, leastHigh: 1, lines: [line("Pages a second", "accent", (point) => point.pagesPerSecond)] }),
    chart(`${usesKafka ? "Kafka" : "Activity log"} lag`, "Records that the slowest consumer has yet to handle. They work in batches, so thousands may wait, but not for over 5 minutes.", {
      format: count,
      leastHigh: 10,
      lines: [line("Records", "accent", (point) => point.activityLag && Number(point.activityLag))],
    }),
  ];
  const summary = h("div");
  let [kept, seen, loadedAt, range, failure] = [[], [], -Infinity];

  function draw() {
    if (!seen.length || signal.aborted) return;
    const all = [...kept, ...seen].filter(({ time }) => time > seen.at(-1).time - range).sort((a, b) => a.time - b.time);
    const gaps = gapsIn(all);
    // A point without values breaks every line.
    const points = [...all, ...gaps.map(([from, to]) => ({ time: (from + to) / 2, isGap: true }))].sort((a, b) => a.time - b.time);
    charts.forEach((each) => each.show(points, gaps));
    update(summary, note(failure ? `Earlier figures can't be shown. ${failure.message}` : describe(all, gaps)));
  }

  async function reload(time) {
    loadedAt = time;
    try {
      [kept, failure] = [(await get("health-samples")).samples.map(inSeconds), null];
    } catch (error) {
      [loadedAt, failure] = [-Infinity, expected(error)];
    }
    draw();
  }

  function add({ sample }) {
    const point = { ...inSeconds(sample), isSeen: true };
    // While this page saw nothing, the server may have gone on keeping samples.
    if (point.time - loadedAt > RELOAD_AFTER || point.time - seen.at(-1).time > SEEN_GAP) reload(point.time);
    seen = [...seen.filter(({ time }) => time > point.time - SEEN_FOR), point];
    draw();
  }

  const chooser = toggles(Object.keys(RANGES), (name) => {
    range = RANGES[name];
    draw();
  });
  return { add, element: panel("Over time", chooser, summary, h("div.grid", charts.map((each) => each.element))) };
}

const inSeconds = (sample) => ({ ...sample, time: new Date(sample.time) / 1000 });

function gapsIn(points) {
  const isGap = ([before, after]) => after.time - before.time > (before.isSeen && after.isSeen ? SEEN_GAP : KEPT_GAP);
  return points.slice(1).map((point, index) => [points[index], point]).filter(isGap).map((pair) => pair.map(({ time }) => time));
}

function describe(points, gaps) {
  const named = gaps.slice(-GAPS_NAMED).map(([from, to]) => `${span(to - from)} from ${timeOfDay(from * 1000)}`);
  const troubled = points.findLast(({ problems }) => problems > 0);
  return [
    `Since ${timeOfDay(points[0].time * 1000)}. Each latency and rate covers up to 5 minutes before its time. `,
    troubled && troubled !== points.at(-1) && `Something last needed attention at ${timeOfDay(troubled.time * 1000)}. `,
    gaps.length > 0 && `Shaded gaps have no figures, as when no server ran or the store was down: ${listed(named)}${gaps.length > GAPS_NAMED ? ", among others" : ""}.`,
  ];
}
