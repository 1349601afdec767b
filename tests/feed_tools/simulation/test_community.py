from collections import Counter
from statistics import mean, median

import pytest
from pyarrow import csv

from feed_storage.records.clock import DAY
from feed_tools.simulation.community import generate_community

NOW = 1_735_689_600_000


def generate(folder, **sizes):
    files = generate_community(folder, **{"accounts": 300, "posts": 3000, "seed": 1, "now": NOW} | sizes)
    return files.viewer, *(csv.read_csv(path).to_pylist() for path in (files.follows, files.posts, files.events))


def test_the_seed_decides_everything(tmp_path):
    assert generate(tmp_path, posts=200) == generate(tmp_path, posts=200) != generate(tmp_path, posts=200, seed=2)


def test_followers_are_skewed_and_likes_follow_taste(tmp_path):
    viewer, follows, posts, events = generate(tmp_path)

    followers = Counter(row["followee_id"] for row in follows).values()
    assert max(followers) > 8 * median(followers)
    assert sum(row["follower_id"] == viewer for row in follows) >= 10
    topic = {row["post_id"]: row["author_id"].split("-")[0] for row in posts}
    liked = {(row["viewer_id"], row["post_id"]) for row in events if row["action"] == "like"}
    shown = [(row["viewer_id"], row["post_id"]) for row in events if row["action"] == "impression"]
    own, other = (
        [pair in liked for pair in shown if pair[0].startswith(topic[pair[1]]) is same] for same in (True, False)
    )
    assert {row["language"] for row in posts} == {"en", "de", "es", "ja", ""}
    assert any(row["tags"] == "baking,rye sourdough" for row in posts)
    assert mean(own) > 1.3 * mean(other)
    assert all(NOW - 14 * DAY <= row["created_at"] <= NOW for row in posts + events)


@pytest.mark.parametrize(("accounts", "posts"), [(2, 1), (3, 10), (50, 500)])
def test_any_size_has_the_posts_asked_for_and_no_self_follows(tmp_path, accounts, posts):
    _, follows, rows, _ = generate(tmp_path, accounts=accounts, posts=posts)
    assert len(rows) == posts
    assert all(row["follower_id"] != row["followee_id"] for row in follows)
