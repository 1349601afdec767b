from collections import Counter

import pytest

from candidates.policy import Policy
from feed_server.experiments import changes
from feed_server.experiments.assignment import FORCED, Assigner
from feed_server.experiments.declaration import read_declaration
from feed_server.experiments.slots import slot_of
from feed_server.experiments.state import ENDED_KEPT, ExperimentRecords, ExperimentsState
from feed_storage.errors import NotAllowed
from tests.feed_server.experiments.files import experiment_file

VIEWERS = [f"viewer-{number}" for number in range(10_000)]
BASE = Policy(1, 1)
NEWEST = (50, 'order = "chronological"')
SHARED = 'layer = "shared"'


def apply(state=None, *arguments, live="default", **variants):
    return changes.applied(
        state or ExperimentsState(), read_declaration(experiment_file(*arguments, **variants)), live, 1000
    )


def groups(state, name="test", context=None):
    assigner = Assigner(state, BASE)
    return [assigner.names(assigner.enrol(viewer, context or {}).assignments).get(name) for viewer in VIEWERS]


def test_assignment_is_the_same_in_every_process_and_release():
    assert slot_of("test", "viewer-1") == 7933
    assert "".join(group[0] for group in groups(apply())[:24]) == "ncnnccccccnnnnncncncnncc"


def test_viewers_are_split_by_the_percentages_and_the_rest_are_outside():
    counts = Counter(groups(apply(control=10, new=30.5)))
    assert counts == pytest.approx({"control": 1000, "new": 3050, None: 5950}, abs=150)


def test_raising_a_percentage_moves_nobody_who_was_in():
    state = apply(control=5, new=5)
    for control, new in [(10, 10), (10, 40), (60, 40)]:
        before, state = groups(state), apply(state, new=new, control=control)
        assert all(old in (None, now) for old, now in zip(before, groups(state), strict=True))
        assert groups(state).count("new") == pytest.approx(new * 100, abs=150)
    assert [period.stratum for period in state.experiments["test"].periods] == [0, 0, 1, 2]


def test_trading_percentages_moves_only_what_is_traded():
    state = apply(control=90, new=10)
    moves = Counter(zip(groups(state), groups(apply(state, control=50, new=50)), strict=True))
    assert moves == pytest.approx({("control",) * 2: 5000, ("control", "new"): 4000, ("new",) * 2: 1000}, abs=150)


def test_experiments_in_one_layer_exclude_each_other():
    state = apply(apply(None, "one", SHARED, control=20, new=20), "two", SHARED, control=20, new=20)
    state = apply(state, "one", SHARED, control=30, new=30)
    assert all(bool(one) != bool(two) for one, two in zip(groups(state, "one"), groups(state, "two"), strict=True))
    with pytest.raises(NotAllowed, match="only 40% of the layer shared is free; the rest is held by one"):
        apply(state, "two", SHARED, control=21, new=20)


def test_other_layers_and_later_experiments_in_a_layer_are_independent():
    first = apply(None, "one", SHARED)
    later = apply(changes.stopped(first, "one", "", "done", "stop", 2000), "two", SHARED)
    for other in (later, apply(first, "two")):
        pairs = Counter(zip(groups(first, "one"), groups(other, "two"), strict=True))
        assert list(pairs.values()) == pytest.approx([2500] * 4, abs=200)


def test_two_layers_cannot_set_the_same_thing():
    with pytest.raises(NotAllowed, match=r'layer: one sets order too.*layer = "one"'):
        apply(apply(None, "one", control=50, new=NEWEST), "two", control=50, new=NEWEST)


def test_the_settings_of_all_layers_reach_the_policy_and_every_variant_is_pinned():
    lines = ('model = "v2"', "weights = {like = 2}", "ranked_candidates = 30", "recommendation_share = 0")
    state = apply(None, "one", live="v1", control=0, new=(100, *lines))
    assigner = Assigner(apply(state, "two", control=0, new=(100, "author_spread = 1")), BASE)
    expected = Policy(1, 1, ranked=30, recommendation_share=0, author_run=1, model="v2", weights={"like": 2})
    assert assigner.enrol("viewer", {}).policy == expected
    assert assigner.policy_of(state.experiments["one"], "control") == Policy(1, 1, model="v1")


def test_only_eligible_requests_are_in_and_forced_viewers_always_are():
    state = apply(None, "test", 'eligible = {device = ["phone"]}', control=100, new=(0, 'forced = ["tester"]'))
    assert set(groups(state, context={"device": "phone"})) == {"control"}
    assert set(groups(state, context={"device": "desk"})) == set(groups(state)) == {None}
    assert Assigner(state, BASE).enrol("tester", {}).assignments == ((1, 1, FORCED),)


@pytest.mark.parametrize(
    ("top", "variants", "cause"),
    [
        ("", {"control": 50, "new": 50}, "variants.new.order: what a started variant does can't be edited"),
        ("", {"control": 0, "new": NEWEST, "third": 1}, "variants: must stay control, new"),
        ('control = "new"', {"control": 50, "new": NEWEST}, "control: can't be edited"),
        ('primary_metric = "hide_rate"', {"control": 50, "new": NEWEST}, "primary_metric: can't be edited"),
    ],
)
def test_what_has_started_cannot_be_edited(top, variants, cause):
    state = apply(control=50, new=NEWEST)
    assert apply(state, control=50, new=NEWEST) == state
    with pytest.raises(NotAllowed, match=cause):
        apply(state, "test", top, **variants)


def test_a_stopped_variant_stays_stopped_and_moves_nobody_else():
    state = apply(control=30, new=30, bad=30)
    after = apply(changes.stopped(state, "test", "bad", "harm", "guardrail", 2000), control=30, new=30, bad=30)
    assert groups(after) == [None if group == "bad" else group for group in groups(state)]
    assert not changes.stopped(after, "test", "new", "harm", "guardrail", 3000).running


def test_shipping_sets_the_default_and_shipping_the_control_undoes_it():
    state = changes.shipped(apply(control=50, new=NEWEST), "test", "new", "default", 2000)
    assert Assigner(state, BASE).enrol("viewer", {}) == (Policy(1, 1, chronological=True), ())
    undone = changes.shipped(state, "test", "control", "default", 3000)
    assert Assigner(undone, BASE).enrol("viewer", {}) == (BASE, ())


async def test_experiments_that_ended_long_ago_leave_the_polled_document_and_are_still_found(store):
    def many(state):
        for number in range(ENDED_KEPT + 1):
            state = changes.stopped(apply(state, f"e{number}"), f"e{number}", "", "done", "stop", 2000 + number)
        return state

    records = ExperimentRecords(store.documents)
    ended = await records.change(many)
    assert "e0" not in (await records.state()).experiments
    assert await records.get("e0") == ended.experiments["e0"]
