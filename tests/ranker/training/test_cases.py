from dataclasses import replace

import numpy as np
import pytest

from feature_store.arithmetic import FEATURE_NAMES
from feed_storage.records.clock import HOUR, MINUTE
from ranker.training.case import Case
from ranker.training.examples import all_at_once, quietly
from ranker.training.impression_cases import as_visits, impression_cases
from ranker.training.options import Period, Source
from ranker.training.replay_cases import replay_cases
from ranker.training.sampling import sample
from ranker.training.sources import split
from tests.histories import START, engagements, event, impressions, material_of, past_of, post_at, steady_posts

VIEWER = 101


def test_a_replay_case_is_a_first_engagement_among_the_100_newest_untouched():
    posts, now = steady_posts(150), START + 200 * MINUTE
    own, later = post_at(now - 1, VIEWER), post_at(now + 1, 1)
    events = [
        event(VIEWER, "like", posts[149], now),
        event(VIEWER, "repost", posts[149], now + 2),
        event(VIEWER, "click", posts[149], now + 2 * HOUR),
        event(VIEWER, "like", own, now + 3),
        event(VIEWER, "like", posts[0], now + 4),
        event(VIEWER, "reply", posts[60], now + 5),
    ]
    first, second = replay_cases(past_of([*posts, own, later], events), HOUR)
    newest_first = [post.id for post in reversed(posts)]
    assert (first.posts, first.outcomes) == (newest_first[:100], {posts[149].id: {"like", "repost"}})
    assert (second.posts, second.outcomes) == ([later.id, *newest_first[1:100]], {posts[60].id: {"reply"}})


def test_impressions_take_the_actions_around_them_and_join_into_visits():
    (a, b, c), now = steady_posts(3), START + HOUR
    events = [
        event(VIEWER, "impression", a, now),
        event(VIEWER, "like", b, now + 1),
        event(VIEWER, "impression", b, now + 2),
        event(VIEWER, "like", c, now + 3),
        event(VIEWER, "impression", a, now + 40 * MINUTE),
        event(VIEWER, "click", a, now + 41 * MINUTE),
    ]
    cases = impression_cases(events, HOUR)
    assert [(case.time - now, case.outcomes) for case in cases] == [
        (0, {}),
        (1, {b.id: {"like"}}),
        (40 * MINUTE, {a.id: {"click"}}),
    ]
    assert [(visit.time - now, visit.posts) for visit in as_visits(cases)] == [(0, [a.id, b.id]), (40 * MINUTE, [a.id])]


@pytest.mark.parametrize("source", [Source.REPLAY, Source.IMPRESSIONS])
def test_later_events_change_no_earlier_rows_features(source):
    posts = steady_posts(300)
    events = engagements(posts, True) if source is Source.REPLAY else impressions(posts, 300, lambda *_: 0)
    whole = material_of(posts, events)
    chosen, cases = whole.cases(Source.AUTO, Period())
    assert chosen is source
    earlier = cases[: len(cases) // 2]
    # Cut at the last case's very instant, so that its own label is gone too.
    end = earlier[-1].time
    cut = material_of([post for post in posts if post.created < end], [row for row in events if row.time < end])
    cut.past.account_ids.update(whole.past.account_ids)
    before, after = (all_at_once(each, earlier, FEATURE_NAMES, quietly).values for each in (cut, whole))
    np.testing.assert_array_equal(before, after)


def test_a_few_impressions_do_not_displace_a_long_history():
    posts = steady_posts(300)
    material = material_of(posts, engagements(posts, True) + impressions(posts, 20, lambda *_: 0))
    assert material.cases(Source.AUTO, Period())[0] is Source.REPLAY
    assert len(material.cases(Source.IMPRESSIONS, Period())[1]) == 20


def test_a_split_never_divides_an_instant():
    earlier, later = split([Case(time, VIEWER, [], {}) for time in (1, 2, 3, 3, 4)], 0.4)
    assert (len(earlier), len(later)) == (4, 1)


def test_a_sample_keeps_every_action_and_its_chances_add_up_to_the_whole():
    drawn = sample([Case(n, VIEWER, list(range(100)), {90: {"like"}}) for n in range(1000)], seed=0, budget=10_000)
    assert all(90 in case.posts for case in drawn.cases)
    assert drawn.drawn.sum() == pytest.approx(10_000, rel=0.07)
    assert (drawn.drawn / drawn.chance).sum() == pytest.approx(100_000, rel=0.05)


def test_cases_that_may_yet_get_actions_are_left_out_unless_they_are_most_of_the_history():
    [post] = steady_posts(1)
    times = [START + minutes * MINUTE for minutes in (10, 20, 30, 100)]
    material = material_of([post], [event(VIEWER + n, "impression", post, time) for n, time in enumerate(times)])

    def used(minutes):
        _, cases = replace(material, read_at=START + minutes * MINUTE).cases(Source.IMPRESSIONS, Period())
        return [case.time for case in cases]

    assert (used(159), used(160)) == (times[:3], times)
    assert [
        case.time
        for case in replace(material, window=2 * HOUR, read_at=times[-1]).cases(Source.IMPRESSIONS, Period())[1]
    ] == times
