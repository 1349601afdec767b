"""Logs go to standard error, so that a command's output stays clean. They are JSON, unless that is a terminal."""

import logging
import sys
from contextlib import suppress

import structlog
from structlog.typing import EventDict, Processor

from feed_server.request_id import REQUEST_ID


class _Stderr:
    """A line that can't be written is lost. On a full disk, raising would end the work that was reporting it."""

    def msg(self, line: str) -> None:
        with suppress(OSError):
            sys.stderr.write(line + "\n")
            sys.stderr.flush()

    debug = info = warning = error = critical = msg


def _processors() -> list[Processor]:
    """The last one renders the line."""
    return [
        structlog.contextvars.merge_contextvars,
        _add_request_id,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        # A plain traceback: a richer one would print local variables, and so posts' text.
        structlog.processors.format_exc_info,
        structlog.dev.ConsoleRenderer() if sys.stderr.isatty() else structlog.processors.JSONRenderer(),
    ]


def announce(event: str, **fields: str) -> None:
    """Logs one line to standard error, even in a command that has not called `log_to_stderr`."""
    structlog.wrap_logger(_Stderr(), _processors()).info(event, **fields)


def log_to_stderr() -> None:
    *processors, renderer = _processors()
    structlog.configure(processors=[*processors, renderer], logger_factory=lambda *_: _Stderr())
    # Libraries' warnings take the same form.
    libraries = logging.StreamHandler(sys.stderr)
    libraries.setLevel(logging.WARNING)
    libraries.setFormatter(structlog.stdlib.ProcessorFormatter(renderer, foreign_pre_chain=processors))
    logging.lastResort = libraries


def _add_request_id(logger: object, level: str, event: EventDict) -> EventDict:
    if request_id := REQUEST_ID.get():
        event.setdefault("request_id", request_id)
    return event
