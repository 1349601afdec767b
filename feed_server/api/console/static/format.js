// Numbers, times and names in words. The API's 64-bit integers come as strings.

const NONE = "–";
const AGES = [[31_536_000, "y"], [86_400, "d"], [3600, "h"], [60, "min"], [1, "s"]];

const number = (options) => {
  const format = new Intl.NumberFormat("en", options);
  return (value) => (value === undefined || value === null ? NONE : format.format(value).replace("-", "−"));
};

export const count = number({ maximumFractionDigits: 0 });
export const figure = number({ maximumSignificantDigits: 3 });
export const precise = number({ minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
export const chance = number({ style: "percent", maximumSignificantDigits: 3 });
export const fixed = number({ minimumFractionDigits: 3, maximumFractionDigits: 3 });
export const signed = number({ maximumSignificantDigits: 2, signDisplay: "exceptZero" });
export const percent = number({ style: "percent", maximumFractionDigits: 1 });
export const lift = number({ style: "percent", maximumFractionDigits: 1, signDisplay: "exceptZero" });
const tenths = number({ minimumFractionDigits: 1, maximumFractionDigits: 1 });

export const plural = (many, one, several = `${one}s`) => `${count(many)} ${Number(many) === 1 ? one : several}`;

export function duration(ms) {
  if (ms === undefined) return NONE;
  if (ms >= 1000) return `${figure(ms / 1000)} s`;
  return `${ms && ms < 10 ? tenths(ms) : count(ms)} ms`;
}

export function span(seconds) {
  if (seconds === undefined) return NONE;
  const [length, unit] = AGES.find(([length]) => seconds >= length) ?? AGES.at(-1);
  return `${Math.max(Math.floor(seconds / length), 0)} ${unit}`;
}

export function age(time) {
  const seconds = (Date.now() - new Date(time)) / 1000;
  return seconds < 60 ? "now" : span(seconds);
}

export const moment = (time) => new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });

/** For a time that stays on the screen, perhaps until another day. */
export const instant = (time) => new Date(time).toLocaleString("en-GB", { day: "numeric", month: "short", hour: "2-digit", minute: "2-digit", second: "2-digit" });

/** With its day, unless that is today. */
export function timeOfDay(time) {
  const isToday = new Date(time).toDateString() === new Date().toDateString();
  return new Date(time).toLocaleString("en-GB", { dateStyle: isToday ? undefined : "medium", timeStyle: "medium" });
}

/** With a full stop, and a capital unless it begins with what may be a name, such as `v2`. */
export const sentence = (text) => text.replace(/^[a-z]+(?= )/, (word) => words(word)).replace(/(?<![.?!])$/, ".");

export const listed = (items) => new Intl.ListFormat("en-GB").format(items);

/** `DEGRADATION_RANKER_TIMEOUT` and `ranker_timeout` both become `Ranker timeout`. */
export function words(name, prefix = "") {
  const plain = name.replace(prefix, "").replaceAll("_", " ").toLowerCase();
  return plain.charAt(0).toUpperCase() + plain.slice(1);
}

/** A map's entries in a steady order, which the API does not give them. */
export const sorted = (map) => Object.entries(map).sort(([a], [b]) => a.localeCompare(b));
