"""Where a CQL store is. Reading the URL needs no driver."""

import re
from dataclasses import dataclass, field

from feed_storage.server_url import Hosts, ServerUrl

_EXAMPLE = "cql://user:password@host1:9042,host2/keyspace"
_PORT = 9042


@dataclass(frozen=True)
class CqlUrl:
    hosts: Hosts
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


def parse_url(text: str) -> CqlUrl:
    url = ServerUrl("store_url", text, "cql|scylla|cassandra", _EXAMPLE, ("datacenter", "timeout"))
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,47}", url.name):
        raise url.invalid("the keyspace must be a lower-case letter, then up to 47 such letters, digits or underscores")
    return CqlUrl(
        hosts=url.hosts(_PORT),
        keyspace=url.name,
        user=url.user,
        password=url.password,
        datacenter=url.options.get("datacenter", ""),
        tls=url.tls,
        ca=url.options.get("ca"),
        cert=url.options.get("cert"),
        key=url.options.get("key"),
        timeout=url.seconds("timeout", CqlUrl.timeout),
    )
