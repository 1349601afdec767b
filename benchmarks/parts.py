"""What the benchmarks borrow that has no types: psutil, and the tests' ways of starting servers."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    psutil: Any
    PATIENT: dict[str, Any]
    RedisCluster = RedisServer = Server = Any
else:
    import psutil

    from tests.redis_servers import RedisCluster, RedisServer
    from tests.serving import Server
    from tests.waiting import PATIENT

__all__ = ["PATIENT", "RedisCluster", "RedisServer", "Server", "psutil"]
