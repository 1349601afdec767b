"""The log of a drill's calls, and the checker that holds what was read against what was acknowledged.

A write that failed is in doubt: it may have taken effect or not, but not in part.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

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
    # The names of the post that it replies to or reposts, and of the closed group that it is in.
    parent: str = ""
    original: str = ""
    group: str = ""


@dataclass
class Page:
    sent: float
    received: float
    # By external ID.
    posts: list[str]
    watermark: int = 0
    degradations: frozenset[str] = frozenset()
    is_last: bool = False
    # The parents and the reposts that its items show.
    beside: Sequence[str] = ()


@dataclass
class Session:
    """A page that says `session_restarted` begins another."""

    viewer: str
    pages: list[Page] = field(default_factory=list)


class Counts(NamedTuple):
    likes: int = 0
    replies: int = 0
    reposts: int = 0


@dataclass
class Audit:
    """All that can be read once the traffic has stopped."""

    # Of each post that can be got by its ID, apart from reposts.
    counts: dict[str, Counts]
    feeds: dict[str, list[str]]


@dataclass
class Ledger:
    posts: dict[str, Post] = field(default_factory=dict)
    deletes: dict[str, Write] = field(default_factory=dict)
    # These two by viewer, and author or group. Blocks, mutes and leaving a group are never undone.
    follows: dict[tuple[str, str], Write] = field(default_factory=dict)
    blocks: dict[tuple[str, str], Write] = field(default_factory=dict)
    # By viewer and post.
    likes: dict[tuple[str, str], Write] = field(default_factory=dict)
    # What the history must hold, by request ID, post ID and action.
    events: dict[tuple[str, int, str], Write] = field(default_factory=dict)
    sessions: list[Session] = field(default_factory=list)

    def bars(self, viewer, name):
        """The viewer's own calls that would hide the post."""
        post = self.posts[name]
        above = self.bars(viewer, target) if (target := post.parent or post.original) else []
        return [self.blocks.get((viewer, post.author), NEVER), self.blocks.get((viewer, post.group), NEVER), *above]

    def removals(self, viewer, name):
        """A deleted parent hides no reply, but a repost goes with its original."""
        deletes = (self.deletes.get(each, NEVER) for each in (name, self.posts[name].original))
        return [*deletes, *self.bars(viewer, name)]

    def is_following(self, viewer, account, time):
        return self.follows.get((viewer, account), NEVER).acknowledged < time

    def is_owed(self, viewer, name, start, end):
        """Whether the viewer followed its group or else its author by the start, and nothing hid it by the end."""
        post = self.posts[name]
        follows = self.is_following(viewer, post.group or post.author, start)
        return follows and all(removal.sent >= end for removal in self.removals(viewer, name))

    def is_gone(self, viewer, name, time):
        if not (post := self.posts.get(name)):
            return False
        is_outsider = post.group and (viewer, post.group) not in self.follows
        return is_outsider or any(removal.acknowledged < time for removal in self.removals(viewer, name))

    def bounds(self):
        """For each post and kind of count: how many must be counted, and how many may be."""
        least, most = Counter(), Counter()
        made = [(name, "likes", like, NEVER) for (_, name), like in self.likes.items()]
        for name, post in self.posts.items():
            kind = "replies" if post.parent else "reposts"
            made.append((post.parent or post.original, kind, post.write, self.deletes.get(name, NEVER)))
        for target, kind, write, delete in made:
            least[target, kind] += write.acknowledged < inf and delete is NEVER
            most[target, kind] += delete.acknowledged == inf
        return least, most


@dataclass
class Findings:
    lost: list[str] = field(default_factory=list)
    repeated: list[str] = field(default_factory=list)
    leaked: list[str] = field(default_factory=list)
    half_done: list[str] = field(default_factory=list)
    # Features that differ from a rebuild.
    unequal: list[str] = field(default_factory=list)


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
    differing = {name for name, _ in as_left.counts.items() ^ from_store.counts.items()}
    found.half_done += [f"Redis and the store disagree on {name}" for name in differing]
    return Findings(*(sorted(set(each)) for each in vars(found).values()))


def check_history(events, recorded, found):
    """`recorded` counts the history's events, under the keys of `Ledger.events`."""
    for key, write in events.items():
        if recorded[key] > 1:
            found.repeated.append(f"{key} in the history")
        if not recorded[key] and write.acknowledged < inf:
            found.lost.append(f"{key} from the history")


def _check_session(ledger, session, found):
    viewer, first, last = session.viewer, session.pages[0], session.pages[-1]
    shown = Counter(name for page in session.pages for name in page.posts)
    repeats = {name for name, count in shown.items() if count > 1}
    if any("REPOSTS_MAY_REPEAT" in page.degradations for page in session.pages):
        repeats -= {name if post.group else post.original for name, post in ledger.posts.items()}
    found.repeated += [f"{name} for {viewer} at {first.sent:.2f}" for name in repeats]
    for page in session.pages:
        leaks = (name for name in (*page.posts, *page.beside) if ledger.is_gone(viewer, name, page.sent))
        found.leaked += [f"{name} to {viewer} at {page.sent:.2f}" for name in leaks]
    if not last.is_last:
        return
    fresh = -inf if "DELIVERY_DELAYED" in first.degradations else first.sent - FRESH_SECONDS
    for name, post in ledger.posts.items():
        if (post.original or name) in shown:
            continue
        # A group's members get its posts by a second delivery, which follows the first and has an ID of its own.
        is_direct = ledger.is_following(viewer, post.author, first.sent)
        is_passed = is_direct and 0 < post.id <= first.watermark
        is_due = is_passed or post.write.acknowledged < fresh - (0 if is_direct else FRESH_SECONDS)
        if is_due and ledger.is_owed(viewer, name, first.sent, last.received):
            why = "below its watermark" if is_passed else "which did not say that delivery was delayed"
            found.lost.append(f"{name} from the session of {viewer} at {first.sent:.2f}, {why}")


def _check_audit(ledger, audit, found):
    least, most = ledger.bounds()
    for name, post in ledger.posts.items():
        delete, counts = ledger.deletes.get(name, NEVER), audit.counts.get(name)
        if counts and delete.acknowledged < inf:
            found.leaked.append(f"{name} by its ID")
        if not counts and post.id and delete is NEVER and not post.original:
            found.lost.append(f"{name} by its ID")
        for kind, count in counts._asdict().items() if counts else ():
            if count < least[name, kind]:
                found.lost.append(f"{name} lacks one of its {kind}")
            if count > most[name, kind]:
                found.repeated.append(f"{name} has too many {kind}")
    for viewer, feed in audit.feeds.items():
        shown = Counter(feed)
        found.repeated += [f"{name} for {viewer} at the end" for name, count in shown.items() if count > 1]
        for name, post in ledger.posts.items():
            follows = ledger.is_following(viewer, post.group or post.author, inf)
            is_open = follows and not post.original and all(bar is NEVER for bar in ledger.bars(viewer, name))
            if name in shown and ledger.is_gone(viewer, name, inf):
                found.leaked.append(f"{name} to {viewer} at the end")
            elif (post.original or name) not in shown and post.id and ledger.is_owed(viewer, name, inf, inf):
                found.lost.append(f"{name} from the feed of {viewer}")
            elif is_open and (name in shown) != (name in audit.counts):
                found.half_done.append(f"{name} is only in one of its ID and the feed of {viewer}")
