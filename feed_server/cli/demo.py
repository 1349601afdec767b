"""`homefeed demo`: a generated community, served and shown."""

import sys
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import typer

from feed_server.cli.feed import PATIENCE_MS
from feed_server.cli.running import err, out
from feed_server.cli.tables import card, table

if TYPE_CHECKING:
    from feed_server.app.core import Core

app = typer.Typer()

_ACCOUNTS = 300
_POSTS = 4000
_SHOWN = 10


@app.command()
def demo() -> None:
    """Serve a generated community, and show one viewer's ranked feed beside the newest-first one."""
    import uvloop

    from feed_server.app.core import open_core
    from feed_server.app.logs import log_to_stderr
    from feed_server.app.settings import Settings

    async def run(folder: Path) -> None:
        deadlines = dict.fromkeys(("redis_timeout_ms", "source_deadline_ms", "rank_deadline_ms"), PATIENCE_MS)
        # Built without reading the user's settings, so that it can't touch their data.
        settings = Settings.model_construct(None, data_dir=folder, grpc_port=0, http_port=0, **deadlines)
        async with open_core(settings) as core:
            await _show(core, await _populate(core))

    log_to_stderr()
    with TemporaryDirectory(prefix="homefeed-demo-") as folder:
        uvloop.run(run(Path(folder)))


async def _populate(core: "Core") -> str:
    """Returns a viewer whose feed is worth showing."""
    from feed_server.app.workers import catch_up
    from feed_server.simulation.community import generate_community
    from feed_server.transfer.importer import Importer

    err.print(f"Generating a community of {_ACCOUNTS} accounts, and compiling the model ...")
    folder, settings = core.settings.data_dir, core.settings
    files = generate_community(folder, accounts=_ACCOUNTS, posts=_POSTS, seed=1, now=core.clock())
    scratch = folder / "importing"
    importer = Importer(core.store, core.committer, core.clock, settings.celebrity_threshold, scratch, lambda *_: None)
    await importer.run({"follows": files.follows, "posts": files.posts, "events": files.events})
    await catch_up(core)
    return files.viewer


async def _show(core: "Core", viewer: str) -> None:
    import homefeed
    from feed_server.app.serving import serve
    from feed_server.app.signals import stop_requested

    urls: list[str] = []
    async with serve(core, on_http=urls.append) as address, homefeed.AsyncClient(str(address), timeout=30) as client:
        ranked = await client.feed_page(viewer, page_size=_SHOWN, peek=True)
        newest = await client.feed_page(viewer, page_size=_SHOWN, peek=True, order=homefeed.FEED_ORDER_CHRONOLOGICAL)
        now = core.clock()
        sides = ([card(item, now) + "\n" for item in page.items] for page in (ranked, newest))
        heading = f"Ranked by {ranked.model_version}" if ranked.model_version else "Ranking fell back to newest first"
        shown = table([heading, "Newest first"], zip_longest(*sides, fillvalue=""))
        shown.expand = True
        for column in shown.columns:
            column.ratio = 1
        out.print(f"\nThe home feed of {viewer}. All accounts and posts are generated.\n", shown)
        if sys.stdin.isatty() and sys.stdout.isatty():
            serving = f"Serving gRPC on {address} and HTTP on {urls[0]} until you press Ctrl-C."
            out.print(f"{serving} In another terminal, try:", soft_wrap=True)
            command = f"HOMEFEED_DATA_DIR={core.settings.data_dir} {sys.argv[0]} feed {viewer}"
            out.print(f"  {command}", soft_wrap=True)
            await stop_requested().wait()
