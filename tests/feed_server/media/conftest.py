"""One server on each media store, which the tests of a module share."""

import asyncio
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection
from urllib.parse import urlsplit

import grpc
import pytest
import pytest_asyncio

import homefeed
from feed_server.app.core import open_core
from feed_server.app.serving import serve
from feed_server.app.settings import Settings
from feed_server.media.state import account_folder
from tests.in_process import App, MovableClock
from tests.pictures import photo
from tests.serving import unique
from tests.waiting import PATIENCE, PATIENT, eventually


@dataclass
class MediaApp(App):
    url: str
    channel: grpc.aio.Channel

    async def fetch(self, url, method="GET", body=None, **headers):
        """The response, with its `content` read."""
        parts = urlsplit(url)
        assert parts.hostname == "127.0.0.1"

        def ask():
            with closing(HTTPConnection(parts.netloc, timeout=PATIENCE)) as connection:
                named = {name.replace("_", "-"): value for name, value in headers.items()}
                connection.request(method, f"{parts.path}?{parts.query}".removesuffix("?"), body, named)
                response = connection.getresponse()
                response.content = response.read()
                return response

        return await asyncio.to_thread(ask)

    async def status(self, url, method="GET", body=None):
        return (await self.fetch(url, method, body)).status

    async def sent(self, account, content=None, content_type="image/jpeg"):
        """The ID of an upload whose file has been PUT."""
        content = content or photo((30, 40))
        created = await self.client.create_upload(account, content_type, len(content))
        assert await self.status(created.upload_url, "PUT", content) == 200
        return created.upload.upload_id

    async def finished(self, account, *file):
        return (await self.client.finish_upload(account, await self.sent(account, *file))).upload_id

    async def post_with(self, author, *uploads, **options):
        media = [homefeed.NewMedia(upload_id=upload) for upload in uploads or [await self.finished(author)]]
        return await self.client.create_post(author, media=media, **options)

    async def once_visible(self, viewer, post):
        return await eventually(lambda: self.client.get_post(viewer, post.post_id), ignoring=homefeed.NotFound)

    async def files(self, account):
        """The names of the account's blobs."""
        keys = await self.core.blobs.list(account_folder(await self.core.caches.accounts.find(account)))
        return [key.rpartition("/")[2] for key in keys if "/unused/" not in key]


@pytest_asyncio.fixture(scope="module", loop_scope="module", params=["directory", "bucket"])
async def app(request, tmp_path_factory):
    blobs = request.getfixturevalue("bucket")() if request.param == "bucket" else {}
    settings = Settings(data_dir=tmp_path_factory.mktemp("media"), grpc_port=0, http_port=0, **PATIENT, **blobs)
    clock, urls = MovableClock(), []
    async with (
        open_core(settings, clock) as core,
        serve(core, on_http=urls.append) as address,
        homefeed.AsyncClient(address, timeout=PATIENCE, retry=False) as client,
        grpc.aio.insecure_channel(address) as channel,
    ):
        yield MediaApp(core, clock, address, client, urls[0], channel)


@pytest.fixture
def author():
    return unique("author")[0]


@pytest_asyncio.fixture(loop_scope="module")
async def viewer(app, author):
    """Follows the author."""
    [viewer] = unique("viewer")
    await app.client.follow(viewer, author)
    return viewer
