"""`homefeed rotate-cursor-key`."""

from typing import Annotated

import typer

from feed_tools.cli.running import out, with_core

app = typer.Typer()


@app.command()
def rotate_cursor_key(
    revoke: Annotated[bool, typer.Option("--revoke", help="Also refuse cursors that earlier keys signed.")] = False,
) -> None:
    """Encrypt cursors with a new key. Those of the last three keys go on working, unless revoked."""
    from feed_server.cursors.keys import NOTICE, CursorKeys

    with_core(lambda core: CursorKeys(core.store.documents, core.clock).rotate(revoke=revoke))
    out.print(f"Every server signs with the new key in {NOTICE // 1000} s.")
