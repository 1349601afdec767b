"""What the URLs of a CQL store and of Kafka share. No message repeats a URL, as it may hold a password."""

import re
from collections.abc import Sequence
from urllib.parse import parse_qsl, unquote

from feed_storage.errors import Invalid

Hosts = tuple[tuple[str, int], ...]

_AFTER_SCHEME = r"://(?:(?P<login>.*)@)?(?P<hosts>[^/?@]+)/(?P<name>[^?]*)\??(?P<query>.*)"
_HOST = re.compile(r"(?:\[(?P<six>[0-9a-fA-F:.]+)\]|(?P<name>[\w.-]+))(?::(?P<port>\d{1,5}))?")
_TLS_FILES = ("ca", "cert", "key")
_PORTS = range(1, 65536)


class ServerUrl:
    """`scheme://user:password@host:port,host/name?option=value`. What is wrong with it raises `Invalid`."""

    def __init__(self, setting: str, url: str, schemes: str, example: str, options: Sequence[str]) -> None:
        self._setting = setting
        if not (parts := re.fullmatch(f"(?:{schemes}){_AFTER_SCHEME}", url)):
            raise self.invalid(f"must look like {example}")
        self.name, self._hosts = parts["name"], parts["hosts"]
        user, _, password = (parts["login"] or "").partition(":")
        self.user, self.password = unquote(user), unquote(password)
        self.options = dict(parse_qsl(parts["query"], keep_blank_values=True))
        if self.options.keys() - (known := [*options, "tls", *_TLS_FILES]):
            raise self.invalid(f"has an unknown option; the options are {', '.join(known)}")
        if (tls := self.options.get("tls", "false")) not in ("true", "false"):
            raise self.invalid("tls must be true or false")
        self.tls = tls == "true"
        if not self.tls and self.options.keys() & _TLS_FILES:
            raise self.invalid("ca, cert and key need tls=true")

    def hosts(self, default_port: int) -> Hosts:
        return tuple(self._host(text, default_port) for text in self._hosts.split(","))

    def seconds(self, option: str, default: float) -> float:
        text = self.options.get(option, str(default))
        if not re.fullmatch(r"\d{1,4}(\.\d+)?", text) or not float(text):
            raise self.invalid(f"{option} must be a positive number of seconds")
        return float(text)

    def invalid(self, cause: str) -> Invalid:
        return Invalid(f"setting {self._setting}: {cause}")

    def _host(self, text: str, default_port: int) -> tuple[str, int]:
        host = _HOST.fullmatch(text)
        if not host or (port := int(host["port"] or default_port)) not in _PORTS:
            raise self.invalid("each host must be a name or an address, with an optional port")
        return host["six"] or host["name"], port
