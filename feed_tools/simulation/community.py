"""Writes the import files of a generated community, in which what people engage with can be learned."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute, csv

from feed_tools.simulation.topics import OPENINGS, OTHER_LANGUAGES, REPLIES, TOPICS

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

_SECOND = 1000
_HOUR = 3600 * _SECOND
_SPAN = 14 * 24 * _HOUR
_REPLY_SHARE = 0.15
_REPOST_SHARE = 0.05
_ACTIONS = ("impression", "click", "dwell", "like", "hide")


@dataclass(frozen=True)
class Community:
    follows: Path
    posts: Path
    events: Path
    # An account with enough follows and history for its feed to be worth showing.
    viewer: str
    accounts: list[str]


@dataclass(frozen=True)
class _Accounts:
    topic: Ints
    second_topic: Ints
    fame: Floats
    energy: Floats
    skill: Floats


@dataclass(frozen=True)
class _Posts:
    author: Ints
    time: Ints
    quality: Floats


@dataclass(frozen=True)
class _Views:
    viewer: Ints
    post: Ints
    time: Ints
    # The log-odds, but for a constant, of every good response.
    appeal: Floats


def generate_community(
    folder: Path,
    *,
    accounts: int,
    posts: int,
    seed: int,
    now: int,
    follows_per_account: int = 30,
    impressions_per_post: float = 8,
    prefix: str = "",
) -> Community:
    """`posts` includes replies and reposts, and `now` is in Unix milliseconds.

    `follows_per_account` and `impressions_per_post` are rough means.
    """
    if accounts < 2 or posts < 1 or follows_per_account < 1:
        raise ValueError("a community needs two accounts, a post and a follow for each account")
    random = np.random.default_rng(seed)
    people = _accounts(random, accounts)
    follower, followee = _follows(random, people, follows_per_account)
    responses = int(posts * (_REPLY_SHARE + _REPOST_SHARE))
    originals = _originals(random, people, posts - responses, now)
    views = _views(random, people, originals, follower, followee, int(posts * impressions_per_post), now)
    responses = min(responses, len(views.post))

    names = pa.array([f"{prefix}{TOPICS[topic].member}-{n}" for n, topic in enumerate(people.topic.tolist(), 1)])
    viewer = np.bincount(views.viewer, minlength=accounts).argsort(kind="stable")[accounts * 9 // 10]
    files = Community(
        folder / "follows.csv", folder / "posts.csv", folder / "events.csv", names[viewer].as_py(), names.to_pylist()
    )
    folder.mkdir(parents=True, exist_ok=True)
    csv.write_csv(pa.table({"follower_id": names.take(follower), "followee_id": names.take(followee)}), files.follows)
    csv.write_csv(_post_rows(random, names, people, originals, views, responses, now), files.posts)
    csv.write_csv(_event_rows(random, names, views, now), files.events)
    return files


def _accounts(random: np.random.Generator, count: int) -> _Accounts:
    topic = np.arange(count) % len(TOPICS)
    # Zipf's law: the account of rank r draws followers in proportion to r to the power of -0.8.
    fame = (random.permutation(count) + 1.0) ** -0.8
    skill = 0.3 * (np.log(fame) - np.log(fame).mean()) + random.normal(0, 0.4, count)
    return _Accounts(topic, random.permutation(topic), fame, random.lognormal(0, 0.7, count), skill)


def _draw(random: np.random.Generator, weights: Floats, count: int) -> Ints:
    return random.choice(len(weights), count, p=weights / weights.sum())


def _follows(random: np.random.Generator, people: _Accounts, mean: int) -> tuple[Ints, Ints]:
    """Ordered by followee."""
    count = len(people.topic)
    follower = np.concatenate([np.arange(count), _draw(random, np.sqrt(people.energy), count * (mean - 1))])
    followee = _draw(random, people.fame, len(follower))
    pick = random.random(len(follower))
    wanted = np.select([pick < 0.35, pick < 0.55], [people.topic[follower], people.second_topic[follower]], -1)
    for topic in np.unique(people.topic):
        followee[wanted == topic] = _draw(random, people.fame * (people.topic == topic), int((wanted == topic).sum()))
    followee = np.where(followee == follower, (followee + 1) % count, followee)
    followee, follower = np.divmod(np.unique(followee * count + follower), count)
    return follower, followee


def _originals(random: np.random.Generator, people: _Accounts, count: int, now: int) -> _Posts:
    author = _draw(random, people.energy, count)
    time = np.sort(now - random.integers(0, _SPAN, count))
    return _Posts(author, time, people.skill[author] + random.normal(0, 0.7, count))


def _views(
    random: np.random.Generator, people: _Accounts, posts: _Posts, follower: Ints, followee: Ints, count: int, now: int
) -> _Views:
    """Mostly by the author's followers, some hours after the post, and once for each viewer and post."""
    accounts = len(people.topic)
    followers = np.bincount(followee, minlength=accounts)
    post = _draw(random, (followers[posts.author] + 2).astype(np.float64), count)
    author = posts.author[post]
    a_follower = follower.take(
        followee.searchsorted(author) + random.integers(0, followers[author].clip(1)), mode="clip"
    )
    followed = (random.random(count) < 0.9) & (followers[author] > 0)
    viewer = np.where(followed, a_follower, _draw(random, people.energy, count))
    time = posts.time[post] + _SECOND + random.exponential(4 * _HOUR, count).astype(np.int64)
    first = np.unique(post * accounts + viewer, return_index=True)[1]
    kept = first[(time[first] <= now) & (viewer[first] != author[first])]
    viewer, post, author, time = viewer[kept], post[kept], author[kept], time[kept]

    topic = people.topic[author]
    taste = 1.2 * (topic == people.topic[viewer]) + 0.7 * (topic == people.second_topic[viewer])
    pairs, pair = np.unique(viewer * accounts + author, return_inverse=True)
    close = random.random(len(pairs))[pair] < 0.15
    return _Views(viewer, post, time, taste + 1.8 * close + posts.quality[post])


