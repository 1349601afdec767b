"""Cases from impressions that the training log doesn't know, such as imported ones."""

from collections.abc import Iterable
from dataclasses import dataclass

from feed_storage.records.activity import IMPRESSION, POST, Activity
from feed_storage.records.clock import MINUTE
from feed_storage.records.ids import time_of
from ranker.training.case import Case, note_outcome

VISIT = 30 * MINUTE


@dataclass(slots=True)
class _Showing:
    case: Case
    has_impression: bool = False


def impression_cases(activity: Iterable[Activity], window: int) -> list[Case]:
    """One for each impression, with the actions that follow it.

    Clients report impressions late, so an action may also come first. The case then takes the action's time.
    """
    showings: list[_Showing] = []
    latest: dict[tuple[int, int], _Showing] = {}
    for event in activity:
        if event.action == POST:
            continue
        showing, is_impression = latest.get((event.actor, event.post)), event.action == IMPRESSION
        if not showing or event.time > showing.case.time + window or (is_impression and showing.has_impression):
            showing = latest[event.actor, event.post] = _Showing(Case(event.time, event.actor, [event.post], {}))
            showings.append(showing)
        showing.has_impression |= is_impression
        note_outcome(showing.case.outcomes, event)
    return [showing.case for showing in showings if showing.has_impression]


def as_visits(cases: Iterable[Case]) -> list[Case]:
    """Joins a viewer's impressions that came close together, so that their posts can be put in an order.

    The visit has the features of its start. With each impression's own, a like would lift whatever came after it.
    """
    visits: list[Case] = []
    latest: dict[int, Case] = {}
    for case in cases:
        if case.positions or len(case.posts) > 1:
            visits.append(case)
            continue
        visit, (post,) = latest.get(case.viewer), case.posts
        if not visit or case.time > visit.time + VISIT or time_of(post) >= visit.time:
            visit = latest[case.viewer] = Case(case.time, case.viewer, [], {})
            visits.append(visit)
        if post not in visit.posts:
            visit.posts.append(post)
            visit.outcomes |= case.outcomes
    return visits
