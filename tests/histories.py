"""Generated histories, held in memory, whose truth is known."""

import math
import random
from operator import attrgetter

from feature_store.offline.replay import Past
from feed_storage.records.activity import done_to, of_creating
from feed_storage.records.clock import HOUR, MINUTE, SECOND
from feed_storage.records.ids import id_at
from feed_storage.records.posts import Post
from ranker.training.sources import Material

START = 1_700_000_000_000


def post_at(time, author, parent=None):
    thread = {"ancestors": (*parent.ancestors, parent.id), "target_author": parent.author} if parent else {}
    return Post(id_at(time), author, f"account-{author}", **thread)


def event(actor, action, post, time, **more):
    return done_to(post, action, actor, time, b"", **more)


def creating(posts):
    by_id = {post.id: post for post in posts}
    return [row for post in posts for row in of_creating(post, by_id.get(post.parent))]


def past_of(posts, events, graphs=None):
    activity = sorted([*creating(posts), *events], key=attrgetter("time"))
    names = {row.actor: f"account-{row.actor}" for row in activity}
    return Past(activity, {post.id: post for post in posts}, graphs or {}, names)


def material_of(posts, events, served=()):
    past = past_of(posts, events)
    return Material(past, list(served), past.activity, HOUR)


def steady_posts(count, authors=20, seed=0):
    """One a minute."""
    rng = random.Random(seed)
    return [post_at(START + n * MINUTE, rng.randint(1, authors)) for n in range(count)]


def engagements(posts, by_taste, seed=0):
    """Three likes a minute, each of one of the viewer's 100 newest: at random, or mostly by their one favourite."""
    rng, liked, events = random.Random(seed), set(), []
    for n in range(200, len(posts)):
        for second in (10, 20, 30):
            viewer = rng.randint(101, 160)
            choices = [post for post in posts[n - 199 : n + 1] if (viewer, post.id) not in liked][-100:]
            [post] = rng.choices(choices, [30 if by_taste and p.author == 1 + viewer % 20 else 1 for p in choices])
            liked.add((viewer, post.id))
            events.append(event(viewer, "like", post, START + n * MINUTE + second * SECOND))
    return events


def impressions(posts, count, log_odds, seed=0):
    """In visits of five, after the last post, each clicked with the log odds that its viewer and post give."""
    rng, events, time = random.Random(seed), [], posts[-1].created
    for _ in range(count // 5):
        viewer = rng.randint(101, 400)
        for post in rng.sample(posts, 5):
            time += MINUTE
            events.append(event(viewer, "impression", post, time))
            if rng.random() < 1 / (1 + math.exp(-log_odds(viewer, post))):
                events.append(event(viewer, "click", post, time + rng.choice((0, SECOND))))
    return events
