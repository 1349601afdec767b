// One variant's effects: a row for each metric, and the chosen one over time.

import { interval, scale, timeChart } from "../charts.js";
import { fill, h, note, table } from "../dom.js";
import { figure, lift, percent, signed, words } from "../format.js";

/** As a lift where that has bounds, and otherwise as a difference. */
function inFigures(effect, asLift = effect.liftLow !== undefined) {
  if (asLift) return { value: effect.lift, low: effect.liftLow, high: effect.liftHigh, format: lift, asLift };
  return { value: effect.difference, low: effect.low, high: effect.high, format: signed, asLift };
}

export function effects({ metrics }, confidence, signal) {
  const idle = metrics.slice(1).filter(({ effect, value }) => effect && !value && !effect.controlValue);
  const measured = metrics.filter((metric) => metric.effect && !idle.includes(metric));
  if (!measured.length) return note("Effects appear once viewers on both sides have read their feeds.");
  const overTime = h("div.stack");
  let drawn = new AbortController();

  function choose(metric) {
    drawn.abort();
    drawn = new AbortController();
    fill(overTime, h("h3", `${words(metric.name)}, over time`), history(metric, AbortSignal.any([signal, drawn.signal])));
    buttons.forEach((each, index) => each.setAttribute("aria-pressed", measured[index] === metric));
  }

  const buttons = measured.map((metric) => h("button.quiet", { type: "button", onclick: () => choose(metric) }, words(metric.name)));
  const row = (metric, index) => {
    const { value, low, high, format } = inFigures(metric.effect);
    const hasBounds = low !== undefined;
    // Each row has its own scale, around the line of no effect.
    const reach = Math.max(Math.abs(low), Math.abs(high));
    const plot = reach > 0 && interval(scale([-reach, reach]), { value, low, high, zero: true, tone: low > 0 || high < 0 ? "accent" : "neutral" });
    return [buttons[index], figure(metric.effect.controlValue), figure(metric.value), format(value), plot, hasBounds ? `${format(low)} to ${format(high)}` : h("span.muted", "none yet")];
  };
  choose(measured[0]);
  return [
    overTime,
    table(["Metric", "Control#", "Variant#", "Effect#", "", `${percent(confidence)} interval#`], measured.map(row)),
    note("The first metric decides the verdict. Choose any to see it over time. The intervals hold however often you look."),
    idle.length > 0 && note(`Zero on both sides: ${idle.map(({ name }) => words(name).toLowerCase()).join(", ")}.`),
  ];
}

function history(metric, signal) {
  const { format, asLift } = inFigures(metric.effect);
  const all = metric.history.map((effect) => ({ time: new Date(effect.time) / 1000, ...inFigures(effect, asLift) }));
  // What comes before the first interval rests on a few viewers, and would dwarf the rest.
  const first = all.findIndex((point) => point.low !== undefined);
  const points = first < 0 ? [] : all.slice(first);
  if (points.length < 2) return note("It is drawn once the effect has had an interval for a while.");
  const lines = [{ label: "Effect", tone: "accent" }, { label: "Low", tone: "faint", width: 1 }, { label: "High", tone: "faint", width: 1 }];
  const chart = timeChart({ title: `${words(metric.name)} over time`, lines, rule: 0, format, band: true, height: 200, signal });
  chart.draw(...["time", "value", "low", "high"].map((key) => points.map((point) => point[key] ?? null)));
  return chart.element;
}
