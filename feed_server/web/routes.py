"""Which call an HTTP method and path stand for."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from urllib.parse import unquote_to_bytes

from grpc import StatusCode

from feed_server.access.calls import Call
from feed_server.web.errors import Refusal
from feed_storage.errors import Invalid

PATH_FIELD = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True, slots=True)
class Route:
    verb: str
    path: str
    call: Call

    @property
    def has_body(self) -> bool:
        return self.verb not in ("GET", "DELETE")


def routes_of(calls: Iterable[Call]) -> list[Route]:
    routes = []
    for call in calls:
        for route in call.rule.routes or (f"POST /v1/{call.name.replace('.', '/')}",):
            verb, path = route.split()
            routes.append(Route(verb, path, call))
    return routes


class Routes:
    def __init__(self, routes: Sequence[Route]) -> None:
        by_path: dict[str, dict[str, Route]] = {}
        for route in routes:
            by_path.setdefault(route.path, {})[route.verb] = route
        self._fixed = {path.encode(): verbs for path, verbs in by_path.items() if "{" not in path}
        self._patterns = [
            (re.compile(PATH_FIELD.sub(r"(?P<\1>[^/]+)", path).encode()), verbs)
            for path, verbs in by_path.items()
            if "{" in path
        ]

    def find(self, verb: str, raw_path: bytes) -> tuple[Route, dict[str, str]]:
        """Matches the path before it is decoded, so that an ID may hold a slash as `%2F`."""
        verbs, fields = self._match(raw_path)
        if verb not in verbs:
            allowed = ", ".join(verbs)
            raise Refusal(StatusCode.UNIMPLEMENTED, f"this path takes {allowed}", 405, {"allow": allowed})
        try:
            return verbs[verb], {name: unquote_to_bytes(value).decode() for name, value in fields.items()}
        except UnicodeDecodeError:
            raise Invalid("path: must be UTF-8") from None

    def _match(self, raw_path: bytes) -> tuple[dict[str, Route], dict[str, bytes]]:
        if verbs := self._fixed.get(raw_path):
            return verbs, {}
        for pattern, verbs in self._patterns:
            if match := pattern.fullmatch(raw_path):
                return verbs, match.groupdict()
        raise no_such_path()


def no_such_path() -> Refusal:
    return Refusal(StatusCode.NOT_FOUND, "no such path: /openapi.json lists them")
