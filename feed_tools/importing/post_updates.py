"""What a row of the posts file changes in a post that the store has already."""

from collections.abc import Mapping

from msgspec.structs import replace

from feed_storage.records.posts import Audience, Post
from feed_tools.importing.report import Outcome
from feed_tools.importing.steps import NOT_WITHHELD, Step


def updated_by(post: Post, step: Step, row_updated: int, places: Mapping[str, int]) -> tuple[Post, Outcome | None]:
    """The post as it should be, short of deleting it, and what to report. None if the row says nothing new.

    `row_updated` is the row's `updated_at`, or 0. `places` lacks a page or group that was erased.
    """
    wanted = _as_in_row(post, step, places)
    agrees = wanted == post and bool(step.deleted) == post.deleted
    if post.revision:
        return post, None if agrees else Outcome.DIFFERS
    if row_updated > max(post.created, post.updated, post.imported_as_of):
        # The time counts even if nothing differs, against an export from between the two.
        wanted = replace(wanted, imported_as_of=row_updated)
        if post.deleted:
            return wanted, None if step.deleted else Outcome.DIFFERS
        return (wanted, None) if agrees else (replace(wanted, updated=row_updated), Outcome.UPDATED)
    # The row is not known to be later. It may still show the post to fewer people, unless it is known to be older,
    # or a call has decided who sees the post.
    if not post.audience_edited and not 0 < row_updated < post.imported_as_of:
        narrowed = replace(post, audience=max(post.audience, wanted.audience))
        if wanted.place and not post.place:
            narrowed = narrowed.moved_to(wanted.place, wanted.place_id)
        if narrowed != post:
            return narrowed, Outcome.NARROWED
    # That a post was deleted since the export is no news to the app.
    return post, None if agrees or post.deleted else Outcome.DIFFERS


def _as_in_row(post: Post, step: Step, places: Mapping[str, int]) -> Post:
    fields: dict[str, object] = {}
    if step.audience:
        fields["audience"] = Audience(step.audience)
    elif step.audience == NOT_WITHHELD and post.audience is Audience.ONLY_ME and not post.audience_edited:
        # A draft has been published. A row that names no audience must widen no other post.
        fields["audience"] = Audience.PUBLIC
    if step.place is not None and (not step.place or step.place in places):
        post = post.moved_to(places.get(step.place, 0), step.place)
    if not (post.deleted or step.deleted):
        fields |= {name: value for name in ("text", "attributes") if (value := getattr(step, name)) is not None}
        # Uploads belong to homefeed, and no export knows them.
        if step.media_json is not None and not post.uploads:
            fields["media"] = step.media
    return replace(post, **fields)
