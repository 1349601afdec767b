"""`homefeed status` and `homefeed dead-letters`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from feed_server.cli.running import Json, out, print_json, with_core
from feed_server.cli.tables import plain, table
from feed_storage.errors import NotFound

if TYPE_CHECKING:
    from feed_server.app.core import Core

app = typer.Typer()
dead_letters = typer.Typer(help="Posts whose delivery kept failing. Readers pull them meanwhile.", no_args_is_help=True)
app.add_typer(dead_letters, name="dead-letters")


def _in_words(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in value.items()) or "none"
    return ("yes" if value else "no") if isinstance(value, bool) else str(value)


@app.command()
def status(as_json: Json = False) -> None:
    """Show health and queue lag."""
    from feed_server.app.status import read_status

    report = asdict(with_core(read_status))
    if as_json:
        print_json(report)
    else:
        out.print(table([], [(name.replace("_", " "), _in_words(value)) for name, value in report.items()]))


@dead_letters.command("list")
def list_dead_letters(as_json: Json = False) -> None:
    """Show each, with the cause of its last failure."""

    async def work(core: "Core") -> list[dict[str, str]]:
        letters = await core.store.outbox.dead_letters()
        names = await core.store.accounts.names({letter.author for letter in letters})
        return [{"post_id": str(each.id), "author_id": names[each.author], "cause": each.cause} for each in letters]

    letters = with_core(work)
    if as_json:
        print_json(letters)
    else:
        rows = [[plain(value) for value in letter.values()] for letter in letters]
        out.print(table(["Post", "Author", "Cause"], rows) if rows else "There are no dead letters.")


@dead_letters.command()
def retry(posts: Annotated[list[int] | None, typer.Argument(help="Post IDs; all if none is given.")] = None) -> None:
    """Deliver them again."""

    async def work(core: "Core") -> int:
        dead = {letter.id for letter in await core.store.outbox.dead_letters()}
        if unknown := set(posts or ()) - dead:
            raise NotFound(f"{min(unknown)} is not a dead letter: see `homefeed dead-letters list`")
        await core.store.outbox.retry(posts or dead)
        return len(posts or dead)

    out.print(f"Queued for delivery again: {with_core(work):,}")
