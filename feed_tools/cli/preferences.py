"""A viewer's muted words, followed tags, languages and choice about replies, from the command line."""

from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

from feed_tools.cli.acting import Account, write
from feed_tools.cli.running import Json, out, print_json
from feed_tools.cli.tables import plain

if TYPE_CHECKING:
    from feed_server.app.core import Core
    from feed_server.app.writing import Writing
    from feed_server.community.accounts.preferences import ViewerPreferences

app = typer.Typer()
commands = typer.Typer(help="Show and change what a viewer has said about their feeds.", no_args_is_help=True)
app.add_typer(commands, name="preferences")

Word = Annotated[str, typer.Argument(help="A word, a phrase or a #tag.")]
Tag = Annotated[str, typer.Argument(help="With or without its #.")]


def _change(account: str, change: Callable[["ViewerPreferences"], Awaitable[None]]) -> None:
    from feed_server.limits import check_id

    check_id("ACCOUNT", account)
    write(lambda _, writing: change(writing.preferences))


@commands.command()
def mute(
    account: Account,
    word: Word,
    hours: Annotated[int | None, typer.Option(min=1, max=1_000_000, help="End the mute after this long.")] = None,
) -> None:
    """Keep posts with a word, a phrase or a #tag out of a viewer's feeds."""
    from feed_storage.records.clock import HOUR
    from feed_storage.records.preferences import NO_END

    _change(account, lambda own: own.mute_word(account, word, own.clock() + hours * HOUR if hours else NO_END))


@commands.command()
def unmute(account: Account, word: Word) -> None:
    """Unmute a word, a phrase or a #tag."""
    _change(account, lambda own: own.unmute_word(account, word))


@commands.command()
def follow(account: Account, tag: Tag) -> None:
    """Follow a tag."""
    _change(account, lambda own: own.follow_tag(account, tag))


@commands.command()
def unfollow(account: Account, tag: Tag) -> None:
    """Unfollow a tag."""
    _change(account, lambda own: own.unfollow_tag(account, tag))


@commands.command()
def languages(
    account: Account,
    languages: Annotated[list[str] | None, typer.Argument(help="Such as en pt-BR. None means every language.")] = None,
) -> None:
    """Save the languages of a viewer's feeds."""
    _change(account, lambda own: own.set_languages(account, languages or ()))


@commands.command()
def replies(account: Account, hide: Annotated[bool, typer.Option("--hide/--show", help="Which of the two.")]) -> None:
    """Hide or show replies to accounts that a viewer doesn't follow."""
    _change(account, lambda own: own.set_reply_filter(account, hide))


@commands.command()
def show(account: Account, as_json: Json = False) -> None:
    """Print a viewer's muted words, followed tags, languages and choice about replies."""
    from feed_server.limits import MUTED_WORDS, check_id
    from feed_storage.records.preferences import NO_END, PreferenceKind

    async def read(_: "Core", writing: "Writing") -> dict[str, Any]:
        own = await writing.preferences.get(check_id("ACCOUNT", account))
        words, _cursor = await writing.preferences.page(PreferenceKind.MUTED_WORD, account, MUTED_WORDS, "")
        return {
            "muted_words": {
                row.value: None if row.until == NO_END else datetime.fromtimestamp(row.until // 1000, UTC).isoformat()
                for row in words
            },
            "followed_tags": own.followed_tags,
            "languages": own.languages,
            "hide_replies_to_unfollowed": own.hides_replies_to_unfollowed,
        }

    said = write(read)
    if as_json:
        return print_json(said)
    words = [f"{word} (until {end})" if end else word for word, end in said["muted_words"].items()]
    out.print(f"Muted words: {plain(', '.join(words)) or 'none'}")
    out.print(f"Followed tags: {plain(', '.join(said['followed_tags'])) or 'none'}")
    out.print(f"Languages: {', '.join(said['languages']) or 'all'}")
    out.print(
        f"Replies to accounts that they don't follow: {'hidden' if said['hide_replies_to_unfollowed'] else 'shown'}"
    )
    return None
