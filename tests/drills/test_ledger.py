"""The checker finds each kind of fault when it is planted in a clean record."""

from collections import Counter
from copy import deepcopy

import pytest

from tests.drills.ledger import Audit, Counts, Findings, Ledger, Page, Post, Session, Write, check, check_history


@pytest.fixture
def ledger():
    return Ledger(
        posts={
            "kept": Post("author", Write(1, 2), 10),
            "deleted": Post("author", Write(1, 2), 11),
            "blocked": Post("other", Write(1, 2), 12),
            "failed": Post("author", Write(1)),
        },
        deletes={"deleted": Write(3, 4)},
        follows={("viewer", "author"): Write(0, 1), ("viewer", "other"): Write(0, 1)},
        blocks={("viewer", "other"): Write(3, 4)},
        likes={("viewer", "kept"): Write(3, 4)},
    )


@pytest.fixture
def audit():
    return Audit({"kept": Counts(1), "blocked": Counts()}, {"viewer": ["kept"]})


def kinds(found):
    return {kind for kind, findings in vars(found).items() if findings}


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        (Page(5, 6, ["kept"], 20), set()),
        (Page(5, 6, ["kept", "failed"], 20), set()),
        # Sent before the delete and the block had returned.
        (Page(3.5, 6, ["kept", "deleted", "blocked"], 20), set()),
        (Page(5, 6, [], 9), set()),
        (Page(9, 10, [], 9, {"DELIVERY_DELAYED"}), set()),
        (Page(5, 6, [], 20), {"lost"}),
        (Page(9, 10, [], 9), {"lost"}),
        (Page(5, 6, ["kept", "kept"], 20), {"repeated"}),
        (Page(5, 6, ["kept", "deleted"], 20), {"leaked"}),
        (Page(5, 6, ["kept", "blocked"], 20), {"leaked"}),
    ],
)
def test_a_session(ledger, audit, page, expected):
    ledger.sessions.append(Session("viewer", [page, Page(page.received, 11, [], is_last=True)]))
    assert kinds(check(ledger, audit, audit)) == expected


@pytest.mark.parametrize(
    ("likes", "feed", "expected"),
    [
        ({"kept": 1, "blocked": 0, "failed": 0}, ["kept", "failed"], set()),
        ({"kept": 1, "blocked": 0}, [], {"lost"}),
        ({"kept": 1}, ["kept"], {"lost"}),
        ({"kept": 0, "blocked": 0}, ["kept"], {"lost"}),
        ({"kept": 2, "blocked": 0}, ["kept"], {"repeated"}),
        ({"kept": 1, "blocked": 0}, ["kept", "blocked"], {"leaked"}),
        ({"kept": 1, "blocked": 0, "deleted": 0}, ["kept", "deleted"], {"leaked"}),
        ({"kept": 1, "blocked": 0, "failed": 0}, ["kept"], {"half_done"}),
    ],
)
def test_an_audit(ledger, likes, feed, expected):
    audit = Audit({name: Counts(count) for name, count in likes.items()}, {"viewer": feed})
    assert kinds(check(ledger, audit, audit)) == expected


def test_a_failed_write_that_only_the_store_has_is_half_done(ledger, audit):
    from_store = deepcopy(audit)
    assert check(ledger, audit, from_store) == Findings()
    from_store.counts["failed"] = Counts()
    from_store.feeds["viewer"].append("failed")
    assert kinds(check(ledger, audit, from_store)) == {"half_done"}


@pytest.mark.parametrize(
    ("post", "shown", "beside", "expected"),
    [
        (Post("author", Write(1, 2), 13, parent="deleted"), ["new"], [], set()),
        (Post("author", Write(1, 2), 13, parent="deleted"), [], [], {"lost"}),
        (Post("author", Write(1, 2), 13, parent="deleted"), ["new"], ["deleted"], {"leaked"}),
        (Post("author", Write(1, 2), 13, parent="blocked"), ["new"], [], {"leaked"}),
        (Post("author", Write(1, 2), 13, original="unfollowed"), ["unfollowed"], ["new"], set()),
        (Post("author", Write(1, 2), 13, original="unfollowed"), [], [], {"lost"}),
        (Post("author", Write(1, 2), 13, original="deleted"), [], [], set()),
        (Post("other", Write(1, 2), 13, original="kept"), [], ["new"], {"leaked"}),
        (Post("stranger", Write(1, 2), 13, group="joined"), ["new"], [], set()),
        (Post("stranger", Write(1, 2), 13, group="joined"), [], [], {"lost"}),
        (Post("author", Write(1, 2), 13, group="left"), ["new"], [], {"leaked"}),
        (Post("author", Write(1, 2), 13, group="never joined"), ["new"], [], {"leaked"}),
    ],
)
def test_replies_reposts_and_groups(ledger, audit, post, shown, beside, expected):
    ledger.posts |= {"new": post, "unfollowed": Post("stranger", Write(1, 2), 9)}
    ledger.follows |= {("viewer", "joined"): Write(0, 1), ("viewer", "left"): Write(0, 1)}
    ledger.blocks["viewer", "left"] = Write(3, 4)
    ledger.sessions.append(Session("viewer", [Page(20, 21, ["kept", *shown], 20, is_last=True, beside=beside)]))
    found = vars(check(ledger, audit, audit))
    assert {kind for kind, findings in found.items() if any(" at 20.00" in each for each in findings)} == expected


@pytest.mark.parametrize(("replies", "expected"), [(0, {"lost"}), (1, set()), (2, set()), (3, {"repeated"})])
def test_a_count_lies_between_what_was_acknowledged_and_what_was_tried(ledger, audit, replies, expected):
    ledger.posts["reply"] = Post("stranger", Write(1, 2), 13, parent="kept")
    ledger.posts["failed reply"] = Post("stranger", Write(1), parent="kept")
    audit.counts |= {"kept": Counts(1, replies), "reply": Counts()}
    assert kinds(check(ledger, audit, audit)) == expected


@pytest.mark.parametrize(
    ("history", "expected"),
    [(["kept"], set()), (["kept", "failed"], set()), ([], {"lost"}), (["kept", "failed", "failed"], {"repeated"})],
)
def test_the_history(history, expected):
    check_history({"kept": Write(1, 2), "failed": Write(1)}, Counter(history), found := Findings())
    assert kinds(found) == expected
