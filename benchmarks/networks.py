"""Generated networks with power-law followers, and the viewers whose pages are measured."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks.scales import Scale
from benchmarks.timed import Timing, timed
from feed_storage.records.clock import MINUTE, system_clock
from feed_tools.simulation.community import Community, generate_community

# Only a viewer's own follows bear on the cost of their page, so the rest have few, which keeps importing short.
_FOLLOWS_OF_OTHERS = 10
_ENGAGEMENTS = 30


@dataclass(frozen=True)
class Network:
    data_dir: Path
    # Rows and time of the import, before the viewers were added.
    rows: int
    importing: Timing


def viewers(scale: Scale) -> list[str]:
    return [f"viewer-{number}" for number in range(scale.viewers)]


def busy_viewers(scale: Scale) -> list[str]:
    return [f"busy-viewer-{number}" for number in range(scale.busy_viewers)]


def build_network(folder: Path, scale: Scale, times: int) -> Network:
    files = generate_community(
        folder / "files",
        accounts=scale.accounts * times,
        posts=scale.posts * times,
        seed=1,
        now=system_clock(),
        follows_per_account=_FOLLOWS_OF_OTHERS,
        impressions_per_post=0.8,
    )
    data_dir = folder / "data"
    importing = timed(data_dir, "import", "--follows", files.follows, "--posts", files.posts, "--events", files.events)
    follows, events = folder / "files" / "viewers-follows.csv", folder / "files" / "viewers-events.csv"
    _write_viewers(files, scale if times == 1 else replace(scale, busy_viewers=0), follows, events)
    timed(data_dir, "import", "--follows", follows, "--events", events)
    rows = sum(csv.read_csv(path).num_rows for path in (files.follows, files.posts, files.events))
    return Network(data_dir, rows, importing)


def _write_viewers(files: Community, scale: Scale, follows_file: Path, events_file: Path) -> None:
    """Each follows an exact number of accounts, the popular more likely, and has engaged with some of their posts."""
    random, posts = np.random.default_rng(1), csv.read_csv(files.posts)
    posts = posts.filter(posts["repost_of_post_id"].is_null())
    followed = [csv.read_csv(files.follows)[column].to_numpy() for column in ("followee_id", "follower_id")]
    names, accounts = np.unique(
        np.concatenate([*followed, posts["author_id"].to_numpy()]).astype(str), return_inverse=True
    )
    fame = np.bincount(accounts[: len(followed[0])], minlength=len(names)) + 1
    authors = accounts[-len(posts) :]
    wanted = dict.fromkeys(viewers(scale), scale.follows) | dict.fromkeys(busy_viewers(scale), 10 * scale.follows)
    follows, events = [], []
    for viewer, count in wanted.items():
        chosen = random.choice(len(names), count, replace=False, p=fame / fame.sum())
        follows += [{"follower_id": viewer, "followee_id": name} for name in names[chosen].tolist()]
        engaged = random.permutation(np.isin(authors, chosen).nonzero()[0])[: min(_ENGAGEMENTS, scale.follows)]
        events += [
            {
                "viewer_id": viewer,
                "post_id": post["post_id"],
                "action": ("like", "click")[index % 2],
                "created_at": post["created_at"] + MINUTE,
            }
            for index, post in enumerate(posts.take(engaged).to_pylist())
        ]
    csv.write_csv(pa.Table.from_pylist(follows), follows_file)
    csv.write_csv(pa.Table.from_pylist(events), events_file)
