"""From a declared field to a model that ranks by the viewer's affinity for it, on generated data."""

import csv
import json
import random
from datetime import UTC, datetime

import pytest

from feed_storage.records.clock import DAY, MINUTE, system_clock
from tests.ranker.made import reading
from tests.serving import Server
from tests.waiting import wait_until

SPORTS = ["run", "ride", "swim", "row"]
FEED = 'name = "sports"\nsources = ["newest"]\nfields = {sport = "category", km = "number"}\n'
AFFINITY = "topic_affinity__sport"


def write_history(folder):
    """Each viewer mostly likes one sport. Authors say nothing of the sport, and no post has much of a history."""
    rng, start, posts, events = random.Random(1), system_clock() - 2 * DAY, [], []

    def at(minutes):
        return datetime.fromtimestamp((start + minutes * MINUTE) / 1000, UTC).isoformat()

    sports = [rng.choice(SPORTS) for _ in range(800)]
    for n, sport in enumerate(sports):
        posts.append([f"post-{n}", f"generated-author-{n % 50}", at(n), json.dumps({"sport": sport, "km": n % 9})])
        for viewer in rng.sample(range(40), 4) if n < 700 else ():
            events.append([f"generated-{viewer}", f"post-{n}", "impression", at(n + 1)])
            if rng.random() < (0.8 if sport == SPORTS[viewer % 4] else 0.03):
                events.append([f"generated-{viewer}", f"post-{n}", "like", at(n + 2)])
    for name, header, rows in (
        ("posts", ["post_id", "author_id", "created_at", "attributes"], posts),
        ("events", ["viewer_id", "post_id", "action", "created_at"], events),
    ):
        with (folder / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([header, *rows])


def test_a_trained_model_ranks_by_a_category_affinity_and_outlives_the_declaration(tmp_path):
    write_history(tmp_path)
    (tmp_path / "sports.toml").write_text(FEED)
    (tmp_path / "like.txt").write_text(reading(AFFINITY))
    server, files = Server(tmp_path / "data"), {"cwd": tmp_path}
    server.run("import", "--posts", "posts.csv", "--events", "events.csv", **files)
    server.run("feeds", "apply", "sports.toml", **files)
    server.run("train", "--name", "tastes", "--param", "num_leaves=4", "--save-to", "tastes", **files)
    model = (tmp_path / "tastes/like.txt").read_text()
    names, infos = (model.partition(key)[2].partition("\n")[0].split() for key in ("feature_names=", "feature_infos="))
    # LightGBM lists a number's range in brackets, and a category's values without.
    is_number = {name: info.startswith("[") for name, info in zip(names, infos, strict=True)}
    assert (is_number["post_number__km"], is_number["post_category__sport"]) == (True, False)
    assert not [name for name in names if name.endswith(("language", "tags"))]
    server.run("model", "promote", "tastes")

    with server:

        def check_tastes():
            for viewer, sport in enumerate(SPORTS):
                page = server.client.feed_page(f"generated-{viewer}", feed="for_you", page_size=10, peek=True)
                assert (page.model_version, page.degradations) == ("tastes", [])
                sports = [json.loads(item.post.attributes)["sport"] for item in page.items]
                assert sports[:5] == [sport] * 5 and sports.count(sport) >= 9
            return page.items[0].post.post_id

        wait_until(lambda: not server.client.feed_page("generated-0", feed="for_you", peek=True).degradations)
        why = server.client.explain_post("generated-3", check_tastes(), feed="for_you")
        strongest = why.explanation.features[0]
        assert (strongest.name, strongest.value) == (AFFINITY, pytest.approx(0.85, abs=0.15))

        server.run("feeds", "remove", "sports")
        check_tastes()
    refused = server.run("model", "add", "new", "--head", "like=like.txt", check=False, **files)
    assert "unknown feature 'topic_affinity__sport'" in " ".join(refused.stderr.split())
