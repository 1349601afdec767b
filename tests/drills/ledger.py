"""The log of a drill's calls, and the checker that holds what was read against what was acknowledged.

A write that failed is in doubt: it may have taken effect or not, but not in part.
"""

from collections import Counter
from dataclasses import dataclass, field
from math import inf

FRESH_SECONDS = 5


@dataclass
class Write:
    sent: float = inf
    acknowledged: float = inf


NEVER = Write()


@dataclass
class Post:
    author: str
    write: Write
    id: int = 0


@dataclass
class Page:
    sent: float
    received: float
    # By external ID.
    posts: list[str]
    watermark: int = 0
    degradations: frozenset[str] = frozenset()
    is_last: bool = False


@dataclass
class Session:
    """A page that says `session_restarted` begins another."""

    viewer: str
    pages: list[Page] = field(default_factory=list)


@dataclass
class Audit:
    """All that can be read once the traffic has stopped."""

    # Of each post that can be got by its ID.
    likes: dict[str, int]
    feeds: dict[str, list[str]]


@dataclass
class Ledger:
    posts: dict[str, Post] = field(default_factory=dict)
    deletes: dict[str, Write] = field(default_factory=dict)
    # These two by viewer and author. Blocks and mutes are never undone.
    follows: dict[tuple[str, str], Write] = field(default_factory=dict)
    blocks: dict[tuple[str, str], Write] = field(default_factory=dict)
    # By viewer and post.
    likes: dict[tuple[str, str], Write] = field(default_factory=dict)
    sessions: list[Session] = field(default_factory=list)

    def removals(self, viewer, name):
        return self.deletes.get(name, NEVER), self.blocks.get((viewer, self.posts[name].author), NEVER)

    def is_owed(self, viewer, name, start, end):
        """Whether the viewer followed its author by the start, and nobody had tried to take it away by the end."""
        follow = self.follows.get((viewer, self.posts[name].author), NEVER)
        return follow.acknowledged < start and all(removal.sent >= end for removal in self.removals(viewer, name))

    def is_gone(self, viewer, name, time):
        return name in self.posts and any(removal.acknowledged < time for removal in self.removals(viewer, name))


@dataclass
class Findings:
    lost: list[str] = field(default_factory=list)
    repeated: list[str] = field(default_factory=list)
    leaked: list[str] = field(default_factory=list)
    half_done: list[str] = field(default_factory=list)


def check(ledger, as_left, from_store):
    """The first audit is of Redis as the drill left it, and the second after it was emptied."""
    found = Findings()
    for session in ledger.sessions:
        _check_session(ledger, session, found)
    for audit in (as_left, from_store):
        _check_audit(ledger, audit, found)
    for viewer, feed in as_left.feeds.items():
        differing = {*feed} ^ {*from_store.feeds[viewer]}
        found.half_done += [f"Redis and the store disagree on {name} for {viewer}" for name in differing]
    differing = {name for name, _ in as_left.likes.items() ^ from_store.likes.items()}
    found.half_done += [f"Redis and the store disagree on {name}" for name in differing]
    return Findings(*(sorted(set(each)) for each in vars(found).values()))


def _check_session(ledger, session, found):
    viewer, first, last = session.viewer, session.pages[0], session.pages[-1]
    shown = Counter(name for page in session.pages for name in page.posts)
    found.repeated += [f"{name} for {viewer} at {first.sent:.2f}" for name, count in shown.items() if count > 1]
    for page in session.pages:
        leaks = (name for name in page.posts if ledger.is_gone(viewer, name, page.sent))
        found.leaked += [f"{name} to {viewer} at {page.sent:.2f}" for name in leaks]
    if not last.is_last:
        return
    fresh = -inf if "DELIVERY_DELAYED" in first.degradations else first.sent - FRESH_SECONDS
    for name, post in ledger.posts.items():
        is_due = 0 < post.id <= first.watermark or post.write.acknowledged < fresh
        if is_due and name not in shown and ledger.is_owed(viewer, name, first.sent, last.received):
            why = "below its watermark" if post.id <= first.watermark else "which did not say that delivery was delayed"
            found.lost.append(f"{name} from the session of {viewer} at {first.sent:.2f}, {why}")


def _check_audit(ledger, audit, found):
    liked = Counter(name for (_, name), like in ledger.likes.items() if like.acknowledged < inf)
    tried = Counter(name for _, name in ledger.likes)
    for name, post in ledger.posts.items():
        delete, exists = ledger.deletes.get(name, NEVER), name in audit.likes
        if exists and delete.acknowledged < inf:
            found.leaked.append(f"{name} by its ID")
        if not exists and post.id and delete is NEVER:
            found.lost.append(f"{name} by its ID")
        if exists and audit.likes[name] < liked[name]:
            found.lost.append(f"a like of {name}")
        if exists and audit.likes[name] > tried[name]:
            found.repeated.append(f"a like of {name}")
    for viewer, feed in audit.feeds.items():
        shown = Counter(feed)
        found.repeated += [f"{name} for {viewer} at the end" for name, count in shown.items() if count > 1]
        for name, post in ledger.posts.items():
            pair = viewer, post.author
            follows = ledger.follows.get(pair, NEVER).acknowledged < inf and pair not in ledger.blocks
            if name in shown and ledger.is_gone(viewer, name, inf):
                found.leaked.append(f"{name} to {viewer} at the end")
            elif name not in shown and post.id and ledger.is_owed(viewer, name, inf, inf):
                found.lost.append(f"{name} from the feed of {viewer}")
            elif follows and (name in shown) != (name in audit.likes):
                found.half_done.append(f"{name} is only in one of its ID and the feed of {viewer}")
