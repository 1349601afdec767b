"""The checker finds each kind of fault when it is planted in a clean record."""

from copy import deepcopy

import pytest

from tests.drills.ledger import Audit, Findings, Ledger, Page, Post, Session, Write, check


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
    return Audit({"kept": 1, "blocked": 0}, {"viewer": ["kept"]})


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
    audit = Audit(likes, {"viewer": feed})
    assert kinds(check(ledger, audit, audit)) == expected


def test_a_failed_write_that_only_the_store_has_is_half_done(ledger, audit):
    from_store = deepcopy(audit)
    assert check(ledger, audit, from_store) == Findings()
    from_store.likes["failed"] = 0
    from_store.feeds["viewer"].append("failed")
    assert kinds(check(ledger, audit, from_store)) == {"half_done"}
