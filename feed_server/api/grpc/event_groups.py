"""Validates the events of a request, and groups each page's impressions, so that what they share is checked once."""

from collections.abc import Iterable

from feed_server import limits
from feed_server.api.access.caller import current_caller
from feed_server.api.grpc.messages import post_name
from feed_server.community.events import Event, EventGroup
from feed_server.limits import check_id, check_optional_id
from feed_storage.errors import Invalid
from homefeed.v1 import feed_pb2 as pb

_ACTIONS: dict[int, str] = {
    number: name.removeprefix("ACTION_").lower() for name, number in pb.Action.items() if number
}


def group_events(messages: Iterable[pb.Event]) -> tuple[list[EventGroup], dict[int, str]]:
    """The groups, in the order of their first events, and the causes of refusals by index."""
    groups, causes = [], {}
    pages: dict[tuple[object, ...], EventGroup] = {}
    for index, message in enumerate(messages):
        event_id, post_id, time = message.event_id, message.post_id, None
        if message.HasField("event_time"):
            time = message.event_time.seconds * 1000 + message.event_time.nanos // 1_000_000
        shared = (message.viewer_id, message.action, message.custom_action, message.dwell_ms, message.request_id)
        try:
            group = pages.get(page := (shared, not event_id)) or _empty_group(*shared)
            post = post_id if post_id > 0 and not message.post_external_id else post_name(message).value
            group.events.append(Event(index, post, check_optional_id("event_id", event_id), time))
        except Invalid as error:
            causes[index] = str(error)
            continue
        if len(group.events) == 1:
            groups.append(group)
            if group.is_page:
                pages[page] = group
    return groups, causes


def _empty_group(viewer_id: str, built_in: int, custom_action: str, dwell_ms: int, request_id: str) -> EventGroup:
    if custom_action and built_in:
        raise Invalid("action: set this or custom_action, not both")
    if custom_action:
        action = limits.check_custom_action("custom_action", custom_action)
    elif not (action := _ACTIONS.get(built_in, "")):
        raise Invalid("action: set this to a known action, or set custom_action")
    return EventGroup(
        viewer_id=check_id("viewer_id", viewer_id),
        action=action,
        events=[],
        dwell_ms=limits.check_dwell(dwell_ms),
        request_id=check_optional_id("request_id", request_id),
        is_from_backend=not current_caller.get().viewer_id,
    )
