"""Our own Feast repository, in the data directory. Run as a module, it registers the one that it is given."""

import fcntl
import os
import sys
from hashlib import blake2b
from pathlib import Path

from feature_store.arithmetic import FEATURES

PROJECT = "homefeed_built_in"
PLUG_IN = "feature_store.online.plugin.HomefeedOnlineStore"

_FILES = {
    "feature_store.yaml": f"""\
project: {PROJECT}
provider: local
registry: registry.db
online_store:
  type: {PLUG_IN}
  data_dir: ..
  store_url: ${{HOMEFEED_STORE_URL}}
""",
    # `feast apply` deletes the views that it doesn't find as a module's variables.
    "definitions.py": """\
from feature_store.repo.definitions import ENTITIES, VIEWS

globals().update({each.name: each for each in [*ENTITIES, *VIEWS]})
""",
}
_DIGEST = blake2b(repr((FEATURES, _FILES)).encode(), digest_size=8).hexdigest()


def repo_path(data_dir: Path) -> Path:
    return data_dir.resolve() / "feast"


def is_registered(data_dir: Path) -> bool:
    repo = repo_path(data_dir)
    return (repo / "registry.db").exists() and (repo / f".{_DIGEST}.registered").exists()


def register(data_dir: Path) -> None:
    """Takes seconds, most of them to import Feast."""
    from feast import FeatureStore

    from feature_store.repo.definitions import ENTITIES, VIEWS

    repo = repo_path(data_dir)
    repo.mkdir(exist_ok=True)
    with (repo / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for outdated in [*repo.glob(".*.registered"), repo / "registry.db"]:
            outdated.unlink(missing_ok=True)
        for name, text in _FILES.items():
            (repo / name).write_text(text)
        FeatureStore(repo_path=str(repo)).apply([*ENTITIES, *VIEWS])
        (repo / f".{_DIGEST}.registered").touch()


if __name__ == "__main__":
    os.nice(19)
    register(Path(sys.argv[1]))
