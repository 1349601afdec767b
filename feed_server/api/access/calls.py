"""The calls that a list of services offers, read from their descriptors."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from google.protobuf import descriptor_pool
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from feed_server.api.access.rules import RULES, UNDECLARED, Rule


@dataclass(frozen=True, slots=True)
class Call:
    # As in `FeedService.GetFeed`.
    name: str
    method: MethodDescriptor
    request_type: type[Message]
    rule: Rule
    service: Any
    handler: Callable[[Any, Any], Any]


def calls_of(services: Iterable[object]) -> list[Call]:
    """Each service is of a subclass of a generated servicer."""
    return [call for service in services for call in _calls(service)]


def _calls(service: object) -> Iterator[Call]:
    servicer = next(base for base in type(service).__mro__ if base.__module__.endswith("_pb2_grpc"))
    service_name = servicer.__name__.removesuffix("Servicer")
    for method in descriptor_pool.Default().FindServiceByName(f"homefeed.v1.{service_name}").methods:
        name, handler = f"{service_name}.{method.name}", getattr(service, method.name)
        yield Call(name, method, GetMessageClass(method.input_type), RULES.get(name, UNDECLARED), service, handler)


def acting_parts(call: Call, request: Any) -> tuple[Iterable[Any], str]:
    """The messages of a request that name an acting account, and the field in which they do."""
    items, _, field = call.rule.account.rpartition(".")
    return getattr(request, items) if items else (request,), field
