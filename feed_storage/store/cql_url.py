"""Where a CQL store is. Reading the URL needs no driver, and no message repeats it, as it may hold a password."""

import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote

from feed_storage.errors import Invalid

_URL = re.compile(
    r"(?:cql|scylla|cassandra)://(?:(?P<login>.*)@)?(?P<hosts>[^/?@]+)/(?P<keyspace>[^?]*)\??(?P<query>.*)"
)
_HOST = re.compile(r"(?:\[(?P<six>[0-9a-fA-F:.]+)\]|(?P<name>[\w.-]+))(?::(?P<port>\d{1,5}))?")
_OPTIONS = ("datacenter", "tls", "ca", "cert", "key", "timeout")
_PORT, _PORTS = 9042, range(1, 65536)


@dataclass(frozen=True)
class CqlUrl:
    hosts: tuple[tuple[str, int], ...]
    keyspace: str
    user: str = ""
    password: str = field(default="", repr=False)
    datacenter: str = ""
    tls: bool = False
    ca: str | None = None
    cert: str | None = None
    key: str | None = None
    # Seconds for one request.
    timeout: float = 5

    def __str__(self) -> str:
        return f"{','.join(f'{host}:{port}' for host, port in self.hosts)}/{self.keyspace}"


def parse_url(url: str) -> CqlUrl:
    if not (parts := _URL.fullmatch(url)):
        raise _invalid("must look like cql://user:password@host1:9042,host2/keyspace")
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,47}", parts["keyspace"]):
        raise _invalid("the keyspace must be a lower-case letter, then up to 47 such letters, digits or underscores")
    options = dict(parse_qsl(parts["query"], keep_blank_values=True))
    if options.keys() - _OPTIONS:
        raise _invalid(f"has an unknown option; the options are {', '.join(_OPTIONS)}")
    tls, timeout = options.get("tls", "false"), options.get("timeout", str(CqlUrl.timeout))
    if tls not in ("true", "false"):
        raise _invalid("tls must be true or false")
    if tls == "false" and options.keys() & {"ca", "cert", "key"}:
        raise _invalid("ca, cert and key need tls=true")
    if not re.fullmatch(r"\d{1,4}(\.\d+)?", timeout) or not float(timeout):
        raise _invalid("timeout must be a positive number of seconds")
    user, _, password = (parts["login"] or "").partition(":")
    return CqlUrl(
        hosts=tuple(map(_host, parts["hosts"].split(","))),
        keyspace=parts["keyspace"],
        user=unquote(user),
        password=unquote(password),
        datacenter=options.get("datacenter", ""),
        tls=tls == "true",
        ca=options.get("ca"),
        cert=options.get("cert"),
        key=options.get("key"),
        timeout=float(timeout),
    )


def _host(text: str) -> tuple[str, int]:
    host = _HOST.fullmatch(text)
    if not host or (port := int(host["port"] or _PORT)) not in _PORTS:
        raise _invalid("each host must be a name or an address, with an optional port")
    return host["six"] or host["name"], port


def _invalid(cause: str) -> Invalid:
    return Invalid(f"setting store_url: {cause}")
