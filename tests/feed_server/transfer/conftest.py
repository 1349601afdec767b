from dataclasses import replace

import pytest

from feed_server.transfer.importer import Importer


@pytest.fixture
def importer(core, tmp_path):
    return Importer(core.store, core.committer, core.clock, celebrity_threshold=3, scratch=tmp_path / "importing")


@pytest.fixture
def load(importer, tmp_path):
    """Imports CSV text, given by kind of file."""

    async def load(*, shift=False, skip_bad_rows=False, custom_actions=(), now=None, batch_rows=3, **texts):
        paths = {kind: tmp_path / f"{kind}.csv" for kind in texts}
        for kind, text in texts.items():
            paths[kind].write_text("\n".join(line.strip() for line in text.strip().splitlines()))
        changed = replace(importer, batch_rows=batch_rows, clock=(lambda: now) if now else importer.clock)
        return await changed.run(paths, shift=shift, skip_bad_rows=skip_bad_rows, custom_actions=custom_actions)

    return load


@pytest.fixture
def post(core):
    async def post(external_id):
        [post_id] = (await core.store.posts.by_external_id([external_id])).values()
        return (await core.store.posts.get([post_id]))[post_id]

    return post
