"""A post by an author with a million followers: fanned out, with the celebrity threshold raised, and as a celebrity.

The follows are written straight to SQLite, and every follower has a copy of a real stored feed, which is checked to
have grown, or for a celebrity not to have. Those feeds are short, since a million full ones take 8 GB, so no trimming
is paid for here. Time runs from the call until the watermark has passed and the last follower's page has the post.
"""

import time
from typing import Any

from benchmarks.costs import cpu_seconds, family
from benchmarks.crowds import add_followers, follower_id
from benchmarks.lab import Lab
from benchmarks.parts import RedisServer, Server
from benchmarks.results import Result, require, table
from feed_storage.redis.keys import Keys

_COPY = "for n = ARGV[2], ARGV[3] do redis.call('COPY', KEYS[1], string.format(ARGV[1], n)) end"
_LENGTH = """local sum = 0
for n = ARGV[2], ARGV[3] do sum = sum + redis.call('STRLEN', string.format(ARGV[1], n)) end return sum"""
_PATIENCE_SECONDS = 600


def measure(lab: Lab) -> Result:
    count, data_dir, figures = lab.scale.pick(1_000_000, 5000), lab.folder() / "data", {}
    data_dir.mkdir()
    followers = lab.run(add_followers(data_dir, "author", count))
    celebrity = lab.scale.pick({}, {"celebrity_threshold": count})
    with lab.redis() as redis:
        server = lab.server(data_dir, redis_url=redis.url)
        usual = dict(server.settings)
        # In this order, since an author stays a celebrity.
        for way, settings, appends in (
            ("Fanned out", {"celebrity_threshold": count + 1}, count),
            ("As a celebrity", celebrity, 0),
        ):
            server.settings = usual | settings
            with server:
                figures[way] = _post(server, redis, followers)
            require(figures[way]["appends"] == appends, f"{way}, it reached {figures[way]['appends']:,} stored feeds")
    headings = (f"{count:,} followers", "Answered in ms", "In every feed after s", "CPU s", "Appends")
    return Result(
        text="\n\n" + table(headings, [(way, *each.values()) for way, each in figures.items()]), figures=figures
    )


def _post(server: Server, redis: RedisServer, followers: range) -> dict[str, Any]:
    client, last = server.client, follower_id("author", len(followers))
    client.feed_page(last, since_id=1)
    key = Keys(redis.call("RANDOMKEY").split(b":")[1].decode()).feed

    def on_feeds(script: str, viewers: range) -> int:
        parts = (viewers[start : start + 2000] for start in range(0, len(viewers), 2000))
        return sum(redis.call("EVAL", script, 1, key % followers[-1], key, part[0], part[-1]) or 0 for part in parts)

    on_feeds(_COPY, followers[:-1])
    charged, length = family(server.process.pid, redis.process.pid), on_feeds(_LENGTH, followers)
    before, started = cpu_seconds(charged), time.monotonic()
    post = client.create_post("author", "To everyone").post_id
    answered = time.monotonic() - started
    while client.feed_page("nobody", since_id=1, peek=True).next_since_id < post:
        require(time.monotonic() - started < _PATIENCE_SECONDS, "the post was not delivered")
        time.sleep(0.1)
    arrived, cpu = time.monotonic() - started, cpu_seconds(charged) - before
    appends = (on_feeds(_LENGTH, followers) - length) // 16
    require(client.feed_page(last, since_id=post - 1).items, "the last follower's feed lacks the post")
    return {"answered_ms": answered * 1000, "arrived_seconds": arrived, "cpu_seconds": cpu, "appends": appends}
