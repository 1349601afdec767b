// The features that a model version reads, with those that are gone or stale first.

import { get } from "../api.js";
import { bars } from "../charts.js";
import { badge, conclusion, field, h, link, panel, table, terms } from "../dom.js";
import { count, percent, plural, span } from "../format.js";
import { asOf } from "../freshness.js";

/** Without a `version` it is of the live one, and with an empty one of all features. */
export async function featuresView({ version }, { refresh }) {
  const { models } = await get("models");
  version ??= models.find((model) => model.live).name;
  const { features, storeUp } = await get("status", { includeFeatures: true, modelVersion: version });
  if (!storeUp) return conclusion({ tone: "bad", finding: "The features can't be read, because the store does not answer.", aside: asOf(refresh) });
  features.sort((a, b) => b.gone - a.gone || (b.shareMissing ?? -1) - (a.shareMissing ?? -1) || a.name.localeCompare(b.name));
  const faulty = features.filter(({ gone, stale }) => gone || stale);
  const others = features.filter((feature) => !faulty.includes(feature));

  const option = (value, label) => h("option", { value, selected: value === version }, label);
  const onchange = ({ target }) => (location.hash = link("features", { version: target.value }));
  const chooser = h("select", { id: "version", onchange }, models.toReversed().map(({ name, live }) => option(name, live ? `${name} (live)` : name)), option("", "Any version"));
  const meanings = terms({
    Missing: "How often it had no value. That is usual for a new post or viewer, and the model has learned to do without.",
    Age: "The time since the latest event that it reflects or, for one of your own, since it was materialized.",
  });
  return h(
    "div.stack.page",
    conclude(features, version, asOf(refresh)),
    faulty.length > 0 && panel("Need attention", null, list(faulty)),
    panel(faulty.length ? "The other features" : "Features", field("Read by", chooser), meanings, list(others)),
  );
}

function conclude(features, version, aside) {
  const [stale, gone] = [features.filter((each) => each.stale), features.filter((each) => each.gone)];
  const all = `the ${plural(features.length, "feature")}${version && ` that ${version} reads`}`;
  if (!stale.length && !gone.length) {
    const evidence = "A feature is one number that the model reads about a post, its author or the viewer. It is stale if it has not been updated for too long, and gone if it no longer exists.";
    return conclusion({ tone: "good", finding: `None of ${all} is stale or gone.`, evidence, next: "Nothing needs doing.", aside });
  }
  const only = (some, text) => (some.length ? [text] : []);
  return conclusion({
    tone: gone.length ? "bad" : "warn",
    finding: `${[...only(stale, `${count(stale.length)} stale`), ...only(gone, `${count(gone.length)} gone`)].join(", ")}, of ${all}.`,
    evidence: [
      ...only(stale, "A stale feature has not been updated for too long, so the model reads old values or none."),
      ...only(gone, `While a feature is gone, ${version} can't rank feeds.`),
    ].join(" "),
    next: [
      ...only(gone, "Restore what is gone, or train a version without it."),
      ...only(stale.filter(({ origin }) => origin === "user"), "Update your own features with `feast materialize`."),
      ...only(stale.filter(({ origin }) => origin !== "user"), "Events are waiting, so see on Health that a worker is running."),
    ].join(" "),
    aside,
  });
}

function list(features) {
  const row = ({ name, description, ageSeconds, shareMissing, stale, gone }) => [
    [h("span.id", name), " ", gone && badge("gone", "bad"), stale && badge("stale", "warn"), h("small", description)],
    shareMissing === undefined ? h("span.muted", "Not measured") : bars([{ value: shareMissing, text: percent(shareMissing), tone: "neutral" }], 1),
    span(ageSeconds),
  ];
  return h("div.features", table(["Feature", "Missing", "Age#"], features.map(row)));
}
