"""Builds the worker that erases deleted accounts."""

from feed_server.app.core import Core
from feed_server.app.media import open_attachments
from feed_server.community.accounts.leaving import Leaving
from feed_server.workers.erasure.eraser import Eraser
from feed_server.workers.erasure.steps import ErasureSteps


def open_eraser(core: Core) -> Eraser:
    # Release 0.1.0 left an import's staged rows behind when it was killed, and they may hold an erased account's text.
    (core.settings.data_dir / "importing" / "stage.sqlite").unlink(missing_ok=True)
    steps = ErasureSteps(core.caches, core.committer, core.blobs, open_attachments(core).erase, core.clock)
    return Eraser(Leaving(core.caches, core.committer), steps, core.clock)
