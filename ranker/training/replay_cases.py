"""Cases for a history without impressions: the post that a viewer chose, among the newest that they might have."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Container, Sequence

from feature_store.offline.replay import Past
from feed_storage.records.activity import POST
from feed_storage.records.ids import id_at
from ranker.training.case import Case, is_outcome, note_outcome

CANDIDATES = 100

# The search stops this far back, so that an account that wrote nearly everything costs no more than another.
_FURTHEST_PAGES = 20


def replay_cases(past: Past, window: int) -> list[Case]:
    """One for each first action on someone else's post, if that is among the newest that the viewer hadn't touched."""
    ids = sorted(past.posts)
    touched: defaultdict[int, set[int]] = defaultdict(set)
    cases: dict[tuple[int, int], Case] = {}
    for event in past.activity:
        if event.action == POST:
            touched[event.actor].add(event.post)
        elif case := cases.get((event.actor, event.post)):
            if event.time <= case.time + window:
                note_outcome(case.outcomes, event)
        elif is_outcome(event) and event.actor != event.author and event.post not in touched[event.actor]:
            if event.post in (posts := newest(ids, event.time, CANDIDATES, touched[event.actor])):
                cases[event.actor, event.post] = Case(event.time, event.actor, posts, {event.post: {event.action}})
            touched[event.actor].add(event.post)
    return [case for case in cases.values() if case.outcomes and len(case.posts) > 1]


def newest(ids: Sequence[int], before: int, count: int, but: Container[int]) -> list[int]:
    """Newest first, from ascending IDs."""
    found: list[int] = []
    end = bisect_left(ids, id_at(before))
    for stop in range(end, max(end - _FURTHEST_PAGES * count, 0), -count):
        found += [post for post in reversed(ids[max(stop - count, 0) : stop]) if post not in but]
        if len(found) >= count:
            break
    return found[:count]
