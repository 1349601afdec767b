"""Where and how a listener listens."""

from dataclasses import dataclass
from ipaddress import ip_address

from feed_server.api.access.tls import Tls


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


@dataclass(frozen=True)
class Endpoint:
    port: int
    host: str = "127.0.0.1"
    tls: Tls | None = None
    # Other processes listen on the same port, and the kernel deals connections among them.
    shared: bool = False

    def address(self, port: int) -> str:
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"
