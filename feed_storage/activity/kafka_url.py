"""Where Kafka is. Reading the URL needs no client."""

import re
from dataclasses import dataclass, field

from feed_storage.errors import Invalid
from feed_storage.server_url import Hosts, ServerUrl

_EXAMPLE = "kafka://user:password@host1:9092,host2/prefix"
_PORT = 9092
_MECHANISMS = ("scram-sha-512", "scram-sha-256", "plain")
_FAILOVER_SECONDS = 1, 300


@dataclass(frozen=True)
class KafkaUrl:
    hosts: Hosts
    # What the names of the topics, groups and transactions begin with.
    prefix: str
    user: str = ""
    password: str = field(default="", repr=False)
    sasl: str = _MECHANISMS[0]
    tls: bool = False
    ca: str | None = None
    cert: str | None = None
    key: str | None = None
    # Seconds for one request.
    timeout: float = 10
    # Seconds until the partitions of a silent worker go to the others.
    failover: float = 10

    @property
    def brokers(self) -> str:
        return ",".join(f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in self.hosts)

    def __str__(self) -> str:
        return f"{self.brokers}/{self.prefix}"


def parse_kafka_url(text: str | None) -> KafkaUrl:
    if not text:
        raise Invalid(
            "setting kafka_url: a CQL store keeps its activity log in Kafka."
            " Set HOMEFEED_KAFKA_URL, as in kafka://host1:9092,host2/homefeed, and run `homefeed store setup`"
        )
    url = ServerUrl("kafka_url", text, "kafka", _EXAMPLE, ("sasl", "timeout", "failover"))
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", url.name):
        raise url.invalid("the prefix must be a letter or digit, then up to 99 of those, dots, dashes or underscores")
    if (sasl := url.options.get("sasl", KafkaUrl.sasl).lower()) not in _MECHANISMS:
        raise url.invalid(f"sasl must be one of: {', '.join(_MECHANISMS)}")
    if (url.user or url.password or "sasl" in url.options) and not (url.user and url.password):
        raise url.invalid("a login needs both a user and a password")
    least, most = _FAILOVER_SECONDS
    if not least <= (failover := url.seconds("failover", KafkaUrl.failover)) <= most:
        raise url.invalid(f"failover must be from {least} to {most} seconds")
    return KafkaUrl(
        hosts=url.hosts(_PORT),
        prefix=url.name,
        user=url.user,
        password=url.password,
        sasl=sasl,
        tls=url.tls,
        ca=url.options.get("ca"),
        cert=url.options.get("cert"),
        key=url.options.get("key"),
        timeout=url.seconds("timeout", KafkaUrl.timeout),
        failover=failover,
    )
