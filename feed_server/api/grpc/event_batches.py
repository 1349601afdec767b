"""A batch of events in which some may be unparsable. Each of those is refused without failing the batch."""

from dataclasses import dataclass, field

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from feed_server.limits import BATCH
from homefeed.v1 import feed_pb2 as pb

RECORD_EVENTS = "FeedService.RecordEvents"
_LONGEST_TEXT = 500


@dataclass
class EventBatch:
    request: pb.RecordEventsRequest = field(default_factory=pb.RecordEventsRequest)
    _unreadable: dict[int, pb.RefusedEvent] = field(default_factory=dict)

    def add_unreadable(self, event_id: str, cause: str) -> None:
        """Adds an empty placeholder event, which the handler refuses, so that the other events keep their indexes."""
        index = len(self.request.events)
        self.request.events.add()
        self._unreadable[index] = pb.RefusedEvent(index=index, event_id=_sendable(event_id), cause=_sendable(cause))

    def with_own_refusals(self, response: pb.RecordEventsResponse) -> pb.RecordEventsResponse:
        return pb.RecordEventsResponse(refused=[self._unreadable.get(each.index, each) for each in response.refused])

    @classmethod
    def from_wire(cls, wire: bytes) -> "EventBatch":
        """Protobuf refuses a whole message for one string that is not UTF-8, as half of an emoji from Node is."""
        try:
            return cls(pb.RecordEventsRequest.FromString(wire))
        except DecodeError:
            batch, fields = cls(), UnknownFieldSet(Empty.FromString(wire))
        for each in (fields[index] for index in range(len(fields))):
            if each.field_number == pb.RecordEventsRequest.EVENTS_FIELD_NUMBER and isinstance(each.data, bytes):
                if len(batch.request.events) > BATCH:
                    # The handler refuses the call for that.
                    break
                try:
                    batch.request.events.append(pb.Event.FromString(each.data))
                except DecodeError:
                    batch.add_unreadable("", "event: must be an Event whose strings are valid UTF-8")
        return batch


def _sendable(text: str) -> str:
    """Truncates the text and makes it valid UTF-8, since it may quote a long request or a lone surrogate."""
    return text[:_LONGEST_TEXT].encode(errors="replace").decode()
