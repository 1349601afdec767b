"""Follows docs/guides/training.md beside a running server, and checks the log of a real one."""

import re
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from feast import FeatureStore

import homefeed
from feature_store import registration
from feature_store.arithmetic import FEATURE_NAMES
from feed_server.app.features import open_features
from feed_server.app.ranking import open_model_admin
from feed_server.app.workers import catch_up
from feed_storage.records.clock import MINUTE
from ranker.training.log_cases import contexts, logged_values
from ranker.training.options import Source
from tests.histories import cases_of, impressions, listed, on_material, replayed, steady_posts
from tests.in_process import ids, running
from tests.ranker.made import reading, version_of
from tests.serving import HOMEFEED, Server
from tests.waiting import eventually, wait_until

DOCS = Path(__file__).parents[3] / "docs/guides"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


FIRST, WEEKLY, WITH_OPTIONS, WITH_OWN_FEATURE, EXPORT = blocks("training.md", "sh")
POSTS = steady_posts(60)
EVENTS = impressions(POSTS, 1500, lambda viewer, post: 0.5 if post.author <= 5 else -2.5)
CLICKS = [row for row in EVENTS if row.action == "click"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    posts = [{"post_id": str(post.id), "author_id": post.author_id, "created_at": post.created} for post in POSTS]
    events = [
        {"viewer_id": f"account-{row.actor}", "post_id": str(row.post), "action": action, "created_at": row.time}
        for row, action in [*((row, row.action) for row in EVENTS), *((row, "like") for row in CLICKS[::2])]
    ]
    for name, rows in (("posts", posts), ("events", events)):
        pq.write_table(pa.Table.from_pylist(rows), folder / f"{name}.parquet")
    server = Server(folder / "homefeed-data")
    server.run("import", "--posts", folder / "posts.parquet", "--events", folder / "events.parquet")
    with server:
        yield server


def shell(server, script):
    env = server.env | {"PATH": f"{Path(HOMEFEED).parent}:{server.env['PATH']}"}
    done = subprocess.run(["sh", "-ec", script], cwd=server.data_dir.parent, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def versions(server):
    return {version["name"]: version for version in server.report("model", "list")}


def test_train_evaluate_and_promote_with_the_server_up(server):
    printed = shell(server, FIRST).stdout
    for words in ("Trained v1", "(impressions)", "NDCG@10", "newest first", "live (default)", "the 500 newest posts"):
        assert words in printed
    wait_until(lambda: server.client.feed_page("account-101", peek=True).model_version == "v1")

    # The same data gives the same model, which is no better.
    assert "no higher NDCG@10 than live" in shell(server, WEEKLY).stderr
    v1 = versions(server)["v1"]
    assert v1["live"]
    figures = v1["evaluation"]["ndcg_at_10"]
    assert figures.keys() == {"model", "live", "newest_first", "hot", "cheap_score"}
    assert figures["model"] > figures["newest_first"]
    assert 0.7 < v1["evaluation"]["auc"]["click"] < 1


def test_options_and_a_feature_of_ones_own(server):
    repo = server.data_dir.parent / "my_features"
    repo.mkdir()
    (repo / "feature_store.yaml").write_text(blocks("features.md", "yaml")[0])
    (repo / "views.py").write_text(blocks("features.md", "python")[0])
    authors = sorted({post.author_id for post in POSTS})
    known = [datetime(2020, 1, 1, tzinfo=UTC)] * len(authors)
    rows = {"author_id": authors, "score": np.arange(len(authors), dtype=np.float32), "event_timestamp": known}
    pq.write_table(pa.table(rows), repo / "quality.parquet")
    shell(server, f"feast -c my_features apply\n{WITH_OWN_FEATURE}{WITH_OPTIONS}")

    made = versions(server)
    assert made["with-quality"]["features"]["author_quality__score"] == "Float32"
    assert made["small"]["weights"] == {"like": 2}
    assert all(re.fullmatch(r"(post_stats|request)__.*(?<!_rate)", name) for name in made["small"]["features"])


def test_the_training_set(server):
    shell(server, EXPORT)
    rows = pq.read_table(server.data_dir.parent / "examples.parquet")
    assert len(rows) == len(EVENTS) - len(CLICKS)
    assert sum(rows["label_click"].to_pylist()) == len(CLICKS)
    assert {"case", "viewer_id", "post_external_id", "weight", "post_stats__likes"} < set(rows.column_names)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["train", "--name", "none", "--source", "log"], "too little to train on"),
        (["train", "--name", "default"], "exists"),
        (["train", "--name", "none", "--weight", "like=nan"], "not a number"),
        (["evaluate", "none"], "there is no version 'none'"),
    ],
)
def test_a_refusal_is_one_clear_line(server, arguments, cause):
    done = server.run(*arguments, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr and "Traceback" not in done.stderr
    assert not list(server.data_dir.glob("models/none*"))


async def test_one_truth_for_features_logged_recomputed_and_read_by_feast(tmp_path):
    async with running(tmp_path) as app:
        client, core = app.client, app.core
        # Only the features that the live version reads are logged.
        model_admin = open_model_admin(core, (await open_features(core)).online)
        await model_admin.registry.publish(version_of("reads-all", {"like": reading(*FEATURE_NAMES)}), "engineer")
        await model_admin.promote("reads-all", "engineer")

        async def is_live():
            return (await client.feed_page("viewer", peek=True)).model_version == "reads-all"

        for author in ("author-1", "author-2"):
            await client.follow("viewer", author)
        posts = await app.delivered(await app.post("author-1", 3) + await app.post("author-2", 3))
        await eventually(is_live)
        for visit, post in enumerate(posts[:4]):
            await client.record_event("author-2", post, homefeed.ACTION_LIKE)
            await app.delivered(await app.post("author-1", reply_to=post))
            await catch_up(core)
            app.clock.ahead += MINUTE
            page = await client.feed_page("viewer", reports_impressions=True, context={"visit": str(visit)})
            app.clock.ahead += MINUTE
            for shown in ids(page):
                await client.record_event("viewer", shown, homefeed.ACTION_IMPRESSION, request_id=page.request_id)
            await client.record_event("viewer", post, homefeed.ACTION_LIKE)

        def compare(material):
            cases = cases_of(material, Source.LOG)
            logged = np.full((len(cases.rows), len(FEATURE_NAMES)), np.inf, np.float32)
            for file in logged_values(material.read_log, cases, FEATURE_NAMES):
                for column, rows, values in file:
                    logged[rows, column] = values
            if cases.sizes.tolist() != [7, 8, 9, 10] or np.isinf(logged).any():
                return None
            [viewer], visits = set(cases.rows["viewer"]), listed(cases)
            assert [outcomes for _, _, outcomes in visits] == [{post: {"like"}} for post in posts[:4]]
            found = sorted((rows.start, context["visit"]) for rows, context in contexts(material.past.scratch, cases))
            assert found == list(zip(cases.starts, "0123", strict=True))
            recomputed = [replayed(material.past, viewer, time, shown) for time, shown, _ in visits]
            np.testing.assert_array_equal(logged, np.concatenate(recomputed))
            return viewer

        viewer = await eventually(lambda: on_material(core, compare))

        await catch_up(core)
        registration.register(tmp_path)
        names = ["post_stats__likes", "post_stats__impressions", "viewer_author__engagements", "viewer_stats__likes"]
        keys = [{"viewer_id": "viewer", "post_id": post} for post in posts]
        references = [name.replace("__", ":") for name in names]
        found = FeatureStore(tmp_path / "feast").get_online_features(references, keys, True).to_dict()
        recomputed = await on_material(core, lambda read: replayed(read.past, viewer, app.clock() + MINUTE, posts))
        for name in names:
            assert found[name] == recomputed[:, FEATURE_NAMES.index(name)].tolist()
