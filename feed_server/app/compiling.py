"""Fills numba's cache, so that the first start need not: `python -m feed_server.app.compiling`."""

from importlib import import_module

from feature_store.arithmetic import compile_now
from feed_storage.records import entries
from ranker.registry.version import MANIFEST, from_files, read_manifest
from ranker.registry.versions import BUILT_IN
from ranker.scoring.scorer import Scorer

if __name__ == "__main__":
    import_module("feed_server.feeds.feed")
    entries.loops()
    compile_now()
    files = {file.name: file.read_bytes() for file in BUILT_IN.iterdir()}
    Scorer(from_files(BUILT_IN.name, read_manifest(BUILT_IN.name, files[MANIFEST]), files))
