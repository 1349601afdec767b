// One variant's effects: a row for each metric and each segment, and the chosen metric over time.

import { interval, scale, timeChart } from "../charts.js";
import { badge, fill, h, note, table, terms } from "../dom.js";
import { count, figure, lift, percent, plural, signed, words } from "../format.js";

const VERDICTS = { VERDICT_BETTER: ["better", "good"], VERDICT_WORSE: ["worse", "bad"], VERDICT_HIGHER: ["higher", "accent"], VERDICT_LOWER: ["lower", "accent"] };

export const verdictOf = ({ verdict }) => VERDICTS[verdict] ?? ["not known", "neutral"];

/** The first metric is the primary one. */
export function effects({ metrics: [primary, ...others], segments }, confidence, signal) {
  const idle = others.filter(({ effect, value }) => !effect || (!value && !effect.controlValue));
  const moved = others.filter(({ verdict }) => verdict in VERDICTS);
  const unmoved = others.filter((metric) => !idle.includes(metric) && !moved.includes(metric));
  const [overTime, buttons] = [h("div.stack"), new Map()];
  let drawn = new AbortController();

  function choose(metric) {
    drawn.abort();
    drawn = new AbortController();
    fill(overTime, history(metric, AbortSignal.any([signal, drawn.signal])));
    buttons.forEach((each, its) => each.setAttribute("aria-pressed", its === metric));
  }

  const row = (metric) => {
    const onclick = () => {
      choose(metric);
      overTime.scrollIntoView({ block: "nearest" });
    };
    buttons.set(metric, h("button.quiet", { type: "button", onclick }, words(metric.name)));
    return [[buttons.get(metric), " ", metric === primary && badge("decides", "accent"), h("small", metric.description)], ...cells(metric)];
  };
  const segment = ({ key, value, viewers, controlViewers, metric }) => [
    [`${key}: ${value || "any other"}`, h("small", `${count(viewers)} viewers, against ${count(controlViewers)}`)],
    ...cells(metric),
  ];
  const results = (heading, rows) => h("div.effects", table([heading, "Result", "Control#", "Variant#", "Change#", `${percent(confidence)} interval`], rows));
  const content = [
    results("Metric", [primary, ...moved].map(row)),
    unmoved.length > 0 && h("details", h("summary", `${plural(unmoved.length, "metric")} with no sure change`), results("Metric", unmoved.map(row))),
    idle.length > 0 && h("details", h("summary", `${plural(idle.length, "metric")} with nothing to compare yet`), note(idle.map(({ name }) => words(name)).join(", "))),
    segments.length > 0 && [h("h3", `${words(primary.name)}, by segment`, h("small", "These intervals are wider, to allow for the number of segments. A result in one segment and none in another does not show that they differ.")), results("Segment", segments.map(segment))],
    terms({
      Change: "In percent of the control's value. Outliers are capped and earlier activity is allowed for, so it may differ from the two values beside it.",
      Interval: `Where the true change lies, with ${percent(confidence)} confidence, however often you look. It has no bounds in percent while the control's true value may be 0.`,
      Result: "Better or worse once the whole interval is on one side of the line of no change. Only the metric that decides is safe from chance: among many others, one may stand out by luck.",
    }),
    overTime,
  ];
  choose(primary);
  return content;
}

/** A change is always a percentage, so that rows can be compared. One from zero has none. */
function cells(metric) {
  if (!metric.effect) return [badge("no value yet"), figure(undefined), figure(metric.value), lift(undefined), ""];
  const [[verdict, tone], { effect }] = [verdictOf(metric), metric];
  // While the control's value may be zero, only the difference has bounds. They are drawn, but not given in figures.
  const [value, low, high] = boundedKeys(effect).map((key) => effect[key]);
  const range = effect.liftLow !== undefined ? `${lift(low)} to ${lift(high)}` : low === undefined ? "None yet" : "No bounds in percent";
  // Each row has its own scale, around the line of no change.
  const reach = Math.max(Math.abs(low), Math.abs(high));
  const plot = reach > 0 && interval(scale([-reach, reach]), { value, low, high, zero: true, tone });
  return [badge(verdict, tone), figure(effect.controlValue), figure(metric.value), lift(effect.lift), [plot, h("small.centred", range)]];
}

const boundedKeys = (effect) => (effect?.liftLow === undefined ? ["difference", "low", "high"] : ["lift", "liftLow", "liftHigh"]);

function history({ name, effect, history: earlier }, signal) {
  const columns = boundedKeys(effect);
  const asLift = columns[0] === "lift";
  // What comes before the first interval rests on a few viewers, and would dwarf the rest.
  const first = earlier.findIndex((point) => point[columns[1]] !== undefined);
  const points = first < 0 ? [] : earlier.slice(first);
  const title = `${words(name)} over time`;
  if (points.length < 2) return note(`${title} is drawn once it has had an interval for a while.`);
  const lines = [{ label: asLift ? "Change" : "Difference", tone: "accent" }, { label: "Low", tone: "faint", width: 1 }, { label: "High", tone: "faint", width: 1 }];
  const chart = timeChart({ title, lines, rule: 0, format: asLift ? lift : signed, band: true, leastSeconds: 10, signal });
  chart.draw([points.map(({ time }) => new Date(time) / 1000), ...columns.map((key) => points.map((point) => point[key] ?? null))]);
  return [h("h3", title, h("small", "The band is the interval. Click another metric's name to draw it instead.")), chart.element];
}
