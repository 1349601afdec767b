"""What metrics are called, and which way is better for each."""

import re

from feed_storage.errors import Invalid
from feed_storage.records import activity as did
from feed_storage.records.reactions import normal_kind

ACTIONS = (did.IMPRESSION, did.CLICK, did.DWELL, did.LIKE, did.REPLY, did.REPOST, did.HIDE, did.POST)
DWELL_SECONDS = "dwell_seconds"
SESSIONS, HIDE_RATE, FALLBACK_RATE, LATENCY = "sessions_per_viewer", "hide_rate", "fallback_rate", "latency_ms"
# The day, counted from a viewer's first exposure, on which each asks whether they came back.
RETURNS = {"next_day_return": 1, "seven_day_return": 7}
OF_PAGES = (SESSIONS, *RETURNS, HIDE_RATE, FALLBACK_RATE, LATENCY)
PER_VIEWER, PER_IMPRESSION, REPORTED = "_per_viewer", "_per_impression", "reported_"
LOWER_IS_BETTER = frozenset({HIDE_RATE, FALLBACK_RATE, LATENCY, did.HIDE + PER_VIEWER, did.HIDE + PER_IMPRESSION})
# Guardrails watch the two rates as they are, and of latency the outliers are what matters.
UNADJUSTED = (HIDE_RATE, FALLBACK_RATE, LATENCY)
# These lie between 0 and 1.
SHARES = (*RETURNS, HIDE_RATE, FALLBACK_RATE)

_DESCRIPTIONS = {
    SESSIONS: "How often a viewer opened or refreshed the feed.",
    "next_day_return": "The share of viewers who came back 24 to 48 hours after their first page.",
    "seven_day_return": "The share of viewers who came back 7 to 8 days after their first page.",
    HIDE_RATE: "The share of the posts served to a viewer that they hid.",
    FALLBACK_RATE: "The share of a viewer's sessions that should have been ranked, and were served newest first.",
    LATENCY: "The mean time that the server took for a page, in milliseconds.",
}
_COUNTED = {action: f"{action}s" for action in ACTIONS} | {
    did.IMPRESSION: "posts seen",
    did.REPLY: "replies",
    did.DWELL: "pauses on a post",
    DWELL_SECONDS: "seconds spent on posts",
}
# These would pass for custom actions, and stay at 0 for the whole experiment.
_PLURALS = {f"{action}s": action for action in ACTIONS} | {"replies": did.REPLY}
_PLAIN = re.compile(r"[a-z][a-z0-9_]*")
_OF_ACTION = re.compile(f"(.+)({PER_VIEWER}|{PER_IMPRESSION})")


def action_of(metric: str) -> str:
    """The action that the metric counts, or nothing."""
    of_action = _OF_ACTION.fullmatch(metric)
    return of_action[1] if of_action and metric != SESSIONS else ""


def is_built_in(metric: str) -> bool:
    """Of any other, such as a count of complaints, only its owner knows which way is better."""
    return metric in OF_PAGES or action_of(metric) in _COUNTED


def description(metric: str) -> str:
    if action := action_of(metric):
        unit = "viewer" if metric.endswith(PER_VIEWER) else "post that was seen"
        return f"The number of {_COUNTED.get(action, f'“{action}” events')} for each {unit}."
    return _DESCRIPTIONS.get(metric, f"The mean of the {metric.removeprefix(REPORTED)} that you reported for viewers.")


def check_primary_metric(name: str) -> None:
    of_action = _OF_ACTION.fullmatch(name)
    kind = normal_kind(of_action[1]) if of_action else ""
    if of_action and kind and (meant := _PLURALS.get(kind, kind)) != of_action[1]:
        raise Invalid(f"primary_metric: write {meant}{of_action[2]}")
    if not (kind or (_PLAIN.fullmatch(name) and (of_action or name in OF_PAGES or name.startswith(REPORTED)))):
        known = ", ".join([f"<action>{PER_VIEWER}", f"<action>{PER_IMPRESSION}", *OF_PAGES])
        raise Invalid(f"primary_metric: {name} is not a metric; use {known}, or {REPORTED}<name> for your own")
