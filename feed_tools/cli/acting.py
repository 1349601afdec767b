"""Posting, liking and following from the command line."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from feed_storage.errors import Invalid, NotFound
from feed_tools.cli.feed import as_dict, named_post
from feed_tools.cli.running import Json, out, print_json, try_to_catch_up, with_core

if TYPE_CHECKING:
    from candidates.hydration import HydratedPost
    from feed_server.app.core import Core
    from feed_server.app.writing import Writing

T = TypeVar("T")

app = typer.Typer()

Account = Annotated[str, typer.Argument(help="Who acts. An account needs no creating.")]
Post = Annotated[str, typer.Argument(help="Your own ID of it, or its post ID.")]


def write(work: Callable[["Core", "Writing"], Awaitable[T]], *, may_begin: bool = False) -> T:
    async def run(core: "Core") -> T:
        from feed_server.app.writing import open_writing

        result = await work(core, await open_writing(core))
        await try_to_catch_up(core)
        return result

    return with_core(run, may_begin=may_begin)


@app.command()
def post(
    author: Account,
    text: Annotated[str, typer.Argument(help="What it says.")] = "",
    followers_only: Annotated[bool, typer.Option("--followers-only", help="Only followers may see it.")] = False,
    reply_to: Annotated[str, typer.Option(metavar="POST", help="Make it a reply.")] = "",
    repost_of: Annotated[str, typer.Option(metavar="POST", help="Make it a repost.")] = "",
    external_id: Annotated[str, typer.Option(help="Your own ID for it.")] = "",
    language: Annotated[str, typer.Option(help="Its language, such as en or pt-BR.")] = "",
    tag: Annotated[list[str] | None, typer.Option(help="A tag besides its hashtags. May be repeated.")] = None,
    as_json: Json = False,
) -> None:
    """Write a post, and print its ID."""
    from feed_server.api.grpc.messages import post_message
    from feed_server.community.posts.writing import Draft
    from feed_server.limits import check_id, check_language, check_tags, check_text
    from feed_storage.records.posts import Audience

    if reply_to and repost_of:
        raise Invalid("--repost-of: a post can't be both a reply and a repost")
    if not text and not repost_of:
        raise Invalid("TEXT: say what to post")

    async def work(core: "Core", writing: "Writing") -> "HydratedPost":
        draft = Draft(
            author_id=check_id("AUTHOR", author),
            text=check_text(text),
            audience=Audience.FOLLOWERS if followers_only else Audience.PUBLIC,
            external_id=external_id and check_id("--external-id", external_id),
            reply_to=await named_post(core, reply_to) if reply_to else None,
            repost_of=await named_post(core, repost_of) if repost_of else None,
            language=check_language("--language", language),
            tags=check_tags("--tag", tag or ()),
        )
        return await writing.posts.create(draft, idempotency_key="")

    card = write(work, may_begin=not (reply_to or repost_of))
    if as_json:
        # This command makes no post with media.
        print_json(as_dict(post_message(card, lambda card, rendition: rendition.location)))
    else:
        out.print(card.post.id)


@app.command()
def delete(author: Account, post: Post) -> None:
    """Delete a post."""
    from feed_server.limits import check_id

    async def work(core: "Core", writing: "Writing") -> None:
        await writing.posts.delete(check_id("AUTHOR", author), await named_post(core, post))

    write(work)


@app.command()
def like(viewer: Account, post: Post) -> None:
    """Like a post."""
    from feed_server.community.events import Event, EventGroup
    from feed_server.limits import check_id
    from feed_storage.records.activity import LIKE

    async def work(core: "Core", writing: "Writing") -> None:
        like = EventGroup(check_id("VIEWER", viewer), LIKE, [Event(0, (await named_post(core, post)).value)])
        if refused := await writing.events.record([like]):
            field, cause = refused[0].split(": ", 1)
            raise NotFound(f"{'VIEWER' if field == 'viewer_id' else 'POST'}: {cause}")

    write(work)


def _tie_command(verb: str) -> None:
    def command(account: Account, target: Annotated[str, typer.Argument(help=f"Whom to {verb}.")]) -> None:
        from feed_server.limits import check_id

        if check_id("ACCOUNT", account) == check_id("TARGET", target):
            raise Invalid(f"TARGET: an account can't {verb} itself")
        write(lambda _, writing: getattr(writing.ties, verb)(account, target), may_begin=verb == "follow")

    app.command(verb, help=f"{verb.capitalize()} an account.")(command)


for _verb in ("follow", "unfollow", "block", "unblock", "mute", "unmute"):
    _tie_command(_verb)
