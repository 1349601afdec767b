"""The server: everything on one machine, in one process."""

import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from feed_server.app.core import Core
from feed_server.app.models import open_curator
from feed_server.app.reading import open_reading
from feed_server.app.server_lock import serving
from feed_server.app.workers import start_workers
from feed_server.app.writing import open_writing
from feed_server.rpc.admin import AdminService
from feed_server.rpc.feed import FeedService
from feed_server.rpc.graph import GraphService
from feed_server.rpc.models import ModelService
from feed_server.rpc.posts import PostService
from feed_server.rpc.server import HOST, Listener


@asynccontextmanager
async def serve(core: Core) -> AsyncIterator[str]:
    """Yields the address once the server is ready, and drains it on leaving."""
    with serving(core.settings.data_dir):
        listener = Listener.bind(core.settings.grpc_port)
        writing = await open_writing(core)
        reading = await open_reading(core, writing.cursors)
        start_workers(core, reading.features, core.tasks)
        services = [
            FeedService(reading.feed, writing.events, reading.explainer),
            PostService(writing.post_reader, writing.posts),
            GraphService(writing.tie_reader, writing.ties),
            ModelService(open_curator(core, reading.features.online)),
            AdminService(reading.explainer),
        ]
        # A full collection would walk every object of every imported library, for longer than a page has.
        gc.freeze()
        async with listener.serving(services):
            yield f"{HOST}:{listener.port}"