def _post_rows(
    random: np.random.Generator,
    names: pa.Array,
    people: _Accounts,
    originals: _Posts,
    views: _Views,
    responses: int,
    now: int,
) -> pa.Table:
    count, topic = len(originals.author), people.topic[originals.author]
    # Gumbel noise makes the top few a weighted sample without repeats.
    chosen = np.argsort(-views.appeal - random.gumbel(size=len(views.appeal)))[:responses]
    target = views.post[chosen]
    is_reply = random.random(responses) < _REPLY_SHARE / (_REPLY_SHARE + _REPOST_SHARE)

    subjects, remarks = (len(words.split("|")) for words in (TOPICS[0].subjects, TOPICS[0].remarks))
    subject = random.integers(0, subjects, count)
    opening = topic * len(OPENINGS) + random.integers(0, len(OPENINGS), count)
    texts = pa.array([text for each in TOPICS for text in each.texts()])
    text = texts.take((opening * subjects + subject) * remarks + random.integers(0, remarks, count))
    replies = [reply.format(about) for each in TOPICS for about in each.subjects.split("|") for reply in REPLIES]
    reply = (topic * subjects + subject)[target] * len(REPLIES) + random.integers(0, len(REPLIES), responses)

    # Of every 16 accounts of a topic, the last few each write their own posts in another language.
    languages = ["en"] * (16 - len(OTHER_LANGUAGES)) + list(OTHER_LANGUAGES)
    language = pa.array(languages).take(originals.author // len(TOPICS) % len(languages))
    for name, sayings in OTHER_LANGUAGES.items():
        text = compute.if_else(compute.equal(language, name), pa.array(sayings).take(subject % len(sayings)), text)
    tags = pa.array([f"{each.tag},{about}" for each in TOPICS for about in each.subjects.split("|")])

    def reference(is_kind: NDArray[np.bool_]) -> pa.Array:
        return pa.concat_arrays([pa.nulls(count, pa.int64()), pa.array(target + 1, mask=~is_kind)])

    responded = np.minimum(views.time[chosen] + random.integers(10 * _SECOND, 120 * _SECOND, responses), now)
    return pa.table(
        {
            "post_id": np.arange(1, count + responses + 1),
            "author_id": names.take(np.concatenate([originals.author, views.viewer[chosen]])),
            "created_at": np.concatenate([originals.time, responded]),
            "text": pa.concat_arrays([text, pa.array(replies).take(pa.array(reply, mask=~is_reply))]),
            "language": pa.concat_arrays([language, pa.array(np.full(responses, "en"), mask=~is_reply)]),
            "tags": pa.concat_arrays([tags.take(topic * subjects + subject), pa.nulls(responses, pa.string())]),
            "reply_to_post_id": reference(is_reply),
            "repost_of_post_id": reference(~is_reply),
        }
    )


def _event_rows(random: np.random.Generator, names: pa.Array, views: _Views, now: int) -> pa.Table:
    count = len(views.post)

    def happens(log_odds: Floats) -> NDArray[np.bool_]:
        return random.logistic(size=count) < log_odds

    clicked, liked = happens(0.8 * views.appeal - 2.4), happens(views.appeal - 2.8)
    hidden = happens(-views.appeal - 5) & ~liked
    # One row for each of `_ACTIONS`.
    action, view = np.nonzero([np.ones(count, np.bool_), clicked, clicked, liked, hidden])
    dwell = random.lognormal(8 + 0.4 * views.appeal, 0.6).astype(np.int64)
    return pa.table(
        {
            "viewer_id": names.take(views.viewer[view]),
            "post_id": views.post[view] + 1,
            "action": pa.array(_ACTIONS).take(action),
            "created_at": np.minimum(views.time[view] + action * 2 * _SECOND, now),
            "dwell_ms": pa.array(dwell[view], mask=action != _ACTIONS.index("dwell")),
        }
    )
