"""The commands for posting, following and reading, with and without a running server."""

import json

import pytest

from feed_tools.cli.tables import card, plain
from homefeed import FeedItem
from tests.serving import Server, unique


def test_without_a_server_and_with_the_default_deadlines(tmp_path):
    commands = Server(tmp_path / "data")
    del commands.settings["source_deadline_ms"], commands.settings["rank_deadline_ms"]
    commands.run("follow", "viewer", "author")
    post = commands.run("post", "author", "[bold]Hello[/]\x1b[2J", "--external-id", "007").stdout.strip()
    commands.run("like", "viewer", "007")
    done = commands.run("feed", "viewer")
    shown = done.stdout
    assert not done.stderr
    assert all(part in shown for part in ("Ranked by", "[bold]Hello[/]", "1 like", post)), shown
    assert "\x1b" not in shown and "Degraded" not in shown
    status = commands.report("status")
    assert (status["serving"], status["unfinished_changes"], status["events_awaiting_features"]) == (False, 0, 0)
    saved = commands.run("backup", tmp_path / "backup").stdout
    assert "(accounts: 2, posts: 1, follows/blocks/mutes: 1, reactions/hides: 1, events: 2, " in saved


def test_with_a_server_each_sees_what_the_other_did(server):
    client, (viewer, author) = server.client, unique("viewer", "author")
    client.follow(viewer, author)
    parent = client.create_post(author, "Question").post_id
    assert len(list(client.feed(viewer, since_id=1))) == 1
    reply = server.report("post", author, "Answer", "--reply-to", parent, "--followers-only")
    assert (reply["audience"], reply["reply_to_post_id"]) == ("AUDIENCE_FOLLOWERS", str(parent))
    server.run("delete", author, parent)
    assert [item.post.text for item in client.feed(viewer, since_id=1)] == ["Answer"]
    page = server.report("feed", viewer, "--order", "chronological")
    assert [item["post"]["text"] for item in page["items"]] == ["Answer"]
    explained = server.run("explain", viewer, reply["post_id"]).stdout
    assert all(part in explained for part in ("Shown at position", "Source: followed", "Probability", "Effect"))
    server.run("block", author, viewer)
    assert list(client.feed(viewer, since_id=1)) == []
    trace = server.report("explain", viewer, reply["post_id"])
    assert (trace["shown"], trace["stage"]) == (False, "STAGE_VISIBILITY") and "Answer" not in json.dumps(trace)
    assert server.report("status")["serving"]


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (["follow", "same", "same"], "TARGET: "),
        (["post", "author"], "TEXT: "),
        (["post", "author", "\udcff"], "text: must be valid UTF-8"),
        (["like", "viewer", "9" * 30], "POST: no such post"),
    ],
)
def test_a_mistake_is_one_line_that_names_it(server, arguments, error):
    done = server.run(*arguments, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1) and done.stderr.startswith(f"error: {error}")


def test_a_card_cannot_steer_the_terminal():
    assert plain("a\x1b\x9b\u202eb\n") == "a b "
    item = FeedItem(post={"author_id": "a\x9b", "text": "x" * 200}, parent={"author_id": "b\u2066"}, reposted_by=["c"])
    assert card(item, 120_000).plain == f"a  · 2 min · to b  · reposted by c\n{'x' * 160}…"


def test_the_demo_shows_both_orders(own_server):
    shown = own_server.run("demo").stdout
    assert all(part in shown for part in ("Ranked by", "Newest first", "generated", "for_you", "in-german"))
    assert shown.splitlines()[-1].startswith("Console: http://127.0.0.1:")
    assert not own_server.data_dir.exists()


def test_preferences_and_tags_from_the_command_line(server):
    [viewer] = unique("viewer")
    server.run("preferences", "mute", viewer, "Spoiler", "--hours", "1")
    server.client.follow_tag(viewer, "#Baking")
    server.client.set_languages(viewer, ["de"])
    said = server.report("preferences", "show", viewer)
    assert (list(said["muted_words"]), said["followed_tags"], said["languages"]) == (["Spoiler"], ["baking"], ["de"])
    post = server.report("post", viewer, "#One", "--language", "de_at", "--tag", "Two", "--followers-only")
    assert (post["language"], post["tags"]) == ("de-AT", ["two", "one"])
