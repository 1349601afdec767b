"""Deleting and suspending accounts, and taking posts down."""

import asyncio
from typing import TYPE_CHECKING, Annotated

import typer

from feed_tools.cli.acting import Post, write
from feed_tools.cli.feed import named_post
from feed_tools.cli.running import Json, err, out, print_json

if TYPE_CHECKING:
    from feed_server.app.core import Core
    from feed_server.app.writing import Writing

app, account = typer.Typer(), typer.Typer(help="Delete and suspend accounts.", no_args_is_help=True)
app.add_typer(account, name="account")

Account = Annotated[str, typer.Argument(help="Your own ID of it.")]
Wait = Annotated[bool, typer.Option("--wait", help="Stay until it is erased, doing the work if no worker does.")]


def _checked(account: str) -> str:
    from feed_server.limits import check_id

    return check_id("ACCOUNT", account)


@account.command()
def delete(account: Account, wait: Wait = False, as_json: Json = False) -> None:
    """Take an account's posts away at once, and have its data erased. This can't be undone."""
    erasure(write(lambda _, writing: writing.leaving.delete(_checked(account))), wait, as_json)


@account.command()
def erasure(
    erasure_id: Annotated[int, typer.Argument(min=1, max=2**63 - 1, help="As `account delete` printed it.")],
    wait: Wait = False,
    as_json: Json = False,
) -> None:
    """Tell whether a deleted account has been erased."""
    from feed_server.app.upkeep import open_eraser
    from feed_server.workers.erasure.eraser import POLL_SECONDS

    async def work(core: "Core", writing: "Writing") -> bool:
        if wait and not await writing.leaving.is_erased(erasure_id):
            err.print(f"Waiting for erasure {erasure_id}, which takes 20 s or more.")
            eraser = open_eraser(core)
            while not await writing.leaving.is_erased(erasure_id):
                if not await eraser.step():
                    await asyncio.sleep(POLL_SECONDS)
        return await writing.leaving.is_erased(erasure_id)

    finished = write(work)
    if as_json:
        print_json({"erasure_id": erasure_id, "finished": finished})
    else:
        out.print(f"Erasure {erasure_id} {'has finished' if finished else 'has not finished; a server works on it'}.")


@account.command()
def suspend(account: Account) -> None:
    """Hide an account's posts, and keep it from writing."""
    write(lambda _, writing: writing.accounts.update(_checked(account), {"suspended": True}))


@account.command()
def reinstate(account: Account) -> None:
    """Undo a suspension."""
    write(lambda _, writing: writing.accounts.update(_checked(account), {"suspended": False}))


@app.command()
def take_down(post: Post) -> None:
    """Hide a post from everyone."""
    _set_down(post, is_down=True)


@app.command()
def restore_post(post: Post) -> None:
    """Undo a takedown."""
    _set_down(post, is_down=False)


def _set_down(post: str, is_down: bool) -> None:
    async def work(core: "Core", writing: "Writing") -> None:
        await writing.posts.take_down(await named_post(core, post), is_down)

    write(work)
