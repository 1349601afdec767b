"""What a Redis URL says. Its options have the names that redis-py gives them.

redis-py's own parser is not used, because importing it loads the OpenTelemetry SDK into every command.
"""

import ssl
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from feed_storage.errors import Invalid

_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")


@dataclass(frozen=True)
class RedisUrl:
    # Empty unless Redis is behind a Unix socket.
    socket_path: str
    host: str
    port: int
    user: str
    password: str = field(repr=False)
    database: str
    tls: ssl.SSLContext | None


def parse_url(url: str) -> RedisUrl:
    """For a URL with one host."""
    try:
        parts = urlsplit(url)
        port = parts.port or 6379
    except ValueError:
        # The error's own text may repeat part of a password.
        raise Invalid("setting redis_url: its host or port is not valid; percent-encode the password") from None
    is_local, options = parts.scheme == "unix", dict(parse_qsl(parts.query))
    files = [options.get(name) for name in _TLS_FILES]
    if any(files) and parts.scheme != "rediss":
        raise Invalid("setting redis_url: it names certificates, so it must begin with rediss://")
    return RedisUrl(
        socket_path=unquote(parts.path) if is_local else "",
        host=parts.hostname or "localhost",
        port=port,
        user=unquote(parts.username or "default"),
        password=unquote(parts.password or "") or options.get("password", ""),
        database=options.get("db", "" if is_local else parts.path.strip("/")) or "0",
        tls=_tls(*files) if parts.scheme == "rediss" else None,
    )


def _tls(*files: str | None) -> ssl.SSLContext:
    if files[2] and not files[1]:
        raise Invalid("setting redis_url: ssl_keyfile needs ssl_certfile")
    try:
        return _context(*files, modified=tuple(Path(file).stat().st_mtime_ns for file in files if file))
    except OSError as error:
        named = ", ".join(name for name, file in zip(_TLS_FILES, files, strict=True) if file)
        raise Invalid(f"setting redis_url: {named} must name PEM files, with no password on a key ({error})") from error


@lru_cache(maxsize=4)
def _context(authority: str | None, certificate: str | None, key: str | None, modified: object) -> ssl.SSLContext:
    """Cached, since loading authorities would stall the event loop. `modified` makes it read renewed files again."""
    context = ssl.create_default_context(cafile=authority)
    if certificate:
        # Without a password, OpenSSL would ask for one at the terminal.
        context.load_cert_chain(certificate, key, password="")
    return context
