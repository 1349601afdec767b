"""What the benchmarks borrow that has no types: psutil, and the tests' ways of starting servers."""

from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    psutil: Any
    archive_all: Any
    archiver_of: Any
    PATIENT: dict[str, Any]

    class _Untyped:
        def __init__(self, *arguments: Any, **options: Any) -> None: ...
        def __getattr__(self, name: str) -> Any: ...
        def __enter__(self) -> Self: ...
        def __exit__(self, *_: object) -> None: ...

    class RedisCluster(_Untyped): ...

    class RedisServer(_Untyped): ...

    class Server(_Untyped):
        settings: dict[str, Any]
        program: tuple[str, ...]

else:
    import psutil

    from tests.archives import archive_all, archiver_of
    from tests.redis_servers import RedisCluster, RedisServer
    from tests.serving import Server
    from tests.waiting import PATIENT

__all__ = ["PATIENT", "RedisCluster", "RedisServer", "Server", "archive_all", "archiver_of", "psutil"]
