"""Builds the worker that erases deleted accounts."""

from feed_server.app.core import Core
from feed_server.app.media import open_attachments
from feed_server.community.accounts.leaving import Leaving
from feed_server.workers.erasure.eraser import Eraser
from feed_server.workers.erasure.steps import Traces
from feed_tools.importing.stage import remove_abandoned_stage


def open_eraser(core: Core) -> Eraser:
    remove_abandoned_stage(core.settings.data_dir / "importing")
    traces = Traces(core.caches, core.committer, core.blobs, open_attachments(core).erase, core.clock)
    return Eraser(Leaving(core.caches, core.committer), traces, core.clock)
